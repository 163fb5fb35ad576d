"""The life of a ticket: opened by the application, answered once with audio, and done for good."""

from dataclasses import asdict, dataclass, replace

from tdsv.errors import TdsvError
from tdsv.service import ledger
from tdsv.service.decisions import Decision, Policy, TakeVerdict
from tdsv.service.speakers import Speaker
from tdsv.service.store import Store, Transaction, audit, enrolments, tickets
from tdsv.service.store.tickets import State, StoredTicket

MOST_OPEN = 10_000
RESULT_SECONDS = 600  # for which a result can be fetched
_GRACE_SECONDS = 5  # besides twice the stream's timeout, before an attempt counts as abandoned
_EXPIRED = Decision("retry", "no audio came before the attempt expired", code="attempt_expired")
_ABANDONED = Decision("retry", "the attempt was not finished in time", code="attempt_abandoned")


@dataclass(frozen=True)
class Ticket:
    """Its `id` alone authorises the audio of one attempt or take."""

    id: str
    speaker: str
    prompt: str | None
    expires_at: float  # seconds since 1970, by the store's clock


@dataclass(frozen=True)
class Outcome:
    state: State
    result: Decision | TakeVerdict | None


def open_attempt(store: Transaction, name: str, adapt: bool, policy: Policy) -> Ticket:
    speaker = store.speaker(name)
    prompt = None if speaker.text else ledger.fresh_digits(policy)
    ticket = issue(
        store, StoredTicket(speaker.id, store.now + policy.prompt_seconds, prompt, speaker.enrolled_at, adapt)
    )
    told = Ticket(ticket.id, speaker.name, prompt and " ".join(prompt), ticket.expires_at)
    if not speaker.locked:
        ledger.count_unanswered(store, speaker, policy)
    if speaker.locked:  # or prompts could be drawn for free, and the best answered when the lockout ends
        decision = ledger.locked_out(speaker, store.now)
        audit.log(store, "verify", speaker.id, decision)
        close(store, ticket, decision)
    return told


def issue(store: Transaction, ticket: StoredTicket) -> StoredTicket:
    if tickets.count_open(store) >= MOST_OPEN:
        raise TdsvError(f"{MOST_OPEN:,} attempts are open already; try again shortly", code="too_many_attempts")
    tickets.add(store, ticket)
    return ticket


def use_up(store: Transaction, ticket_id: str, policy: Policy) -> StoredTicket:
    """It is in progress afterwards, unless it was done when it was opened."""
    ticket = tickets.get(store, ticket_id)
    if ticket.answered:
        raise TdsvError("the attempt has been answered already; open another", code="attempt_used")
    if _is_overdue(store, ticket) or has_lapsed(ticket):
        raise TdsvError("the attempt has expired; open another", code="attempt_expired")
    ticket.answered = True
    if ticket.state == "waiting":
        ticket.state = "in_progress"
        ticket.expires_at = store.now + 2 * policy.stream_timeout_seconds + _GRACE_SECONDS
    tickets.update(store, ticket)
    return ticket


def is_one_too_many(store: Transaction, speaker: Speaker, policy: Policy) -> bool:
    """Whether more of the speaker's attempts are in progress than could fail before a lockout."""
    failures_left = max(policy.max_failures - speaker.failures, 1)
    return bool(policy.max_failures) and tickets.count_in_progress(store, speaker.id) > failures_left


def current(store: Transaction, ticket_id: str) -> StoredTicket:
    """In a write. A ticket that is overdue is closed first, so that no slow host can give it another result."""
    ticket = tickets.get(store, ticket_id)
    if _is_overdue(store, ticket):
        _lapse(store, ticket)
    return ticket


def close(store: Transaction, ticket: StoredTicket, result: Decision | TakeVerdict) -> None:
    if isinstance(result, Decision):
        result = replace(result, speaker=None)  # a name is kept in one place only, so that it can be erased
    ticket.state, ticket.result, ticket.expires_at = "done", asdict(result), store.now + RESULT_SECONDS
    tickets.update(store, ticket)


def has_lapsed(ticket: StoredTicket) -> bool:
    return ticket.result is not None and ticket.result["code"] in (_EXPIRED.code, _ABANDONED.code)


def decision_of(ticket: StoredTicket, speaker: Speaker) -> Decision:
    assert ticket.result is not None
    return replace(Decision(**ticket.result), speaker=speaker.name)


def speaker_of(store: Transaction, ticket: StoredTicket) -> Speaker:
    speaker = store.with_id(ticket.owner)
    if speaker is None:
        raise TdsvError("the speaker of the attempt has been erased", code="unknown_attempt")
    return speaker


def outcome(store: Store, ticket_id: str) -> Outcome:
    with store.transaction() as opened:
        ticket = tickets.get(opened, ticket_id)
        if not _is_overdue(opened, ticket):
            return _outcome_of(opened, ticket)
    return store.write_quickly(lambda opened: _outcome_of(opened, current(opened, ticket_id)))


def sweep(store: Store) -> None:
    store.write_quickly(_forget_old)
    while store.write_quickly(_lapse_some):
        pass


def _forget_old(store: Transaction) -> None:
    for enrolment_id in enrolments.expired_ids(store):
        enrolments.delete(store, enrolment_id)
    tickets.delete_old(store)


def _lapse_some(store: Transaction) -> int:
    overdue = tickets.some_overdue(store)
    for ticket in overdue:
        _lapse(store, ticket)
    return len(overdue)


def _is_overdue(store: Transaction, ticket: StoredTicket) -> bool:
    return ticket.state != "done" and ticket.expires_at < store.now


def _lapse(store: Transaction, ticket: StoredTicket) -> None:
    decision = _ABANDONED if ticket.answered else _EXPIRED
    if ticket.is_take:
        close(store, ticket, TakeVerdict(decision.code, decision.reason))
    else:
        audit.log(store, "verify", ticket.owner, decision)
        close(store, ticket, decision)


def _outcome_of(store: Transaction, ticket: StoredTicket) -> Outcome:
    if ticket.result is None:
        return Outcome(ticket.state, None)
    if ticket.is_take:
        return Outcome("done", TakeVerdict(**ticket.result))
    return Outcome("done", decision_of(ticket, speaker_of(store, ticket)))
