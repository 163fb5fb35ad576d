"""One attempt against one speaker, from its audio to the recorded decision."""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from tdsv.audio.decode import Audio
from tdsv.checks import replay
from tdsv.errors import Unscorable
from tdsv.service import ledger
from tdsv.service.claims import digits_claim
from tdsv.service.decisions import Decision, Policy, retry
from tdsv.service.judging import Attempt
from tdsv.service.models import Models
from tdsv.service.recordings import samples_of
from tdsv.service.speakers import Speaker
from tdsv.service.store import transaction, write_quickly
from tdsv.service.takes import shortfall
from tdsv.system import Panel, System, Voiceprint
from tdsv.system.system import PeerAllowance

_CONFIDENT_MARGIN = math.log(10)  # over the threshold, to adapt
_PHRASE_NOT_FOUND = ("too_short", "no_speech", "wrong_words")


@dataclass(frozen=True)
class Claimant:
    """The speaker whom a caller claims to be, or matches best."""

    store: Path
    policy: Policy
    speaker: Speaker
    system: System
    voiceprint: Voiceprint
    panel: Panel
    peers: PeerAllowance | None

    @classmethod
    def load(cls, path: Path, policy: Policy, models: Models, name: str) -> "Claimant":
        with transaction(path) as store:
            speaker = store.speaker(name)
            system = models.stored(store, speaker.model)
            voiceprint, phrase = store.blob(speaker, "voiceprint"), models.phrases.of(store, system, speaker)
        peers = partial(phrase.allowance, speaker.name, voiceprint) if phrase else None
        return cls(path, policy, speaker, system, *models.shaped(system, voiceprint), peers)

    def verify(self, audio: Audio, rate: float | None, channel: int | None, adapt: bool, streamed: bool) -> Decision:
        threshold = self.system.threshold(self.policy.false_accept_rate)
        if self.speaker.locked:
            return self.flagged(ledger.locked_out(self.speaker))
        try:
            prompt = None if self.speaker.text else self._use_prompt()
            attempt = self._attempt(samples_of(audio, rate, channel), prompt)
        except Unscorable as fault:
            return self.flagged(retry(fault, self.speaker.name))
        try:
            judged = self.judge(attempt, threshold)
        except Unscorable as fault:
            judged = ledger.Judged(self.speaker, retry(fault, self.speaker.name))

        decision = judged.decision
        if decision and adapt and decision.score >= threshold + _CONFIDENT_MARGIN:
            judged = replace(judged, adapt_to=attempt)
        # A stream gave the caller all the time they wanted, so this was no accident of the recording.
        if streamed and decision.code in _PHRASE_NOT_FOUND and decision.decision == "retry" and attempt.anyone_spoke():
            rejection = Decision("reject", "the phrase was not said", speaker=self.speaker.name, code="wrong_words")
            judged = replace(judged, decision=rejection)
        return self.record(judged)

    def holds_phrase(self, samples: np.ndarray) -> bool:
        """The voice is not scored, so it tells a caller nothing that a rejection would have to pay for."""
        if self.speaker.text:
            return self._attempt(samples, None).holds_phrase(self.voiceprint)
        with transaction(self.store) as store:
            prompt = store.speaker(self.speaker.name).prompt
        # With no prompt, why listen on?
        return prompt is None or self._attempt(samples, prompt).holds_phrase(self.voiceprint)

    def judge(self, attempt: Attempt, threshold: float) -> ledger.Judged:
        (scored,) = attempt.scores([self.voiceprint], self.panel, self.peers)
        try:
            decision = attempt.decide(self.speaker.name, self.voiceprint, scored, threshold)
        except Unscorable as fault:
            decision = retry(fault, self.speaker.name)
        return ledger.Judged(self.speaker, decision, replay.Probe(attempt.phrase))

    def record(self, judged: ledger.Judged) -> Decision:
        """If the store cannot be written this raises, and the decision stays untold."""
        if judged.adapt_to is None:
            return self.flagged(write_quickly(self.store, lambda store: ledger.record(store, judged, self.policy)))
        with transaction(self.store, write=True) as store:  # a power cut must not spoil a voiceprint
            decision = ledger.record(store, judged, self.policy)
        return self.flagged(decision)

    def flagged(self, decision: Decision) -> Decision:
        return replace(decision, reenrol=shortfall(self.system, self.voiceprint.claim) is not None)

    def _attempt(self, samples: np.ndarray, prompt: str | None) -> Attempt:
        if prompt is None:
            return Attempt(self.system, samples, self.voiceprint.claim)
        return Attempt(self.system, samples, digits_claim(self.system, prompt), prompted=True)

    def _use_prompt(self) -> str:
        prompt = write_quickly(self.store, lambda store: ledger.use_prompt(store, self.speaker.name))
        if prompt is None:
            raise Unscorable("the prompt has expired or been used; ask for a new one", code="no_prompt")
        return prompt
