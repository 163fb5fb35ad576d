"""A cohort of training speakers, against which any verifier's scores are normalised."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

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
_ANY_PROMPT = "*"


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


class _Group(NamedTuple):
    """The cohort for one phrase, or for any other."""

    panel: Any
    speakers: int
    probes: list[Arrays]
    usual_deviation: float


class Cohort:
    """For a phrase that half of its speakers said, the cohort is those takes; for any other, all that they said."""

    def __init__(self, verifier: Verifier, arrays: Arrays, top: int | None, probes: int, relevance: float) -> None:
        """`probes` is the most takes that a model is scored against.

        A few speakers show a deviation poorly, so the usual one counts as `relevance` more of them.
        """
        self.arrays, self._verifier, self._top, self._probes = arrays, verifier, top, probes
        self._relevance = relevance
        self._members = list(zip(arrays["speakers"], to_strings(arrays["texts"]), unnest_list(arrays), strict=True))
        said_by = Counter(text for _, text in {(speaker, text) for speaker, text, _ in self._members})
        self._phrases = {text for text, count in said_by.items() if count >= len(set(arrays["speakers"])) / 2}
        self._groups: dict[str | None, _Group] = {}

    @staticmethod
    def gather(verifier: Verifier, training: Sequence[Example[Take]], prompted: bool) -> Arrays:
        """The arrays of a cohort: an equal share of takes from each voice. Prompts are never its phrases."""
        popularity = Counter(example.words for example in training)
        voices = cohort_voices(training, _MOST_SPEAKERS)
        speakers, texts, probes = [], [], []
        for speaker, examples in enumerate(voices):
            for example in _most_useful_first(examples, popularity)[: _MOST_PROBES // len(voices)]:
                with suppress(Unscorable):
                    probes.append(verifier.prepare(example.load()))
                    speakers.append(speaker)
                    texts.append(_ANY_PROMPT if prompted else " ".join(example.words))
        return {"speakers": np.array(speakers), "texts": from_strings(texts), **nest_list(probes)}

    def _group(self, words: Words) -> _Group:
        phrase = text if (text := " ".join(words)) in self._phrases else None
        if phrase not in self._groups:
            members = [member for member in self._members if phrase in (None, member[1])]
            by_speaker = list(grouped(members, lambda member: member[0]).values())
            panel = self._verifier.panel([self._verifier.enrol([probe for *_, probe in own]) for own in by_speaker])
            probes = subsample([probe for *_, probe in members], self._probes)
            usual = self._usual_deviation(panel, [own[0][2] for own in by_speaker]) if self._relevance else 0
            self._groups[phrase] = _Group(panel, len(by_speaker), probes, usual)
        return self._groups[phrase]

    def _usual_deviation(self, panel: Any, probes: Sequence[Arrays]) -> float:
        """Of one take's scores against the other speakers. `probes` has a take of each; 0 if they are too few."""
        rows, variances = np.arange(len(probes)), []
        for own_row, probe in enumerate(probes):
            scores = self._verifier.score(panel, rows[rows != own_row], probe)
            if np.isfinite(scores).sum() >= 2:
                variances.append(cohort_moments(scores[np.isfinite(scores)], self._top)[1] ** 2)
        return float(np.sqrt(np.mean(variances))) if variances else 0

    def model_side(self, model: Arrays, words: Words) -> np.ndarray:
        panel, row, group = self._verifier.panel([model]), np.zeros(1, int), self._group(words)
        return self._moments(np.concatenate([self._verifier.score(panel, row, p) for p in group.probes]), group)

    def test_side(self, probe: Arrays, words: Words) -> np.ndarray:
        group = self._group(words)
        return self._moments(self._verifier.score(group.panel, np.arange(group.speakers), probe), group)

    def _moments(self, scores: np.ndarray, group: _Group) -> np.ndarray:
        scores = scores[np.isfinite(scores)]
        if len(scores) < 2:
            raise ModelFault("too few cohort speakers to normalise the score")
        moments = cohort_moments(scores, self._top)
        if moments[1] <= LEAST_DEVIATION:  # dividing by it would turn any difference into a sure decision
            raise Unscorable("every cohort speaker scores alike on it, so it holds nothing that tells voices apart")
        if group.usual_deviation:
            variances = [moments[1] ** 2, group.usual_deviation**2]
            moments[1] = np.sqrt(np.average(variances, weights=[group.speakers, self._relevance]))
        return moments
