"""Huang and Rao's verifier: nearest-neighbour distances between Olano observations of the same HMM node."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tdsv.compensation import Take
from tdsv.errors import Unscorable
from tdsv.features.filterbank import olano
from tdsv.hmm.phones import Alignment
from tdsv.kernel import kernel
from tdsv.methods import Arrays, added, setting
from tdsv.verifiers.base import Example, Verifier

_FAR = np.float32(5)  # unit vectors are never so far apart
_LEAST_DISTANCE = 1e-9  # for a test that was enrolled


class Panel(NamedTuple):
    """All the models' frames in a row."""

    frames: np.ndarray  # [frames, filters]
    words: np.ndarray  # [frames]
    offsets: np.ndarray  # [models, states + 1] where each model's frames of each state begin


class NearestNeighbour(Verifier, name="nearest-neighbour"):
    # Of the loudest frame; quieter ones are mostly the line's own noise.
    within_db: float = setting("within_db", default=25.0)
    by_word: bool = setting("by_word", default=True)  # a phone's state is another node in each word
    # Then normalisation divides by the cohort's distance, as a factor should, and a far cohort speaker counts little.
    logarithm: bool = setting("logarithm", default=True)

    upgrades = (added(by_word=False, logarithm=False),)

    def fit(self, training: Sequence[Example[Take]]) -> None:
        mixtures = training[0].load().alignment.decoder.models.mixtures
        # The mean squared distance between two frames of one Gaussian: more than a nearest neighbour's.
        self.state = {
            "unmatched": np.array([2 * mixtures.variances[0].sum()]),
            "classes": np.array([len(mixtures.sizes)]),
        }

    def prepare(self, take: Take) -> Arrays:
        """The labels come after compensation."""
        return self.labelled(take, take.alignment.decoder.align(olano(take.features)))

    def labelled(self, take: Take, alignment: Alignment) -> Arrays:
        if not (chosen := alignment.speech).any():
            raise Unscorable("no speech", code="no_speech")
        power = take.features.sum(axis=1)
        chosen &= power >= power[chosen].max() * 10 ** (-self.within_db / 10)
        words = np.array([zlib.crc32(word.encode()) * self.by_word for word in alignment.words], np.int64)
        return self.by_class(
            olano(take.features[chosen]), alignment.states[chosen], words[alignment.word_index[chosen]]
        )

    def by_class(self, frames: np.ndarray, states: np.ndarray, words: np.ndarray) -> Arrays:
        """`words` holds a number for each frame's word."""
        order = np.argsort(states, kind="stable")
        offsets = states[order].searchsorted(np.arange(self.state["classes"][0] + 1))
        return {"frames": frames[order], "offsets": offsets, "words": words[order]}

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        states = [np.repeat(np.arange(len(probe["offsets"]) - 1), np.diff(probe["offsets"])) for probe in probes]
        frames, words, _ = self.panel(probes)
        return self.by_class(frames, np.concatenate(states), words)

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return self.enrol([model, probe])

    def panel(self, models: Sequence[Arrays]) -> Panel:
        firsts = np.cumsum([0] + [len(model["frames"]) for model in models[:-1]])
        offsets = np.array([model["offsets"] for model in models]) + firsts[:, None]
        frames = np.concatenate([model["frames"] for model in models])
        return Panel(frames, np.concatenate([_words(model) for model in models]), offsets)

    def distances(self, panel: Panel, rows: np.ndarray, probe: Arrays) -> np.ndarray:
        """[rows, 2]: the forward and the backward score."""
        return _distances(*panel, rows, probe["frames"], _words(probe), probe["offsets"], self.state["unmatched"][0])

    def score(self, panel: Panel, rows: np.ndarray, probe: Arrays) -> np.ndarray:
        total = self.distances(panel, rows, probe).sum(axis=1)
        return -np.log(total + _LEAST_DISTANCE) if self.logarithm else -total


def _words(arrays: Arrays) -> np.ndarray:
    """Format 1 did not store them."""
    return arrays["words"] if "words" in arrays else np.zeros(len(arrays["frames"]), np.int64)


@kernel
def _distances(
    enrolled: np.ndarray,
    enrolled_words: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    test: np.ndarray,
    test_words: np.ndarray,
    test_offsets: np.ndarray,
    unmatched: float,
) -> np.ndarray:
    """A test frame meets its state's frames in the same word or, if none was enrolled, in any word.

    Backward covers only the enrolled frames that were met.
    """
    out = np.empty((len(rows), 2))
    to_test = np.empty(len(enrolled), np.float32)
    for place, row in enumerate(rows):
        forward, backward, count = 0.0, 0.0, 0
        for state in range(len(test_offsets) - 1):
            if test_offsets[state] == test_offsets[state + 1]:
                continue
            first, end = offsets[row, state], offsets[row, state + 1]
            to_test[: end - first] = _FAR
            for k in range(test_offsets[state], test_offsets[state + 1]):
                same_word = False
                for i in range(first, end):
                    same_word |= enrolled_words[i] == test_words[k]
                nearest = _FAR
                for i in range(first, end):
                    if enrolled_words[i] == test_words[k] or not same_word:
                        distance = np.float32(0)
                        for d in range(test.shape[1]):
                            gap = enrolled[np.uint64(i), d] - test[np.uint64(k), d]
                            distance += gap * gap
                        nearest, to_test[i - first] = min(nearest, distance), min(to_test[i - first], distance)
                forward += float(nearest) if end > first else unmatched
            for distance in to_test[: end - first]:
                if distance < _FAR:
                    backward += float(distance)
                    count += 1
        out[place, 0] = forward / len(test)
        out[place, 1] = backward / count if count else unmatched
    return out
