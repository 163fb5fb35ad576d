"""What only PostgreSQL has: a URL, a server that stops, locks on rows, and a clock."""

import os
import signal
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from callers import PHRASE, command, refused, say
from postgres import PASSWORD
from stores import AUDIO, format_1_speakers_in, opened, sql

import tdsv

pytestmark = pytest.mark.xdist_group("store")


@pytest.fixture
def voices(postgres_url, tmp_path):
    return format_1_speakers_in(postgres_url, tmp_path)


def test_a_stopped_database_gives_no_accept_and_loses_no_take_and_service_resumes(voices, postgres):
    call, quiet = soundfile.read(AUDIO / "ann-4.wav")[0], np.zeros(8000)
    enrolment = voices.open_enrolment("di", PHRASE)
    assert voices.answer(voices.open_take(enrolment).id).feed(np.r_[say(0), quiet])
    ticket = voices.open_attempt("ann")
    stream = voices.answer(ticket.id)
    stream.feed(call[:4000])
    postgres.stop()
    began = time.monotonic()
    for step in lambda: (stream.feed(call[4000:]), stream.finish()), voices.check:
        with refused("store_unavailable"):
            step()
    assert time.monotonic() - began < 3 and stream.decision is None
    postgres.start()
    assert voices.outcome(ticket.id).state == "in_progress"
    assert voices.speakers()[0].accepts == 0
    assert voices.finish_enrolment(enrolment).takes == 1
    assert voices.verify("ann", AUDIO / "ann-4.wav")


def backends(url):
    query = "SELECT pid FROM pg_stat_activity WHERE application_name = 'tdsv' AND datname = current_database()"
    return [pid for (pid,) in sql(url, query)]


def test_a_connection_is_kept_and_a_lost_one_is_replaced_unnoticed(voices, postgres_url):
    (backend,) = backends(postgres_url)
    voices.speakers()
    assert backends(postgres_url) == [backend]
    assert sql(postgres_url, f"SELECT pg_terminate_backend({backend})") == [(True,)]
    while backends(postgres_url):
        time.sleep(0.01)
    assert voices.verify("ann", AUDIO / "ann-4.wav")


def test_a_server_that_freezes_is_given_up_on(voices, postgres_url, monkeypatch):
    monkeypatch.setattr("tdsv.service.store.postgres._Driver.patience", 0.3)
    (backend,) = backends(postgres_url)
    os.kill(backend, signal.SIGSTOP)
    try:
        with refused("store_unavailable", "does not answer"):
            voices.check()
    finally:
        os.kill(backend, signal.SIGCONT)
    voices.check()


def test_only_the_same_speakers_attempts_wait_for_each_other(voices):
    voices.unlock("cy")
    with ThreadPoolExecutor(2) as pool:
        with voices._store.transaction("write") as store:
            store.speaker("ann")
            same, other = (pool.submit(voices.verify, name, AUDIO / "ann-4.wav") for name in ("ann", "cy"))
            assert other.result(timeout=4).decision == "reject"
            time.sleep(0.2)
            assert not same.done()
        assert same.result()


def test_a_hosts_own_clock_ends_no_lockout(voices, monkeypatch):
    voices.policy = tdsv.Policy(0.1, max_failures=1)
    assert voices.verify("ann", AUDIO / "cy-3.wav").decision == "reject"
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert "locked out for 15 min" in voices.verify("ann", AUDIO / "ann-4.wav").reason


def test_several_hosts_may_be_the_first(postgres_url):
    with refused("no_store"):
        tdsv.Voices(postgres_url).check()

    def start(_):
        with opened(postgres_url.replace("postgresql:", "postgres:"))._store.transaction(create=True) as store:
            return store.revision

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(start, range(6)))) == 1


def test_other_programs_tables_and_later_formats_are_left_alone(postgres_url, tmp_path):
    sql(postgres_url, "CREATE TABLE speakers (x int); CREATE SCHEMA own")
    with refused("bad_file", "another program"):
        format_1_speakers_in(postgres_url, tmp_path)
    assert sql(postgres_url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("speakers",)]
    voices = format_1_speakers_in(f"{postgres_url}?options=-csearch_path%3Down", tmp_path)
    assert len(voices.speakers()) == 3
    sql(postgres_url, "UPDATE own.tdsv SET format = 99")
    with refused("later_format"):
        voices.unlock("ann")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        (PASSWORD, f"{PASSWORD}-wrong"),
        (PASSWORD, f"a@{PASSWORD}"),
        (PASSWORD, f"a/{PASSWORD}"),
        (PASSWORD, f"%zz{PASSWORD}"),
        ("/store", f"/absent?password={PASSWORD}&application_name="),
        ("/store", f"/absent?password={PASSWORD}&nonsense="),
        ("postgresql:", "mysql:"),
    ],
)
def test_the_password_is_in_no_message(postgres_url, old, new):
    url = postgres_url.replace(old, new)
    with pytest.raises(tdsv.TdsvError) as raised:
        tdsv.Voices(url).speakers()
    assert raised.value.code != "internal_error"
    assert PASSWORD not in "".join(traceback.format_exception(raised.value)) + repr(raised.value)
    for words in ["list", url, "--json"], ["list", "store", url]:
        status, *printed = command(*words)
        assert status == 3 and PASSWORD not in "".join(printed)


def test_the_commands_take_a_url(voices, postgres_url):
    assert PASSWORD not in repr(vars(voices))
    assert command("verify", postgres_url, "ann", AUDIO / "ann-4.wav", "--false-accept-rate", "10%")[0] == 0
    assert command("identify", postgres_url, AUDIO / "ann-4.wav", "--false-accept-rate", "10%")[0] == 1
    for words in ("prompt", "bo"), ("unlock", "cy"), ("unadapt", "ann"), ("delete", "bo"), ("audit",):
        assert command(words[0], postgres_url, *words[1:])[0] == 0
    assert [line.split("\t")[0] for line in command("list", postgres_url)[1].splitlines()] == ["ann", "cy"]
