"""Backups, exports and imports, on both databases."""

import shutil
import stat
import threading
from dataclasses import replace

import pytest
from callers import FORMAT_1, command, format_1_store, refused
from stores import AUDIO, contents, format_1_speakers_in, killed_at, opened, rows_in, sql

import tdsv
from tdsv.service.store import Transaction
from tdsv.system import System

pytestmark = pytest.mark.xdist_group("store")


@pytest.fixture
def voices(location, tmp_path):
    return format_1_speakers_in(location, tmp_path)


def decisions(voices):
    calls = ("ann", "ann-4"), ("ann", "ann-4"), ("ann", "ann-1"), ("ann", "cy-3"), ("cy", "cy-3")
    found = [voices.verify(name, AUDIO / f"{file}.wav") for name, file in calls]
    voices.undo_adaptation("ann")
    voices.unlock("cy")
    found += [voices.verify("ann", AUDIO / "ann-3.wav"), voices.identify(AUDIO / "cy-3.wav")]
    return [(decision.code, decision.score) for decision in found]


def test_a_format_1_store_moves_to_postgres_and_gives_the_same_scores(postgres_url, tmp_path):
    old = format_1_store(tmp_path)
    assert command("import", postgres_url, old.store) == (0, "imported 3 speakers\n", "")
    assert old.store.read_bytes() == (FORMAT_1 / "store.db").read_bytes()
    expected = decisions(old)
    assert {code for code, _ in expected} == {"match", "replay", "wrong_voice", "locked_out"}
    assert decisions(opened(postgres_url)) == expected


def test_a_backup_is_of_one_moment_and_keeps_no_call_waiting(voices, tmp_path, monkeypatch):
    voices.delete("bo")
    voices.open_attempt("cy")
    before, log, add = contents(voices), voices.audit(), Transaction.add

    def add_during_calls(*arguments):
        monkeypatch.undo()
        caller = threading.Thread(target=lambda: (voices.verify("ann", AUDIO / "ann-4.wav"), voices.delete("cy")))
        caller.start()
        caller.join(4)
        assert not caller.is_alive()
        return add(*arguments)

    monkeypatch.setattr(Transaction, "add", add_during_calls)
    assert voices.backup(tmp_path / "backup.db") == ["ann", "cy"]
    assert [(speaker.name, speaker.accepts) for speaker in voices.speakers()] == [("ann", 1)]
    backup = opened(tmp_path / "backup.db")
    assert (contents(backup), backup.audit()) == (before, log)
    assert stat.S_IMODE(backup.store.stat().st_mode) == 0o600
    assert rows_in(backup.store, "tickets") == [0]


def test_a_backup_is_whole_or_absent_and_overwrites_nothing(voices, location, tmp_path, postgres):
    target, database = tmp_path / "copies/backup.db", postgres.new_database()
    killed_at(Transaction, "add", 2, lambda: voices.backup(target))
    assert not target.exists()
    for place in target, database:
        assert command("backup", location, place)[:2] == (0, "backed up 3 speakers\n")
        assert contents(opened(place)) == contents(voices)
    voices.delete("bo")
    for place in target, database:
        with refused("bad_file", "already"):
            voices.backup(place)
        assert len(opened(place).speakers()) == 3
    sql(location, "DELETE FROM blobs WHERE kind = 'call_fingerprints'")
    with refused("damaged"):
        voices.backup(tmp_path / "other/backup.db")
    assert not list((tmp_path / "other").iterdir())


def test_damage_in_a_source_is_laid_at_its_door(tmp_path):
    source = format_1_speakers_in(tmp_path / "source.db", tmp_path).store
    ((page,),) = sql(source, "SELECT rootpage FROM sqlite_master WHERE name = 'blobs'")
    with source.open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(bytes(4096))
    with refused("damaged", "source.db"):
        opened(tmp_path / "target.db").import_speakers(source)


