"""The API for a phone line: enrol, verify, identify and adapt, over one store."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from tdsv.audio.chunks import ChunkDecoder, Encoding
from tdsv.audio.decode import Audio
from tdsv.errors import InputError, TdsvError
from tdsv.lexicon.user import UserLexicon
from tdsv.service import attempts, erasure, identification, ledger, pending, transfer, warming
from tdsv.service.attempts import Outcome, Ticket
from tdsv.service.decisions import Decision, Policy, require_number
from tdsv.service.enrolment import MOST_TAKES, Enrolled, Enrolment, Request
from tdsv.service.guard import api_call
from tdsv.service.models import Models
from tdsv.service.speakers import Name, Speaker, checked_name
from tdsv.service.store import Key, Location, Store, audit, unless_unavailable
from tdsv.service.store.audit import AuditEntry
from tdsv.service.store.rekeying import rekey
from tdsv.service.stream import Stream
from tdsv.service.takes import shortfall
from tdsv.service.verification import Claimant
from tdsv.system import BUNDLED_MODEL, BUNDLED_MODELS, Voiceprint

_SWEEP_SECONDS = 10
_DAY = 86_400
_MOST_ENTRIES = 1_000_000


class Voices:
    """The speakers of one store. `model` enrols new speakers; each is verified by the model that enrolled them."""

    @api_call
    def __init__(
        self, store: Location, model: str | os.PathLike[str] | None = None, policy: Policy | None = None
    ) -> None:
        """`store` is a file's path or a postgresql:// URL. Its key, if it has one, is $TDSV_STORE_KEY."""
        self._store, self.policy = Store.at(store, Key.from_environment("TDSV_STORE_KEY")), policy or Policy()
        self.store = self._store.path or self._store.database.label  # a URL, without its password
        self._next_sweep = 0.0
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
        request = Request(checked_name(speaker), text, bool(prompted), bool(replace), language)
        return Enrolment(self._store, self.policy, self._models, request, lexicon)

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
        return self._claimant(speaker).stream(encoding, adapt)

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
        return identification.identify(self._store, self.policy, self._models, audio, text, language, rate, channel)

    @api_call
    def prompt(self, speaker: Name) -> str:
        """Fresh digits for the speaker to say. They are good for one attempt, and expire."""
        name = checked_name(speaker)
        return " ".join(self._store.write_quickly(lambda store: ledger.issue_prompt(store, name, self.policy)))

    @api_call
    def speakers(self) -> list[Speaker]:
        with self._store.transaction() as store:
            speakers, digests = store.speakers(), store.model_digests()
            for speaker in speakers:
                speaker.prompt = None
                if speaker.vetted_by != digests[speaker.model]:
                    voiceprint = Voiceprint.from_bytes(store.blob(speaker, "voiceprint"))
                    speaker.reenrol = shortfall(self._models.stored(store, speaker.model), voiceprint.claim) is not None
        return speakers

    @api_call
    def delete(self, speaker: Name) -> None:
        """Erase the speaker, with their attempts, any enrolment under way, and their name in the audit log."""
        erasure.erase(self._store, checked_name(speaker))

    @api_call
    def erase_unused(self, days: float, *, dry_run: bool = False) -> list[str]:
        """Erase those who have been neither enrolled nor accepted for so long; return their names."""
        return erasure.erase_unused(self._store, _seconds(days), dry_run)

    @api_call
    def unlock(self, speaker: Name) -> None:
        with self._store.transaction("write") as store:
            ledger.unlock(store, checked_name(speaker))

    @api_call
    def undo_adaptation(self, speaker: Name) -> None:
        """Go back to the voiceprint as it was enrolled."""
        with self._store.transaction("voiceprints") as store:
            ledger.undo_adaptation(store, checked_name(speaker))

    @api_call
    def calibrate(
        self, calls: str | os.PathLike[str], *, language: str = "en", lexicon: UserLexicon | None = None
    ) -> int:
        """Recalibrate the store's models, and `model` if one was given; return the impostor attempts in `calls`."""
        from tdsv.service.recalibration import recalibrated  # no other call needs the corpus readers

        systems = {self._models.file.id: self._models.of_file()} if self._model_given else {}
        if self._store.exists() or not systems:
            with self._store.transaction() as store:
                systems |= {model: self._models.stored(store, model) for model in store.model_digests()}
        if not systems:
            raise InputError(self.store, "holds no model to calibrate; enrol a speaker, or give --model")
        systems = {model: recalibrated(system, Path(calls), language, lexicon) for model, system in systems.items()}
        for system in systems.values():
            system.threshold(self.policy.false_accept_rate)  # too few calls must not leave the store unusable
        with self._store.transaction("voiceprints", create=True) as store:
            for model, system in systems.items():
                store.recalibrate(model, system.to_bytes())
            audit.log(store, "calibrate")
        return min(system.calibration.attempts for system in systems.values() if system.calibration)

    @api_call
    def open_attempt(self, speaker: Name, *, adapt: bool = False) -> Ticket:
        """An attempt whose audio may come to any host, with a prompt of its own if the speaker answers prompts."""
        name = checked_name(speaker)
        self._sweep_if_due()
        return self._store.write_quickly(lambda store: attempts.open_attempt(store, name, bool(adapt), self.policy))

    @api_call
    def open_enrolment(
        self,
        speaker: Name,
        text: str | None = None,
        *,
        prompted: bool = False,
        replace: bool = False,
        language: str = "en",
        lexicon: UserLexicon | None = None,
    ) -> str:
        """The id of an enrolment whose takes may come to any host."""
        enrolment = self.enrolment(
            speaker, text, prompted=prompted, replace=replace, language=language, lexicon=lexicon
        )
        enrolment_id = pending.open_enrolment(self._store, self._models, enrolment)
        self._sweep_if_due()
        return enrolment_id

    @api_call
    def open_take(self, enrolment_id: str, text: str | None = None) -> Ticket:
        """`text` is for a prompted speaker: the digits of this take."""
        return self._pending(enrolment_id).open_take(text)

    @api_call
    def finish_enrolment(self, enrolment_id: str) -> Enrolled:
        """Store the voiceprint and erase the takes. A take that is refused now is dropped; add another."""
        return self._pending(enrolment_id).finish()

    @api_call
    def cancel_enrolment(self, enrolment_id: str) -> None:
        with self._store.transaction("write") as store:
            pending.cancel(store, enrolment_id)

    @api_call
    def answer(self, ticket_id: str, encoding: Encoding = "pcm16") -> Stream[Any]:
        """Use the ticket up. The stream's result is a `Decision` or, for a take, a `TakeVerdict`."""
        ChunkDecoder(encoding)  # a wrong one must not cost the ticket
        ticket = self._store.write_quickly(lambda store: attempts.use_up(store, ticket_id, self.policy))
        if ticket.is_take:
            return self._pending(ticket.owner).stream(ticket, encoding)
        with self._store.transaction() as store:
            speaker = attempts.speaker_of(store, ticket)
            claimant = Claimant.read(self._store, store, self.policy, self._models, speaker)
            one_too_many = bool(speaker.text) and attempts.is_one_too_many(store, speaker, self.policy)
        return replace(claimant, ticket=ticket).stream(encoding, ticket.adapt, any_words=one_too_many)

    @api_call
    def outcome(self, ticket_id: str) -> Outcome:
        """Once it is done, it never changes."""
        return attempts.outcome(self._store, ticket_id)

    @api_call
    def sweep(self) -> None:
        """Close the attempts that are overdue, and erase old results and the takes of expired enrolments."""
        self._next_sweep = time.monotonic() + _SWEEP_SECONDS
        attempts.sweep(self._store)

    @api_call
    def audit(self, speaker: Name | None = None, since: float | None = None, limit: int = 1000) -> list[AuditEntry]:
        """The latest `limit` entries, oldest first. `since` is in seconds since 1970."""
        name = None if speaker is None else checked_name(speaker)
        require_number("since", since or 0, Real, -1e12, 1e12)
        require_number("limit", limit, Integral, 1, _MOST_ENTRIES)
        with self._store.transaction() as store:
            return audit.latest(store, name, float(since or 0), int(limit))

    @api_call
    def prune_audit(self, days: float) -> int:
        """Drop the entries that are older than that; return how many."""
        return audit.prune(self._store, _seconds(days))

    @api_call
    def backup(self, target: Location) -> list[str]:
        """Copy the store as it is at one moment, to a new file or an empty database; return the names."""
        return transfer.back_up(self._store, target)

    @api_call
    def export_speakers(self, target: Location, speakers: Sequence[Name] | None = None) -> list[str]:
        """Copy all or some speakers to a new store, under $TDSV_EXPORT_KEY if that is set."""
        return transfer.export(self._store, target, _checked_names(speakers))

    @api_call
    def import_speakers(
        self, source: Location, speakers: Sequence[Name] | None = None, *, replace: bool = False
    ) -> list[str]:
        """Copy all or some speakers from another store: all of them or, after any fault, none."""
        return transfer.import_from(self._store, source, _checked_names(speakers), replace)

    @api_call
    def encrypt(self) -> None:
        """Encrypt a plain store with $TDSV_STORE_KEY."""
        key = self._store.key
        if not key.secret:
            raise TdsvError(f"set {key.source} to a key, made with: openssl rand -base64 32", code="missing_key")
        rekey(self._store, replace(key, allows_plain=True), key, "encrypt")

    @api_call
    def change_key(self, new_key: str) -> None:
        """Every other process that has the store open fails from then on, until it is started with the new key."""
        key = self._store.key
        if not key.secret:
            raise TdsvError(f"set {key.source} to the store's present key", code="missing_key")
        rekey(self._store, key, replace(Key.of("the new key", new_key or ""), source=key.source), "change_key")

    @api_call
    def warm(self) -> None:
        """Make the store if it is missing, load every model, and compile every kernel that a call needs."""
        systems = {self._models.of_file()}
        with self._store.transaction(create=True) as store:
            systems |= {self._models.stored(store, model) for model in store.model_digests()}
        for system in systems:
            warming.warm(system)
        warming.warm_peers(self._store, self._models)
        with unless_unavailable():
            self.sweep()

    @api_call
    def check(self) -> None:
        """Raise an error unless the store can be read, with this key."""
        with self._store.transaction():
            pass

    @api_call
    def close(self) -> None:
        """Drop the connections. A later call makes new ones."""
        self._store.database.close()

    def _claimant(self, speaker: Name) -> Claimant:
        return Claimant.load(self._store, self.policy, self._models, checked_name(speaker))

    def _pending(self, enrolment_id: str) -> pending.Pending:
        return pending.Pending(self._store, self.policy, self._models, enrolment_id)

    def _sweep_if_due(self) -> None:
        if time.monotonic() >= self._next_sweep:
            self.sweep()


def _seconds(days: float) -> float:
    require_number("days", days, Real, 0.001, 365_000)
    return float(days) * _DAY


def _checked_names(speakers: Sequence[Name] | None) -> list[str] | None:
    if isinstance(speakers, str | int):
        raise TdsvError("give a list of speakers")
    return None if speakers is None else [checked_name(speaker) for speaker in speakers]


def _model_path(model: str | os.PathLike[str]) -> Path:
    """A file, or else a bundled model's name."""
    return Path(model) if Path(model).is_file() else BUNDLED_MODELS.get(str(model), Path(model))
