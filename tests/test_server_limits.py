"""Each limit gives a quick, clear refusal and harms no other call; and how the server starts and stops."""

import re
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from uuid import uuid4

import pytest
from callers import command, say
from servers import (
    HANG_UP,
    KEY,
    Server,
    audio_frames,
    coded,
    error_of,
    eventually,
    first_reply,
    frame,
    pieces,
    then_quiet,
    told,
    twilio_messages,
    wav_bytes,
)
from websockets import InvalidStatus

pytestmark = pytest.mark.xdist_group("server")
STALL_SECONDS = 1.5
PUBLIC_URL = "wss://voice.example.com/tdsv{path}"
VERIFY = f"POST /v1/speakers/ann/verify HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n".encode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    directory = tmp_path_factory.mktemp("limits")
    options = (
        f"--workers 2 --max-calls 6 --max-uploads 2 --max-requests 8 --max-body-mb 0.2 --stall-seconds {STALL_SECONDS}"
    )
    options += " --allow-replayed-calls --max-failures 0 --public-url https://voice.example.com/tdsv/"
    with Server(directory / "voices.db", directory, *options.split()) as server:
        server.enrol("ann").raise_for_status()
        yield server
    assert "Traceback" not in server.output


@contextmanager
def beside_a_call(server):
    """One in real time, which must be accepted."""

    def call():
        with server.audiosocket(attempt) as connection:
            for piece in pieces(audio_frames(say(3)), 3230):
                connection.sendall(piece)
                time.sleep(0.2)
            return first_reply(connection, HANG_UP)

    attempt = server.open("ann")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(call)
        server.await_answer(attempt)
        yield
        assert reply.result() == HANG_UP and server.code(attempt) == "match"
    eventually(lambda: server.metric("tdsv_calls_in_progress") == 0)


def whole_reply(connection, data=b""):
    with connection, connection.makefile("rb") as replies:
        connection.sendall(data)
        return replies.read()


def test_sizes_ids_and_malformed_frames(server):
    def fresh():
        return server.open("ann")

    with beside_a_call(server):
        assert error_of(server.http.post("/v1/identify", content=bytes(200_001))) == (413, "too_large")
        assert error_of(server.http.post("/v1/identify", content=iter([bytes(999)] * 201))) == (413, "too_large")
        assert server.http.post("/v1/identify", content=iter([bytes(1000)] * 200)).json()["code"] == "unusable_audio"
        assert first_reply(server.tcp(), VERIFY + b"Content-Length: 9999999999\r\n\r\n").startswith(b"HTTP/1.1 413")
        assert b"too_large" in whole_reply(server.tcp(), (VERIFY + b"Long: ").ljust(65537, b"x"))
        assert told(server.websocket(fresh()), [bytes(65537)])[0] == 1009

        used = fresh()
        assert server.call(used, say(3)) == "match"
        for attempt, code in (used, "attempt_used"), (str(uuid4()), "unknown_attempt"):
            assert told(server.websocket(attempt)) == told(server.twilio(attempt, PUBLIC_URL)) == (1008, code)
            assert first_reply(server.audiosocket(attempt)) == frame(0xFF, code.encode())
        assert server.code(used) == "match"

        malformed = frame(0xFF, b"malformed")
        for start in b"GET / HTTP/1.1\r\n", frame(0x01, b"short"), frame(0x10, bytes(320)):
            assert first_reply(server.tcp(server.audiosocket_port), start) == malformed
        for bad in frame(0x42), frame(0x10, b"odd"), frame(0x03, b"12"), frame(0x10, b"8k") + frame(0x12, b"16"):
            assert first_reply(server.audiosocket(fresh()), bad) == malformed
        wide = '{"event": "start", "start": {"mediaFormat": {"encoding": "audio/l16"}}}'
        for bad in "{", "[]", "[" * 9999, b"\xff", wide, '{"event": "media", "media": {"payload": "?"}}':
            assert told(server.twilio(fresh(), PUBLIC_URL), [bad]) == (1007, "malformed")
        unspent = fresh()
        for query in "?encoding=mp3", "?rate=1", "?rate=x", "?encoding=ulaw&rate=16000", "?encodng=ulaw":
            assert told(server.websocket(unspent, query)) == (1007, "malformed")
        assert server.outcome(unspent)["state"] == "waiting"


def test_audio_far_ahead_of_the_clock(server):
    with beside_a_call(server):
        assert told(server.websocket(server.open("ann")), [bytes(16000)] * 19) == (1008, "too_fast")
        assert first_reply(server.audiosocket(server.open("ann")), frame(0x10) * 9000) == frame(0xFF, b"too_fast")
        assert told(server.websocket(server.open("ann")), [*[bytes(16000)] * 9, "end"]) == (1000, "ended")


