"""The one path from samples to evidence. The recipe shards and caches it; the service adds policy and a store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.checks import Check
from tdsv.compensation import Take
from tdsv.errors import TdsvError
from tdsv.features.recording import Recording
from tdsv.formats.stored import Stored
from tdsv.hmm.phones import Grammar
from tdsv.methods import Arrays, nest, nest_list, unnest
from tdsv.scoring import Calibration
from tdsv.scoring.comparison import Comparison
from tdsv.scoring.fusion import joint_log_odds, stretched, weighted_sum
from tdsv.system.part import Part
from tdsv.system.segmenter import Segmentation, Segmenter
from tdsv.system.voiceprint import Voiceprint

BUNDLED_MODEL = Path(__file__).parents[1] / "models" / "english.tdsv"
BUNDLED_MODELS = {"default": BUNDLED_MODEL, "neural": BUNDLED_MODEL.with_name("english-neural.tdsv")}
VOICE = "voice"

Evidence = dict[str, np.ndarray]  # log odds [rows] by name: VOICE, and each check's


@dataclass(frozen=True)
class AlignedUtterance:
    """A recording under one claim: segmented, and compensated for each part."""

    segmentation: Segmentation
    takes: list[Take]


@dataclass(frozen=True)
class Probe:
    """All the work that depends only on a recording and its claim."""

    claim: Grammar
    parts: list[Arrays]
    checks: dict[str, Arrays]
    conditions: np.ndarray


PeerAllowance = Callable[[Probe], float]


@dataclass(frozen=True)
class Panel:
    """All the work that depends only on some voiceprints."""

    parts: list[Any]
    checks: dict[str, Any]
    conditions: np.ndarray


@dataclass(frozen=True, eq=False)
class System(Stored):
    name: str
    segmenter: Segmenter
    parts: Sequence[Part]
    checks: Sequence[Check] = ()
    calibration: Calibration | None = None

    kind = "system"

    @cached_property
    def scoring_checks(self) -> dict[str, Check]:
        """The checks that give evidence, by its name."""
        return {check.evidence: check for check in self.checks if check.evidence}

    @cached_property
    def weights(self) -> np.ndarray | None:
        """[2, parts]: the parts' shares for known and for novel words, if they are fixed."""
        if not all(part.weights for part in self.parts):
            return None
        weights = np.array([part.weights for part in self.parts], float).T
        return weights / weights.sum(axis=1, keepdims=True)

    def align(self, recording: Recording, claim: Grammar) -> AlignedUtterance:
        """Stages 1, 3 and 4 for one recording."""
        return self.compensate(self.segmenter.segment(recording, claim))

    def compensate(self, segmentation: Segmentation) -> AlignedUtterance:
        takes = [part.compensation.checked(segmentation.take(part.front_end)) for part in self.parts]
        return AlignedUtterance(segmentation, takes)

    def prepare(self, utterance: AlignedUtterance) -> Probe:
        segmentation, checks = utterance.segmentation, {}
        for check in self.checks:
            prepared = check.prepare(segmentation)
            if check.evidence:
                checks[check.evidence] = prepared
        parts = [part.verifier.prepare(take) for part, take in zip(self.parts, utterance.takes, strict=True)]
        conditions = self.calibration.measure(segmentation) if self.calibration else np.zeros(0)
        return Probe(segmentation.claim, parts, checks, conditions)

    def probe(self, samples: np.ndarray, claim: Grammar) -> Probe:
        return self.prepare(self.align(Recording.of(samples), claim))

    def enrol(self, probes: Sequence[Probe]) -> Voiceprint:
        claim = probes[0].claim if len({probe.claim for probe in probes}) == 1 else Grammar((), ())
        return Voiceprint(
            claim,
            [part.enrol([probe.parts[i] for probe in probes], claim.words) for i, part in enumerate(self.parts)],
            {name: check.enrol([p.checks[name] for p in probes]) for name, check in self.scoring_checks.items()},
            np.mean([probe.conditions for probe in probes], axis=0),
        )

    def adapt(self, voiceprint: Voiceprint, probe: Probe) -> Voiceprint:
        words = voiceprint.claim.words
        parts = [part.adapt(voiceprint.parts[i], probe.parts[i], words) for i, part in enumerate(self.parts)]
        checks = {
            name: check.adapt(voiceprint.checks.get(name, {}), probe.checks[name])
            for name, check in self.scoring_checks.items()
        }
        return replace(voiceprint, parts=parts, checks=checks)

    def panel(self, voiceprints: Sequence[Voiceprint]) -> Panel:
        parts = [part.panel([each.parts[i] for each in voiceprints]) for i, part in enumerate(self.parts)]
        checks = {
            name: check.panel([each.checks.get(name, {}) for each in voiceprints])
            for name, check in self.scoring_checks.items()
        }
        conditions = [each.conditions for each in voiceprints]
        return Panel(parts, checks, self.calibration.stacked(conditions) if self.calibration else np.zeros(0))

    def compare(self, panel: Panel, rows: np.ndarray, probe: Probe) -> list[Comparison]:
        """What each part makes of the panel's `rows`: normalised, but not calibrated."""
        words = probe.claim.words
        return [part.compare(panel.parts[i], rows, probe.parts[i], words) for i, part in enumerate(self.parts)]

    def evidence(self, panel: Panel, rows: np.ndarray, probe: Probe, peers: PeerAllowance | None = None) -> Evidence:
        """For the panel's `rows`; NaN where a voiceprint cannot judge the probe. Only a store has `peers`."""
        parts = self.compare(panel, rows, probe)
        scores, novelty = np.column_stack([part.scores for part in parts]), max(part.novelty for part in parts)
        if self.weights is not None:
            parts = [_fused(parts, np.array([1 - novelty, novelty]) @ self.weights)]
        if self.calibration:
            evidence = {VOICE: self.calibration.log_odds(scores, novelty, panel.conditions[rows], probe.conditions)}
        else:
            evidence = {VOICE: np.mean([part.scores for part in parts], axis=0)}
        if peers and novelty:
            evidence[VOICE] -= novelty * peers(probe)
        for name, check in self.scoring_checks.items():
            evidence[name] = check.score(panel.checks[name], rows, probe.checks[name], parts)
        return evidence

    def evidence_alone(self, probe: Probe) -> dict[str, float]:
        """What the checks make of a probe with no voiceprint to compare it with."""
        return {name: check.score_alone(probe.checks[name]) for name, check in self.scoring_checks.items()}

    def score(self, evidence: Evidence) -> np.ndarray:
        checks = [stretched(evidence[name], check.doubt_ends) for name, check in self.scoring_checks.items()]
        return joint_log_odds([evidence[VOICE], *checks])

    def threshold(self, false_accept_rate: float) -> float:
        if not self.calibration:
            raise TdsvError(
                f"{self.name} is not calibrated; run the recipe with --systems {self.name}-calibrated",
                code="not_calibrated",
            )
        return self.calibration.threshold(false_accept_rate)

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "segmenter": self.segmenter.describe(),
            "parts": [part.describe() for part in self.parts],
            "checks": [check.describe() for check in self.checks],
            "calibration": self.calibration.describe() if self.calibration else None,
        }

    def to_arrays(self) -> Arrays:
        return {
            **nest("segmenter", self.segmenter.to_arrays()),
            **nest("parts", nest_list(part.to_arrays() for part in self.parts)),
            **nest("checks", nest_list(check.state for check in self.checks)),
            **nest("calibration", self.calibration.state if self.calibration else {}),
        }

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> "System":
        calibration = description["calibration"]
        return cls(
            description["name"],
            Segmenter.restore(description["segmenter"], unnest("segmenter", arrays)),
            [Part.restore(part, unnest(f"parts/{i}", arrays)) for i, part in enumerate(description["parts"])],
            [Check.restore(check, unnest(f"checks/{i}", arrays)) for i, check in enumerate(description["checks"])],
            Calibration.restore(calibration, unnest("calibration", arrays)) if calibration else None,
        )


def _fused(parts: Sequence[Comparison], weights: np.ndarray) -> Comparison:
    fused = Comparison(weighted_sum(np.column_stack([part.scores for part in parts]), weights))
    by_word = {index: part.word_scores for index, part in enumerate(parts) if part.word_scores is not None}
    if len({scores.shape for scores in by_word.values()}) != 1:  # a loose grammar's words are not the claim's
        return fused
    word_scores = weighted_sum(np.stack(list(by_word.values()), axis=2), weights[list(by_word)])
    return replace(fused, word_scores=word_scores, word_shares=parts[min(by_word)].word_shares)
