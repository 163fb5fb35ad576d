"""What a fingerprint keeps of each 10 ms: 32 signs, and a mask of those that can be trusted.

Stored fingerprints depend on every constant here, so a change needs a new version. Each version gives its bits at
several `speeds`: as they would have been before the audio was made that much faster.
"""

from functools import cache

import numpy as np
import scipy.fft

from tdsv.kernel import kernel

_STEP, _FFT_SIZE = 80, 512
_BIN_HZ = 8000 / _FFT_SIZE
_WINDOW = np.hamming(400).astype(np.float32)
_BITS = 32

_BAND_EDGES_HZ = np.geomspace(900 + 300, 900 + 3300, _BITS + 2) - 900
_FLOOR_FRAMES = 4
# A bit is trusted if these ratios of power are passed.
_BAND_OVER_FLOOR, _PAIR_OVER_FLOOR, _PAIR_OVER_MEAN, _LEAST_CHANGE = 4.0, 10.0, 0.02, 1.45
_FILTER_OVER_FLOOR, _LEAST_FILTERS, _QUIETEST_FRAME = 8.0, 8, 0.002  # for version 1


def band_bits(samples: np.ndarray, speeds: tuple[float, ...]) -> np.ndarray:
    """Version 2, [speeds, 2, frames]: whether a band gains on the next one over 20 ms.

    A filter or a gain leaves that alone. The mask leaves out what is weak, steady or near the band's own floor, which
    noise would change and which separate takes on one line would share.
    """
    spectra = _spectra(samples)
    edges = np.outer(speeds, _BAND_EDGES_HZ / _BIN_HZ) + 0.5
    return _band_bits(_cumulative_powers(spectra, int(edges.max()) + 1), edges)


def cepstral_bits(samples: np.ndarray, speeds: tuple[float, ...]) -> np.ndarray:
    """Version 1, [speeds, 2, frames]: whether each of 32 linear cepstra rises over 20 ms."""
    emphasised = np.append(np.float32(0), samples[1:] - np.float32(0.97) * samples[:-1])
    spectra = _spectra(emphasised)
    powers = (spectra.real**2 + spectra.imag**2) @ _triangles(speeds)
    powers += powers.mean(axis=(1, 2), keepdims=True) * 1e-5 + 1e-30
    levels = np.log(powers)
    # The stored bits are of all filters. Here a filter near its floor is left out, since it would only add chance.
    clear = powers > _FILTER_OVER_FLOOR * np.quantile(powers[:, ::2], 0.1, axis=1, keepdims=True).astype(np.float32)
    clear = clear[:, 2:] | clear[:, :-2]
    cosines = np.cos(np.outer(np.arange(40) + 0.5, np.arange(1, _BITS + 1)) * np.pi / 40).astype(np.float32)
    changes = ((levels[:, 2:] - levels[:, :-2]) * clear) @ cosines
    sizes = np.abs(changes)
    trusted = (sizes > sizes.mean(axis=2, keepdims=True)) & (clear.sum(axis=2, keepdims=True) >= _LEAST_FILTERS)
    total = powers.sum(axis=2, keepdims=True)
    loud = total > _QUIETEST_FRAME * total.max()
    return packed(changes * (trusted & loud[:, 1:-1]))


def packed(changes: np.ndarray) -> np.ndarray:
    """[..., frames, 32] as signs and masks [..., 2, frames], where a change of zero is masked."""
    flags = np.ascontiguousarray(np.stack([changes > 0, changes != 0], axis=-3))
    return np.packbits(flags, axis=-1, bitorder="little").view("<u4")[..., 0]


