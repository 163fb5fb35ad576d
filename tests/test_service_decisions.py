"""What `verify` and `identify` decide with the bundled model, on synthetic voices, and on real calls if here."""

import io
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import av
import numpy as np
import pytest
import soundfile
import soxr
from callers import (
    FORMAT_1,
    IMPOSTORS,
    ONE_FILE,
    OTHER,
    PHRASE,
    enrolled,
    failures,
    refused,
    say,
    takes,
    wav,
)
from corpus_helpers import Prepared, shared
from recipes import ENVIRONMENT, shell
from threadpoolctl import threadpool_info, threadpool_limits

import tdsv
from tdsv.corpus.datadir import read_data_dir
from tdsv.errors import FLOOR_SCORE
from tdsv.service.judging import Attempt
from tdsv.service.roster import NEAREST
from tdsv.service.store import Transaction
from tdsv.system import BUNDLED_MODEL

pytestmark = pytest.mark.xdist_group("service")


@pytest.fixture
def voices(tmp_path):
    return enrolled(tmp_path / "voices.db", ONE_FILE)


def test_the_owner_is_accepted_and_nobody_else(voices):
    own = voices.verify("ann", say(3), rate=8000)
    assert (own.decision, own.code, bool(own), own.reenrol) == ("accept", "match", True, False)
    for voice in IMPOSTORS:
        other = voices.verify("ann", say(3, voice=voice), rate=8000)
        assert (other.decision, other.code, bool(other)) == ("reject", "wrong_voice", False), voice
        assert own.score > other.score > FLOOR_SCORE
    assert voices.verify("ann", say(3, "operator thinkengine voyager"), rate=8000).code == "wrong_words"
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
    voices.policy = replace(ONE_FILE, false_accept_rate=rate)
    for name, samples in junk().items():
        for decision in (voices.verify("ann", samples, rate=8000), voices.identify(samples, rate=8000)):
            assert not decision and decision.reason and decision.code and np.isfinite(decision.score), name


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
    for samples, code in (say(3), "match"), (say(3, voice=OTHER), "wrong_voice"), (say(2), "replay"):
        for number, path in enumerate(forms(tmp_path, samples)):
            assert voices.verify("ann", path).code == code, number


def test_audio_is_given_in_any_container(voices, tmp_path):
    path = wav(tmp_path, say(3))
    samples, score = soundfile.read(path, dtype="int16")[0], voices.verify("ann", path).score
    assert score > FLOOR_SCORE
    for audio in str(path), path.read_bytes(), io.BytesIO(path.read_bytes()):
        assert voices.verify("ann", audio).score == score
    assert voices.verify("ann", samples.tolist(), rate=8000).score == score
    other = np.resize(soundfile.read(wav(tmp_path, say(3, voice=OTHER)), dtype="int16")[0], len(samples))
    sides = np.column_stack([other, samples])
    assert voices.verify("ann", sides, rate=8000, channel=1).score == score
    assert voices.identify(sides, rate=8000, channel=1).score == score
    assert not voices.verify("ann", sides, rate=8000, channel=0)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda voices: voices.verify("ann", say(3)),
        lambda voices: voices.verify("ann", say(3), rate=float("nan")),
        lambda voices: voices.verify("ann", None),
        lambda voices: voices.verify(None, say(3), rate=8000),
        lambda voices: voices.identify(say(3), rate=8000, text=7),
        lambda voices: voices.identify(say(3), rate=8000, channel=-1),
        lambda voices: voices.enrol("bo", say(3), PHRASE, rate=8000),
        lambda voices: voices.enrol("bo", takes(), None, rate=8000),
        lambda voices: voices.enrol("bo", takes(), "...", rate=8000),
        lambda voices: voices.stream("ann", "mp3"),
        lambda _: tdsv.Policy(false_accept_rate=float("nan")),
        lambda _: tdsv.Policy(max_failures="5"),
        lambda _: tdsv.Policy(lockout_seconds=float("inf")),
        lambda _: tdsv.Policy(refuse_replayed_calls=None),
        lambda _: tdsv.Policy(stream_timeout_seconds=61),
    ],
)
def test_a_mistake_in_the_arguments_is_an_error_and_no_decision(voices, mistake):
    with refused("bad_argument"):
        mistake(voices)
    assert failures(voices) == {"ann": 0}


