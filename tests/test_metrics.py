from itertools import product

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss, roc_curve

from tdsv.errors import FLOOR_SCORE, TdsvError
from tdsv.evaluation import bootstrap, metrics
from tdsv.evaluation.bootstrap import Estimate, SpeakerBootstrap, interval


def labelled(targets, nontargets):
    return np.append(targets, nontargets), np.arange(len(targets) + len(nontargets)) < len(targets)


def reference_eer(scores, is_target, weights=None):
    """Walk scikit-learn's ROC to where it meets the diagonal."""
    accept, hit, _ = roc_curve(is_target, scores, sample_weight=weights)
    corners = np.arange(len(hit))
    return np.interp(brentq(lambda at: np.interp(at, corners, accept + hit - 1), 0, corners[-1]), corners, accept)


def bits(is_target, posteriors):
    weights = np.where(is_target, 1 / is_target.sum(), 1 / (~is_target).sum())
    return log_loss(is_target, posteriors, sample_weight=weights) / np.log(2)


@pytest.fixture(params=list(product([(1, 1), (3, 40), (60, 200)], [0, 1, 8], [-1, 2])), ids=str)
def sides(request):
    """Few or many scores, heavily tied or not at all, from a good or an inverted system."""
    (targets, nontargets), decimals, shift = request.param
    random = np.random.default_rng(targets + decimals)
    return random.normal(shift, 1.3, targets).round(decimals), random.normal(0, 1, nontargets).round(decimals)


def test_eer_agrees_with_scikit_learn(sides):
    assert metrics.eer(*sides) == pytest.approx(reference_eer(*labelled(*sides)), abs=1e-9)


def test_hull_eer_is_the_lowest_crossing_of_any_chord(sides):
    scores, is_target = labelled(*sides)
    accept, hit, _ = roc_curve(is_target, scores)
    gap = 1 - hit - accept
    chords = product(np.flatnonzero(gap >= 0), np.flatnonzero(gap < 0))
    lowest = min(accept[i] + (accept[j] - accept[i]) * gap[i] / (gap[i] - gap[j]) for i, j in chords)
    assert metrics.hull_eer(*sides) == pytest.approx(lowest)


@pytest.mark.parametrize("prior", [0.01, 0.9])
def test_costs_agree_with_trying_thresholds(sides, prior):
    targets, nontargets = sides

    def cost(threshold):
        errors = prior * (targets < threshold).mean() + (1 - prior) * (nontargets >= threshold).mean()
        return errors / min(prior, 1 - prior)

    assert metrics.min_dcf(*sides, prior) == pytest.approx(min(map(cost, [*targets, *nontargets, np.inf])))
    assert metrics.actual_dcf(*sides, prior) == pytest.approx(cost(np.log((1 - prior) / prior)))


def test_cllr_and_its_minimum_agree_with_scikit_learn(sides):
    scores, is_target = labelled(*sides)
    balance = np.where(is_target, len(sides[1]), len(sides[0]))
    best = IsotonicRegression().fit_transform(scores, is_target.astype(float), sample_weight=balance)
    assert metrics.cllr(*sides) == pytest.approx(bits(is_target, expit(scores)))
    assert metrics.min_cllr(*sides) == pytest.approx(bits(is_target, best), abs=1e-9)


@pytest.mark.parametrize(
    ("targets", "nontargets", "crossed", "hull"),
    [([1, 3], [0, 2], 0.5, 0.25), ([5], [1, 2], 0, 0), ([1], [2], 1, 0.5), ([7] * 3, [7] * 9, 0.5, 0.5)],
)
def test_worked_examples(targets, nontargets, crossed, hull):
    assert (metrics.eer(targets, nontargets), metrics.hull_eer(targets, nontargets)) == pytest.approx((crossed, hull))


def test_a_floor_is_a_rejection_that_costs_a_few_bits():
    targets, nontargets = [FLOOR_SCORE, 50, 50, 50], [-50] * 4
    assert metrics.eer(targets, nontargets) == metrics.actual_dcf(targets, nontargets) == pytest.approx(0.25)
    assert metrics.cllr(targets, nontargets) == pytest.approx(np.log2(101) / 8)
    assert metrics.min_cllr(targets, nontargets) <= metrics.cllr(targets, nontargets)


