"""A diagonal Gaussian mixture for each state of a model, scored by one matrix product."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tdsv.hmm import kernels
from tdsv.methods import Arrays


@dataclass(frozen=True, eq=False)
class Mixtures:
    """State s owns the Gaussians offsets[s] to offsets[s + 1]."""

    weights: np.ndarray  # [Gaussians]
    means: np.ndarray  # [Gaussians, dimensions]
    variances: np.ndarray  # [Gaussians, dimensions]
    offsets: np.ndarray  # [states + 1]

    @classmethod
    def flat(cls, states: int, dimensions: int) -> "Mixtures":
        shape = (states, dimensions)
        return cls(np.ones(states), np.zeros(shape), np.ones(shape), np.arange(states + 1))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Mixtures":
        return cls(arrays["weights"], arrays["means"], arrays["variances"], arrays["offsets"])

    def to_arrays(self) -> Arrays:
        return {"weights": self.weights, "means": self.means, "variances": self.variances, "offsets": self.offsets}

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """[Gaussians, 2 × dimensions + 1]: times `expand(features)`, each Gaussian's weighted log density."""
        precisions = 1 / self.variances.astype(np.float64)
        linear = self.means * precisions
        constant = np.log(self.weights) - 0.5 * (self.means * linear - np.log(precisions / (2 * np.pi))).sum(axis=1)
        return np.column_stack([constant, linear, -0.5 * precisions]).astype(np.float32)

    def merged(self) -> "Mixtures":
        """One Gaussian a state, with the mixture's mean and variance."""
        weights, firsts = self.weights[:, None], self.offsets[:-1]
        means = np.add.reduceat(weights * self.means, firsts)
        variances = np.add.reduceat(weights * (self.variances + self.means**2), firsts) - means**2
        return Mixtures(np.ones(len(means)), means, variances, np.arange(len(means) + 1))

    def rows_of(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Gaussians of `states` in turn, and the offsets of each state among them."""
        sizes = self.offsets[states + 1] - self.offsets[states]
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        return np.arange(offsets[-1]) + np.repeat(self.offsets[states] - offsets[:-1], sizes), offsets

    def sample(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A frame from each of `states`."""
        # Each state's weights sum to 1, so state s owns the stretch from s to s + 1 of their running sum.
        rows = np.cumsum(self.weights).searchsorted(states + rng.random(len(states)))
        rows = rows.clip(self.offsets[states], self.offsets[states + 1] - 1)
        return rng.normal(self.means[rows], np.sqrt(self.variances[rows])).astype(np.float32)

    def log_likelihoods(self, features: np.ndarray) -> np.ndarray:
        """[states, frames]."""
        return kernels.mix(self.coefficients @ expand(features), self.offsets, False)

    def posteriors(self, state: int, expanded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One state's Gaussian posteriors [Gaussians, frames] and log-likelihoods [frames]."""
        scores = self.coefficients[self.offsets[state] : self.offsets[state + 1]] @ expanded
        return scores, kernels.mix(scores, np.array([0, len(scores)]), True)[0]


def expand(features: np.ndarray) -> np.ndarray:
    """[1, x, x²] for each frame x, as columns."""
    frames, dimensions = features.shape
    out = np.empty((frames, 2 * dimensions + 1), np.float32)
    out[:, 0] = 1
    out[:, 1 : dimensions + 1] = features
    out[:, dimensions + 1 :] = np.square(features)
    return out.T


def by_state(states: np.ndarray, limit: int = 2048) -> Iterator[tuple[int, np.ndarray]]:
    """Each state that occurs with the indices of its frames, `limit` at a time so that the work stays in cache."""
    order = np.argsort(states.astype(np.int16 if states.max() < 2**15 else np.int32), kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(states[order])) + 1):
        for first in range(0, len(group), limit):
            yield int(states[group[0]]), group[first : first + limit]
