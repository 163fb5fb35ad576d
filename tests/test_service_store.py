"""The store: privacy, damage, kills, and the upgrade from format 1."""

import json
import multiprocessing
import os
import signal
import sqlite3
import stat
import time
from contextlib import closing
from dataclasses import asdict

import numpy as np
import pytest
from callers import (
    FORMAT_1,
    ONE_FILE,
    OTHER,
    PHRASE,
    enrolled,
    failures,
    format_1_store,
    refused,
    say,
    takes,
)

import tdsv
from tdsv.service.store import format_1

pytestmark = pytest.mark.xdist_group("service")


@pytest.fixture
def voices(tmp_path):
    return enrolled(tmp_path / "voices.db")


EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())["store"]
CODES = {"the voice and": "match", "the voice does": "wrong_voice", "a replay": "replay", "locked out": "locked_out"}
PAGE = 4096
FORK = multiprocessing.get_context("fork")


def sql(path, statement, *values):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def blobs_of(path, name):
    """Without their checksums."""
    query = "SELECT blobs.sealed FROM blobs JOIN speakers ON speaker = id WHERE name = ?"
    return [sealed[:-4] for (sealed,) in sql(path, query, name)]


def test_the_store_is_private_and_really_erases(voices):
    assert stat.S_IMODE(voices.store.stat().st_mode) == 0o600
    voices.enrol("Zoë Secret", takes(voice=OTHER), PHRASE, rate=8000)
    assert voices.adapt("Zoë Secret", say(3, voice=OTHER), rate=8000).adapted
    blobs = blobs_of(voices.store, "Zoë Secret")
    pieces = [blob[first : first + 40] for blob in blobs for first in range(0, len(blob), 100)]
    shared_with_ann = b"".join(blobs_of(voices.store, "ann"))
    traces = [b"Secret", *(piece for piece in pieces if len(set(piece)) > 25 and piece not in shared_with_ann)][::5]
    content = voices.store.read_bytes()
    assert sum(trace in content for trace in traces) > 50
    voices.delete("Zoë Secret")
    assert list(voices.store.parent.iterdir()) == [voices.store]
    content = voices.store.read_bytes()
    assert not any(trace in content for trace in traces)
    assert voices.verify("ann", say(3), rate=8000)


