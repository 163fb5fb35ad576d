"""Attempts and enrolments that several hosts serve, on both databases. The voices are synthetic."""

import multiprocessing
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from callers import DIGIT_TEXTS, OTHER, PHRASE, enrol_prompted, enrolled, failures, refused, say, takes
from stores import later, rows_in

import tdsv
from tdsv.service import attempts, pending
from tdsv.system import System

pytestmark = pytest.mark.xdist_group("store")

FORK = multiprocessing.get_context("fork")
QUIET = np.random.default_rng(0).normal(0, 3e-4, 8000).astype(np.float32)


@pytest.fixture
def voices(tmp_path):
    """For what no database does differently."""
    return enrolled(tmp_path / "voices.db")


def spoken(voices, ticket, samples):
    stream = voices.answer(ticket.id)
    stream.feed(np.r_[samples, QUIET])
    return stream.finish()


def test_a_ticket_is_used_once_and_any_host_gives_its_result(location):
    one, other = enrolled(location), tdsv.Voices(location)
    ticket = one.open_attempt(" ann", adapt=True)
    assert (uuid.UUID(ticket.id).version, ticket.speaker, ticket.prompt) == (4, "ann", None)
    assert ticket.expires_at == pytest.approx(time.time() + 120, abs=10)
    assert other.outcome(ticket.id) == tdsv.Outcome("waiting", None)
    with refused("bad_argument"):
        other.answer(ticket.id, "mp3")

    def answer(number):
        try:
            return (one, other)[number % 2].answer(ticket.id)
        except tdsv.TdsvError as error:
            assert error.code == "attempt_used"

    with ThreadPoolExecutor(6) as pool:
        (stream,) = filter(None, pool.map(answer, range(6)))
    assert one.outcome(ticket.id).state == "in_progress"
    decision = stream.feed(np.r_[say(3), QUIET])
    assert (decision.code, decision.speaker, decision.adapted) == ("match", "ann", True)
    assert one.outcome(ticket.id) == other.outcome(ticket.id.upper()) == tdsv.Outcome("done", decision)
    assert spoken(one, other.open_attempt("ann"), say(3)).code == "replay"
    for unknown in uuid.uuid4(), "", "\0", None:
        with refused("unknown_attempt"):
            one.answer(unknown)


def test_two_processes_judge_exactly_max_failures(location):
    voices, wrong = enrolled(location), say(3, voice=OTHER)
    start, codes = FORK.Barrier(2), FORK.SimpleQueue()

    def attempt(number):
        if number % 2:
            return voices.verify("ann", wrong, rate=8000)
        return spoken(voices, voices.open_attempt("ann"), wrong)

    def host():
        start.wait()
        with ThreadPoolExecutor(4) as pool:
            codes.put([decision.code.partition("_")[0] for decision in pool.map(attempt, range(8))])

    hosts = [FORK.Process(target=host) for _ in range(2)]
    for process in hosts:
        process.start()
    for process in hosts:
        process.join()
    assert [process.exitcode for process in hosts] == [0, 0]
    expected = {"wrong": 5, "locked": 11}
    assert Counter(codes.get() + codes.get()) == expected
    assert Counter(entry.code.partition("_")[0] for entry in voices.audit() if entry.event == "verify") == expected
    assert failures(voices) == {"ann": 5}


def test_each_attempt_has_its_own_prompt(voices, monkeypatch):
    enrol_prompted(voices)
    prompts = iter(["836512", "417092", "836512"])
    monkeypatch.setattr("secrets.SystemRandom.sample", lambda *_: next(prompts))
    first, second, plain = voices.open_attempt("bo"), voices.open_attempt("bo"), voices.prompt("bo")
    assert first.prompt == "8 3 6 5 1 2"
    assert spoken(voices, second, say(3, first.prompt)).code == "wrong_words"
    assert spoken(voices, first, say(2, first.prompt))
    assert voices.verify("bo", say(4, plain), rate=8000)


