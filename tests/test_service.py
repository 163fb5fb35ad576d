"""The API and the `tdsv` command with the bundled model, on synthetic voices; on real calls where those are here."""

import json
import multiprocessing
import sqlite3
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import av
import numpy as np
import pytest
import soundfile
import soxr
from corpus_helpers import Prepared, shared
from recipes import refusal, shell

import tdsv
from tdsv.audio.espeak import speak
from tdsv.corpus.datadir import read_data_dir
from tdsv.errors import FLOOR_SCORE
from tdsv.lexicon import normalise
from tdsv.service.store import transaction
from tdsv.system.system import BUNDLED_MODEL, System

PHRASE = "operator wildfire voyager"
OWNER, OTHER = ("m3", 0.9), ("f2", 1.12)
NO_LOCKOUT = tdsv.Policy(max_failures=0)
pytestmark = pytest.mark.xdist_group("service")


@cache
def say(take, text=PHRASE, voice=OWNER):
    speech = speak(" ".join(normalise(text)), voice[0], 130 + 11 * take, 47 + 3 * (take % 3))
    samples = np.pad(soxr.resample(speech, 8000 * voice[1], 8000), 2000)
    return np.float32(0.4 * samples + np.random.default_rng(take).normal(0, 3e-4, len(samples)))


def enrolled(path, policy=NO_LOCKOUT, **options):
    voices = tdsv.Voices(path, policy=policy, **options)
    voices.enrol("ann", [say(0), say(2), say(4)], PHRASE, rate=8000)
    return voices


@pytest.fixture
def voices(tmp_path):
    return enrolled(tmp_path / "voices.db")


def wav(directory, samples, name="take.wav", rate=8000, **coding):
    soundfile.write(directory / name, soxr.resample(samples, 8000, rate), rate, **coding)
    return directory / name


def test_the_owner_is_accepted_and_nobody_else(voices):
    own, other = voices.verify("ann", say(3), rate=8000), voices.verify("ann", say(3, voice=OTHER), rate=8000)
    assert (own.decision, bool(own), other.decision, bool(other)) == ("accept", True, "reject", False)
    assert own.score > 0 > other.score
    assert BUNDLED_MODEL.stat().st_size <= 10_000_000


