"""Twilio Media Streams: a signed WebSocket of JSON messages, whose audio is µ-law in base64."""

import base64
import hmac
import json
import re
from itertools import product

from fastapi import APIRouter, WebSocket

from tdsv.server import calls
from tdsv.server.backend import SharedBackend
from tdsv.server.websocket import WebSocketLine

_FORMAT = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}


class _TwilioLine(WebSocketLine):
    protocol, encoding, wire_factor = "twilio", "ulaw", 2

    async def frame(self) -> bytes | None:
        received = await self._socket.receive()
        if received["type"] == "websocket.disconnect":
            return None
        try:
            return _audio_of(json.loads(received["text"]))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise calls.malformed() from None


def _audio_of(message: dict) -> bytes | None:
    event = message["event"]
    if event == "media" and message["media"].get("track") != "outbound":
        return base64.b64decode(message["media"]["payload"], validate=True)
    if event == "start" and not _FORMAT.items() <= message["start"]["mediaFormat"].items():
        raise calls.malformed()
    return None if event == "stop" else b""


def make_router(auth_token: str) -> APIRouter:
    router = APIRouter()

    # Twilio drops a query string. With the id in the path, a signature is good for that one attempt.
    @router.websocket("/v1/attempts/{attempt}/twilio")
    async def twilio(socket: WebSocket, attempt: str, backend: SharedBackend) -> None:
        base = backend.settings.public_url or f"wss://{socket.headers.get('host')}"
        signature = socket.headers.get("x-twilio-signature", "")
        if _is_signed(base.rstrip("/") + socket.scope["path"], signature, auth_token):
            await calls.take_call(backend, _TwilioLine(socket, attempt))
        else:
            backend.metrics.calls.labels(_TwilioLine.protocol, "bad_signature").inc()
            await socket.close()  # before it is accepted, this is a 403

    return router


def _is_signed(url: str, signature: str, auth_token: str) -> bool:
    """Twilio signs the wss:// address, with or without its port, and sometimes with a slash added."""
    host, _, path = url.partition("://")[2].partition("/")
    bare_host = re.sub(r":\d+$", "", host)
    for each_host, slash in product((host, bare_host, f"{bare_host}:443"), ("", "/")):
        digest = hmac.digest(auth_token.encode(), f"wss://{each_host}/{path}{slash}".encode(), "sha1")
        if hmac.compare_digest(base64.b64encode(digest), signature.encode()):
            return True
    return False
