"""Enrolment, at once and take by take; names; models and their calibration."""

import re
from dataclasses import replace

import numpy as np
import pytest
from callers import (
    FORMAT_1,
    IMPOSTORS,
    ONE_FILE,
    OTHER,
    PHRASE,
    command,
    enrolled,
    format_1_store,
    refused,
    say,
    takes,
    wav,
)

import tdsv
from tdsv.lexicon import english
from tdsv.scoring.condition_logistic import ConditionLogistic
from tdsv.system import BUNDLED_MODEL, System

pytestmark = pytest.mark.xdist_group("service")


@pytest.fixture
def voices(tmp_path):
    return enrolled(tmp_path / "voices.db")


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda: say(4)[:3000], "too_short"),
        (lambda: (say(4) * 12).clip(-1, 1), "clipped"),
        (lambda: say(4) + np.random.default_rng(0).normal(0, 0.03, len(say(4))), "too_noisy"),
        (lambda: say(4, "my voice is my password"), "wrong_words"),
        (lambda: say(4, voice=OTHER), "wrong_voice"),
        (lambda: say(4, voice=IMPOSTORS[3]), "wrong_voice"),
        (lambda: np.pad(say(0), 123) / 2, "replay"),
    ],
)
def test_a_bad_take_is_named_and_nothing_is_stored(tmp_path, spoil, code):
    voices = tdsv.Voices(tmp_path / "store")
    with refused(code, "refused: take 3: "):
        voices.enrol("ann", [say(0), say(2), spoil()], PHRASE, rate=8000)
    enrolment = voices.enrolment("ann", PHRASE)
    verdicts = [enrolment.add(samples, rate=8000) for samples in (say(0), say(2), spoil(), say(4))]
    assert [verdict.code for verdict in verdicts] == ["kept", "kept", code, "kept"]
    assert list(map(bool, verdicts)) == [True, True, False, True]
    assert not voices.store.exists()
    assert enrolment.finish() == tdsv.Enrolled("ann", PHRASE, 3)


def test_one_error_names_every_bad_take(tmp_path):
    spoilt = [say(1)[:3000], say(0), say(2), say(4, voice=OTHER), say(4), "absent.wav"]
    with refused("too_short") as raised:
        tdsv.Voices(tmp_path / "store").enrol("ann", spoilt, PHRASE, rate=8000)
    assert re.findall(r"take (\d): ", str(raised.value)) == ["1", "4", "6"]


def test_a_bad_first_take_is_dropped_at_the_end_and_the_rest_are_kept(voices):
    enrolment = voices.enrolment("bo", PHRASE)
    with refused("too_few_takes"):
        enrolment.finish()
    for samples in say(1, voice=OTHER), *takes():
        assert enrolment.add(samples, rate=8000)
    with refused("wrong_voice", "take 1: "):
        enrolment.finish()
    assert enrolment.finish().takes == 3
    assert voices.verify("bo", say(3), rate=8000).score == voices.verify("ann", say(3), rate=8000).score


def test_takes_come_from_a_stream(tmp_path):
    voices = tdsv.Voices(tmp_path / "store")
    enrolment = voices.enrolment("ann", PHRASE)
    assert enrolment.stream().feed(bytes(2 * 21 * 8000)).code == "no_speech"
    for samples in takes():
        assert enrolment.stream().feed(np.r_[samples, np.random.default_rng(0).normal(0, 3e-4, 8000)])
    assert enrolment.finish().takes == 3
    assert voices.verify("ann", say(3), rate=8000)


def test_a_prompted_speaker_says_every_digit(tmp_path):
    enrolment = tdsv.Voices(tmp_path / "store").enrolment("bo", prompted=True)
    assert enrolment.add(say(0, "01234"), "01234", rate=8000)
    with refused("too_few_takes", "lack: eight five nine seven six"):
        enrolment.finish()
    assert enrolment.add(say(1, "56789"), "56789", rate=8000)
    assert enrolment.finish() == tdsv.Enrolled("bo", None, 2)


@pytest.mark.parametrize("heard", ["forty seven eleven", "four seven one one"])
def test_the_reading_that_was_heard_is_kept(tmp_path, heard):
    voices, typed, said = tdsv.Voices(tmp_path / "store"), "operator 47 11", f"operator {heard}"
    assert voices.enrol("ann", takes(said), typed, rate=8000).text == said
    assert voices.identify(say(3, said), text=typed, rate=8000).speaker == "ann"


@pytest.mark.parametrize("text", ["operator", "open open open open"])
def test_a_phrase_too_short_is_refused_with_what_it_lacks(tmp_path, text):
    voices = tdsv.Voices(tmp_path / "store")
    with refused("phrase_too_short", r"add at least \d+ more, which is about \d syllable"):
        voices.enrol("ann", takes(text), text, rate=8000)
    with refused("phrase_too_short"):
        voices.enrolment("ann", text)
    assert not voices.store.exists()
    assert voices.enrol("ann", takes("operator voyager"), "operator voyager", rate=8000)


def test_a_stored_speaker_whose_phrase_is_too_short_is_kept_and_flagged(tmp_path, monkeypatch):
    assert not any(speaker.reenrol for speaker in format_1_store(tmp_path).speakers())
    monkeypatch.setattr(ConditionLogistic, "least_states", 1000)
    voices = format_1_store(tmp_path)
    flagged = [speaker.text is not None for speaker in voices.speakers()]
    assert [speaker.reenrol for speaker in voices.speakers()] == flagged and any(flagged)
    decision = voices.verify("ann", FORMAT_1 / "audio/ann-4.wav")
    assert decision and decision.reenrol
    assert command("list", voices.store)[1].count("enrol again") == sum(flagged)


