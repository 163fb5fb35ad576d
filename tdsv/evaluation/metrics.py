"""Detection and identification measures. Rates are fractions, a higher score is more alike, and ties move together."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression
from scipy.special import xlogy

from tdsv.errors import FLOOR_SCORE, TdsvError
from tdsv.evaluation.roc import Runs, crossings, cumulative, error_rates
from tdsv.evaluation.settings import SRE_2008

EFFECTIVE_PRIOR = SRE_2008.effective_prior
# In Cllr an unscorable trial says 100 to 1 against. At the floor itself one target would cost a million bits.
UNSCORABLE_LLR = -float(np.log(100))


class Detection:
    """Every pooled measure of one set of trials, from one sort."""

    def __init__(self, scores: np.ndarray, is_target: np.ndarray) -> None:
        if is_target.all() or not is_target.any():
            raise TdsvError("error rates need both target and nontarget scores")
        if np.isnan(scores).any():
            raise TdsvError("error rates cannot be measured on NaN scores")
        self.scores, self.is_target = scores, is_target
        self.runs = Runs.of(scores, is_target)

    @classmethod
    def of(cls, target_scores: ArrayLike, nontarget_scores: ArrayLike) -> "Detection":
        scores = np.append(np.asarray(target_scores, float), np.asarray(nontarget_scores, float))
        return cls(scores, np.arange(len(scores)) < np.size(target_scores))

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Miss and false-accept rates at every corner of the ROC."""
        return error_rates(self.runs.targets, self.runs.nontargets)

    def eer(self) -> float:
        return float(self.runs.eers()[0])

    def hull_eer(self) -> float:
        targets, nontargets = (cumulative(counts)[:, None] for counts in self._hull())
        return float(crossings(targets, nontargets, np.array([0, len(targets) - 1]))[0, 0])

    def min_dcf(self, prior: float = EFFECTIVE_PRIOR) -> float:
        return float(_cost(*self.curve(), prior).min())

    def actual_dcf(self, prior: float = EFFECTIVE_PRIOR) -> float:
        accepted = self.scores >= np.log((1 - prior) / prior)
        return float(_cost(1 - accepted[self.is_target].mean(), accepted[~self.is_target].mean(), prior))

    def cllr(self) -> float:
        llrs = self._llrs()
        # Sorted, so that not even the rounding of the sum depends on the order of trials.
        sides = np.sort(-llrs[self.is_target]), np.sort(llrs[~self.is_target])
        nats = [(np.maximum(side, 0) + np.log1p(np.exp(-np.abs(side)))).mean() for side in sides]
        return float(np.mean(nats) / np.log(2))

    def min_cllr(self) -> float:
        """Cllr after the best calibration that keeps the order of the scores."""
        if self.scores.min() <= FLOOR_SCORE:
            return Detection(self._llrs(), self.is_target).min_cllr()
        target, nontarget = (counts / counts.sum() for counts in self._hull())
        both = target + nontarget
        return float((xlogy(both, both) - xlogy(target, target) - xlogy(nontarget, nontarget)).sum() / np.log(4))

    def _llrs(self) -> np.ndarray:
        return np.where(self.scores <= FLOOR_SCORE, UNSCORABLE_LLR, self.scores)

    def _hull(self) -> tuple[np.ndarray, np.ndarray]:
        """Targets and nontargets along each edge of the ROC's convex hull, by pooling adjacent violators."""
        runs = self.runs
        edges = isotonic_regression(runs.targets / runs.sizes, weights=runs.sizes).blocks[:-1]
        return np.add.reduceat(runs.targets, edges), np.add.reduceat(runs.nontargets, edges)


def _cost(miss: np.ndarray, accept: np.ndarray, prior: float) -> np.ndarray:
    """Detection cost, as a multiple of the better of accept-all and reject-all."""
    return (prior * miss + (1 - prior) * accept) / min(prior, 1 - prior)


def eer(target_scores: ArrayLike, nontarget_scores: ArrayLike) -> float:
    return Detection.of(target_scores, nontarget_scores).eer()


def hull_eer(target_scores: ArrayLike, nontarget_scores: ArrayLike) -> float:
    return Detection.of(target_scores, nontarget_scores).hull_eer()


def min_dcf(target_scores: ArrayLike, nontarget_scores: ArrayLike, prior: float = EFFECTIVE_PRIOR) -> float:
    return Detection.of(target_scores, nontarget_scores).min_dcf(prior)


def actual_dcf(target_scores: ArrayLike, nontarget_scores: ArrayLike, prior: float = EFFECTIVE_PRIOR) -> float:
    return Detection.of(target_scores, nontarget_scores).actual_dcf(prior)


def cllr(target_scores: ArrayLike, nontarget_scores: ArrayLike) -> float:
    return Detection.of(target_scores, nontarget_scores).cllr()


def min_cllr(target_scores: ArrayLike, nontarget_scores: ArrayLike) -> float:
    return Detection.of(target_scores, nontarget_scores).min_cllr()


def mean_group_eer(scores: np.ndarray, is_target: np.ndarray, groups: ArrayLike) -> float:
    """The mean EER of the groups (speakers or models, as names or codes) that have both kinds of trial, else NaN."""
    labels = np.asarray(groups)
    codes = labels if labels.dtype.kind == "i" else np.unique(labels, return_inverse=True)[1]
    eers = Runs.of(scores, is_target, codes).eers()
    return float(np.nanmean(eers)) if np.isfinite(eers).any() else np.nan


def identification_accuracy(scores: np.ndarray, is_target: np.ndarray, tests: np.ndarray) -> float:
    """Among the tests (integer codes) that have a target trial, the share whose top score is a target's alone."""
    best = np.full((2, tests.max() + 1), FLOOR_SCORE)
    np.maximum.at(best.reshape(-1), is_target * best.shape[1] + tests, scores)
    return float((best[1] > best[0])[np.unique(tests[is_target])].mean())