def test_a_crash_is_an_error_with_its_cause(voices, monkeypatch):
    monkeypatch.setattr(Attempt, "scores", lambda *_: 1 / 0)
    with refused("internal_error") as raised:
        voices.verify("ann", say(3), rate=8000)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_real_calls_keep_their_decision_in_every_form(tmp_path):
    Prepared("wuw", shared("wuw"), tmp_path / "data")
    enrolments, tests = (
        {each.id: each for each in read_data_dir(tmp_path / "data" / part)} for part in ("enroll", "test")
    )
    voices, first = tdsv.Voices(tmp_path / "store", policy=ONE_FILE), enrolments["f003-00021-p1-iso"]
    voices.enrol("caller", [first.load(), enrolments["f003-00021-p1-sen"].load()], first.text, rate=8000)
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


def test_a_rate_beyond_the_calibration_is_refused(voices):
    voices.policy = tdsv.Policy(false_accept_rate=1e-5)
    with refused("unsupported_rate", r"0.001% is not supported.*tdsv calibrate"):
        voices.verify("ann", say(3), rate=8000)


def test_identification_looks_across_phrases(voices):
    name, other = "bo'); DROP TABLE speakers; --", "onword thinkengine operator"
    voices.enrol(name, takes(other, OTHER), other, rate=8000)
    assert voices.identify(say(3), rate=8000).speaker == "ann"
    assert voices.identify(say(3, other, OTHER), rate=8000).speaker == name
    assert voices.identify(say(3, other, OTHER), text=PHRASE, rate=8000).speaker is None


@pytest.mark.parametrize("old", [False, True], ids=["bundled", "format-1"])
def test_identification_in_a_crowd_reads_few_voiceprints_and_follows_changes(tmp_path, monkeypatch, old):
    model, text = FORMAT_1 / "fused.tdsv" if old else None, "my voice is my password"
    policy = replace(ONE_FILE, false_accept_rate=0.1)
    voices, elsewhere = (tdsv.Voices(tmp_path / "store", model, policy) for _ in range(2))
    for number, voice in enumerate(IMPOSTORS[:2]):
        voices.enrol(number, takes(text, voice), text, rate=8000)
    with voices._store.transaction("voiceprints") as store:
        for number in range(2, 2 * NEAREST + 2):
            speaker = store.speaker(str(number % 2))
            store.add(replace(speaker, name=str(number)), {"voiceprint": store.blob(speaker, "voiceprint")})
    assert not voices.identify(say(3, text), rate=8000)

    elsewhere.enrol("ann", takes(text), text, rate=8000)
    read, voiceprints = [], Transaction.voiceprints
    monkeypatch.setattr(Transaction, "voiceprints", lambda *given: read.extend(given[1]) or voiceprints(*given))
    found = voices.identify(say(3, text), rate=8000)
    assert found.score == voices.verify("ann", say(3, text), rate=8000).score and len(read) == 1 + NEAREST
    tdsv.Voices(voices.store, policy=replace(policy, max_failures=1)).verify("ann", say(3, text, OTHER), rate=8000)
    assert voices.identify(say(3, text), rate=8000).score < found.score  # she is locked out
    elsewhere.unlock("ann")
    assert voices.identify(say(3, text), rate=8000).score == found.score
    elsewhere.delete("ann")
    assert voices.identify(say(3, text), rate=8000).score < found.score


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    """Set from a thread that ends, since threadpoolctl keeps the limit for a living thread that has set it."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 2, "blas").result()
    yield
    with ThreadPoolExecutor(1) as pool:
        pool.submit(limit.restore_original_limits)


def test_blas_has_one_thread_until_the_last_call_ends(voices, two_blas_threads):
    class SlowFile(io.BytesIO):
        def __init__(self):
            super().__init__()
            self.entered, self.released = threading.Event(), threading.Event()

        def read(self, *_):
            self.entered.set()
            self.released.wait(30)
            return b""

    environment, files = dict(os.environ), [SlowFile(), SlowFile()]
    with ThreadPoolExecutor(2) as pool:
        calls = []
        for file in files:
            calls.append(pool.submit(voices.verify, "ann", file))
            assert file.entered.wait(30)
        for file, call in zip(files, calls, strict=True):
            assert blas_threads() == {1}
            file.released.set()
            call.result()
        assert blas_threads() == {2}
    assert dict(os.environ) == environment


def test_verifying_needs_no_home_and_imports_nothing_heavy(voices, tmp_path):
    heavy = "{'torch', 'lhotse', 'matplotlib', 'hmmlearn', 'pydantic'} & set(sys.modules)"
    wav(tmp_path, say(3))
    code = f"import sys, tdsv; print(bool(tdsv.Voices('voices.db').verify('ann', 'take.wav')), {heavy})"
    environment = ENVIRONMENT | {"HOME": str(tmp_path / "absent")}
    assert shell(tmp_path, sys.executable, "-c", code, environment=environment).stdout == "True set()\n"
    assert not (tmp_path / "absent").exists()
