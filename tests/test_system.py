"""Training, saving and loading a whole system in one process."""

from dataclasses import replace

import numpy as np
import pytest
from made_voices import TEXTS, VOICES, say, segmenter

from tdsv.compensation.base import NoCompensation
from tdsv.compensation.cepstral import MeanSubtraction
from tdsv.examples import Example
from tdsv.features import FrontEnd
from tdsv.features.filterbank import Cepstra
from tdsv.features.recording import Recording
from tdsv.scoring.cohort import Cohort
from tdsv.scoring.shared_conditions import SharedConditions
from tdsv.system import VOICE, System, Voiceprint
from tdsv.system.part import Part
from tdsv.system.training import Training
from tdsv.system.trials import _number
from tdsv.verifiers.gmm_ubm import GmmUbm

PHRASE = TEXTS[0]
WORDS = tuple(PHRASE.split())


class ScaledCepstra(Cepstra):
    name = "scaled-cepstra"  # registered by the fixture, so that no other test meets it

    def fit(self, training):
        self.state["scales"] = np.concatenate([Cepstra.compute(self, samples) for samples in training]).std(axis=0)

    def compute(self, samples):
        return super().compute(samples) / self.state["scales"]


@pytest.fixture
def training(monkeypatch):
    monkeypatch.setitem(FrontEnd.named, ScaledCepstra.name, ScaledCepstra)
    slow = ScaledCepstra(step_ms=25)
    slow.fit(say(PHRASE, voice) for voice in VOICES)
    parts = [
        Part(Cepstra(), MeanSubtraction(), GmmUbm(gaussians=4), "s"),
        Part(slow, NoCompensation(), GmmUbm(gaussians=4)),
    ]
    system = System("two rates", segmenter(), parts, calibration=SharedConditions(lines=3, line_takes=6))

    def example(voice, take):
        utterance = system.align(Recording.of(say(PHRASE, voice, take)), segmenter().claim(WORDS))
        return Example(voice, f"{voice}-{take}", WORDS, lambda: utterance, call=f"{voice}-{take}")

    return Training(system, [example(voice, take) for voice in VOICES for take in range(3)])


def test_a_part_is_aligned_at_its_own_frame_rate(training):
    fast, slow = training.examples[0].load().takes
    assert len(slow.features) == len(slow.alignment.nodes) == pytest.approx(len(fast.features) / 2.5, abs=1)
    frames = [np.array([span[1:] for span in take.alignment.word_spans()]) for take in (fast, slow)]
    np.testing.assert_allclose(frames[0] * 10, frames[1] * 25, atol=25)


def test_a_saved_system_and_voiceprint_give_the_same_scores(training, tmp_path):
    def probe(system, voice, take):
        return system.probe(say(PHRASE, voice, take), system.segmenter.claim(WORDS))

    def odds(system, voiceprint):
        panel, row = system.panel([voiceprint]), np.zeros(1, int)
        return [system.evidence(panel, row, probe(system, voice, 1))[VOICE][0] for voice in ("m7", "f4")]

    system = training.run()
    voiceprint = system.enrol([probe(system, "m7", take) for take in (0, 2)])
    system.save(tmp_path / "model.tdsv")
    loaded = System.load(tmp_path / "model.tdsv")
    owner, impostor = odds(system, voiceprint)
    assert owner > 0 > impostor
    assert odds(loaded, Voiceprint.from_bytes(voiceprint.to_bytes())) == [owner, impostor]
    assert loaded.threshold(0.3) == system.threshold(0.3)
    scales = [each.parts[1].front_end.state["scales"] for each in (loaded, training.untrained)]
    np.testing.assert_array_equal(*scales)


def test_held_out_speakers_are_in_no_fitted_part_or_cohort(training, monkeypatch):
    def watch(kind, name):
        def watched(verifier, examples, *more):
            learnt.append({_number(example.speaker) for example in examples})
            return original(verifier, examples, *more)

        original = getattr(kind, name)
        monkeypatch.setattr(kind, name, watched)

    watch(GmmUbm, "fit")
    watch(Cohort, "gather")
    # At another speed a held-out speaker is still known to whatever learns from them.
    faster = [replace(example, speed=1.1, recording=f"fast {example.recording}") for example in training.examples]
    tasks, tried = replace(training, examples=[*training.examples, *faster]).tasks(), []
    for fold in (1, 2, 3):
        learnt = []
        speakers = set(tasks[f"trials.{fold}"]()["speakers"].ravel().tolist())
        assert learnt == [set(map(_number, VOICES)) - speakers] * 3
        tried += speakers
    assert sorted(tried) == sorted(map(_number, VOICES))
