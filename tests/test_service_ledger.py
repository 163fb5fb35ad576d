"""Lockouts, replays, prompts and adaptation: what is remembered between attempts."""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from callers import (
    DIGIT_TEXTS,
    IMPOSTORS,
    ONE_FILE,
    OTHER,
    PHRASE,
    enrol_prompted,
    enrolled,
    failures,
    refused,
    say,
    takes,
    wav,
)

import tdsv
from tdsv.errors import FLOOR_SCORE, Unscorable
from tdsv.service import ledger
from tdsv.service.judging import Attempt

pytestmark = pytest.mark.xdist_group("service")


@pytest.fixture
def voices(tmp_path):
    return enrolled(tmp_path / "voices.db")


def in_parallel(attempt, times):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda _: attempt(), range(times)))


def lock_out(voices, name="ann"):
    for _ in range(5):
        voices.verify(name, say(3, voice=IMPOSTORS[3]), rate=8000)


def test_failures_lock_a_speaker_out_even_in_parallel(voices, monkeypatch):
    wrong = say(3, voice=OTHER)
    assert [voices.verify("ann", np.zeros(9000), rate=8000).code for _ in range(6)] == ["no_speech"] * 6
    decisions = in_parallel(lambda: voices.verify("ann", wrong, rate=8000), 16)
    assert sorted(decision.code for decision in decisions) == ["locked_out"] * 11 + ["wrong_voice"] * 5
    assert sum(decision.score > FLOOR_SCORE for decision in decisions) == 5
    assert "locked out for 15 min" in voices.verify("ann", say(3), rate=8000).reason
    later = time.time() + 901
    monkeypatch.setattr(time, "time", lambda: later)
    voices.verify("ann", wrong, rate=8000)
    assert "locked out for 30 min" in voices.verify("ann", say(3), rate=8000).reason
    voices.unlock("ann")
    assert voices.verify("ann", say(3), rate=8000)


def test_a_rejected_identification_counts_against_the_best_match_alone(voices):
    voices.enrol("bo", takes(voice=OTHER), PHRASE, rate=8000)
    for _ in range(5):
        decision = voices.identify(say(2), rate=8000)
        assert (decision.code, decision.speaker) == ("replay", None)
    assert failures(voices) == {"ann": 5, "bo": 0}
    assert voices.verify("ann", say(3), rate=8000).code == "locked_out"
    assert voices.identify(say(3, voice=OTHER), rate=8000).speaker == "bo"


def test_identification_answers_as_if_a_locked_speaker_were_not_there(voices):
    lock_out(voices)
    own, other = (voices.identify(samples, rate=8000) for samples in (say(3), say(3, voice=OTHER)))
    assert own == other
    assert (own.code, own.speaker, own.score) == ("locked_out", None, FLOOR_SCORE)
    voices.enrol("bo", takes(voice=OTHER), PHRASE, rate=8000)
    beside_ann = voices.identify(say(3), rate=8000)
    assert failures(voices) == {"ann": 5, "bo": 1}
    voices.delete("ann")
    assert beside_ann == voices.identify(say(3), rate=8000)


def test_of_parallel_copies_of_one_call_one_is_accepted(voices):
    call = say(3)
    decisions = in_parallel(lambda: voices.verify("ann", call, rate=8000), 4)
    assert sorted(decision.code for decision in decisions) == ["match"] + ["replay"] * 3
    assert voices.identify(np.pad(call, 333) / 2, rate=8000).code == "replay"
    assert failures(voices) == {"ann": 4}


def test_the_memory_of_calls_is_bounded(voices, monkeypatch):
    monkeypatch.setattr(ledger, "REMEMBERED_CALLS", 2)
    codes = [voices.verify("ann", say(take), rate=8000).code for take in (1, 3, 1, 5, 3, 1)]
    assert codes == ["match", "match", "replay", "match", "replay", "match"]


def test_the_memory_is_each_speakers_own_and_goes_with_them(voices):
    voices.enrol("ann at work", takes(), PHRASE, rate=8000)
    for name in "ann", "ann at work":
        assert voices.verify(name, say(3), rate=8000)
    voices.enrol("ann", [say(1), say(2), say(5)], PHRASE, rate=8000, replace=True)
    assert voices.verify("ann", say(3), rate=8000)
    assert voices.verify("ann", say(4), rate=8000)


