"""One score from the parts of a system, and then from the evidence for the voice and that of each check."""

from collections.abc import Iterable

import numpy as np


def weighted_sum(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over the last axis, which is the parts'. The others share the weight of a part that could not judge."""
    judged = np.isfinite(scores)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(judged, scores, 0) @ weights * (np.abs(weights).sum() / (judged @ np.abs(weights)))


def joint_log_odds(log_odds: Iterable[np.ndarray]) -> np.ndarray:
    """The log odds that every one of several things is right, where at most one is likely to be wrong.

    The odds against add up, so the weakest evidence decides and no amount of another makes up for it.
    """
    with np.errstate(invalid="ignore"):
        return -np.logaddexp.reduce([-each for each in log_odds])


def stretched(log_odds: np.ndarray, doubt_ends: float) -> np.ndarray:
    """A check's log odds, growing as a square past `doubt_ends`. Above that they are a ranking, and no longer odds.

    A check learns from too few mistakes to be very sure, and would otherwise cap every good voice's score alike.
    """
    return log_odds + np.maximum(log_odds - doubt_ends, 0) ** 2
