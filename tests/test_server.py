"""The routes, the three kinds of live call and the page, on one server of two workers. All speech is synthetic."""

import json
import os
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import soundfile
import soxr
from callers import DIGIT_TEXTS, IMPOSTORS, OTHER, PHRASE, say, takes, wav
from recipes import shell
from selenium import webdriver
from selenium.webdriver.common.by import By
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
from test_docs import run_examples
from test_report_page import BROWSER, DRIVER, FLAGS, MARKUP
from websockets import InvalidStatus

import tdsv

pytestmark = pytest.mark.xdist_group("server")
ENDED = 1000, "ended"
POLICY = tdsv.Policy(refuse_replayed_calls=False)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("server") / "voices.db"


@pytest.fixture(scope="module")
def server(store):
    with Server(store, store.parent, "--workers", 2, "--allow-replayed-calls") as server:
        yield server
    assert "Traceback" not in server.output and KEY not in server.output


@pytest.fixture
def ann(server):
    assert server.enrol("ann", replace=True).status_code == 201
    yield "ann"
    server.http.delete("/v1/speakers/ann")


def test_a_speaker_is_enrolled_verified_and_erased(server, store):
    enrolled = server.enrol("cy")
    assert (enrolled.status_code, enrolled.json()) == (201, {"speaker": "cy", "text": PHRASE, "takes": 3})
    assert error_of(server.enrol("cy")) == (409, "already_enrolled")
    for samples, code in (say(3), "match"), (say(3, voice=OTHER), "wrong_voice"), (np.zeros(8000), "no_speech"):
        response = server.verify("cy", samples)
        assert (response.status_code, response.json()["code"]) == (200, code)
        assert response.json() == asdict(tdsv.Voices(store, policy=POLICY).verify("cy", wav_bytes(samples)))
    entries = server.http.get("/v1/audit", params={"speaker": "cy", "limit": 2}).json()
    assert [entry["code"] for entry in entries] == ["no_speech"] * 2
    assert server.http.delete("/v1/speakers/cy").status_code == 204
    unknown = server.verify("cy", say(3))
    assert error_of(unknown) == (404, "unknown_speaker") and str(store) not in unknown.text


def test_the_manuals_examples_run_as_printed(server, tmp_path):
    for name, take in ("ann1", 0), ("ann2", 2), ("ann3", 4), ("call", 3), ("another-call", 5):
        wav(tmp_path, say(take), f"{name}.wav")
    variables = {"TDSV_URL": server.url, "TDSV_API_KEY": KEY, "no_proxy": "127.0.0.1"}
    assert '"decision":"accept"' in run_examples("docs/server.md", tmp_path, **variables)
    assert shell(tmp_path, sys.executable, "live.py", environment=os.environ | variables).stdout == "accept\n"
    server.http.delete("/v1/speakers/ann")


def test_the_rest_of_the_api(server, ann):
    assert "text" not in server.speaker(ann)
    assert server.http.get("/v1/speakers?show_text=true").json()[0]["text"] == PHRASE
    assert server.http.post("/v1/identify", content=wav_bytes(say(3))).json()["speaker"] == ann
    assert error_of(server.http.post("/v1/identify?text=other+words", content=b"")) == (404, "unknown_speaker")
    assert server.verify(ann, say(1), "adapt").json()["adapted"] and server.speaker(ann)["adaptations"] == 1
    assert server.http.post("/v1/speakers/ann/unadapt").status_code == 204 and not server.speaker(ann)["adaptations"]
    assert error_of(server.http.post("/v1/speakers/ann/prompt")) == (409, "not_prompted")
    headerless = server.http.post("/v1/speakers/ann/verify?format=ulaw", content=coded(say(3), "ULAW"))
    assert headerless.json()["code"] == "match"
    sides = wav_bytes(np.c_[say(3), np.resize(say(2, voice=OTHER), len(say(3)))])
    assert server.http.post("/v1/speakers/ann/verify?channel=0", content=sides).json()["code"] == "match"


