"""One attempt against one speaker, from its audio to the recorded decision."""

import math
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.chunks import Encoding
from tdsv.audio.decode import Audio
from tdsv.checks import replay
from tdsv.errors import Unscorable
from tdsv.service import attempts, ledger
from tdsv.service.claims import digits_claim
from tdsv.service.decisions import Decision, Policy, retry
from tdsv.service.judging import Attempt
from tdsv.service.models import Models
from tdsv.service.recordings import samples_of
from tdsv.service.speakers import Speaker
from tdsv.service.store import Store, Transaction, unless_unavailable
from tdsv.service.store.tickets import StoredTicket
from tdsv.service.stream import Stream
from tdsv.service.takes import shortfall
from tdsv.system import Panel, System, Voiceprint
from tdsv.system.system import PeerAllowance

_CONFIDENT_MARGIN = math.log(10)  # over the threshold, to adapt
_PHRASE_NOT_FOUND = ("too_short", "no_speech", "wrong_words")


@dataclass
class Claimant:
    """The speaker whom a caller claims to be, or matches best."""

    store: Store
    policy: Policy
    speaker: Speaker
    read_at: float
    system: System
    voiceprint: Voiceprint
    panel: Panel
    peers: PeerAllowance | None
    ticket: StoredTicket | None = None  # then the prompt is the ticket's, and the decision is written to it
    _ended: Attempt | None = None  # in which a stream found the whole phrase

    @classmethod
    def load(cls, store: Store, policy: Policy, models: Models, name: str) -> "Claimant":
        with store.transaction() as opened:
            return cls.read(store, opened, policy, models, opened.speaker(name))

    @classmethod
    def read(cls, store: Store, opened: Transaction, policy: Policy, models: Models, speaker: Speaker) -> "Claimant":
        system = models.stored(opened, speaker.model)
        voiceprint, phrase = models.voiceprint(opened, speaker), models.phrases.of(opened, system, speaker)
        peers = partial(phrase.allowance, speaker.name, voiceprint) if phrase else None
        return cls(store, policy, speaker, opened.now, system, *models.shaped(system, voiceprint), peers)

    def stream(self, encoding: Encoding, adapt: bool, any_words: bool = False) -> Stream[Decision]:
        """The moment at which a stream ends confirms a guess at the phrase, so that must never come for free.

        With `any_words`, it ends at the first pause after enough speech, whatever was said.
        """
        decide = partial(self.verify, rate=RATE, channel=None, adapt=adapt, streamed=True)
        stream = Stream(decide, self._is_long_enough if any_words else self.holds_phrase, encoding, self.policy)
        if self.ticket and self.ticket.result:
            stream.decision = attempts.decision_of(self.ticket, self.speaker)
        elif self.ticket and self.ticket.enrolled_at != self.speaker.enrolled_at:
            stream.decision = self._unjudged(replace(ledger.ENROLMENT_CHANGED, speaker=self.speaker.name))
        elif self.speaker.locked:
            stream.decision = self._unjudged(ledger.locked_out(self.speaker, self.read_at))
        return stream

    def verify(self, audio: Audio, rate: float | None, channel: int | None, adapt: bool, streamed: bool) -> Decision:
        threshold = self.threshold()
        if self.speaker.locked:
            return self._unjudged(ledger.locked_out(self.speaker, self.read_at))
        try:
            prompt = None if self.speaker.text else self._use_prompt()
            attempt = self._attempt(samples_of(audio, rate, channel), prompt)
        except Unscorable as fault:
            return self._unjudged(retry(fault, self.speaker.name))
        try:
            judged = self.judge(attempt, threshold)
        except Unscorable as fault:
            judged = ledger.Judged(self.speaker, retry(fault, self.speaker.name))

        decision = judged.decision
        may_adapt = adapt and self.speaker.adaptations < ledger.MOST_ADAPTATIONS
        if decision and may_adapt and decision.score >= threshold + _CONFIDENT_MARGIN:
            judged = replace(judged, adapt_to=attempt)
        # A stream gave the caller all the time they wanted, so this was no accident of the recording.
        if streamed and decision.code in _PHRASE_NOT_FOUND and decision.decision == "retry" and attempt.anyone_spoke():
            rejection = Decision("reject", "the phrase was not said", speaker=self.speaker.name, code="wrong_words")
            judged = replace(judged, decision=rejection)
        return self.record(judged)

    def threshold(self) -> float:
        threshold, calibration = self.system.threshold(self.policy.false_accept_rate), self.system.calibration
        return threshold + (calibration.margin(self.voiceprint.language) if calibration else 0)

    def holds_phrase(self, samples: np.ndarray) -> bool:
        """The voice is not scored, so it tells a caller nothing that a rejection would have to pay for."""
        prompt = None if self.speaker.text else self._prompt()
        if prompt is None and not self.speaker.text:
            return True  # why listen on?
        attempt = self._attempt(samples, prompt)
        self._ended = attempt if attempt.holds_phrase(self.voiceprint) else None
        return self._ended is not None

    def _is_long_enough(self, samples: np.ndarray) -> bool:
        return self._attempt(samples, None).is_long_enough()

    def judge(self, attempt: Attempt, threshold: float) -> ledger.Judged:
        (scored,) = attempt.scores([self.voiceprint], self.panel, self.peers)
        try:
            decision = attempt.decide(self.speaker.name, self.voiceprint, scored, threshold)
        except Unscorable as fault:
            decision = retry(fault, self.speaker.name)
        return ledger.Judged(self.speaker, decision, replay.Probe(attempt.phrase))

    def record(self, judged: ledger.Judged, event: str = "verify") -> Decision:
        """If the store cannot be written this raises, and the decision stays untold."""
        write = partial(self._write, judged=judged, event=event)
        if judged.adapt_to is None:
            return self.store.write_quickly(write)
        with self.store.transaction("voiceprints") as store:  # a power cut must not spoil a voiceprint
            return write(store)

    def _write(self, store: Transaction, judged: ledger.Judged, event: str) -> Decision:
        ticket = attempts.current(store, self.ticket.id) if self.ticket else None
        if ticket and ticket.result:
            if attempts.has_lapsed(ticket) and judged.decision.decision == "reject":  # stalling buys no free guess
                ledger.record(store, judged, self.policy, event)
            return attempts.decision_of(ticket, self.speaker)
        decision = self._flagged(ledger.record(store, judged, self.policy, event))
        if ticket:
            attempts.close(store, ticket, decision)
        return decision

    def _unjudged(self, decision: Decision) -> Decision:
        """It lets nobody in and counts for nothing, so without a ticket it is told even if it cannot be logged."""
        with nullcontext() if self.ticket else unless_unavailable():
            return self.record(ledger.Judged(self.speaker, decision))
        return self._flagged(decision)

    def _flagged(self, decision: Decision) -> Decision:
        return replace(decision, reenrol=shortfall(self.system, self.voiceprint.claim) is not None)

    def _attempt(self, samples: np.ndarray, prompt: str | None) -> Attempt:
        claim = self.voiceprint.claim if prompt is None else digits_claim(self.system, prompt)
        ended, self._ended = self._ended, None
        if ended and ended.claim == claim and np.array_equal(ended.samples, samples):
            return ended
        return Attempt(self.system, samples, claim, prompted=prompt is not None)

    def _prompt(self) -> str | None:
        if self.ticket:
            return self.ticket.text
        with self.store.transaction() as store:
            return store.speaker(self.speaker.name).prompt

    def _use_prompt(self) -> str | None:
        if self.ticket:
            return self.ticket.text
        prompt = self.store.write_quickly(lambda store: ledger.use_prompt(store, self.speaker.name))
        if prompt is None:
            raise Unscorable("the prompt has expired or been used; ask for a new one", code="no_prompt")
        return prompt
