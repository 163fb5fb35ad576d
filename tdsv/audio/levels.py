"""How loud a recording is, block by block."""

import numpy as np

from tdsv.audio import RATE

BLOCK = RATE // 50
DIGITAL_SILENCE_DB = -110.0


def block_levels(samples: np.ndarray) -> np.ndarray:
    """Decibels under full scale of each whole 20 ms."""
    return 10 * np.log10(samples[: len(samples) // BLOCK * BLOCK].reshape(-1, BLOCK).var(axis=1) + 1e-12)


def noise_and_speech_db(levels: np.ndarray) -> tuple[float, float]:
    """The speech level is that of the loudest third of a second, which neither a click nor a long pause moves."""
    ranked = np.sort(levels)
    return float(ranked[len(ranked) // 20]), float(ranked[-min(len(ranked), 16) :].mean())


def snr_db(samples: np.ndarray) -> float:
    noise, speech = noise_and_speech_db(block_levels(samples))
    return speech - noise
