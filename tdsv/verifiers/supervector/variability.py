"""What changes between a voice's calls and what stays, learnt from pairs of supervectors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tdsv.verifiers.algebra import whitening_of


class Sparse(NamedTuple):
    """A supervector, given only for some sounds."""

    sounds: np.ndarray
    values: np.ndarray  # [sounds, Gaussians, dimensions]


def shared(first: Sparse, second: Sparse) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sounds that both hold, and the values of each for them."""
    sounds, mine, theirs = np.intersect1d(first.sounds, second.sounds, assume_unique=True, return_indices=True)
    return sounds, first.values[mine], second.values[theirs]


class Repeatability:
    """Finds the directions in which a sound repeats when the voice says it again in another call."""

    def __init__(self, size: int) -> None:
        self._total, self._repeated = np.zeros((size, size)), np.zeros((size, size))

    def add(self, first: Sparse, second: Sparse) -> None:
        mine, theirs = (values.reshape(-1, len(self._total)) for values in shared(first, second)[1:])
        self._total += mine.T @ mine
        self._repeated += mine.T @ theirs

    def metric(self, dimensions: int, emphasis: float) -> np.ndarray:
        """A projection onto the most repeatable directions, each weighted as a likelihood ratio would weigh it."""
        if not self._total.any():
            return np.eye(len(self._total), dtype=np.float32)
        whitening = whitening_of(self._total)
        correlation, directions = np.linalg.eigh(whitening.T @ (self._repeated + self._repeated.T) @ whitening / 2)
        correlation = correlation.clip(0.02, 0.9)
        metric = whitening @ directions * (correlation / (1 - correlation**2)) ** (emphasis / 2)
        return (metric[:, -dimensions:] / np.abs(metric).max()).astype(np.float32)


def principal_directions(
    vectors: Sequence[Sparse], metric: np.ndarray, shape: tuple[int, int], rank: int
) -> np.ndarray:
    """[sounds, rank, Gaussians × dimensions], of the projected vectors, by subspace iteration one sound at a time."""
    rank = min(rank, len(vectors) // 4)
    directions = np.zeros((shape[0], rank, shape[1] * metric.shape[1]), np.float32)
    if not rank:
        return directions
    sounds = np.concatenate([vector.sounds for vector in vectors])
    owners = np.repeat(np.arange(len(vectors)), [len(vector.sounds) for vector in vectors])
    values = np.concatenate([(v.values.reshape(-1, len(metric)) @ metric).reshape(len(v.sounds), -1) for v in vectors])
    blocks = [(sound, owners[sounds == sound], values[sounds == sound]) for sound in np.unique(sounds)]
    mixing = np.random.default_rng(0).standard_normal((len(vectors), rank), np.float32)
    for _ in range(3):
        product = np.zeros_like(mixing)
        for _, rows, block in blocks:
            product[rows] += block @ (block.T @ mixing[rows])
        mixing = np.linalg.qr(product)[0]
    for sound, rows, block in blocks:
        directions[sound] = mixing[rows].T @ block
    return directions