@cache
def _triangles(speeds: tuple[float, ...]) -> np.ndarray:
    """[speeds, bins, 40]."""
    bins = np.arange(_FFT_SIZE // 2 + 1) * _BIN_HZ
    edges = np.linspace(300, 3400, 42)
    filters = [[np.interp(bins / speed, edges[i : i + 3], [0, 1, 0]) for i in range(40)] for speed in speeds]
    return np.array(filters, np.float32).transpose(0, 2, 1).copy()


def _spectra(samples: np.ndarray) -> np.ndarray:
    return scipy.fft.rfft(_frames(samples, _WINDOW))


@kernel
def _frames(samples: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Eight at least, so that there is always something to compare."""
    frames = np.zeros((max(len(samples) // _STEP, 8), _FFT_SIZE), np.float32)
    padded = np.zeros(len(frames) * _STEP + len(window), np.float32)
    body = padded[(len(window) - _STEP) // 2 :]
    for i in range(len(samples)):
        body[i] = samples[i]
    for t in range(len(frames)):
        piece = padded[t * _STEP :]
        for i in range(len(window)):
            frames[t, i] = piece[i] * window[i]
    return frames


@kernel
def _cumulative_powers(spectra: np.ndarray, bins: int) -> np.ndarray:
    """[bins + 1, frames]: the power below each bin."""
    below = np.zeros((bins + 1, len(spectra)))
    for t in range(len(spectra)):
        total = 0.0
        for k in range(bins):
            total += spectra[t, k].real ** 2 + spectra[t, k].imag ** 2
            below[k + 1, t] = total
    return below


@kernel
def _band_bits(below: np.ndarray, edges: np.ndarray) -> np.ndarray:
    frames = below.shape[1]
    bits = np.zeros((len(edges), 2, frames - 2), np.uint32)
    powers = np.empty((_BITS + 1, frames), np.float32)
    for speed in range(len(edges)):
        for band in range(_BITS + 1):
            _power_between(below, edges[speed, band], edges[speed, band + 1], powers[band])
        weakest = _PAIR_OVER_MEAN * powers.sum() / powers.size
        for band in range(_BITS):
            _add_bit(powers[band], powers[band + 1], weakest, np.uint32(1 << band), bits[speed, 0], bits[speed, 1])
    return bits


@kernel
def _power_between(below: np.ndarray, low: float, high: float, out: np.ndarray) -> None:
    first, last = int(low), int(high)
    for t in range(len(out)):
        under = below[first, t] + (low - first) * (below[first + 1, t] - below[first, t])
        out[t] = below[last, t] + (high - last) * (below[last + 1, t] - below[last, t]) - under


@kernel
def _add_bit(
    lower: np.ndarray, upper: np.ndarray, weakest: float, bit: np.uint32, signs: np.ndarray, masks: np.ndarray
) -> None:
    lower_floor, upper_floor = _floor(lower), _floor(upper)
    least_lower, least_upper = np.float32(_BAND_OVER_FLOOR * lower_floor), np.float32(_BAND_OVER_FLOOR * upper_floor)
    least_pair = np.float32(max(_PAIR_OVER_FLOOR * (lower_floor + upper_floor), weakest))
    lower_after, upper_after = lower[2:], upper[2:]
    for t in range(len(signs)):
        gain, loss = lower_after[t] * upper[t], upper_after[t] * lower[t]
        trusted = max(gain, loss) > np.float32(_LEAST_CHANGE) * min(gain, loss)
        trusted &= min(lower[t], lower_after[t]) > least_lower
        trusted &= min(upper[t], upper_after[t]) > least_upper
        trusted &= min(lower[t] + upper[t], lower_after[t] + upper_after[t]) > least_pair
        signs[t] |= bit if trusted & (gain > loss) else np.uint32(0)
        masks[t] |= bit if trusted else np.uint32(0)


@kernel
def _floor(powers: np.ndarray) -> np.float32:
    least = np.float32(1e30)
    for start in range(2, len(powers) - _FLOOR_FRAMES - 1, _FLOOR_FRAMES):  # the frames at the ends are part padding
        total = np.float32(0)
        for i in range(_FLOOR_FRAMES):
            total += powers[start + i]
        least = min(least, total)
    return least / _FLOOR_FRAMES
