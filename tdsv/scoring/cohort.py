"""A cohort of training speakers, against which any verifier's scores are normalised."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from tdsv.compensation import Take
from tdsv.errors import ModelFault, Unscorable
from tdsv.examples import Example
from tdsv.grouping import grouped, subsample
from tdsv.methods import Arrays, Words, from_strings, nest_list, to_strings, unnest_list
from tdsv.scoring.normalisation import LEAST_DEVIATION, cohort_moments

_MOST_SPEAKERS = 100
_USEFUL_VOICES = 48
_MOST_PROBES = 1500


class Verifier(Protocol):
    """What a cohort needs of the verifier whose scores it normalises."""

    def prepare(self, take: Take) -> Arrays: ...
    def enrol(self, probes: Sequence[Arrays]) -> Arrays: ...
    def panel(self, models: Sequence[Arrays]) -> Any: ...
    def score(self, panel: Any, rows: np.ndarray, probe: Arrays) -> np.ndarray: ...


def cohort_voices(training: Sequence[Example[Take]], most: int) -> list[list[Example[Take]]]:
    """The examples of real voices, made up to a useful number with any voices at other speeds."""
    real = list(grouped((e for e in training if not e.simulated), lambda e: e.voice).values())
    changed = list(grouped((e for e in training if e.speed != 1), lambda e: e.voice).values())
    return subsample(real, most) + subsample(changed, max(_USEFUL_VOICES - len(real), 0))


def _most_useful_first(examples: Sequence[Example[Take]], popularity: Counter[Words]) -> list[Example[Take]]:
    """The first take of each text before any second one, and the commonest texts first."""
    ranked = []
    for same_text in grouped(examples, lambda example: example.words).values():
        ranked += [((repeat, -popularity[example.words]), example) for repeat, example in enumerate(same_text)]
    return [example for _, example in sorted(ranked, key=lambda entry: entry[0])]


class Cohort:
    """For a phrase that half of its speakers said, the cohort is those takes; for any other, all that they said."""

    def __init__(self, verifier: Verifier, arrays: Arrays, top: int | None, probes: int) -> None:
        """`probes` is the most takes that a model is scored against."""
        self.arrays, self._verifier, self._top, self._probes = arrays, verifier, top, probes
        self._members = list(zip(arrays["speakers"], to_strings(arrays["texts"]), unnest_list(arrays), strict=True))
        said_by = Counter(text for _, text in {(speaker, text) for speaker, text, _ in self._members})
        self._phrases = {text for text, count in said_by.items() if count >= len(set(arrays["speakers"])) / 2}
        self._groups: dict[str | None, tuple[Any, np.ndarray, list[Arrays]]] = {}

    @staticmethod
    def gather(verifier: Verifier, training: Sequence[Example[Take]]) -> Arrays:
        """The arrays of a cohort: an equal share of takes from each voice."""
        popularity = Counter(example.words for example in training)
        voices = cohort_voices(training, _MOST_SPEAKERS)
        speakers, texts, probes = [], [], []
        for speaker, examples in enumerate(voices):
            for example in _most_useful_first(examples, popularity)[: _MOST_PROBES // len(voices)]:
                with suppress(Unscorable):
                    probes.append(verifier.prepare(example.load()))
                    speakers.append(speaker)
                    texts.append(" ".join(example.words))
        return {"speakers": np.array(speakers), "texts": from_strings(texts), **nest_list(probes)}

    def _group(self, words: Words) -> tuple[Any, np.ndarray, list[Arrays]]:
        phrase = text if (text := " ".join(words)) in self._phrases else None
        if phrase not in self._groups:
            members = [member for member in self._members if phrase in (None, member[1])]
            by_speaker = grouped(members, lambda member: member[0]).values()
            models = [self._verifier.enrol([probe for *_, probe in own]) for own in by_speaker]
            probes = subsample([probe for *_, probe in members], self._probes)
            self._groups[phrase] = self._verifier.panel(models), np.arange(len(models)), probes
        return self._groups[phrase]

    def model_side(self, model: Arrays, words: Words) -> np.ndarray:
        panel, row = self._verifier.panel([model]), np.zeros(1, int)
        return self._moments(np.concatenate([self._verifier.score(panel, row, p) for p in self._group(words)[2]]))

    def test_side(self, probe: Arrays, words: Words) -> np.ndarray:
        panel, rows, _ = self._group(words)
        return self._moments(self._verifier.score(panel, rows, probe))

    def _moments(self, scores: np.ndarray) -> np.ndarray:
        scores = scores[np.isfinite(scores)]
        if len(scores) < 2:
            raise ModelFault("too few cohort speakers to normalise the score")
        moments = cohort_moments(scores, self._top)
        if moments[1] <= LEAST_DEVIATION:  # dividing by it would turn any difference into a sure decision
            raise Unscorable("every cohort speaker scores alike on it, so it holds nothing that tells voices apart")
        return moments
