"""Live calls by WebSocket: binary messages of audio, then perhaps the text `end`."""

from contextlib import suppress
from typing import cast, get_args

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from tdsv.audio import RATE
from tdsv.audio.chunks import Encoding
from tdsv.server import calls
from tdsv.server.backend import SharedBackend

router = APIRouter()

_HIGHEST_RATE = 192_000
_CLOSE_CODES = {calls.ENDED: 1000, "malformed": 1007, "unavailable": 1011, "stopping": 1012, "busy": 1013}
_POLICY_VIOLATION = 1008


class WebSocketLine(calls.Line):
    def __init__(self, socket: WebSocket, attempt: str) -> None:
        self._socket, self._attempt = socket, attempt
        self.connection = socket.state.connection

    async def attempt(self) -> str:
        await self._socket.accept()  # a browser is told why a connection closes, but not why one was refused
        return self._attempt

    async def close(self, ending: str) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # the caller's side has closed already
            await self._socket.close(_CLOSE_CODES.get(ending, _POLICY_VIOLATION), ending)


class _PlainLine(WebSocketLine):
    protocol = "websocket"

    async def attempt(self) -> str:
        attempt, query = await super().attempt(), dict(self._socket.query_params)
        self.encoding = cast(Encoding, query.pop("encoding", "pcm16"))
        try:
            self.rate = int(query.pop("rate", RATE))
        except ValueError:
            raise calls.malformed() from None
        highest_rate = _HIGHEST_RATE if self.encoding == "pcm16" else RATE
        if query or self.encoding not in get_args(Encoding) or not RATE <= self.rate <= highest_rate:
            raise calls.malformed()
        return attempt

    async def frame(self) -> bytes | None:
        message = await self._socket.receive()
        if message.get("text") not in (None, "end"):
            raise calls.malformed()
        return message.get("bytes")


@router.websocket("/v1/attempts/{attempt}/audio")
async def audio(socket: WebSocket, attempt: str, backend: SharedBackend) -> None:
    await calls.take_call(backend, _PlainLine(socket, attempt))
