"""The audit log, last use, erasure, and what an index of voiceprints can ask, on both databases."""

import json
import random
import re
import sqlite3
import time
from dataclasses import replace

import numpy as np
import pytest
from callers import OTHER, PHRASE, command, enrolled, format_1_store, refused, say, takes
from stores import AUDIO, dump, format_1_speakers_in, later, opened, sql

import tdsv
from tdsv.service.store import audit

pytestmark = pytest.mark.xdist_group("store")

DAY = 86_400


@pytest.fixture
def voices(location, tmp_path):
    return format_1_speakers_in(location, tmp_path)


def test_the_log_has_every_attempt_and_loses_the_name_of_whoever_is_erased(location):
    voices, began = enrolled(location, tdsv.Policy(max_failures=1)), time.time()
    voices.enrol("Zoë Secret", takes(), PHRASE, rate=8000)
    voices.delete("ann")
    for samples in np.zeros(9000), "absent.wav", say(3, voice=OTHER), say(3):
        voices.verify("Zoë Secret", samples, rate=8000)
    voices.identify(say(3), rate=8000)
    voices.unlock("Zoë Secret")
    voices.enrol("Zoë Secret", takes(), PHRASE, rate=8000, replace=True)
    voices.identify(say(3), rate=8000)
    entries = voices.audit("Zoë Secret")
    assert [(entry.event, entry.decision, entry.code) for entry in entries] == [
        ("enrol", None, None),
        ("verify", "retry", "no_speech"),
        ("verify", "retry", "unusable_audio"),
        ("verify", "reject", "wrong_voice"),
        ("verify", "reject", "locked_out"),
        ("unlock", None, None),
        ("reenrol", None, None),
        ("identify", "accept", "match"),
    ]
    assert all(began <= entry.at <= time.time() for entry in entries)
    assert voices.audit(limit=2) == voices.audit(since=entries[-2].at) == entries[-2:]
    assert [entry.code for entry in voices.audit() if entry.speaker is None] == ["locked_out"]

    voices.answer(voices.open_attempt("Zoë Secret").id).finish()
    voices.delete("Zoë Secret")
    assert b"Secret" not in dump(location) and voices.audit("Zoë Secret") == []
    last = voices.audit()[-1]
    assert (last.event, last.erased) == ("erase", True)
    assert voices.audit(last.speaker)[:-2] == [replace(entry, speaker=last.speaker, erased=True) for entry in entries]
    assert len({entry.speaker for entry in voices.audit() if entry.erased}) == 2


def test_no_copy_of_an_erased_name_is_left_among_many(tmp_path):
    """SQLite leaves a few behind when it moves rows between pages."""
    voices, chooser = format_1_speakers_in(tmp_path / "voices.db", tmp_path), random.Random(0)
    names = [f"caller-{chooser.getrandbits(64):016x}{'.' * chooser.randrange(100)}" for _ in range(600)]
    with voices._store.transaction("voiceprints") as store:
        ann = store.speaker("ann")
        for number, name in enumerate(names):
            store.add(replace(ann, name=name, unused_since=store.now - number % 2 * 2 * DAY), {})
    assert voices.erase_unused(1) == sorted(names[1::2])
    left = set(re.findall(b"caller-[0-9a-f]{16}", voices.store.read_bytes()))
    assert left == {name.rstrip(".").encode() for name in names[::2]}


def test_an_attempt_and_its_entry_are_written_together(voices, monkeypatch):
    def fail(*_):
        raise tdsv.TdsvError("the disk is full", code="store_unavailable")

    monkeypatch.setattr(audit, "log", fail)
    with refused("store_unavailable"):
        voices.verify("ann", AUDIO / "ann-4.wav")
    assert voices.speakers()[0].accepts == 0


