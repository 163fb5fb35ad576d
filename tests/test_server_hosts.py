"""Two servers on one PostgreSQL, and the loss of a server or the database in mid-call. All speech is synthetic."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import pytest
from callers import OTHER, PHRASE, say, takes
from postgres import PASSWORD
from servers import HANG_UP, Server, audio_frames, coded, error_of, eventually, first_reply, pieces, then_quiet, told

pytestmark = pytest.mark.xdist_group("server")
# An attempt counts as abandoned after twice the timeout and 5 s, so that is kept short.
OPTIONS = "--workers", 1, "--allow-replayed-calls", "--stream-timeout-seconds", 3


@pytest.fixture(scope="module")
def servers(postgres, tmp_path_factory):
    url, directory = postgres.new_database(), tmp_path_factory.mktemp("hosts")
    with Server(url, directory / "first", *OPTIONS) as first, Server(url, directory / "second", *OPTIONS) as second:
        yield first, second
    assert PASSWORD not in first.output + second.output


def test_parallel_wrong_attempts_on_both_are_judged_exactly_max_failures_times(servers):
    first, second = servers
    first.enrol("ann").raise_for_status()
    impostor = say(3, voice=OTHER)

    def attempt(number, server):
        if number % 3:  # over ten open attempts would count as a failure of their own
            return server.verify("ann", impostor).json()["code"]
        ticket = first.open("ann")
        assert told(server.websocket(ticket), [coded(impostor), "end"]) == (1000, "ended")
        return second.code(ticket)

    with ThreadPoolExecutor(24) as pool:
        assert Counter(pool.map(attempt, range(24), cycle(servers))) == {"wrong_voice": 5, "locked_out": 19}
    assert [server.verify("ann", say(3)).json()["code"] for server in servers] == ["locked_out"] * 2


def test_an_id_that_reaches_both_at_once_is_answered_once(servers):
    servers[0].enrol("bo").raise_for_status()
    ticket = servers[0].open("bo")
    with ThreadPoolExecutor(6) as pool:
        endings = Counter(pool.map(lambda server: told(server.websocket(ticket), ["end"])[1], servers * 3))
    assert endings == {"ended": 1, "attempt_used": 5}


def test_losing_the_database_and_then_a_server_in_mid_call(servers, postgres):
    """It is the last to use the servers."""
    first, second = servers
    first.enrol("cy").raise_for_status()
    audio = audio_frames(then_quiet(say(3)))
    enrolment = (
        "/v1/enrolments/" + first.http.post("/v1/enrolments", json={"speaker": "di", "text": PHRASE}).json()["id"]
    )

    def add_take(server, samples):
        take = server.http.post(f"{enrolment}/takes").json()["id"]
        told(server.websocket(take), [*pieces(coded(samples), 320), "end"])
        assert server.code(take) == "kept"

    def half_a_call():
        ticket = first.open("cy")
        connection = first.audiosocket(ticket)
        connection.sendall(audio[:32300])
        second.await_answer(ticket)
        return ticket, connection

    add_take(first, takes()[0])
    unspent = first.open("cy")
    unrecorded, connection = half_a_call()
    postgres.stop()
    assert first_reply(connection, audio[32300:]) != HANG_UP
    assert told(first.websocket(unspent)) == (1011, "unavailable")
    for response in (
        first.http.get("/health"),
        second.verify("cy", say(3)),
        second.http.get(f"/v1/attempts/{unrecorded}"),
    ):
        assert error_of(response) == (503, "store_unavailable") and PASSWORD not in response.text
    postgres.start()
    eventually(lambda: all(server.http.get("/health").is_success for server in servers))
    add_take(first, takes()[1])

    orphaned, connection = half_a_call()
    (worker,) = first.workers()
    first.process.kill()
    assert first_reply(connection) == b""
    status = Path(f"/proc/{worker}/status")
    eventually(lambda: not status.exists() or "zombie" in status.read_text())
    add_take(second, takes()[2])
    assert second.http.post(f"{enrolment}/finish").json()["takes"] == 3
    assert [second.verify(name, say(3)).json()["code"] for name in ("cy", "di")] == ["match"] * 2
    assert [second.code(ticket, wait=20) for ticket in (unrecorded, orphaned)] == ["attempt_abandoned"] * 2
