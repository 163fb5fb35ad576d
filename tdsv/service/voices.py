"""The API for a phone line: enrol, verify, identify and adapt, over one store."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.chunks import Encoding
from tdsv.audio.decode import Audio
from tdsv.errors import InputError, TdsvError
from tdsv.lexicon.user import UserLexicon
from tdsv.service import identification, ledger
from tdsv.service.decisions import Decision, Policy
from tdsv.service.enrolment import MOST_TAKES, Enrolled, Enrolment
from tdsv.service.guard import api_call
from tdsv.service.models import Models
from tdsv.service.speakers import Name, Speaker, checked_name
from tdsv.service.store import transaction, write_quickly
from tdsv.service.stream import Stream
from tdsv.service.takes import shortfall
from tdsv.service.verification import Claimant
from tdsv.system import BUNDLED_MODEL, BUNDLED_MODELS, Voiceprint


class Voices:
    """The speakers of one store. `model` enrols new speakers; each is verified by the model that enrolled them."""

    @api_call
    def __init__(
        self, store: str | os.PathLike[str], model: str | os.PathLike[str] | None = None, policy: Policy | None = None
    ) -> None:
        self.store, self.policy = Path(store), policy or Policy()
        self._models, self._model_given = Models(_model_path(model or BUNDLED_MODEL)), bool(model)

    @api_call
    def enrol(
        self,
        speaker: Name,
        takes: Sequence[Audio],
        text: str | Sequence[str],
        *,
        prompted: bool = False,
        replace: bool = False,
        language: str = "en",
        lexicon: UserLexicon | None = None,
        rate: float | None = None,
        channel: int | None = None,
    ) -> Enrolled:
        """`text` is the phrase. A `prompted` speaker says all ten digits between the takes, with a text for each."""
        if isinstance(takes, str | bytes) or not isinstance(takes, Sequence) or not 1 <= len(takes) <= MOST_TAKES:
            raise TdsvError(f"give a list of 1 to {MOST_TAKES} takes; three is usual")
        texts = [text] * len(takes) if isinstance(text, str) else text
        if not isinstance(texts, Sequence) or len(texts) != len(takes):
            raise TdsvError(f"give one text, or one for each of the {len(takes)} takes")
        enrolment = self.enrolment(
            speaker, texts[0], prompted=prompted, replace=replace, language=language, lexicon=lexicon
        )
        return enrolment.finish_with(takes, texts, rate, channel)

    @api_call
    def enrolment(
        self,
        speaker: Name,
        text: str | None = None,
        *,
        prompted: bool = False,
        replace: bool = False,
        language: str = "en",
        lexicon: UserLexicon | None = None,
    ) -> Enrolment:
        """Enrol take by take, each with its own verdict."""
        name = checked_name(speaker)
        return Enrolment(self.store, self.policy, self._models, name, text, prompted, replace, language, lexicon)

    @api_call
    def verify(self, speaker: Name, audio: Audio, *, rate: float | None = None, channel: int | None = None) -> Decision:
        """Is this the speaker, saying their phrase or the last prompt? Audio that cannot be judged is a retry."""
        return self._claimant(speaker).verify(audio, rate, channel, adapt=False, streamed=False)

    @api_call
    def adapt(self, speaker: Name, audio: Audio, *, rate: float | None = None, channel: int | None = None) -> Decision:
        """Verify, and after a confident accept also learn from the call."""
        return self._claimant(speaker).verify(audio, rate, channel, adapt=True, streamed=False)

    @api_call
    def stream(self, speaker: Name, encoding: Encoding = "pcm16", *, adapt: bool = False) -> Stream[Decision]:
        """An attempt that is fed audio as it arrives."""
        claimant = self._claimant(speaker)

        def decide(samples: np.ndarray) -> Decision:
            return self._claimant(claimant.speaker.name).verify(samples, RATE, None, adapt, streamed=True)

        stream = Stream(decide, claimant.holds_phrase, encoding, self.policy)
        if claimant.speaker.locked:  # or the moment at which it ends would confirm a guess at the phrase, for free
            stream.decision = claimant.flagged(ledger.locked_out(claimant.speaker))
        return stream

    @api_call
    def identify(
        self,
        audio: Audio,
        *,
        text: str | None = None,
        language: str = "en",
        rate: float | None = None,
        channel: int | None = None,
    ) -> Decision:
        """Who is this, among those with a pass-phrase or with `text` as theirs?"""
        return identification.identify(self.store, self.policy, self._models, audio, text, language, rate, channel)

    @api_call
    def prompt(self, speaker: Name) -> str:
        """Fresh digits for the speaker to say. They are good for one attempt, and expire."""
        name = checked_name(speaker)
        return " ".join(write_quickly(self.store, lambda store: ledger.issue_prompt(store, name, self.policy)))

    @api_call
    def speakers(self) -> list[Speaker]:
        with transaction(self.store) as store:
            speakers, digests = store.speakers(), store.model_digests()
            for speaker in speakers:
                speaker.prompt = None
                if speaker.vetted_by != digests[speaker.model]:
                    voiceprint = Voiceprint.from_bytes(store.blob(speaker, "voiceprint"))
                    speaker.reenrol = shortfall(self._models.stored(store, speaker.model), voiceprint.claim) is not None
        return speakers

    @api_call
    def delete(self, speaker: Name) -> None:
        """Erase the speaker: the bytes that held them are overwritten."""
        with transaction(self.store, write=True) as store:
            store.delete(store.speaker(checked_name(speaker)))
            store.drop_unused_models()

    @api_call
    def unlock(self, speaker: Name) -> None:
        with transaction(self.store, write=True) as store:
            found = store.speaker(checked_name(speaker))
            store.update(replace(found, failures=0, locked_until=0, unanswered_prompts=0))
            ledger.forget_damaged_calls(store, found)

    @api_call
    def undo_adaptation(self, speaker: Name) -> None:
        """Go back to the voiceprint as it was enrolled."""
        with transaction(self.store, write=True) as store:
            ledger.undo_adaptation(store, checked_name(speaker))

    @api_call
    def calibrate(
        self, calls: str | os.PathLike[str], *, language: str = "en", lexicon: UserLexicon | None = None
    ) -> int:
        """Recalibrate the store's models, and `model` if one was given; return the impostor attempts in `calls`."""
        from tdsv.service.recalibration import recalibrated  # no other call needs the corpus readers

        systems = {self._models.file.id: self._models.of_file()} if self._model_given else {}
        if self.store.exists() or not systems:
            with transaction(self.store) as store:
                systems |= {model: self._models.stored(store, model) for model in store.model_digests()}
        if not systems:
            raise InputError(self.store, "holds no model to calibrate; enrol a speaker, or give --model")
        systems = {model: recalibrated(system, Path(calls), language, lexicon) for model, system in systems.items()}
        for system in systems.values():
            system.threshold(self.policy.false_accept_rate)  # too few calls must not leave the store unusable
        with transaction(self.store, write=True, create=True) as store:
            for model, system in systems.items():
                store.recalibrate(model, system.to_bytes())
        return min(system.calibration.attempts for system in systems.values() if system.calibration)

    def _claimant(self, speaker: Name) -> Claimant:
        return Claimant.load(self.store, self.policy, self._models, checked_name(speaker))


def _model_path(model: str | os.PathLike[str]) -> Path:
    """A file, or else a bundled model's name."""
    return Path(model) if Path(model).is_file() else BUNDLED_MODELS.get(str(model), Path(model))