def test_all_but_health_and_the_page_need_the_key(server):
    schema = server.http.get("/openapi.json").json()
    routes = [(method, path) for path, methods in schema["paths"].items() for method in methods if path != "/health"]
    assert len(routes) > 15
    for method, path in [*routes, ("get", "/openapi.json"), ("get", "/docs"), ("get", "/nothing")]:
        for wrong in "", f"Bearer {KEY}x", f"Bearer {KEY[:-1]}", f"Basic {KEY}":
            assert error_of(server.http.request(method, path, headers={"Authorization": wrong})) == (
                401,
                "unauthorised",
            )
    for path in "/health", "/", "/page.js":
        assert server.http.get(path, headers={"Authorization": ""}).status_code == 200
    docs = server.http.get("/docs", auth=("", KEY)).text
    assert all(f"{method.upper()} {path}" in docs for method, path in routes)
    assert server.http.get("/v1/speakers", auth=("", KEY)).status_code == 401
    with_no_body_yet = b"POST /v1/identify HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n"
    assert first_reply(server.tcp(), with_no_body_yet).startswith(b"HTTP/1.1 401")


@pytest.mark.parametrize("name", ["a/verify", "../b c.wav", "100%2F", "李 ?#&", MARKUP])
def test_a_name_is_only_text(server, name):
    assert server.enrol(name).json()["speaker"] == name
    assert server.verify(name, say(3)).json()["speaker"] == name
    assert server.http.get("/v1/audit", params={"speaker": name}).json()[-1]["speaker"] == name
    assert name not in server.http.get("/metrics").text + server.output
    assert server.http.delete("/v1/speakers/" + "".join(f"%{byte:02X}" for byte in name.encode())).status_code == 204
    assert server.speaker(name) is None


def test_mistakes_get_one_shape_of_error(server, ann):
    http, verify = server.http, "/v1/speakers/ann/verify"
    for response in (
        http.put("/v1/speakers/di", data={"text": PHRASE}),
        server.enrol("di", replaec=True),
        server.enrol("d\0"),
        http.delete("/v1/speakers/Jos%E9"),
        http.post(verify, files={"audio": wav_bytes(say(3))}),
        http.post(f"{verify}?channel=left"),
        http.post("/v1/attempts", content=b"{", headers={"Content-Type": "application/json"}),
        http.post("/v1/attempts", content=rb'{"speaker": "\ud800"}', headers={"Content-Type": "application/json"}),
        http.post("/v1/attempts", json={"speaker": True}),
        http.get(f"/v1/attempts/{uuid4()}?wait=31"),
    ):
        assert error_of(response) == (400, "bad_argument"), response.request
    assert error_of(http.get("/v2")) == (404, "unknown_route")
    assert error_of(http.get(verify)) == (405, "wrong_method")
    assert error_of(http.get("/v1/attempts/1")) == (404, "unknown_attempt")
    assert error_of(http.post(f"/v1/enrolments/{uuid4()}/finish")) == (404, "unknown_enrolment")
    refused = server.enrol("di", [say(0), say(0), say(2)])
    assert error_of(refused) == (422, "replay") and "take 2" in refused.json()["reason"]


def test_nothing_in_a_request_is_a_path(server, ann, tmp_path):
    recording, lexicon = str(wav(tmp_path, say(3))), tmp_path / "lexicon.txt"
    lexicon.write_text("xqz V OY AH JH ER\n")
    text = "operator wildfire xqz"
    assert server.http.post("/v1/speakers/ann/verify", content=recording).json()["code"] == "unusable_audio"
    for response in (
        server.http.put("/v1/speakers/di", data={"text": PHRASE, "audio": recording}),
        server.enrol("di", text=text, lexicon=json.dumps(str(lexicon))),
        server.http.post("/v1/enrolments", json={"speaker": "di", "text": text, "lexicon": str(lexicon)}),
    ):
        assert error_of(response) == (400, "bad_argument")
    named = server.http.put("/v1/speakers/di", data={"text": PHRASE}, files={"audio": (recording, b"")})
    assert error_of(named) == (422, "unusable_audio")
    assert server.enrol("di", text=text, lexicon='{"xqz": "V OY AH JH ER"}').json()["text"] == text
    server.http.delete("/v1/speakers/di")


