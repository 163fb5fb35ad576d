"""Li's rotation, scale and translation (Eq. 2–7): match one set of frames' mean and covariance to another's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_WORST_CONDITION = 1e6


class Moments(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray


def moments(frames: np.ndarray) -> Moments:
    """Eq. 4."""
    mean = frames.mean(axis=0, dtype=np.float64)
    centred = frames - mean
    return Moments(mean, centred.T @ centred / len(frames))


def training_moments(utterances: Sequence[Moments], weights: Sequence[float] | None = None) -> Moments:
    """Eq. 2 and 3: the means of the utterances' own moments, which is not the pooled covariance."""
    return Moments(*(np.average(each, axis=0, weights=weights) for each in zip(*utterances, strict=True)))


def matrix_power(covariance: np.ndarray, power: float) -> np.ndarray:
    """The symmetric power. Only the eigenvalues that too few frames leave near zero are raised."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.maximum(values, values[-1] / _WORST_CONDITION + 1e-20) ** power @ vectors.T


def transform(train: Moments, test: Moments) -> tuple[np.ndarray, np.ndarray]:
    """A of Eq. 6 and b of Eq. 7."""
    rotation = matrix_power(train.covariance, 0.5) @ matrix_power(test.covariance, -0.5)
    return rotation, train.mean - rotation @ test.mean
