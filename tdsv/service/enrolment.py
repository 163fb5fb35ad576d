"""Enrolling a speaker, take by take. Nothing is stored until the end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.chunks import Encoding
from tdsv.audio.decode import Audio
from tdsv.checks import replay
from tdsv.errors import InputError, ModelFault, TdsvError, Unscorable
from tdsv.hmm.phones import Grammar
from tdsv.lexicon.languages import is_english
from tdsv.lexicon.user import UserLexicon
from tdsv.service import fingerprints
from tdsv.service.claims import DIGITS, digits_claim, phrase_claims
from tdsv.service.decisions import Policy, TakeVerdict
from tdsv.service.guard import api_call
from tdsv.service.judging import Attempt
from tdsv.service.models import Models
from tdsv.service.recordings import samples_of
from tdsv.service.speakers import Speaker, folded_name
from tdsv.service.store import Store, Transaction, audit
from tdsv.service.stream import Stream
from tdsv.service.takes import check_take, faults_between, reading_likelihoods, shortfall
from tdsv.system import Voiceprint

MOST_TAKES = 50


@dataclass(frozen=True)
class Request:
    name: str
    text: str | None
    prompted: bool
    replace: bool
    language: str


@dataclass(frozen=True)
class Enrolled:
    speaker: str
    text: str | None  # the reading that was heard; none for a prompted speaker
    takes: int


@dataclass(frozen=True)
class _Take:
    attempt: Attempt  # under the reading that suited the takes best when it came
    odds: np.ndarray  # [readings] its log-likelihood under each
    fingerprint: bytes


class Enrolment:
    """Takes are numbered from 1 as they are offered, kept or not."""

    def __init__(
        self,
        store: Store,
        policy: Policy,
        models: Models,
        request: Request,
        lexicon: UserLexicon | None = None,
        readings: list[Grammar] | None = None,
    ) -> None:
        """`readings` are those of the text, if they have been worked out already."""
        self._store, self._policy, self.request = store, policy, request
        text, prompted, language = request.text, request.prompted, request.language
        self._model, self._system = models.file, models.of_file()
        self._digest = self._model.id
        if store.exists():
            with store.transaction() as opened:
                self._replaced(opened)
                if self._model.id in (digests := opened.model_digests()):  # perhaps recalibrated
                    self._system, self._digest = models.stored(opened, self._model.id), digests[self._model.id]
        if text is None and not prompted:
            raise TdsvError("give the text of the pass-phrase")
        if prompted and (lexicon is not None or not is_english(language)):
            raise TdsvError("prompted digits are in the model's own language; give no language or lexicon with them")
        self._foreign = not is_english(language)
        self._phrase_claims = partial(phrase_claims, self._system, language=language, given=lexicon)
        self.readings = [] if text is None or prompted else readings or self._phrase_claims(text)
        # Before any take is asked for, and again once the reading has been heard.
        if self.readings:
            self._require_length(max(self.readings, key=self._system.segmenter.distinct_states))
        self._takes: dict[int, _Take] = {}
        self.offered = 0

    @property
    def takes(self) -> int:
        """How many have been kept."""
        return len(self._takes)

    @property
    def kept_numbers(self) -> list[int]:
        return list(self._takes)

    @api_call
    def add(
        self, audio: Audio, text: str | None = None, *, rate: float | None = None, channel: int | None = None
    ) -> TakeVerdict:
        """Keep the take if it is fit. `text` is for a prompted speaker: the digits of this take."""
        fault = self._offer(audio, self.claims(text), rate, channel)
        if fault is None and self.takes > 2:  # of two takes that differ, either may be the bad one
            fault = self._faults(self._attempts()).get(self.offered)
        if fault is None:
            return TakeVerdict("kept", "the take was kept")
        self._takes.pop(self.offered, None)
        return TakeVerdict(fault.code, str(fault))

    @api_call
    def stream(self, encoding: Encoding = "pcm16", text: str | None = None) -> Stream[TakeVerdict]:
        """`add`, for a take that is fed as it arrives."""
        return Stream(
            lambda samples: self.add(samples, text, rate=RATE), self.phrase_check(text), encoding, self._policy
        )

    @api_call
    def finish(self) -> Enrolled:
        """Store the voiceprint. If takes are refused now, they are dropped, and others can be added."""
        return self._finish({})

    def phrase_check(self, text: str | None) -> Callable[[np.ndarray], bool]:
        """Whether some samples hold the whole of the next take."""
        claims = self.claims(text)
        kept = [take.attempt.probe for take in self._takes.values()]
        voiceprint = self._system.enrol(kept) if kept and self._foreign else None
        return lambda samples: any(self._attempt(samples, claim).holds_phrase(voiceprint) for claim in claims)

    def resume(self, takes: Sequence[tuple[int, str | None, np.ndarray]], offered: int) -> None:
        """With the number, text and samples of each take that was kept, out of so many."""
        for number, text, samples in takes:
            self.offered = number - 1
            self._offer(samples, self.claims(text), RATE, None)
        self.offered = offered

    def finish_with(
        self, takes: Sequence[Audio], texts: Sequence[str], rate: float | None, channel: int | None
    ) -> Enrolled:
        """All the takes or none: one error names every bad take."""
        claims = [self.claims(text) for text in texts]
        faults = {}
        for audio, readings in zip(takes, claims, strict=True):
            if fault := self._offer(audio, readings, rate, channel):
                faults[self.offered] = fault
        return self._finish(faults)

    def _require_length(self, claim: Grammar) -> None:
        if error := shortfall(self._system, claim):
            raise TdsvError(f"enrolment refused: {error}", code=error.code)

    def claims(self, text: str | None) -> list[Grammar]:
        """What a take may say."""
        text = self.request.text if text is None else text
        if text is None:
            raise TdsvError("give the digits of each take of a prompted speaker")
        if self.request.prompted:
            return [digits_claim(self._system, text)]
        if text != self.request.text and self._phrase_claims(text)[0] != self.readings[0]:
            raise TdsvError("the takes of a pass-phrase must share one text; to enrol digits for prompts, say so")
        return self.readings

    def _attempt(self, samples: np.ndarray, claim: Grammar) -> Attempt:
        return Attempt(self._system, samples, claim, self.request.prompted, self._foreign)

    def _offer(self, audio: Audio, claims: list[Grammar], rate: float | None, channel: int | None) -> Unscorable | None:
        """Keep the take, or return what is wrong with it on its own."""
        if self.takes >= MOST_TAKES:
            raise TdsvError(f"an enrolment has {MOST_TAKES} takes at most")
        self.offered += 1
        try:
            samples = samples_of(audio, rate, channel)
            attempts = [self._attempt(samples, claim) for claim in claims]
            odds = reading_likelihoods(attempts)
            attempt = attempts[np.argmax(odds + self._odds_so_far())]
            check_take(attempt)
            recording = replay.Probe(attempt.phrase)
        except ModelFault:
            raise
        except Unscorable as fault:
            return fault
        for number, earlier in self._takes.items():
            if recording.matches([earlier.fingerprint]):
                return Unscorable(f"the same recording as take {number}", code="replay")
        self._takes[self.offered] = _Take(attempt, odds, recording.fingerprint)
        return None

    def _odds_so_far(self) -> np.ndarray:
        return np.sum([take.odds for take in self._takes.values()], axis=0)

    def _attempts(self) -> dict[int, Attempt]:
        """The kept takes, all under the reading that suits them best."""
        attempts = {number: take.attempt for number, take in self._takes.items()}
        if self.readings:
            claim = self.readings[np.argmax(self._odds_so_far())]
            for number, attempt in attempts.items():
                if attempt.claim != claim:
                    attempts[number] = self._attempt(attempt.samples, claim)
        return attempts

    def _faults(self, attempts: Mapping[int, Attempt]) -> dict[int, Unscorable]:
        faults = {}
        for number, attempt in attempts.items():
            if attempt is not self._takes[number].attempt:  # it was checked under another reading
                try:
                    check_take(attempt)
                except Unscorable as fault:
                    faults[number] = fault
        fit = [number for number in attempts if number not in faults]
        between = faults_between([attempts[number] for number in fit]) if fit else {}
        return faults | {fit[index]: fault for index, fault in between.items()}

    def _finish(self, refused: dict[int, Unscorable]) -> Enrolled:
        voiceprint = self.voiceprint(refused)
        with self._store.transaction("voiceprints", create=True) as store:
            return self.save(store, voiceprint)

    def voiceprint(self, refused: dict[int, Unscorable]) -> Voiceprint:
        attempts = self._attempts()
        if faults := sorted((refused | self._faults(attempts)).items()):
            for number, _ in faults:
                self._takes.pop(number, None)
            causes = "; ".join(f"take {number}: {fault}" for number, fault in faults)
            raise TdsvError(f"enrolment refused: {causes}", code=faults[0][1].code)
        if not attempts:
            raise TdsvError("enrolment refused: no take has been kept", code="too_few_takes")
        if self.request.prompted:
            said = [attempt.claim.words for attempt in attempts.values()]
            if missing := set(digits_claim(self._system, DIGITS).words).difference(*said):
                cause = f"the takes of a prompted speaker must say every digit, and lack: {' '.join(sorted(missing))}"
                raise TdsvError(cause, code="too_few_takes")
        else:
            self._require_length(next(iter(attempts.values())).claim)
        voiceprint = self._system.enrol([attempt.probe for attempt in attempts.values()])
        return replace(voiceprint, language=self.request.language)

    def save(self, store: Transaction, voiceprint: Voiceprint) -> Enrolled:
        replaced = self._replaced(store)
        name = replaced.name if replaced else folded_name(self.request.name)
        text = None if self.request.prompted else " ".join(voiceprint.claim.words)
        takes = fingerprints.pack([take.fingerprint for take in self._takes.values()])
        store.add_model(self._model.id, self._model.content)
        now = store.now
        speaker = Speaker(name, self._model.id, text, now, self._digest, last_used_at=now, unused_since=now)
        speaker = store.add(speaker, {"voiceprint": voiceprint.to_bytes(), "take_fingerprints": takes})
        store.drop_unused_models()
        audit.log(store, "reenrol" if replaced else "enrol", speaker.id)
        return Enrolled(name, text, self.takes)

    def _replaced(self, store: Transaction) -> Speaker | None:
        found = store.find(self.request.name)
        if found and not self.request.replace:
            cause = f"{found.name!r} is already enrolled; to enrol them afresh, give --replace"
            raise InputError(store.label, cause, code="already_enrolled")
        return found
