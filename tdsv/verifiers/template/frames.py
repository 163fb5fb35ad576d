"""The training frames of the template verifier, and the pairs of words among them that can be compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tdsv.compensation import Take
from tdsv.examples import Example
from tdsv.grouping import grouped, subsample

_PAIRS_A_WORD = 6  # of one voice, so that the words that it says most do not outweigh the rest


class Said(NamedTuple):
    """One word of one example. It has a segment for each of its HMM states."""

    example: Example[Take]
    word: str
    segments: range


class Pairs(NamedTuple):
    """Each is [2, n]: the segments of one state of one word, heard in two calls."""

    repeats: np.ndarray  # one voice, said again
    others: np.ndarray  # two people
    copies: np.ndarray  # one recording


@dataclass(frozen=True)
class TrainingFrames:
    features: np.ndarray  # [frames, dimensions]
    states: np.ndarray  # [frames] of the phone models
    segments: np.ndarray  # [frames]
    said_in: np.ndarray  # [frames] an index into `said`
    said: list[Said]

    @classmethod
    def of(
        cls, examples: Sequence[Example[Take]], frames_of: Callable[[Take], tuple[np.ndarray, np.ndarray]]
    ) -> "TrainingFrames":
        """`frames_of` gives the numbers of a take's frames that are used, and their features."""
        pieces, said, end = [], list[Said](), 0
        for example in examples:
            take = example.load()
            frames, features = frames_of(take)
            decoder, nodes = take.alignment.decoder, take.alignment.nodes[frames]
            sizes = [len(ways[0]) * decoder.models.states_per_phone for ways in decoder.grammar.pronunciations]
            edges, words = end + np.cumsum([0, *sizes]), decoder.graph.word[nodes]
            pieces.append(
                (features, decoder.graph.state[nodes], edges[words] + decoder.slots[nodes], len(said) + words)
            )
            said += [Said(example, word, range(*edges[i : i + 2])) for i, word in enumerate(decoder.grammar.words)]
            end = edges[-1]
        features, states, segments, said_in = map(np.concatenate, zip(*pieces, strict=True))
        return cls(features, states, segments, said_in, said)

    def numbered(self, label: Callable[[Said], str]) -> np.ndarray:
        """[frames]: a number from 0 up for each distinct label."""
        return np.unique([label(each) for each in self.said], return_inverse=True)[1][self.said_in]

    def where(self, test: Callable[[Said], bool]) -> np.ndarray:
        return np.array([test(each) for each in self.said])[self.said_in]

    def pairs(self) -> Pairs:
        rng = np.random.default_rng(0)
        repeats, others, copies = list[tuple[range, range]](), list[tuple[range, range]](), list[tuple[range, range]]()
        for everyone in grouped(self.said, lambda said: (said.word, said.example.speed)).values():
            for own in grouped(everyone, lambda said: said.example.speaker).values():
                for said in subsample(own, _PAIRS_A_WORD):
                    example, stranger = said.example, everyone[rng.integers(len(everyone))]
                    elsewhere = [each for each in own if _in_another_call(each.example, example)]
                    if again := [each for each in elsewhere if each.example.recording != example.recording]:
                        repeats.append((said.segments, again[rng.integers(len(again))].segments))
                        if stranger.example.speaker != example.speaker:
                            others.append((said.segments, stranger.segments))
                    if same := [each for each in elsewhere if each.example.recording == example.recording]:
                        copies.append((said.segments, same[rng.integers(len(same))].segments))
        return Pairs(_stacked(repeats), _stacked(others), _stacked(copies))


def _in_another_call(first: Example[Take], second: Example[Take]) -> bool:
    return first is not second and (first.call is None or first.call != second.call)


def _stacked(pairs: Sequence[tuple[range, range]]) -> np.ndarray:
    return np.hstack([np.zeros((2, 0), int), *map(np.array, pairs)])


def chosen_examples(training: Sequence[Example[Take]], most: int) -> list[Example[Take]]:
    """About `most`, with an equal share for each speaker. A recording comes with its copies, so that pairs survive."""
    speakers = subsample(list(grouped(training, lambda example: example.speaker).values()), max(most // 12, 1))
    chosen = []
    for own in speakers:
        recordings = sorted(grouped(own, lambda example: example.recording).values(), key=len, reverse=True)
        copied = [example for same in recordings if len(same) > 1 for example in same]
        alone = [same[0] for same in recordings if len(same) == 1]
        share = most // len(speakers)
        kept = copied[: share - min(len(alone), share // 4)]
        chosen += kept + subsample(alone, share - len(kept))
    return chosen
