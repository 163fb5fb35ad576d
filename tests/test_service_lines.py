"""Decisions under what a telephone line adds to a call, with the bundled model and synthetic voices."""

import numpy as np
import pytest
from callers import IMPOSTORS, ONE_FILE, OTHER, PHRASE, enrol_prompted, enrolled, failures, refused, say, takes
from scipy import signal

import tdsv
from tdsv.errors import FLOOR_SCORE, ModelFault
from tdsv.system.part import Part

pytestmark = pytest.mark.xdist_group("service")


@pytest.fixture
def voices(tmp_path):
    return enrolled(tmp_path / "voices.db", ONE_FILE)


def hiss(seconds, level=3e-4):
    return np.random.default_rng(9).normal(0, level, int(8000 * seconds))


def tone(hertz, seconds):
    return hiss(seconds) + 0.2 * np.sin(np.outer(hertz, np.arange(int(8000 * seconds))) * np.pi / 4000).sum(axis=0)


def keys():
    return np.concatenate([np.r_[hiss(0.15), tone([low, 1336], 0.12)] for low in (697, 770, 852, 941)])


def tune():
    return np.concatenate([tone(np.arange(1, 6) * pitch, 0.3) / 3 for pitch in (262, 330, 392, 294)])


def buzz(samples):
    return np.sin(np.outer(np.arange(1, 60, 2) * 50, np.arange(samples)) * np.pi / 4000).sum(axis=0) / 500


LINES = {
    "a beep": lambda x: np.r_[tone([850], 0.5), x],
    "keys": lambda x: np.r_[keys(), x, keys()],
    "ringback and a tune": lambda x: np.r_[tone([440, 480], 1.5), x, tune()],
    "a false start": lambda x: np.r_[x[:5000], hiss(1), x],
    "a second try": lambda x: np.r_[x, hiss(0.5), x],
    "an echo": lambda x: x + 0.6 * np.pad(x, (1000, 0))[: len(x)],
    "buzz": lambda x: x + buzz(len(x)),
}


@pytest.mark.parametrize("line", LINES.values(), ids=LINES)
def test_what_both_recordings_share_changes_no_decision(tmp_path, line):
    voices = tdsv.Voices(tmp_path / "store", policy=ONE_FILE)
    voices.enrol("ann", list(map(line, takes())), PHRASE, rate=8000)
    assert voices.verify("ann", line(say(3)), rate=8000)
    assert [voices.verify("ann", line(say(3, voice=voice)), rate=8000).code for voice in IMPOSTORS] == [
        "wrong_voice"
    ] * len(IMPOSTORS)


@pytest.mark.parametrize("sound", [keys, tune, lambda: tone([440, 480], 2), lambda: hiss(2, 0.1)])
def test_a_call_in_which_nobody_spoke_is_never_counted(tmp_path, sound):
    voices, call = enrolled(tmp_path / "store"), np.r_[hiss(1), sound(), hiss(1)]
    stream = voices.stream("ann")
    stream.feed(call)
    assert [voices.verify("ann", call, rate=8000).decision, stream.finish().decision] == ["retry"] * 2
    assert failures(voices) == {"ann": 0}


def test_the_try_that_is_judged_does_not_depend_on_whose_voiceprint_it_is(voices):
    voices.enrol("bo", takes(voice=OTHER), PHRASE, rate=8000)
    call = np.r_[say(3), say(3, voice=OTHER)]
    assert sum(bool(voices.verify(name, call, rate=8000)) for name in ("ann", "bo")) <= 1


def test_one_word_of_the_owner_does_not_carry_an_impostors_others(voices):
    for voice in IMPOSTORS:
        assert not voices.verify("ann", np.r_[say(3, "operator"), say(3, "wildfire voyager", voice)], rate=8000)
    assert voices.verify("ann", np.r_[say(3, "operator"), say(3, "wildfire voyager")], rate=8000)


def test_a_line_beyond_the_calibration_is_a_retry_whoever_calls(voices, monkeypatch):
    calibration = voices._claimant("ann").system.calibration
    monkeypatch.setitem(calibration.state, "highest_risks", calibration.state["lowest_risks"])
    for samples in say(3), say(3, voice=OTHER):
        decision = voices.verify("ann", samples, rate=8000)
        assert (decision.decision, decision.code, decision.score) == ("retry", "unfamiliar_line", FLOOR_SCORE)
    assert failures(voices) == {"ann": 0}
    with refused("unfamiliar_line"):
        voices.enrol("bo", takes(), PHRASE, rate=8000)


@pytest.mark.parametrize("hertz", [1200, 2000])
def test_a_line_that_leaves_little_of_a_voice_lets_no_impostor_in(tmp_path, hertz):
    def heard(samples):
        noise = np.random.default_rng(len(samples)).normal(0, 1e-3, len(samples))
        return signal.sosfilt(signal.butter(12, hertz, fs=8000, output="sos"), samples) + noise

    voices = tdsv.Voices(tmp_path / "store", policy=ONE_FILE)
    voices.enrol("ann", list(map(heard, takes())), PHRASE, rate=8000)
    assert not any(voices.verify("ann", heard(say(3, voice=voice)), rate=8000) for voice in IMPOSTORS)


@pytest.mark.parametrize(
    ("answer", "codes"),
    [
        (lambda: say(2, "8 3 6 5 1 2"), "match"),
        (lambda: np.r_[say(1, "er"), say(2, "8 3 6 5 1 2"), keys()], "match"),
        (lambda: np.r_[say(1, "8 3 6 5 1 2", OTHER) / 12, say(2, "8 3 6 5 1 2")], "match"),
        (lambda: np.r_[say(2, "8 3 6 5 1 2"), say(2, "7")], "extra_digits"),
        (lambda: say(2, "1 4 8 3 6 5 1 2"), "extra_digits"),
        (lambda: np.concatenate([say(2, digits) for digits in ("8 3 6 5", "4", "1 2")]), "extra_digits wrong_words"),
    ],
    ids=["plain", "a hesitation and keys", "the prompt's echo", "after", "before", "between"],
)
def test_the_answer_to_a_prompt_holds_no_other_digits(voices, monkeypatch, answer, codes):
    enrol_prompted(voices)
    monkeypatch.setattr("secrets.SystemRandom.sample", lambda *_: "836512")
    voices.prompt("bo")
    assert voices.verify("bo", answer(), rate=8000).code in codes.split()


def test_a_fault_of_the_model_is_an_error_and_no_retry(voices, monkeypatch):
    def compare(*_):
        raise ModelFault("too few cohort speakers")

    monkeypatch.setattr(Part, "compare", compare)
    with refused("bad_model"):
        voices.verify("ann", say(3), rate=8000)
    with refused("bad_model"):
        voices.identify(say(3), rate=8000)
    assert failures(voices) == {"ann": 0}
