"""Rows that are sealed when they are written, and checked when they are read."""

import json
import secrets
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Connection, Executable, Insert, Row, Select, Table, Update, bindparam, select

from tdsv.errors import InputError
from tdsv.service.store import schema
from tdsv.service.store.sealing import Key, Seal

_HEADER = select(schema.header.c.salt, schema.header.c.key_check, schema.header.c.revision)
_SET_HEADER = schema.header.update()


class Query:
    """A select of a table's checked columns. In a write it locks its rows until the end of the transaction."""

    def __init__(self, table: Table, *conditions: Any) -> None:
        self.reading = rows_of(table).where(*conditions)
        self.locking = self.reading.with_for_update()


class Rows:
    """One transaction."""

    def __init__(self, connection: Connection, label: str, key: Key, now: float, writing: bool) -> None:
        self.connection, self.label, self._writing = connection, label, writing
        self.now = now  # by the database's clock, which all hosts share
        header = self.run(_HEADER).first()
        if header is None:
            raise self.damaged("its header")
        self.seal = key.seal_of(label, header.salt, header.key_check)
        self.revision: str = header.revision  # another whenever a voiceprint or a model is added, changed or erased

    def run(self, statement: Executable, **values: Any) -> Any:
        return self.connection.execute(statement, values)

    def fetch(self, query: Query, **values: Any) -> Sequence[Row[Any]]:
        return self.run(query.locking if self._writing else query.reading, **values).all()

    def insert(self, table: Table, columns: Mapping[str, Any], secret: bytes) -> None:
        self.run(_insert(table), **columns, sealed=self._sealed(table, columns, secret))

    def rewrite(self, table: Table, columns: Mapping[str, Any], secret: bytes, changed: Collection[str]) -> None:
        """Only the `changed` columns are set, so that the indexes on the others are left alone."""
        values = {name: columns[name] for name in changed}
        values |= {f"this_{column.name}": columns[column.name] for column in table.primary_key}
        self.run(_update(table), **values, sealed=self._sealed(table, columns, secret))

    def secret(self, table: Table, row: Row[Any], what: str) -> bytes:
        """`row` is from `rows_of(table)`."""
        values, sealed = row[:-1], row[-1]
        secret = self.seal.open(sealed, _context(table, values)) if isinstance(sealed, bytes) else None
        if secret is None:
            raise self.damaged(what)
        return secret

    def revise(self) -> str:
        """Random, so that a store that was restored from a backup never repeats one."""
        self.revision = new_id()
        self.run(_SET_HEADER, revision=self.revision)
        return self.revision

    def adopt(self, seal: Seal) -> None:
        self.seal = seal
        self.run(_SET_HEADER, salt=seal.salt, key_check=seal.key_check)

    def damaged(self, what: str) -> InputError:
        return InputError(self.label, f"damaged, in {what}; restore it from a backup", code="damaged")

    def _sealed(self, table: Table, columns: Mapping[str, Any], secret: bytes) -> bytes:
        values = [None if columns[name] is None else kind(columns[name]) for name, kind in _checked_columns(table)]
        return self.seal.close(secret, _context(table, values))


def create_store(connection: Connection, seal: Seal) -> None:
    schema.create_tables(connection)
    header = {"format": schema.FORMAT, "salt": seal.salt, "key_check": seal.key_check, "revision": new_id()}
    connection.execute(schema.header.insert(), header)


def new_id() -> str:
    return secrets.token_hex(12)


def as_json(value: object) -> bytes:
    return json.dumps(value).encode()


def rows_of(table: Table) -> Select[Any]:
    return select(*(table.c[name] for name, _ in _checked_columns(table)), table.c.sealed)


@cache
def _checked_columns(table: Table) -> list[tuple[str, type]]:
    """A model's content is vouched for by its digest."""
    columns = [column for column in table.columns if column.name not in ("sealed", "padding", "content")]
    return [(column.name, column.type.python_type) for column in columns]


def _context(table: Table, values: Sequence[Any]) -> bytes:
    return ascii([str(table.name), *values]).encode()


@cache
def _insert(table: Table) -> Insert:
    return table.insert().inline()


@cache
def _update(table: Table) -> Update:
    return table.update().where(*(column == bindparam(f"this_{column.name}") for column in table.primary_key))
