"""From a recording and a voiceprint to a decision. Nothing here touches the store."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.levels import BLOCK
from tdsv.audio.voicing import vowels
from tdsv.checks.template_frames import frame_loudness
from tdsv.errors import ModelFault, Unscorable
from tdsv.features.recording import Recording
from tdsv.hmm.phones import Grammar
from tdsv.service.decisions import Decision
from tdsv.service.extra_digits import says_extra_digits
from tdsv.system import VOICE, AlignedUtterance, Panel, Probe, System, Voiceprint
from tdsv.system.search import PhraseSearch
from tdsv.system.system import PeerAllowance

Value = TypeVar("Value")

UNFAMILIAR = "the line is too noisy, muffled or echoing, or the speech too brief, for a safe decision"

_PLAINLY_WRONG = -3.0  # log odds of a check; past this the voice cannot be judged
_PLAINLY_RIGHT = 2.0
_PERHAPS_SAID = -2.0  # by the phone models alone
_QUICK_PHONE = RATE // 25  # samples that a speech sound takes in quick speech


class Scored(NamedTuple):
    """An attempt against one voiceprint."""

    score: float  # not finite if the voiceprint cannot judge the attempt
    evidence: dict[str, float]


class _unlocked_property(cached_property[Value]):
    """Python 3.11's holds one lock for all instances, so that a long recording would hold up every other thread's."""

    def __set_name__(self, owner: type, name: str) -> None:
        super().__set_name__(owner, name)
        self.lock = nullcontext()


@dataclass(frozen=True)
class Attempt:
    """A recording under one claim. Whatever needs its probe raises Unscorable, with a code, if it cannot be judged."""

    system: System
    samples: np.ndarray
    claim: Grammar
    prompted: bool = False  # then other digits around the answer make it wrong
    foreign: bool = False  # in a language that the phone models may fit badly, however well it is said

    @_unlocked_property
    def utterance(self) -> AlignedUtterance:
        return self.system.align(Recording.of(self.samples), self.claim)

    @_unlocked_property
    def probe(self) -> Probe:
        return self.system.prepare(self.utterance)

    @property
    def phrase(self) -> np.ndarray:
        """The samples that hold the claimed words."""
        return self.utterance.segmentation.phrase.samples

    def holds_phrase(self, voiceprint: Voiceprint | None = None) -> bool:
        """Whether all the claimed words have been said, by whomever. A voiceprint shows them in a strong accent."""
        check = self.system.scoring_checks.get("words")
        if not check:
            return False
        try:
            odds = self.system.evidence_alone(self.probe)["words"]
            if voiceprint is None:
                return odds > _PERHAPS_SAID or (self.foreign and self.is_long_enough())
            return odds > 0 or self.scores([voiceprint])[0].evidence["words"] > check.least_odds
        except ModelFault:
            raise
        except Unscorable:
            return False

    def is_long_enough(self) -> bool:
        phones = sum(len(ways[0]) for ways in self.claim.pronunciations)
        loudness = frame_loudness(self.samples, len(self.samples) // BLOCK)
        return bool(loudness.sum() * BLOCK >= phones * _QUICK_PHONE)

    def anyone_spoke(self) -> bool:
        """Keys, music and noise are nobody."""
        return len(self.samples) >= RATE // 5 and len(self._vowels) > 0

    @_unlocked_property
    def _vowels(self) -> np.ndarray:
        """[n, 2] in samples."""
        return vowels(self.samples, PhraseSearch().events(self.samples)) * BLOCK

    def scores(
        self, voiceprints: Sequence[Voiceprint], panel: Panel | None = None, peers: PeerAllowance | None = None
    ) -> list[Scored]:
        """`panel` is that of the voiceprints, if it has been made."""
        rows = np.arange(len(voiceprints))
        evidence = self.system.evidence(panel or self.system.panel(voiceprints), rows, self.probe, peers)
        scores = self.system.score(evidence)
        return [Scored(float(scores[row]), {name: float(odds[row]) for name, odds in evidence.items()}) for row in rows]

    def decide(self, speaker: str, voiceprint: Voiceprint, scored: Scored, threshold: float) -> Decision:
        """An accept or a rejection; Unscorable where the caller should try again and no failure be counted.

        Whether it is a retry never depends on the voice, or an impostor could try voices for free.
        """
        if not np.isfinite(scored.score):
            raise Unscorable("too short for the enrolled phrase", code="too_short")
        checks, evidence = self.system.scoring_checks, scored.evidence
        words = evidence.get("words", np.inf)
        if words < _PLAINLY_RIGHT and not self.anyone_spoke():
            raise Unscorable("no speech, only tones, music or noise", code="no_speech")
        if words > _PLAINLY_WRONG and not self.is_familiar(voiceprint):
            raise Unscorable(UNFAMILIAR, code="unfamiliar_line")

        def rejection(reason: str, code: str) -> Decision:
            return Decision("reject", reason, scored.score, speaker, code=code)

        failed = [name for name, check in checks.items() if not evidence[name] > check.least_odds]
        if evidence[VOICE] < threshold and not words < max(evidence[VOICE], _PLAINLY_WRONG):
            return rejection("the voice does not match", "wrong_voice")
        if failed or evidence[VOICE] < threshold:
            check = checks[failed[0] if failed else "words"]
            return rejection(check.reason, check.code)
        if self.prompted and says_extra_digits(self.system, self.utterance.segmentation, self._vowels):
            return rejection("there are other digits besides the prompt's", "extra_digits")
        return Decision("accept", "the voice and the words match", scored.score, speaker, code="match")

    def is_familiar(self, voiceprint: Voiceprint) -> bool:
        calibration = self.system.calibration
        return not calibration or calibration.is_familiar(voiceprint.conditions, self.probe.conditions)
