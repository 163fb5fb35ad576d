"""From a recording and a voiceprint to a decision. Nothing here touches the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tdsv.audio.levels import snr_db
from tdsv.errors import Unscorable
from tdsv.features.recording import Recording
from tdsv.hmm.phones import Grammar
from tdsv.service.decisions import Decision
from tdsv.system import VOICE, AlignedUtterance, Probe, System, Voiceprint

_PLAINLY_WRONG = -3.0  # log odds of a check; past this the voice cannot be judged
_PLAINLY_RIGHT = 2.0


class Scored(NamedTuple):
    """An attempt against one voiceprint."""

    score: float  # not finite if the voiceprint cannot judge the attempt
    evidence: dict[str, float]


@dataclass(frozen=True)
class Attempt:
    """A recording under one claim. Whatever needs its probe raises Unscorable, with a code, if it cannot be judged."""

    system: System
    samples: np.ndarray
    claim: Grammar
    prompted: bool = False  # then other digits around the answer make it wrong

    @cached_property
    def utterance(self) -> AlignedUtterance:
        return self.system.align(Recording.of(self.samples), self.claim)

    @cached_property
    def probe(self) -> Probe:
        return self.system.prepare(self.utterance)

    @property
    def phrase(self) -> np.ndarray:
        """The samples that hold the claimed words."""
        return self.utterance.segmentation.phrase.samples

    def holds_phrase(self) -> bool:
        """Whether all the claimed words have plainly been said, by whomever. It never raises Unscorable."""
        try:
            odds = self.system.evidence_alone(self.probe).get("words")
        except Unscorable:
            return False
        return odds is not None and odds > _PLAINLY_RIGHT

    def anyone_spoke(self) -> bool:
        return len(self.samples) > 1600 and snr_db(self.samples) > 8

    def scores(self, voiceprints: Sequence[Voiceprint]) -> list[Scored]:
        rows = np.arange(len(voiceprints))
        evidence = self.system.evidence(self.system.panel(voiceprints), rows, self.probe)
        scores = self.system.score(evidence)
        return [Scored(float(scores[row]), {name: float(odds[row]) for name, odds in evidence.items()}) for row in rows]

    def decide(self, speaker: str, scored: Scored, threshold: float) -> Decision:
        """An accept or a rejection; Unscorable where the caller should try again and no failure be counted."""
        if not np.isfinite(scored.score):
            raise Unscorable("too short for the enrolled phrase", code="too_short")
        voice = scored.evidence[VOICE]
        weakest = min(self.system.scoring_checks, key=scored.evidence.__getitem__, default=None)
        odds = scored.evidence[weakest] if weakest else np.inf
        # However lax the rate for voices, every check must be more likely passed than failed.
        if scored.score >= threshold and odds > 0:
            return Decision("accept", "the voice and the words match", scored.score, speaker, code="match")
        if weakest and (odds < max(voice, _PLAINLY_WRONG) or voice >= threshold):
            check = self.system.scoring_checks[weakest]
            return Decision("reject", check.reason, scored.score, speaker, code=check.code)
        return Decision("reject", "the voice does not match", scored.score, speaker, code="wrong_voice")
