"""Z-, T- and S-norm, each adaptive when only the nearest cohort scores count."""

from typing import Literal

import numpy as np

Norm = Literal["z", "t", "s"]
LEAST_DEVIATION = 1e-6


def cohort_moments(scores: np.ndarray, top: int | None = None) -> np.ndarray:
    """[..., 2]: the mean and standard deviation along the last axis, of the `top` highest if given."""
    if top is not None and top < scores.shape[-1]:
        scores = np.partition(scores, -top, axis=-1)[..., -top:]
    return np.stack([scores.mean(axis=-1), np.maximum(scores.std(axis=-1), LEAST_DEVIATION)], axis=-1)


def normalise(scores: np.ndarray, *sides: np.ndarray) -> np.ndarray:
    """Standardise by cohort moments: the model's for Z-norm, the test's for T-norm, both for S-norm."""
    return np.mean([(scores - side[..., 0]) / side[..., 1] for side in sides], axis=0)
