"""Speaker-independent phone HMMs, and decoding with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property, lru_cache

import numpy as np

from tdsv.errors import ModelFault, Unscorable
from tdsv.hmm import kernels
from tdsv.hmm.graphs import SILENCE_WORD, Chain, Graph, WeightedGraph, forced_graph, loose_graph
from tdsv.hmm.mixtures import Mixtures, expand
from tdsv.methods import Arrays, Words, from_strings, to_strings

SILENCE = "<sil>"
MAX_LATTICE_CELLS = 200_000_000  # two minutes of continuous speech need about half of this

Pronunciations = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Grammar:
    """What may have been said: these words in order or, if loose, any string of them."""

    words: Words
    pronunciations: tuple[Pronunciations, ...]
    loose: bool = False

    @classmethod
    def of(cls, words: Sequence[str], lexicon: Mapping[str, Pronunciations], loose: bool = False) -> "Grammar":
        return cls(tuple(words), tuple(lexicon[word] for word in words), loose)


@dataclass(frozen=True, eq=False)
class PhoneModels:
    """Phone p has the states p × states_per_phone onwards, left to right. Phone 0 is silence."""

    phones: tuple[str, ...]
    mixtures: Mixtures
    stay: np.ndarray  # [states] the probability of the self-loop

    @classmethod
    def flat(cls, phones: Sequence[str], states_per_phone: int, dimensions: int) -> "PhoneModels":
        states = (len(phones) + 1) * states_per_phone
        return cls((SILENCE, *phones), Mixtures.flat(states, dimensions), np.full(states, 0.5))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "PhoneModels":
        return cls(tuple(to_strings(arrays["phones"])), Mixtures.from_arrays(arrays), arrays["stay"])

    def to_arrays(self) -> Arrays:
        return {"phones": from_strings(self.phones), "stay": self.stay, **self.mixtures.to_arrays()}

    @property
    def states_per_phone(self) -> int:
        return len(self.stay) // len(self.phones)

    def any_phones(self, log_likelihoods: np.ndarray) -> np.ndarray:
        """Each frame's state on the best path through any string of phones, given all the states' scores."""
        speech = self.phones[1:]
        decoder = self.decoder(Grammar(speech, tuple(((phone,),) for phone in speech), loose=True))
        return decoder.graph.state[kernels.viterbi(log_likelihoods, *decoder.weighted_graph)[1]]

    def decoder(self, grammar: Grammar) -> "Decoder":
        return _decoder(self, grammar)


@lru_cache(maxsize=32)
def _decoder(models: PhoneModels, grammar: Grammar) -> "Decoder":
    return Decoder(models, grammar, _graph(models.phones, models.states_per_phone, grammar))


@lru_cache(maxsize=4096)
def _graph(phones: tuple[str, ...], states_per_phone: int, grammar: Grammar) -> Graph:
    """Graphs hold no model parameters, so they last through every pass of training."""
    words, silence = word_chains(phones, states_per_phone, grammar), range(states_per_phone)
    if grammar.loose:
        length = np.mean([len(ways[0]) for ways in grammar.pronunciations])
        return loose_graph(words, silence, word_penalty=2.0 * float(length))
    return forced_graph(words, silence)


def word_chains(phones: tuple[str, ...], states_per_phone: int, grammar: Grammar) -> list[list[Chain]]:
    """The states of each pronunciation of each word."""
    first_state = {phone: index * states_per_phone for index, phone in enumerate(phones)}

    def chain(pronunciation: Sequence[str]) -> Chain:
        if unknown := [phone for phone in pronunciation if phone not in first_state]:
            raise ModelFault(f"the model has no phone {unknown[0]}")
        return [first_state[phone] + k for phone in pronunciation for k in range(states_per_phone)]

    return [[chain(pronunciation) for pronunciation in choices] for choices in grammar.pronunciations]


@lru_cache(maxsize=4096)
def _slots(graph: Graph, grammar: Grammar, states_per_phone: int) -> np.ndarray:
    phones = [place for ways in grammar.pronunciations for way in ways for place in _matched(way, ways[0])]
    slots = graph.place.copy()
    slots[graph.word != SILENCE_WORD] = np.add.outer(
        np.array(phones) * states_per_phone, range(states_per_phone)
    ).ravel()
    return slots


@lru_cache(maxsize=4096)
def _matched(way: tuple[str, ...], first: tuple[str, ...]) -> list[int]:
    edits = SequenceMatcher(None, way, first).get_opcodes()
    return [min(start + k, max(end - 1, 0)) for _, a, b, start, end in edits for k in range(b - a)]


@dataclass(frozen=True, eq=False)
class Decoder:
    """Phone models bound to a grammar: only the Gaussians that it can reach are scored."""

    models: PhoneModels
    grammar: Grammar
    graph: Graph

    @cached_property
    def weighted_graph(self) -> WeightedGraph:
        return self.graph.weighted_graph(self.models.stay)

    @property
    def slots(self) -> np.ndarray:
        """[nodes]: the matching state's position in the word's first pronunciation, so that all its ways compare."""
        return _slots(self.graph, self.grammar, self.models.states_per_phone)

    @cached_property
    def gaussians(self) -> tuple[np.ndarray, np.ndarray]:
        return self.models.mixtures.rows_of(self.graph.states)

    @cached_property
    def _coefficients(self) -> np.ndarray:
        return self.models.mixtures.coefficients[self.gaussians[0]]

    def _scores(self, observations: np.ndarray) -> np.ndarray:
        if len(observations) * len(self.graph.state) > MAX_LATTICE_CELLS:
            raise Unscorable("too long to decode in one piece; cut it into segments")
        return self._coefficients @ expand(observations)

    def align(self, observations: np.ndarray) -> "Alignment":
        emissions = kernels.mix(self._scores(observations), self.gaussians[1], False)
        score, nodes = kernels.viterbi(emissions, *self.weighted_graph)
        require_path(score)
        return Alignment(self, nodes)

    @cached_property
    def log_weights(self) -> np.ndarray:
        """Of `gaussians`, each within its state."""
        return np.log(self.models.mixtures.weights[self.gaussians[0]]).astype(np.float32)

    def posteriors(self, observations: np.ndarray, trust: np.ndarray | None = None) -> tuple[float, np.ndarray]:
        """The log-likelihood over all paths, and the posteriors [Gaussians, frames] of `gaussians`.

        Each frame's densities are raised to the power `trust` [frames], so a frame with none fits every state alike.
        """
        scores, offsets = self._scores(observations), self.gaussians[1]
        if trust is not None:
            scores -= self.log_weights[:, None]
            scores *= trust.astype(np.float32)
            scores += self.log_weights[:, None]
        total, occupancy = kernels.forward_backward(kernels.mix(scores, offsets, True), *self.weighted_graph)
        require_path(total)
        return total, scores * np.repeat(occupancy, np.diff(offsets), axis=0)

    def expected(self, observations: np.ndarray, trust: np.ndarray) -> tuple[float, np.ndarray]:
        """The log-likelihood, and for each frame the Gaussians' means weighted by their `posteriors`."""
        total, posteriors = self.posteriors(observations, trust)
        means = self.models.mixtures.means[self.gaussians[0]].astype(np.float32)
        return total, (posteriors.T @ means).astype(np.float64)

    def align_evenly(self, frames: int) -> "Alignment":
        """The flat start: equal time in each state of the first pronunciations, and silence at both ends."""
        graph, length = self.graph, self.models.states_per_phone
        nodes = [np.arange(length)]
        for index, choices in enumerate(self.grammar.pronunciations):
            nodes.append(np.flatnonzero(graph.word == index)[: len(choices[0]) * length])
        route = np.concatenate([*nodes, np.arange(len(graph.word) - length, len(graph.word))])
        require_path(0 if frames >= len(route) else kernels.IMPOSSIBLE)
        return Alignment(self, route[np.arange(frames) * len(route) // frames].astype(np.int32))


def require_path(score: float) -> None:
    if not score > kernels.IMPOSSIBLE / 2:
        raise Unscorable("too short for its phrase", code="too_short")


@dataclass(frozen=True, eq=False)
class Alignment:
    """A path through a decoder's graph."""

    decoder: Decoder
    nodes: np.ndarray  # [frames]

    @property
    def words(self) -> Words:
        return self.decoder.grammar.words

    @property
    def states(self) -> np.ndarray:
        return self.decoder.graph.state[self.nodes]

    @property
    def word_index(self) -> np.ndarray:
        """Each frame's index into `words`, or SILENCE_WORD."""
        return self.decoder.graph.word[self.nodes]

    @property
    def speech(self) -> np.ndarray:
        return self.word_index != SILENCE_WORD

    def speech_only(self) -> "Alignment":
        return replace(self, nodes=self.nodes[self.speech])

    def resampled(self, frames: int, stride: float) -> "Alignment":
        """For `frames` frames that are each `stride` of these long. Longer frames may miss a short state."""
        if stride == 1 and frames == len(self.nodes):
            return self
        if stride == 1 or abs(frames * stride - len(self.nodes)) > 3 * max(stride, 1):
            raise Unscorable(f"{frames} frames of features do not cover the {len(self.nodes)} that were aligned")
        middles = ((np.arange(frames) + 0.5) * stride).astype(int)
        return replace(self, nodes=self.nodes[middles.clip(max=len(self.nodes) - 1)])

    def phone_starts(self) -> np.ndarray:
        """The first frame of each phone, silence included."""
        return self._starts(self.decoder.graph.place[self.nodes] % self.decoder.models.states_per_phone)

    def word_spans(self) -> list[tuple[str, int, int]]:
        """Each word with its first frame and the frame after its last."""
        starts, index = self._starts(self.decoder.graph.place[self.nodes]).tolist(), self.word_index
        spans = zip(starts, [*starts[1:], len(index)], strict=True)
        return [(self.words[index[first]], first, end) for first, end in spans if index[first] != SILENCE_WORD]

    def _starts(self, place: np.ndarray) -> np.ndarray:
        """The frames that enter another unit, or the same one afresh, given each frame's place within its unit."""
        first_node = self.nodes - place
        return np.flatnonzero((np.diff(first_node, prepend=-1) != 0) | (np.diff(place, prepend=0) < 0))
