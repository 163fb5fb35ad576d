"""The `tdsv` command, whose exit status 0 lets a caller in."""

import json
import os
import random
import re
import sqlite3
import subprocess
from dataclasses import asdict
from functools import partial

import numpy as np
import pytest
from callers import (
    IMPOSTORS,
    PHRASE,
    command,
    enrolled,
    say,
    takes,
    wav,
)
from recipes import ENVIRONMENT, shell

import tdsv
from tdsv.service.store import sqlite

pytestmark = pytest.mark.xdist_group("service")


@pytest.fixture
def voices(tmp_path):
    return enrolled(tmp_path / "voices.db")


@pytest.fixture
def call(tmp_path):
    return wav(tmp_path, say(3), "call.wav")


def test_each_decision_has_its_exit_status_and_one_json_object(tmp_path, call):
    paths = [wav(tmp_path, samples, f"{number}.wav") for number, samples in enumerate(takes())]
    done = shell(tmp_path, "tdsv", "enroll", "store", "ann", "--text", "Operator, wildfire: VOYAGER!", *paths)
    assert done.stdout == f'enrolled ann from 3 takes of "{PHRASE}"\n'
    for name, audio, expected in (
        ("ann", call, (0, "accept", "match")),
        ("ann", call, (1, "reject", "replay")),
        ("ann", "absent.wav", (2, "retry", "unusable_audio")),
        ("bo", call, (3, "error", "unknown_speaker")),
    ):
        done = shell(tmp_path, "tdsv", "verify", "store", name, audio, "--json", succeeds=None)
        told = json.loads(done.stdout)
        assert (done.returncode, told["decision"], told["code"]) == expected
        assert told.keys() == asdict(tdsv.Decision("retry", "")).keys()
        assert len(done.stderr.splitlines()) == (done.returncode == 3)


def test_the_other_commands(voices, call, tmp_path):
    assert command("identify", voices.store, call)[1].startswith("accept ann")
    assert command("verify", voices.store, "ann", call, "--max-failures", "1")[0] == 1
    listed = command("list", voices.store)[1]
    assert re.fullmatch(r"ann\t\(pass-phrase\)\t1 failures\tused 20[\d-]+T[\d:]+Z\tlocked\n", listed)
    assert command("unlock", voices.store, "ann") == (0, "", "")
    assert ", adapted" in command("verify", voices.store, "ann", call, "--allow-replayed-calls", "--adapt")[1]
    assert command("unadapt", voices.store, "ann") == (0, "", "")
    assert voices.speakers()[0].adaptations == 0
    assert "has no channel 1" in command("verify", voices.store, "ann", call, "--channel", "1")[2]
    assert "да, мир" in command("enroll", voices.store, "bo", "--text", "мир да", call)[2]
    assert command("delete", voices.store, "ann") == (0, "", "")
    assert command("verify", voices.store, "ann", call)[:2] == (3, "error\n")
    assert "no such store" in command("list", tmp_path / "elsewhere")[2]
    assert command("--version") == (0, f"tdsv {tdsv.__version__}\n", "")
    assert command("demo", tmp_path / "demo")[0] == 0 and (tmp_path / "demo/voices.db").exists()
    assert command("new", tmp_path / "recipe")[0] == command("new", "--upgrade", tmp_path / "recipe")[0] == 0
    assert "not made by `tdsv new`" in command("new", "--upgrade", tmp_path / "demo")[2]


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_pass_phrases_are_listed_only_on_request(voices, form):
    hidden, shown = (command("list", voices.store, *form, *option)[1] for option in ([], ["--show-text"]))
    assert "ann" in hidden and "wildfire" not in hidden
    assert PHRASE in shown


@pytest.mark.parametrize("option", ["-h", "--help", "--he", "--version", "--js", "--allow", "-hx", "--help=1"])
def test_only_a_lone_request_for_help_exits_with_0(voices, call, option):
    for words in (
        ["verify", voices.store, option, call],
        ["verify", voices.store, "ann", call, option],
        ["verify", "--", voices.store, option, call],
        ["identify", voices.store, option],
        [option, "verify", voices.store, "ann", call],
    ):
        assert command(*words)[0] != 0, words
    status, output, _ = command("verify", option, "--json")
    assert (status, json.loads(output)["code"]) == (3, "bad_argument")
    status, output, _ = command("verify", option)
    assert (status == 0) == ("usage: tdsv verify" in output) == (option in ("-h", "--help"))


