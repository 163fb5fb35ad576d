"""A store in PostgreSQL, which several hosts can share."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, inspect

from tdsv.errors import InputError, TdsvError
from tdsv.service.store import schema
from tdsv.service.store.database import Access, Database, driver_of
from tdsv.service.store.rows import create_store
from tdsv.service.store.sealing import Key

_CONNECT_SECONDS, _STATEMENT_SECONDS, _CONNECTIONS = 3, 5, 8
_CREATION_LOCK = 0x74647376  # "tdsv"
_TIMEOUT = f"SET LOCAL statement_timeout = '{_STATEMENT_SECONDS}s'"
# A host that freezes must not keep its locks.
_WRITE = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_TIMEOUT}; SET LOCAL idle_in_transaction_session_timeout = '30s'"
_BEGIN: dict[Access, str] = {
    "read": f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_TIMEOUT}",
    "write": f"{_WRITE}; LOCK tdsv IN ROW SHARE MODE",
    "quick": f"{_WRITE}; LOCK tdsv IN ROW SHARE MODE",
    "voiceprints": f"{_WRITE}; LOCK tdsv IN SHARE ROW EXCLUSIVE MODE",
    # In two steps, since attempts would queue behind a request for the second lock while a long import ran.
    "alone": f"{_WRITE}; LOCK tdsv IN SHARE ROW EXCLUSIVE MODE; LOCK tdsv IN EXCLUSIVE MODE",
}
_FORMAT_AND_TIME = "SELECT format, date_part('epoch', clock_timestamp()) FROM tdsv"


class _Driver(psycopg.Connection[Any]):
    """A server that has frozen does not enforce its own timeouts."""

    patience: float | None = _STATEMENT_SECONDS + 1

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.patience)
        except psycopg.OperationalError as error:
            if self.pgconn.transaction_status != psycopg.pq.TransactionStatus.ACTIVE:
                raise
            self.close()
            raise TimeoutError from error


class Postgres(Database):
    def __init__(self, url: str) -> None:
        options: dict[str, Any] = {"connect_timeout": _CONNECT_SECONDS, "application_name": "tdsv"}
        options |= _options_in(url) | {"client_encoding": "utf8"}
        engine = create_engine(
            "postgresql+psycopg://",
            creator=partial(_Driver.connect, autocommit=True, **options),
            pool_size=_CONNECTIONS,
            max_overflow=0,
            pool_timeout=_STATEMENT_SECONDS,
            pool_use_lifo=True,
            use_native_hstore=False,
            hide_parameters=True,
        )
        super().__init__(_without_password(options), engine, (psycopg.Error, TimeoutError))

    @contextmanager
    def transaction(self, access: Access, key: Key, create: bool) -> Iterator[tuple[Connection, float]]:
        with self._connected() as connection:
            try:
                now = self._begin_on_a_live_connection(connection, access)
            except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn):
                driver_of(connection).execute("ROLLBACK")
                self._create(connection, key, create)
                now = self._begin(connection, access)
            yield connection, now
            driver_of(connection).commit()

    def compact(self) -> None:
        with self._connected() as connection:
            driver_of(connection).patience = None
            connection.exec_driver_sql("VACUUM FULL speakers, blobs, tickets, enrolments, takes")
            connection.invalidate()

    def _begin_on_a_live_connection(self, connection: Connection, access: Access) -> float:
        try:
            return self._begin(connection, access)
        except psycopg.Error:
            if not driver_of(connection).broken:
                raise
        connection.invalidate()  # the server has restarted since this connection was last used
        return self._begin(connection, access)

    def _begin(self, connection: Connection, access: Access) -> float:
        results = driver_of(connection).execute(f"{_BEGIN[access]}; {_FORMAT_AND_TIME}", prepare=False)
        row = results.set_result(-1).fetchone()
        if row is None:
            raise InputError(self.label, "damaged, in its header; restore it from a backup", code="damaged")
        self._refuse_later(row[0])
        return row[1]

    def _create(self, connection: Connection, key: Key, allowed: bool) -> None:
        driver = driver_of(connection)
        driver.execute(f"{_WRITE}; SELECT pg_advisory_xact_lock({_CREATION_LOCK})", prepare=False)
        tables = inspect(connection).get_table_names()
        if not tables:
            if not allowed:
                raise self.missing()
            create_store(connection, key.new_seal())
        elif not {schema.header.name, schema.speakers.name} <= set(tables):  # or another host was first
            raise InputError(self.label, "is another program's database; give tdsv a database or schema of its own")
        driver.commit()

    def _fault(self, error: object) -> InputError:
        return super()._fault("it does not answer" if isinstance(error, TimeoutError) else error)

    def _shows_damage(self, error: object) -> bool:
        return isinstance(error, psycopg.errors.DataCorrupted | psycopg.errors.IndexCorrupted)


def _options_in(url: str) -> dict[str, Any]:
    """libpq's own complaints quote the URL, and it takes part of a password with a bare @ or / for the host."""
    fault = TdsvError("the store's URL is not like postgresql://USER:PASSWORD@HOST:PORT/DATABASE; percent-encode @ / %")
    try:
        options = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise fault from None
    if any("@" in str(options.get(part)) for part in ("host", "port", "dbname")):
        raise fault
    return options


def _without_password(options: dict[str, Any]) -> str:
    user = f"{options['user']}@" if "user" in options else ""
    port = f":{options['port']}" if "port" in options else ""
    return f"postgresql://{user}{options.get('host', '')}{port}/{options.get('dbname', '')}"
