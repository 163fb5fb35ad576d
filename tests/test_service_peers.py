"""A store that learns its phrase, and the neural model, with the bundled models and synthetic voices."""

from unittest import mock

import numpy as np
import pytest
from callers import IMPOSTORS, ONE_FILE, OTHER, PHRASE, command, refused, say, takes, wav

import tdsv
from tdsv.features.whisper import load_encoder
from tdsv.pretrained import WeightsError
from tdsv.scoring.shared_conditions import SharedConditions
from tdsv.system import BUNDLED_MODEL, System

pytestmark = pytest.mark.xdist_group("peers")

NOVEL = "purple monkey dishwasher"
PEERS = [("m1", 0.95), ("m5", 0.85), ("m7", 1.0), ("klatt", 0.92)]


def store(directory, peers=(), text=NOVEL):
    voices = tdsv.Voices(directory / f"{len(list(directory.iterdir()))}.db", policy=ONE_FILE)
    voices.enrol("ann", takes(text), text, rate=8000)
    for number, voice in enumerate(peers):
        voices.enrol(f"peer {number}", takes(text, voice), text, rate=8000)
    return voices


def score(voices, text=NOVEL, voice=OTHER):
    return voices.verify("ann", say(3, text, voice), rate=8000).score


def test_peers_move_a_novel_phrases_scores_and_deleting_them_undoes_it(tmp_path):
    alone, voices = score(store(tmp_path)), store(tmp_path, PEERS)
    assert abs(score(voices) - alone) > 0.05
    assert voices.verify("ann", say(3, NOVEL), rate=8000)
    assert not any(voices.verify("ann", say(3, NOVEL, voice), rate=8000) for voice in IMPOSTORS)
    another_process = tdsv.Voices(voices.store)
    for number in range(len(PEERS)):
        another_process.delete(f"peer {number}")
    assert score(voices) == alone


def test_in_another_language_peers_never_raise_a_score(tmp_path):
    def gains(language):
        voices = tdsv.Voices(tmp_path / language, policy=ONE_FILE)
        voices.enrol("ann", takes(NOVEL), NOVEL, rate=8000, language=language)
        alone = score(voices)
        for number, voice in enumerate(PEERS):
            voices.enrol(f"peer {number}", takes(NOVEL, voice), NOVEL, rate=8000, language=language)
        return score(voices) > alone

    with mock.patch.object(SharedConditions, "peer_allowance", return_value=-1.0):
        assert gains("en") and not gains("de")


def test_known_words_and_other_phrases_are_left_alone(tmp_path):
    assert score(store(tmp_path, PEERS[:2], PHRASE), PHRASE) == score(store(tmp_path, text=PHRASE), PHRASE)
    voices = store(tmp_path)
    alone = score(voices)
    voices.enrol("bo", takes(voice=PEERS[0]), PHRASE, rate=8000)
    assert score(voices) == alone


def test_one_person_counts_once_and_the_speakers_other_names_not_at_all(tmp_path):
    voices = store(tmp_path, PEERS)
    before = score(voices)
    for alias in range(3):
        again = [say(take, NOVEL, PEERS[alias]) for take in (1, 3, 5)]
        voices.enrol(f"alias {alias}", again, NOVEL, rate=8000)
    voices.enrol("ann again", [say(take, NOVEL) for take in (1, 5, 6)], NOVEL, rate=8000)
    assert score(voices) == before


def test_a_peers_calls_teach_nothing_to_others(tmp_path):
    voices = store(tmp_path, PEERS)
    before = score(voices)
    assert any(voices.adapt(f"peer {n}", say(3, NOVEL, voice), rate=8000).adapted for n, voice in enumerate(PEERS))
    assert score(tdsv.Voices(voices.store, policy=ONE_FILE)) == before


def test_identify_gives_verifys_score(tmp_path):
    voices, call = store(tmp_path, PEERS), say(3, NOVEL)
    found = voices.identify(call, rate=8000)
    assert (found.speaker, found.score) == ("ann", voices.verify("ann", call, rate=8000).score)


def test_the_allowance_follows_the_peers_within_its_bound():
    calibration = System.load(BUNDLED_MODEL).calibration
    slope, offset = calibration.state["odds"]

    def allowance(shift, count):
        scores = calibration.state["peer_level"] + shift + calibration.peer_spread * np.resize([1, -1], (2, count))
        return calibration.peer_allowance(slope * scores + offset, np.ones(count)) / slope

    assert allowance(1, 1000) == pytest.approx(1, abs=0.01)
    assert allowance(0, 1000) == pytest.approx(0, abs=0.01)
    assert 0.3 < allowance(1, 2) < 0.8
    assert allowance(-50, 1000) == -calibration.most_relief


@pytest.fixture
def whisper_base():
    try:
        return System.load(tdsv.system.BUNDLED_MODELS["neural"]).parts[-1].front_end.pinned.path()
    except WeightsError as error:
        pytest.skip(f"whisper-base cannot be fetched: {error}")


def test_the_neural_model_enrols_by_name_and_never_stands_in_for_its_weights(tmp_path, monkeypatch, whisper_base):
    path, files = tmp_path / "store", [wav(tmp_path, take, f"{n}.wav") for n, take in enumerate(takes(NOVEL))]
    assert command("enroll", path, "ann", "--model", "neural", "--text", NOVEL, *files)[0] == 0
    voices = tdsv.Voices(path, policy=ONE_FILE)
    assert voices.verify("ann", say(3, NOVEL), rate=8000)
    assert [voices.verify("ann", say(3, NOVEL, each), rate=8000).code for each in IMPOSTORS[:2]] == ["wrong_voice"] * 2

    with whisper_base.open("rb") as whole, (tmp_path / whisper_base.name).open("wb") as cut:
        cut.write(whole.read(1 << 20))
    monkeypatch.setenv("TDSV_WEIGHTS", str(tmp_path))
    load_encoder.cache_clear()
    with refused("bad_weights", "damaged"):
        voices.verify("ann", say(3, NOVEL), rate=8000)
    assert voices.speakers()[0].failures == 2
