"""The telephone simulator: room noise, handset, line level, line noise and codec, in the order a call meets them."""

import io
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
import soundfile
from pydantic import BaseModel, ConfigDict, Field, model_validator

from tdsv.audio import RATE
from tdsv.audio.decode import read_audio
from tdsv.audio.levels import active_level

GENERATED_NOISES = {"white": 0.0, "pink": 1.0, "brown": 2.0}  # power falls as 1 / frequency ** value
_CODECS = {"ulaw": "ULAW", "alaw": "ALAW", "gsm": "GSM610"}
_LINE_LEVEL = 0.05  # RMS of active speech, 26 dB under full scale as on a telephone line
_FILTER_TAIL = 512
_WANDER_SAMPLES = RATE // 2  # between the levels that a wandering line passes through


class Handset(BaseModel):
    """One simulated telephone and the place it is used in."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    response_db: tuple[float, ...] = ()  # gains at even steps from 0 Hz to 4 kHz, joined smoothly
    impulse_response: Path | None = None
    band: tuple[float, float] | None = (300.0, 3400.0)
    carbon: float = Field(default=0.0, ge=0, le=1)
    codec: Literal["none", "ulaw", "alaw", "gsm"] = "ulaw"
    noise: str | None = None  # one of GENERATED_NOISES, or a recording
    snr_db: float | None = None
    level_db: float = Field(default=0.0, ge=-60, le=20)  # of the line, against the usual level
    wander_db: float = Field(default=0.0, ge=0, le=20)  # the deviation of that level within an utterance
    line_noise: str | None = None  # as `noise`, but added after the handset, which does not colour it
    line_snr_db: float | None = None  # under speech at the usual level, so a quiet line is also a noisy one

    @model_validator(mode="after")
    def _check(self) -> "Handset":
        if (self.noise is None) != (self.snr_db is None):
            raise ValueError("give noise and snr_db together")
        if (self.line_noise is None) != (self.line_snr_db is None):
            raise ValueError("give line_noise and line_snr_db together")
        if self.band and not 0 < self.band[0] < self.band[1] <= RATE / 2:
            raise ValueError(f"band must be a low and a high edge between 0 and {RATE // 2} Hz")
        return self

    def scaled(self, scale: float) -> "Handset":
        """The same phone with `scale` times the decibels of its response."""
        return self.model_copy(update={"response_db": tuple(scale * gain for gain in self.response_db)})

    def gain_db(self, frequencies: np.ndarray) -> np.ndarray:
        """The linear part of the channel, handset and band together, at `frequencies` in Hz."""
        gain = np.abs(_transfer(self.response_db, self.impulse_response, self.band, 2048))
        return np.interp(frequencies, np.fft.rfftfreq(2048, 1 / RATE), 20 * np.log10(gain + 1e-9))


def transmit(samples: np.ndarray, phone: Handset, rng: np.random.Generator) -> np.ndarray:
    """`samples` as they arrive through `phone`: as many, and not delayed. Noise and wander draw on `rng`."""
    if not samples.any():
        return samples.astype(np.float32)
    signal = samples.astype(np.float32)
    if phone.carbon:
        signal = _carbon(signal, phone.carbon)
    received = _filtered(signal, phone)
    level = active_level(received)
    if phone.noise is not None and phone.snr_db is not None:
        # The ratio is set after the handset, so that every phone is heard at the stated SNR.
        noise = _filtered(_noise(phone.noise, len(samples), rng), phone)
        received += noise * (level * 10 ** (-phone.snr_db / 20) / (_rms(noise) + 1e-12))
    received *= min(_LINE_LEVEL / level, 0.98 / np.abs(received).max())
    received = _over_line(received, phone, rng)
    return received if phone.codec == "none" else _coded(received, _CODECS[phone.codec])


def _over_line(samples: np.ndarray, phone: Handset, rng: np.random.Generator) -> np.ndarray:
    level_db = np.full(len(samples), phone.level_db)
    if phone.wander_db:
        knots = np.arange(0, len(samples) + _WANDER_SAMPLES, _WANDER_SAMPLES)
        level_db += np.interp(np.arange(len(samples)), knots, rng.normal(0, phone.wander_db, len(knots)))
    if level_db.any():
        samples = samples * (10 ** (level_db / 20)).astype(np.float32)
    if phone.line_noise is not None and phone.line_snr_db is not None:
        noise = _noise(phone.line_noise, len(samples), rng)
        samples = samples + noise * (_LINE_LEVEL * 10 ** (-phone.line_snr_db / 20) / (_rms(noise) + 1e-12))
    return samples.clip(-1, 32767 / 32768)


def random_handset(rng: np.random.Generator) -> Handset:
    """A phone drawn for training. It shares no response or noise recording with the phones in conf/."""
    noisy = rng.random() < 0.7
    return Handset(
        response_db=tuple(rng.normal(0, rng.uniform(2, 8), rng.integers(4, 14))),
        band=(rng.uniform(80, 400), rng.uniform(3200, 3900)),
        carbon=rng.uniform(0, 0.6) if rng.random() < 0.3 else 0.0,
        codec="gsm" if rng.random() < 0.4 else "ulaw",
        noise=str(rng.choice(list(GENERATED_NOISES))) if noisy else None,
        snr_db=rng.uniform(6, 30) if noisy else None,
    )


def _rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


def _carbon(samples: np.ndarray, strength: float) -> np.ndarray:
    """Carbon granules saturate, and sooner when pressed than when released: odd and even harmonics."""
    drive = np.tanh(samples * (strength / active_level(samples)))
    return drive + 0.3 * strength * drive * drive


def _fft_size(length: int) -> int:
    return -(-length // 2048) * 2048


def _filtered(samples: np.ndarray, phone: Handset) -> np.ndarray:
    tail = len(_recording(phone.impulse_response)) if phone.impulse_response else 0
    size = _fft_size(len(samples) + tail + _FILTER_TAIL)
    transfer = _transfer(phone.response_db, phone.impulse_response, phone.band, size)
    return np.fft.irfft(np.fft.rfft(samples, size) * transfer, size)[: len(samples)]


@lru_cache(maxsize=64)
def _transfer(
    response_db: tuple[float, ...], impulse_response: Path | None, band: tuple[float, float] | None, size: int
) -> np.ndarray:
    frequencies = np.fft.rfftfreq(size, 1 / RATE)
    transfer = np.ones(len(frequencies), np.complex128)
    if response_db:
        position = frequencies / (RATE / 2) * (len(response_db) - 1)
        eased = np.floor(position) + np.sin(position % 1 * np.pi / 2) ** 2
        transfer *= 10 ** (np.interp(eased, np.arange(len(response_db)), response_db) / 20)
    if impulse_response:
        impulse = _recording(impulse_response)
        folded = np.pad(impulse, (0, -len(impulse) % size)).reshape(-1, size).sum(axis=0)
        transfer *= np.fft.rfft(np.roll(folded, -int(np.abs(impulse).argmax())))
    if band:
        transfer /= np.sqrt((1 + (band[0] / np.maximum(frequencies, 1)) ** 8) * (1 + (frequencies / band[1]) ** 32))
    return transfer.astype(np.complex64)


@lru_cache(maxsize=64)
def _recording(path: Path) -> np.ndarray:
    return read_audio(path, max_seconds=3600)


def _noise(kind: str, length: int, rng: np.random.Generator) -> np.ndarray:
    if kind not in GENERATED_NOISES:
        recording = _recording(Path(kind))
        return recording.take(np.arange(length) + rng.integers(len(recording)), mode="wrap")
    size = _fft_size(length)
    slope = np.maximum(np.fft.rfftfreq(size, 1 / RATE), 50).astype(np.float32) ** (-GENERATED_NOISES[kind] / 2)
    return np.fft.irfft(rng.standard_normal(2 * len(slope), np.float32).view(np.complex64) * slope, size)[:length]


def _coded(samples: np.ndarray, subtype: str) -> np.ndarray:
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE, subtype, format="WAV")
    buffer.seek(0)
    return soundfile.read(buffer, len(samples), dtype="float32")[0]
