"""Speakers, their voiceprints and the models that made them, in one SQLite file. All the SQL is here."""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

from tdsv.checks import replay
from tdsv.errors import InputError, TdsvError
from tdsv.service import fingerprints
from tdsv.service.speakers import Speaker, folded_name

Result = TypeVar("Result")

# Every speaker has one blob of each kind, perhaps empty. They are apart so that counting an attempt rewrites little.
Kind = Literal["voiceprint", "unadapted_voiceprint", "take_fingerprints", "call_fingerprints"]

_APPLICATION_ID = 0x74647376  # "tdsv"
_BUSY_SECONDS = 60
_SCHEMA = (
    """CREATE TABLE models (
        id TEXT PRIMARY KEY, calibrations INTEGER NOT NULL, digest TEXT NOT NULL, content BLOB NOT NULL)""",
    """CREATE TABLE speakers (
        name TEXT PRIMARY KEY, folded_name TEXT NOT NULL, model TEXT NOT NULL REFERENCES models, text TEXT,
        enrolled_at REAL NOT NULL, vetted_by TEXT, adaptations INTEGER NOT NULL, accepts INTEGER NOT NULL,
        failures INTEGER NOT NULL, locked_until REAL NOT NULL, prompt TEXT, prompt_expires REAL NOT NULL,
        unanswered_prompts INTEGER NOT NULL, checksum BLOB NOT NULL)""",
    """CREATE TABLE blobs (
        speaker TEXT NOT NULL REFERENCES speakers ON DELETE CASCADE, kind TEXT NOT NULL,
        checksum BLOB NOT NULL, content BLOB NOT NULL, PRIMARY KEY (speaker, kind))""",
    "CREATE INDEX speakers_by_folded_name ON speakers (folded_name)",
    "CREATE INDEX speakers_by_model_and_text ON speakers (model, text, enrolled_at)",
)
_SPEAKER_COLUMNS = (
    "name, model, text, enrolled_at, vetted_by, adaptations, accepts, failures, locked_until, prompt, prompt_expires, "
    "unanswered_prompts, checksum"
)


