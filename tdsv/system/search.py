"""Finding the claimed phrase inside a recording."""

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.levels import BLOCK, DIGITAL_SILENCE_DB, block_levels
from tdsv.errors import Unscorable
from tdsv.methods import Method, setting


class Search(Method):
    def spans(self, samples: np.ndarray) -> np.ndarray:
        """[n, 2]: the first sample, and the one after the last, of each stretch that holds the phrase."""
        raise NotImplementedError


class PhraseSearch(Search, name="phrase-search"):
    within_db: float = setting("within_db", default=35.0)
    margin_ms: int = setting("margin_ms", default=200)

    def spans(self, samples: np.ndarray) -> np.ndarray:
        if len(samples) < 10 * BLOCK:
            raise Unscorable(f"too short: {len(samples) / RATE:.2f} s", code="too_short")
        levels, margin = block_levels(samples), self.margin_ms // 20
        if not len(sounding := np.flatnonzero(levels > DIGITAL_SILENCE_DB)):
            raise Unscorable("digital silence", code="no_speech")
        loud = np.flatnonzero(levels > levels.max() - self.within_db)
        first, last = max(loud[0] - margin, sounding[0]), min(loud[-1] + margin, sounding[-1])
        return np.array([[first, last + 1]]) * BLOCK
