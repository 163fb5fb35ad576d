"""Logistic calibration and fusion: one or more scores a trial in, a log-likelihood ratio out."""

import numpy as np

from tdsv.errors import TdsvError


def fit_logistic(scores: np.ndarray, is_target: np.ndarray, independent: float = np.inf) -> np.ndarray:
    """Weights for `scores` [trials, systems], then an offset, that minimise Cllr.

    Labels are softened by one trial (Platt), so that separable trials do not claim endless certainty. At most
    `independent` trials of each kind count towards that.
    """
    targets, nontargets = int(is_target.sum()), int((~is_target).sum())
    if not targets or not nontargets:
        raise TdsvError(
            f"calibration has {targets} target and {nontargets} other trials, and needs both: "
            "give several speakers, each with several calls in utt2call"
        )
    scale = np.append(np.where(np.ptp(scores, axis=0) > 0, scores.std(axis=0), 1), 1)
    centre = np.append(scores.mean(axis=0), 0)
    design = (np.column_stack([scores, np.ones(len(scores))]) - centre) / scale
    weight = np.where(is_target, 0.5 / targets, 0.5 / nontargets)
    label = np.where(is_target, 1 - 1 / (min(targets, independent) + 2), 1 / (min(nontargets, independent) + 2))

    def loss(candidate: np.ndarray) -> float:
        odds = design @ candidate
        return float(weight @ (np.logaddexp(0, odds) - label * odds))

    coefficients = np.zeros(design.shape[1])
    for _ in range(100):
        posterior = 0.5 + 0.5 * np.tanh(design @ coefficients / 2)
        hessian = design.T * (weight * posterior * (1 - posterior)) @ design + 1e-9 * np.eye(len(scale))
        step = np.linalg.solve(hessian, design.T @ (weight * (posterior - label)))
        while loss(coefficients - step) > loss(coefficients) + 1e-12:
            step /= 2
        coefficients -= step
        if np.abs(step).max() < 1e-8:
            break
    coefficients /= scale
    coefficients[-1] -= coefficients @ centre
    return coefficients


def log_likelihood_ratio(scores: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return scores @ coefficients[:-1] + coefficients[-1]
