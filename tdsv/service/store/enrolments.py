"""The rows of enrolments that are under way, and of their kept takes: the only audio that is ever stored."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import bindparam, func, select

from tdsv.errors import TdsvError
from tdsv.service.speakers import folded_name
from tdsv.service.store import tickets
from tdsv.service.store.rows import Query, as_json, rows_of
from tdsv.service.store.schema import enrolments, takes
from tdsv.service.store.transaction import Transaction

_PAST = enrolments.c.expires_at < bindparam("now")
_WITH_ID = Query(enrolments, enrolments.c.id == bindparam("id"), ~_PAST)
_COUNT_OPEN = select(func.count()).where(enrolments.c.finished == 0, ~_PAST)
_EXPIRED = select(enrolments.c.id).where(_PAST).with_for_update(skip_locked=True)
_NAMED = select(enrolments.c.id).where(enrolments.c.folded_name == bindparam("folded_name"))
_DELETE = enrolments.delete().where(enrolments.c.id == bindparam("id"))
_TAKES = rows_of(takes).where(takes.c.enrolment == bindparam("id")).order_by(takes.c.number)
_DELETE_OTHER_TAKES = takes.delete().where(
    takes.c.enrolment == bindparam("id"), takes.c.number.not_in(bindparam("kept", expanding=True))
)


@dataclass
class StoredEnrolment:
    name: str
    model: str
    request: dict[str, Any]
    expires_at: float
    offered: int = 0  # takes, kept or not
    changes: int = 0  # so that a host notices what another did while it worked
    result: dict[str, Any] | None = None
    id: str = field(default_factory=tickets.new_uuid)


def add(store: Transaction, enrolment: StoredEnrolment) -> None:
    store.insert(enrolments, *_row_of(enrolment))


def get(store: Transaction, enrolment_id: str) -> StoredEnrolment:
    for row in store.fetch(_WITH_ID, id=tickets.canonical(enrolment_id), now=store.now):
        fields = json.loads(store.secret(enrolments, row, "an enrolment"))
        return StoredEnrolment(id=row.id, expires_at=row.expires_at, **fields)
    raise TdsvError("there is no such enrolment; it may have expired or been cancelled", code="unknown_enrolment")


def update(store: Transaction, enrolment: StoredEnrolment) -> None:
    store.rewrite(enrolments, *_row_of(enrolment), changed=("expires_at", "finished"))


def count_open(store: Transaction) -> int:
    return store.run(_COUNT_OPEN, now=store.now).scalar()


def expired_ids(store: Transaction) -> list[str]:
    return store.run(_EXPIRED, now=store.now).scalars().all()


def ids_of(store: Transaction, name: str) -> list[str]:
    return store.run(_NAMED, folded_name=folded_name(name)).scalars().all()


def delete(store: Transaction, enrolment_id: str) -> None:
    store.run(_DELETE, id=enrolment_id)
    keep_takes(store, enrolment_id, ())
    tickets.delete_owned(store, enrolment_id)


def add_take(store: Transaction, enrolment_id: str, number: int, text: str | None, samples: np.ndarray) -> None:
    content = as_json(text) + b"\n" + samples.astype("<f4").tobytes()
    store.insert(takes, {"enrolment": enrolment_id, "number": number}, content)


def kept_takes(store: Transaction, enrolment_id: str) -> list[tuple[int, str | None, np.ndarray]]:
    """The number, text and samples of each."""
    kept = []
    for row in store.run(_TAKES, id=enrolment_id):
        text, _, samples = store.secret(takes, row, "a take of an enrolment").partition(b"\n")
        kept.append((row.number, json.loads(text), np.frombuffer(samples, "<f4")))
    return kept


def keep_takes(store: Transaction, enrolment_id: str, numbers: Collection[int]) -> None:
    store.run(_DELETE_OTHER_TAKES, id=enrolment_id, kept=list(numbers))


def _row_of(enrolment: StoredEnrolment) -> tuple[dict[str, Any], bytes]:
    fields = asdict(enrolment)
    columns = {
        "id": fields.pop("id"),
        "folded_name": folded_name(enrolment.name),
        "expires_at": fields.pop("expires_at"),
        "finished": int(enrolment.result is not None),
    }
    return columns, as_json(fields)
