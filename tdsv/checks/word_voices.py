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

    The words are ranked by score, and split in two at each place. The worse group is then either the same voice as
    the better one, or an impostor's.
    """

    impostor_score: float = setting("impostor_score", default=0.5)  # the mean, for a whole phrase
    kept_share: float = setting(
        "kept_share", default=0.8
    )  # of the better words' lead, that the owner's worse ones keep
    deviation: float = setting("deviation", default=1.0)  # of a whole phrase's score
    prior: float = setting("prior", default=2.5)  # the log odds against a splice, before any evidence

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
        sums = np.cumsum(shares * (np.sort(word_scores, axis=1) - self.impostor_score), axis=1)
        share = np.cumsum(shares, axis=1)[:, :-1]
        worse, better = sums[:, :-1] / share, (sums[:, -1:] - sums[:, :-1]) / (1 - share)
        expected = self.kept_share * np.maximum(better, 0)
        return self.prior + (share * expected * (worse - expected / 2)).min(axis=1) / self.deviation**2
