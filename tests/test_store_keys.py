"""Encryption, on both databases."""

import shutil

import numpy as np
import pytest
from callers import PHRASE, command, format_1_store, refused, say
from stores import AUDIO, contents, dump, format_1_speakers_in, killed_at, opened, sql

from tdsv.service.store.rows import Rows

pytestmark = pytest.mark.xdist_group("store")

KEY, NEW_KEY = "the first key of this store", "the second key of this store"


@pytest.fixture
def key(monkeypatch):
    return lambda secret: monkeypatch.setenv("TDSV_STORE_KEY", secret)


def secrets_of(voices):
    blobs = [blob for _, _, blobs in contents(voices) for blob in blobs]
    pieces = [blob[first : first + 32] for blob in blobs for first in range(0, len(blob), 300)]
    phrases = [speaker.text.encode() for speaker in voices.speakers() if speaker.text]
    return [*phrases, *(piece for piece in pieces if len(set(piece)) > 24)]


def test_encrypting_leaves_nothing_in_the_clear_and_changes_no_decision(location, tmp_path, key, monkeypatch):
    plain = format_1_speakers_in(location, tmp_path)
    monkeypatch.setattr("secrets.SystemRandom.sample", lambda *_: "8365127094")
    plain.prompt("bo")
    ticket, enrolment = plain.open_attempt("bo"), plain.open_enrolment("di", PHRASE)
    take = plain.open_take(enrolment)
    assert plain.answer(take.id).feed(np.r_[say(0), np.zeros(8000, np.float32)])
    secrets = [*secrets_of(plain), b"8365127094", b"wildfire", b"was kept", say(0)[5000:5008].tobytes()]
    before, stored = contents(plain), dump(location)
    secrets = [secret for secret in secrets if secret not in before[0][1]]  # the model's lexicon is no secret
    assert sum(secret in stored for secret in secrets) > 50
    phrases = sql(location, "SELECT phrase FROM speakers")

    key(KEY)
    assert command("encrypt", location)[0] == 0
    stored, voices = dump(location), opened(location)
    assert not any(secret in stored for secret in secrets)
    assert not any(digest in stored for (digest,) in phrases)
    assert contents(voices) == before
    assert voices.outcome(take.id).result and voices.outcome(ticket.id).state == "waiting"
    assert voices.finish_enrolment(enrolment).takes == 1
    expected = format_1_speakers_in(tmp_path / "new.db", tmp_path).verify("ann", AUDIO / "ann-4.wav")
    assert voices.verify("ann", AUDIO / "ann-4.wav") == expected
    with refused("missing_key"):
        plain.unlock("cy")


def test_a_wrong_missing_weak_or_needless_key_changes_nothing(location, tmp_path, key, monkeypatch):
    key(KEY)
    format_1_speakers_in(location, tmp_path)
    old = format_1_store(tmp_path).store
    before = dump(location), dump(old)
    for secret, store, code in (
        (NEW_KEY, location, "wrong_key"),
        (None, location, "missing_key"),
        ("hunter2", location, "bad_key"),
        ("", location, "bad_key"),
        (KEY, old, "not_encrypted"),
    ):
        monkeypatch.delenv("TDSV_STORE_KEY") if secret is None else key(secret)
        for method, *arguments in ("verify", "ann", AUDIO / "cy-3.wav"), ("delete", "ann"), ("change_key", NEW_KEY):
            with refused(code) as raised:
                getattr(opened(store), method)(*arguments)
            assert not secret or secret not in str(raised.value)
    assert (dump(location), dump(old)) == before


def test_after_a_change_of_key_a_process_with_the_old_one_fails(location, tmp_path, key, monkeypatch):
    key(KEY)
    stale = format_1_speakers_in(location, tmp_path)
    before, stream = contents(stale), stale.stream("ann")
    assert "TDSV_NEW_STORE_KEY" in command("change-key", location)[2]
    monkeypatch.setenv("TDSV_NEW_STORE_KEY", NEW_KEY)
    assert command("change-key", location)[0] == 0
    with refused("wrong_key"):
        stream.feed(say(3)[:4000]), stream.finish()
    key(f"{NEW_KEY}\n")
    assert contents(opened(location)) == before


@pytest.mark.parametrize("encrypted", [False, True])
def test_a_kill_while_the_key_changes_leaves_the_store_as_it_was(location, tmp_path, key, encrypted):
    if encrypted:
        key(KEY)
    voices = format_1_speakers_in(location, tmp_path)
    before = contents(voices)
    key(KEY)
    other = opened(location)
    killed_at(Rows, "rewrite", 15, lambda: other.change_key(NEW_KEY) if encrypted else other.encrypt())
    assert contents(voices) == before


ANN, CY = (f"(SELECT id FROM speakers WHERE name = '{name}')" for name in ("ann", "cy"))
ONE_BLOB = "WHERE speaker = {} AND kind = '{}'"
COPY = f"UPDATE blobs SET sealed = (SELECT sealed FROM {{}} {ONE_BLOB}) {ONE_BLOB}"


@pytest.mark.parametrize(
    "forgery",
    [
        COPY.format("blobs", CY, "voiceprint", ANN, "voiceprint"),
        COPY.format("blobs", ANN, "call_fingerprints", ANN, "take_fingerprints"),
        COPY.format("plain", ANN, "voiceprint", ANN, "voiceprint"),
        "UPDATE speakers SET name = 'ann', folded_name = 'ann' WHERE name = 'cy'",
        "UPDATE speakers SET failures = 1",
        "UPDATE models SET calibrations = 1",
    ],
)
def test_nothing_can_be_swapped_or_put_in_without_the_key(tmp_path, key, forgery):
    path = tmp_path / "voices.db"
    format_1_speakers_in(path, tmp_path)
    sql(path, "CREATE TABLE plain AS SELECT * FROM blobs")
    key(KEY)
    opened(path).encrypt()
    assert opened(shutil.copy(path, tmp_path / "whole.db")).verify("ann", AUDIO / "ann-4.wav")
    sql(path, forgery)
    with refused("damaged"):
        opened(path).verify("ann", AUDIO / "ann-4.wav")
