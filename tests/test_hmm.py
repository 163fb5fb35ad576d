import itertools

import numpy as np
import pytest
from made_speech import LEXICON, claim, draw, random_mixtures, random_models, state_sequence
from scipy.special import logsumexp
from scipy.stats import norm

from tdsv.errors import TdsvError, Unscorable
from tdsv.hmm import kernels
from tdsv.hmm.chains import train_chain
from tdsv.hmm.graphs import chain_graph
from tdsv.hmm.hmmlearn_models import from_hmmlearn, to_hmmlearn
from tdsv.hmm.mixtures import Mixtures
from tdsv.hmm.phones import Grammar, PhoneModels
from tdsv.hmm.training import Schedule, accumulate, adapted, mean_log_likelihood, next_models

SEEDS = range(5)


def densities(mixtures, features):
    each = norm.logpdf(features[:, None], mixtures.means, np.sqrt(mixtures.variances)).sum(axis=2)
    each += np.log(mixtures.weights)
    return np.array([logsumexp(each[:, a:b], axis=1) for a, b in itertools.pairwise(mixtures.offsets)])


@pytest.mark.parametrize("seed", SEEDS)
def test_state_likelihoods_match_scipy(seed):
    rng = np.random.default_rng(seed)
    mixtures, features = random_mixtures(rng, 6, 32, 5), rng.normal(0, 4, (37, 5))
    np.testing.assert_allclose(mixtures.log_likelihoods(features), densities(mixtures, features), rtol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_chain_agrees_with_hmmlearn(seed):
    rng = np.random.default_rng(seed)
    mixtures, stay = random_mixtures(rng, 6, 4, 3, spread=2), rng.uniform(0.5, 0.9, 6)
    stay[-1] = 1 - 1e-9  # as in hmmlearn, whose last state never leaves
    features = draw(rng, mixtures, np.repeat(range(6), [5, 7, 4, 6, 5, 25]))
    peer, emissions, graph = (
        to_hmmlearn(mixtures, stay),
        mixtures.log_likelihoods(features),
        chain_graph(6).weighted_graph(stay),
    )
    expected, path = peer.decode(features)
    leaving = np.log1p(-stay[-1])
    score, nodes = kernels.viterbi(emissions, *graph)
    assert nodes.tolist() == path.tolist()
    assert score - leaving == pytest.approx(expected, rel=1e-5)
    log_stay, log_leave = np.float32([np.log(stay), np.log1p(-stay)])
    assert kernels.chain_scores(emissions, log_stay, log_leave, np.array([0, 6]))[0] == pytest.approx(
        expected, rel=1e-5
    )
    total, posteriors = kernels.forward_backward(emissions, *graph)
    assert total - leaving == pytest.approx(peer.score(features), rel=1e-5)
    np.testing.assert_allclose(posteriors.T, peer.predict_proba(features), atol=1e-3)


def test_models_survive_the_trip_through_hmmlearn(rng):
    mixtures, stay = random_mixtures(rng, 5, 4, 3), rng.uniform(0.5, 0.9, 5)
    peer = to_hmmlearn(mixtures, stay)
    back, back_stay = from_hmmlearn(peer)
    for name in ("weights", "means", "variances", "offsets"):
        np.testing.assert_allclose(getattr(back, name), getattr(mixtures, name))
    np.testing.assert_allclose(back_stay[:-1], stay[:-1])
    peer.transmat_ = np.full((5, 5), 0.2)
    with pytest.raises(TdsvError, match="left-to-right"):
        from_hmmlearn(peer)


def every_path(models, words, frames):
    """Each choice of silences, pronunciations and durations: its states by frame, and its log probability."""
    for pauses in itertools.product([(), ("<sil>",)], repeat=len(words) + 1):
        for ways in itertools.product(*(LEXICON[word] for word in words)):
            phones = [phone for pause, way in zip(pauses, [*ways, ()], strict=True) for phone in (*pause, *way)]
            states = np.array([2 * models.phones.index(phone) + k for phone in phones for k in range(2)])
            for cuts in itertools.combinations(range(1, frames), len(states) - 1):
                lengths, stay = np.diff([0, *cuts, frames]), models.stay[states]
                yield (
                    np.repeat(states, lengths),
                    (lengths - 1) @ np.log(stay) + np.log1p(-stay).sum() + len(pauses) * np.log(0.5),
                )


@pytest.mark.parametrize("seed", SEEDS)
def test_forced_decoding_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    models, features = random_models(rng, spread=0.7), rng.standard_normal((11, 4)).astype(np.float32)
    emissions = densities(models.mixtures, features)
    paths, priors = map(np.array, zip(*every_path(models, ["either", "ab"], 11), strict=True))
    scores = priors + emissions[paths, np.arange(11)].sum(axis=1)
    decoder = models.decoder(claim("either ab"))
    assert decoder.align(features).states.tolist() == paths[scores.argmax()].tolist()
    total, posteriors = decoder.posteriors(features)
    assert total == pytest.approx(logsumexp(scores), rel=1e-5)
    expected = [np.exp(scores - logsumexp(scores)) @ (paths == state) for state in decoder.graph.states]
    np.testing.assert_allclose(np.add.reduceat(posteriors, decoder.gaussians[1][:-1]), expected, atol=1e-4)


def test_the_loose_grammar_recognises_words_and_their_times(rng):
    models = random_models(rng, size=12)
    states = state_sequence(rng, models, "cd cd ab dab")
    alignment = models.decoder(claim("ab cd dab", loose=True)).align(draw(rng, models.mixtures, states))
    spans = alignment.word_spans()
    assert [word for word, _, _ in spans] == ["cd", "cd", "ab", "dab"]
    assert (spans[0][1], spans[-1][2] - 1) == tuple(np.flatnonzero(states > 1)[[0, -1]])


def test_pronunciations_of_a_word_share_slots(rng):
    decoder = random_models(rng).decoder(Grammar(("word",), ((("a", "b", "c"), ("a", "c"), ("d", "b", "c", "a")),)))
    assert (decoder.slots[decoder.graph.word == 0][::2] // 2).tolist() == [0, 1, 2, 0, 2, 0, 1, 2, 2]


def test_too_few_frames_or_an_unknown_phone_is_unscorable(rng):
    models = random_models(rng)
    with pytest.raises(Unscorable, match="too short"):
        models.decoder(claim("ab cd")).align(np.zeros((7, 4), np.float32))
    with pytest.raises(Unscorable, match="no phone z"):
        models.decoder(Grammar(("zed",), ((("z",),),)))


@pytest.mark.parametrize("shared_variance", [False, True])
def test_a_flat_start_finds_the_states_and_never_loses_likelihood_between_splits(rng, shared_variance):
    truth = random_models(rng, size=8)
    texts = ["ab cd", "dab", "cd ab", "cd dab ab"] * 15
    spoken = [state_sequence(rng, truth, text) for text in texts]
    data = [draw(rng, truth.mixtures, states) for states in spoken]
    schedule = Schedule(gaussians=4, frames_per_gaussian=30, shared_variance=shared_variance)
    models, history = PhoneModels.flat([*"abcd", "unheard"], 2, 8), []
    for index, size in enumerate(schedule.sizes()):
        decoders = [models.decoder(claim(text)) for text in texts]
        paths = [d.align(x) if index else d.align_evenly(len(x)) for d, x in zip(decoders, data, strict=True)]
        statistics = accumulate(models.mixtures, zip(data, (path.states for path in paths), strict=True))
        history.append((size, mean_log_likelihood(models, statistics)))
        models = next_models(models, statistics, schedule, index)
    assert all(b[1] >= a[1] - 1e-4 for a, b in itertools.pairwise(history) if a[0] == b[0])
    assert np.mean(np.concatenate([path.states for path in paths]) // 2 == np.concatenate(spoken) // 2) > 0.97
    assert models.mixtures.sizes.tolist() == [4] * 10 + [1, 1]
    assert np.isfinite(models.mixtures.coefficients).all()


def test_a_constant_dimension_meets_the_variance_floor(rng):
    states = np.repeat([0, 1], 100)
    features = np.column_stack([rng.standard_normal(200), 10.0 * states]).astype(np.float32)
    flat = PhoneModels(("<sil>",), Mixtures.flat(2, 2), np.full(2, 0.5))
    trained = next_models(flat, accumulate(flat.mixtures, [(features, states)]), Schedule(1, variance_floor=0.1), 0)
    np.testing.assert_allclose(trained.mixtures.variances[:, 1], 2.5, rtol=1e-4)


def test_a_chain_learns_its_states_and_adapts_by_counts(rng):
    means = np.array([[0.0, 0], [8, 0], [8, 8], [0, 8]])
    takes = [
        np.float32(np.repeat(means, n, axis=0) + rng.normal(0, 0.1, (sum(n), 2)))
        for n in ([9, 12, 8, 11], [11, 8, 12, 9])
    ]
    chain = train_chain(takes, 4, 1, np.ones(2))
    np.testing.assert_allclose(chain.means[:, 0], means, atol=0.1)
    later = np.float32(np.repeat(means + 0.9, 10, axis=0))
    np.testing.assert_allclose(
        chain.adapted(later, np.ones(2)).means, (20 * chain.means + 10 * later[::10, None]) / 30, atol=1e-3
    )


def test_adaptation_moves_a_mean_by_its_share_of_the_frames(rng):
    start = random_models(rng, most=1)
    features, states = rng.normal(5, 1, (30, 4)).astype(np.float32), np.full(30, 3)
    means = adapted(start, accumulate(start.mixtures, [(features, states)]), relevance=90).mixtures.means
    expected = start.mixtures.means.copy()
    expected[3] = 0.75 * expected[3] + 0.25 * features.mean(axis=0)
    np.testing.assert_allclose(means, expected, atol=1e-4)
