"""What every HTTP request passes before a route reads its body: the key, and the limits."""

import asyncio
import base64
import hmac
import time
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import unquote

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tdsv.errors import TdsvError
from tdsv.server.backend import Backend
from tdsv.server.faults import error_response, response_for
from tdsv.server.settings import MAX_BODY_SECONDS

DOCS = "/docs"
_ALWAYS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]


class Gate:
    """WebSockets pass: an attempt's id authorises them."""

    def __init__(self, app: ASGIApp, backend: Backend, key: str, open_paths: Collection[str]) -> None:
        self._app, self._backend, self._key, self._open_paths = app, backend, key.encode(), open_paths
        self._most_bytes = round(backend.settings.max_body_mb * 1e6)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.monotonic(), 500

        async def send_noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_ALWAYS]
            await send(message)

        try:
            await self._admit(scope, receive, send_noting_status)
        except Exception as error:
            await response_for(error)(scope, receive, send_noting_status)
        route = getattr(scope.get("route"), "name", "none")
        self._backend.metrics.requests.labels(route, status).inc()
        self._backend.metrics.request_seconds.labels(route).observe(time.monotonic() - started)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, is_docs = Headers(scope=scope), scope["path"] == DOCS
        if scope["path"] in self._open_paths:
            await self._app(scope, receive, send)
        elif not hmac.compare_digest(_offered_key(headers, is_docs), self._key):
            challenge = {"WWW-Authenticate": 'Basic realm="tdsv"' if is_docs else "Bearer"}
            response = error_response("unauthorised", "send the key as `Authorization: Bearer KEY`", challenge)
            await response(scope, receive, send)
        else:
            _require_utf8(scope)
            with self._backend.requests.held():
                await self._app(scope, self._limited(receive, int(headers.get("content-length", 0))), send)

    def _limited(self, receive: Receive, declared_bytes: int) -> Receive:
        """Faults are HTTPExceptions, as FastAPI takes any other for a body that it could not parse."""
        settings, received_bytes = self._backend.settings, 0
        deadline = time.monotonic() + MAX_BODY_SECONDS
        too_large = f"a request's body may have {settings.max_body_mb:g} MB"
        if declared_bytes > self._most_bytes:
            raise TdsvError(too_large, code="too_large")

        async def limited() -> Message:
            nonlocal received_bytes
            try:
                async with asyncio.timeout(min(settings.stall_seconds, deadline - time.monotonic())):
                    message = await receive()
            except TimeoutError:
                reason = f"a body may pause for {settings.stall_seconds:g} s, and take {MAX_BODY_SECONDS} s in all"
                raise HTTPException(408, reason, {"Connection": "close"}) from None
            if message["type"] == "http.disconnect":
                raise HTTPException(400, "the client left before the end of the body")
            received_bytes += len(message["body"])
            if received_bytes > self._most_bytes:
                raise HTTPException(413, too_large)
            return message

        return limited


def _offered_key(headers: Headers, as_password: bool) -> bytes:
    """A browser can give the key only as a password. It then sends it unasked, so that opens only the docs."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    if scheme.lower() == "basic" and as_password:
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return b""


def _require_utf8(scope: Scope) -> None:
    """Or two names in another encoding could become one."""
    try:
        unquote(scope["raw_path"] + b"?" + scope["query_string"], errors="strict")
    except UnicodeDecodeError:
        raise TdsvError("the address must be percent-encoded UTF-8") from None
