"""Synthetic callers from espeak-ng, and stores that hold them, for the tests of the API and the `tdsv` command."""

import contextlib
import io
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import tdsv
from tdsv.audio.espeak import speak
from tdsv.commands.main import run
from tdsv.lexicon import normalise

PHRASE = "operator wildfire voyager"
OWNER = ("m3", 0.9)  # an espeak-ng variant, and a change of speed that stands for the length of the vocal tract
IMPOSTORS = [("m2", 1.08), ("m4", 1.08), ("m6", 1.08), ("john", 1.08)]  # men, like the owner
OTHER = IMPOSTORS[0]
NO_LOCKOUT = tdsv.Policy(max_failures=0)
ONE_FILE = tdsv.Policy(max_failures=0, refuse_replayed_calls=False)
DIGIT_TEXTS = ["0 1 2 3 4", "56789", "9 7 5 3 1", "8 6 4 2 0"]
FORMAT_1 = Path(__file__).parent / "fixtures/format-1"


@cache
def say(take, text=PHRASE, voice=OWNER):
    """Takes 0 to 6 differ in pace and melody, so that none is a copy of another."""
    pitch, intonation = [(47, 50), (56, 25), (51, 75), (43, 60), (59, 40), (40, 85), (53, 20)][take]
    speech = speak(" ".join(normalise(text)), voice[0], 130 + 11 * take, pitch, intonation)
    samples = np.pad(soxr.resample(speech, 8000 * voice[1], 8000), 2000)
    return np.float32(0.4 * samples + np.random.default_rng(take).normal(0, 3e-4, len(samples)))


def takes(text=PHRASE, voice=OWNER):
    return [say(take, text, voice) for take in (0, 2, 4)]


def wav(directory, samples, name="take.wav", rate=8000, **coding):
    soundfile.write(directory / name, soxr.resample(samples, 8000, rate), rate, **coding)
    return directory / name


def enrolled(path, policy=None, **options):
    voices = tdsv.Voices(path, policy=policy, **options)
    voices.enrol("ann", takes(), PHRASE, rate=8000)
    return voices


def enrol_prompted(voices, name="bo"):
    digits = [say(number, text) for number, text in enumerate(DIGIT_TEXTS)]
    return voices.enrol(name, digits, DIGIT_TEXTS, prompted=True, rate=8000)


def format_1_store(directory, policy=None):
    """A copy of the store that release 0.1.0 made."""
    directory = tempfile.mkdtemp(dir=directory)
    return tdsv.Voices(shutil.copy(FORMAT_1 / "store.db", directory), policy=policy or tdsv.Policy(0.1))


def failures(voices):
    return {speaker.name: speaker.failures for speaker in voices.speakers()}


@contextlib.contextmanager
def refused(code, match=None):
    with pytest.raises(tdsv.TdsvError, match=match) as raised:
        yield raised
    assert raised.value.code == code, raised.value


def command(*words):
    """The exit status, output and errors of `tdsv`, run in this process."""
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(io.StringIO()) as errors:
        status = run(list(map(str, words)))
    return status, output.getvalue(), errors.getvalue()
