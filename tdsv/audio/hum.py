"""Taking mains hum, buzz and steady whistles out of a recording."""

import numpy as np
import scipy.fft

from tdsv.kernel import kernel

_BAND_BINS = 64  # about 25 Hz of a two-second phrase
_SKIRT_BINS = 4


def transform_size(samples: int) -> int:
    """One of few sizes, so that their FFT plans stay cached."""
    return -(-samples // 2048) * 2048


def without_hum(samples: np.ndarray, above_db: float) -> np.ndarray:
    """In the spectrum of a whole phrase a steady tone is one tall line, and no voice is. Such lines are levelled."""
    size = transform_size(len(samples))
    spectrum = scipy.fft.rfft(samples, size)
    powers = np.square(spectrum.real[:-1]) + np.square(spectrum.imag[:-1])
    medians = np.sort(powers.reshape(-1, _BAND_BINS), axis=1)[:, _BAND_BINS // 2]
    if not _level_lines(spectrum, powers, medians, 10 ** (above_db / 10)):
        return samples
    return scipy.fft.irfft(spectrum, size)[: len(samples)]


@kernel
def _level_lines(spectrum: np.ndarray, powers: np.ndarray, medians: np.ndarray, ratio: float) -> bool:
    """In place, with each line's skirts. Returns whether there was any."""
    found = False
    for k in range(len(powers)):
        band = k // _BAND_BINS
        beside = min(max(band + (1 if k % _BAND_BINS >= _BAND_BINS // 2 else -1), 0), len(medians) - 1)
        usual = (3 * medians[band] + medians[beside]) / 4
        if powers[k] > ratio * usual:
            found = True
            for near in range(max(k - _SKIRT_BINS, 0), min(k + _SKIRT_BINS + 1, len(powers))):
                power = spectrum[near].real ** 2 + spectrum[near].imag ** 2
                if power > 3 * usual:
                    spectrum[near] *= np.sqrt(usual / power)
    return found
