"""A whole verifier, from samples to a score. The recipe and the service both run this."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.checks.phrase import PhraseCheck
from tdsv.compensation import Take
from tdsv.errors import TdsvError
from tdsv.features import Cepstra
from tdsv.formats import container
from tdsv.grouping import subsample
from tdsv.hmm.phones import Grammar
from tdsv.methods import Arrays, nest, nest_list, unnest, unnest_list
from tdsv.scoring.calibration import Calibration, conditions, usual_spectrum
from tdsv.system.part import Part
from tdsv.system.segmenter import Segmenter
from tdsv.verifiers.base import Example

BUNDLED_MODEL = Path(__file__).parents[1] / "models" / "english.tdsv"


@dataclass(frozen=True)
class Heard:
    """An utterance under one claim, aligned and compensated."""

    claim: Grammar
    plain: Take  # the segmenter's own features
    takes: list[Take]  # what each part is given

    def observed(self, segmenter: Segmenter) -> Take:
        """What the phrase check is given: the segmenter's observations, aligned to the claim by force."""
        observations, alignment = segmenter.front_end.observe(self.plain.features), self.plain.alignment
        if alignment.decoder.grammar.loose:
            alignment = segmenter.models.decoder(self.claim).align(observations)
        return Take(observations, alignment)


@dataclass(frozen=True)
class Probe:
    """All the work that depends only on an utterance and its claim."""

    claim: Grammar
    parts: list[Arrays]
    conditions: np.ndarray


@dataclass(frozen=True)
class Voiceprint:
    claim: Grammar  # the enrolled text with its pronunciations; no words if the takes said different things
    parts: list[Arrays]
    conditions: np.ndarray  # the mean of the takes'

    def to_bytes(self) -> bytes:
        arrays = {**nest_list(self.parts), "conditions": self.conditions}
        return container.pack(arrays, words=self.claim.words, pronunciations=self.claim.pronunciations)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Voiceprint":
        arrays, description = container.unpack(data)
        pronunciations = tuple(tuple(map(tuple, ways)) for ways in description["pronunciations"])
        return cls(Grammar(tuple(description["words"]), pronunciations), unnest_list(arrays), arrays["conditions"])


@dataclass(frozen=True)
class Panel:
    """All the work that depends only on some voiceprints."""

    parts: list[Any]
    conditions: np.ndarray


