"""Load `tdsv serve` on loopback: whole recordings as fast as it takes them, and live calls in real time."""

import asyncio
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle, islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import spoken_words
import uvloop
from pages import publish
from phone_lines import FRAME_SECONDS, KEY, PROTOCOLS, TWILIO_TOKEN, Exchange, Http, Ports, encoded
from spoken_words import said

import tdsv
from tdsv.audio import RATE, g711
from tdsv.audio.levels import BLOCK
from tdsv.commands.shell import Parser, run

_POLICY = tdsv.Policy(max_failures=0, refuse_replayed_calls=False)  # the recordings come round again
_POLICY_OPTIONS = ["--max-failures", "0", "--allow-replayed-calls"]
_LINE_NOISE = 3e-4
_SECONDS_BEFORE, _SECONDS_AFTER = (1, 3), 2
_RAMP_SECONDS = 5
_CONNECTIONS, _ROUNDS = 16, 7


class Call(NamedTuple):
    speaker: str
    wav: bytes  # the phrase alone
    ulaw: bytes  # the whole call
    last_frame: int  # the one at which the API's stream ends, or the hang-up
    code: str  # what that stream decided


class Server(NamedTuple):
    ports: Ports
    pid: int

    def megabytes(self) -> float:
        """Resident, with shared pages counted in every process."""
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in self._pids())
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def cpu_seconds(self) -> float:
        fields = [Path(f"/proc/{pid}/stat").read_text().split() for pid in self._pids()]
        return sum(int(each[13]) + int(each[14]) for each in fields) / os.sysconf("SC_CLK_TCK")

    def _pids(self) -> list[str]:
        return [str(self.pid), *Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()]