def junk():
    time, rng, whole = np.arange(20_000) / 8000, np.random.default_rng(0), say(3)
    notes = np.sin(2 * np.pi * np.outer([1, 2, 3], time * np.repeat([262, 330, 392, 294, 349], 4000))).sum(axis=0)
    return {
        "silence": np.zeros(16_000),
        "noise": rng.normal(0, 0.1, 16_000),
        "bursts": rng.normal(0, 0.1, 20_000) * (np.sin(8 * time) > 0) + rng.normal(0, 1e-4, 20_000),
        "tone": np.pad(0.3 * np.sin(2765 * time), 4000),
        "music": 0.1 * notes * np.exp(-8 * (time % 0.5)),
        "seven samples": whole[5000:5007],
        "empty": whole[:0],
        "NaN": np.where(np.arange(len(whole)) == 9000, np.nan, whole),
        "first half": whole[: len(whole) // 2],
        "second half": whole[len(whole) // 2 :],
        "backwards": whole[::-1],
        "other phrase": say(3, "my voice is my password"),
        "one word wrong": say(3, "operator thinkengine voyager"),
        "a minute and more": np.resize(whole, 61 * 8000),
    }


@pytest.mark.parametrize("rate", [0.01, 0.5])
def test_what_is_not_the_phrase_is_never_accepted(voices, rate):
    voices.policy = replace(NO_LOCKOUT, false_accept_rate=rate)
    for name, samples in junk().items():
        for decision in (voices.verify("ann", samples, rate=8000), voices.identify(samples, rate=8000)):
            assert not decision and decision.reason and np.isfinite(decision.score), name


def m4a(directory, samples):
    with av.open(str(directory / "take.m4a"), "w") as container:
        stream = container.add_stream("aac", 44_100, layout="mono")
        frame = av.AudioFrame.from_ndarray(soxr.resample(samples, 8000, 44_100)[None], "fltp", "mono")
        frame.sample_rate = 44_100
        container.mux([*stream.encode(frame), *stream.encode()])
    return directory / "take.m4a"


def forms(directory, samples):
    hiss = np.random.default_rng(0).normal(0, 1e-4, 24_000).astype(np.float32)
    yield from (wav(directory, samples, rate=rate) for rate in (8000, 16_000, 44_100))
    yield from (wav(directory, samples, f"take.{suffix}", 16_000) for suffix in ("flac", "mp3"))
    yield m4a(directory, samples)
    yield wav(directory, samples, subtype="ULAW")
    yield from (wav(directory, each) for each in (samples / 10, np.pad(samples, 24_037), np.r_[hiss, samples, hiss]))


def test_the_form_of_a_take_does_not_change_the_decision(voices, tmp_path):
    for samples, reason in (say(3), "the voice and"), (say(3, voice=OTHER), "not match"), (say(2), "a replay"):
        for number, path in enumerate(forms(tmp_path, samples)):
            assert reason in voices.verify("ann", path).reason, number


def test_real_calls_keep_their_decision_in_every_form(tmp_path):
    Prepared("wuw", shared("wuw"), tmp_path / "data")
    takes, tests = ({each.id: each for each in read_data_dir(tmp_path / "data" / part)} for part in ("enroll", "test"))
    voices, first = tdsv.Voices(tmp_path / "store", policy=NO_LOCKOUT), takes["f003-00021-p1-iso"]
    voices.enrol("caller", [first.load(), takes["f003-00021-p1-sen"].load()], first.text, rate=8000)
    clear = 0
    for test in [each for name, each in tests.items() if name[0] == "f" and "-p1-" in name and name != first.id][:8]:
        original = voices.verify("caller", test.load(), rate=8000)
        if abs(original.score - 1.5) > 4:
            clear += 1
            assert bool(original) == (test.speaker == "f003")
            assert {voices.verify("caller", path).decision for path in forms(tmp_path, test.load())} == {
                original.decision
            }
    assert clear >= 4


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda: say(4)[:3000], "too short"),
        (lambda: (say(4) * 12).clip(-1, 1), "clipped"),
        (lambda: say(4) + np.random.default_rng(0).normal(0, 0.03, len(say(4))), "too noisy"),
        (lambda: say(4, "my voice is my password"), "other words"),
        (lambda: say(4, voice=OTHER), "another voice"),
        (lambda: np.pad(say(0), 123) / 2, "the same recording as take 1"),
    ],
)
def test_enrolment_names_the_bad_take_and_stores_nothing(tmp_path, spoil, reason):
    with pytest.raises(tdsv.TdsvError, match=f"refused: take 3: {reason}"):
        tdsv.Voices(tmp_path / "store").enrol("ann", [say(0), say(2), spoil()], PHRASE, rate=8000)
    assert not (tmp_path / "store").exists()


def test_failures_lock_a_speaker_out_even_in_parallel(tmp_path, monkeypatch):
    voices, wrong = enrolled(tmp_path / "store", tdsv.Policy()), say(3, voice=OTHER)
    assert [voices.verify("ann", np.zeros(9000), rate=8000).decision for _ in range(6)] == ["retry"] * 6
    with ThreadPoolExecutor(8) as pool:
        decisions = list(pool.map(lambda _: voices.verify("ann", wrong, rate=8000), range(16)))
    assert sum(decision.score > FLOOR_SCORE for decision in decisions) == 5
    assert "locked out for 15 min" in voices.verify("ann", say(3), rate=8000).reason
    assert not voices.identify(say(3), rate=8000)
    later = time.time() + 901
    monkeypatch.setattr(time, "time", lambda: later)
    voices.verify("ann", wrong, rate=8000)
    assert "locked out for 30 min" in voices.verify("ann", say(3), rate=8000).reason
    voices.unlock("ann")
    assert voices.verify("ann", say(3), rate=8000)


def test_a_rate_beyond_the_calibration_is_refused(voices):
    voices.policy = tdsv.Policy(false_accept_rate=1e-5)
    with pytest.raises(tdsv.TdsvError, match=r"0.001% is not supported.*tdsv calibrate"):
        voices.verify("ann", say(3), rate=8000)