@pytest.mark.parametrize(
    ("plugin", "status"), [("raise SystemExit(0)", 3), ("1 / 0", 3), ("raise KeyboardInterrupt", 130)]
)
def test_no_other_way_out_looks_like_a_decision(voices, call, tmp_path, plugin, status):
    (tmp_path / "plugin.py").write_text(plugin)
    assert command("verify", voices.store, "ann", call, "--plugin", tmp_path / "plugin.py")[0] == status


@pytest.mark.parametrize("redirection", [">&-", ">&$CLOSED_PIPE", ">&$CLOSED_PIPE 2>&1"])
def test_a_decision_that_cannot_be_printed_is_an_error(voices, call, redirection):
    reader, writer = os.pipe()
    os.close(reader)
    words = ["bash", "-c", f'tdsv verify "$0" ann "$1" {redirection}', voices.store, call]
    done = subprocess.run(words, env=ENVIRONMENT | {"CLOSED_PIPE": str(writer)}, pass_fds=[writer])
    os.close(writer)
    assert done.returncode == 3


def zero_a_page(path, chooser, _):
    with path.open("r+b") as file:
        file.seek(4096 * chooser.choice([*range(8), *range(path.stat().st_size // 4096)[-24:]]))
        file.write(bytes(4096))


def make_read_only(path, chooser, monkeypatch):
    """File modes do not stop root."""
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda _, **options: connect(f"file:{path}?mode=ro", uri=True, **options))


def fail_at_the_commit(path, chooser, monkeypatch):
    class FullDisk(sqlite3.Connection):
        def execute(self, statement, *values):
            if statement == "COMMIT" and self.total_changes:
                raise sqlite3.OperationalError("database or disk is full")
            return super().execute(statement, *values)

    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=FullDisk))


def hold_the_lock(path, chooser, monkeypatch):
    holder = sqlite3.connect(path, isolation_level=None)
    holder.execute(chooser.choice(["BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"]))
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.01)
    return holder


def remove(path, *_):
    path.unlink()


def leave_whole(*_):
    pass


def test_whatever_happens_exit_0_is_a_recorded_accept_and_exit_1_a_counted_rejection(
    voices, call, tmp_path, monkeypatch
):
    chooser, whole, path = random.Random(12), voices.store.read_bytes(), tmp_path / "trial.db"
    others = [wav(tmp_path, say(3, voice=voice), f"{voice[0]}.wav") for voice in IMPOSTORS]
    others += [wav(tmp_path, say(2), "take.wav"), wav(tmp_path, np.zeros(9000), "silence.wav"), tmp_path, voices.store]
    extras = ["-h", "--help", "--he", "--version", "--", "", "--adapt", "--allow-replayed-calls", "--channel=3"]
    extras += ["--max-failures=0", "--lockout-seconds=nan", "--false-accept-rate=nan", "--false-accept-rate=1"]
    states = [*[leave_whole] * 3, zero_a_page, zero_a_page, make_read_only, fail_at_the_commit, hold_the_lock, remove]
    statuses = set()
    for _ in range(200):
        path.write_bytes(whole)
        audio, state = chooser.choice([call, chooser.choice(others)]), chooser.choice(states)
        words = chooser.choice([["verify", path, chooser.choice(["ann", "ann", " ann", "bo"])], ["identify", path]])
        words = [*words, audio, "--json"]
        if chooser.random() < 0.4:
            words.insert(chooser.randrange(len(words) + 1), chooser.choice(extras))
        with monkeypatch.context() as patch:
            holder = state(path, chooser, patch)
            status, output, _ = command(*words)
        if holder:
            holder.close()

        trial = (state.__name__, words, output)
        statuses.add(status)
        assert json.loads(output)["decision"] == ["accept", "reject", "retry", "error"][status], trial
        if status in (0, 1):
            assert state in (leave_whole, zero_a_page), trial
            with tdsv.Voices(path)._store.transaction() as store:
                speaker = store.speaker("ann")
            assert (speaker.accepts, speaker.failures) == (1 - status, status), trial
            assert status == (audio != call), trial
    assert statuses == {0, 1, 2, 3}