def by_websocket(server, attempt, samples):
    assert told(server.websocket(attempt), pieces(coded(samples), 333)) == ENDED


def by_websocket_in_alaw(server, attempt, samples):
    assert told(server.websocket(attempt, "?encoding=alaw"), pieces(coded(samples, "ALAW"), 160)) == ENDED


def by_twilio(server, attempt, samples):
    assert told(server.twilio(attempt), twilio_messages(samples)) == ENDED


def by_audiosocket(server, attempt, samples):
    assert first_reply(server.audiosocket(attempt), frame(0x03, b"5") + audio_frames(samples)) == HANG_UP


@pytest.mark.parametrize(
    ("send", "encoding", "subtype"),
    [
        (by_websocket, "pcm16", "PCM_16"),
        (by_websocket_in_alaw, "alaw", "ALAW"),
        (by_twilio, "ulaw", "ULAW"),
        (by_audiosocket, "pcm16", "PCM_16"),
    ],
)
def test_a_live_call_gets_the_apis_decision_and_tells_the_caller_nothing(server, store, ann, send, encoding, subtype):
    for samples, code in (then_quiet(say(3)), "match"), (then_quiet(say(3, voice=OTHER)), "wrong_voice"):
        attempt = server.open(ann)
        assert server.outcome(attempt) == {"state": "waiting", "result": None}
        send(server, attempt, samples)
        expected = tdsv.Voices(store, policy=POLICY).stream(ann, encoding).feed(coded(samples, subtype))
        assert expected.code == code
        assert server.outcome(attempt) == server.outcome(attempt) == {"state": "done", "result": asdict(expected)}
        assert attempt not in server.output


def test_other_sample_rates_are_resampled(server, ann):
    first, second, call = server.open(ann), server.open(ann), then_quiet(say(3))
    assert first_reply(server.audiosocket(first), audio_frames(call, 0x12, 16000)) == HANG_UP
    assert told(server.websocket(second, "?rate=44100"), pieces(coded(call, rate=44100), 1001)) == ENDED
    expected = server.verify(ann, call).json()["score"]
    for attempt in first, second:
        assert server.outcome(attempt)["result"]["score"] == pytest.approx(expected, abs=0.5)


def test_a_guess_counts_however_the_caller_leaves(server, ann):
    guess = say(3, "open the door")
    audio, messages = audio_frames(guess), pieces(coded(guess), 320)

    def drop(attempt):
        with server.audiosocket(attempt) as connection:
            connection.sendall(audio[:-7])

    def close(attempt):
        with server.websocket(attempt) as websocket:
            websocket.send(b"".join(messages))

    for leave in (
        lambda attempt: first_reply(server.audiosocket(attempt), audio + HANG_UP),
        lambda attempt: first_reply(server.audiosocket(attempt), audio + frame(0xFF, b"\x01")),
        lambda attempt: told(server.websocket(attempt), [*messages, "end"]),
        lambda attempt: told(server.websocket(attempt), [*messages, "nonsense"]),
        lambda attempt: told(server.twilio(attempt), [*twilio_messages(guess), '{"event": "stop"}']),
        drop,
        close,
    ):
        attempt = server.open(ann)
        leave(attempt)
        assert server.code(attempt, wait=3) == "wrong_words" and server.speaker(ann)["failures"] == 1
        assert server.http.post("/v1/speakers/ann/unlock").status_code == 204


def test_a_locked_out_caller_is_listened_to_like_one_who_lacks_the_phrase(server, ann):
    for _ in range(5):
        server.verify(ann, say(3, voice=IMPOSTORS[1]))
    attempt = server.open(ann)
    websocket = server.websocket(attempt)
    websocket.send(coded(then_quiet(say(3)))[:64000])
    with pytest.raises(TimeoutError):
        websocket.recv(timeout=0.5)
    assert told(websocket, ["end"]) == ENDED
    assert server.code(attempt) == "locked_out"