def test_unanswered_attempts_end_in_a_lockout_that_no_ticket_outlasts(voices, monkeypatch):
    voices.policy = tdsv.Policy(max_failures=2, lockout_seconds=30)
    tickets = [voices.open_attempt("ann") for _ in range(40)]
    assert [voices.outcome(ticket.id).state for ticket in tickets] == ["waiting"] * 20 + ["done"] * 20
    assert failures(voices) == {"ann": 2}
    assert voices.answer(tickets[0].id).decision.code == "locked_out"
    later(monkeypatch, 31)
    assert spoken(voices, tickets[-1], say(3)).code == "locked_out"
    assert spoken(voices, tickets[1], say(3))


def test_calls_beyond_the_failures_left_learn_nothing_from_when_they_end(voices):
    voices.policy = tdsv.Policy(max_failures=2)
    streams = [voices.answer(voices.open_attempt("ann").id) for _ in range(3)]
    ended = [stream.feed(np.r_[say(3, "my voice is my password"), QUIET]) is not None for stream in streams]
    assert ended == [False, False, True]


def test_an_expired_or_abandoned_attempt_is_a_retry_for_good(location, monkeypatch):
    voices = enrolled(location)
    unanswered, owners, impostors = (voices.open_attempt("ann") for _ in range(3))
    streams = [voices.answer(ticket.id) for ticket in (owners, impostors)]
    later(monkeypatch, 121)
    with refused("attempt_expired"):
        voices.answer(unanswered.id)
    assert voices.outcome(unanswered.id).result.code == "attempt_expired"
    abandoned = voices.outcome(owners.id)
    assert (abandoned.state, abandoned.result.decision, abandoned.result.code) == ("done", "retry", "attempt_abandoned")
    later(monkeypatch, -121)  # even if a clock is set back
    assert streams[0].feed(np.r_[say(3), QUIET]) == abandoned.result
    assert voices.outcome(owners.id) == abandoned
    later(monkeypatch, 121)
    assert streams[1].feed(np.r_[say(3, voice=OTHER), QUIET]) == abandoned.result
    assert [(speaker.accepts, speaker.failures) for speaker in voices.speakers()] == [(0, 1)]


def test_a_ticket_does_not_outlive_its_speakers_enrolment(voices):
    waiting, begun, last = (voices.open_attempt("ann") for _ in range(3))
    stream = voices.answer(begun.id)
    voices.enrol("ann", takes(), PHRASE, rate=8000, replace=True)
    assert spoken(voices, waiting, say(3)).code == stream.feed(np.r_[say(3), QUIET]).code == "enrolment_changed"
    stream = voices.answer(voices.open_attempt("ann").id)
    voices.delete("ann")
    with refused("unknown_attempt"):
        stream.feed(np.r_[say(3), QUIET])
    with refused("unknown_attempt"):
        voices.outcome(last.id)


def test_open_attempts_are_limited_and_old_rows_are_swept(location, monkeypatch):
    monkeypatch.setattr(attempts, "MOST_OPEN", 3)
    monkeypatch.setattr(pending, "MOST_OPEN", 1)
    voices = enrolled(location)
    assert spoken(voices, voices.open_take(voices.open_enrolment("bo", PHRASE)), say(0))
    for _ in range(3):
        voices.open_attempt("ann")
    for one_more in lambda: voices.open_attempt("ann"), lambda: voices.open_enrolment("cy", PHRASE):
        with refused("too_many_attempts"):
            one_more()
    assert rows_in(location, "tickets", "enrolments", "takes") == [4, 1, 1]
    for _ in range(2):
        later(monkeypatch, 1000)
        tdsv.Voices(location).open_attempt("ann")
    assert rows_in(location, "tickets", "enrolments", "takes") == [2, 0, 0]
    assert [entry.code for entry in voices.audit("ann")[1:]] == ["attempt_expired"] * 4


