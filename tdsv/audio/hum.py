"""Taking mains hum, buzz and steady whistles out of a recording."""

import numpy as np
import scipy.fft

from tdsv.kernel import kernel

_BAND_BINS = 64  # about 25 Hz of a two-second phrase
_SKIRT_BINS = 4
_BUZZ_LINES, _FAINT_BUZZ = 6, 0.01  # the fewest lines that make a buzz; a share of the mean power
_TRACK_BLOCK, _TRACK_REACH, _TRACK_TURNS = 320, 5, 4  # samples; blocks; passes of reweighting


def transform_size(samples: int) -> int:
    """One of few sizes, so that their FFT plans stay cached."""
    return -(-samples // 2048) * 2048


def without_hum(samples: np.ndarray, above_db: float) -> np.ndarray:
    """In the spectrum of a whole phrase a steady tone is one tall line, and no voice is. Such lines are levelled."""
    spectrum, powers, medians = _spectrum(samples)
    if not _level_lines(spectrum, powers, medians, 10 ** (above_db / 10)):
        return samples
    return scipy.fft.irfft(spectrum)[: len(samples)]


def without_buzz(samples: np.ndarray, above_db: float) -> np.ndarray:
    """Levelling many lines would smear speech into the pauses. So each is tracked where speech is quiet, and taken off.

    The samples must be uncut, since a join breaks the phases.
    """
    blocks = np.pad(samples, (0, -len(samples) % _TRACK_BLOCK)).reshape(-1, _TRACK_BLOCK)
    levels = np.square(blocks).mean(axis=1, keepdims=True)
    # The pauses count most, since speech hides the weaker lines. A pause far below the speech holds none that matter.
    _, powers, medians = _spectrum((blocks / (levels + _FAINT_BUZZ * levels.mean() + 1e-12)).ravel())
    tall = np.flatnonzero(powers > 10 ** (above_db / 10) * np.repeat(medians, _BAND_BINS))
    apart = 2 * len(powers) // _TRACK_BLOCK  # a block cannot tell nearer lines from each other
    lines = np.array([k for k in tall if powers[k] == powers[max(k - apart, 0) : k + apart + 1].max()])
    if len(lines) < _BUZZ_LINES:
        return samples
    radians, block = np.pi * lines / len(powers), np.arange(len(blocks))
    within = np.exp(1j * np.outer(radians, np.arange(_TRACK_BLOCK))).astype(np.complex64)
    starts = np.exp(1j * np.outer(block * _TRACK_BLOCK, radians)).astype(np.complex64)
    nearness = np.exp(-np.abs(block[:, None] - block) / _TRACK_REACH).astype(np.float32)
    amplitudes, rest = np.zeros_like(starts), blocks
    for turn in range(_TRACK_TURNS):
        errors = rest @ within.conj().T * starts.conj() * (2 / _TRACK_BLOCK)
        doubt = np.abs(errors) ** 2 + 0.003 * np.abs(amplitudes) ** 2 + 1e-12
        weights = 1 / doubt if turn else np.ones_like(doubt)
        amplitudes = nearness @ (weights * (amplitudes + errors)) / (nearness @ weights)
        rest = blocks - ((amplitudes * starts) @ within).real
    return rest.ravel()[: len(samples)]


def _spectrum(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With its powers, and their median in each band."""
    spectrum = scipy.fft.rfft(samples, transform_size(len(samples)))
    powers = np.square(spectrum.real[:-1]) + np.square(spectrum.imag[:-1])
    return spectrum, powers, np.sort(powers.reshape(-1, _BAND_BINS), axis=1)[:, _BAND_BINS // 2]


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