def test_twilios_signature_is_checked(server, ann):
    attempt = server.open(ann)
    for refused in (
        lambda: server.websocket(attempt, route="twilio"),
        lambda: server.twilio(attempt, token="another account's"),
        lambda: server.twilio(attempt, f"wss://127.0.0.1:{{port}}/v1/attempts/{uuid4()}/twilio"),
    ):
        with pytest.raises(InvalidStatus, match="403"):
            refused()
    assert server.outcome(attempt)["state"] == "waiting"
    for signed in "wss://127.0.0.1:{port}{path}/", "wss://127.0.0.1{path}", "wss://127.0.0.1:443{path}":
        assert told(server.twilio(server.open(ann), signed), ['{"event": "stop"}']) == ENDED


def test_a_wait_ends_with_the_call_or_at_its_bound(server, ann):
    attempt, started = server.open(ann), time.monotonic()
    assert server.outcome(attempt, wait=0.3)["state"] == "waiting" and time.monotonic() - started >= 0.3
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.code, attempt, wait=25)
        server.call(attempt, say(3))
        assert waiting.result(timeout=5) == "match"


def test_enrolling_take_by_take_and_prompts_that_belong_to_attempts(server):
    opened = server.http.post("/v1/enrolments", json={"speaker": "bo", "prompted": True})
    enrolment = f"/v1/enrolments/{opened.json()['id']}"
    assert told(server.websocket(opened.json()["id"])) == (1008, "unknown_attempt")
    for number, text in enumerate(DIGIT_TEXTS):
        take = server.http.post(f"{enrolment}/takes", json={"text": text}).json()["id"]
        assert told(server.websocket(take), [*pieces(coded(say(number, text)), 320), "end"]) == ENDED
        assert server.code(take) == "kept"
    for _ in range(2):
        assert server.http.post(f"{enrolment}/finish").json() == {"speaker": "bo", "text": None, "takes": 4}

    def answer(ticket, digits):
        server.http.post("/v1/speakers/bo/unlock")
        told(server.websocket(ticket["id"]), [*pieces(coded(say(2, digits)), 320), "end"])
        return server.code(ticket["id"])

    *earlier, last = (server.http.post("/v1/attempts", json={"speaker": "bo"}).json() for _ in range(10))
    # The prompts are random, and the synthetic voice is not accepted in all of them.
    assert any(answer(ticket, ticket["prompt"]) == "match" for ticket in earlier)
    assert answer(last, last["prompt"][::-1]) != "match"
    assert re.fullmatch(r"\d( \d){5}", server.http.post("/v1/speakers/bo/prompt").json()["prompt"])
    server.http.delete("/v1/speakers/bo")

    given_up = server.http.post("/v1/enrolments", json={"speaker": 7, "text": PHRASE}).json()["id"]
    assert error_of(server.http.post(f"/v1/enrolments/{given_up}/finish")) == (422, "too_few_takes")
    assert server.http.delete(f"/v1/enrolments/{given_up}").status_code == 204
    assert error_of(server.http.post(f"/v1/enrolments/{given_up}/takes")) == (404, "unknown_enrolment")


def test_workers_keep_to_a_core_each_only_if_they_fill_them(server):
    cores = os.sched_getaffinity(0)
    expected = [[core] for core in sorted(cores)] if len(cores) == 2 else [sorted(cores)] * 2
    eventually(lambda: sorted(sorted(os.sched_getaffinity(worker)) for worker in server.workers()) == expected)


