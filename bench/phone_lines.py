"""Light clients for loading the server. They share its cores, so every frame is encoded beforehand."""

import asyncio
import base64
import json
import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

from twilio.request_validator import RequestValidator

FRAME_SECONDS = 0.02
KEY = TWILIO_TOKEN = "bench"
PROTOCOLS = ("AudioSocket", "WebSocket", "Twilio")
_PHASES = 10  # real lines do not send their frames at the same moment
_UPGRADE = (
    "GET {path} HTTP/1.1\r\nHost: bench\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nX-Twilio-Signature: {signature}\r\n\r\n"
)


class Ports(NamedTuple):
    http: int
    audiosocket: int


class Http:
    """One connection, kept alive for as long as the server allows."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._connection: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def ask(self, request: str, body: bytes = b"") -> Any:
        self._connection = self._connection or await asyncio.open_connection("127.0.0.1", self._port)
        reader, writer = self._connection
        headers = f"Host: bench\r\nAuthorization: Bearer {KEY}\r\nContent-Length: {len(body)}\r\n"
        kind = "application/json" if body.startswith(b"{") else "audio/wav"
        writer.write(f"{request} HTTP/1.1\r\n{headers}Content-Type: {kind}\r\n\r\n".encode() + body)
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        assert head.startswith(b"HTTP/1.1 20"), answer
        return json.loads(answer)

    def close(self) -> None:
        if self._connection:
            self._connection[1].close()
        self._connection = None


def encoded(protocol: str, pcm16: bytes, ulaw: bytes) -> list[bytes]:
    """A call's 20 ms frames, and last its hang-up."""
    if protocol == "AudioSocket":
        return [b"\x10\x01\x40" + pcm16[first : first + 320] for first in range(0, len(pcm16), 320)] + [bytes(3)]
    payloads = [ulaw[first : first + 160] for first in range(0, len(ulaw), 160)]
    if protocol == "WebSocket":
        return [_message(payload) for payload in payloads] + [_message("end")]
    return [_message(_media(*each)) for each in enumerate(payloads)] + [_message('{"event": "stop"}')]


def _media(number: int, payload: bytes) -> str:
    audio = base64.b64encode(payload).decode()
    media = {"track": "inbound", "chunk": str(number), "timestamp": str(20 * number), "payload": audio}
    return json.dumps({"event": "media", "sequenceNumber": str(number), "media": media, "streamSid": "MZ" + "0" * 32})


def _message(content: bytes | str) -> bytes:
    """A WebSocket frame, with a mask of zeros."""
    first, payload = (0x81, content.encode()) if isinstance(content, str) else (0x82, content)
    length = bytes([0x80 | len(payload)]) if len(payload) < 126 else struct.pack(">BH", 0xFE, len(payload))
    return bytes([first]) + length + bytes(4) + payload


class Exchange:
    """It plays calls in real time, all from one timer."""

    def __init__(self, protocol: str, ports: Ports) -> None:
        self._protocol, self._ports = protocol, ports
        self._clock = asyncio.get_running_loop().time
        self._began, self._tick = self._clock(), 0
        self._playing = defaultdict[int, dict](dict)  # by phase: each line's frames that are left

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self._time_of(self._tick) - self._clock())
            for line, frames in self._playing[self._tick % _PHASES].items():
                line.write(next(frames, b""))
            self._tick += 1

    async def play(self, attempt: str, frames: Sequence[bytes]) -> float:
        """Until the server hangs up. It returns when the first frame was due, by the loop's clock."""
        reader, writer = await self._connect(attempt)
        started, lines = self._time_of(self._tick), self._playing[self._tick % _PHASES]
        lines[writer.transport] = iter(frames)
        ending = await reader.read(100)
        del lines[writer.transport]
        assert ending == bytes(3) or ending.endswith(b"ended"), ending
        writer.close()
        return started

    async def _connect(self, attempt: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        if self._protocol == "AudioSocket":
            reader, writer = await asyncio.open_connection("127.0.0.1", self._ports.audiosocket)
            writer.write(b"\x01\x00\x10" + UUID(attempt).bytes)
            return reader, writer
        reader, writer = await asyncio.open_connection("127.0.0.1", self._ports.http)
        path = f"/v1/attempts/{attempt}/{'twilio' if self._protocol == 'Twilio' else 'audio?encoding=ulaw'}"
        signature = RequestValidator(TWILIO_TOKEN).compute_signature(f"wss://bench{path}", {})
        writer.write(_UPGRADE.format(path=path, signature=signature).encode())
        await reader.readuntil(b"\r\n\r\n")
        return reader, writer

    def _time_of(self, tick: int) -> float:
        return self._began + tick * FRAME_SECONDS / _PHASES
