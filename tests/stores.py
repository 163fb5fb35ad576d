"""Looking into a store of either kind from outside, and moving its clock."""

import itertools
import multiprocessing
import os
import signal
import sqlite3
from contextlib import closing
from dataclasses import replace

import postgres
from callers import FORMAT_1, format_1_store

import tdsv
from tdsv.service.store import KINDS
from tdsv.service.store.rows import Rows

AUDIO = FORMAT_1 / "audio"


def sql(location, statement):
    if "://" in str(location):
        return postgres.sql(location, statement)
    with closing(sqlite3.connect(location, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def rows_in(location, *tables):
    return [sql(location, f"SELECT count(*) FROM {table}")[0][0] for table in tables]


def later(monkeypatch, seconds):
    begin = Rows.__init__

    def begin_later(self, *arguments, **options):
        begin(self, *arguments, **options)
        self.now += seconds

    monkeypatch.setattr(Rows, "__init__", begin_later)


def format_1_speakers_in(location, directory):
    """ann has a pass-phrase and is adapted, bo answers prompts, and cy is locked out. Their model is small."""
    voices = opened(location)
    voices.import_speakers(format_1_store(directory).store)
    return voices


def opened(location):
    return tdsv.Voices(location, policy=tdsv.Policy(0.1))


def contents(voices):
    """All that the store knows of each speaker, but for the ids that are each store's own."""
    with voices._store.transaction() as store:
        return [
            (replace(speaker, id="", revision="", model=""), store.model(speaker.model), store.blobs(speaker, *KINDS))
            for speaker in store.speakers()
        ]


def dump(location):
    """Every byte of an SQLite file, or every value in PostgreSQL but the models."""
    if "://" not in str(location):
        return location.read_bytes()
    tables = "tdsv", "speakers", "blobs", "tickets", "enrolments", "takes", "audit"
    values = [value for table in tables for row in sql(location, f"SELECT * FROM {table}") for value in row]
    return b"".join(value if isinstance(value, bytes) else str(value).encode() for value in values)


def killed_at(owner, method, calls, action):
    """Run `action` in a process that is killed once it has called the method so many times."""

    def child():
        original, count = getattr(owner, method), itertools.count(1)

        def fatal(*arguments, **options):
            result = original(*arguments, **options)
            if next(count) == calls:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        setattr(owner, method, fatal)
        action()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
