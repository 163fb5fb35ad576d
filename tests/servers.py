"""Real `tdsv serve` processes on loopback, and the clients that call them. All speech is synthetic."""

import base64
import contextlib
import io
import json
import os
import re
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

import httpx
import numpy as np
import soundfile
import soxr
from callers import PHRASE, takes
from prometheus_client.parser import text_string_to_metric_families
from twilio.request_validator import RequestValidator
from websockets import ConnectionClosed
from websockets.sync.client import connect

KEY, TWILIO_TOKEN = "the-key-of-these-tests", "the-token-of-these-tests"
HANG_UP = bytes(3)


def eventually(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def coded(samples, subtype="PCM_16", container="RAW", rate=8000):
    content = io.BytesIO()
    soundfile.write(content, soxr.resample(samples, 8000, rate), rate, subtype, format=container)
    return content.getvalue()


def wav_bytes(samples):
    return coded(samples, container="WAV")


def then_quiet(samples, seconds=1):
    return np.r_[samples, np.random.default_rng(1).normal(0, 3e-4, int(8000 * seconds))]


def pieces(data, size):
    return [data[first : first + size] for first in range(0, len(data), size)]


def frame(kind, payload=b""):
    return struct.pack(">BH", kind, len(payload)) + payload


def audio_frames(samples, kind=0x10, rate=8000):
    return b"".join(frame(kind, piece) for piece in pieces(coded(samples, rate=rate), rate // 25))


def twilio_messages(samples):
    """As Twilio's manual lays them out."""
    media_format = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
    start = {"streamSid": "MZ1", "tracks": ["inbound"], "customParameters": {}, "mediaFormat": media_format}
    messages = [{"event": "connected", "protocol": "Call", "version": "1.0.0"}, {"event": "start", "start": start}]
    messages.append({"event": "dtmf", "dtmf": {"track": "inbound_track", "digit": "1"}})
    for piece in pieces(coded(samples, "ULAW"), 160):
        messages.append({"event": "media", "media": {"track": "inbound", "payload": base64.b64encode(piece).decode()}})
    return list(map(json.dumps, messages))


def told(websocket, messages=()):
    """Send the messages; the server must send none back. Its close code and reason."""
    with websocket, contextlib.suppress(ConnectionClosed):
        with contextlib.suppress(ConnectionClosed):
            for message in messages:
                websocket.send(message)
        raise AssertionError(f"the caller was sent {websocket.recv(timeout=15)!r}")
    return websocket.close_code, websocket.close_reason


def first_reply(connection, data=b""):
    with connection:
        connection.sendall(data)
        return connection.recv(65536)


def error_of(response):
    body = response.json()
    assert body.keys() == {"decision", "code", "reason"} and body["decision"] == "error"
    return response.status_code, body["code"]


class Server:
    def __init__(self, store, directory, *options, key=KEY, twilio_token=TWILIO_TOKEN, trust=None):
        directory.mkdir(exist_ok=True)
        self._output, self._trust = directory / "output", trust
        command = [sys.executable, "-m", "tdsv.commands.main", "serve", store, "--port", 0, "--audiosocket-port", 0]
        secrets = {"TDSV_API_KEY": key, "TWILIO_AUTH_TOKEN": twilio_token, "TMPDIR": str(directory)}
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                list(map(str, [*command, *options])), env=os.environ | secrets, stdout=output, stderr=output
            )
        eventually(lambda: "Serving" in self.output or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.output
        self.url, port, audiosocket_port = re.findall(r"(http.*:(\d+)), .*:(\d+)", self.output)[0]
        self.port, self.audiosocket_port = int(port), int(audiosocket_port)
        headers = {"Authorization": f"Bearer {key}".strip()}
        fresh = httpx.Limits(max_keepalive_connections=0)  # so that requests are spread over the workers
        self.http = httpx.Client(
            base_url=self.url, headers=headers, timeout=30, limits=fresh, verify=trust or False, trust_env=False
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.kill()
        self.process.wait()

    @property
    def output(self):
        return self._output.read_text()

    def workers(self):
        return list(map(int, Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()))

    def enrol(self, name, samples=None, text=PHRASE, **fields):
        files = [("audio", wav_bytes(take)) for take in samples or takes()]
        return self.http.put(f"/v1/speakers/{quote(name, safe='')}", data={"text": text, **fields}, files=files)

    def verify(self, name, samples, action="verify"):
        return self.http.post(f"/v1/speakers/{quote(name, safe='')}/{action}", content=wav_bytes(samples))

    def speaker(self, name):
        return {each["speaker"]: each for each in self.http.get("/v1/speakers").json()}.get(name)

    def open(self, name):
        return self.http.post("/v1/attempts", json={"speaker": name}).raise_for_status().json()["id"]

    def outcome(self, attempt, wait=0):
        return self.http.get(f"/v1/attempts/{attempt}", params={"wait": wait}).raise_for_status().json()

    def code(self, attempt, wait=0):
        return self.outcome(attempt, wait)["result"]["code"]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def websocket(self, attempt, query="", route="audio", **headers):
        address = f"{self.url.replace('http', 'ws')}/v1/attempts/{attempt}/{route}{query}"
        return connect(address, proxy=None, ssl=self._trust, additional_headers=headers).__enter__()

    def twilio(self, attempt, signed="wss://127.0.0.1:{port}{path}", token=TWILIO_TOKEN):
        url = signed.format(port=self.port, path=f"/v1/attempts/{attempt}/twilio")
        signature = RequestValidator(token).compute_signature(url, {})
        return self.websocket(attempt, route="twilio", **{"X-Twilio-Signature": signature})

    def tcp(self, port=None):
        return socket.create_connection(("127.0.0.1", port or self.port), timeout=15)

    def audiosocket(self, attempt):
        connection = self.tcp(self.audiosocket_port)
        connection.sendall(frame(0x01, UUID(attempt).bytes))
        return connection

    def call(self, attempt, samples):
        """By WebSocket. The result's code."""
        assert told(self.websocket(attempt), pieces(coded(then_quiet(samples)), 320)) == (1000, "ended")
        return self.code(attempt)

    def await_answer(self, attempt):
        eventually(lambda: self.outcome(attempt)["state"] == "in_progress")
