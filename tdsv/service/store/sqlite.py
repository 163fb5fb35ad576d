"""A store in one SQLite file."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, QueuePool, create_engine

from tdsv.errors import InputError
from tdsv.service.store import format_1, schema
from tdsv.service.store.database import Access, Database, MustWaitForDisk, driver_of
from tdsv.service.store.rows import create_store
from tdsv.service.store.sealing import Key

_APPLICATION_ID = 0x74647376  # "tdsv"
_BUSY_SECONDS = 60


class Sqlite(Database):
    """Threads take turns with one connection, which is quicker than polling for the file's lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: tuple[int, int] | None = None  # the one that is open
        engine = create_engine(
            "sqlite://",
            creator=self._open,
            poolclass=QueuePool,
            pool_size=1,
            max_overflow=0,
            pool_timeout=_BUSY_SECONDS,
            hide_parameters=True,
        )
        super().__init__(str(path), engine, (sqlite3.Error,))

    @contextmanager
    def transaction(self, access: Access, key: Key, create: bool) -> Iterator[tuple[Connection, float]]:
        if create:
            self._create_file()
        with self._connected() as connection:
            driver = self._current(connection)
            if self._begin(driver, access) < schema.FORMAT:
                driver.execute("ROLLBACK")
                self._upgrade(connection, key)
                self._begin(driver, access)
            pages = _page_counts(driver) if access == "quick" else None
            yield connection, time.time()
            if pages and pages != _page_counts(driver):
                raise MustWaitForDisk
            driver.execute("COMMIT")

    def snapshot(self) -> Database:
        copy = _Scratch(self.path)
        with self._connected() as source, copy._connected() as target:
            driver = self._current(source)
            self._begin(driver, "read")
            driver.backup(driver_of(target))
        return copy

    def wipe_stray_names(self, connection: Connection) -> None:
        """SQLite can leave a copy of a row that it has moved, and wipes that only when it frees the page."""
        for table in schema.speakers, schema.enrolments:
            rows = connection.exec_driver_sql(f"SELECT * FROM {table.name}").all()
            connection.execute(table.delete())
            driver_of(connection).executemany(
                f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(table.columns))})", rows
            )

    def compact(self) -> None:
        with self._connected() as connection:
            driver = self._current(connection)
            driver.execute("PRAGMA synchronous = FULL")
            driver.execute("VACUUM")

    def _open(self) -> sqlite3.Connection:
        self._file = self._identity()
        if self._file is None:
            raise self.missing()
        return _connect(self.path.absolute())

    def _identity(self) -> tuple[int, int] | None:
        if not self.path.is_file():
            return None
        status = self.path.stat()
        return status.st_dev, status.st_ino

    def _current(self, connection: Connection) -> sqlite3.Connection:
        """Connected to the file that is now at the path, which may have been replaced or overwritten."""
        if self._identity() != self._file:
            connection.invalidate()
        driver = driver_of(connection)
        driver.execute("PRAGMA shrink_memory")
        return driver

    def _create_file(self) -> None:
        if self.path.exists():
            return
        try:
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise InputError(self.path, f"cannot be created ({error.strerror})", code="store_unavailable") from None

    def _begin(self, driver: sqlite3.Connection, access: Access) -> int:
        """The store's format: 0 for an empty file."""
        if access == "read":
            driver.execute("BEGIN")
        else:
            driver.execute("PRAGMA synchronous = OFF" if access == "quick" else "PRAGMA synchronous = FULL")
            driver.execute("BEGIN IMMEDIATE")
        application = _pragma(driver, "application_id")
        if application != _APPLICATION_ID:
            if application or driver.execute("SELECT 1 FROM sqlite_master").fetchall():
                raise InputError(self.path, "is another program's database")
            return 0
        version = _pragma(driver, "user_version")
        self._refuse_later(version)
        return version

    def _upgrade(self, connection: Connection, key: Key) -> None:
        driver = driver_of(connection)
        version = self._begin(driver, "alone")  # again, as another process may have been first
        if version == 0:
            self._make_private()
            create_store(connection, key.new_seal())
        elif version == 1:
            format_1.upgrade(connection, self.label, key)
        driver.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        driver.execute(f"PRAGMA user_version = {schema.FORMAT}")
        driver.execute("COMMIT")

    def _make_private(self) -> None:
        self.path.chmod(0o600)  # it may have been made empty by someone else, as mktemp or touch does

    def _shows_damage(self, error: object) -> bool:
        return type(error) is sqlite3.DatabaseError


class _Scratch(Sqlite):
    """A file of SQLite's own with no name, which goes when it is closed. `path` is only for messages."""

    def _open(self) -> sqlite3.Connection:
        return _connect("")

    def _current(self, connection: Connection) -> sqlite3.Connection:
        return driver_of(connection)

    def _make_private(self) -> None:
        pass


def _connect(path: Path | str) -> sqlite3.Connection:
    driver = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    driver.execute("PRAGMA secure_delete = ON")  # and no write-ahead log, which would keep erased pages
    return driver


def _pragma(driver: sqlite3.Connection, name: str) -> int:
    return driver.execute(f"PRAGMA {name}").fetchone()[0]


def _page_counts(driver: sqlite3.Connection) -> tuple[int, int]:
    return _pragma(driver, "page_count"), _pragma(driver, "freelist_count")
