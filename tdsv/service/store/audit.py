"""The log of who was enrolled, judged or erased. It holds no audio, phrase, prompt or score."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select

from tdsv.service.decisions import Decision
from tdsv.service.store.schema import audit, speakers
from tdsv.service.store.store import Store
from tdsv.service.store.transaction import Transaction

_ROWS_AT_ONCE = 10_000

_INSERT = audit.insert().inline()
_LATEST = (
    select(audit, speakers.c.name)
    .outerjoin(speakers, speakers.c.id == audit.c.speaker)
    .where(audit.c.at >= bindparam("since"))
    .order_by(audit.c.id.desc())
    .limit(bindparam("most"))
)
_LATEST_OF_ONE = _LATEST.where(audit.c.speaker == bindparam("speaker"))
_AFTER = select(audit).where(audit.c.id > bindparam("id")).order_by(audit.c.id).limit(_ROWS_AT_ONCE)
_PRUNE = audit.delete().where(
    audit.c.id.in_(select(audit.c.id).where(audit.c.at < bindparam("before")).limit(_ROWS_AT_ONCE))
)


@dataclass(frozen=True)
class AuditEntry:
    at: float  # seconds since 1970
    speaker: str | None  # a random id once they are erased; none if the event concerns no one speaker
    erased: bool
    event: str
    decision: str | None
    code: str | None


def log(store: Transaction, event: str, speaker_id: str | None = None, decision: Decision | None = None) -> None:
    store.run(
        _INSERT,
        at=store.now,
        speaker=speaker_id,
        event=event,
        decision=None if decision is None else decision.decision,
        code=None if decision is None else decision.code,
    )


def latest(store: Transaction, name: str | None, since: float, most: int) -> list[AuditEntry]:
    """Oldest first. `name` may also be the id of someone who was erased."""
    if name is None:
        rows = store.run(_LATEST, since=since, most=most).all()
    else:
        speaker = store.find(name)
        rows = store.run(_LATEST_OF_ONE, speaker=speaker.id if speaker else name, since=since, most=most).all()
    entries = []
    for row in reversed(rows):
        erased = row.name is None and row.speaker is not None
        entries.append(AuditEntry(row.at, row.name or row.speaker, erased, row.event, row.decision, row.code))
    return entries


def prune(store: Store, seconds: float) -> int:
    """Drop what is older, a little at a time so that calls are not kept waiting; return how many entries."""
    total = 0
    while True:
        with store.transaction("write") as opened:
            dropped = opened.run(_PRUNE, before=opened.now - seconds).rowcount
            if dropped and not total:
                log(opened, "prune")
        total += dropped
        if dropped < _ROWS_AT_ONCE:
            return total


def copy(source: Transaction, target: Transaction, new_ids: dict[str, str]) -> None:
    """`new_ids` are the speakers' ids in the target, by those in the source."""
    rows = source.run(_AFTER, id=0).all()
    while rows:
        copies = []
        for row in rows:
            columns = row._asdict() | {"speaker": new_ids.get(row.speaker, row.speaker)}
            del columns["id"]
            copies.append(columns)
        target.connection.execute(_INSERT, copies)
        rows = source.run(_AFTER, id=rows[-1].id).all()
