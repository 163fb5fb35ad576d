"""Thresholds whose false-accept rate holds for other speakers than those that it was measured on."""

import numpy as np

_DRAWS, _STEPS = 400, 200


def rate_bounds(scores: np.ndarray, pairs: np.ndarray, shares: np.ndarray, confidence: float) -> np.ndarray:
    """[2, steps]: falling thresholds, and an upper bound on the rate at which new impostors would reach each.

    `pairs` [trials, 2] numbers the claimed speaker and the impostor. Errors come in clusters of like voices, so it is
    speakers who are redrawn (a Bayesian bootstrap). `shares` is how much each trial counts among all attempts.
    """
    order = np.argsort(-scores)
    ranks = np.unique(np.geomspace(1, len(scores), _STEPS).astype(int)) - 1
    claimed, impostor = pairs[order].T
    rates = np.empty((_DRAWS, len(ranks)))
    for draw, speakers in enumerate(np.random.default_rng(0).exponential(size=(_DRAWS, pairs.max() + 1))):
        weights = speakers[claimed] * speakers[impostor]
        rates[draw] = np.cumsum(weights)[ranks] / (weights @ shares[order])
    return np.array([scores[order][ranks], np.quantile(rates, confidence, axis=0)])


def threshold_for(bounds: np.ndarray, rate: float) -> float:
    """The lowest threshold whose bound is within `rate`; if there is none, one that no impostor reached."""
    thresholds, rates = bounds
    within = np.flatnonzero(rates <= rate)
    return float(thresholds[within[-1]] if len(within) else np.nextafter(thresholds[0], np.inf))
