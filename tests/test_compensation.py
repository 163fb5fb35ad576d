import itertools

import numpy as np
import pytest
from made_speech import Speaker, claim, random_models, state_sequence
from scipy.fft import dct, idct
from scipy.optimize import approx_fprime

from tdsv.compensation import Compensation, Take, likelihood
from tdsv.compensation.bussgang import Bussgang
from tdsv.compensation.calls import Calls
from tdsv.compensation.cepstral import StaticRst
from tdsv.compensation.contrast import BandContrast
from tdsv.compensation.likelihood import MaximumLikelihood
from tdsv.compensation.offset import ObservationOffset
from tdsv.compensation.spectral import BlindDeconvolution
from tdsv.errors import Unscorable
from tdsv.features.filterbank import olano
from tdsv.hmm.mixtures import Mixtures
from tdsv.hmm.phones import PhoneModels

TEXT = "ab cd dab cd ab"


class Talker:
    """Filter powers whose Olano observations are drawn from known models, each state at a level of its own."""

    def __init__(self, rng):
        self.rng, means = rng, olano(np.exp(rng.normal(0, 1.5, (10, 14))))
        mixtures = Mixtures(np.ones(10), means, np.full((10, 14), 0.01**2), np.arange(11))
        self.models = PhoneModels(("<sil>", *"abcd"), mixtures, np.full(10, 0.9))

    def say(self, loose=False):
        states = state_sequence(self.rng, self.models, TEXT, (8, 14))
        observations = self.rng.normal(self.models.mixtures.means[states], 0.01)
        powers = np.float32(observations**4 * np.exp(self.rng.normal(0, 1, (len(states), 1))))
        return Take(powers, self.models.decoder(claim("ab cd dab" if loose else TEXT, loose)).align(olano(powers)))

    def over_noisy_line(self, channel):
        """A take with long pauses, to which white noise is added after the channel."""
        take = self.say()
        speech = np.where(take.alignment.speech[:, None], take.features * channel, 0)
        speech = np.pad(speech, ((60, 60), (0, 0)))
        powers = np.float32(speech + speech.mean() / 300 * self.rng.gamma(8, 1 / 8, speech.shape))
        return Take(powers, take.alignment.decoder.align(olano(powers)))

    def fitted(self, method):
        method.fit([self.say() for _ in range(10)])
        return method


@pytest.fixture
def talker(rng):
    return Talker(rng)


def error_db(estimate, channel):
    return np.std(10 * np.log10(estimate * channel))


