"""Finding the end of the phrase on a live line."""

import numpy as np
import pytest
from callers import (
    ONE_FILE,
    OTHER,
    PHRASE,
    enrol_prompted,
    enrolled,
    failures,
    say,
    wav,
)

import tdsv

pytestmark = pytest.mark.xdist_group("service")


@pytest.fixture
def voices(tmp_path):
    return enrolled(tmp_path / "voices.db")


CALL_SECONDS = 25


def noise(seconds, level=3e-4):
    return np.random.default_rng(1).normal(0, level, int(8000 * seconds))


def beep(level=0.9):
    return level * np.sin(2 * np.pi * 1000 * np.arange(3200) / 8000)


def fed(stream, data, size=320):
    for first in range(0, len(data), size):
        if stream.feed(data[first : first + size]) is not None:
            break
    return stream


@pytest.mark.parametrize(("encoding", "subtype"), [("pcm16", "PCM_16"), ("ulaw", "ULAW"), ("alaw", "ALAW")])
def test_a_stream_gives_the_batch_score_whatever_the_chunks(voices, tmp_path, encoding, subtype):
    voices.policy = ONE_FILE
    data = wav(tmp_path, np.r_[noise(1), say(3), noise(3)], "call.raw", subtype=subtype).read_bytes()
    streams = [fed(voices.stream("ann", encoding), data, size) for size in (160, 777, len(data))]
    decision = voices.verify("ann", streams[0].samples, rate=8000)
    assert decision
    for stream in streams:
        assert stream.decision == decision
        assert len(say(3)) + 4000 < len(stream.samples) < len(say(3)) + 8000 + 4000
        assert stream.feed(data[:160]) is stream.decision


def test_floats_on_the_16_bit_scale_are_scaled_as_a_whole(voices):
    voices.policy, call = ONE_FILE, np.r_[say(3), noise(1)] * 32768
    stream = fed(voices.stream("ann"), call, 160)
    assert stream.decision
    assert stream.decision.score == pytest.approx(voices.verify("ann", call[: len(stream.samples)], rate=8000).score)


def listening(call, phrase_ends, policy=None):
    """A stream whose phrase is whole after so many samples; and how much audio each check read."""
    checks = []

    def holds_phrase(samples):
        checks.append(len(samples))
        return len(samples) >= phrase_ends

    return fed(tdsv.Stream(len, holds_phrase, "pcm16", policy or tdsv.Policy()), call), checks


def words(text=PHRASE):
    """With no silence at the end."""
    samples = say(3, text)
    return samples[: np.flatnonzero(abs(samples) > 0.02)[-1]]


@pytest.mark.parametrize(
    "line",
    [
        lambda: (np.r_[beep(), noise(2), words("uh"), noise(2), words("operator"), noise(3), words()], 0),
        lambda: (np.r_[words("operator"), noise(2.5), words("wildfire voyager")], 0),
        lambda: (np.r_[beep(), words() / 30], 0),
        lambda: (np.r_[noise(1), words()], 0.015),
        lambda: (np.r_[beep(), noise(1), words()], 0.015),
    ],
    ids=["false starts", "a pause inside", "a loud beep", "steady noise", "both"],
)
def test_a_stream_listens_until_the_phrase_and_ends_soon_after(line):
    said, noise_level = line()
    call = np.r_[said, noise(CALL_SECONDS)]
    call = np.r_[np.zeros(4000), call + noise(len(call) / 8000 + 1, noise_level)[: len(call)]]
    end = 4000 + len(said)
    stream, _ = listening(call, end - 800)
    assert end - 800 <= stream.decision <= end + 4400


def test_listening_judges_nothing_and_says_when_feed_would():
    call, checks = np.r_[words("uh"), noise(1), words(), noise(CALL_SECONDS)], []
    whole, expected_checks = listening(call, 8000 * 2)
    stream = tdsv.Stream(
        len, lambda samples: checks.append(len(samples)) or len(samples) >= 16_000, "pcm16", tdsv.Policy()
    )
    for first in range(0, len(whole.samples) + 13 * 160, 480):
        before = len(checks)
        due = stream.listen(call[first : first + 480])
        assert len(checks) == before
        stream.feed(b"")
        assert (len(checks) > before) == due
    assert (stream.decision, checks) == (whole.decision, expected_checks) and len(checks) > 1


def test_a_steady_sound_is_a_pause_only_if_it_lasts():
    """A drawn-out word is not one, but noise that sets in during the call must not keep the stream open."""
    before = np.r_[noise(1), words()]
    for level, is_pause in (3e-4, True), (0.005, False):
        stream, _ = listening(np.r_[before, noise(0.6, level), words()[2000:], noise(2)], 0)
        assert (stream.decision < len(before) + 8000) == is_pause
    stream, _ = listening(np.r_[before, noise(CALL_SECONDS, 0.005)], 0)
    assert len(before) < stream.decision < len(before) + 8000


def test_the_timeouts_are_the_policys():
    call, policy = np.r_[words(), noise(CALL_SECONDS)], tdsv.Policy(stream_pause_seconds=2, stream_timeout_seconds=7)
    assert listening(call, 0, policy)[0].decision == pytest.approx(len(words()) + 8000, abs=1600)
    assert listening(call, np.inf, policy)[0].decision == 7 * 8000
    assert listening(call, np.inf)[0].decision == 20 * 8000


def test_the_work_on_a_line_full_of_pauses_is_bounded():
    call = np.tile(np.r_[beep()[:800], noise(0.2)], 200)
    stream, checks = listening(call, np.inf, tdsv.Policy(stream_pause_seconds=0.2, stream_timeout_seconds=60))
    assert len(checks) > 10
    assert sum(checks) < 13 * len(stream.samples)


def test_a_pause_inside_the_phrase_is_allowed(voices):
    call = np.r_[say(3, "operator"), noise(1.5), say(3, "wildfire voyager"), noise(CALL_SECONDS)]
    stream = fed(voices.stream("ann"), call)
    assert stream.decision and len(stream.samples) < 8 * 8000


def test_silence_is_a_retry_and_other_speech_a_counted_rejection(voices):
    assert voices.stream("ann").finish().decision == "retry"
    assert voices.stream("ann").feed(noise(CALL_SECONDS)).decision == "retry"
    assert failures(voices) == {"ann": 0}
    stream = fed(voices.stream("ann"), np.r_[say(3, "my voice is my password"), noise(CALL_SECONDS)])
    assert (stream.decision.code, len(stream.samples)) == ("wrong_words", 20 * 8000)
    hung_up = voices.stream("ann")
    assert hung_up.feed(say(3, "open")) is None
    assert (hung_up.finish().decision, hung_up.finish().code) == ("reject", "wrong_words")
    assert failures(voices) == {"ann": 2}


def test_the_end_of_a_stream_tells_nothing_for_free(voices):
    for _ in range(5):
        stream = fed(voices.stream("ann"), np.r_[say(3, voice=OTHER), noise(CALL_SECONDS)])
        assert stream.decision.code == "wrong_voice" and len(stream.samples) < len(say(3, voice=OTHER)) + 8000
    assert voices.stream("ann").feed(bytes(320)).code == "locked_out"


def test_a_stream_answers_a_prompt_given_after_it_began(voices, monkeypatch):
    enrol_prompted(voices)
    monkeypatch.setattr("secrets.SystemRandom.sample", lambda *_: "836512")
    stream = voices.stream("bo")
    fed(stream, np.r_[say(2, voices.prompt("bo")), noise(CALL_SECONDS)])
    assert stream.decision and len(stream.samples) < 8 * 8000
