"""The rows of attempts and takes that any host may serve."""

import json
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from sqlalchemy import Row, bindparam, func, or_, select

from tdsv.errors import TdsvError
from tdsv.service.store.rows import Query, as_json, rows_of
from tdsv.service.store.schema import tickets
from tdsv.service.store.transaction import Transaction

State = Literal["waiting", "in_progress", "done"]

_COLUMNS = ("id", "owner", "state", "expires_at")
_OPEN = or_(tickets.c.state == "waiting", tickets.c.state == "in_progress")
_PAST = tickets.c.expires_at < bindparam("now")
_WITH_ID = Query(tickets, tickets.c.id == bindparam("id"))
_COUNT_OPEN = select(func.count()).where(_OPEN, ~_PAST)
_COUNT_IN_PROGRESS = select(func.count()).where(
    tickets.c.state == "in_progress", ~_PAST, tickets.c.owner == bindparam("owner")
)
# Hosts that sweep at the same moment pass over each other's rows.
_OVERDUE = rows_of(tickets).where(_OPEN, _PAST).limit(200).with_for_update(skip_locked=True)
_DELETE_OLD = tickets.delete().where(
    tickets.c.id.in_(select(tickets.c.id).where(tickets.c.state == "done", _PAST).with_for_update(skip_locked=True))
)
_DELETE_OWNED = tickets.delete().where(tickets.c.owner == bindparam("owner"))


def new_uuid() -> str:
    return str(uuid.uuid4())


def canonical(given: object) -> str:
    """A UUID as it is stored. Anything else becomes an id that no row has."""
    try:
        return str(uuid.UUID(str(given)))
    except ValueError:
        return ""


@dataclass
class StoredTicket:
    owner: str  # the id of the speaker or, for a take, of the enrolment
    expires_at: float  # when it must have been answered, then when it must have ended, then when it is forgotten
    text: str | None  # the prompt, or the words of a take
    enrolled_at: float | None = None  # the speaker's; none for a take
    adapt: bool = False
    answered: bool = False
    result: dict[str, Any] | None = None
    state: State = "waiting"
    id: str = field(default_factory=new_uuid)

    @property
    def is_take(self) -> bool:
        return self.enrolled_at is None


def add(store: Transaction, ticket: StoredTicket) -> None:
    store.insert(tickets, *_row_of(ticket))


def get(store: Transaction, ticket_id: str) -> StoredTicket:
    for row in store.fetch(_WITH_ID, id=canonical(ticket_id)):
        return _ticket_of(store, row)
    raise TdsvError("there is no such attempt, or it ended long ago", code="unknown_attempt")


def update(store: Transaction, ticket: StoredTicket) -> None:
    store.rewrite(tickets, *_row_of(ticket), changed=("state", "expires_at"))


def count_open(store: Transaction) -> int:
    return store.run(_COUNT_OPEN, now=store.now).scalar()


def count_in_progress(store: Transaction, owner: str) -> int:
    return store.run(_COUNT_IN_PROGRESS, now=store.now, owner=owner).scalar()


def some_overdue(store: Transaction) -> list[StoredTicket]:
    return [_ticket_of(store, row) for row in store.run(_OVERDUE, now=store.now).all()]


def delete_old(store: Transaction) -> None:
    store.run(_DELETE_OLD, now=store.now)


def delete_owned(store: Transaction, owner: str) -> None:
    store.run(_DELETE_OWNED, owner=owner)


def _row_of(ticket: StoredTicket) -> tuple[dict[str, Any], bytes]:
    fields = asdict(ticket)
    columns = {name: fields.pop(name) for name in _COLUMNS}
    return columns, as_json(fields)


def _ticket_of(store: Transaction, row: Row[Any]) -> StoredTicket:
    fields = json.loads(store.secret(tickets, row, "an attempt"))
    return StoredTicket(id=row.id, owner=row.owner, state=row.state, expires_at=row.expires_at, **fields)
