"""The API for a phone line: enrol, verify, identify and adapt, over one store."""

import hashlib
import math
import os
import secrets
import time
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tdsv.audio import RATE
from tdsv.checks import replay
from tdsv.errors import InputError, TdsvError, Unscorable
from tdsv.hmm.phones import Grammar
from tdsv.lexicon import normalise
from tdsv.service.decisions import Decision, Policy
from tdsv.service.identification import best_match
from tdsv.service.judging import Attempt, Scored
from tdsv.service.recordings import Audio, samples_of
from tdsv.service.store import Enrolled, Speaker, Transaction, transaction
from tdsv.service.stream import Encoding, Stream
from tdsv.service.takes import check_take, claim_for, faults_between
from tdsv.system import BUNDLED_MODEL, System, Voiceprint

_DIGITS = "0123456789"
_MOST_TAKES, _MOST_WORDS, _LONGEST_NAME = 50, 40, 200
_MOST_ADAPTATIONS = 8
_CONFIDENT_MARGIN = math.log(10)
_UNANSWERED_PROMPTS_A_FAILURE = 10  # or a caller could hang up until the prompt suits a recording


class Voices:
    """The speakers of one store. `model` enrols new speakers; each is verified by the model that enrolled them."""

    def __init__(
        self, store: str | os.PathLike[str], model: str | os.PathLike[str] | None = None, policy: Policy | None = None
    ) -> None:
        self.store, self.policy = Path(store), policy or Policy()
        self._model_path = Path(model) if model else BUNDLED_MODEL
        self._systems: dict[tuple[str, int], System] = {}

    def enrol(
        self,
        speaker: str,
        takes: Sequence[Audio],
        text: str | Sequence[str],
        *,
        prompted: bool = False,
        replace: bool = False,
        rate: int | None = None,
    ) -> None:
        """`text` is the phrase. A `prompted` speaker says all ten digits between the takes, with a text for each."""
        name, (model, content) = _name(speaker), self._new_model
        if isinstance(takes, str | os.PathLike | np.ndarray) or not 1 <= len(takes) <= _MOST_TAKES:
            raise TdsvError(f"give a list of 1 to {_MOST_TAKES} takes; three is usual")
        texts = [text] * len(takes) if isinstance(text, str) else list(text)
        if len(texts) != len(takes):
            raise TdsvError(f"there are {len(takes)} takes and {len(texts)} texts; give one text, or one for each take")
        system = self._parsed(model, 0, content)
        said = [
            normalise(
                " ".join(each) if prompted and each.replace(" ", "").isdecimal() else each, system.segmenter.lexicon
            )
            for each in texts
        ]
        if max(map(len, said)) > _MOST_WORDS:
            raise TdsvError(f"a text may have {_MOST_WORDS} words at most")
        if prompted and (missing := set(_spoken(system, _DIGITS).words).difference(*said)):
            raise TdsvError(
                f"the takes of a prompted speaker must say every digit, and lack: {' '.join(sorted(missing))}"
            )
        if not prompted and len(set(said)) > 1:
            raise TdsvError("the takes of a pass-phrase must share one text; to enrol digits for prompts, say so")
        claims = [claim_for(system, words) for words in said]
        checked: list[Attempt] = []
        try:
            for audio, claim in zip(takes, claims, strict=True):
                take = Attempt(system, samples_of(audio, rate), claim, prompted)
                check_take(take)
                for number, earlier in enumerate(checked, 1):
                    if replay.same_recording(replay.mark(take.phrase), replay.mark(earlier.phrase)):
                        raise Unscorable(f"the same recording as take {number}")
                checked.append(take)
        except Unscorable as fault:
            raise TdsvError(f"enrolment refused: take {len(checked) + 1}: {fault}", code=fault.code) from None
        for index, cause in faults_between(checked).items():
            raise TdsvError(f"enrolment refused: take {index + 1}: {cause}", code=cause.code)
        enrolled = Enrolled(
            system.enrol([take.probe for take in checked]).to_bytes(),
            replay.pack_marks([replay.mark(take.phrase) for take in checked]),
        )
        with transaction(self.store, write=True, create=True) as store:
            if store.has(name) and not replace:
                raise InputError(self.store, f"{name!r} is already enrolled; to enrol them afresh, give --replace")
            store.delete(name)
            store.add_model(model, content)
            store.add(Speaker(name, model, None if prompted else " ".join(said[0]), time.time()), enrolled)
            store.drop_unused_models()

    def verify(self, speaker: str, audio: Audio, *, rate: int | None = None) -> Decision:
        """Is this the speaker, saying their phrase or the last prompt? Audio that cannot be judged is a retry."""
        return self._attempt(_name(speaker), audio, rate, adapt=False)

    def adapt(self, speaker: str, audio: Audio, *, rate: int | None = None) -> Decision:
        """Verify, and after a confident accept also learn from the call."""
        return self._attempt(_name(speaker), audio, rate, adapt=True)

    def stream(self, speaker: str, encoding: Encoding = "pcm16", *, adapt: bool = False) -> Stream:
        """An attempt that is fed audio as it arrives."""
        with transaction(self.store) as store:
            found = store.speaker(_name(speaker))
            system, voiceprint = (
                self._system(store, found.model),
                Voiceprint.from_bytes(store.enrolled(found.name).voiceprint),
            )
        claim = voiceprint.claim if found.text else _spoken(system, found.prompt or _DIGITS)

        def is_whole(samples: np.ndarray) -> bool:
            return Attempt(system, samples, claim).holds_phrase()

        return Stream(lambda samples: self._attempt(found.name, samples, RATE, adapt), is_whole, encoding)

    def identify(self, audio: Audio, *, text: str | None = None, rate: int | None = None) -> Decision:
        """Who is this, among those with a pass-phrase or with `text` as theirs? No failure is counted."""
        with transaction(self.store) as store:
            speakers = [each for each in store.speakers() if each.text]
            systems = {model: self._system(store, model) for model in {each.model for each in speakers}}
        if text is not None:
            phrases = {model: " ".join(normalise(text, system.segmenter.lexicon)) for model, system in systems.items()}
            speakers = [each for each in speakers if each.text == phrases[each.model]]
        if not speakers:
            raise InputError(
                self.store, "nobody is enrolled with " + ("a pass-phrase" if text is None else f"the phrase {text!r}")
            )
        try:
            evidence, speaker, enrolled, attempt = best_match(self.store, speakers, systems, samples_of(audio, rate))
            # With more voices to choose from, one is more likely to match by chance.
            threshold = attempt.system.threshold(self.policy.false_accept_rate) + math.log(len(speakers))
            decision = _decided(attempt, speaker.name, evidence, enrolled.marks, threshold)
        except Unscorable as reason:
            return Decision("retry", str(reason))
        if not decision:
            return replace(decision, speaker=None)
        return decision if (locked := _locked_out(speaker)) is None else locked

    def prompt(self, speaker: str) -> str:
        """Fresh digits for the speaker to say. They are good for one attempt, and expire."""
        digits = "".join(secrets.SystemRandom().sample(_DIGITS, self.policy.prompt_digits))
        with transaction(self.store, write=True) as store:
            found = store.speaker(_name(speaker))
            if found.text:
                raise TdsvError(
                    f"{found.name!r} has a pass-phrase; only a speaker enrolled as prompted is given prompts"
                )
            found.unanswered_prompts += 1
            if found.unanswered_prompts > _UNANSWERED_PROMPTS_A_FAILURE:
                found.unanswered_prompts = 1
                self._count_failure(found)
            store.update(replace(found, prompt=digits, prompt_expires=time.time() + self.policy.prompt_seconds))
        return " ".join(digits)

    def speakers(self) -> list[Speaker]:
        with transaction(self.store) as store:
            return [replace(each, prompt=None) for each in store.speakers()]

    def delete(self, speaker: str) -> None:
        """Erase the speaker: the bytes that held them are overwritten."""
        with transaction(self.store, write=True) as store:
            store.delete(store.speaker(_name(speaker)).name)
            store.drop_unused_models()

    def unlock(self, speaker: str) -> None:
        with transaction(self.store, write=True) as store:
            store.update(replace(store.speaker(_name(speaker)), failures=0, locked_until=0, unanswered_prompts=0))

    def undo_adaptation(self, speaker: str) -> None:
        """Go back to the voiceprint as it was enrolled."""
        with transaction(self.store, write=True) as store:
            found = store.speaker(_name(speaker))
            enrolled = store.enrolled(found.name)
            if enrolled.unadapted:
                marks = replay.unpack_marks(enrolled.marks)[: -found.adaptations]
                store.put_enrolled(found.name, Enrolled(enrolled.unadapted, replay.pack_marks(marks)))
                store.update(replace(found, adaptations=0))

    def calibrate(self, calls: str | os.PathLike[str]) -> int:
        """Recalibrate the store on a Kaldi data directory of calls; return the impostor attempts among them."""
        from tdsv.service.recalibration import recalibrated  # no other call needs the corpus readers

        model, content = self._new_model
        systems = {model: self._parsed(model, 0, content)}
        if self.store.exists():
            with transaction(self.store) as store:
                systems |= {stored: self._system(store, stored) for stored in store.models()}
        systems = {name: recalibrated(system, Path(calls)) for name, system in systems.items()}
        for system in systems.values():
            system.threshold(self.policy.false_accept_rate)  # too few calls must not leave the store unusable
        with transaction(self.store, write=True, create=True) as store:
            for name, system in systems.items():
                store.recalibrate(name, system.to_bytes())
        return min(system.calibration.attempts for system in systems.values() if system.calibration)

    @cached_property
    def _new_model(self) -> tuple[str, bytes]:
        try:
            content = self._model_path.read_bytes()
            model = hashlib.sha256(content).hexdigest()
            self._parsed(model, 0, content).threshold(0.5)
        except (OSError, TdsvError) as error:
            raise InputError(self._model_path, getattr(error, "strerror", None) or str(error)) from None
        return model, content

    def _parsed(self, model: str, calibrations: int, content: bytes) -> System:
        if (model, calibrations) not in self._systems:
            self._systems[model, calibrations] = System.from_bytes(content)
        return self._systems[model, calibrations]

    def _system(self, store: Transaction, model: str) -> System:
        calibrations = store.models()[model]
        return self._systems.get((model, calibrations)) or self._parsed(model, calibrations, store.model(model))

    def _attempt(self, name: str, audio: Audio, rate: int | None, adapt: bool) -> Decision:
        with transaction(self.store) as store:
            speaker = store.speaker(name)
            system, enrolled = self._system(store, speaker.model), store.enrolled(name)
        threshold, voiceprint = (
            system.threshold(self.policy.false_accept_rate),
            Voiceprint.from_bytes(enrolled.voiceprint),
        )
        if (locked := _locked_out(speaker)) is not None:
            return locked
        try:
            claim = voiceprint.claim if speaker.text else _spoken(system, self._use_prompt(name))
            attempt = Attempt(system, samples_of(audio, rate), claim)
            decision = _decided(attempt, name, attempt.scores([voiceprint])[0], enrolled.marks, threshold)
        except Unscorable as reason:
            return Decision("retry", str(reason), speaker=name)
        return self._record(
            speaker,
            decision,
            attempt if adapt and decision and decision.score >= threshold + _CONFIDENT_MARGIN else None,
        )

    def _use_prompt(self, name: str) -> str:
        with transaction(self.store, write=True) as store:
            speaker = store.speaker(name)
            store.update(replace(speaker, prompt=None))
        if not speaker.prompt or time.time() > speaker.prompt_expires:
            raise Unscorable("the prompt has expired or been used; ask for a new one")
        return speaker.prompt

    def _record(self, judged: Speaker, decision: Decision, lesson: Attempt | None) -> Decision:
        """Count the attempt before telling its result, so that neither parallel calls nor a kill dodge the lockout."""
        with transaction(self.store, write=True) as store:
            speaker = store.speaker(judged.name)
            if speaker.enrolled_at != judged.enrolled_at:
                return Decision("retry", "the speaker was enrolled afresh during the attempt", speaker=speaker.name)
            if (locked := _locked_out(speaker)) is not None:
                return locked
            before = replace(speaker)
            if decision:
                speaker.failures = speaker.unanswered_prompts = 0
            else:
                speaker.unanswered_prompts = max(speaker.unanswered_prompts - 1, 0)
                self._count_failure(speaker)
            if lesson and speaker.adaptations < _MOST_ADAPTATIONS:
                store.put_enrolled(speaker.name, _adapted(store.enrolled(speaker.name), lesson))
                speaker.adaptations += 1
            if speaker != before:
                store.update(speaker)
        return replace(decision, adapted=speaker.adaptations > before.adaptations)

    def _count_failure(self, speaker: Speaker) -> None:
        speaker.failures += 1
        if seconds := self.policy.lockout(speaker.failures):
            speaker.locked_until = time.time() + seconds


