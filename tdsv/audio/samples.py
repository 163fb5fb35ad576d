"""Arrays of samples: their scale, and which of their channels holds the speaker."""

import numpy as np

from tdsv.errors import TdsvError, Unscorable

_INT16_STEP = np.float32(1 / 32768)
_INTEGER_SCALES = (2.0**15, 2.0**23, 2.0**31, 2.0**63)
_FLOAT_HEADROOM, _INTEGER_HEADROOM = 16, 2  # a gain or a filter may take samples this far past their scale

# Shares of the loudest channel's power, under which another channel adds nothing of its own.
_CODEC_NOISE = 0.02  # at the same moment
_IDLE_LINE = 0.01  # on average, if the other channel is steady
_INAUDIBLE = 1e-5  # at its loudest
_STEADY_RANGE = 6.0  # hiss and hum stay within this many times the power of their quieter blocks
_CLICK_BLOCKS = 4


def as_samples(values: object) -> np.ndarray:
    """An array or a list as (samples,) or (samples, channels)."""
    try:
        samples = np.asarray(values)
    except ValueError:
        raise TdsvError("must be numbers in rows of one length") from None
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise TdsvError(f"must be numbers in one or two dimensions, not {samples.dtype} of shape {samples.shape}")
    if samples.ndim == 2 and samples.shape[1] > max(len(samples), 2):
        raise TdsvError(f"has shape {samples.shape}; transpose it to (samples, channels)")
    return samples


def scaled(samples: np.ndarray) -> np.ndarray:
    """As float32 in ±1."""
    signal = centred(samples)
    if samples.dtype == np.int16:
        signal *= _INT16_STEP
    else:
        signal /= np.float32(full_scale(samples.dtype, peak_of(signal)))
    return signal


def centred(samples: np.ndarray) -> np.ndarray:
    """A float32 copy in which silence is zero."""
    signal = samples.astype(np.float32)
    if samples.dtype.kind == "u":
        signal -= 2.0 ** (8 * samples.itemsize - 1)
    return signal


def peak_of(signal: np.ndarray) -> float:
    peak = float(np.abs(signal).max(initial=0))
    if not np.isfinite(peak):
        raise Unscorable("holds NaN or infinite samples")
    return peak


def full_scale(dtype: np.dtype, peak: float) -> float:
    """The value that stands for 1. Floats and wide integers often hold narrower samples, so the peak decides."""
    if dtype.itemsize == 1:
        return 128.0
    if dtype.kind == "f" and peak <= _FLOAT_HEADROOM:
        return max(1.0, peak)
    for scale in _INTEGER_SCALES:
        if peak <= _INTEGER_HEADROOM * scale:
            return max(scale, peak)
    return peak


def live_channel(signal: np.ndarray, rate: float) -> np.ndarray:
    """The loudest of (samples, channels), provided that each other channel is idle or a copy of it at some gain."""
    channels = np.ascontiguousarray(signal.T)
    loudest = channels.var(axis=1).argmax()
    block = min(round(rate / 50), len(signal))
    for other in np.delete(channels, loudest, axis=0):
        if _is_another_side(other, channels[loudest], block):
            raise Unscorable(
                f"has {len(channels)} channels that differ, perhaps the two sides of a call; "
                "name the speaker's channel, counted from 0"
            )
    return channels[loudest]


def _is_another_side(other: np.ndarray, loudest: np.ndarray, block: int) -> bool:
    loudest = loudest - loudest.mean()
    gain = np.dot(other, loudest) / (np.dot(loudest, loudest) + 1e-20)
    own = _block_powers(other - gain * loudest, block)
    reference = _block_powers(loudest, block)
    idle = min(_STEADY_RANGE * np.quantile(own, 0.2), _IDLE_LINE * reference.mean())
    unexplained = own > _CODEC_NOISE * reference + idle + _INAUDIBLE * reference.max()
    return bool(unexplained.sum() > min(_CLICK_BLOCKS, len(own) // 10))


def _block_powers(signal: np.ndarray, block: int) -> np.ndarray:
    return signal[: len(signal) // block * block].reshape(-1, block).var(axis=1)
