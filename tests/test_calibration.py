"""Normalisation, fusion, calibration and its bounds, on scores whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from made_speech import Speaker, random_models
from scipy.optimize import linprog, minimize
from scipy.special import log_expit
from scipy.stats import norm

from tdsv.compensation.base import NoCompensation
from tdsv.errors import TdsvError, Unscorable
from tdsv.examples import Example
from tdsv.features.filterbank import Cepstra
from tdsv.scoring import conditions
from tdsv.scoring.bounds import rate_bounds, threshold_for
from tdsv.scoring.calibration import Trials
from tdsv.scoring.logistic import fit_logistic
from tdsv.scoring.quantile import fit_quantile
from tdsv.scoring.shared_conditions import SharedConditions
from tdsv.system.part import Part
from tdsv.system.trials import Pairing, choose_pairing, folds
from tdsv.verifiers.gmm_ubm import GmmUbm


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_the_quantile_fit_is_near_the_linear_programmes(rng, share):
    design, weights = rng.uniform(0, [1, 10, 1], (600, 3)), rng.uniform(0.5, 1, 600)
    values = design @ [2, 0.1, -1] + rng.normal(0, 0.5 + design[:, 0])
    weights[values > 3] *= 3
    columns = np.column_stack([design, np.ones(600)])
    costs = np.concatenate([np.zeros(4), share * weights, (1 - share) * weights])
    bounds = [(0, None)] * 3 + [(None, None)] + [(0, None)] * 1200
    exact = linprog(costs, A_eq=np.hstack([columns, np.eye(600), -np.eye(600)]), b_eq=values, bounds=bounds)
    fitted = fit_quantile(design, values, weights, share)
    excess = values - columns @ fitted
    assert weights @ np.maximum(share * excess, (share - 1) * excess) == pytest.approx(exact.fun, rel=0.01)
    assert fitted[2] == 0  # its true slope is negative


def test_the_logistic_fit_minimises_cllr_with_softened_labels(rng):
    is_target = np.arange(100) < 20
    scores = rng.normal([0, 30], [1, 10], (100, 2)) + np.outer(is_target, [2, 5])

    def cllr(coefficients):
        odds = scores @ coefficients[:2] + coefficients[2]
        right, wrong = log_expit(odds), log_expit(-odds)
        return -(21 * right + wrong)[is_target].mean() / 22 - (right + 81 * wrong)[~is_target].mean() / 82

    np.testing.assert_allclose(fit_logistic(scores, is_target), minimize(cllr, np.zeros(3), tol=1e-9).x, rtol=1e-3)


def impostor_trials(rng, speakers=30):
    """Standard normal scores, of which some is owed to each speaker: so errors come in clusters."""
    pairs = np.argwhere(~np.eye(speakers, dtype=bool))
    return rng.normal(0, 0.3, speakers)[pairs].sum(axis=1) + rng.normal(0, 0.82**0.5, len(pairs)), pairs


@pytest.mark.parametrize(("confidence", "least", "most"), [(0.5, 0.35, 0.65), (0.9, 0.83, 0.99)])
def test_a_bound_holds_for_new_speakers_about_as_often_as_it_says(rng, confidence, least, most):
    held = []
    for _ in range(150):
        scores, pairs = impostor_trials(rng)
        held.append(norm.sf(threshold_for(rate_bounds(scores, pairs, np.ones(len(pairs)), confidence), 0.05)) <= 0.05)
    assert least < np.mean(held) < most


def test_a_bound_is_above_the_rate_that_was_seen(rng):
    scores, pairs = impostor_trials(rng)
    thresholds, rates = bounds = rate_bounds(scores, pairs, np.ones(len(pairs)), 0.95)
    assert (rates > (scores >= thresholds[:, None]).mean(axis=1))[:-1].all()
    assert threshold_for(bounds, 1e-6) > scores.max()
    np.testing.assert_allclose(rate_bounds(scores, pairs, np.full(len(pairs), 0.5), 0.95)[1], 2 * rates)


def measured(rng, echo):
    """Conditions that differ a little in everything, and as told in their echo."""
    rows = rng.normal(2, 0.05, (len(echo), conditions.SIZE))
    rows[:, 1] += echo
    return rows


def made_trials(rng, count=8000):
    """An echo on both sides raises the first part's score by as much. The second part is noise."""
    row = np.arange(count)
    line, is_target = np.where(row < count // 2, 0, row % 9 + 1), row % 10 == 0
    echoes = rng.uniform(0, 3, (2, count)) * (line > 0)
    claimed = rng.integers(40, size=count)
    return Trials(
        scores=rng.standard_normal((count, 2)) + np.outer(3 * is_target + echoes.min(axis=0), [1, 0]),
        novelty=np.zeros(count),
        enrolled=measured(rng, echoes[0]),
        test=measured(rng, echoes[1]),
        is_target=is_target,
        speakers=np.column_stack([claimed, (claimed + rng.integers(1, 40, count) * ~is_target) % 40]),
        recording=row,
        same_gender=np.ones(count, bool),
        states=np.full(count, 40),
        line=line,
    )


def calibrated(trials):
    return SharedConditions(quantile=0.95, confidence=0.9, phrase_states=30).fitted(trials)


def accepted(calibration, rng, mean, echoes=(0, 0), novelty=0.0):
    """The share of new trials, whose first part has this mean, that pass at a false-accept rate of 5%."""
    enrolled, tests = (measured(rng, np.full(100, echo)) for echo in echoes)
    odds = [calibration.log_odds(rng.normal([mean, 0], 1, (100, 2)), novelty, enrolled, test) for test in tests]
    return np.mean(np.array(odds) >= calibration.threshold(0.05))


def test_only_a_condition_that_both_sides_share_is_taken_off(rng):
    calibration = calibrated(made_trials(rng))
    for mean, echoes in (0, (0, 0)), (2, (2, 2)), (0, (0, 2)), (0, (2, 0)), (2, (np.nan, 2)):
        assert 0.02 < accepted(calibration, rng, mean, echoes) < 0.06, echoes
    assert accepted(calibration, rng, 3) > 0.85


@pytest.mark.parametrize("gender_known", [True, False])
def test_the_peers_level_is_among_same_gender_impostors_even_if_genders_are_unknown(rng, gender_known):
    trials = made_trials(rng)
    if not gender_known:
        other_gender = ~trials.is_target & (rng.random(len(trials.line)) < 0.5)
        trials = replace(trials, scores=trials.scores - 4 * other_gender[:, None], same_gender=~trials.same_gender)
    calibration = SharedConditions(quantile=0.95).fitted(trials, np.array([[1, 1e-3], [1, 1e-3]]))
    ordinary = measured(rng, np.zeros(4000))
    odds = calibration.log_odds(rng.standard_normal((4000, 2)), 1.0, ordinary, ordinary[0])
    slope, offset = calibration.state["odds"]
    assert np.mean(odds > slope * calibration.state["peer_level"] + offset) == pytest.approx(0.4, abs=0.06)


def test_novel_words_have_an_allowance_of_their_own(rng):
    known, novel = made_trials(rng), made_trials(rng)
    novel = replace(novel, novelty=novel.novelty + 1, scores=novel.scores + np.array([1.5, 0]))
    calibration = calibrated(Trials.joined([known, novel]))
    for novelty in 0, 0.5, 1:
        assert 0.02 < accepted(calibration, rng, 1.5 * novelty, novelty=novelty) < 0.07, novelty


def test_a_useless_part_gets_a_small_weight(rng):
    useful, useless = calibrated(made_trials(rng)).state["fusion"]
    assert abs(useless) < 0.1 * useful


def test_conditions_beyond_those_of_calibration_are_unfamiliar(rng):
    calibration = calibrated(made_trials(rng))
    assert calibration.is_familiar(*measured(rng, [2, 2]))
    assert calibration.is_familiar(*measured(rng, [0, 6]))
    assert not calibration.is_familiar(*measured(rng, [6, 6]))


def test_calibration_refuses_wrong_labels_and_rates_that_it_cannot_measure(rng):
    trials = made_trials(rng)
    with pytest.raises(TdsvError, match="check its speaker labels"):
        calibrated(replace(trials, is_target=~trials.is_target))
    with pytest.raises(TdsvError, match="3,600 distinct impostor attempts"):
        calibrated(trials).threshold(0.001)


@pytest.mark.parametrize("count", [4, 5, 6, 20])
def test_each_speaker_is_held_out_once_with_an_impostor(count):
    speakers = [f"s{number}" for number in range(count)]
    groups = folds(speakers * 2)
    assert sorted(speaker for group in groups for speaker in group) == sorted(speakers)
    assert all(2 <= len(group) < count for group in groups)


def take(recording, call, text="a", simulated=False):
    return Example("ann", recording, (text,), None, call, simulated=simulated)


def test_no_target_pair_shares_a_call_or_a_recording():
    takes = [take(f"{call}{n}", call) for call in "xy" for n in range(3)] + [take("z0", None)]
    takes += [take(each.recording, f"copy of {each.call}", simulated=True) for each in takes[:3]]
    pairing = choose_pairing(takes, prompted=False)
    trials = [(model, test) for model in pairing.models(takes) for test in takes if pairing.allows(model, test)]
    pairs = [(enrolled, test) for model, test in trials for enrolled in model]
    assert pairs
    for enrolled, test in pairs:
        assert enrolled.call != test.call and enrolled.recording != test.recording
        assert enrolled.simulated or test.simulated or None not in (enrolled.call, test.call)


def test_pairing_falls_back_to_other_texts_and_then_to_copies():
    first, copy = take("1", "x"), take("1", "copy", simulated=True)
    assert choose_pairing([first, copy, take("2", "y")], False) == Pairing(any_text=False, same_recording=False)
    assert choose_pairing([first, copy, take("2", "y", "b")], False) == Pairing(any_text=True, same_recording=False)
    assert choose_pairing([first, copy], False) == Pairing(any_text=True, same_recording=True)


@pytest.mark.parametrize(("kind", "top"), [("z", None), ("t", None), ("s", None), ("s", 4)])
def test_cohort_normalisation_matches_plain_numpy(rng, kind, top):
    models, words = random_models(rng), ("ab", "cd")
    owner, *others = (Speaker(rng, models, f"s{number}") for number in range(9))
    training = [example for other in others for text in ("ab cd", "dab") for example in other.examples(text, 2)]
    part = Part(Cepstra(), NoCompensation(), GmmUbm(gaussians=4), kind, top).fitted(training)
    verifier, row = part.verifier, np.zeros(1, int)
    cohort = [verifier.prepare(example.load()) for example in training if example.words == words]
    enrolment, test = (verifier.prepare(owner.say("ab cd")) for _ in range(2))

    def raw(takes, probe):
        return verifier.score(verifier.panel([verifier.enrol(takes)]), row, probe)[0]

    def standardised(scores):
        nearest = sorted(scores, reverse=True)[:top]
        return (raw([enrolment], test) - np.mean(nearest)) / np.std(nearest)

    z = standardised(raw([enrolment], probe) for probe in cohort)
    t = standardised(raw(cohort[first : first + 2], test) for first in range(0, 16, 2))
    found = part.compare(part.panel([part.enrol([enrolment], words)]), row, test, words).scores
    assert found == pytest.approx([{"z": z, "t": t, "s": (z + t) / 2}[kind]], rel=1e-3)


def test_a_cohort_that_scores_alike_gives_no_score(rng):
    models = random_models(rng)
    twin = Speaker(rng, models, "twin")
    take = twin.say("ab cd")
    training = [replace(twin.examples("ab cd", 1)[0], speaker=name, load=lambda: take) for name in "abc"]
    part = Part(Cepstra(), NoCompensation(), GmmUbm(gaussians=4), "t").fitted(training)
    with pytest.raises(Unscorable, match="scores alike"):
        part.cohort.test_side(part.verifier.prepare(twin.say("ab cd")), ("ab", "cd"))
