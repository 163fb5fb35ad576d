"""One store: where it is, its key, and its transactions."""

import os
import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from tdsv.errors import TdsvError
from tdsv.extras import require
from tdsv.service.store.database import Access, Database, MustWaitForDisk
from tdsv.service.store.sealing import Key
from tdsv.service.store.sqlite import Sqlite
from tdsv.service.store.transaction import Transaction

Location = str | os.PathLike[str]
Result = TypeVar("Result")

_URL = re.compile(r"\s*([\w+.-]{2,}://|postgres(ql)?:/)")  # Path() drops one of a URL's slashes


class Store:
    """It connects when it is first used, and may be shared between threads and across a fork."""

    def __init__(self, database: Database, key: Key) -> None:
        self.database, self.key = database, key
        self.path = database.path if isinstance(database, Sqlite) else None

    @classmethod
    def at(cls, location: Location, key: Key) -> "Store":
        store = cls(_database_at(location), key)
        weakref.finalize(store, store.database.close)
        return store

    @contextmanager
    def transaction(self, access: Access = "read", create: bool = False) -> Iterator[Transaction]:
        """All of the block or none of it, whenever the process dies. A thread may not begin one inside another."""
        with self.database.transaction(access, self.key, create) as (connection, now):
            yield Transaction(connection, self.database.label, self.key, now, writing=access != "read")

    def write_quickly(self, change: Callable[[Transaction], Result]) -> Result:
        """In SQLite, this waits for the disk only if it takes or frees pages; `change` then runs a second time.

        Waiting costs more than a verification. Without it a kill still loses nothing, and a power cut can lose or spoil
        only the rows that were being overwritten.
        """
        try:
            with self.transaction("quick") as store:
                return change(store)
        except MustWaitForDisk:
            with self.transaction("write") as store:
                return change(store)

    @contextmanager
    def snapshot(self) -> Iterator[Transaction]:
        """For a long read, while calls go on. A store in an older format is left in it."""
        copy = self.database.snapshot()
        try:
            with Store(copy, self.key).transaction() as store:
                yield store
        finally:
            if copy is not self.database:
                copy.close()

    def exists(self) -> bool:
        try:
            with self.transaction():
                return True
        except TdsvError as error:
            if error.code != "no_store":
                raise
            return False


@contextmanager
def unless_unavailable() -> Iterator[None]:
    """For a write that may be left out if the store is read-only, full or busy."""
    try:
        yield
    except TdsvError as error:
        if error.code != "store_unavailable":
            raise


def _database_at(location: Location) -> Database:
    url = _URL.match(os.fspath(location))
    if url is None:
        return Sqlite(Path(location))
    if url.group() not in ("postgresql://", "postgres://"):
        raise TdsvError(
            f"a store is a file's path or a string that starts with postgresql://, not with {url.group()!r}"
        )
    require("postgres")
    from tdsv.service.store.postgres import Postgres

    return Postgres(url.string)
