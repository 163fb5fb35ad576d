"""Confidence intervals from resampling speakers, since the trials of one speaker rise and fall together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tdsv.evaluation.columns import Coded
from tdsv.evaluation.key import UNKNOWN, Key
from tdsv.evaluation.roc import Runs, crossings

DRAWS = 1000
BLOCK_CELLS = 16_000_000  # bounds the memory of a block of draws
Interval = tuple[float, float]


class SpeakerBootstrap:
    """Seeded draws of speakers with replacement, the same for every system, so that differences are paired.

    A trial weighs the number of times that its model's speaker was drawn, times that of its test's speaker
    where that is someone else who is known.
    """

    def __init__(
        self, speakers: Sequence[str], test_speakers: Sequence[str] | None = None, draws: int = DRAWS, seed: int = 0
    ) -> None:
        people = Coded.of([*speakers, *(speakers if test_speakers is None else test_speakers)])
        claimed, speaking = people.codes.reshape(2, -1).astype(np.int64)
        nobody = len(people.names)
        speaking[(speaking == claimed) | people.equals(UNKNOWN)[len(speakers) :]] = nobody
        pairs, self._pair_of = np.unique(claimed * (nobody + 1) + speaking, return_inverse=True)
        self._claimed, self._speaking = np.divmod(pairs, nobody + 1)
        self._speaker_of = claimed
        drawn = np.setdiff1d(np.append(self._claimed, self._speaking), nobody)
        self._counts = np.ones((nobody + 1, draws), np.float32)
        random = np.random.default_rng(seed)
        for draw in range(draws):
            self._counts[drawn, draw] = np.bincount(random.integers(len(drawn), size=len(drawn)), minlength=len(drawn))

    @classmethod
    def of(cls, key: Key, rows: np.ndarray) -> "SpeakerBootstrap":
        """For some rows of a key, given as indices or a mask. Its methods then take arrays over those rows."""
        chosen = np.arange(len(key))[rows].tolist()
        return cls([key.speakers[row] for row in chosen], [key.test_speakers[row] for row in chosen])

    def eer(self, scores: np.ndarray, is_target: np.ndarray) -> np.ndarray:
        """The pooled EER in each draw; NaN in a draw that lacks a class."""
        return np.concatenate([eers[0] for _, eers in self._eers(Runs.of(scores, is_target), is_target)])

    def mean_speaker_eer(self, scores: np.ndarray, is_target: np.ndarray) -> np.ndarray:
        means = []
        for draws, eers in self._eers(Runs.of(scores, is_target, self._speaker_of), is_target):
            weights = self._counts[: len(eers), draws] * np.isfinite(eers)
            means.append(_ratio(np.nansum(weights * eers, axis=0), weights.sum(axis=0)))
        return np.concatenate(means)

    def rate(self, errors: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """In each draw, the share of the trials `among` (a mask; all by default) for which `errors` is true."""
        among = np.ones(len(errors), bool) if among is None else among
        tallies = np.array([np.bincount(self._pair_of, mask) for mask in (errors & among, among)])
        return np.concatenate([_ratio(*tallies @ weights) for _, weights in self._blocks(0)])

    def _eers(self, runs: Runs, is_target: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """For each block of draws, the EERs [groups, draws]."""
        corners = len(runs.sizes) + 1
        # `tallies` counts each pair of speakers' trials in each run: the nontargets' rows, then the targets'.
        rows = np.repeat(np.arange(1, corners), runs.sizes) + corners * is_target[runs.order]
        ones = np.ones(len(rows), np.float32)
        tallies = sparse.csc_array((ones, (rows, self._pair_of[runs.order])), (2 * corners, len(self._claimed)))
        for draws, weights in self._blocks(2 * corners):
            below = (tallies @ weights).reshape(2, corners, -1)
            np.cumsum(below, axis=1, out=below)
            nontargets_below, targets_below = below
            yield draws, crossings(targets_below, nontargets_below, runs.bounds)

    def _blocks(self, rows: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Some draws at a time, with the weight [pairs, draws] of each pair of speakers."""
        size = int(np.clip(BLOCK_CELLS // (rows + len(self._claimed)), 1, 100))
        for start in range(0, self._counts.shape[1], size):
            draws = slice(start, start + size)
            counts = np.ascontiguousarray(self._counts[:, draws])
            weights = counts.take(self._claimed, axis=0)
            weights *= counts.take(self._speaking, axis=0)
            yield draws, weights


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)


def interval(draws: np.ndarray) -> Interval:
    """The central 95 % of the draws that have a value."""
    draws = np.sort(draws[np.isfinite(draws)])
    if not len(draws):
        return np.nan, np.nan
    low, high = np.interp(np.array([0.025, 0.975]) * (len(draws) - 1), np.arange(len(draws)), draws)
    return float(low), float(high)


@dataclass(frozen=True)
class Estimate:
    """A measure and its value in each draw. The difference of two from one bootstrap is their paired comparison."""

    value: float
    draws: np.ndarray

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.draws - other.draws)

    @property
    def interval(self) -> Interval:
        return interval(self.draws)

    @property
    def excludes_zero(self) -> bool:
        low, high = self.interval
        return low > 1e-9 or high < -1e-9  # equal rates may differ in the last bit
