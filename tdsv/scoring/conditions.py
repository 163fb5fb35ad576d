"""The condition of a recording, and what two recordings' conditions have in common.

Stored calibrations depend on every number here: a change needs a new version of `SharedConditions`.
"""

from typing import NamedTuple

import numpy as np

from tdsv.audio.levels import BLOCK
from tdsv.features import FilterPowers
from tdsv.hmm.phones import Alignment

_BANDS = 12
_FILTERS = FilterPowers(
    step_ms=20,
    window_ms=32,
    filters=_BANDS,
    scale="linear",
    low_hz=100.0,
    high_hz=3900.0,
    pre_emphasis=0.0,
    least_power=1e-10,
)
_CLEAR_DB = 25.0  # speech this far above the noise is not masked at all
_LOUD_SHARE = 0.03  # of the loudest block's power
_TRENDS = np.vander(np.linspace(-1, 1, _BANDS), 3)
_WITHOUT_TREND = np.eye(_BANDS) - _TRENDS @ np.linalg.pinv(_TRENDS)

SIZE = 3 + 3 * _BANDS
RISKS = ("brevity", "likeness", "colouring", "flattening", "uneven flattening", "echo", "overload")


class Conditions(NamedTuple):
    """Of several recordings, one a row."""

    seconds: np.ndarray  # of speech
    echo: np.ndarray  # how slowly sounds die away, given their contrast
    peakiness: np.ndarray  # the kurtosis of the loud samples in dB, which an overloaded line flattens
    spectrum: np.ndarray  # [rows, bands] of the speech, in dB about its mean
    masking: np.ndarray  # [rows, bands] how far the noise reaches into the speech, in dB
    contrast: np.ndarray  # [rows, bands] the standard deviation of the speech's level, in dB

    @classmethod
    def of(cls, measured: np.ndarray) -> "Conditions":
        bands = measured[:, 3:].reshape(len(measured), 3, _BANDS)
        return cls(measured[:, 0], measured[:, 1], measured[:, 2], bands[:, 0], bands[:, 1], bands[:, 2])


def measure(samples: np.ndarray, alignment: Alignment, step_ms: int) -> np.ndarray:
    """[SIZE]: a row of `Conditions`, given the alignment of the samples at frames of `step_ms`."""
    powers = _FILTERS.compute(samples)
    speech = alignment.resampled(len(powers), _FILTERS.step_ms / step_ms).speech
    levels = 10 * np.log10(powers)
    quiet = powers.sum(axis=1).argsort()[: len(powers) // 8 + 1]
    speech_db, noise_db = 10 * np.log10([powers[speech].mean(axis=0), powers[quiet].mean(axis=0)])
    contrast = levels[speech].std(axis=0)
    changes = np.sort((levels[2:] - levels[:-2])[speech[1:-1]], axis=0)
    steep_fall = changes[int(0.08 * len(changes))].mean() if len(changes) else 0
    seconds, echo = speech.sum() * _FILTERS.step_ms / 1000, steep_fall + 1.2 * contrast.mean()
    masking = (_CLEAR_DB - (speech_db - noise_db)).clip(0, _CLEAR_DB)
    return np.concatenate([[seconds, echo, _peakiness(samples)], speech_db - speech_db.mean(), masking, contrast])


def _peakiness(samples: np.ndarray) -> float:
    squares = np.square(samples[: len(samples) // BLOCK * BLOCK]).reshape(-1, BLOCK)
    powers = squares.mean(axis=1)
    loud = powers >= powers.max() * _LOUD_SHARE
    return float(10 * np.log10(np.square(squares[loud], dtype=float).mean() / float(powers[loud].mean()) ** 2))


def risks(enrolled: Conditions, test: Conditions, usual: Conditions) -> np.ndarray:
    """[rows, RISKS]: each is higher where an impostor would score higher."""

    def shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.maximum((first * second).mean(axis=1), 0)

    lost = enrolled.contrast - usual.contrast, test.contrast - usual.contrast
    return np.column_stack(
        [
            np.minimum(enrolled.seconds, test.seconds) ** -0.5,
            -np.abs(enrolled.masking - test.masking).mean(axis=1),
            np.cbrt(shared(enrolled.spectrum - usual.spectrum, test.spectrum - usual.spectrum)),
            np.sqrt(shared(*lost)),
            np.sqrt(shared(lost[0] @ _WITHOUT_TREND, lost[1] @ _WITHOUT_TREND)),
            np.minimum(enrolled.echo, test.echo),
            -np.maximum(enrolled.peakiness, test.peakiness),
        ]
    )
