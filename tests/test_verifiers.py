from dataclasses import replace

import numpy as np
import pytest
from made_speech import Speaker, random_models
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from tdsv.compensation import rst
from tdsv.compensation.cepstral import MeanSubtraction
from tdsv.corpus.protocol import Trial
from tdsv.evaluation.metrics import eer
from tdsv.hmm.chains import ChainModel
from tdsv.hmm.hmmlearn_models import to_hmmlearn
from tdsv.methods import unnest
from tdsv.recipe.adaptation import plan
from tdsv.scoring.cohort import Cohort
from tdsv.scoring.logistic import fit_logistic
from tdsv.scoring.normalisation import cohort_moments, normalise
from tdsv.verifiers.gmm_ubm import GmmUbm
from tdsv.verifiers.nearest import NearestNeighbour
from tdsv.verifiers.phrase_hmm import PhraseHmm
from tdsv.verifiers.supervector import Supervector
from tdsv.verifiers.supervector.variability import Sparse, principal_directions

TEXT, FIRST = "ab cd dab", np.zeros(1, int)


@pytest.fixture
def crowd(rng):
    models = random_models(rng, size=6)
    return [Speaker(rng, models, f"s{number}") for number in range(20)]


def fitted(verifier, crowd, view=lambda take: take):
    verifier.fit([example.viewed(view) for speaker in crowd[:12] for example in speaker.examples(TEXT, 4)])
    return verifier


def error_rate(verifier, crowd, view=lambda take: take, channel=lambda take: take, enrolled=(TEXT,) * 3):
    fitted(verifier, crowd, view)
    evaluated = crowd[12:]
    panel = verifier.panel(
        [verifier.enrol([verifier.prepare(view(s.say(text))) for text in enrolled]) for s in evaluated]
    )
    tests = [verifier.prepare(view(channel(speaker.say(TEXT)))) for speaker in evaluated * 4]
    scores = np.array([verifier.score(panel, np.arange(8), test) for test in tests])
    same = np.tile(np.eye(8, dtype=bool), (4, 1))
    return eer(scores[same], scores[~same])


@pytest.mark.parametrize(
    "kind", [PhraseHmm, lambda: GmmUbm(gaussians=16), lambda: Supervector(context=2, trajectories=2, channels=3)]
)
@pytest.mark.parametrize("enrolled", [(TEXT,) * 3, ("cd ab", "dab cd", "ab dab")], ids=["fixed", "prompted"])
def test_speakers_are_told_apart(crowd, kind, enrolled):
    assert error_rate(kind(), crowd, enrolled=enrolled) < 0.07


def test_a_phrase_hmm_cannot_judge_words_that_it_never_heard(crowd):
    verifier = fitted(PhraseHmm(), crowd)
    panel = verifier.panel([verifier.enrol([verifier.prepare(crowd[-1].say("ab cd"))])])
    assert np.isnan(verifier.score(panel, FIRST, verifier.prepare(crowd[-1].say(TEXT)))).all()


