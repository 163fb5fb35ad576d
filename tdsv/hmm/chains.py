"""Left-to-right HMMs from a few takes, with one given variance for every Gaussian."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tdsv.hmm import kernels
from tdsv.hmm.graphs import chain_graph
from tdsv.hmm.mixtures import Mixtures, expand
from tdsv.hmm.training import stay_probabilities
from tdsv.methods import Arrays

_PRIOR_COUNT = 0.5  # keeps the weight of a Gaussian that won no frames above zero


@dataclass(frozen=True, eq=False)
class ChainModel:
    """The counts are kept so that later takes can be weighed against earlier ones."""

    means: np.ndarray  # [states, Gaussians, dimensions]
    counts: np.ndarray  # [states, Gaussians] frames
    visits: np.ndarray  # [states]

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "ChainModel":
        return cls(arrays["means"], arrays["counts"], arrays["visits"])

    def to_arrays(self) -> Arrays:
        return {"means": self.means, "counts": self.counts, "visits": self.visits}

    @classmethod
    def joined(cls, chains: Sequence["ChainModel"]) -> "ChainModel":
        return cls(
            np.concatenate([chain.means for chain in chains]),
            np.concatenate([chain.counts for chain in chains]),
            np.concatenate([chain.visits for chain in chains]),
        )

    @property
    def stay(self) -> np.ndarray:
        return stay_probabilities(self.counts.sum(axis=1) + 2, self.visits + 1)

    def mixtures(self, variance: np.ndarray) -> Mixtures:
        states, gaussians, size = self.means.shape
        weights = (self.counts + _PRIOR_COUNT) / (self.counts + _PRIOR_COUNT).sum(axis=1, keepdims=True)
        means = self.means.reshape(-1, size)
        return Mixtures(
            weights.ravel(), means, np.broadcast_to(variance, means.shape), np.arange(states + 1) * gaussians
        )

    def linear_coefficients(self, variance: np.ndarray) -> np.ndarray:
        """All of each Gaussian's log density but the term in x², which they share."""
        return self.mixtures(variance).coefficients[:, : len(variance) + 1]

    def statistics(self, takes: Sequence[np.ndarray], variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The counts and the sums of the frames along each take's best path."""
        mixtures, (states, gaussians, size) = self.mixtures(variance), self.means.shape
        graph = chain_graph(states).weighted_graph(self.stay)
        moments = np.zeros((states * gaussians, size + 1))
        for frames in takes:
            expanded = expand(frames)
            posteriors = mixtures.coefficients @ expanded
            _, path = kernels.viterbi(kernels.mix(posteriors, mixtures.offsets, True), *graph)
            posteriors *= np.arange(len(posteriors))[:, None] // gaussians == path
            moments += posteriors @ expanded[: size + 1].T
        return moments[:, 0].reshape(states, gaussians), moments[:, 1:].reshape(self.means.shape)

    def adapted(self, frames: np.ndarray, variance: np.ndarray) -> "ChainModel":
        if len(frames) < len(self.means):
            return self
        return self._averaged(self.counts, *self.statistics([frames], variance), self.visits + 1)

    def _averaged(self, earlier: np.ndarray, counts: np.ndarray, sums: np.ndarray, visits: np.ndarray) -> "ChainModel":
        weight = earlier[..., None] + 1e-3
        means = (weight * self.means + sums) / (weight + counts[..., None])
        return ChainModel(means.astype(np.float32), earlier + counts, visits)

    def refitted(self, takes: Sequence[np.ndarray], variance: np.ndarray, passes: int) -> "ChainModel":
        model = self
        for _ in range(passes):
            model = model._averaged(np.zeros_like(self.counts), *model.statistics(takes, variance), self.visits)
        return model


def train_chain(
    takes: Sequence[np.ndarray], states: int, gaussians: int, variance: np.ndarray, passes: int = 10
) -> ChainModel:
    """Segmental training: one Gaussian a state from equal segments, then mixtures from equal parts of each state."""
    frames, visits = np.concatenate(takes), np.full(states, float(len(takes)))

    def from_durations(durations: np.ndarray, parts: int) -> ChainModel:
        edges = np.concatenate([[0], np.cumsum(durations)]) / durations.sum()
        position = np.concatenate(
            [np.interp((np.arange(len(t)) + 0.5) / len(t), edges, np.arange(states + 1)) for t in takes]
        )
        member = (np.arange(states * parts)[:, None] == (position * parts).astype(int)).astype(np.float32)
        counts, sums = member.sum(axis=1).reshape(states, parts), (member @ frames).reshape(states, parts, -1)
        state_means = sums.sum(axis=1, keepdims=True) / np.maximum(counts.sum(axis=1), 1)[:, None, None]
        return ChainModel((sums + 0.1 * state_means) / (counts[..., None] + 0.1), counts, visits)

    single = from_durations(np.ones(states), 1).refitted(takes, variance, passes)
    durations = single.counts[:, 0].round()  # or the processor's rounding would place a frame that is on an edge
    return from_durations(durations, gaussians).refitted(takes, variance, passes)