def test_other_files_and_later_formats_are_left_alone(voices, tmp_path):
    (tmp_path / "notes").write_text("not a database" * 20)
    for path, statement in (tmp_path / "theirs", "CREATE TABLE t (x)"), (voices.store, "PRAGMA user_version = 99"):
        with sqlite3.connect(path) as connection:
            connection.execute(statement)
    for name, cause in (
        ("notes", "cannot be used as a store"),
        ("theirs", "another program"),
        ("voices.db", "later tdsv"),
    ):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(tdsv.TdsvError, match=cause):
            enrolled(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def keep_writing(path, name):
    voices = tdsv.Voices(path, policy=ONE_FILE)
    while True:
        voices.enrol(name, takes(), PHRASE, replace=True, rate=8000)
        voices.verify(name, say(3), rate=8000)
        voices.verify("ann", say(3), rate=8000)


def test_writers_can_be_killed_at_any_moment(voices):
    voices.policy = ONE_FILE
    assert voices.verify("ann", say(3), rate=8000)
    for delay in np.linspace(0.1, 0.6, 5):
        writers = [FORK.Process(target=keep_writing, args=(voices.store, name)) for name in "ab"]
        for writer in writers:
            writer.start()
        time.sleep(delay)
        assert all(writer.is_alive() for writer in writers)
        for writer in writers:
            writer.kill()
            writer.join()
        assert all(voices.verify(each.name, say(3), rate=8000) for each in voices.speakers())
    assert sql(voices.store, "PRAGMA integrity_check") == [("ok",)]


def test_only_an_attempt_that_takes_or_frees_pages_waits_for_the_disk(voices):
    def levels_for(size):
        levels = []

        def change(store):
            levels.append(store.connection.exec_driver_sql("PRAGMA synchronous").scalar())
            store.put_blob(store.speaker("ann"), "call_fingerprints", os.urandom(size))

        voices._store.write_quickly(change)
        return levels

    off, full = 0, 2
    assert [levels_for(size) for size in (20_000, 20_000, 10)] == [[off, full], [off], [off, full]]


@pytest.mark.parametrize("attempt", EXPECTED["attempts"], ids=lambda each: f"{each['speaker']} {each['audio']}")
def test_a_format_1_store_decides_as_it_did(tmp_path, attempt):
    voices = format_1_store(tmp_path)
    if attempt["first"]:
        getattr(voices, attempt["first"])(attempt["speaker"])
    decision = voices.verify(attempt["speaker"], FORMAT_1 / "audio" / attempt["audio"])
    (code,) = (code for start, code in CODES.items() if attempt["reason"].startswith(start))
    assert (decision.decision, decision.code) == (attempt["decision"], code)
    assert decision.score == pytest.approx(attempt["score"], abs=1.0)


def test_the_upgrade_keeps_every_value_and_the_models_bytes(tmp_path, voices):
    old = format_1_store(tmp_path)
    models, unadapted = (
        sql(old.store, query) for query in ("SELECT id, content FROM models", "SELECT unadapted FROM voiceprints")
    )
    for speaker, expected in zip(old.speakers(), EXPECTED["speakers"], strict=True):
        assert asdict(speaker).items() >= expected.items()
    assert sql(old.store, "SELECT id, content FROM models") == models
    old.undo_adaptation("ann")
    assert any((blob,) in unadapted for blob in blobs_of(old.store, "ann"))
    assert old.verify("ann", FORMAT_1 / "audio/ann-3.wav")
    schema = "SELECT sql FROM sqlite_master ORDER BY name"
    assert sql(old.store, schema) == sql(voices.store, schema)


@pytest.mark.parametrize("calibrations", [0, 1])
def test_a_format_1_model_must_match_its_id_unless_it_was_recalibrated(tmp_path, calibrations):
    voices = format_1_store(tmp_path)
    ((content,),) = sql(voices.store, "SELECT content FROM models")
    altered = content.replace(b'"name": "fused"', b'"name": "other"')
    sql(voices.store, "UPDATE models SET calibrations = ?, content = ?", calibrations, altered)
    if calibrations:
        assert voices.verify("ann", FORMAT_1 / "audio/ann-4.wav")
    else:
        with refused("damaged", "the model"):
            voices.speakers()
        assert sql(voices.store, "PRAGMA user_version") == [(1,)]


def test_format_1_names_that_now_collide_all_stay_reachable(tmp_path):
    voices = format_1_store(tmp_path)
    for old, new in ("bo", " ann"), ("cy", "ann "):
        for table in "speakers", "voiceprints":
            sql(voices.store, f"UPDATE {table} SET name = ? WHERE name = ?", new, old)
    call = FORMAT_1 / "audio/ann-4.wav"
    assert voices.prompt(" ann")
    assert [voices.verify(name, call).code for name in ("ann", "ann ")] == ["match", "locked_out"]
    voices.delete("ann")
    with refused("ambiguous_speaker"):
        voices.verify("ann", call)
    voices.delete(" ann")
    assert voices.verify("ann", call).speaker == "ann "


def die_before_the_commit(path):
    upgrade = format_1.upgrade

    def step(connection, *others):
        connection.exec_driver_sql("PRAGMA cache_size = 1")  # so that the file itself is changed by now
        upgrade(connection, *others)
        os.kill(os.getpid(), signal.SIGKILL)

    format_1.upgrade = step
    tdsv.Voices(path).speakers()


def test_a_kill_during_the_upgrade_leaves_the_old_store_whole(tmp_path):
    voices, original = format_1_store(tmp_path), (FORMAT_1 / "store.db").read_bytes()
    upgrader = FORK.Process(target=die_before_the_commit, args=(voices.store,))
    upgrader.start()
    upgrader.join()
    assert upgrader.exitcode == -signal.SIGKILL
    assert voices.store.read_bytes() != original
    assert sql(voices.store, "PRAGMA user_version") == [(1,)]
    assert voices.store.read_bytes() == original
    assert voices.verify("ann", FORMAT_1 / "audio/ann-4.wav")


def test_several_processes_may_be_the_first_to_open_a_format_1_store(tmp_path):
    voices, start = format_1_store(tmp_path), FORK.Barrier(4)

    def ask_for_a_prompt():
        start.wait()
        voices.speakers()
        voices.prompt("bo")

    openers = [FORK.Process(target=ask_for_a_prompt) for _ in range(4)]
    for opener in openers:
        opener.start()
    for opener in openers:
        opener.join()
    assert [opener.exitcode for opener in openers] == [0] * 4
    assert [speaker.unanswered_prompts for speaker in voices.speakers()] == [0, 5, 0]


def outcomes(path):
    """Between them, these read every kind of thing that the store holds."""
    voices, audio = tdsv.Voices(path, policy=tdsv.Policy(0.1)), FORMAT_1 / "audio"
    for name, file in ("ann", "ann-4"), ("ann", "ann-1"), ("ann", "cy-3"), ("cy", "cy-3"), ("bo", "bo-answer"):
        yield voices.verify(name, audio / f"{file}.wav")
    voices.undo_adaptation("ann")
    yield voices.verify("ann", audio / "cy-3.wav")
    voices.unlock("cy")
    yield voices.identify(audio / "cy-3.wav")
    yield failures(voices)


def test_no_zeroed_page_changes_a_decision_without_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 2e9)
    voices, path = format_1_store(tmp_path), tmp_path / "damaged"
    assert voices.verify("ann", FORMAT_1 / "audio/ann-4.wav")
    sql(voices.store, "VACUUM")
    whole = voices.store.read_bytes()
    expected, noticed = list(outcomes(voices.store)), 0
    for first in range(0, len(whole), PAGE):
        path.write_bytes(whole[:first] + bytes(PAGE) + whole[first + PAGE :])
        try:
            for outcome, right in zip(outcomes(path), expected, strict=True):
                assert outcome == right, first
        except tdsv.TdsvError as error:
            assert error.code == "damaged", (first, error)
            noticed += 1
    assert noticed > 0.9 * len(whole) / PAGE


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE speakers SET locked_until = 0",
        "UPDATE speakers SET failures = 0",
        "UPDATE blobs SET sealed = x'' WHERE kind = 'take_fingerprints'",
        "DELETE FROM blobs WHERE kind = 'call_fingerprints'",
        "DELETE FROM models",
    ],
)
def test_a_changed_or_lost_row_is_noticed(tmp_path, damage):
    path = format_1_store(tmp_path).store
    tdsv.Voices(path).speakers()
    sql(path, damage)
    with refused("damaged"):
        list(outcomes(path))