def _decided(attempt: Attempt, speaker: str, scored: Scored, marks: bytes, threshold: float) -> Decision:
    mark = replay.mark(attempt.phrase)
    if any(replay.same_recording(mark, each) for each in replay.unpack_marks(marks)):
        return Decision("reject", "a replay of a recording that was enrolled", speaker=speaker, code="replay")
    return attempt.decide(speaker, scored, threshold)


def _name(speaker: str) -> str:
    if not speaker.strip() or len(speaker) > _LONGEST_NAME or not speaker.isprintable():
        raise TdsvError(f"a speaker's name is 1 to {_LONGEST_NAME} printable characters")
    return unicodedata.normalize("NFC", speaker)


def _spoken(system: System, digits: str) -> Grammar:
    return claim_for(system, normalise(" ".join(digits), system.segmenter.lexicon))


def _locked_out(speaker: Speaker) -> Decision | None:
    if (left := speaker.locked_until - time.time()) <= 0:
        return None
    return Decision(
        "reject",
        f"locked out for {math.ceil(left / 60)} min after {speaker.failures} failed attempts",
        speaker=speaker.name,
    )


def _adapted(enrolled: Enrolled, attempt: Attempt) -> Enrolled:
    voiceprint = attempt.system.adapt(Voiceprint.from_bytes(enrolled.voiceprint), attempt.probe)
    marks = replay.pack_marks([*replay.unpack_marks(enrolled.marks), replay.mark(attempt.phrase)])
    return Enrolled(voiceprint.to_bytes(), marks, enrolled.unadapted or enrolled.voiceprint)
