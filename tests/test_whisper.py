"""Whisper's encoder against transformers': with random weights, and with whisper-tiny's if the hub can be reached."""

import numpy as np
import pytest
import scipy.special
import soxr
import torch
from made_voices import TEXTS, say
from transformers import WhisperConfig, WhisperFeatureExtractor, WhisperModel

from tdsv.features import FrontEnd, Whisper, WhisperComponents
from tdsv.features.whisper import load_encoder
from tdsv.features.whisper_encoder import _biased_gelu, log_mel
from tdsv.pretrained import Weights, WeightsError

POSITIONS = 40
pytestmark = pytest.mark.xdist_group("whisper")
torch.set_num_threads(1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    torch.manual_seed(0)
    sizes = {"d_model": 128, "encoder_ffn_dim": 96, "encoder_layers": 3, "encoder_attention_heads": 2}
    model = WhisperModel(WhisperConfig(**sizes, max_source_positions=POSITIONS, decoder_layers=0))
    for parameter in model.encoder.parameters():  # biases and gains too, which would start at 0 and 1
        parameter.data += 0.1 * torch.randn_like(parameter)
    directory = tmp_path_factory.mktemp("whisper")
    model.half().save_pretrained(directory)
    return directory


@pytest.fixture(scope="module")
def speech():
    return say(TEXTS[0], "m1").astype(np.float32)


def reference_states(folder, mel):
    """transformers insists on a full window, so its window is cut to the input's length."""
    encoder = WhisperModel.from_pretrained(folder, dtype=torch.float32).encoder
    encoder.config.max_source_positions = frames = len(mel) // 2
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(encoder.embed_positions.weight[:frames])
    encoder.layer_norm = torch.nn.Identity()
    with torch.no_grad():
        return np.concatenate(encoder(torch.from_numpy(mel.T[None]), output_hidden_states=True).hidden_states)


@pytest.mark.parametrize("bands", [80, 128])
def test_the_log_mel_is_that_of_transformers(speech, bands):
    samples = soxr.resample(speech, 8000, 16000)
    expected = WhisperFeatureExtractor(bands)(samples, sampling_rate=16000, padding="longest").input_features[0]
    np.testing.assert_allclose(log_mel(samples, bands), expected.T, atol=2e-4)


def test_the_gelu_is_exact_to_rounding():
    x = np.r_[np.linspace(-12, 12, 4001), -1e6, 1e6].astype(np.float32)
    found = _biased_gelu(x[None].copy(), np.zeros_like(x))[0]
    np.testing.assert_allclose(found, x * scipy.special.ndtr(x.astype(float)), atol=2e-6, rtol=1e-6)


@pytest.mark.parametrize("frames", [4, 34, 2 * POSITIONS])
def test_random_layers_are_those_of_transformers(folder, rng, frames):
    mel = rng.normal(0, 0.5, (frames, 80)).astype(np.float32)
    states = load_encoder(Weights(str(folder), "model.safetensors"), 3)(mel)
    np.testing.assert_allclose(states, reference_states(folder, mel), atol=1e-4)


def test_whisper_tinys_layers_are_those_of_transformers(speech):
    weights = Weights("openai/whisper-tiny", "model.safetensors")
    try:
        weights.path()
    except WeightsError as error:
        pytest.skip(str(error))
    mel = log_mel(soxr.resample(speech, 8000, 16000))[:100]
    expected = reference_states(weights.source, mel)
    np.testing.assert_allclose(load_encoder(weights, 4)(mel), expected, atol=1e-3, rtol=1e-3)


def test_a_long_recording_is_encoded_in_equal_windows(folder, rng):
    mel = rng.normal(0, 0.5, (180, 80)).astype(np.float32)
    mel[56:64] = mel[116:124] = 0
    encoder = load_encoder(Weights(str(folder), "model.safetensors"), 3)
    other_ends = np.concatenate([-mel[:60], mel[60:120], -mel[120:]])
    np.testing.assert_allclose(encoder(mel)[:, 30:60], encoder(other_ends)[:, 30:60], atol=1e-5)
    np.testing.assert_allclose(encoder(mel)[0, 31:59], encoder(mel[60:120])[0, 1:-1], atol=1e-5)


def test_a_frame_is_centred_on_the_middle_of_its_step(folder, rng):
    front_end = Whisper(weights=str(folder), layers=(0,))
    for length in (480, 639, 640, *rng.integers(641, 20000, 10)):
        assert front_end.extract(rng.normal(0, 0.1, length)).shape == (length // 160, 128)
    clicks = np.zeros((2, 4000), np.float32)
    clicks[:, 400] = 1  # which sets the floor of both
    clicks[1, 15 * 160 + 80] = 0.5
    changes = np.abs(front_end.compute(clicks[0]) - front_end.compute(clicks[1])).max(axis=1)
    assert np.flatnonzero(changes > 1e-3).tolist() == [14, 15, 16]


def test_layers_lie_side_by_side_and_survive_saving(folder, speech):
    front_end = Whisper(weights=str(folder), layers=(3, 1))
    apart = [Whisper(weights=str(folder), layers=(layer,)).extract(speech) for layer in (3, 1)]
    restored = FrontEnd.restore(front_end.describe(), {})
    np.testing.assert_array_equal(restored.extract(speech), np.hstack(apart))
    assert restored.key == front_end.key


def test_a_missing_layer_and_a_damaged_checkpoint_are_named(folder, speech, tmp_path):
    with pytest.raises(WeightsError, match="no layer 4; choose `layers` from 0 to 3"):
        Whisper(weights=str(folder)).extract(speech)
    (tmp_path / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-9])
    with pytest.raises(WeightsError, match="damaged, or not a Whisper checkpoint"):
        Whisper(weights=str(tmp_path)).extract(speech)


@pytest.mark.parametrize("settings", [{"layers": ()}, {"layers": (-1,)}, {"step_ms": 10}, {"sha256": "abc"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Whisper(**settings)


def test_components_are_uncorrelated_and_do_not_hear_the_level(folder):
    recordings = [say(text, voice) for text in TEXTS[:2] for voice in ("m1", "f2")]
    front_end = WhisperComponents(weights=str(folder), layers=(1, 2), components=6)
    front_end.fit(iter(recordings))
    features = np.concatenate([front_end.extract(samples) for samples in recordings])
    np.testing.assert_allclose(np.corrcoef(features.T), np.eye(6), atol=0.01)
    assert (np.diff(features.var(axis=0)) < 0).all()
    restored = FrontEnd.restore(front_end.describe(), front_end.state)
    np.testing.assert_allclose(restored.extract(recordings[0] / 10), front_end.extract(recordings[0]), atol=0.02)
