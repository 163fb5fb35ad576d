"""Files and arrays of any rate and coding, as mono float32 in ±1 at 8 kHz."""

import io
import os
from collections.abc import Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np

from tdsv.audio import RATE, g711
from tdsv.audio.containers import Sound, open_sound, read_to_end
from tdsv.audio.faults import too_long
from tdsv.audio.samples import as_samples, live_channel, scaled
from tdsv.errors import InputError, TdsvError, Unscorable

Audio = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO | np.ndarray | Sequence[float]

MAX_SECONDS = 120.0
_MAX_RECORDING_SECONDS = 4 * 3600  # of a recording that segments are cut from
_OVERSHOOT_SECONDS = 0.5  # Kaldi's extract-segments forgives as much past a recording's end
_LOWEST_RATE, _HIGHEST_RATE = 4000, 384_000


def load_audio(audio: Audio, rate: float | None, channel: int | None, max_seconds: float) -> np.ndarray:
    """A caller's audio: the path of a file or pipe, a file's bytes, a binary file object, or samples at `rate` Hz.

    A fault in the audio raises Unscorable. A mistake in the arguments raises a plain TdsvError.
    """
    _check_arguments(rate, channel)
    name = _file_name(audio)
    subject = f"{name}:" if name else "the audio"
    try:
        return _segment(_open(audio, name, rate, max_seconds), max_seconds, 0, None, channel)
    except TdsvError as error:
        raise type(error)(f"{subject} {error}") from None
    except OSError as error:
        raise Unscorable(f"{subject} cannot be read ({error.strerror or error})") from None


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
    sound = open_sound(source, _MAX_RECORDING_SECONDS if start or end is not None else max_seconds)
    return _segment(sound, max_seconds, start, end, channel)


def to_telephone_rate(samples: np.ndarray, rate: int, max_seconds: float = MAX_SECONDS) -> np.ndarray:
    """Integer or floating-point `samples`, of shape (samples,) or (samples, channels), taken at `rate` Hz."""
    return load_audio(samples, rate, None, max_seconds)


def ulaw_to_float(data: bytes) -> np.ndarray:
    """G.711 µ-law bytes as float32 in ±1."""
    return scaled(g711.expand(data, "ulaw"))


def _check_arguments(rate: float | None, channel: int | None) -> None:
    if rate is not None and not (isinstance(rate, Real) and _LOWEST_RATE <= float(rate) <= _HIGHEST_RATE):
        raise TdsvError(f"the sample rate is a number from {_LOWEST_RATE} to {_HIGHEST_RATE} Hz, not {rate!r}")
    if channel is not None and not (isinstance(channel, Integral) and channel >= 0):
        raise TdsvError(f"the channel is a whole number, counted from 0, not {channel!r}")


def _file_name(audio: Audio) -> str:
    if isinstance(audio, str | os.PathLike):
        return os.fsdecode(audio)
    name = getattr(audio, "name", "")
    return name if isinstance(name, str) else ""


def _open(audio: Audio, name: str, rate: float | None, max_seconds: float) -> Sound:
    if isinstance(audio, str | os.PathLike):
        if "\0" in name:
            raise TdsvError("is not a path; give a file's contents as bytes")
        return open_sound(Path(name), max_seconds)
    if isinstance(audio, bytes | bytearray) or (isinstance(audio, memoryview) and audio.itemsize == 1):
        return open_sound(bytes(audio), max_seconds)
    if hasattr(audio, "read"):
        if isinstance(audio, io.IOBase) and (audio.closed or not audio.readable() or isinstance(audio, io.TextIOBase)):
            raise TdsvError("must be open for reading bytes, as with mode 'rb'")
        return open_sound(read_to_end(cast(BinaryIO, audio), max_seconds), max_seconds, name)
    if not hasattr(audio, "__len__"):
        raise TdsvError(f"must be a path, a file's bytes, a binary file or samples, not {type(audio).__name__}")
    samples = as_samples(audio)
    if rate is None:
        raise TdsvError("is an array or list, so give its sample rate, as in rate=8000")
    return Sound(float(rate), len(samples) if samples.size else 0, lambda first, last: samples[first:last])


def _segment(sound: Sound, max_seconds: float, start: float, end: float | None, channel: int | None) -> np.ndarray:
    rate, frames, read = sound
    if not _LOWEST_RATE <= rate <= _HIGHEST_RATE:
        raise Unscorable(f"has a sample rate of {rate} Hz; {_LOWEST_RATE} to {_HIGHEST_RATE} Hz are read")
    first = round(start * rate)
    last = frames if end is None else round(end * rate)
    if frames and (first >= frames or last > frames + _OVERSHOOT_SECONDS * rate):
        raise Unscorable(
            f"ends at {frames / rate:.2f} s, before the segment from {start:g} s to {last / rate:g} s does"
        )
    last = min(last, frames)
    if last <= first:
        raise Unscorable("holds no samples")
    if last - first > max_seconds * rate:
        raise too_long(max_seconds)
    signal = _mono(read(first, last), rate, channel)
    if rate == RATE:
        return signal
    import soxr

    return soxr.resample(signal, rate, RATE).clip(-1, 1)


def _mono(samples: np.ndarray, rate: float, channel: int | None) -> np.ndarray:
    if samples.ndim == 1 and not channel:
        return scaled(samples)
    samples = samples.reshape(len(samples), -1)
    channels = samples.shape[1]
    if channel is None and channels > 1:
        return live_channel(scaled(samples), rate)
    if channel and not 0 <= channel < channels:
        raise TdsvError(f"has no channel {channel}: it has {channels}, counted from 0")
    return scaled(samples[:, channel or 0])
