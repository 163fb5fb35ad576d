"""Where anyone speaks in a recording, whatever the words."""

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from tdsv.audio.events import Events, runs
from tdsv.audio.levels import BLOCK

_WINDOW = np.hanning(3 * BLOCK)
_SIZE, _ENVELOPE_BINS = 1024, 41
_HARMONIC_BINS = slice(12, 256)  # 90 to 2,000 Hz
_PERIODS = slice(20, 130)  # in samples: a pitch of 60 to 400 Hz
_LEAST_PERIODICITY = 0.25
_STANDS_OUT_DB = 8.0
_VOWEL_BLOCKS = 3


def vowels(samples: np.ndarray, events: Events) -> np.ndarray:
    """[n, 2]: the first block of each stretch of voice, and the block after its last."""
    voiced = runs(_voiced_blocks(samples, events))
    return voiced[voiced[:, 1] - voiced[:, 0] >= _VOWEL_BLOCKS]


def _voiced_blocks(samples: np.ndarray, events: Events) -> np.ndarray:
    """[blocks]: those that stand out from the background, and have a pitch but are no tone."""
    if not events.sounding.any():
        return events.sounding
    background = events.background_db(events.sounding)
    candidates = (events.levels > background + _STANDS_OUT_DB) & ~events.tones(background)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, BLOCK), len(_WINDOW))[::BLOCK]
    amplitudes = np.abs(scipy.fft.rfft(frames[: len(candidates)][candidates] * _WINDOW, _SIZE))
    # Without its envelope, the spectrum of any noise is flat and a voice's is a comb.
    comb = np.zeros_like(amplitudes)
    envelope = uniform_filter1d(amplitudes, _ENVELOPE_BINS) + 1e-12
    comb[:, _HARMONIC_BINS] = (amplitudes / envelope - 1)[:, _HARMONIC_BINS]
    correlations = scipy.fft.irfft(comb) * _SIZE / (_HARMONIC_BINS.stop - _HARMONIC_BINS.start)
    candidates[candidates] = correlations[:, _PERIODS].max(axis=1) > _LEAST_PERIODICITY
    return candidates
