"""What each 20 ms block holds, as far as the signal alone tells: nothing, background, a tone, a voice or a noise."""

from dataclasses import dataclass

import numpy as np

from tdsv.audio.levels import DIGITAL_SILENCE_DB, block_levels
from tdsv.audio.tones import tonality

_STANDS_OUT_DB = 10.0
_BETWEEN_NOTES = 3  # blocks on each side; a change of note is neither pure nor steady


@dataclass(frozen=True)
class Events:
    levels: np.ndarray  # [blocks] in dB under full scale
    tonal: np.ndarray  # [blocks] whether it is a pure or a held sound, however faint

    @classmethod
    def of(cls, samples: np.ndarray, least_purity: float, least_steadiness: float) -> "Events":
        purity, steadiness = tonality(samples)
        steady = steadiness > least_steadiness
        held = np.zeros_like(steady)
        held[1:] = steady[1:] & steady[:-1]  # a voice can be steady for one block
        held = widened(held, 1)
        held[:-1] |= held[1:]
        return cls(block_levels(samples), (purity > least_purity) | held)

    @property
    def sounding(self) -> np.ndarray:
        return self.levels > DIGITAL_SILENCE_DB

    def background_db(self, among: np.ndarray) -> float:
        """The level that a tenth of these blocks are under."""
        levels = np.sort(self.levels[among])
        return float(levels[len(levels) // 10])

    def tones(self, background_db: float) -> np.ndarray:
        """The blocks of beeps, keys, ringing and music. A tone that never stops is background instead."""
        tones = widened(self.tonal & (self.levels > background_db + _STANDS_OUT_DB), 1)
        return ~widened(~widened(tones, _BETWEEN_NOTES), _BETWEEN_NOTES)


def widened(blocks: np.ndarray, reach: int) -> np.ndarray:
    """The blocks within `reach` of a true one."""
    return np.convolve(blocks, np.ones(2 * reach + 1))[reach : reach + len(blocks)] > 0


def runs(blocks: np.ndarray) -> np.ndarray:
    """[n, 2]: the first block of each run of true ones, and the block after its last."""
    padded = np.concatenate([[False], blocks, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)
