"""Did one voice say every word? A word cut from a recording of the owner must not carry an impostor's others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tdsv.checks.base import Check
from tdsv.methods import Arrays, setting
from tdsv.scoring.calibration import Found
from tdsv.scoring.comparison import Comparison


class WordVoices(Check, name="word-voices"):
    """It needs a verifier that scores each word on the scale of S-norm, and passes everything without one.

    The words are ranked by score, and split in two at each place. The worse group must show the owner's voice by
    itself, or lie near the better one.
    """

    # The score that the worse group needs grows with its share of the phrase, since its score is then surer.
    bar_slope: float = setting("bar_slope", default=4.2)
    free_share: float = setting("free_share", default=0.13)  # at which the bar is zero
    highest_bar: float = setting("highest_bar", default=2.2)
    # The more words, the worse the worst of them is by chance: the bar falls by this for each one beyond three.
    word_relief: float = setting("word_relief", default=0.35)
    usual_gap: float = setting("usual_gap", default=2.5)  # between the groups, which is no sign of two voices
    prior: float = setting("prior", default=4.5)  # the log odds against a splice, which is rare
    least_odds: float = setting("least_odds", default=4.5)  # so the evidence must not point to one

    evidence, code, reason = "word_voices", "mixed_voices", "some of the words are in another voice"

    def prepare(self, found: Found) -> Arrays:
        return {}

    def score(self, panel: Any, rows: np.ndarray, probe: Arrays, parts: Sequence[Comparison]) -> np.ndarray:
        odds = np.full(len(rows), np.inf)
        for part in parts:
            if part.word_scores is not None and part.word_shares is not None and len(part.word_shares) > 1:
                odds = np.minimum(odds, self._worst_split(part.word_scores, part.word_shares))
        return odds

    def _worst_split(self, word_scores: np.ndarray, word_shares: np.ndarray) -> np.ndarray:
        shares = word_shares[np.argsort(word_scores, axis=1)]
        sums = np.cumsum(shares * np.sort(word_scores, axis=1), axis=1)
        share = np.cumsum(shares, axis=1)[:, :-1]
        worse, better = sums[:, :-1] / share, (sums[:, -1:] - sums[:, :-1]) / (1 - share)
        bar = np.minimum(self.bar_slope * (share - self.free_share), self.highest_bar)
        bar -= self.word_relief * max(len(word_shares) - 3, 0)
        return self.prior + (worse - np.minimum(bar, better - self.usual_gap)).min(axis=1)