def test_an_encrypted_store_can_be_imported_into_a_plain_one(tmp_path, monkeypatch):
    monkeypatch.setenv("TDSV_STORE_KEY", "the key of the first store")
    source = format_1_speakers_in(tmp_path / "source.db", tmp_path)
    monkeypatch.delenv("TDSV_STORE_KEY")
    plain = opened(tmp_path / "plain.db")
    with refused("missing_key", "TDSV_EXPORT_KEY"):
        plain.import_speakers(source.store)
    monkeypatch.setenv("TDSV_EXPORT_KEY", "the key of the first store")
    plain.import_speakers(source.store)
    assert contents(plain) == contents(source)


def test_named_speakers_move_whole_between_keys(voices, location, tmp_path, monkeypatch):
    assert voices.verify("ann", AUDIO / "ann-4.wav")
    expected, file = contents(voices)[::2], tmp_path / "export.db"
    monkeypatch.setenv("TDSV_EXPORT_KEY", "a key for the journey alone")
    assert "nobody called 'di'" in command("export", location, file, "ann", "di")[2]
    assert command("export", location, file, "ann", "cy", " ann")[:2] == (0, "exported 2 speakers\n")
    assert voices.audit("cy")[-1].event == "export"
    monkeypatch.setenv("TDSV_STORE_KEY", "the key of the other store")
    other = opened(tmp_path / "other.db")
    assert other.import_speakers(file) == ["ann", "cy"]
    assert contents(other) == expected
    assert other.verify("ann", AUDIO / "ann-4.wav").code == "replay"
    monkeypatch.delenv("TDSV_EXPORT_KEY")
    with refused("wrong_key", "TDSV_EXPORT_KEY"):
        other.import_speakers(file, replace=True)


def test_an_import_is_all_or_nothing_and_replaces_only_when_told(voices, location, tmp_path):
    source, original = format_1_store(tmp_path).store, contents(voices)
    voices.delete("ann")
    voices.unlock("cy")
    before = contents(voices)
    with refused("already_enrolled", "'bo'"):
        voices.import_speakers(source)
    killed_at(Transaction, "add", 3, lambda: voices.import_speakers(source, replace=True))
    assert contents(voices) == before
    assert command("import", location, source, "--replace", "cy")[:2] == (0, "imported 1 speaker\n")
    assert [(speaker.name, speaker.locked) for speaker in voices.speakers()] == [("bo", False), ("cy", True)]
    assert contents(voices)[1][1:] == original[2][1:]
    assert [entry.event for entry in voices.audit("cy")] == ["import", "unlock", "import"]


@pytest.mark.parametrize("recalibrated", ["source", "target"])
def test_each_speaker_keeps_the_calibration_of_their_own_store(tmp_path, recalibrated):
    stores = {"source": format_1_store(tmp_path), "target": format_1_store(tmp_path)}
    with stores[recalibrated]._store.transaction("voiceprints") as store:
        (model,) = store.models()
        store.recalibrate(model, replace(System.from_bytes(store.model(model)), name="refitted").to_bytes())
    source, target = stores.values()
    models = [contents(source)[0][1], *(model for _, model, _ in contents(target)[1:])]
    for _ in range(2):
        target.import_speakers(source.store, ["ann"], replace=True)
    assert [model for _, model, _ in contents(target)] == models and models[0] != models[1]
    assert rows_in(target.store, "models") == [2]
    assert target.verify("ann", AUDIO / "ann-4.wav") == source.verify("ann", AUDIO / "ann-4.wav")


@pytest.mark.parametrize("restore", [shutil.copyfile, shutil.move])
def test_a_running_process_follows_its_file(tmp_path, restore):
    voices = format_1_speakers_in(tmp_path / "voices.db", tmp_path)
    shutil.copyfile(voices.store, tmp_path / "copy.db")
    voices.delete("bo")
    opened(tmp_path / "copy.db").delete("cy")  # so both files have had as many changes
    assert [speaker.name for speaker in voices.speakers()] == ["ann", "cy"]
    restore(tmp_path / "copy.db", voices.store)
    assert [speaker.name for speaker in voices.speakers()] == ["ann", "bo"]
    voices.store.unlink()
    with refused("no_store"):
        voices.check()
    tdsv.Voices(voices.store).warm()
    assert voices.speakers() == []
