"""Decoding graphs. Every node has two arcs in, from itself and from one source; junctions join the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from tdsv.hmm.kernels import IMPOSSIBLE

SILENCE_WORD = -1
_HALF = float(np.log(0.5))

Chain = Sequence[int]  # the model states of one pronunciation, or of silence


class WeightedGraph(NamedTuple):
    """A graph with a model's transition weights. Indices past the nodes are junctions; the last is the end."""

    row: np.ndarray  # [nodes] which row of the emissions each node reads
    source: np.ndarray  # [nodes]
    stay: np.ndarray  # [nodes] log weights
    enter: np.ndarray
    arcs: np.ndarray  # [arcs, 2] from a node to a junction
    arc_weight: np.ndarray
    start: np.ndarray  # [junctions]


@dataclass(frozen=True, eq=False)
class Graph:
    state: np.ndarray  # [nodes] the model's state
    word: np.ndarray  # [nodes] the index of the word, or SILENCE_WORD
    place: np.ndarray  # [nodes] the position in its chain
    source: np.ndarray
    arcs: np.ndarray
    arc_weight: np.ndarray
    start: np.ndarray

    @cached_property
    def states(self) -> np.ndarray:
        """The distinct states, in the order of the emissions' rows."""
        return np.flatnonzero(np.bincount(self.state))

    def weighted_graph(self, stay_probability: np.ndarray) -> WeightedGraph:
        stay = stay_probability[self.state].astype(np.float64)
        leave = np.log1p(-stay)
        enter = np.zeros(len(stay))
        enter[1:] = np.where(self.place[1:] > 0, leave[:-1], 0)
        weight = self.arc_weight + leave[self.arcs[:, 0]]
        return WeightedGraph(
            self.states.searchsorted(self.state), self.source, np.log(stay), enter, self.arcs, weight, self.start
        )


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[tuple[int, int, int, int]] = []
        self.arcs: list[tuple[int, int, float]] = []

    def chain(self, states: Chain, word: int, junction: int) -> int:
        """Add a chain that starts at a junction; return its last node."""
        self.nodes += [(state, word, place, junction) for place, state in enumerate(states)]
        return len(self.nodes) - 1

    def join(self, ends: Sequence[int], junction: int, weight: float) -> None:
        self.arcs += [(end, junction, weight) for end in ends]

    def build(self, start: Sequence[float]) -> Graph:
        state, word, place, junction = np.array(self.nodes).T.copy()
        count = len(state)
        source = np.where(place > 0, np.arange(count) - 1, count + junction)
        arcs = np.array([(end, count + junction) for end, junction, _ in self.arcs])
        return Graph(state, word, place, source, arcs, np.array([arc[2] for arc in self.arcs]), np.array(start))


def forced_graph(words: Sequence[Sequence[Chain]], silence: Chain) -> Graph:
    """The words in order, each by any of its pronunciations, with optional silence around every one."""
    builder = _Builder()
    ends: list[int] = []
    for index in range(len(words) + 1):
        before_silence, before_word = 2 * index, 2 * index + 1
        builder.join(ends, before_silence, _HALF)
        builder.join(ends, before_word, _HALF)
        builder.join([builder.chain(silence, SILENCE_WORD, before_silence)], before_word, 0)
        if index < len(words):
            ends = [builder.chain(chain, index, before_word) for chain in words[index]]
    return builder.build([_HALF, _HALF] + [IMPOSSIBLE] * (2 * len(words)))


def spotting_graph(words: Sequence[Sequence[Chain]], outside: int, between: int, onset: int) -> Graph:
    """The words in order, with the state `outside` around them all and `between` where they part.

    Each word begins with one frame of the state `onset`, whose score therefore counts once a word.
    """
    builder = _Builder()
    ends: list[int] = []
    for index in range(len(words) + 1):
        before_filler, before_word = 2 * index, 2 * index + 1
        builder.join(ends, before_filler, 0)
        filler = between if 0 < index < len(words) else outside
        builder.join([*ends, builder.chain([filler], SILENCE_WORD, before_filler)], before_word, 0)
        if index < len(words):
            ends = [builder.chain([onset, *chain], index, before_word) for chain in words[index]]
    return builder.build([0, 0] + [IMPOSSIBLE] * (2 * len(words)))


def loose_graph(words: Sequence[Sequence[Chain]], silence: Chain, word_penalty: float) -> Graph:
    """Any of the words, any number of times, with optional silence around every one."""
    builder = _Builder()
    builder.join([builder.chain(silence, SILENCE_WORD, 0)], 1, 0)
    ends = [builder.chain(chain, index, 1) for index, chains in enumerate(words) for chain in chains]
    for junction in (0, 1):
        builder.join(ends, junction, _HALF - np.log(len(words)) - word_penalty)
    return builder.build([_HALF, _HALF])


@cache
def chain_graph(states: int) -> Graph:
    """One left-to-right chain, entered at its first state and left from its last."""
    builder = _Builder()
    builder.join([builder.chain(range(states), 0, 0)], 1, 0)
    return builder.build([0, IMPOSSIBLE])
