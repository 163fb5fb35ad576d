"""What a verifier makes of one probe and some models."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Comparison:
    scores: np.ndarray  # [rows]
    word_scores: np.ndarray | None = None  # [rows, words]: the score, had every word matched as this one does
    word_shares: np.ndarray | None = None  # [words]: each one's share of the evidence
    novelty: float = 0.0  # the share of the claim that is in words which training lacked
