"""An enrolment that is kept in the store between takes, so that any host can serve its next step."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.chunks import Encoding
from tdsv.errors import TdsvError
from tdsv.hmm.phones import Grammar
from tdsv.service import attempts
from tdsv.service.attempts import Ticket
from tdsv.service.decisions import Policy, TakeVerdict
from tdsv.service.enrolment import Enrolled, Enrolment, Request
from tdsv.service.models import Models
from tdsv.service.store import Store, Transaction, enrolments
from tdsv.service.store.enrolments import StoredEnrolment
from tdsv.service.store.tickets import StoredTicket
from tdsv.service.stream import Stream

MOST_OPEN = 1000
IDLE_SECONDS = 1800  # after the last take was opened


def open_enrolment(store: Store, models: Models, enrolment: Enrolment) -> str:
    """The pronunciations are stored, so that no other host needs the lexicon."""
    request = asdict(enrolment.request) | {"readings": [asdict(reading) for reading in enrolment.readings]}
    with store.transaction("write", create=True) as opened:
        if enrolments.count_open(opened) >= MOST_OPEN:
            raise TdsvError(f"{MOST_OPEN:,} enrolments are open already; try again shortly", code="too_many_attempts")
        row = StoredEnrolment(enrolment.request.name, models.file.id, request, opened.now + IDLE_SECONDS)
        enrolments.add(opened, row)
    return row.id


def cancel(store: Transaction, enrolment_id: str) -> None:
    enrolments.delete(store, _unfinished(enrolments.get(store, enrolment_id)).id)


class Pending:
    """The slow work is done outside any transaction, and again if another host changed the enrolment meanwhile."""

    def __init__(self, store: Store, policy: Policy, models: Models, enrolment_id: str) -> None:
        self._store, self._policy, self._models, self._id = store, policy, models, enrolment_id

    def open_take(self, text: str | None) -> Ticket:
        with self._store.transaction() as store:
            row = _unfinished(enrolments.get(store, self._id))
        enrolment = self._without_takes(row)
        enrolment.claims(text)
        prompt = (text or enrolment.request.text) if enrolment.request.prompted else None

        def issue(store: Transaction) -> Ticket:
            row = _unfinished(enrolments.get(store, self._id))
            ticket = attempts.issue(store, StoredTicket(row.id, store.now + self._policy.prompt_seconds, text))
            enrolments.update(store, replace(row, expires_at=store.now + IDLE_SECONDS))
            return Ticket(ticket.id, row.name, prompt, ticket.expires_at)

        return self._store.write_quickly(issue)

    def stream(self, ticket: StoredTicket, encoding: Encoding) -> Stream[TakeVerdict]:
        loaded = [self._load()]

        def decide(samples: np.ndarray) -> TakeVerdict:
            while True:
                row, enrolment = loaded.pop() if loaded else self._load()
                verdict = self._add(row, enrolment, ticket, samples)
                if verdict is not None:
                    return verdict

        return Stream(decide, loaded[0][1].phrase_check(ticket.text), encoding, self._policy)

    def finish(self) -> Enrolled:
        while not self._result():
            try:
                self._try_to_finish()
            except TdsvError:
                if not self._result():  # or else another host has just finished it
                    raise
        return Enrolled(**self._result())

    def _result(self) -> dict[str, Any]:
        with self._store.transaction() as store:
            return enrolments.get(store, self._id).result or {}

    def _try_to_finish(self) -> None:
        row, enrolment = self._load()
        try:
            voiceprint = enrolment.voiceprint({})
        except TdsvError:
            with self._store.transaction("write") as store:
                if not self._save(store, row, enrolment):  # without the takes that were refused
                    return
            raise
        with self._store.transaction("voiceprints") as store:
            if self._save(store, row, enrolment):
                row.result = asdict(enrolment.save(store, voiceprint))
                row.expires_at = store.now + attempts.RESULT_SECONDS
                enrolments.update(store, row)
                enrolments.keep_takes(store, row.id, ())

    def _add(
        self, row: StoredEnrolment, enrolment: Enrolment, ticket: StoredTicket, samples: np.ndarray
    ) -> TakeVerdict | None:
        verdict = enrolment.add(samples, ticket.text, rate=RATE)
        with self._store.transaction("write") as store:
            enrolments.get(store, row.id)  # locked before the ticket, as when it is cancelled
            ticket = attempts.current(store, ticket.id)
            if ticket.result is not None:
                return TakeVerdict(**ticket.result)
            if not self._save(store, row, enrolment):
                return None
            if verdict:
                enrolments.add_take(store, row.id, enrolment.offered, ticket.text, samples)
            attempts.close(store, ticket, verdict)
        return verdict

    def _save(self, store: Transaction, loaded: StoredEnrolment, enrolment: Enrolment) -> bool:
        """False, with nothing written, if the enrolment has changed since it was loaded."""
        row = enrolments.get(store, loaded.id)
        if row.changes != loaded.changes:
            return False
        loaded.changes, loaded.offered, loaded.expires_at = row.changes + 1, enrolment.offered, row.expires_at
        enrolments.update(store, loaded)
        enrolments.keep_takes(store, row.id, enrolment.kept_numbers)
        return True

    def _load(self) -> tuple[StoredEnrolment, Enrolment]:
        with self._store.transaction() as store:
            row = _unfinished(enrolments.get(store, self._id))
            takes = enrolments.kept_takes(store, row.id)
        enrolment = self._without_takes(row)
        enrolment.resume(takes, row.offered)
        return row, enrolment

    def _without_takes(self, row: StoredEnrolment) -> Enrolment:
        if row.model != self._models.file.id:
            raise TdsvError("the enrolment was opened with another model; give every host the same", code="bad_model")
        request = dict(row.request)
        readings = [_grammar_of(**reading) for reading in request.pop("readings")]
        return Enrolment(self._store, self._policy, self._models, Request(**request), readings=readings)


def _unfinished(row: StoredEnrolment) -> StoredEnrolment:
    if row.result is not None:
        raise TdsvError("the enrolment has been finished", code="already_enrolled")
    return row


def _grammar_of(words: list[str], pronunciations: list[list[list[str]]], loose: bool) -> Grammar:
    return Grammar(tuple(words), tuple(tuple(map(tuple, ways)) for ways in pronunciations), loose)
