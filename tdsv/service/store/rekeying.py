"""Encrypting a store, or changing its key."""

from sqlalchemy import Table, bindparam, select

from tdsv.errors import InputError, TdsvError
from tdsv.service.store import audit, schema
from tdsv.service.store.rows import rows_of
from tdsv.service.store.sealing import Key, Seal
from tdsv.service.store.store import Store
from tdsv.service.store.transaction import Transaction


def rekey(store: Store, old: Key, new: Key, event: str) -> None:
    """All or nothing. Every other transaction checks its key first, so none writes with the old one afterwards."""
    seal = new.new_seal()
    with Store(store.database, old).transaction("alone") as opened:
        old_seal, speakers = opened.seal, opened.speakers()
        for table in schema.models, schema.blobs, schema.tickets, schema.enrolments, schema.takes:
            _reseal(opened, table, old_seal, seal)
        opened.adopt(seal)
        for speaker in speakers:
            opened.rewrite_speaker(speaker)
        audit.log(opened, event)
    store.key = new
    try:
        store.database.compact()
    except TdsvError as error:
        cause = f"has its new key, but may hold stray old bytes; run `tdsv encrypt` to wipe them. {error}"
        raise InputError(store.database.label, cause, code=error.code) from None


def _reseal(store: Transaction, table: Table, old: Seal, new: Seal) -> None:
    """A row at a time, as the table may not fit in memory."""
    one_row = rows_of(table).where(*(column == bindparam(column.name) for column in table.primary_key))
    for identity in store.run(select(*table.primary_key)).all():
        row = store.run(one_row, **identity._asdict()).one()
        store.seal = old
        secret = store.secret(table, row, f"its {table.name}")
        store.seal = new
        store.rewrite(table, row._asdict(), secret, changed=())