def test_a_prompt_is_fresh_single_use_and_expires(tmp_path, monkeypatch):
    voices, texts = tdsv.Voices(tmp_path / "store"), ["0 1 2 3 4", "56789", "9 7 5 3 1", "8 6 4 2 0"]
    takes = [say(n, text) for n, text in enumerate(texts)]
    with pytest.raises(tdsv.TdsvError, match="lack: eight five nine seven six"):
        voices.enrol("ann", takes[:1], texts[:1], prompted=True, rate=8000)
    voices.enrol("ann", takes, texts, prompted=True, rate=8000)
    orders = iter(["836510", "417092", "836510"])
    with monkeypatch.context() as fixed:
        fixed.setattr("secrets.SystemRandom.sample", lambda *_: next(orders))
        answer = say(2, voices.prompt("ann"))
        assert voices.verify("ann", answer, rate=8000)
        assert "expired or been used" in voices.verify("ann", answer, rate=8000).reason
        voices.prompt("ann")
        assert voices.verify("ann", answer, rate=8000).reason == "the words do not match"
        voices.prompt("ann")
        later = time.time() + 121
        fixed.setattr(time, "time", lambda: later)
        assert voices.verify("ann", answer, rate=8000).decision == "retry"
    assert len({voices.prompt("ann") for _ in range(50)}) > 45
    assert voices.speakers()[0].locked_until > time.time()


@pytest.mark.parametrize(
    ("encoding", "subtype", "size"), [("pcm16", "PCM_16", 320), ("pcm16", "PCM_16", 777), ("ulaw", "ULAW", 160)]
)
def test_a_stream_finds_the_end_and_gives_the_batch_score(voices, tmp_path, encoding, subtype, size):
    line = np.random.default_rng(1).normal(0, 3e-4, 24_000)
    data = wav(tmp_path, np.r_[line[:8000], say(3), line], "call.raw", subtype=subtype).read_bytes()
    stream = voices.stream("ann", encoding)
    assert any(stream.feed(data[first : first + size]) for first in range(0, len(data), size))
    assert len(say(3)) + 4000 < len(stream.samples) < len(say(3)) + 8000 + 12_000
    assert stream.decision.score == voices.verify("ann", stream.samples, rate=8000).score
    assert stream.feed(data[:size]) is stream.decision


def test_a_stream_waits_through_a_pause_and_gives_up_on_silence(voices):
    paused = np.r_[say(3, "operator"), np.zeros(1000), say(3, "wildfire voyager"), np.zeros(16_000)]
    assert voices.stream("ann").feed(paused)
    assert voices.stream("ann").feed(bytes(2 * 21 * 8000)).decision == "retry"


def test_adaptation_is_only_on_request_after_a_confident_accept_and_can_be_undone(voices):
    before = voices.verify("ann", say(6), rate=8000).score
    assert not voices.adapt("ann", say(5, voice=OTHER), rate=8000).adapted
    assert voices.verify("ann", say(6), rate=8000).score == before
    assert voices.adapt("ann", say(5), rate=8000).adapted
    assert voices.verify("ann", say(6), rate=8000).score > before
    assert "replay" in voices.verify("ann", say(5), rate=8000).reason
    voices.undo_adaptation("ann")
    assert voices.verify("ann", say(6), rate=8000).score == before
    assert voices.verify("ann", say(5), rate=8000)


def test_identification_looks_across_phrases(voices):
    name, other = "bo'); DROP TABLE speakers; --", "onword thinkengine operator"
    voices.enrol(name, [say(take, other, OTHER) for take in (0, 2, 4)], other, rate=8000)
    assert voices.identify(say(3), rate=8000).speaker == "ann"
    assert voices.identify(say(3, other, OTHER), rate=8000).speaker == name
    assert voices.identify(say(3, other, OTHER), text=PHRASE, rate=8000).speaker is None


def test_the_store_is_private_guards_speakers_and_really_erases(voices):
    assert stat.S_IMODE(voices.store.stat().st_mode) == 0o600
    with pytest.raises(tdsv.TdsvError, match="--replace"):
        voices.enrol("ann", [say(1, voice=OTHER)], PHRASE, rate=8000)
    voices.enrol("Zoë Secret", [say(1, voice=OTHER)], PHRASE, rate=8000)
    with transaction(voices.store) as store:
        traces = [store.enrolled("Zoë Secret").voiceprint[3000:3040], b"Secret"]
    assert all(trace in voices.store.read_bytes() for trace in traces)
    voices.delete("Zoe\u0308 Secret")
    assert not any(trace in path.read_bytes() for trace in traces for path in voices.store.parent.iterdir())
    assert voices.verify("ann", say(3), rate=8000)


