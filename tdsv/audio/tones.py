"""Telling tones and held notes from speech, by their spectra alone."""

import numpy as np
import scipy.fft

from tdsv.audio.levels import BLOCK
from tdsv.kernel import kernel

_WINDOW = np.hanning(512).astype(np.float32)
_BINS = slice(12, 236)  # 190 to 3,700 Hz: below is hum, and a voice's first harmonic
_ENVELOPE_BINS = 9
_LAG = 2  # blocks


def tonality(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The purity and the steadiness of each 20 ms block, which are near 1 only for sounds that no voice makes.

    Purity is the share of the power in the two strongest spectral lines: beeps, keys and ringing have no others.
    Steadiness is the likeness of the lines to those 40 ms later: a note holds its pitch, and a voice glides.
    """
    padding = (len(_WINDOW) - BLOCK) // 2
    padded = np.zeros(len(samples) + 2 * padding, np.float32)
    padded[padding:-padding] = samples
    frames = np.lib.stride_tricks.sliding_window_view(padded, len(_WINDOW))[::BLOCK] * _WINDOW
    amplitudes = np.abs(scipy.fft.rfft(frames)[:, _BINS])
    # Higher bins weigh more, or a vowel's low harmonics would look like a tone.
    tilt = np.arange(_BINS.start, _BINS.stop, dtype=np.float32)
    return _purity(np.square(amplitudes * tilt)), _steadiness(amplitudes * np.sqrt(tilt))


@kernel
def _purity(powers: np.ndarray) -> np.ndarray:
    shares = np.empty(len(powers))
    for block, spectrum in enumerate(powers):
        total = spectrum.sum() + 1e-20
        for _ in range(2):
            peak = spectrum.argmax()
            spectrum[max(peak - 2, 0) : peak + 3] = 0
        shares[block] = 1 - (spectrum.sum() + 1e-20) / total
    return shares


@kernel
def _steadiness(amplitudes: np.ndarray) -> np.ndarray:
    blocks, size = len(amplitudes), amplitudes.shape[1] - _ENVELOPE_BINS + 1
    lines = np.empty((blocks, size), np.float32)
    for block in range(blocks):
        for k in range(size):
            envelope = np.float32(0)
            for near in range(_ENVELOPE_BINS):
                envelope += amplitudes[block, k + near]
            lines[block, k] = amplitudes[block, k + _ENVELOPE_BINS // 2] - envelope / _ENVELOPE_BINS
    likeness = np.zeros(blocks)
    for block in range(blocks - _LAG):
        both = now = later = np.float32(1e-18)
        for k in range(size):
            both += lines[block, k] * lines[block + _LAG, k]
            now += lines[block, k] * lines[block, k]
            later += lines[block + _LAG, k] * lines[block + _LAG, k]
        likeness[block + _LAG // 2] = both / (np.sqrt(now) * np.sqrt(later))
    return likeness
