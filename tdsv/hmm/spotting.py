"""Keyword spotting: the best place for some words among any other sounds, by one Gaussian a state."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tdsv.hmm import kernels
from tdsv.hmm.graphs import Graph, WeightedGraph, spotting_graph
from tdsv.hmm.mixtures import Mixtures, expand
from tdsv.hmm.phones import Grammar, PhoneModels, require_path, word_chains

_FILLER_STAY, _ONSET_STAY = 0.99, 1e-9


@dataclass(frozen=True, eq=False)
class Spotter:
    """Its last Gaussian is a broad one, for sounds that are like no speech."""

    models: PhoneModels
    static_means: np.ndarray
    static_coefficients: np.ndarray
    slope_coefficients: np.ndarray

    def slope_scores(self, observations: np.ndarray) -> np.ndarray:
        """[states + 1, frames], from the columns that no channel or level changes."""
        return self.slope_coefficients @ expand(observations[:, self.static_means.shape[1] :])

    def static_scores(self, observations: np.ndarray, states: np.ndarray | None = None) -> np.ndarray:
        """From the other columns, less the channel that best fits the frames whose state is known, and not -1."""
        statics = observations[:, : self.static_means.shape[1]]
        if states is not None:
            known = states >= 0
            statics = statics - (statics[known] - self.static_means[states[known]]).mean(axis=0)
        return self.static_coefficients @ expand(statics)

    def filler_scores(self, scores: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """[frames]: silence, or no speech at all, or the best state of any phone at a penalty."""
        silence = scores[: self.models.states_per_phone].max(axis=0)
        return np.maximum(np.maximum(scores.max(axis=0) - penalty, silence), scores[-1])

    def spot(self, claim: Grammar, gains: np.ndarray, between: np.ndarray, onset: np.ndarray) -> np.ndarray:
        """Each frame's state on the best path, or -1 outside the words.

        `gains` [states, frames] are the states' scores over the filler's. `between` [frames] is added where the words
        part, and `onset` [frames] once where each begins.
        """
        graph, weighted = _graph(self.models, claim)
        emissions = np.empty((len(graph.states), gains.shape[1]), np.float32)
        emissions[:-3] = gains[graph.states[:-3]]
        emissions[-3], emissions[-2], emissions[-1] = 0, between, onset
        score, nodes = kernels.viterbi(emissions, *weighted)
        require_path(score)
        states = graph.state[nodes]
        return np.where(states < len(self.models.stay), states, -1)


@lru_cache(maxsize=8)
def spotter(models: PhoneModels, statics: int) -> Spotter:
    merged = models.mixtures.merged()
    means = np.vstack([merged.means, merged.means.mean(axis=0)])
    variances = np.vstack([merged.variances, 2 * (merged.variances.mean(axis=0) + merged.means.var(axis=0))])

    def coefficients(columns: slice) -> np.ndarray:
        return Mixtures(
            np.ones(len(means)), means[:, columns], variances[:, columns], np.arange(len(means) + 1)
        ).coefficients

    static_means = means[:, :statics].astype(np.float32)
    return Spotter(models, static_means, coefficients(slice(statics)), coefficients(slice(statics, None)))


@lru_cache(maxsize=64)
def _graph(models: PhoneModels, claim: Grammar) -> tuple[Graph, WeightedGraph]:
    """Three states follow the models' own: outside the words, between them, and their onset."""
    count = len(models.stay)
    graph = spotting_graph(word_chains(models.phones, models.states_per_phone, claim), count, count + 1, count + 2)
    return graph, graph.weighted_graph(np.append(models.stay, [_FILLER_STAY, _FILLER_STAY, _ONSET_STAY]))