@dataclass(frozen=True, eq=False)
class System(container.Stored):
    name: str
    segmenter: Segmenter
    parts: Sequence[Part]
    phrase_check: PhraseCheck | None = None
    calibration: Calibration | None = None
    usual: np.ndarray = field(
        default_factory=lambda: np.zeros(0)
    )  # the training speech's cepstra, to tell odd channels by

    @cached_property
    def _judges(self) -> list[Part]:
        """The parts, then the phrase check."""
        check = [replace(self.parts[0], verifier=self.phrase_check, cohort=None)] if self.phrase_check else []
        return [*self.parts, *check]

    def fit(self, training: Sequence[Example[Heard]]) -> "System":
        def view(index: int) -> list[Example[Take]]:
            return [example.viewed(lambda heard: heard.takes[index]) for example in training]

        if not training:
            raise TdsvError(f"{self.name} has no usable training utterance")
        system = replace(self, parts=[part.fitted(view(index)) for index, part in enumerate(self.parts)])
        if not isinstance(self.segmenter.front_end, Cepstra):
            return system
        real = subsample([example for example in training if not example.simulated], 500)
        return replace(system, usual=usual_spectrum(example.load().plain for example in real))

    def calibrate(self, trials: Arrays) -> "System":
        """Fit calibration and fusion to other speakers' `scores`, `conditions` and `is_target`."""
        return replace(self, calibration=Calibration.fit(**trials))

    def threshold(self, false_accept_rate: float) -> float:
        if not self.calibration:
            raise TdsvError(f"{self.name} is not calibrated; run the recipe with --systems {self.name}-calibrated")
        return self.calibration.threshold(false_accept_rate)

    def hear(self, samples: np.ndarray, claim: Grammar) -> Heard:
        """Stages 1, 3 and 4 for one utterance."""
        front_ends = [self.segmenter.front_end, *(part.front_end for part in self.parts)]
        features = {name: front_end.extract(samples) for name, front_end in {repr(f): f for f in front_ends}.items()}
        plain = features[repr(self.segmenter.front_end)]
        alignment = self.segmenter.align(plain, claim)
        takes = [part.compensation.checked(Take(features[repr(part.front_end)], alignment)) for part in self.parts]
        return Heard(claim, Take(plain, alignment), takes)

    def prepare(self, heard: Heard) -> Probe:
        takes = [*heard.takes, heard.observed(self.segmenter)] if self.phrase_check else heard.takes
        parts = [judge.verifier.prepare(take) for judge, take in zip(self._judges, takes, strict=True)]
        return Probe(heard.claim, parts, conditions(heard.plain, self.usual))

    def enrol(self, probes: Sequence[Probe]) -> Voiceprint:
        claim = probes[0].claim if len({probe.claim for probe in probes}) == 1 else Grammar((), ())
        parts = [judge.enrol([probe.parts[i] for probe in probes], claim.words) for i, judge in enumerate(self._judges)]
        return Voiceprint(claim, parts, np.mean([probe.conditions for probe in probes], axis=0))

    def adapt(self, voiceprint: Voiceprint, probe: Probe) -> Voiceprint:
        pieces = zip(self._judges, voiceprint.parts, probe.parts, strict=True)
        return replace(
            voiceprint, parts=[judge.adapt(model, more, voiceprint.claim.words) for judge, model, more in pieces]
        )

    def panel(self, voiceprints: Sequence[Voiceprint]) -> Panel:
        parts = [judge.panel([each.parts[index] for each in voiceprints]) for index, judge in enumerate(self._judges)]
        return Panel(parts, np.array([each.conditions for each in voiceprints]))

    def uncalibrated(self, panel: Panel, rows: np.ndarray, probe: Probe) -> tuple[np.ndarray, np.ndarray]:
        """The parts' normalised scores [rows, parts], and the trials' conditions."""
        scores = np.column_stack([self._judged(index, panel, rows, probe) for index in range(len(self.parts))])
        return scores, panel.conditions[rows] + probe.conditions

    def evidence(self, panel: Panel, rows: np.ndarray, probe: Probe) -> tuple[np.ndarray, np.ndarray]:
        """For the voice and for the words. Without a phrase check the words are taken as certain."""
        scores, difficulty = self.uncalibrated(panel, rows, probe)
        voice = self.calibration(scores, difficulty) if self.calibration else scores.mean(axis=1)
        return voice, self._judged(-1, panel, rows, probe) if self.phrase_check else np.full(len(rows), np.inf)

    def words_alone(self, probe: Probe) -> float:
        """The evidence for the words without any enrolment."""
        return self.phrase_check.score_alone(probe.parts[-1]) if self.phrase_check else np.inf

    def score(self, panel: Panel, rows: np.ndarray, probe: Probe) -> np.ndarray:
        """The scores of the panel's `rows`; NaN where a voiceprint cannot judge the probe."""
        return both(*self.evidence(panel, rows, probe))

    def _judged(self, index: int, panel: Panel, rows: np.ndarray, probe: Probe) -> np.ndarray:
        return self._judges[index].score(panel.parts[index], rows, probe.parts[index], probe.claim.words)

    def describe(self) -> dict[str, Any]:
        check = self.phrase_check and self.phrase_check.describe()
        parts = [part.describe() for part in self.parts]
        return {"name": self.name, "segmenter": self.segmenter.describe(), "parts": parts, "phrase_check": check}

    def to_arrays(self) -> Arrays:
        arrays = nest("segmenter", self.segmenter.to_arrays()) | nest_list(part.to_arrays() for part in self.parts)
        arrays |= nest("phrase_check", self.phrase_check.state if self.phrase_check else {})
        return arrays | nest("calibration", vars(self.calibration) if self.calibration else {}) | {"usual": self.usual}

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> "System":
        segmenter = Segmenter.restore(description["segmenter"], unnest("segmenter", arrays))
        parts = [Part.restore(part, unnest(str(index), arrays)) for index, part in enumerate(description["parts"])]
        check = description["phrase_check"] and PhraseCheck.create(
            description["phrase_check"], unnest("phrase_check", arrays)
        )
        calibration = Calibration(**fitted) if (fitted := unnest("calibration", arrays)) else None
        return cls(description["name"], segmenter, parts, check, calibration, arrays["usual"])


def both(voice: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The log odds that the voice and the words are both right: no amount of one makes up for the other.

    Odds for the words level off, so past the point of doubt they are stretched, lest they cap every good score alike.
    """
    with np.errstate(invalid="ignore"):
        return -np.logaddexp(-voice, -words - np.maximum(words - 1, 0) ** 2)