def test_a_read_only_store_still_says_that_a_speaker_is_locked_out(tmp_path, monkeypatch):
    path, connect = format_1_speakers_in(tmp_path / "voices.db", tmp_path).store, sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda _, **options: connect(f"file:{path}?mode=ro", uri=True, **options))
    voices = opened(path)
    assert voices.verify("cy", AUDIO / "cy-3.wav").code == "locked_out"
    with refused("store_unavailable"):
        voices.verify("ann", AUDIO / "ann-4.wav")
    monkeypatch.undo()
    assert voices.verify("ann", AUDIO / "ann-4.wav")


def test_names_stay_text_in_the_printed_log(tmp_path):
    old, name = format_1_store(tmp_path), "\x1b[2J\tann\n"
    for table in "speakers", "voiceprints":
        sql(old.store, f"UPDATE {table} SET name = '{name}' WHERE name = 'ann'")
        sql(old.store, f"UPDATE {table} SET name = '007' WHERE name = 'bo'")
    path = tmp_path / "voices.db"
    opened(path).import_speakers(old.store)
    assert [entry["speaker"] for entry in json.loads(command("audit", path, "--json")[1])] == [name, "007", "cy"]
    lines = command("audit", path, "--since", "2020-01-01")[1].splitlines()
    assert [line.split("\t")[1:3] for line in lines] == [[each, "import"] for each in (r"\x1b[2J\tann\n", "007", "cy")]
    assert "\x1b" not in command("list", path)[1]
    assert command("audit", path, "--since", "2999-01-01T00:00+02:00") == (0, "", "")
    assert "not a time" in command("audit", path, "--since", "01/02/2026")[2]


def test_pruning_drops_only_old_entries(voices, location, monkeypatch):
    later(monkeypatch, 10 * DAY)
    voices.unlock("cy")
    assert command("prune-audit", location, "--days", "9")[:2] == (0, "entries dropped: 3\n")
    assert [entry.event for entry in voices.audit()] == ["unlock", "prune"]


def test_an_unknown_last_use_is_counted_from_the_upgrade_and_only_an_accept_is_a_use(voices, location, monkeypatch):
    assert [speaker.last_used_at for speaker in voices.speakers()] == [None] * 3
    assert "last use unknown" in command("list", location)[1]
    assert voices.erase_unused(0.001) == []
    later(monkeypatch, 20 * DAY)
    voices.unlock("cy")
    assert voices.verify("ann", AUDIO / "ann-4.wav") and not voices.verify("cy", AUDIO / "ann-4.wav")
    assert voices.speakers()[0].last_used_at == pytest.approx(time.time() + 20 * DAY, abs=60)
    later(monkeypatch, 20 * DAY)
    assert command("erase-unused", location, "--days", "30", "--dry-run")[1] == "bo\ncy\nwould erase 2 speakers\n"
    for days in "0", "-1", "nan":
        assert command("erase-unused", location, f"--days={days}")[0] == 3
    assert command("erase-unused", location, "--days", "30")[1] == "bo\ncy\nerased 2 speakers\n"
    assert [speaker.name for speaker in voices.speakers()] == ["ann"]


def test_revisions_follow_voiceprints_and_not_attempts(voices):
    def state():
        with voices._store.transaction() as store:
            return store.revision, store.revisions(), store.locked_names()

    revision, revisions, locked = state()
    assert voices.verify("ann", AUDIO / "ann-4.wav")
    voices.unlock("cy")
    assert (locked, state()) == ({"cy"}, (revision, revisions, set()))
    for change, name in (
        (lambda: voices.undo_adaptation("ann"), "ann"),
        (lambda: voices.enrol("cy", takes(), PHRASE, rate=8000, replace=True), "cy"),
        (lambda: voices.adapt("cy", say(3), rate=8000), "cy"),
        (lambda: voices.delete("bo"), "bo"),
    ):
        revision, revisions, _ = state()
        change()
        assert state()[0] != revision
        assert {name for name, _ in revisions.items() ^ state()[1].items()} == {name}
