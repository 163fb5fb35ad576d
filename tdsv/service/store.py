"""Voiceprints, and the models that made them, in one SQLite file."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from tdsv.errors import InputError, TdsvError

_APPLICATION_ID = 0x74647376  # "tdsv"
_VERSION = 1
_SCHEMA = (
    "CREATE TABLE models (id TEXT PRIMARY KEY, calibrations INTEGER NOT NULL, content BLOB NOT NULL)",
    """CREATE TABLE speakers (
        name TEXT PRIMARY KEY, model TEXT NOT NULL REFERENCES models, text TEXT, enrolled_at REAL NOT NULL,
        adaptations INTEGER NOT NULL, failures INTEGER NOT NULL, locked_until REAL NOT NULL,
        prompt TEXT, prompt_expires REAL NOT NULL, unanswered_prompts INTEGER NOT NULL)""",
    # Apart from `speakers`, so that counting an attempt does not rewrite them.
    """CREATE TABLE voiceprints (
        name TEXT PRIMARY KEY REFERENCES speakers ON DELETE CASCADE,
        voiceprint BLOB NOT NULL, marks BLOB NOT NULL, unadapted BLOB)""",
    "CREATE INDEX speakers_by_phrase ON speakers (model, text)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_VERSION}",
)


@dataclass
class Speaker:
    name: str
    model: str
    text: str | None  # none for a speaker who answers prompts
    enrolled_at: float
    adaptations: int = 0
    failures: int = 0
    locked_until: float = 0
    prompt: str | None = None
    prompt_expires: float = 0
    unanswered_prompts: int = 0


@dataclass
class Enrolled:
    voiceprint: bytes
    marks: bytes  # by which the recordings that made it are recognised
    unadapted: bytes | None = None


class Transaction:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._run, self._path = connection.execute, path

    def has(self, name: str) -> bool:
        return bool(self._run("SELECT 1 FROM speakers WHERE name = ?", (name,)).fetchone())

    def speaker(self, name: str) -> Speaker:
        if row := self._run("SELECT * FROM speakers WHERE name = ?", (name,)).fetchone():
            return Speaker(*row)
        raise InputError(self._path, f"nobody called {name!r} is enrolled")

    def speakers(self) -> list[Speaker]:
        return [Speaker(*row) for row in self._run("SELECT * FROM speakers ORDER BY name")]

    def enrolled(self, name: str) -> Enrolled:
        return Enrolled(
            *self._run("SELECT voiceprint, marks, unadapted FROM voiceprints WHERE name = ?", (name,)).fetchone()
        )

    def add(self, speaker: Speaker, enrolled: Enrolled) -> None:
        self._run(f"INSERT INTO speakers VALUES ({', '.join('?' * len(fields(Speaker)))})", astuple(speaker))
        self.put_enrolled(speaker.name, enrolled)

    def update(self, speaker: Speaker) -> None:
        columns = ", ".join(f"{field.name} = ?" for field in fields(Speaker)[1:])
        self._run(f"UPDATE speakers SET {columns} WHERE name = ?", (*astuple(speaker)[1:], speaker.name))

    def put_enrolled(self, name: str, enrolled: Enrolled) -> None:
        self._run("INSERT OR REPLACE INTO voiceprints VALUES (?, ?, ?, ?)", (name, *astuple(enrolled)))

    def delete(self, name: str) -> None:
        self._run("DELETE FROM speakers WHERE name = ?", (name,))

    def models(self) -> dict[str, int]:
        """How often each stored model has been recalibrated."""
        return dict(self._run("SELECT id, calibrations FROM models"))

    def model(self, model: str) -> bytes:
        return self._run("SELECT content FROM models WHERE id = ?", (model,)).fetchone()[0]

    def add_model(self, model: str, content: bytes) -> None:
        if model not in self.models():
            self._run("INSERT INTO models VALUES (?, 0, ?)", (model, content))

    def recalibrate(self, model: str, content: bytes) -> None:
        self._run(
            "INSERT INTO models VALUES (?, 1, ?) "
            "ON CONFLICT (id) DO UPDATE SET calibrations = calibrations + 1, content = excluded.content",
            (model, content),
        )

    def drop_unused_models(self) -> None:
        self._run("DELETE FROM models WHERE calibrations = 0 AND id NOT IN (SELECT model FROM speakers)")


@contextmanager
def transaction(path: Path, write: bool = False, create: bool = False) -> Iterator[Transaction]:
    """All of the block or none of it, whenever the process dies. Each has its own connection, so threads are safe."""
    if create and not path.exists():
        try:
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise InputError(path, f"cannot be created ({error.strerror})") from None
    if not path.is_file():
        raise InputError(path, "no such store; `tdsv enroll` makes one")
    try:
        with closing(sqlite3.connect(path.absolute(), timeout=60, isolation_level=None)) as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA secure_delete = ON")  # and no write-ahead log, which would keep erased pages
            connection.execute("BEGIN IMMEDIATE" if write or not path.stat().st_size else "BEGIN")
            _check_format(connection, path)
            yield Transaction(connection, path)
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        raise InputError(path, f"cannot be used as a store ({error})") from None
    except UnicodeEncodeError:
        raise TdsvError("a speaker's name must be Unicode text") from None


def _check_format(connection: sqlite3.Connection, path: Path) -> None:
    application, version = (
        connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
    )
    if application != _APPLICATION_ID:
        if application or connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise InputError(path, "is another program's database")
        path.chmod(0o600)  # it may have been made empty by someone else, as mktemp or touch does
        for statement in _SCHEMA:
            connection.execute(statement)
    elif version > _VERSION:
        raise InputError(path, f"is in format {version}, from a later tdsv; upgrade to use it")
