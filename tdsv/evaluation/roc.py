"""The ROC as runs of trials in score order. Counting runs under other weights resamples it without sorting again."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Runs:
    """One curve for each group of trials, laid end to end.

    A run is a straight piece of a curve: neighbouring trials of one class, or tied trials of both.
    """

    order: np.ndarray  # trials by group, then by rising score
    sizes: np.ndarray  # [runs] trials in each
    targets: np.ndarray  # [runs] targets in each
    bounds: np.ndarray  # [groups + 1] where each group's runs begin

    @classmethod
    def of(cls, scores: np.ndarray, is_target: np.ndarray, groups: np.ndarray | None = None) -> "Runs":
        """`groups` are integers from 0; a number that no trial has gets an empty curve."""
        order = np.argsort(scores, kind="stable")  # next to free on scores that are already sorted
        group_starts = np.array([0, len(scores)])
        if groups is not None:
            group_starts = np.append(0, np.cumsum(np.bincount(groups)))
            narrow = groups.astype(np.min_scalar_type(len(group_starts)))  # NumPy radix-sorts up to 16 bits
            order = order[np.argsort(narrow[order], kind="stable")]
        scores, is_target = scores[order], is_target[order]
        may_cut = np.concatenate([[True], scores[1:] != scores[:-1], [True]])
        may_cut[group_starts] = True
        # Cut on both sides of a tie within which the class changes, and exactly where it changes outside ties.
        places = np.flatnonzero(may_cut)
        changes = np.flatnonzero(is_target[1:] != is_target[:-1]) + 1
        after = np.searchsorted(places, changes)
        cut = np.zeros_like(may_cut)
        within_tie = places[after] != changes
        cut[group_starts] = True
        cut[places[after]] = True
        cut[places[after[within_tie] - 1]] = True
        cuts = np.flatnonzero(cut)
        targets = np.add.reduceat(is_target, cuts[:-1], dtype=np.int64)
        return cls(order, np.diff(cuts), targets, np.searchsorted(cuts, group_starts))

    @property
    def nontargets(self) -> np.ndarray:
        return self.sizes - self.targets

    def eers(self) -> np.ndarray:
        return crossings(cumulative(self.targets)[:, None], cumulative(self.nontargets)[:, None], self.bounds)[:, 0]


def cumulative(counts: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(counts))


def error_rates(targets: np.ndarray, nontargets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Miss and false-accept rates at the corners of one curve, from accept-all to reject-all."""
    return cumulative(targets) / targets.sum(), 1 - cumulative(nontargets) / nontargets.sum()


def crossings(targets: np.ndarray, nontargets: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The EER [groups, weightings], from the cumulative weight of each class [runs + 1, weightings].

    It is NaN for a group that lacks a class.
    """
    column = np.arange(targets.shape[1])
    target_base, nontarget_base = targets[bounds[:-1]].astype(float), nontargets[bounds[:-1]].astype(float)
    target_total, nontarget_total = targets[bounds[1:]] - target_base, nontargets[bounds[1:]] - nontarget_base

    def rates(corner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        flat = corner * len(column) + column
        miss = (targets.take(flat) - target_base) / target_total
        return miss, 1 - (nontargets.take(flat) - nontarget_base) / nontarget_total

    low, high = bounds[:-1, None], bounds[1:, None]
    with np.errstate(invalid="ignore"):
        for _ in range(int(np.diff(bounds).max() - 1).bit_length()):  # bisect for the run that holds the crossing
            middle = (low + high) // 2
            crossed = np.greater_equal(*rates(middle))
            low, high = np.where(crossed, low, middle), np.where(crossed, middle, high)
        (miss, accept), (next_miss, next_accept) = rates(low), rates(high)
        return miss + (next_miss - miss) * (accept - miss) / (next_miss - miss + accept - next_accept)