def test_voiceprints_keep_their_model_when_another_comes(tmp_path):
    replace(System.load(BUNDLED_MODEL), name="earlier").save(tmp_path / "earlier.tdsv")
    score = enrolled(tmp_path / "store", model=tmp_path / "earlier.tdsv").verify("ann", say(3), rate=8000).score
    (tmp_path / "earlier.tdsv").unlink()
    voices = tdsv.Voices(tmp_path / "store")
    for name in ("bo", "cy"):
        voices.enrol(name, [say(1, voice=OTHER)], PHRASE, rate=8000)
    assert voices.verify("ann", say(3), rate=8000).score == score
    with transaction(voices.store) as store:
        assert len(store.models()) == 2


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


def keep_enrolling(path, name):
    voices = tdsv.Voices(path)
    while True:
        voices.enrol(name, [say(0)], PHRASE, replace=True, rate=8000)


def test_writers_can_be_killed_at_any_moment(voices):
    for delay in np.linspace(0.05, 0.4, 6):
        writers = [
            multiprocessing.get_context("fork").Process(target=keep_enrolling, args=(voices.store, n)) for n in "abc"
        ]
        for writer in writers:
            writer.start()
        time.sleep(delay)
        assert all(writer.is_alive() for writer in writers)
        for writer in writers:
            writer.kill()
            writer.join()
        assert all(voices.verify(each.name, say(3), rate=8000).score > FLOOR_SCORE for each in voices.speakers())
    assert sqlite3.connect(voices.store).execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_recalibration_applies_to_those_already_enrolled(voices, tmp_path):
    (calls := tmp_path / "calls").mkdir()
    people = [(voice, scale) for voice in ("m1", "m2", "f1") for scale in (0.85, 1.05)]
    rows = [
        (f"s{n}-{take}", wav(calls, say(take, voice=voice), f"{n}-{take}.wav"), f"s{n}", PHRASE, take)
        for n, voice in enumerate(people)
        for take in range(3)
    ]
    for column, name in enumerate(("wav.scp", "utt2spk", "text", "utt2call"), 1):
        (calls / name).write_text("".join(f"{row[0]} {row[column]}\n" for row in rows))
    before = voices.verify("ann", say(3), rate=8000).score
    assert "1% is not supported" in refusal(tmp_path, "tdsv", "calibrate", voices.store, calls)
    assert voices.verify("ann", say(3), rate=8000).score == before
    assert (
        "90 impostor" in shell(tmp_path, "tdsv", "calibrate", voices.store, calls, "--false-accept-rate", "10%").stdout
    )
    voices.policy = tdsv.Policy(0.1)
    assert voices.verify("ann", say(3), rate=8000).score != before


def test_the_command_line(tmp_path):
    takes = [wav(tmp_path, say(take), f"{take}.wav") for take in (0, 2, 4)]
    shell(tmp_path, "tdsv", "enroll", "store", "ann", "--text", "Operator, wildfire: VOYAGER!", *takes)
    for audio, code, decision in (
        (wav(tmp_path, say(3), "own.wav"), 0, "accept"),
        (takes[0], 1, "reject"),
        ("absent.wav", 2, "retry"),
    ):
        done = shell(tmp_path, "tdsv", "verify", "store", "ann", audio, "--json", succeeds=None)
        assert (done.returncode, json.loads(done.stdout)["decision"], done.stderr) == (code, decision, "")
    assert shell(tmp_path, "tdsv", "identify", "store", "own.wav").stdout.startswith("accept ann")
    assert shell(tmp_path, "tdsv", "list", "store").stdout.startswith(f"ann\t{PHRASE}")
    assert "qzx zzq" in refusal(tmp_path, "tdsv", "enroll", "store", "bo", "--text", "zzq qzx", takes[0]).replace(
        ",", ""
    )
    shell(tmp_path, "tdsv", "delete", "store", "ann")
    assert "nobody called 'ann'" in refusal(tmp_path, "tdsv", "verify", "store", "ann", "own.wav")
    assert "no such store" in refusal(tmp_path, "tdsv", "list", "elsewhere")


def test_verifying_imports_nothing_heavy(voices, tmp_path):
    heavy = "{'torch', 'lhotse', 'matplotlib', 'hmmlearn', 'pydantic'} & set(sys.modules)"
    wav(tmp_path, say(3))
    code = f"import sys, tdsv; print(bool(tdsv.Voices('voices.db').verify('ann', 'take.wav')), {heavy})"
    assert shell(tmp_path, sys.executable, "-c", code).stdout == "True set()\n"