def test_stalled_clients(server):
    guess, attempts = say(3, "open the door"), [server.open("ann") for _ in range(3)]
    stalls = [
        lambda: whole_reply(server.tcp()) == b"",
        lambda: re.match(b"HTTP/1.1 408.*stalled", whole_reply(server.tcp(), VERIFY), re.DOTALL),
        lambda: b"stalled" in whole_reply(server.tcp(), VERIFY + b"Content-Length: 99\r\n\r\nRIFF"),
        lambda: first_reply(server.tcp(server.audiosocket_port), b"\x01") == frame(0xFF, b"stalled"),
        lambda: first_reply(server.audiosocket(attempts[0]), audio_frames(guess)[:-9]) == frame(0xFF, b"stalled"),
        lambda: told(server.websocket(attempts[1]), pieces(coded(guess), 320)) == (1008, "stalled"),
        lambda: told(server.twilio(attempts[2], PUBLIC_URL), twilio_messages(guess)) == (1008, "stalled"),
    ]
    with beside_a_call(server), ThreadPoolExecutor(len(stalls)) as pool:
        started = time.monotonic()
        assert [bool(refused) for refused in pool.map(lambda stall: stall(), stalls)] == [True] * len(stalls)
        assert STALL_SECONDS - 0.1 < time.monotonic() - started < STALL_SECONDS + 3
    assert [server.code(attempt) for attempt in attempts] == ["wrong_words"] * 3


def test_too_many_at_once_in_all_workers_together(server):
    attempts = [server.open("ann") for _ in range(6)]
    with beside_a_call(server):
        with ExitStack() as held:
            for attempt in attempts[:5]:
                held.enter_context(server.audiosocket(attempt))
            for _ in range(2):
                held.enter_context(server.tcp()).sendall(VERIFY + b"Content-Length: 99\r\n\r\n")
            eventually(lambda: server.metric("tdsv_calls_in_progress") + server.metric("tdsv_uploads_in_progress") == 8)
            assert told(server.websocket(attempts[5])) == (1013, "busy")
            assert first_reply(server.audiosocket(attempts[5])) == frame(0xFF, b"busy")
            busy = server.verify("ann", say(3))
            assert error_of(busy) == (503, "busy") and busy.headers["retry-after"]
        waits = [f"/v1/attempts/{attempts[5]}?wait=1"] * 12
        with ThreadPoolExecutor(len(waits)) as pool:
            assert {response.status_code for response in pool.map(server.http.get, waits)} == {200, 503}
    assert server.call(attempts[5], say(3)) == "match"  # a refusal did not use it up


def test_behind_a_proxy_only_the_public_url_is_signed(server):
    with pytest.raises(InvalidStatus, match="403"):
        server.twilio(server.open("ann"))


def test_stopping_finishes_what_is_in_progress(server):
    """It is the last to use the server."""
    call, attempts = then_quiet(say(3)), [server.open("ann") for _ in range(3)]
    audio, messages, body = audio_frames(call), pieces(coded(call), 320), wav_bytes(call)
    asterisk, websocket, upload = server.audiosocket(attempts[0]), server.websocket(attempts[1]), server.tcp()
    upload.sendall(VERIFY + b"Connection: close\r\nContent-Length: %d\r\n\r\n" % len(body))
    eventually(lambda: server.metric("tdsv_calls_in_progress") + server.metric("tdsv_uploads_in_progress") == 3)
    server.process.terminate()
    for step in range(10):
        asterisk.sendall(audio[step * 3230 :][:3230])
        websocket.send(b"".join(messages[step * 10 :][:10]))
        upload.sendall(body[step : step + 1])
        time.sleep(0.1)
    assert error_of(server.http.get("/health")) == (503, "stopping")
    assert told(server.websocket(attempts[2])) == (1012, "stopping")
    assert b'"accept"' in whole_reply(upload, body[10:])
    assert first_reply(asterisk, audio[32300:]) == HANG_UP
    assert told(websocket, messages[100:]) == (1000, "ended")
    assert [server.code(attempt) for attempt in attempts[:2]] == ["match"] * 2
    assert server.process.wait(10) == 0


def test_with_no_key_it_makes_one_and_with_a_certificate_it_serves_https(tmp_path):
    certificate, private_key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tdsv -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", private_key], check=True, capture_output=True)
    options = "--workers", 2, "--tls-cert", certificate, "--tls-key", private_key
    trust = ssl.create_default_context(cafile=certificate)
    with Server(tmp_path / "voices.db", tmp_path, *options, key="", twilio_token="", trust=trust) as server:
        assert re.search(r"https://127.0.0.1:\d+, and AudioSocket on 127.0.0.1:", server.output)
        (key,) = re.findall(r"the key .*: (\S{40,})", server.output)
        assert b"HTTP" not in first_reply(server.tcp(), b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n")
        server.tcp().close()  # before its handshake
        assert server.http.get("/v1/speakers").status_code == 401
        for _ in range(6):
            assert server.http.get("/v1/speakers", headers={"Authorization": f"Bearer {key}"}).json() == []
        with pytest.raises(InvalidStatus, match="403"):
            server.twilio(uuid4(), token="")
    assert "Traceback" not in server.output


def test_bad_settings_are_one_line(tmp_path):
    for options, cause in (
        (["--workers", 0], "--workers is a number above 0"),
        (["--stall-seconds", "nan"], "--stall-seconds is a number above 0"),
        (["--port", 70000], "--port is from 0 to 65535"),
        (["--public-url", "voice.example.com"], "--public-url is an address"),
        (["--tls-key", "key.pem"], "needs --tls-cert"),
    ):
        status, _, errors = command("serve", tmp_path / "voices.db", *options)
        assert status == 3 and cause in errors and errors.count("\n") == 1
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(AssertionError, match="error: cannot listen"):
        Server(tmp_path / "voices.db", tmp_path, "--port", taken.getsockname()[1])
