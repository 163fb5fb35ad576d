"""Power spectra of all frames of an utterance."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import as_strided


def power_spectra(signal: np.ndarray, window: np.ndarray, step: int, frames: int) -> np.ndarray:
    """[bins, frames], with the window padded to a power of two."""
    pieces = as_strided(signal, (frames, len(window)), (step * signal.itemsize, signal.itemsize))
    spectra = scipy.fft.rfft(pieces * window, 1 << (len(window) - 1).bit_length())
    return (np.square(spectra.real) + np.square(spectra.imag)).T
