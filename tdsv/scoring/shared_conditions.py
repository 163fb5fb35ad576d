"""Calibration that takes off a score what two recordings share besides the voice."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tdsv.errors import TdsvError
from tdsv.lexicon.languages import without_region
from tdsv.methods import added, setting
from tdsv.scoring import conditions
from tdsv.scoring.bounds import rate_bounds, threshold_for
from tdsv.scoring.calibration import Calibration, Found, Trials
from tdsv.scoring.conditions import RISKS, Conditions
from tdsv.scoring.fusion import weighted_sum
from tdsv.scoring.logistic import fit_logistic, log_likelihood_ratio
from tdsv.scoring.quantile import fit_quantile

_UNBOUNDED_RISKS = [RISKS.index("brevity"), RISKS.index("likeness")]  # ordinary calls differ in these too
_ORDINARY_SHARE = 0.95  # of the real trials, which the other risks leave alone
_REAL_WEIGHT = 0.25  # of the real trials among all, in fitting the allowance
_REFERENCE_RATE = 0.01
_ABOVE_A_PEER = 0.4  # the share of same-gender impostors who outscore a usual peer, who is chosen for being alike
_STRONG_PEER, _SPREAD_RELEVANCE = 1.5, 6  # deviations above the peers' mean; and scores that the usual spread counts as
_SURE_SPEAKERS = 8  # with fewer, a slope shows how those few differ, and not what a line does


class SharedConditions(Calibration, name="shared-conditions"):
    """The parts are fused, and lose an allowance: the score that strong impostors reach under those conditions.

    Words that training lacked have an allowance of their own, since no cohort has said them.
    """

    lines: int = setting("lines", default=36)  # simulated ones, which impostors share with their victims
    line_takes: int = setting("line_takes", default=40)  # the most recordings that go through each
    quantile: float = setting("quantile", default=0.985)  # of the impostors' scores, that the allowance follows
    confidence: float = setting("confidence", default=0.9)  # that new speakers keep the false-accept rate
    # A phrase needs so many HMM states in its distinct words, unless calibration was on shorter ones.
    phrase_states: int = setting("phrase_states", default=30)
    # A store's other enrolments of a phrase. Scores here are the fused parts', before they become log odds.
    peer_relevance: float = setting("peer_relevance", default=1.5)  # so many peers count as much as calibration does
    peer_spread: float = setting("peer_spread", default=0.7)  # the usual deviation of their scores
    most_relief: float = setting("most_relief", default=1.7)  # that they can add to a score
    language: str = setting("language", default="en")  # of the calls that it was fitted on
    # Log odds. Impostors come nearer in sounds that the models have not learnt, and no trial here shows how near.
    foreign_margin: float = setting("foreign_margin", default=1.0)

    upgrades = (added(peer_relevance=1.5, peer_spread=0.7, most_relief=1.7), added(language="en", foreign_margin=1.0))
    positive = ("line_takes", "quantile", "confidence", "peer_relevance")

    def measure(self, found: Found) -> np.ndarray:
        return conditions.measure(found.phrase.samples, found.observations.alignment, found.front_end.step_ms)

    def margin(self, language: str) -> float:
        return 0.0 if without_region(language) == without_region(self.language) else self.foreign_margin

    def stacked(self, enrolled: Sequence[np.ndarray]) -> np.ndarray:
        """A voiceprint that was made under another calibration has unknown conditions."""
        return np.array([each if len(each) == conditions.SIZE else [np.nan] * conditions.SIZE for each in enrolled])

    def log_odds(self, scores: np.ndarray, novelty: float, enrolled: np.ndarray, test: np.ndarray) -> np.ndarray:
        corrected = self._corrected(scores, np.array([novelty]), self._risks(enrolled, test[None]))
        return log_likelihood_ratio(corrected[:, None], self.state["odds"])

    @property
    def learns_from_peers(self) -> bool:
        return "peer_level" in self.state

    def peer_allowance(self, odds: np.ndarray, weights: np.ndarray) -> float:
        """How far, in log odds, strong peers come above calibration's impostors.

        `odds` is [2, peers]: against the enrolment, and against the test. `weights` is how much each peer counts.
        """
        slope, offset = self.state["odds"]
        scores, count = (odds - offset) / slope, weights.sum()
        means = scores @ weights / count
        squares = np.sum(np.square(scores - means[:, None]) @ weights)
        spread = np.sqrt((squares + (_SPREAD_RELEVANCE + 2) * self.peer_spread**2) / (2 * count + _SPREAD_RELEVANCE))
        excess = means.mean() - self.state["peer_level"][0] + _STRONG_PEER * (spread - self.peer_spread)
        return float(slope * max(excess * count / (count + self.peer_relevance), -self.most_relief))

    def is_familiar(self, enrolled: np.ndarray, test: np.ndarray) -> bool:
        return bool((self._risks(self.stacked([enrolled]), test[None]) <= self.state["highest_risks"]).all())

    @property
    def least_states(self) -> int:
        return int(self.state["least_states"][0])

    def _threshold(self, false_accept_rate: float) -> float:
        return threshold_for(self.state["bounds"], false_accept_rate)

    @cached_property
    def _usual(self) -> Conditions:
        return Conditions.of(self.state["usual"][None])

    def _risks(self, enrolled: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Where the enrolment's conditions are unknown, the worst is assumed: that they are the test's."""
        enrolled = np.where(np.isnan(enrolled), test, enrolled)
        return conditions.risks(Conditions.of(enrolled), Conditions.of(test), self._usual)

    def _corrected(self, scores: np.ndarray, novelty: np.ndarray, risks: np.ndarray) -> np.ndarray:
        allowances = self.state["allowances"]  # [2, RISKS + 1]: in known words, then in novel ones
        known, novel = (np.maximum(risks, self.state["lowest_risks"]) @ allowances[:, :-1].T + allowances[:, -1]).T
        in_known, in_novel = self._fused(scores)
        return (1 - novelty) * (in_known - known) + novelty * (in_novel - novel)

    def _fused(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As if the words were known, and as if they were novel. Learnt weights serve both, and need every part."""
        weights = self.state["fusion"]
        if weights.ndim == 1:
            return scores @ weights, scores @ weights
        return weighted_sum(scores, weights[0]), weighted_sum(scores, weights[1])

    def fitted(self, trials: Trials, weights: np.ndarray | None = None) -> "SharedConditions":
        """`weights` [2, parts] fuse the parts in known and in novel words; without them, the fusion is learnt."""
        fitted = self.untrained()
        fitted._fit(trials, weights)
        return fitted

    def _fit(self, trials: Trials, weights: np.ndarray | None) -> None:
        state, is_real, is_impostor = self.state, trials.line == 0, ~trials.is_target
        if weights is None:
            weights = fit_logistic(trials.scores[is_real], trials.is_target[is_real])[:-1]
        state["fusion"] = weights
        # The real trials set the standard; where some are in known words, those alone.
        standard = is_real & ~_is_novel(trials)
        if not (standard & is_impostor).any():
            standard = is_real
        state["usual"] = trials.test[standard].mean(axis=0)
        risks = self._risks(trials.enrolled, trials.test)
        state["lowest_risks"] = np.quantile(risks[standard], _ORDINARY_SHARE, axis=0)
        state["lowest_risks"][_UNBOUNDED_RISKS] = np.quantile(risks[:, _UNBOUNDED_RISKS], 0.02, axis=0)
        state["highest_risks"] = np.quantile(risks, 0.997, axis=0) + 0.5 * risks.std(axis=0)
        state["highest_risks"][RISKS.index("likeness")] = np.inf
        state["allowances"] = self._allowances(trials[is_impostor], risks[is_impostor])

        corrected = self._corrected(trials.scores, trials.novelty, risks)
        pairs = len(np.unique(trials.speakers)) ** 2  # a few speakers cannot make it sure, however many their trials
        state["odds"] = fit_logistic(corrected[is_real, None], trials.is_target[is_real], independent=pairs)
        if state["odds"][0] <= 0 or state["fusion"].sum() <= 0:
            raise TdsvError(
                "the calibration's impostors score no lower than its true speakers; check its speaker labels"
            )
        if weights.ndim == 2:
            as_novel = self._corrected(trials.scores, np.ones(1), risks)[standard & is_impostor]
            above = _ABOVE_A_PEER * _shares(trials[standard & is_impostor]).mean()
            state["peer_level"] = np.quantile(as_novel, [1 - above])
        odds = log_likelihood_ratio(corrected[:, None], state["odds"])
        state["bounds"] = self._bounds(odds[standard & is_impostor], trials[standard & is_impostor])
        impostors = trials[is_real & is_impostor]
        encounters = np.unique(np.column_stack([impostors.speakers[:, 0], impostors.recording]), axis=0)
        state["encounters"] = np.array([len(encounters)])
        state["least_states"] = np.array([min(self.phrase_states, trials.states[is_real].min())])

    def _allowances(self, impostors: Trials, risks: np.ndarray) -> np.ndarray:
        """[2, RISKS + 1]. Each kind of word is held to the same bound. A kind with no trials takes the other's."""
        design, allowances = np.maximum(risks, self.state["lowest_risks"]), []
        # Fixed weights leave novel words to the parts that treat all words alike, so every trial can stand for them.
        as_novel = _is_novel(impostors) | (self.state["fusion"].ndim == 2)
        for rows, fused in zip((~_is_novel(impostors), as_novel), self._fused(impostors.scores), strict=True):
            is_real = impostors.line[rows] == 0
            if not is_real.any():
                continue
            _, line, sizes = np.unique(impostors.line[rows], return_inverse=True, return_counts=True)
            weights = np.where(is_real, _REAL_WEIGHT, (1 - _REAL_WEIGHT) / max(len(sizes) - 1, 1)) / sizes[line]
            allowance = fit_quantile(design[rows], fused[rows], weights, self.quantile)
            allowance[:-1] *= min(len(np.unique(impostors.speakers)) / _SURE_SPEAKERS, 1) ** 2
            excess = fused[rows] - design[rows] @ allowance[:-1] - allowance[-1]
            allowance[-1] += threshold_for(self._bounds(excess[is_real], impostors[rows][is_real]), _REFERENCE_RATE)
            allowances.append(allowance)
        return np.array([allowances[0], allowances[-1]])

    def _bounds(self, scores: np.ndarray, impostors: Trials) -> np.ndarray:
        numbers = np.unique(impostors.speakers, return_inverse=True)[1].reshape(-1, 2)
        return rate_bounds(scores, numbers, _shares(impostors), self.confidence)


def _shares(impostors: Trials) -> np.ndarray:
    """Of impostors whose gender is unknown, half may be of the other one, who are no test."""
    return np.where(impostors.same_gender, 1, 0.5)


def _is_novel(trials: Trials) -> np.ndarray:
    return trials.novelty > 0.5
