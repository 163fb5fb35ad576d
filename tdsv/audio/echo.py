"""Cancelling a line's echo: a copy of the speech that arrives once more, later."""

import numpy as np
import scipy.fft

from tdsv.audio import RATE
from tdsv.audio.hum import transform_size

_SHORTEST, _LONGEST = RATE // 50, RATE * 6 // 10  # delays; a shorter one could be a voice's own period
_SPREAD = 6  # samples on each side, since an echo is filtered too
_TAIL_SHARE = 0.4  # of `least_gain`: what counts once an echo is certain


def without_echo(samples: np.ndarray, least_gain: float) -> np.ndarray:
    """An echo is a peak as high as its gain in the cepstrum of the whole phrase, where speech has none."""
    size = transform_size(len(samples))
    spectrum = scipy.fft.rfft(samples, size)
    cepstrum = scipy.fft.irfft(np.log(np.square(spectrum.real) + np.square(spectrum.imag) + 1e-12), size)
    cepstrum[:_SHORTEST] = cepstrum[size // 2 :] = 0
    chance = np.sqrt(2 * RATE / min(len(samples), 2 * RATE))  # a brief phrase has higher peaks of its own
    if np.abs(cepstrum[:_LONGEST]).max() < least_gain * chance:
        return samples
    peaks = np.convolve(np.abs(cepstrum) > _TAIL_SHARE * least_gain * chance, np.ones(2 * _SPREAD + 1), "same") > 0
    return scipy.fft.irfft(spectrum * np.exp(-scipy.fft.rfft(cepstrum * peaks)), size)[: len(samples)]