def prepared_calls(corpora: Path, voices: tdsv.Voices) -> list[Call]:
    """Each speaker enrols each phrase under a name of its own, and says it again in later takes."""
    corpus, rng = spoken_words.dspspeech(corpora, everyone=True), np.random.default_rng(0)

    def on_line(samples: np.ndarray, before: float = 0.25, after: float = 0.25) -> np.ndarray:
        samples = np.pad(samples, (round(before * RATE), round(after * RATE)))
        return (samples + rng.normal(0, _LINE_NOISE, len(samples)))[: len(samples) // BLOCK * BLOCK].clip(-1, 1)

    later = []
    for (speaker, (first, *others)), phrase in product(corpus.calls.items(), corpus.phrases()):
        name = f"{speaker}-{phrase[0]}"
        with suppress(tdsv.TdsvError):
            voices.enrol(name, [on_line(said(take, phrase)) for take in first], " ".join(phrase), rate=RATE)
            later += [(name, said(other[0], phrase)) for other in others]
    calls = []
    for index in rng.permutation(len(later)):
        name, samples = later[index]
        ulaw = _file(on_line(samples, rng.uniform(*_SECONDS_BEFORE), _SECONDS_AFTER), "RAW", "ULAW")
        stream = voices.stream(name, "ulaw")
        last_frame = 0
        while last_frame * BLOCK < len(ulaw) and stream.feed(ulaw[last_frame * BLOCK :][:BLOCK]) is None:
            last_frame += 1
        calls.append(Call(name, _file(on_line(samples), "WAV", "PCM_16"), ulaw, last_frame, stream.finish().code))
    return calls


def _file(samples: np.ndarray, container: str, coding: str) -> bytes:
    content = io.BytesIO()
    soundfile.write(content, samples, RATE, coding, format=container)
    return content.getvalue()


@contextmanager
def serving(store: str, workers: int) -> Iterator[Server]:
    command = [sys.executable, "-m", "tdsv.commands.main", "serve", store, "--workers", str(workers), *_POLICY_OPTIONS]
    command += ["--port", "0", "--audiosocket-port", "0"]
    environment = os.environ | {"TDSV_API_KEY": KEY, "TWILIO_AUTH_TOKEN": TWILIO_TOKEN}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Server(Ports(*map(int, re.findall(r":(\d+)", process.stdout.readline()))), process.pid)
        finally:
            process.terminate()


def api_rate(voices: tdsv.Voices, calls: list[Call]) -> float:
    started = time.perf_counter()
    for call in calls:
        voices.verify(call.speaker, call.wav)
    return len(calls) / (time.perf_counter() - started)


async def server_rate(server: Server, calls: list[Call]) -> float:
    waiting, started = iter(calls), time.perf_counter()

    async def client() -> None:
        http = Http(server.ports.http)
        for call in waiting:
            await http.ask(f"POST /v1/speakers/{call.speaker}/verify", call.wav)
        http.close()

    await asyncio.gather(*(client() for _ in range(_CONNECTIONS)))
    return len(calls) / (time.perf_counter() - started)


def throughput(voices: tdsv.Voices, store: str, calls: list[Call]) -> list[list[str]]:
    """The three take turns, since a shared machine's speed drifts. The first round only warms the caches."""
    with serving(store, 1) as single, serving(store, 2) as double:
        rounds = [
            [
                api_rate(voices, calls),
                uvloop.run(server_rate(single, calls)),
                uvloop.run(server_rate(double, calls * 2)),
            ]
            for _ in range(1 + _ROUNDS)
        ]
    api, one, two = np.median(rounds[1:], axis=0)
    return [
        ["The API, in a loop", f"{api:.0f}", ""],
        ["One worker", f"{one:.0f}", f"{one / api:.2f} of the API"],
        ["Two workers", f"{two:.0f}", f"{two / one:.2f} times one"],
    ]


async def live_calls(server: Server, protocol: str, calls: list[Call], lines: int, count: int) -> list[str]:
    """Each line starts its next call as soon as it has the last one's result."""
    frames = [encoded(protocol, g711.expand(call.ulaw, "ulaw").tobytes(), call.ulaw) for call in calls]
    waiting = islice(cycle(zip(calls, frames, strict=True)), count + lines)  # the last ones only keep the load up
    clock, exchange = asyncio.get_running_loop().time, Exchange(protocol, server.ports)
    delays, marks = [], {}

    async def line(number: int) -> None:
        http = Http(server.ports.http)
        await asyncio.sleep(_RAMP_SECONDS * number / lines)
        for call, own_frames in waiting:
            ticket = await http.ask("POST /v1/attempts", json.dumps({"speaker": call.speaker}).encode())
            http.close()  # the server would drop it during a long call
            started = await exchange.play(ticket["id"], own_frames)
            outcome = await http.ask(f"GET /v1/attempts/{ticket['id']}")
            delays.append(1000 * (clock() - started - call.last_frame * FRAME_SECONDS))
            assert outcome["result"]["code"] == call.code, outcome
            if len(delays) in (count // 10, count // 2, count):
                marks[len(delays)] = server.megabytes(), np.array([clock(), server.cpu_seconds(), time.process_time()])
        http.close()

    player = asyncio.create_task(exchange.run())
    await asyncio.gather(*map(line, range(lines)))
    player.cancel()
    megabytes, (early, _, late) = zip(*marks.values(), strict=True)
    seconds, server_cpu, own_cpu = late - early
    return [
        protocol,
        f"{0.9 * count / seconds:.0f}",
        *(f"{delay:.0f} ms" for delay in np.percentile(delays[:count], [50, 99, 100])),
        ", ".join(f"{each:.0f}" for each in megabytes),
        f"{server_cpu / seconds:.2f} + {own_cpu / seconds:.2f}",
    ]


def main() -> None:
    parser = Parser(prog="bench/run.sh server", description=__doc__)
    parser.add_argument("corpora", metavar="CORPORA", type=Path, help="a directory that holds dspspeech/")
    parser.add_argument("--lines", type=int, default=200, help="calls at once; the docs are updated only at 200")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store = f"{scratch}/voices.db"
        voices = tdsv.Voices(store, policy=_POLICY)
        calls = prepared_calls(arguments.corpora.resolve(), voices)
        seconds = np.mean([call.last_frame for call in calls]) * FRAME_SECONDS
        print(f"{len(voices.speakers())} voiceprints; {len(calls)} calls of {seconds:.1f} s on average", flush=True)
        header = ["Verifying whole recordings", "A second", "Ratio"]
        publish("docs/speed.md", "server-throughput", header, throughput(voices, store, calls))
        rows = []
        for protocol in PROTOCOLS:
            with serving(store, 2) as server:
                rows.append(uvloop.run(live_calls(server, protocol, calls, arguments.lines, 10 * arguments.lines)))
    header = ["Line", "Calls a second", "Median", "99th percentile", "Worst", "MB after 200, 1,000 and 2,000 calls"]
    header += ["Cores used by server + callers"]
    publish("docs/speed.md", "server-calls" if arguments.lines == 200 else "none", header, rows)


if __name__ == "__main__":
    run(main)
