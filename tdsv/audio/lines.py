"""Random rooms, noises and faulty lines, for training and calibration. All are generated: none is a recording."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from tdsv.audio import RATE
from tdsv.audio.levels import active_level

_HERTZ = np.linspace(0, RATE / 2, 257)
_NOISES = ("steady", "gusty", "babble", "buzz", "whistle")


@dataclass(frozen=True, eq=False)
class Line:
    """What every recording made in one place over one line has in common."""

    gain: np.ndarray  # at _HERTZ
    room: np.ndarray  # an impulse response
    noise: str | None  # one of _NOISES
    noise_gain: np.ndarray  # at _HERTZ
    partials_hz: np.ndarray  # of a buzz or a whistle
    snr_db: float
    drive: float  # how hard an amplifier is overloaded; 0 is not at all

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Line":
        gain = _random_filter(rng)
        noise = str(rng.choice(_NOISES, p=[0.35, 0.2, 0.2, 0.15, 0.1])) if rng.random() < 0.65 else None
        tilt_db = rng.uniform(-20, 3) * np.log10(np.maximum(_HERTZ, 100))
        noise_gain = 10 ** ((tilt_db + _ripple_db(rng, 8)) / 20)
        if noise == "babble":
            noise_gain = 10 ** (_ripple_db(rng, 5) / 20)
        if rng.random() < 0.4:  # the noise is in the room, and so passes through the line
            noise_gain = noise_gain * gain
        mains = rng.uniform(45, 130)
        partials = np.arange(mains, 3900, mains * rng.integers(1, 3))
        if noise == "whistle":
            partials = rng.uniform(200, 3600, rng.integers(1, 4))
        drive = rng.uniform(0.15, 2) if rng.random() < 0.12 else 0
        return cls(gain, _random_room(rng), noise, noise_gain, partials, rng.uniform(8, 28), drive)

    def transmit(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`samples` as they arrive, in 16 bits at their own level. Each call draws another stretch of the noise."""
        received = _filtered(samples, self.gain, self.room)
        if self.drive:
            received = np.tanh(received * (self.drive / active_level(received)))
        level = active_level(received)
        if self.noise:
            noise = _filtered(self._noise(samples, rng), self.noise_gain, np.ones(1))
            received += noise * (level * 10 ** (-self.snr_db / 20) / (noise.std() + 1e-12))
        received *= min(active_level(samples) / level, 0.98 / (np.abs(received).max() + 1e-12))
        return (np.round(received * 32768) / 32768).astype(np.float32)

    def _noise(self, speech: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        time = np.arange(len(speech))
        if self.noise in ("buzz", "whistle"):
            size = scipy.fft.next_fast_len(len(speech), real=True)
            spectrum = np.zeros(size // 2 + 1, complex)
            phases = 2j * np.pi * rng.random(len(self.partials_hz))
            spectrum[np.round(self.partials_hz * size / RATE).astype(int)] = np.exp(phases)
            return scipy.fft.irfft(spectrum, size)[: len(speech)]
        if self.noise == "babble":  # backwards and at other speeds, the speech is other voices saying nothing
            places = [(rng.integers(len(speech)) - time * rng.uniform(0.7, 1.4)) % len(speech) for _ in range(6)]
            return np.sum([np.interp(place, time, speech) for place in places], axis=0)
        noise = rng.standard_normal(len(speech))
        if self.noise == "gusty":
            knots = np.arange(0, len(speech), rng.integers(400, 4000))
            noise *= 10 ** (np.interp(time, knots, rng.normal(0, 4, len(knots))) / 20)
        return noise


def _ripple_db(rng: np.random.Generator, most: float) -> np.ndarray:
    knots = rng.normal(0, rng.uniform(0, most), rng.integers(3, 16))
    return np.interp(_HERTZ, np.linspace(0, RATE / 2, len(knots)), knots)


def _random_filter(rng: np.random.Generator) -> np.ndarray:
    """A rippled response, which may have lost its top, its bottom or a band between."""
    gain, warped = 10 ** (_ripple_db(rng, 6) / 20), np.tan(np.pi * _HERTZ.clip(1, RATE / 2 - 1) / RATE)

    def low_pass(edge_hz: float) -> np.ndarray:
        return 1 / (1 + (warped / np.tan(np.pi * edge_hz / RATE)) ** (2 * rng.integers(2, 11)))

    if rng.random() < 0.3:
        gain *= np.sqrt(low_pass(rng.uniform(1400, 3400)))
    if rng.random() < 0.25:
        gain *= np.sqrt(1 - low_pass(rng.uniform(200, 900)))
    if rng.random() < 0.1:
        gain *= 10 ** (
            -rng.uniform(0.7, 2.5) * np.exp(-(((_HERTZ - rng.uniform(600, 3000)) / rng.uniform(100, 500)) ** 4))
        )
    return gain


def _random_room(rng: np.random.Generator) -> np.ndarray:
    """Mostly no room at all; else reverberation, or a line's single echo."""
    draw = rng.random()
    if draw > 0.3:
        return np.ones(1)
    length = int(rng.uniform(0.1, 0.9) * RATE)  # the time that it takes to fall by 60 dB
    tail = rng.standard_normal(length) * 10 ** (-3 * np.arange(length) / length)
    if draw < 0.08:
        return np.r_[1, np.zeros(length // 3), rng.uniform(0.1, 0.7)]
    return np.r_[1, tail / np.linalg.norm(tail) * 10 ** (rng.uniform(-12, 14) / 20)]


def _filtered(samples: np.ndarray, gain: np.ndarray, room: np.ndarray) -> np.ndarray:
    size = scipy.fft.next_fast_len(len(samples) + len(room) + 512, real=True)
    transfer = np.interp(scipy.fft.rfftfreq(size, 1 / RATE), _HERTZ, gain)
    if len(room) > 1:
        transfer = transfer * scipy.fft.rfft(room, size)
    return scipy.fft.irfft(scipy.fft.rfft(samples.astype(np.float32), size) * transfer, size)[: len(samples)]
