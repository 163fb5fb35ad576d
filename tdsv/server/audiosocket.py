"""Asterisk's AudioSocket: over TCP, frames of a type byte, a big-endian length of two bytes, and a payload."""

import asyncio
import socket
import struct
from contextlib import suppress
from uuid import UUID

from tdsv.server import calls
from tdsv.server.backend import Backend

_HEADER = struct.Struct(">BH")
_HANG_UP, _UUID, _DTMF, _ERROR = 0x00, 0x01, 0x03, 0xFF
_RATES = dict(enumerate((8000, 12000, 16000, 24000, 32000, 44100, 48000, 96000, 192000), start=0x10))
_LINGER_SECONDS = 1


class _AudioSocket(calls.Line):
    protocol = "audiosocket"

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.connection = writer.get_extra_info("socket")
        self._audio_type: int | None = None

    async def attempt(self) -> str:
        with suppress(EOFError, OSError):
            if await self._header() == (_UUID, 16):
                return str(UUID(bytes=await self._reader.readexactly(16)))
        raise calls.malformed()

    async def frame(self) -> bytes | None:
        try:
            kind, length = await self._header()
            if kind in (_HANG_UP, _ERROR):
                return None
            if (kind, length) == (_DTMF, 1):  # keys are the dialplan's business
                await self._reader.readexactly(length)
                return b""
            if kind not in _RATES or length % 2 or self._audio_type not in (None, kind):
                raise calls.malformed()
            self._audio_type, self.rate = kind, _RATES[kind]
            return await self._reader.readexactly(length)
        except (EOFError, OSError):
            return None

    async def close(self, ending: str) -> None:
        kind, payload = (_HANG_UP, b"") if ending == calls.ENDED else (_ERROR, ending.encode())
        if not self._writer.is_closing():
            self._writer.write(_HEADER.pack(kind, len(payload)) + payload)
        # Closing on unread audio would reset the connection, and Asterisk would then drop the whole call.
        with suppress(OSError):
            async with asyncio.timeout(_LINGER_SECONDS):
                while await self._reader.read(1 << 16):
                    await asyncio.sleep(0.02)

    async def _header(self) -> tuple[int, int]:
        kind, length = _HEADER.unpack(await self._reader.readexactly(_HEADER.size))
        return kind, length


async def take_call(backend: Backend, connection: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=connection)
    try:
        await calls.take_call(backend, _AudioSocket(reader, writer))
    finally:
        writer.close()