def test_each_step_of_an_enrolment_may_go_to_a_new_host(location):
    voices = enrolled(location)
    enrolment, verdicts = voices.open_enrolment("bo", PHRASE), []
    for samples in say(1, voice=OTHER), say(0), say(0), say(2), say(4):
        ticket = voices.open_take(enrolment)
        verdicts.append(spoken(tdsv.Voices(location), ticket, samples))
        assert voices.outcome(ticket.id) == tdsv.Outcome("done", verdicts[-1])
    assert [verdict.code for verdict in verdicts] == ["kept", "kept", "replay", "kept", "kept"]
    with refused("unknown_attempt"):
        voices.answer(enrolment)
    with refused("wrong_voice", "take 1: "):
        voices.finish_enrolment(enrolment)
    assert rows_in(location, "takes") == [3]
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(voices.finish_enrolment, [enrolment] * 4)) == {tdsv.Enrolled("bo", PHRASE, 3)}
    assert rows_in(location, "takes") == [0]
    assert [entry.event for entry in voices.audit("bo")] == ["enrol"]
    assert voices.verify("bo", say(3), rate=8000)
    assert voices.verify("bo", say(2), rate=8000).code == "replay"
    for step in voices.open_take, voices.cancel_enrolment:
        with refused("already_enrolled"):
            step(enrolment)


def test_takes_that_come_together_are_compared_with_each_other(voices):
    enrolment = voices.open_enrolment("bo", "operator wyldfyre voyager", lexicon={"wyldfyre": "W AY L D F AY ER"})
    streams = [voices.answer(voices.open_take(enrolment).id) for _ in range(3)]
    verdicts = [stream.feed(np.r_[say(take), QUIET]) for stream, take in zip(streams, (0, 0, 2), strict=True)]
    assert [verdict.code for verdict in verdicts] == ["kept", "replay", "kept"]
    assert voices.finish_enrolment(enrolment) == tdsv.Enrolled("bo", "operator wyldfyre voyager", 2)


def test_a_prompted_speaker_enrols_by_tickets(voices):
    enrolment = voices.open_enrolment("bo", prompted=True)
    with refused("bad_argument", "digits"):
        voices.open_take(enrolment)
    for number, text in enumerate(DIGIT_TEXTS[:2]):
        ticket = voices.open_take(enrolment, text)
        assert (ticket.speaker, ticket.prompt) == ("bo", text)
        assert spoken(voices, ticket, say(number, text))
    assert voices.finish_enrolment(enrolment) == tdsv.Enrolled("bo", None, 2)


@pytest.mark.parametrize("ending", ["finish", "cancel", "expire", "delete"])
def test_a_pending_takes_audio_is_erased_however_the_enrolment_ends(voices, monkeypatch, ending):
    enrolment = voices.open_enrolment("Zoë Secret", PHRASE)
    assert spoken(voices, voices.open_take(enrolment), say(1))
    traces = [say(1)[first : first + 8].tobytes() for first in range(0, len(say(1)) - 8, 500)]
    assert sum(trace in voices.store.read_bytes() for trace in traces) > 20
    if ending == "expire":
        later(monkeypatch, 1801)
    {
        "finish": lambda: voices.finish_enrolment(enrolment),
        "cancel": lambda: voices.cancel_enrolment(enrolment),
        "expire": voices.sweep,
        "delete": lambda: voices.delete("Zoë Secret"),
    }[ending]()
    content = voices.store.read_bytes()
    assert not any(trace in content for trace in traces)
    if ending != "finish":
        assert b"Secret" not in content
        with refused("unknown_enrolment"):
            voices.open_take(enrolment)


def test_a_decision_reuses_the_work_of_finding_the_phrase(voices, monkeypatch):
    voices.policy, aligned, align = tdsv.Policy(refuse_replayed_calls=False), [], System.align
    expected, claimant = voices.verify("ann", say(3), rate=8000), voices._claimant("ann")
    monkeypatch.setattr(System, "align", lambda *arguments: aligned.append(1) or align(*arguments))
    for samples, alignments in (say(3), 1), (say(5), 3):
        assert claimant.holds_phrase(samples)
        assert claimant.verify(say(3), 8000, None, adapt=False, streamed=True) == expected
        assert len(aligned) == alignments