@pytest.mark.parametrize("matched", [False, True])
def test_the_phrase_score_is_equation_8_by_hmmlearn(crowd, matched):
    verifier, speaker = fitted(PhraseHmm(rst=matched, background_gaussians=2), crowd), crowd[-1]
    model = verifier.enrol([verifier.prepare(speaker.say(TEXT)) for _ in range(3)])
    probe = verifier.prepare(speaker.say(TEXT))
    frames, chain = probe["frames"], ChainModel(**unnest("0", model))
    assert chain.means.shape == (round(1.5 * 7), 4, 6)
    if matched:
        rotation, shift = rst.transform(rst.Moments(model["mean"], model["covariance"]), rst.moments(frames))
        frames = frames @ rotation.T + shift

    def best_path(mixtures, stay, piece):
        """hmmlearn has no final state, so one more is added that only a far-off last frame fits."""
        far, size = np.full((1, 6), 1e3), len(mixtures.weights)
        arrays = [
            np.append(mixtures.weights, 1),
            np.vstack([mixtures.means, far]),
            np.vstack([mixtures.variances, far**0]),
        ]
        peer = to_hmmlearn(type(mixtures)(*arrays, np.append(mixtures.offsets, size + 1)), np.append(stay, 1))
        return peer.decode(np.vstack([piece, far]))[0] + 3 * np.log(2 * np.pi) - np.log1p(-stay[-1])

    target = best_path(chain.mixtures(verifier.variance_scale * verifier.state["variance"]), chain.stay, frames)
    si, background = verifier.background, 0
    for first, end, state in probe["phones"]:
        rows, offsets = si.mixtures.rows_of(np.arange(state, state + 2))
        phone = type(si.mixtures)(
            si.mixtures.weights[rows], si.mixtures.means[rows], si.mixtures.variances[rows], offsets
        )
        background += best_path(phone, si.stay[state : state + 2], frames[first:end]) + np.log1p(-si.stay[state + 1])
    score = verifier.score(verifier.panel([model]), FIRST, probe)[0]
    assert score == pytest.approx((target - background) / len(frames), abs=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_rst_satisfies_equations_5_and_7(seed):
    rng = np.random.default_rng(seed)
    takes = [rng.standard_normal((n, 5)) @ rng.standard_normal((5, 5)) + rng.normal(0, 3, 5) for n in (40, 90, 60)]
    train, test = rst.training_moments([rst.moments(take) for take in takes[:2]]), takes[2]
    np.testing.assert_allclose(train.covariance, np.mean([np.cov(t.T, bias=True) for t in takes[:2]], axis=0))
    np.testing.assert_allclose(train.mean, np.mean([take.mean(axis=0) for take in takes[:2]], axis=0))
    rotation, shift = rst.transform(train, rst.moments(test))
    matched = test @ rotation.T + shift
    np.testing.assert_allclose(np.cov(matched.T, bias=True), train.covariance, atol=1e-8)
    np.testing.assert_allclose(matched.mean(axis=0), train.mean, atol=1e-8)
    rotation, shift = rst.transform(train, train)
    np.testing.assert_allclose(np.column_stack([rotation, shift]), np.eye(5, 6), atol=1e-8)


def test_rst_stays_finite_with_fewer_frames_than_dimensions(rng):
    train, test = rst.moments(rng.standard_normal((100, 24))), rst.moments(rng.standard_normal((5, 24)))
    assert np.abs(rst.transform(train, test)[0]).max() < 1e4


def test_rst_beats_cms_under_a_full_matrix_distortion(crowd, rng):
    def distorted(take):
        mixing = rng.normal(0, 0.25, (6, 6))
        return take.with_features(take.features @ (np.eye(6) + (mixing + mixing.T) / 2) * rng.uniform(0.4, 1) + 2)

    cms = error_rate(PhraseHmm(), crowd, MeanSubtraction().apply, distorted)
    assert error_rate(PhraseHmm(rst=True), crowd, channel=distorted) < cms / 2


@pytest.mark.parametrize("matched", [False, True])
def test_adaptation_moves_a_phrase_hmm_towards_the_new_take(crowd, matched):
    verifier = fitted(PhraseHmm(rst=matched), crowd)
    model, probe = verifier.enrol([verifier.prepare(crowd[-1].say(TEXT))] * 2), verifier.prepare(crowd[-2].say(TEXT))
    adapted = verifier.adapt(model, probe)
    before, after = verifier.score(verifier.panel([model, adapted]), np.arange(2), probe)
    assert after > before
    if matched:
        np.testing.assert_allclose(adapted["mean"], (2 * model["mean"] + probe["frames"].mean(axis=0)) / 3, atol=1e-5)


@pytest.mark.parametrize("enrolled", [(TEXT,), ("cd ab", "dab cd")], ids=["fixed", "prompted"])
def test_adaptation_leaves_impostors_where_they_were(crowd, enrolled):
    def rise(verifier):
        rises = []
        for owner in crowd[12:16]:
            model = adapted = verifier.enrol([verifier.prepare(owner.say(text)) for text in enrolled])
            for _ in range(4):
                adapted = verifier.adapt(adapted, verifier.prepare(owner.say(TEXT)))
            panel = verifier.panel([model, adapted])
            rises += [np.diff(verifier.score(panel, np.arange(2), verifier.prepare(s.say(TEXT)))) for s in crowd[16:]]
        return np.mean(rises)

    assert abs(rise(fitted(PhraseHmm(), crowd))) < rise(fitted(PhraseHmm(reference_takes=0), crowd)) / 2


def test_samples_follow_their_states_mixtures(rng):
    mixtures, states = random_models(rng).mixtures, np.repeat([0, 3, 5], 4000)
    frames, merged = mixtures.sample(states, rng).reshape(3, 4000, -1), mixtures.merged()
    np.testing.assert_allclose(frames.var(axis=1), merged.variances[[0, 3, 5]], rtol=0.12)
    assert np.abs((frames.mean(axis=1) - merged.means[[0, 3, 5]]) / frames.std(axis=1)).max() < 0.06


def test_a_small_cohorts_deviations_are_drawn_together_and_prompts_are_not_its_phrases(crowd):
    examples = [example for speaker in crowd[:4] for example in speaker.examples(TEXT, 3)]
    verifier = fitted(GmmUbm(gaussians=4), crowd)
    members, probes = Cohort.gather(verifier, examples, False), [verifier.prepare(s.say(TEXT)) for s in crowd[12:]]
    plain, drawn = (
        np.array([Cohort(verifier, members, None, 200, relevance).test_side(probe, ()) for probe in probes])
        for relevance in (0, 12)
    )
    np.testing.assert_allclose(drawn[:, 0], plain[:, 0])
    assert np.var(drawn[:, 1] ** 2) == pytest.approx(np.var(plain[:, 1] ** 2) / 16)  # 4 speakers' worth in 16

    examples += [example for speaker in crowd[:4] for example in speaker.examples("dab ab", 3)]
    for prompted in (False, True):
        cohort = Cohort(verifier, Cohort.gather(verifier, examples, prompted), None, 200, 0)
        assert np.array_equal(*(cohort.test_side(probes[0], words) for words in ((), tuple(TEXT.split())))) == prompted


@pytest.mark.parametrize("seed", range(5))
def test_an_adapting_test_never_reaches_its_own_or_an_earlier_score(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(60)
    trials = [Trial("m", "s", f"t{n}", (f"u{n}",), (("w",),), "-", "-", int(order[n])) for n in range(60)]
    targets = sorted(range(12), key=lambda row: order[row])
    trials.append(Trial("m", "s", "call", (f"u{targets[1]}", "other"), (("w",),) * 2, "-", "-", 99))
    versions, updates = plan(trials, np.array([True] * 12 + [False] * 48 + [True]))
    assert updates["m"] == [trials[targets[n - 1]] for n in (2, 4, 6, 8)]
    assert versions[targets].tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 4]
    assert versions[-1] == 0
    assert np.bincount(versions[12:60]).tolist() == [8, 8, 8, 8, 16]


@pytest.mark.parametrize("seed", range(5))
def test_nearest_neighbour_distances_match_scipy(seed):
    rng = np.random.default_rng(seed)
    verifier = NearestNeighbour()
    verifier.state = {"classes": np.array([8]), "unmatched": np.array([1.5])}
    enrolled, test = (rng.uniform(0, 0.4, (n, 14)).astype(np.float32) for n in (60, 25))
    theirs, mine = rng.integers(0, 6, 60), rng.integers(2, 8, 25)
    their_words, my_words = rng.integers(0, 3, 60), rng.integers(1, 4, 25)
    same_state = theirs[:, None] == mine
    same_node = same_state & (their_words[:, None] == my_words)
    may_meet = np.where(same_node.any(axis=0), same_node, same_state)
    table = np.where(may_meet, cdist(enrolled, test, "sqeuclidean"), np.inf)
    forward, backward = np.nan_to_num(table.min(axis=0), posinf=1.5), table.min(axis=1)
    halves = [
        verifier.by_class(enrolled[half], theirs[half], their_words[half]) for half in np.arange(60).reshape(2, 30)
    ]
    probe = verifier.by_class(test, mine, my_words)
    found = verifier.distances(verifier.panel([probe, verifier.enrol(halves)]), np.array([1]), probe)
    np.testing.assert_allclose(found[0], [forward.mean(), backward[np.isfinite(backward)].mean()], rtol=1e-5)


def test_gmm_ubm_with_every_gaussian_is_the_textbook_ratio(crowd):
    verifier = fitted(GmmUbm(gaussians=4, top=4), crowd)
    enrolment, probe = (verifier.prepare(crowd[-1].say(TEXT)) for _ in range(2))
    weights, means, variances = (verifier.state[name] for name in ("weights", "means", "variances"))

    def log_densities(frames, centres):
        return np.log(weights) + norm.logpdf(frames[:, None], centres, np.sqrt(variances)).sum(axis=2)

    posteriors = log_densities(enrolment["frames"], means)
    posteriors = np.exp(posteriors - logsumexp(posteriors, axis=1, keepdims=True))
    adapted = (posteriors.T @ enrolment["frames"] + 3 * means) / (posteriors.sum(axis=0) + 3)[:, None]
    ratio = logsumexp(log_densities(probe["frames"], adapted), axis=1) - logsumexp(
        log_densities(probe["frames"], means), axis=1
    )
    assert verifier.score(verifier.panel([verifier.enrol([enrolment])]), FIRST, probe)[0] == pytest.approx(
        ratio.mean(), abs=1e-3
    )


def test_channel_directions_span_the_top_singular_vectors(rng):
    vectors = np.float32(rng.standard_normal((80, 3)) @ rng.standard_normal((3, 40)) + rng.normal(0, 0.05, (80, 40)))
    sparse = [Sparse(np.arange(5), vector.reshape(5, 2, 4)) for vector in vectors]
    found = principal_directions(sparse, np.eye(4, dtype=np.float32), (5, 2), 3).transpose(1, 0, 2).reshape(3, 40)
    overlap = np.linalg.qr(found.T)[0].T @ np.linalg.svd(vectors)[2][:3].T
    np.testing.assert_allclose(np.linalg.svd(overlap)[1], 1, atol=1e-3)


def test_the_supervector_learns_to_ignore_what_simulated_channels_do(crowd, rng):
    patterns = rng.standard_normal((2, 10, 6))

    def through_a_channel(take):
        return take.with_features(
            take.features + np.tensordot(rng.normal(0, 1.5, 2), patterns, 1)[take.alignment.states]
        )

    originals = [example for speaker in crowd[:12] for example in speaker.examples(TEXT, 2)]
    received = [(e, f"copy {n}", through_a_channel(e.load())) for e in originals for n in range(4)]
    copies = [replace(e, load=lambda take=take: take, call=call, simulated=True) for e, call, take in received]
    errors = []
    for channels in (0, 6):
        verifier = Supervector(context=2, trajectories=2, gaussians=1, channels=channels)
        verifier.fit(originals + copies)
        models, tests = ([verifier.prepare(through_a_channel(s.say(TEXT))) for s in crowd[12:] * n] for n in (1, 4))
        scores = np.array([verifier.score(verifier.panel(models), np.arange(8), test) for test in tests])
        same = np.tile(np.eye(8, dtype=bool), (4, 1))
        errors.append(eer(scores[same], scores[~same]))
    assert errors[1] < errors[0] / 2


def test_adaptive_s_norm_by_hand():
    model, test = cohort_moments(np.array([1.0, 3, -9]), 2), cohort_moments(np.array([0.0, 4]))
    assert normalise(np.array([6.0]), model, test) == pytest.approx([(4 + 2) / 2])


def test_calibration_matches_scikit_learn_and_survives_separable_scores(rng):
    is_target = np.arange(20_000) < 4000
    scores = rng.standard_normal((20_000, 2)) * [1, 50] + is_target[:, None] * [2, 40]
    peer = LogisticRegression(C=1e9, class_weight="balanced", tol=1e-8, max_iter=1000).fit(scores, is_target)
    np.testing.assert_allclose(fit_logistic(scores, is_target), [*peer.coef_[0], *peer.intercept_], rtol=0.01)
    slope, offset = fit_logistic(is_target[3980:4020, None] * 1.0, is_target[3980:4020])
    assert (offset, slope + offset) == pytest.approx((-np.log(21), np.log(21)), abs=1e-3)
