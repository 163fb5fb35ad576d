"""The ONNX part, with a generated network that pools each band's spread. All speech is synthetic."""

import sys

import numpy as np
import onnx
import pytest
import soxr
from made_voices import TEXTS, VOICES, say, segmenter
from recipes import SMALL, Recipe
from transformers.audio_utils import mel_filter_bank, spectrogram

from tdsv.compensation.base import NoCompensation
from tdsv.compensation.cepstral import MeanSubtraction
from tdsv.errors import ModelFault, TdsvError
from tdsv.examples import Example
from tdsv.features import Cepstra, WeSpeakerFbank
from tdsv.features.recording import Recording
from tdsv.pretrained import WeightsError
from tdsv.system import VOICE, System
from tdsv.system.part import Part
from tdsv.system.training import Training
from tdsv.verifiers.gmm_ubm import GmmUbm
from tdsv.verifiers.onnx_embedding import OnnxEmbedding, _load_network

PHRASE = TEXTS[0]
WORDS = tuple(PHRASE.split())
SPREAD = "squares = Mul(feats, feats) power = ReduceMean<axes=[1], keepdims=0>(squares) embs = Sqrt(power)"


def network(folder, takes="float[B, T, 80] feats", gives="float[B, 80] embs", body=SPREAD):
    text = f'<ir_version: 8, opset_import: ["": 14]> embedding ({takes}) => ({gives}) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), folder / "net.onnx")
    return OnnxEmbedding(weights=str(folder), file="net.onnx")


def take_of(voice, front_end=None):
    segmentation = segmenter().segment(Recording.of(say(PHRASE, voice)), segmenter().claim(WORDS))
    return segmentation.take(front_end or WeSpeakerFbank())


def trained(*parts):
    system = System("onnx", segmenter(), parts)

    def example(voice, take):
        utterance = system.align(Recording.of(say(PHRASE, voice, take)), segmenter().claim(WORDS))
        return Example(voice, f"{voice}-{take}", WORDS, lambda: utterance)

    return Training(system, [example(voice, take) for voice in VOICES for take in range(2)]).run()


def probe(system, voice, take):
    return system.probe(say(PHRASE, voice, take), system.segmenter.claim(WORDS))


def score(system, voiceprint, voice):
    return system.evidence(system.panel([voiceprint]), np.zeros(1, int), probe(system, voice, 1))[VOICE][0]


def test_the_filterbank_is_kaldis_as_transformers_computes_it(rng):
    samples = rng.normal(0, 0.1, 4050).astype(np.float32)
    wideband = np.pad(soxr.resample(samples, 8000, 16000) * 32768, 120, "symmetric")
    filters = mel_filter_bank(257, 80, 20, 8000, 16000, mel_scale="kaldi", triangularize_in_mel_space=True)
    kaldi = {"center": False, "preemphasis": 0.97, "remove_dc_offset": True, "log_mel": "log", "power": 2}
    expected = spectrogram(wideband, np.hamming(400), 400, 160, 512, mel_filters=filters, **kaldi).T
    assert expected.shape == (4050 // 80, 80)
    np.testing.assert_allclose(WeSpeakerFbank().extract(samples), expected, atol=0.01)


def test_the_score_is_the_cosine_about_the_training_mean(tmp_path):
    takes = [take_of(voice) for voice in VOICES]
    verifier = network(tmp_path)
    verifier.fit([Example("", "", WORDS, lambda take=take: take) for take in takes])
    spreads = np.array([take.speech.std(axis=0) for take in takes])
    spreads -= spreads.mean(axis=0)
    spreads /= np.linalg.norm(spreads, axis=1, keepdims=True)
    first, second, test = (verifier.prepare(take) for take in takes[:3])
    models = [verifier.enrol([first, second]), verifier.adapt(verifier.enrol([first]), second)]
    expected = spreads[2] @ (spreads[0] + spreads[1]) / np.linalg.norm(spreads[0] + spreads[1])
    np.testing.assert_allclose(verifier.score(verifier.panel(models), np.arange(2), test), expected, atol=1e-4)


@pytest.mark.parametrize("fused", [False, True])
def test_a_system_is_trained_saved_and_moved(tmp_path, monkeypatch, fused):
    (folder := tmp_path / "weights").mkdir()
    others = [Part(Cepstra(), MeanSubtraction(), GmmUbm(gaussians=4), "s")] if fused else []
    system = trained(Part(WeSpeakerFbank(), NoCompensation(), network(folder), "s"), *others)
    voiceprint = system.adapt(system.enrol([probe(system, "m7", 0)]), probe(system, "m7", 2))
    owner, impostor = (score(system, voiceprint, voice) for voice in ("m7", "f4"))
    assert owner > impostor + 1
    system.save(tmp_path / "model.tdsv")

    folder.rename(tmp_path / "moved")
    _load_network.cache_clear()  # as in a new process
    loaded = System.load(tmp_path / "model.tdsv")
    with pytest.raises(WeightsError, match=r"no such file.*TDSV_WEIGHTS"):
        score(loaded, voiceprint, "m7")
    monkeypatch.setenv("TDSV_WEIGHTS", str(tmp_path / "moved"))
    assert score(loaded, voiceprint, "m7") == owner


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"takes": "float[B, 80, T] feats", "gives": "float[B, T] embs"}, r"it takes feats \['B', 80, 'T'\]"),
        ({"takes": "float[B, 200, 80] feats"}, r"it takes feats \['B', 200, 80\]"),
        ({"takes": "float[B, T] feats", "gives": "float[B] embs"}, r"it takes feats \['B', 'T'\]"),
        ({"takes": "float[B, T, 80] feats, int64[B] lengths"}, "and lengths"),
        ({"takes": "float[4, T, 80] feats"}, r"it failed on \d+ frames"),
        ({"gives": "float[B, T, 80] squares"}, r"it gives \[1, \d+, 80\]"),
        ({"gives": "float[B, 80] power, float[B, 80] embs"}, r"it gives \[1, 80\] and \[1, 80\]"),
        ({"body": "embs = Unknown(feats)"}, "not a whole ONNX model"),
    ],
)
def test_a_network_of_another_kind_is_refused_in_one_line(tmp_path, capfd, changes, message):
    with pytest.raises(WeightsError, match=f"^.*net.onnx: .*{message}.*; use a model from"):
        network(tmp_path, **changes).embed(take_of("m1"))
    assert capfd.readouterr().err == ""


def test_another_front_end_and_an_embedding_that_is_not_finite_are_refused(tmp_path):
    verifier = network(tmp_path, body="least = ReduceMin<axes=[1], keepdims=0>(feats) embs = Sqrt(least)")
    with pytest.raises(TdsvError, match="needs a wespeaker-fbank front end"):
        verifier.embed(take_of("m1", Cepstra()))
    with pytest.raises(ModelFault, match="not finite"):
        verifier.embed(take_of("m1"))


@pytest.mark.parametrize("module", ["onnxruntime", "kaldi_native_fbank"])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(TdsvError, match=f"`onnx` extra, for {module}"):
        network(tmp_path).embed(take_of("m1"))


def test_the_recipe_takes_a_model_in_one_line(tmp_path):
    network(tmp_path)
    model = f"  onnx: {{weights: {tmp_path}, file: net.onnx}}\n"
    quicker = "systems: {onnx: {si_model: lpcc}}\n"
    recipe = Recipe(tmp_path / "recipe", SMALL + model + quicker)
    recipe.run("--systems", "onnx", "--nj", "1")
    summary = recipe.summary()["onnx"]
    assert summary["unscorable"] == 0
    assert summary["eer"] < 40
