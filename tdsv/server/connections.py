"""Limits on the time and size of a request's headers, which uvicorn does not have."""

import asyncio

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from tdsv.server.faults import error_response
from tdsv.server.settings import MAX_HEADER_BYTES


def timed_protocol(seconds: float) -> type[HttpToolsProtocol]:
    """Headers must be whole so long after the connection opens, or after the last response."""

    class TimedProtocol(HttpToolsProtocol):
        _timer: asyncio.TimerHandle
        _header_bytes: int | None = 0  # None from the end of a request's headers to the end of its body

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self.app_state = {"connection": transport.get_extra_info("socket")}  # a live call sets an option on it
            self._timer = self.loop.call_later(seconds, self._time_out)

        def connection_lost(self, exc: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(exc)

        def data_received(self, data: bytes) -> None:
            if self._header_bytes is not None:
                self._header_bytes += len(data)
            super().data_received(data)
            if (self._header_bytes or 0) > MAX_HEADER_BYTES:
                self._refuse("too_large", f"a request's headers may have {MAX_HEADER_BYTES} bytes")

        def on_headers_complete(self) -> None:
            self._timer.cancel()
            self._header_bytes = None
            super().on_headers_complete()

        def on_message_complete(self) -> None:
            self._header_bytes = 0
            super().on_message_complete()

        def on_response_complete(self) -> None:
            if not self.pipeline:  # this also bounds the time spent on discarding a body that was refused
                self._timer = self.loop.call_later(seconds, self._time_out)
            super().on_response_complete()

        def _time_out(self) -> None:
            if self._header_bytes:
                self._refuse("stalled", f"a request's headers must arrive within {seconds:g} s")
            self.transport.close()

        def _refuse(self, code: str, reason: str) -> None:
            if not self.transport.is_closing():
                response = error_response(code, reason, {"Connection": "close"})
                headers = b"".join(b"%s: %s\r\n" % header for header in response.raw_headers)
                self.transport.write(STATUS_LINE[response.status_code] + headers + b"\r\n" + response.body)
                self.transport.close()

    return TimedProtocol