@pytest.mark.parametrize(
    ("spelling", "same", "stored"),
    [
        (" bo\t", "bo\n", "bo"),
        ("山田\u3000太郎", "山田  太郎", "山田 太郎"),
        ("Zoe\u0308", "Zoë", "Zoë"),
        ("علی\u200cرضا", "علی\u200cرضا ", "علی\u200cرضا"),
        (np.int64(42), "42", "42"),
        ("7", 7, "7"),
    ],
)
def test_spellings_of_one_name_are_one_speaker(tmp_path, spelling, same, stored):
    voices = tdsv.Voices(tmp_path / "store")
    assert voices.enrol(spelling, takes(), PHRASE, rate=8000).speaker == stored
    with refused("already_enrolled", "--replace"):
        voices.enrolment(same, PHRASE)
    assert voices.verify(same, say(3), rate=8000).speaker == stored


@pytest.mark.parametrize("name", ["", " ", "\u200d", "a\nb", "a\0", "a\u202eb", "\udc80", "a" * 201, True, 1.0, b"ann"])
def test_what_cannot_be_a_name_is_refused(tmp_path, name):
    with refused("bad_argument", "name"):
        tdsv.Voices(tmp_path / "store").enrolment(name, PHRASE)


@pytest.fixture
def own_model(tmp_path):
    replace(System.load(BUNDLED_MODEL), name="own").save(tmp_path / "own.tdsv")
    return tmp_path / "own.tdsv"


def models_in(voices):
    with voices._store.transaction() as store:
        return set(store.model_digests())


def test_voiceprints_keep_their_model_when_another_comes(tmp_path, own_model):
    score = enrolled(tmp_path / "store", model=own_model).verify("ann", say(3), rate=8000).score
    own_model.unlink()
    voices = tdsv.Voices(tmp_path / "store", policy=ONE_FILE)
    for name in ("bo", "cy"):
        voices.enrol(name, takes(voice=OTHER), PHRASE, rate=8000)
    assert voices.verify("ann", say(3), rate=8000).score == score
    assert len(models_in(voices)) == 2


@pytest.fixture
def calls(tmp_path):
    (calls := tmp_path / "calls").mkdir()
    people = [(voice, scale) for voice in ("m1", "m2", "f1") for scale in (0.85, 1.05)]
    rows = [
        (f"s{n}-{take}", wav(calls, say(take, voice=voice), f"{n}-{take}.wav"), f"s{n}", PHRASE, take)
        for n, voice in enumerate(people)
        for take in range(3)
    ]
    for column, name in enumerate(("wav.scp", "utt2spk", "text", "utt2call"), 1):
        (calls / name).write_text("".join(f"{row[0]} {row[column]}\n" for row in rows))
    return calls


def test_recalibration_applies_to_those_enrolled_and_adds_no_model(tmp_path, calls, own_model):
    voices = enrolled(tmp_path / "store", ONE_FILE, model=own_model)
    before, models = voices.verify("ann", say(3), rate=8000).score, models_in(voices)
    assert "1% is not supported" in command("calibrate", voices.store, calls)[2]
    assert voices.verify("ann", say(3), rate=8000).score == before
    assert "impostor trials" in command("calibrate", voices.store, calls, "--false-accept-rate", "10%")[1]
    voices.policy = replace(ONE_FILE, false_accept_rate=0.1)
    assert voices.verify("ann", say(3), rate=8000).score != before
    assert models_in(voices) == models


def test_calibration_takes_a_language_and_a_lexicon(voices, calls, tmp_path):
    text = calls / "text"
    text.write_text(text.read_text().replace(PHRASE.split()[0], "мир"))
    calibrate = ("calibrate", voices.store, calls, "--false-accept-rate", "10%")
    assert "no pronunciation for: мир" in command(*calibrate)[2]
    assert "not a language" in command(*calibrate, "--language", "r u")[2]
    (tmp_path / "lexicon").write_text("мир " + " ".join(english(PHRASE.split()[0])[0]))
    assert "impostor trials" in command(*calibrate, "--lexicon", tmp_path / "lexicon")[1]


def test_calibration_makes_a_store_only_when_a_model_is_named(voices, tmp_path, calls):
    path, policy = tmp_path / "new", tdsv.Policy(0.1)
    with refused("no_store"):
        tdsv.Voices(path, policy=policy).calibrate(calls)
    assert "no such store" in command("calibrate", path, calls, "--model", BUNDLED_MODEL)[2]
    assert not path.exists()
    tdsv.Voices(path, BUNDLED_MODEL, policy).calibrate(calls)
    tdsv.Voices(voices.store, policy=policy).calibrate(calls)
    enrolled_after, voices.policy = enrolled(path, policy), policy
    assert enrolled_after.verify("ann", say(3), rate=8000) == voices.verify("ann", say(3), rate=8000)


def test_another_languages_takes_need_only_agree_with_each_other(tmp_path):
    # The phone models fit these synthetic takes as badly as they would a language far from English.
    text, other = "sieben graue hunde laufen", "tomorrow it will surely rain"
    voices = tdsv.Voices(tmp_path / "store")
    with refused("wrong_words"):
        voices.enrol("ann", [say(0), say(2)], "seven grey hounds are running", rate=8000)
    with pytest.raises(tdsv.TdsvError, match="than in the other takes"):
        voices.enrol("ann", [say(0), say(4, other)], text, language="de", rate=8000)
    assert voices.enrol("ann", [say(0), say(2)], text, language="de", rate=8000).takes == 2
