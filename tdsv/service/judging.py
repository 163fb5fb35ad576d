"""From a recording and a voiceprint to a decision. Nothing here touches the store."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tdsv.checks import replay
from tdsv.errors import Unscorable
from tdsv.hmm.phones import Grammar
from tdsv.service.decisions import Decision
from tdsv.service.recordings import Recording
from tdsv.system.system import Probe, System, Voiceprint, both

_LEAST_SNR_DB = 8.0
_PLAINLY_WRONG = -3.0  # log odds for the words; in wrong words the voice cannot be judged


@dataclass(frozen=True)
class Attempt:
    """A recording under one claim. Making its probe raises Unscorable if it cannot be judged."""

    system: System
    recording: Recording
    claim: Grammar

    @cached_property
    def probe(self) -> Probe:
        if self.recording.snr_db < _LEAST_SNR_DB:
            raise Unscorable("no speech stands out from the noise")
        return self.system.prepare(self.system.hear(self.recording.samples, self.claim))

    @cached_property
    def mark(self) -> np.ndarray:
        return replay.mark(self.recording.samples)

    def evidence(self, voiceprints: Sequence[Voiceprint]) -> np.ndarray:
        """[voiceprints, 3]: the score, then the log odds for the voice and for the words."""
        voice, words = self.system.evidence(self.system.panel(voiceprints), np.arange(len(voiceprints)), self.probe)
        return np.column_stack([both(voice, words), voice, words])

    def decide(self, speaker: str, evidence: np.ndarray, marks: bytes, threshold: float) -> Decision:
        score, voice, words = evidence.tolist()
        if not np.isfinite(score):
            raise Unscorable("too short for the enrolled phrase")
        if any(replay.same_recording(self.mark, each) for each in replay.unpack_marks(marks)):
            return Decision("reject", "a replay of a recording that was enrolled", speaker=speaker)
        # However lax the rate for voices, the words must be more likely right than wrong.
        if score >= threshold and words > 0:
            return Decision("accept", "the voice and the words match", score, speaker)
        return Decision(
            "reject",
            "the words do not match"
            if words < max(voice, _PLAINLY_WRONG) or voice >= threshold
            else "the voice does not match",
            score,
            speaker,
        )
