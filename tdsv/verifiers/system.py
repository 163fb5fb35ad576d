"""A whole verifier, from samples to a score. The recipe and the service both run this."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.compensation import Take
from tdsv.errors import TdsvError
from tdsv.hmm.phones import Grammar
from tdsv.methods import Arrays, nest, nest_list, unnest, unnest_list
from tdsv.verifiers import storage
from tdsv.verifiers.base import Example
from tdsv.verifiers.calibration import fit_logistic, log_likelihood_ratio
from tdsv.verifiers.part import Part
from tdsv.verifiers.phrase_check import PhraseCheck
from tdsv.verifiers.segmenter import Segmenter

BUNDLED_MODEL = Path(__file__).parents[1] / "models" / "english.tdsv"
_FEWEST_ERRORS = 10  # a false-accept rate seen fewer times than this in calibration is a guess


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


@dataclass(frozen=True)
class Voiceprint:
    claim: Grammar  # the enrolled text with its pronunciations; no words if the takes said different things
    parts: list[Arrays]

    def to_bytes(self) -> bytes:
        return storage.pack(nest_list(self.parts), words=self.claim.words, pronunciations=self.claim.pronunciations)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Voiceprint":
        arrays, description = storage.unpack(data)
        pronunciations = tuple(tuple(map(tuple, ways)) for ways in description["pronunciations"])
        return cls(Grammar(tuple(description["words"]), pronunciations), unnest_list(arrays))


@dataclass(frozen=True, eq=False)
class System(storage.Stored):
    name: str
    segmenter: Segmenter
    parts: Sequence[Part]
    phrase_check: PhraseCheck | None = None
    calibration: Arrays = field(default_factory=dict)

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
        return replace(self, parts=[part.fitted(view(index)) for index, part in enumerate(self.parts)])

    def calibrate(self, scores: np.ndarray, is_target: np.ndarray) -> "System":
        """Fit calibration and fusion to other speakers' `part_scores`, and keep the impostors' for thresholds."""
        coefficients = fit_logistic(scores, is_target)
        impostors = np.sort(log_likelihood_ratio(scores[~is_target], coefficients))[::-1]
        return replace(self, calibration={"coefficients": coefficients, "impostors": impostors.astype(np.float32)})

    def threshold(self, false_accept_rate: float) -> float:
        """The score that this share of the calibration's impostors passed."""
        if not self.calibration:
            raise TdsvError(
                f"the model {self.name} is not calibrated; run the recipe with --systems {self.name}-calibrated"
            )
        impostors = self.calibration["impostors"]
        if not (lowest := _FEWEST_ERRORS / len(impostors)) <= false_accept_rate <= 0.5:
            raise TdsvError(
                f"a false-accept rate of {100 * false_accept_rate:g}% is not supported: this model's {len(impostors)} "
                f"impostor trials support {100 * lowest:.2g}% to 50%; calibrate it on more calls with `tdsv calibrate`"
            )
        return float(impostors[int(false_accept_rate * len(impostors)) - 1])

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
        return Probe(
            heard.claim, [judge.verifier.prepare(take) for judge, take in zip(self._judges, takes, strict=True)]
        )

    def enrol(self, probes: Sequence[Probe]) -> Voiceprint:
        claim = probes[0].claim if len({probe.claim for probe in probes}) == 1 else Grammar((), ())
        return Voiceprint(
            claim, [j.enrol([p.parts[i] for p in probes], claim.words) for i, j in enumerate(self._judges)]
        )

    def adapt(self, voiceprint: Voiceprint, probe: Probe) -> Voiceprint:
        pieces = zip(self._judges, voiceprint.parts, probe.parts, strict=True)
        return replace(
            voiceprint, parts=[judge.adapt(model, more, voiceprint.claim.words) for judge, model, more in pieces]
        )

    def panel(self, voiceprints: Sequence[Voiceprint]) -> Any:
        return [judge.panel([each.parts[index] for each in voiceprints]) for index, judge in enumerate(self._judges)]

    def part_scores(self, panel: Any, rows: np.ndarray, probe: Probe) -> np.ndarray:
        """[rows, parts]: normalised, but not yet fused."""
        return np.column_stack([self._judged(index, panel, rows, probe) for index in range(len(self.parts))])

    def evidence(self, panel: Any, rows: np.ndarray, probe: Probe) -> tuple[np.ndarray, np.ndarray]:
        """For the voice and for the words. Without a phrase check the words are taken as certain."""
        scores = self.part_scores(panel, rows, probe)
        voice = (
            log_likelihood_ratio(scores, self.calibration["coefficients"]) if self.calibration else scores.mean(axis=1)
        )
        return voice, self._judged(-1, panel, rows, probe) if self.phrase_check else np.full(len(rows), np.inf)

    def words_alone(self, probe: Probe) -> float:
        """The evidence for the words without any enrolment."""
        return self.phrase_check.score_alone(probe.parts[-1]) if self.phrase_check else np.inf

    def score(self, panel: Any, rows: np.ndarray, probe: Probe) -> np.ndarray:
        """The scores of the panel's `rows`; NaN where a voiceprint cannot judge the probe."""
        return both(*self.evidence(panel, rows, probe))

    def _judged(self, index: int, panel: Any, rows: np.ndarray, probe: Probe) -> np.ndarray:
        return self._judges[index].score(panel[index], rows, probe.parts[index], probe.claim.words)

    def describe(self) -> dict[str, Any]:
        check = self.phrase_check and self.phrase_check.describe()
        parts = [part.describe() for part in self.parts]
        return {"name": self.name, "segmenter": self.segmenter.describe(), "parts": parts, "phrase_check": check}

    def to_arrays(self) -> Arrays:
        arrays = nest("segmenter", self.segmenter.to_arrays()) | nest_list(part.to_arrays() for part in self.parts)
        return (
            arrays
            | nest("phrase_check", self.phrase_check.state if self.phrase_check else {})
            | nest("calibration", self.calibration)
        )

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> "System":
        segmenter = Segmenter.restore(description["segmenter"], unnest("segmenter", arrays))
        parts = [Part.restore(part, unnest(str(index), arrays)) for index, part in enumerate(description["parts"])]
        check = description["phrase_check"] and PhraseCheck.create(
            description["phrase_check"], unnest("phrase_check", arrays)
        )
        return cls(description["name"], segmenter, parts, check, unnest("calibration", arrays))


def both(voice: np.ndarray, words: np.ndarray) -> np.ndarray:
    """The log odds that the voice and the words are both right: no amount of one makes up for the other."""
    with np.errstate(invalid="ignore"):
        return -np.logaddexp(-voice, -words)
