"""What SQLite and PostgreSQL each provide: connections, transactions and locks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from sqlalchemy import Connection, Engine, ExceptionContext, event, exc

from tdsv.errors import InputError, TdsvError
from tdsv.service.store.schema import FORMAT
from tdsv.service.store.sealing import Key

# read: one consistent view.
# write: beside other writers, with a lock on each speaker, ticket or enrolment that is read.
# quick: the same, but SQLite does not wait for the disk.
# voiceprints: one at a time, though beside the two above. For whatever adds or changes a voiceprint or a model.
# alone: with no other writer.
Access = Literal["read", "write", "quick", "voiceprints", "alone"]


class MustWaitForDisk(Exception):
    """A quick write turned out to be unsafe, and was undone."""


class Database:
    def __init__(self, label: str, engine: Engine, driver_errors: tuple[type[Exception], ...]) -> None:
        self.label = label  # for messages, so it has no password
        self._engine, self._driver_errors, self._process = engine, driver_errors, os.getpid()
        event.listen(engine, "handle_error", self._raise_as_fault)

    @contextmanager
    def transaction(self, access: Access, key: Key, create: bool) -> Iterator[tuple[Connection, float]]:
        """A connection inside a transaction on a store of this format, and the time by the database's clock."""
        raise NotImplementedError

    def snapshot(self) -> "Database":
        """The same content, where a long read keeps no writer waiting."""
        return self

    def wipe_stray_names(self, connection: Connection) -> None:
        """After an erasure, in its transaction."""

    def compact(self) -> None:
        """Write the tables afresh, so that nothing that they once held is left in them."""
        raise NotImplementedError

    def close(self) -> None:
        """A forked child lets go of its parent's connections without closing them."""
        self._engine.dispose(close=self._process == os.getpid())
        self._process = os.getpid()

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        """Leaving the block undoes whatever was not committed."""
        if self._process != os.getpid():
            self.close()
        try:
            with self._engine.connect() as connection:
                try:
                    yield connection
                except BaseException as error:
                    if not _leaves_connection_sound(error):
                        connection.invalidate()
                    raise
        except self._driver_errors as error:
            raise self._fault(error) from None
        except exc.TimeoutError:
            raise self._fault("every connection to it is busy") from None

    def _raise_as_fault(self, context: ExceptionContext) -> None:
        """Where it happens, so that it names the right store while two are open."""
        if isinstance(context.original_exception, self._driver_errors):
            raise self._fault(context.original_exception)

    def _fault(self, error: object) -> InputError:
        cause = str(error).partition("\n")[0]  # the later lines may quote a row
        code = "damaged" if self._shows_damage(error) else "store_unavailable"
        return InputError(self.label, f"cannot be used as a store ({cause})", code=code)

    def _shows_damage(self, error: object) -> bool:
        raise NotImplementedError

    def _refuse_later(self, version: int) -> None:
        if version > FORMAT:
            cause = f"is in format {version}, from a later tdsv; upgrade to use it"
            raise InputError(self.label, cause, code="later_format")

    def missing(self) -> InputError:
        return InputError(self.label, "no such store; `tdsv enroll` makes one", code="no_store")


def _leaves_connection_sound(error: BaseException) -> bool:
    if isinstance(error, TdsvError):
        return error.code not in ("damaged", "store_unavailable")
    return isinstance(error, MustWaitForDisk)


def driver_of(connection: Connection) -> Any:
    """The driver's own connection, for the statements that begin and end a transaction."""
    return connection.connection.dbapi_connection