def test_connections_are_shared_among_the_workers_and_a_stuck_one_is_passed_over(server):
    def open_files():
        return np.array([len(list(Path(f"/proc/{worker}/fd").iterdir())) for worker in server.workers()])

    def taken_by_each(held, count):
        time.sleep(0.3)  # for earlier connections to close, and be counted
        before = open_files()
        for connection in [held.enter_context(server.tcp()) for _ in range(count)]:
            connection.sendall(b"GET /page.js HTTP/1.1\r\nHost: x\r\n\r\n")
            assert connection.recv(12) == b"HTTP/1.1 200"
        return open_files() - before

    for _ in range(5):
        with ExitStack() as held:
            assert taken_by_each(held, 24).min() >= 4

    stuck = server.workers()[0]
    with ExitStack() as held:
        os.kill(stuck, signal.SIGSTOP)
        try:
            assert taken_by_each(held, 40)[0] == 0
        finally:
            os.kill(stuck, signal.SIGCONT)
        assert sum(taken_by_each(held, 8)[0] for _ in range(4)) >= 26  # it has the fewest, so it catches up


def test_metrics_count_every_worker_even_one_that_died(server, ann):
    def counts():
        accepts = server.metric("tdsv_decisions_total", decision="accept", code="match")
        return np.array([accepts, server.metric("tdsv_requests_total", route="verify", status="200")])

    before, workers = counts(), server.workers()
    for paused in workers:  # so that each serves some
        os.kill(paused, signal.SIGSTOP)
        server.verify(ann, say(3))
        server.call(server.open(ann), say(3))
        os.kill(paused, signal.SIGCONT)
    attempt = server.open(ann)
    with server.audiosocket(attempt):
        server.await_answer(attempt)
        assert server.metric("tdsv_calls_in_progress") == 1
        for worker in workers:
            os.kill(worker, signal.SIGKILL)
        eventually(lambda: len(set(server.workers()) - set(workers)) == 2)
    eventually(lambda: server.metric("tdsv_calls_in_progress") == 0)
    assert (counts() - before).tolist() == [4, 2]
    assert server.metric("tdsv_worker_restarts_total") == 2
    assert server.verify(ann, say(3)).json()["code"] == "match"


@pytest.mark.skipif(not (BROWSER and DRIVER), reason="chromium or chromedriver is not on PATH")
def test_the_page_enrols_and_verifies_by_microphone(server, tmp_path):
    microphone, options = tmp_path / "microphone.wav", webdriver.ChromeOptions()
    options.binary_location = BROWSER
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", "--window-size=800,900"]
    flags += [f"--use-file-for-fake-audio-capture={microphone}%noloop", *["--no-sandbox"] * (os.geteuid() == 0)]
    for flag in FLAGS.split() + flags:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})

    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as page:

        def element(name):
            return page.find_element(By.ID, name)

        def speak(button, samples, stop_after=None):
            line = then_quiet(np.r_[then_quiet([], 0.7), samples], 2)
            soundfile.write(microphone, soxr.resample(line, 8000, 48000), 48000)
            element(button).click()
            if stop_after:
                eventually(element("stop").is_displayed)
                time.sleep(stop_after)
                element("stop").click()
            eventually(element(button).is_enabled, 10 if stop_after else 30)
            return element("status").text

        page.get(server.url)
        watch = "const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);"
        watch += "navigator.mediaDevices.getUserMedia = async (asked) => {const microphone = await open(asked);"
        page.execute_script(watch + "window.settings = microphone.getTracks()[0].getSettings(); return microphone}")
        element("key").send_keys(KEY)
        element("speaker").send_keys(MARKUP)
        first, *others = takes()
        for take in first, first, *others:
            status = speak("record", take)
        verdicts = element("takes").text.splitlines()
        assert [verdict.split(":")[0] for verdict in verdicts] == ["Kept", "Refused", "Kept", "Kept"], status
        assert "the same recording as take 1" in verdicts[1] and status.startswith(f"Enrolled {MARKUP} with")
        assert page.find_elements(By.TAG_NAME, "img") == []
        assert speak("verify", say(3)).startswith("Accepted")
        assert speak("verify", say(3, "open"), stop_after=2).startswith("Rejected")
        settings = page.execute_script("return settings")
        assert not any(settings[name] for name in ("echoCancellation", "noiseSuppression", "autoGainControl"))
        assert page.get_log("browser") == []  # a breach of the page's policy would be here
    assert server.http.get("/").headers["content-security-policy"].startswith("default-src 'none'")
