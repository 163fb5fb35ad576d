"""What users stored with a released tdsv opens whole, and stored names are not Python names."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from tdsv.audio.decode import read_audio
from tdsv.checks import Check
from tdsv.compensation import Compensation
from tdsv.errors import TdsvError
from tdsv.features import Cepstra, FrontEnd
from tdsv.features.recording import Recording
from tdsv.formats import upgrades
from tdsv.formats.container import pack, unpack
from tdsv.methods import added, setting
from tdsv.scoring.calibration import Calibration
from tdsv.system import System, Voiceprint
from tdsv.system.compensator import Compensator
from tdsv.system.search import Search
from tdsv.system.segmenter import Segmenter
from tdsv.verifiers import Verifier

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"
EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())
PHRASE, FIRST = tuple(EXPECTED["phrase"].split()), np.zeros(1, int)
KINDS = (FrontEnd, Compensation, Verifier, Check, Search, Calibration)


def probe(system, name):
    samples, front_end = read_audio(FORMAT_1 / "audio" / name), system.segmenter.front_end
    stored = {front_end.key: lambda: Cepstra().extract(samples)} if front_end.name == "kaldi" else {}
    return system.prepare(system.align(Recording(lambda: samples, stored), system.segmenter.claim(PHRASE)))


@pytest.mark.parametrize("resaved", [False, True])
@pytest.mark.parametrize("name", EXPECTED["models"])
def test_format_1_models_and_voiceprints_give_their_scores(name, resaved):
    system, stored = System.load(FORMAT_1 / f"{name}.tdsv"), Voiceprint.load(FORMAT_1 / f"{name}.voiceprint")
    slack = 1.0 if system.calibration else 2e-3  # a calibrated system gains the search
    if resaved:
        system, stored = System.from_bytes(system.to_bytes()), Voiceprint.from_bytes(stored.to_bytes())
    afresh = system.enrol([probe(system, f"ann-{take}.wav") for take in range(3)])
    for voiceprint in (stored, afresh):
        for audio, expected in EXPECTED["models"][name].items():
            trial = system.panel([voiceprint]), FIRST, probe(system, audio)
            assert [part.scores[0] for part in system.compare(*trial)] == pytest.approx(expected["parts"], abs=slack)
            assert system.score(system.evidence(*trial))[0] == pytest.approx(expected["score"], abs=slack)


def test_a_calibrated_format_1_model_gains_the_search_and_the_guards():
    system = System.load(FORMAT_1 / "fused.tdsv")
    panel = system.panel([Voiceprint.load(FORMAT_1 / "fused.voiceprint")])
    beep, claim = 0.5 * np.sin(np.arange(4000, dtype=np.float32)), system.segmenter.claim(PHRASE)
    assert [check.name for check in system.checks] == ["audio", "phrase-check", "word-voices"]
    for audio, expected in EXPECTED["models"]["fused"].items():
        samples = read_audio(FORMAT_1 / "audio" / audio)
        for call in samples, np.r_[beep, samples, beep]:
            score = system.score(system.evidence(panel, FIRST, system.probe(call, claim)))[0]
            assert (score > 0) == (expected["score"] > 0), audio


def test_only_the_calibration_that_was_bundled_is_replaced_by_its_refit(tmp_path, monkeypatch):
    assert System.load(FORMAT_1 / "fused.tdsv").calibration.name == "condition-logistic"
    state, refit = unpack(upgrades.REFIT.read_bytes())
    refit["replaces"] = upgrades.calibration_digest(unpack((FORMAT_1 / "fused.tdsv").read_bytes())[0])
    monkeypatch.setattr(upgrades, "REFIT", tmp_path / "refit")
    upgrades.REFIT.write_bytes(pack(state | {"fusion": np.ones(2)}, **refit))
    system = System.load(FORMAT_1 / "fused.tdsv")
    assert system.calibration.name == "shared-conditions" and np.isfinite(system.threshold(0.01))
    panel = system.panel([Voiceprint.load(FORMAT_1 / "fused.voiceprint")])
    owner, impostor = (
        system.evidence(panel, FIRST, probe(system, name))["voice"] for name in ("ann-4.wav", "cy-3.wav")
    )
    assert owner > impostor


def test_format_1_phone_models_and_compensations_give_their_results():
    expected = EXPECTED["compensation"]
    segmenter, compensator = (
        Segmenter.load(FORMAT_1 / "si-model.tdsv"),
        Compensator.load(FORMAT_1 / "compensation.tdsv"),
    )
    powers = segmenter.front_end.extract(read_audio(FORMAT_1 / "audio" / expected["audio"]))
    take = compensator.apply(powers, segmenter.claim(PHRASE), powers)
    assert take.alignment.states.tolist() == expected["states"]
    np.testing.assert_allclose(take.estimates["channel"], expected["channel"], rtol=1e-3)
    np.testing.assert_array_equal(segmenter.models.mixtures.means, compensator.segmenter.models.mixtures.means)


def test_no_stored_setting_is_left_to_a_default(monkeypatch):
    """Otherwise a change of default would change the scores of stored models."""
    restore, seen = FrontEnd.arguments.__func__, set()

    def arguments(kind, settings):
        assert settings.keys() == {field.metadata["key"] for field in fields(kind)}, kind.name
        seen.add(kind.name)
        return restore(kind, settings)

    monkeypatch.setattr("tdsv.methods.Method.arguments", classmethod(arguments))
    for name in EXPECTED["models"]:
        System.load(FORMAT_1 / f"{name}.tdsv")
    released = "kaldi lpc-cepstra filter-powers cepstra none cms rst-static blind bussgang ml"
    assert seen >= {*released.split(), "phrase-hmm", "nearest-neighbour", "gmm-ubm", "supervector", "phrase-check"}


def test_every_setting_of_ours_spells_out_its_key():
    ours = [method for kind in KINDS for method in kind.named.values() if method.__module__.startswith("tdsv.")]
    assert len(ours) > 15
    assert [(method.name, f.name) for method in ours for f in fields(method) if "key" not in f.metadata] == []


def test_a_method_is_upgraded_step_by_step_under_its_stored_keys(monkeypatch):
    monkeypatch.setattr(Compensation, "named", {})

    class First(Compensation, name="mine"):
        gain: float = setting("gain", default=2.0)

    saved = First(gain=3.0).describe()

    def halve(_settings, state):
        state["table"] = state["table"] / 2

    class Third(Compensation, name="mine"):
        renamed: float = setting("gain", default=9.0)
        floor: float = setting("floor", default=1.0)
        upgrades = (added(floor=0.0), halve)

    restored = Compensation.restore(saved, {"table": np.array([8.0])})
    assert (restored.renamed, restored.floor, restored.state["table"][0]) == (3.0, 0.0, 4.0)
    assert Compensation.restore(restored.describe(), restored.state).state["table"][0] == 4.0
    with pytest.raises(TdsvError, match="later version"):
        Compensation.restore(saved | {"version": 4}, {})


def test_a_weight_file_is_known_by_its_digest(tmp_path, monkeypatch):
    monkeypatch.setattr(FrontEnd, "named", {})

    class Learnt(FrontEnd, name="learnt"):
        weights: Path

    (path := tmp_path / "weights").write_bytes(b"one")
    saved = json.loads(json.dumps(Learnt(weights=path).describe()))
    assert FrontEnd.restore(saved, {}).weights == path
    path.write_bytes(b"two")
    with pytest.raises(TdsvError, match="not the weight file"):
        FrontEnd.restore(saved, {})


def test_any_changed_byte_is_noticed_or_harmless(rng):
    arrays = {"a": rng.standard_normal((5, 3)), "b": np.arange(6, dtype=np.int32), "empty": np.zeros(0)}
    data = pack(arrays, note="text")
    for place in range(len(data)):
        damaged = bytearray(data)
        damaged[place] ^= 1 << rng.integers(8)
        try:
            found, description = unpack(bytes(damaged))
        except TdsvError:
            continue
        assert description["note"] == "text"
        np.testing.assert_equal(found, arrays)


def test_the_wrong_kind_a_missing_tensor_and_a_later_format_are_named():
    with pytest.raises(TdsvError, match="holds a phone model, where a system is needed"):
        System.load(FORMAT_1 / "si-model.tdsv")
    tensors = safetensors.numpy.load_file(FORMAT_1 / "fused.tdsv")
    del tensors["segmenter/stay"]
    with pytest.raises(TdsvError, match="damaged: it lacks 'stay'"):
        System.from_bytes(safetensors.numpy.save(tensors))
    with pytest.raises(TdsvError, match="format 3 by a later tdsv"):
        unpack(pack({}, format=3))