@pytest.mark.parametrize("seed", range(5))
def test_gradients_match_finite_differences(seed):
    rng = np.random.default_rng(seed)
    problem = likelihood.Problem(
        relative=np.exp(rng.normal(0, 1, (20, 14))),
        level=rng.uniform(0.5, 2, 14),
        expected=olano(rng.uniform(0.1, 1, (20, 14))),
        precision=rng.uniform(50, 200, 14),
        trust=rng.uniform(0, 1, 20),
        usual_noise=-0.4,
        prior=0.7,
    )
    correction = rng.normal(0, 0.5, (2, 14))  # noise both added and subtracted
    numeric = approx_fprime(correction.ravel(), lambda flat: likelihood.cost(flat.reshape(2, 14), problem)[0], 1e-7)
    np.testing.assert_allclose(likelihood.cost(correction, problem)[1].ravel(), numeric, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("loose", [False, True])
def test_a_known_channel_is_recovered(talker, rng, loose):
    channel, take = 10 ** (rng.normal(0, 8, 14) / 10), talker.say(loose)
    heard = take.with_features(take.features * channel)
    methods = (MaximumLikelihood(), BlindDeconvolution())
    likely, blind = (error_db(talker.fitted(m).apply(heard).estimates["channel"], channel) for m in methods)
    assert likely < min(0.15, blind)


@pytest.mark.parametrize("passes", [1, 4, 12])
def test_noise_after_the_channel_does_not_lead_the_estimate_astray(talker, rng, passes):
    methods = MaximumLikelihood(passes=passes), BlindDeconvolution(), MaximumLikelihood(passes=12, noise_margin_db=-200)
    methods, errors = [talker.fitted(method) for method in methods], []
    for channel in 10 ** (rng.normal(0, 3, (6, 14)) / 10):
        take = talker.over_noisy_line(channel)
        errors.append([error_db(method.apply(take).estimates["channel"], channel) for method in methods])
    likely, blind, trusting = np.mean(errors, axis=0)
    assert likely < blind and likely < trusting / 2


def test_a_frame_with_no_trust_has_no_say(talker, rng):
    take = talker.say()
    observations, trust = olano(take.features), np.ones(len(take.features))
    trust[20:30] = 0
    changed = np.where(trust[:, None], observations, olano(rng.uniform(0.1, 1, 14)))
    first, second = (take.alignment.decoder.posteriors(each, trust)[1] for each in (observations, changed))
    np.testing.assert_allclose(first, second, atol=1e-5)


def test_a_known_offset_is_recovered(talker, rng):
    take, offset = talker.say(), rng.normal(0, 0.02, 14)
    moved = np.float32((olano(take.features) + offset) ** 4)
    result = ObservationOffset(noise_margin_db=-200).apply(take.with_features(moved))
    before, after = (np.square(olano(powers) - olano(take.features)).mean() for powers in (moved, result.features))
    assert after < before / 10
    np.testing.assert_allclose(result.features.sum(axis=1), moved.sum(axis=1), rtol=1e-4)


def test_a_known_noise_is_recovered(talker, rng):
    take = talker.say()
    noise = np.median(take.features, axis=0) * rng.uniform(0.05, 0.15, 14)
    method = talker.fitted(MaximumLikelihood(channel=False, noise=True, passes=10))
    result = method.apply(take.with_features(take.features + noise))
    assert np.median(np.abs(np.log(-result.estimates["noise"] / noise))) < np.log(1.25)
    before, after = (
        np.square(olano(powers) - olano(take.features)).mean() for powers in (take.features + noise, result.features)
    )
    assert after < before / 4


@pytest.mark.parametrize(("channel", "noise"), [(True, False), (False, True), (True, True)])
def test_no_em_pass_lowers_the_likelihood(talker, rng, channel, noise):
    take, method = talker.say(), talker.fitted(MaximumLikelihood(channel=channel, noise=noise, passes=8, steps=2))
    powers = np.float32(take.features * np.exp(rng.normal(0, 0.7, 14)) + 0.001)
    history = [
        value
        for value, _ in method.improvements(
            powers, np.quantile(powers, 0.1, axis=0).astype(float), take.alignment.decoder
        )
    ]
    assert all(later >= earlier - 0.5 for earlier, later in itertools.pairwise(history))  # float32 on sums of 1e4
    assert history[-1] > history[0] + 100


@pytest.mark.parametrize("loose", [False, True])
def test_bussgang_is_causal_for_any_chunking_and_converges(talker, rng, loose):
    channel, take = 10 ** (rng.normal(0, 3, 14) / 10), talker.say(loose)
    powers, decoder = np.float32(take.features * channel), take.alignment.decoder
    whole = Bussgang().apply(take.with_features(powers))
    for cuts in (np.arange(len(powers)), np.sort(rng.integers(0, len(powers), 9))):
        stream = Bussgang().stream(decoder)
        assert np.array_equal(np.concatenate([stream.feed(chunk) for chunk in np.split(powers, cuts)]), whole.features)
    other_ending = np.concatenate([powers[:100], powers[::-1]])
    assert np.array_equal(Bussgang().stream(decoder).feed(other_ending)[:100], whole.features[:100])
    assert error_db(whole.estimates["channel"], channel) < 0.5


def test_bussgang_makes_no_update_when_no_node_is_kept(talker):
    take = talker.say()
    assert np.array_equal(Bussgang(threshold=1.1, average_frames=0).apply(take).features, take.features)


def test_bussgang_carries_its_estimate_through_a_call_in_whatever_order_it_is_asked(talker, rng):
    channel = 10 ** (rng.normal(0, 4, 14) / 10)
    takes = [take.with_features(take.features * channel) for take in (talker.say() for _ in range(4))]

    def compensated(method, order):
        calls = Calls(method, [[0, 1, 2]], takes.__getitem__)
        return {key: calls.compensated(key).estimates for key in order}

    in_turn, shuffled = compensated(Bussgang(), range(4)), compensated(Bussgang(), [2, 0, 3, 1, 2])
    assert all(np.array_equal(in_turn[key]["channel_by_frame"], shuffled[key]["channel_by_frame"]) for key in range(4))
    starts = [in_turn[key]["channel_by_frame"][0] for key in range(4)]
    np.testing.assert_allclose(starts[1], in_turn[0]["channel"], rtol=1e-5)
    assert error_db(starts[2], channel) < error_db(starts[0], channel) / 3
    np.testing.assert_allclose([starts[3], compensated(Bussgang(carry=False), [2])[2]["channel_by_frame"][0]], 1)


def test_static_rst_undoes_a_scaling_of_the_statics_alone(talker):
    takes = [take.with_features(olano(take.features)) for take in (talker.say() for _ in range(11))]
    method = StaticRst(statics=4, prior_frames=0)
    method.fit(takes[1:])
    plain, scaled = method.apply(takes[0]), method.apply(takes[0].with_features(3 * takes[0].features + 1))
    np.testing.assert_allclose(scaled.features[:, :4], plain.features[:, :4], atol=1e-4)
    np.testing.assert_allclose(scaled.features[:, 4:], 3 * plain.features[:, 4:], atol=1e-4)


def test_a_method_that_gives_nan_makes_the_utterance_unscorable(talker):
    class Broken(Compensation, name="broken"):
        def apply(self, take):
            return take.with_features(take.features * np.nan)

    with pytest.raises(Unscorable, match="broken compensation"):
        Broken().checked(talker.say())


def test_band_contrast_gives_a_flattened_band_the_usual_rise_and_fall(rng):
    speaker, method = Speaker(rng, random_models(rng, size=6, most=1, spread=9), strength=0), BandContrast(smoothing=0)
    method.fit(speaker.say(TEXT) for _ in range(30))
    take, contrast = speaker.say(TEXT), np.array([1, 1, 0, 1, 0.5, 1])
    masked = idct(dct(take.features, 3) * contrast + rng.normal(0, 9, 6), 3)
    mended, clean = method.apply(take.with_features(masked)), take.speech - take.speech.mean(axis=0)
    np.testing.assert_allclose(mended.estimates["contrast"], contrast, atol=0.1)
    assert np.std(mended.speech - clean) < 0.1 * clean.std()
