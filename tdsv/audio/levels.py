"""How loud a recording is, block by block."""

import numpy as np

from tdsv.audio import RATE
from tdsv.kernel import kernel

BLOCK = RATE // 50
DIGITAL_SILENCE_DB = -110.0


@kernel
def block_levels(samples: np.ndarray) -> np.ndarray:
    """Decibels under full scale of each whole 20 ms. A live line asks for a few at a time."""
    levels = np.empty(len(samples) // BLOCK)
    for block in range(len(levels)):
        levels[block] = 10 * np.log10(samples[block * BLOCK : (block + 1) * BLOCK].var() + 1e-12)
    return levels


def noise_and_speech_db(levels: np.ndarray) -> tuple[float, float]:
    """The speech level is that of the loudest third of a second, which neither a click nor a long pause moves."""
    ranked = np.sort(levels)
    return float(ranked[len(ranked) // 20]), float(ranked[-min(len(ranked), 16) :].mean())


def snr_db(samples: np.ndarray) -> float:
    noise, speech = noise_and_speech_db(block_levels(samples))
    return speech - noise


def active_level(samples: np.ndarray) -> float:
    """RMS over the 20 ms blocks within 25 dB of the loudest, so that pauses do not lower it."""
    power = np.square(np.pad(samples, (0, -len(samples) % BLOCK))).reshape(-1, BLOCK).mean(axis=1)
    return float(np.sqrt(power[power >= power.max() * 10**-2.5].mean())) + 1e-12