def test_a_policy_for_testing_accepts_a_call_again_but_never_a_take(voices):
    voices.policy = tdsv.Policy(refuse_replayed_calls=False)
    assert [voices.verify("ann", say(take), rate=8000).code for take in (3, 3, 2)] == ["match", "match", "replay"]
    assert [(speaker.accepts, speaker.failures) for speaker in voices.speakers()] == [(2, 1)]
    assert tdsv.Voices(voices.store).verify("ann", say(3), rate=8000).code == "replay"


def test_a_replay_is_counted_even_if_it_could_not_be_judged(voices, monkeypatch):
    def decline(*_):
        raise Unscorable("a line unlike any other", code="unfamiliar_line")

    monkeypatch.setattr(Attempt, "decide", decline)
    assert [voices.verify("ann", say(take), rate=8000).code for take in (3, 2)] == ["unfamiliar_line", "replay"]
    assert failures(voices) == {"ann": 1}


def test_an_attempt_does_not_outlive_its_enrolment(voices, tmp_path):
    class EnrolsWhileRead(io.BytesIO):
        def read(self, *size):
            voices.enrol("ann", takes(voice=OTHER), PHRASE, rate=8000, replace=True)
            return super().read(*size)

    decision = voices.verify("ann", EnrolsWhileRead(wav(tmp_path, say(3)).read_bytes()))
    assert (decision.decision, decision.code) == ("retry", "enrolment_changed")


@pytest.fixture
def prompted(tmp_path, monkeypatch):
    """Its prompts are always 836512."""
    voices = tdsv.Voices(tmp_path / "store")
    enrol_prompted(voices)
    monkeypatch.setattr("secrets.SystemRandom.sample", lambda *_: "836512")
    return voices


def test_a_prompt_is_single_use_and_expires(prompted, monkeypatch):
    answer = say(2, prompted.prompt("bo"))
    assert prompted.verify("bo", answer, rate=8000)
    assert prompted.verify("bo", say(3, "836512"), rate=8000).code == "no_prompt"
    prompted.prompt("bo")
    assert prompted.verify("bo", say(3, "417092"), rate=8000).code == "wrong_words"
    prompted.prompt("bo")
    later = time.time() + 121
    monkeypatch.setattr(time, "time", lambda: later)
    expired = prompted.verify("bo", say(3, "836512"), rate=8000)
    assert (expired.decision, expired.code) == ("retry", "no_prompt")


def test_a_speaker_may_always_say_zero_as_oh(prompted, monkeypatch):
    monkeypatch.setattr("secrets.SystemRandom.sample", lambda *_: "836540")
    digits = [say(number, " ".join(text).replace("0", "oh")) for number, text in enumerate(DIGIT_TEXTS)]
    prompted.enrol("cy", digits, DIGIT_TEXTS, prompted=True, rate=8000)
    assert prompted.verify("cy", say(2, prompted.prompt("cy").replace("0", "oh")), rate=8000)
    assert not prompted.verify("cy", say(3, prompted.prompt("cy").replace("0", "two")), rate=8000)


def test_prompts_are_fresh_and_cannot_be_drawn_for_ever(voices):
    enrol_prompted(voices)
    assert len({voices.prompt("bo") for _ in range(51)}) > 45
    assert [speaker.locked for speaker in voices.speakers()] == [False, True]
    with refused("not_prompted"):
        voices.prompt("ann")


def test_adaptation_is_only_on_request_after_a_confident_accept_and_can_be_undone(voices):
    voices.policy = ONE_FILE
    before = voices.verify("ann", say(6), rate=8000).score
    assert not voices.adapt("ann", say(5, voice=OTHER), rate=8000).adapted
    assert voices.verify("ann", say(6), rate=8000).score == before
    assert voices.adapt("ann", say(5), rate=8000).adapted
    assert voices.verify("ann", say(6), rate=8000).score > before
    assert voices.verify("ann", say(5), rate=8000).code == "replay"
    voices.undo_adaptation("ann")
    assert voices.verify("ann", say(6), rate=8000).score == before
    assert voices.verify("ann", say(5), rate=8000)