class Transaction:
    """Whatever is read is checked against its checksum or digest."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._run, self.path = connection.execute, path

    def find(self, name: str) -> Speaker | None:
        """Format 1 told apart names that now fold to one. Each of those answers to its exact spelling."""
        rows = self._run(f"SELECT {_SPEAKER_COLUMNS} FROM speakers WHERE folded_name = ?", (folded_name(name),))
        found = {row["name"]: self._checked(row) for row in rows}
        if name in found:
            return found[name]
        if len(found) > 1:
            cause = f"{name!r} could be any of {sorted(found)}; give one of those exactly"
            raise InputError(self.path, cause, code="ambiguous_speaker")
        return next(iter(found.values()), None)

    def speaker(self, name: str) -> Speaker:
        if found := self.find(name):
            return found
        raise InputError(self.path, f"nobody called {name!r} is enrolled", code="unknown_speaker")

    def still_holds(self, speaker: Speaker) -> bool:
        """Whether the speaker has been neither deleted nor enrolled afresh since they were read."""
        query = "SELECT 1 FROM speakers WHERE name = ? AND enrolled_at = ?"
        return self._run(query, (speaker.name, speaker.enrolled_at)).fetchone() is not None

    def speakers(self) -> list[Speaker]:
        return [self._checked(row) for row in self._run(f"SELECT {_SPEAKER_COLUMNS} FROM speakers ORDER BY name")]

    def sharing_phrase(self, speaker: Speaker, most: int) -> list[tuple[str, float]]:
        """The names and enrolment times of the first who enrolled the speaker's phrase under their model."""
        query = "SELECT name, enrolled_at FROM speakers WHERE model = ? AND text = ? ORDER BY enrolled_at LIMIT ?"
        return [tuple(row) for row in self._run(query, (speaker.model, speaker.text, most))]

    def add(self, speaker: Speaker, blobs: dict[Kind, bytes]) -> None:
        self._run(
            f"""INSERT INTO speakers (folded_name, {_SPEAKER_COLUMNS}) VALUES (
                :folded_name, :name, :model, :text, :enrolled_at, :vetted_by, :adaptations, :accepts, :failures,
                :locked_until, :prompt, :prompt_expires, :unanswered_prompts, :checksum)""",
            {"folded_name": folded_name(speaker.name), **_row_of(speaker)},
        )
        for kind in get_args(Kind):
            content = blobs.get(kind, b"")
            self._run(
                "INSERT INTO blobs (speaker, kind, checksum, content) VALUES (?, ?, ?, ?)",
                (speaker.name, kind, _checksum(content), content),
            )

    def update(self, speaker: Speaker) -> None:
        self._run(
            """UPDATE speakers SET adaptations = :adaptations, accepts = :accepts, failures = :failures,
                locked_until = :locked_until, prompt = :prompt, prompt_expires = :prompt_expires,
                unanswered_prompts = :unanswered_prompts, checksum = :checksum WHERE name = :name""",
            _row_of(speaker),
        )

    def delete(self, speaker: Speaker) -> None:
        self._run("DELETE FROM speakers WHERE name = ?", (speaker.name,))

    def blob(self, speaker: Speaker, kind: Kind) -> bytes:
        query = "SELECT checksum, content FROM blobs WHERE speaker = ? AND kind = ?"
        row = self._run(query, (speaker.name, kind)).fetchone()
        if row is None or row["checksum"] != _checksum(row["content"]):
            raise _damaged(self.path, f"the {kind.replace('_', ' ')} of {speaker.name!r}")
        return row["content"]

    def put_blob(self, speaker: Speaker, kind: Kind, content: bytes) -> None:
        self._run(
            "UPDATE blobs SET checksum = ?, content = ? WHERE speaker = ? AND kind = ?",
            (_checksum(content), content, speaker.name, kind),
        )

    def model_digests(self) -> dict[str, str]:
        """By the model's id: the SHA-256 of its file, which stays when a recalibration changes the digest."""
        return {row["id"]: row["digest"] for row in self._run("SELECT id, digest FROM models")}

    def model(self, model: str) -> bytes:
        row = self._run("SELECT digest, content FROM models WHERE id = ?", (model,)).fetchone()
        if row is None or row["digest"] != digest_of(row["content"]):
            raise _damaged(self.path, f"the model {model[:12]}")
        return row["content"]

    def add_model(self, model: str, content: bytes) -> None:
        if model not in self.model_digests():
            statement = "INSERT INTO models (id, calibrations, digest, content) VALUES (?, 0, ?, ?)"
            self._run(statement, (model, model, content))

    def recalibrate(self, model: str, content: bytes) -> None:
        self._run(
            """INSERT INTO models (id, calibrations, digest, content) VALUES (?, 1, ?, ?) ON CONFLICT (id)
                DO UPDATE SET calibrations = calibrations + 1, digest = excluded.digest, content = excluded.content""",
            (model, digest_of(content), content),
        )

    def drop_unused_models(self) -> None:
        self._run("DELETE FROM models WHERE calibrations = 0 AND id NOT IN (SELECT model FROM speakers)")

    def page_counts(self) -> tuple[int, int]:
        """In the file, and free."""
        return self._run("PRAGMA page_count").fetchone()[0], self._run("PRAGMA freelist_count").fetchone()[0]

    def _checked(self, row: sqlite3.Row) -> Speaker:
        speaker = _speaker_of(row)
        if row["checksum"] != _row_of(speaker)["checksum"]:
            raise _damaged(self.path, f"the record of {speaker.name!r}")
        return speaker


def digest_of(model: bytes) -> str:
    return hashlib.sha256(model).hexdigest()


def _damaged(path: Path, what: str) -> InputError:
    return InputError(path, f"damaged, in {what}; restore it from a backup", code="damaged")


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)  # of fixed width, so that a row keeps its size and its place


def _speaker_of(row: sqlite3.Row | dict[str, Any]) -> Speaker:
    return Speaker(
        name=row["name"],
        model=row["model"],
        text=row["text"],
        enrolled_at=row["enrolled_at"],
        vetted_by=row["vetted_by"],
        adaptations=row["adaptations"],
        accepts=row["accepts"],
        failures=row["failures"],
        locked_until=row["locked_until"],
        prompt=row["prompt"],
        prompt_expires=row["prompt_expires"],
        unanswered_prompts=row["unanswered_prompts"],
    )


def _row_of(speaker: Speaker) -> dict[str, Any]:
    """The checksum covers the values in this order."""
    row = {
        "name": speaker.name,
        "model": speaker.model,
        "text": speaker.text,
        "enrolled_at": float(speaker.enrolled_at),
        "vetted_by": speaker.vetted_by,
        "adaptations": speaker.adaptations,
        "accepts": speaker.accepts,
        "failures": speaker.failures,
        "locked_until": float(speaker.locked_until),
        "prompt": speaker.prompt,
        "prompt_expires": float(speaker.prompt_expires),
        "unanswered_prompts": speaker.unanswered_prompts,
    }
    return {**row, "checksum": _checksum(ascii(list(row.values())).encode())}