@pytest.mark.parametrize("sides", [([], [1]), ([1], []), ([np.nan], [1])])
def test_a_missing_class_or_nan_is_refused(sides):
    with pytest.raises(TdsvError):
        metrics.eer(*sides)


def test_mean_group_eer_leaves_out_groups_with_one_class():
    scores, is_target = np.array([1.0, 3, 0, 2, 3, 2, 9]), np.array([1, 1, 0, 0, 1, 0, 0], bool)
    assert metrics.mean_group_eer(scores, is_target, list("aaaabbc")) == 0.25
    assert np.isnan(metrics.mean_group_eer(scores, is_target, list("aabbacc")))


def test_identification_needs_a_target_alone_on_top():
    won, tied, lost, floored, no_target = [(2, 1), (1, 0)], [(1, 1), (1, 0)], [(0, 1), (1, 0)], [(-1e6, 1)], [(5, 0)]
    trials = [(*trial, test) for test, some in enumerate([won, tied, lost, floored, no_target]) for trial in some]
    scores, is_target, tests = map(np.array, zip(*trials, strict=True))
    assert metrics.identification_accuracy(scores, is_target == 1, tests) == 0.25


def crossed_trials(seed, people=6, spread=1.0):
    """Everyone claims to be everyone, and speakers differ in how well they verify and how well they impersonate."""
    random = np.random.default_rng(seed)
    claimed, speaking = np.array(list(product(range(people), repeat=2)) * 4).T
    own, mimic = random.normal(0, spread, (2, people))
    scores = np.where(claimed == speaking, 2 + own[claimed], mimic[speaking]) + random.normal(size=len(claimed))
    return scores.round(1), claimed, speaking


def resampler(claimed, speaking, draws):
    return SpeakerBootstrap([f"{code:02}" for code in claimed], [f"{code:02}" for code in speaking], draws)


def test_each_draw_equals_measuring_the_resampled_trials(monkeypatch):
    monkeypatch.setattr(bootstrap, "BLOCK_CELLS", 600)
    scores, claimed, speaking = crossed_trials(0)
    is_target, draws = claimed == speaking, resampler(claimed, speaking, 12)
    # A speaker's share of the targets in a draw tells how often they were drawn.
    counts = np.rint([6 * draws.rate(claimed == person, among=is_target) for person in range(6)])
    assert (counts.sum(axis=0) == 6).all() and (counts != 1).any()
    found = draws.eer(scores, is_target), draws.mean_speaker_eer(scores, is_target), draws.rate(scores > 1, ~is_target)
    for count, pooled, by_speaker, accepts in zip(counts.T, *found, strict=True):
        weights = count[claimed] * np.where(is_target, 1, count[speaking])
        drawn = np.flatnonzero(count)
        own = [reference_eer(scores[rows], is_target[rows], weights[rows]) for rows in claimed == drawn[:, None]]
        assert pooled == pytest.approx(reference_eer(scores, is_target, weights))
        assert by_speaker == pytest.approx(np.average(own, weights=count[drawn]))
        assert accepts == pytest.approx(np.average(scores[~is_target] > 1, weights=weights[~is_target]))


def test_intervals_cover_the_population_value():
    truth = 0.2398  # the normal tail beyond 1 / sqrt(2)
    covered = 0
    for seed in range(100):
        scores, claimed, speaking = crossed_trials(seed, people=20)
        low, high = interval(resampler(claimed, speaking, 200).eer(scores, claimed == speaking))
        covered += low <= truth <= high
    assert 87 <= covered < 100


def test_pairing_finds_a_gap_that_overlapping_intervals_hide():
    scores, claimed, speaking = crossed_trials(1, people=30)
    is_target, draws = claimed == speaking, resampler(claimed, speaking, 300)
    better, worse = (
        Estimate(metrics.eer(own[is_target], own[~is_target]), draws.eer(own, is_target))
        for own in (scores, scores - 0.35 * is_target)
    )
    assert worse.interval[0] < better.interval[1]
    assert (worse - better).excludes_zero
    assert not (better - better).excludes_zero
