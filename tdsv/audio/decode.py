"""Files and arrays of any rate and coding, as mono float32 in ±1 at 8 kHz."""

from pathlib import Path

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.containers import open_sound, too_long, ulaw_to_float
from tdsv.errors import InputError, TdsvError

__all__ = ["decode_audio", "read_audio", "to_telephone_rate", "ulaw_to_float"]

MAX_SECONDS = 120.0
_MAX_RECORDING_SECONDS = 4 * 3600  # of a recording that segments are cut from
_OVERSHOOT_SECONDS = 0.5  # Kaldi's extract-segments forgives as much past a recording's end
_SAME_CHANNELS = 1e-3  # lossy codecs leave identical channels different by up to this share of their power
_RATES = range(4000, 384_001)
_INT16_STEP = np.float32(1 / 32768)


def read_audio(
    path: Path,
    max_seconds: float = MAX_SECONDS,
    *,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
) -> np.ndarray:
    """A file's audio from `start` to `end` seconds. Channels that differ need `channel`, counted from 0."""
    try:
        return decode_audio(path, max_seconds, start=start, end=end, channel=channel)
    except TdsvError as error:
        raise InputError(path, str(error)) from None
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})") from None


def decode_audio(
    source: Path | bytes,
    max_seconds: float = MAX_SECONDS,
    *,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
) -> np.ndarray:
    """As `read_audio`, for a file's bytes too. The error gives the cause, and the caller names the source."""
    rate, frames, read = open_sound(source, _MAX_RECORDING_SECONDS if start or end is not None else max_seconds)
    _check_rate(rate)
    first, last = round(start * rate), frames if end is None else round(end * rate)
    if frames and (first >= frames or last > frames + _OVERSHOOT_SECONDS * rate):
        raise TdsvError(f"ends at {frames / rate:.2f} s, before the segment from {start:g} s to {last / rate:g} s does")
    last = min(last, frames)
    _check_length(last - first, rate, max_seconds)
    return _converted(read(first, last), rate, channel)


def to_telephone_rate(samples: np.ndarray, rate: int, max_seconds: float = MAX_SECONDS) -> np.ndarray:
    """Integer or floating-point `samples`, of shape (samples,) or (samples, channels), taken at `rate` Hz."""
    samples = np.asarray(samples)
    try:
        if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
            raise TdsvError(f"must be numbers in one or two dimensions, not {samples.dtype} of shape {samples.shape}")
        if samples.ndim == 2 and samples.shape[1] > max(len(samples), 2):
            raise TdsvError(f"has shape {samples.shape}; transpose it to (samples, channels)")
        _check_rate(rate)
        _check_length(len(samples) if samples.size else 0, rate, max_seconds)
        return _converted(samples, rate, None)
    except TdsvError as error:
        raise TdsvError(f"the audio {error}") from None


def _check_rate(rate: int) -> None:
    if rate not in _RATES:
        raise TdsvError(f"has a sample rate of {rate} Hz; {_RATES[0]} to {_RATES[-1]} Hz are read")


def _check_length(frames: int, rate: int, max_seconds: float) -> None:
    if frames <= 0:
        raise TdsvError("holds no samples")
    if frames > max_seconds * rate:
        raise too_long(max_seconds)


def _converted(samples: np.ndarray, rate: int, channel: int | None) -> np.ndarray:
    if channel is not None:
        samples = samples.reshape(len(samples), -1)
        if not 0 <= channel < samples.shape[1]:
            raise TdsvError(f"has no channel {channel}: it has {samples.shape[1]}, counted from 0")
        samples = samples[:, channel]
    signal = _scaled(samples)
    if signal.ndim == 2:
        mean = signal.mean(axis=1)
        if np.square(signal - mean[:, None]).mean() > _SAME_CHANNELS * np.square(signal).mean():
            raise TdsvError(
                f"has {signal.shape[1]} channels that differ, perhaps the two sides of a call; "
                "keep only the speaker's channel"
            )
        signal = mean
    if rate == RATE:
        return signal
    import soxr

    return soxr.resample(signal, rate, RATE).clip(-1, 1)


def _scaled(samples: np.ndarray) -> np.ndarray:
    signal = samples.astype(np.float32)
    if samples.dtype == np.int16:
        signal *= _INT16_STEP
        return signal
    if samples.dtype.kind == "u":
        signal -= 2.0 ** (8 * samples.itemsize - 1)
    peak = float(np.abs(signal).max())
    if not np.isfinite(peak):
        raise TdsvError("holds NaN or infinite samples")
    if samples.dtype.kind != "f":
        # Wide integers often hold narrower samples, as a list of Python ints does.
        widths = (8,) if samples.itemsize == 1 else (16, 24, 32, 64)
        signal /= next(2.0 ** (bits - 1) for bits in widths if peak <= 2.0 ** (bits - 1))
    elif peak > 1:
        signal /= peak
    return signal