@contextmanager
def transaction(path: Path, write: bool = False, create: bool = False) -> Iterator[Transaction]:
    """All of the block or none of it, whenever the process dies. Each has its own connection, so threads are safe."""
    with _connected(path, create) as connection:
        _begin(connection, path, write)
        yield Transaction(connection, path)
        connection.execute("COMMIT")


def write_quickly(path: Path, change: Callable[[Transaction], Result]) -> Result:
    """A write transaction that waits for the disk only if it takes or frees pages; `change` then runs a second time.

    Waiting costs more than a verification. Without it a kill still loses nothing, and a power cut can lose or spoil
    only the rows that were being overwritten.
    """
    with _connected(path) as connection:
        store = Transaction(connection, path)
        connection.execute("PRAGMA synchronous = OFF")
        _begin(connection, path, write=True)
        pages = store.page_counts()
        result = change(store)
        if store.page_counts() == pages:
            connection.execute("COMMIT")
            return result
    with transaction(path, write=True) as store:
        return change(store)


@contextmanager
def _connected(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Closing the connection undoes whatever was not committed."""
    if create and not path.exists():
        try:
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise InputError(path, f"cannot be created ({error.strerror})", code="store_unavailable") from None
    if not path.is_file():
        raise missing_store(path)
    try:
        with closing(sqlite3.connect(path.absolute(), timeout=_BUSY_SECONDS, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA secure_delete = ON")  # and no write-ahead log, which would keep erased pages
            yield connection
    except sqlite3.Error as error:
        code = "damaged" if type(error) is sqlite3.DatabaseError else "store_unavailable"
        raise InputError(path, f"cannot be used as a store ({error})", code=code) from None


def missing_store(path: Path) -> InputError:
    return InputError(path, "no such store; `tdsv enroll` makes one", code="no_store")


def _begin(connection: sqlite3.Connection, path: Path, write: bool) -> None:
    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    if _format_of(connection, path) < _FORMAT:
        connection.execute("ROLLBACK")
        _upgrade(connection, path)
        _begin(connection, path, write)


def _format_of(connection: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file."""
    application = connection.execute("PRAGMA application_id").fetchone()[0]
    if application != _APPLICATION_ID:
        if application or connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise InputError(path, "is another program's database")
        return 0
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > _FORMAT:
        raise InputError(path, f"is in format {version}, from a later tdsv; upgrade to use it", code="later_format")
    return version


def _upgrade(connection: sqlite3.Connection, path: Path) -> None:
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("BEGIN IMMEDIATE")
    version = _format_of(connection, path)  # again, as another process may have been first
    if version:
        for step in _UPGRADES[version - 1 :]:
            step(connection, path)
    else:
        path.chmod(0o600)  # it may have been made empty by someone else, as mktemp or touch does
        for statement in _SCHEMA:
            connection.execute(statement)
    connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    connection.execute(f"PRAGMA user_version = {_FORMAT}")
    connection.execute("COMMIT")


def _from_format_1(connection: sqlite3.Connection, path: Path) -> None:
    """Names, models and voiceprints keep their bytes, and gain digests and checksums."""
    store, run = Transaction(connection, path), connection.execute
    for table in ("models", "speakers", "voiceprints"):
        run(f"ALTER TABLE {table} RENAME TO old_{table}")
    for statement in _SCHEMA:
        run(statement)
    for row in run("SELECT id, calibrations, content FROM old_models"):
        if row["calibrations"]:
            store.recalibrate(row["id"], row["content"])
        else:
            store.add_model(row["id"], row["content"])
            store.model(row["id"])  # its id is its digest
    rows = run(
        """SELECT name, model, text, enrolled_at, adaptations, failures, locked_until, prompt, prompt_expires,
            unanswered_prompts, voiceprint, marks, unadapted FROM old_speakers LEFT JOIN old_voiceprints USING (name)"""
    )
    for row in rows:
        speaker = _speaker_of({**row, "vetted_by": None, "accepts": 0})
        try:
            takes = fingerprints.pack(replay.from_format_1(row["marks"]))
        except TdsvError:
            raise _damaged(path, f"the take fingerprints of {speaker.name!r}") from None
        unadapted = row["unadapted"] or b""
        store.add(
            speaker, {"voiceprint": row["voiceprint"], "unadapted_voiceprint": unadapted, "take_fingerprints": takes}
        )
    for table in ("voiceprints", "speakers", "models"):
        run(f"DROP TABLE old_{table}")


_UPGRADES = (_from_format_1,)
_FORMAT = len(_UPGRADES) + 1
