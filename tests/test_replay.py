"""Replay detection, on synthetic speech; bench/replays.py measures it on real takes."""

import io
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from tdsv.audio.decode import decode_audio, read_audio
from tdsv.audio.espeak import speak
from tdsv.checks.replay import Probe, fingerprint, from_format_1
from tdsv.errors import TdsvError

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"


@cache
def say(take, text="operator wildfire voyager"):
    speech = speak(text, "m3", 130 + 11 * take, 47 + 3 * (take % 3))
    samples = np.pad(soxr.resample(speech, 7200, 8000), 2000)
    return np.float32(0.4 * samples + np.random.default_rng(take).normal(0, 3e-4, len(samples)))


def noisy(samples, snr_db):
    return samples + np.random.default_rng(0).normal(0, samples.std() * 10 ** (-snr_db / 20), len(samples))


def coded(samples, form, subtype):
    data = io.BytesIO()
    soundfile.write(data, samples, 8000, subtype, format=form)
    return decode_audio(data.getvalue())


COPIES = {
    "quieter": lambda x: 0.03 * x,
    "cut": lambda x: x[3333:-4000],
    "padded": lambda x: np.pad(x, 5037),
    "gap": lambda x: np.delete(x, slice(len(x) // 2, len(x) // 2 + 1234)),
    "faster": lambda x: soxr.resample(x, 8400, 8000),
    "slower": lambda x: soxr.resample(x, 7650, 8000),
    "noise": lambda x: noisy(x, 10),
    "faster in noise": lambda x: noisy(soxr.resample(x, 8160, 8000), 15),
    "filtered": lambda x: signal.sosfilt(signal.butter(4, [400, 2000], "bandpass", fs=8000, output="sos"), x),
    "mp3": lambda x: coded(x, "MP3", "MPEG_LAYER_III"),
    "ulaw": lambda x: coded(x, "WAV", "ULAW"),
    "gsm": lambda x: coded(x, "WAV", "GSM610"),
}


@pytest.mark.parametrize("change", COPIES)
def test_a_copy_is_found_among_other_takes(change):
    earlier = [fingerprint(say(take)) for take in range(9)]
    for take in 0, 4, 8:
        probe = Probe(COPIES[change](say(take)))
        assert probe.matches(earlier)
        assert not probe.matches(earlier[:take] + earlier[take + 1 :])


@pytest.mark.parametrize("text", ["operator wildfire voyager", "wildfire"])
@pytest.mark.parametrize("shared", ["nothing", "tone", "hum", "noise"])
def test_separate_takes_are_not_replays_whatever_they_share(text, shared):
    t = np.arange(40000) / 8000
    background = {
        "nothing": 0 * t,
        "tone": np.sin(2 * np.pi * 1000 * t),
        "hum": sum(np.sin(2 * np.pi * 50 * k * t) / k for k in range(1, 60, 2)),
        "noise": np.random.default_rng(0).normal(size=len(t)),
    }[shared]
    takes = [say(take, text) for take in range(9)]
    probes = [Probe(take + 0.3 * take.std() * background[: len(take)]) for take in takes]
    for probe in probes:
        assert probe.matches([probe.fingerprint])
        assert not probe.matches([other.fingerprint for other in probes if other is not probe])


@pytest.mark.parametrize("change", ["quieter", "cut", "padded", "faster", "slower", "filtered", "mp3", "ulaw"])
def test_format_1_marks_still_catch_their_takes(change, tmp_path):
    (copy := tmp_path / "store.db").write_bytes((FORMAT_1 / "store.db").read_bytes())
    with closing(sqlite3.connect(copy)) as store:
        (blob,) = store.execute("select marks from voiceprints where name = 'cy'").fetchone()
    earlier = from_format_1(blob)
    assert len(earlier) == 3
    for take in range(4):
        probe = Probe(COPIES[change](read_audio(FORMAT_1 / f"audio/cy-{take}.wav")))
        assert probe.matches([fingerprint(say(0)), *earlier]) == (take < 3)


@pytest.mark.parametrize("length", [0, 1, 700, 8000])
def test_silence_and_scraps_match_nothing(length):
    probe = Probe(np.zeros(length))
    assert not probe.matches([probe.fingerprint, fingerprint(say(0))])
    assert not Probe(say(0)).matches([probe.fingerprint])
    assert not probe.matches([])


def test_a_fingerprint_is_small_and_a_damaged_one_is_an_error():
    whole = fingerprint(say(0))
    assert len(whole) <= len(say(0)) / 10
    for damaged in b"", whole[:4], whole[:-1], bytes(len(whole)), b"\x63" + whole[1:]:
        with pytest.raises(TdsvError, match="damaged"):
            Probe(say(0)).matches([damaged])
