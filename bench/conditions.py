"""What lines and callers add to a phrase, simulated: the rows of the scorecard."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import soundfile
import soxr
import yaml
from numpy.random import Generator
from scipy import signal
from timing import ROOT

from tdsv.audio import RATE
from tdsv.audio.decode import read_audio
from tdsv.audio.telephone import Handset

Change = Callable[[np.ndarray, Generator], np.ndarray]
Sound = Callable[[Generator], np.ndarray]
Noise = Callable[[int, Generator], np.ndarray]  # so many samples

PHONES = [Handset(**each) for each in yaml.safe_load((ROOT / "conf/phones.yaml").read_text())["phones"].values()]
_KEYS = dict(zip("123456789*0#", product((697, 770, 852, 941), (1209, 1336, 1477)), strict=True))
_QUIET_LINE = 6e-4


def unchanged(samples: np.ndarray, rng: Generator) -> np.ndarray:
    return samples


@dataclass(frozen=True)
class Condition:
    enrolment: Change = unchanged
    test: Change = unchanged
    words: int | None = None  # if fewer than the corpus's phrases have
    streamed: bool = False
    alone: bool = False  # otherwise half the speakers share a store


def on_both(change: Change) -> Condition:
    return Condition(change, change)


def familiar(corpora: Path) -> dict[str, Condition]:
    """The conditions with which the defaults were tuned."""
    cafe = added(recorded(corpora, "coffee-shop"), 12)
    return {
        "clean": Condition(),
        "alone-in-store": Condition(alone=True),
        "two-words": Condition(words=2),
        "one-word": Condition(words=1),
        "beep-both": on_both(before(tone([1000], 0.4, 0.18), pause(0.5))),
        "beep-test": Condition(test=before(tone([1000], 0.4, 0.18), pause(0.5))),
        "hash-key-both": on_both(after(pause(0.4), tone(_KEYS["#"], 0.15, 0.2), pause(0.1))),
        "keys-test": Condition(test=before(*[any_key("123456789", 0.12, 0.2), pause(0.15)] * 4)),
        "said-twice": Condition(test=said_twice(0.8)),
        "stream-false-start": Condition(test=false_start(0.125, 0.45, 1.6), streamed=True),
        "buzz-both": on_both(added(buzz(60, range(1, 50, 2)), 12)),
        "white-both": on_both(added(lambda count, rng: rng.normal(size=count), 12)),
        "cafe-both": on_both(cafe),
        "cafe-test": Condition(test=cafe),
        "muffled-both": on_both(filtered(signal.butter(8, 2000, fs=RATE, output="sos"))),
    }


def unfamiliar(corpora: Path) -> dict[str, Condition]:
    """The same kinds, with tones, noises and filters that played no part in training or tuning."""
    microphones = [read_audio(path) for path in sorted((corpora / "microphones").glob("*.wav"))]
    city = added(recorded(corpora, "city"), 10)
    conditions = {
        "clean": Condition(),
        "two-words": Condition(words=2),
        "one-word": Condition(words=1),
        "two-beeps-both": on_both(before(tone([620], 0.2, 0.1), tone([1400], 0.25, 0.1), pause(0.2))),
        "star-key-both": on_both(after(pause(0.2), tone(_KEYS["*"], 0.3, 0.12))),
        "keys-test": Condition(test=before(*[any_key("1234567890*#", 0.08, 0.3), pause(0.07)] * 6)),
        "ringback-test": Condition(test=before(tone([440, 480], 2, 0.08), pause(0.6))),
        "jingle-both": on_both(before(*map(chime, (392, 523, 659, 587, 784)), pause(0.3))),
        "said-twice": Condition(test=said_twice(0.4)),
        "stream-false-start": Condition(test=false_start(0, 0.6, 1), streamed=True),
        "buzz-both": on_both(added(buzz(50, range(1, 60)), 15)),
        "city-both": on_both(city),
        "train-both": on_both(added(recorded(corpora, "train"), 12)),
        "rain-both": on_both(added(recorded(corpora, "rain"), 15)),
        "wind-both": on_both(added(recorded(corpora, "wind"), 10)),
        "city-test": Condition(test=city),
        "boat-test": Condition(test=added(recorded(corpora, "boat"), 12)),
        "narrow-both": on_both(filtered(signal.cheby1(4, 2, [500, 2500], "bandpass", fs=RATE, output="sos"))),
        "thin-test": Condition(test=filtered(signal.ellip(3, 1, 40, 600, "highpass", fs=RATE, output="sos"))),
        "echo-both": on_both(through_any([np.r_[1, np.zeros(1700), 0.5]])),
    }
    if microphones:
        conditions["microphone-both"] = on_both(through_any(microphones[:1]))
        conditions["microphone-test"] = Condition(test=through_any(microphones))
    return conditions


def pause(seconds: float) -> Sound:
    return lambda rng: rng.normal(0, _QUIET_LINE, int(seconds * RATE))


def tone(hertz: Sequence[float], seconds: float, peak: float) -> Sound:
    return lambda rng: pause(seconds)(rng) + peak * _sines(hertz, int(seconds * RATE), rng).sum(axis=0)


def any_key(keys: str, seconds: float, peak: float) -> Sound:
    return lambda rng: tone(_KEYS[keys[rng.integers(len(keys))]], seconds, peak)(rng)


def chime(hertz: float) -> Sound:
    """A note with overtones, dying away."""
    count, overtones = RATE // 4, np.arange(1, 5)
    envelope = 0.15 * np.exp(-10 * np.arange(count) / RATE)
    return lambda rng: envelope * ((1 / overtones) @ _sines([hertz * n for n in overtones], count, rng))


def _sines(hertz: Sequence[float], count: int, rng: Generator) -> np.ndarray:
    """[len(hertz), count], at random phases."""
    return np.sin(2 * np.pi * (np.outer(hertz, np.arange(count) / RATE) + rng.random((len(hertz), 1))))


def before(*sounds: Sound) -> Change:
    return lambda samples, rng: np.concatenate([*(sound(rng) for sound in sounds), samples])


def after(*sounds: Sound) -> Change:
    return lambda samples, rng: np.concatenate([samples, *(sound(rng) for sound in sounds)])


def said_twice(gap: float) -> Change:
    return lambda samples, rng: np.concatenate([samples, pause(gap)(rng), samples])


def false_start(start: float, end: float, gap: float) -> Change:
    """The phrase from `start` to `end` seconds, a gap, then all of it and an open line."""

    def change(samples: np.ndarray, rng: Generator) -> np.ndarray:
        broken_off = samples[int(start * RATE) : int(end * RATE)]
        return np.concatenate([pause(0.2)(rng), broken_off, pause(gap)(rng), samples, pause(2)(rng)])

    return change


def added(noise: Noise, snr_db: float) -> Change:
    def change(samples: np.ndarray, rng: Generator) -> np.ndarray:
        drawn = noise(len(samples), rng)
        return samples + drawn * (samples.std() / drawn.std() / 10 ** (snr_db / 20))

    return change


def looped(loop: np.ndarray) -> Noise:
    return lambda count, rng: loop[(rng.integers(len(loop)) + np.arange(count)) % len(loop)]


def recorded(corpora: Path, name: str) -> Noise:
    samples, rate = soundfile.read(corpora / "noise" / f"{name}.flac", always_2d=True)  # too long for read_audio
    return looped(soxr.resample(samples.mean(axis=1), rate, RATE))


def buzz(mains_hz: int, harmonics: range) -> Noise:
    one_second = np.arange(RATE) / RATE
    return looped(np.sum([np.sin(2 * np.pi * mains_hz * n * one_second) / np.sqrt(n) for n in harmonics], axis=0))


def filtered(sections: np.ndarray) -> Change:
    return lambda samples, rng: signal.sosfilt(sections, samples)


def through_any(impulse_responses: Sequence[np.ndarray]) -> Change:
    def change(samples: np.ndarray, rng: Generator) -> np.ndarray:
        response = impulse_responses[int(rng.integers(len(impulse_responses)))]
        heard = signal.fftconvolve(samples, response)[: len(samples)]
        return heard * (samples.std() / heard.std())

    return change
