"""One live call, whichever protocol brings it."""

import asyncio
import socket
import time
from abc import ABC, abstractmethod
from contextlib import suppress

import numpy as np
import soxr

from tdsv.audio import RATE
from tdsv.audio.chunks import Chunk, Encoding
from tdsv.audio.samples import scaled
from tdsv.errors import TdsvError
from tdsv.server.backend import Backend
from tdsv.server.faults import log_if_ours
from tdsv.server.settings import MAX_LEAD_SECONDS
from tdsv.service import Stream

ENDED = "ended"
# All that a caller's side may learn. None depends on the speaker, or on what was said.
_TOLD = {"unknown_attempt", "attempt_used", "attempt_expired", "busy", "stopping", "stalled", "too_fast", "malformed"}
_BATCH_SECONDS = 0.1  # waking for every frame would cost as much as scoring
_LATE_SECONDS = 0.11  # then what there is of a batch is read, as it may be a hang-up
_LEAST_FRAME_SECONDS = 0.002  # so that a flood of empty frames is too fast as well


class Line(ABC):
    """A protocol's side of a call. A frame that breaks the protocol raises `malformed`."""

    protocol: str
    encoding: Encoding = "pcm16"
    rate = RATE
    wire_factor = 1  # at least so many bytes are sent for each byte of audio
    connection: socket.socket

    @abstractmethod
    async def attempt(self) -> str:
        """The id that authorises the call."""

    @abstractmethod
    async def frame(self) -> bytes | None:
        """The audio of the next frame, which may have none; None if the caller has hung up or the line has dropped."""

    @abstractmethod
    async def close(self, ending: str) -> None: ...


def malformed() -> TdsvError:
    return TdsvError(code="malformed")


async def take_call(backend: Backend, line: Line) -> None:
    """The line is closed only when the result is in the store."""
    ending = told = ENDED
    try:
        await _answer(backend, line)
    except TimeoutError:
        ending = told = "stalled"
    except TdsvError as error:
        log_if_ours(error)
        ending = error.code
        told = ending if ending in _TOLD else "unavailable"
    backend.metrics.calls.labels(line.protocol, ending).inc()
    await line.close(told)


async def _answer(backend: Backend, line: Line) -> None:
    async with asyncio.timeout(backend.settings.stall_seconds):
        attempt = await line.attempt()
    backend.refuse_if_stopping()
    with backend.calls.held():
        intake = _Intake(line, backend)
        stream = await backend.for_store(backend.voices.answer, attempt, line.encoding)
        try:
            await _listen(backend, intake, stream)
        finally:  # however the call ends, or a caller could guess at the phrase without being counted
            intake.wake_at(0)
            if stream.decision is None:
                await backend.for_calls(stream.feed, intake.take(last=True))
                await backend.for_calls(stream.finish)
            backend.ended_calls.note(attempt)
            backend.metrics.count(stream.finish())
            backend.metrics.decision_seconds.observe(time.monotonic() - intake.heard_at)


async def _listen(backend: Backend, intake: "_Intake", stream: Stream) -> None:
    # A locked-out speaker's stream is decided from the start. Their call goes on, like one that lacks the phrase.
    judging = stream.decision is None
    while intake.seconds < backend.voices.policy.stream_timeout_seconds:
        if not await intake.gather(0 if stream.may_end_soon else _BATCH_SECONDS):
            return
        audio = intake.take()
        if judging and stream.listen(audio) and await backend.for_calls(stream.feed, b"") is not None:
            return


class _Intake:
    """A line's frames, gathered into batches at 8 kHz, within the limits on a call's pace."""

    def __init__(self, line: Line, backend: Backend) -> None:
        self._line, self._stall_seconds = line, backend.settings.stall_seconds
        self._started = self.heard_at = time.monotonic()
        self._deadline = self._started + backend.longest_call_seconds
        self._gathered, self._low_water = bytearray(), 0
        self._resampler: soxr.ResampleStream | None = None
        self.seconds = 0.0

    async def gather(self, seconds: float) -> bool:
        """So much audio, and one frame at least. False once the caller has gone."""
        line, enough = self._line, self.seconds + max(seconds - _LEAST_FRAME_SECONDS, _LEAST_FRAME_SECONDS / 2)
        sample_bytes = 2 if line.encoding == "pcm16" else 1
        self.wake_at(round(seconds * line.rate) * sample_bytes * line.wire_factor)
        late = asyncio.get_running_loop().call_later(_LATE_SECONDS, self.wake_at, 0)
        try:
            async with asyncio.timeout(min(self._stall_seconds, self._deadline - time.monotonic())):
                while self.seconds < enough:
                    audio = await line.frame()
                    if audio is None:
                        return False
                    self._gathered += audio
                    self.seconds += max(len(audio) / sample_bytes / line.rate, _LEAST_FRAME_SECONDS)
        finally:
            late.cancel()
            self.heard_at = time.monotonic()
        if self.seconds > self.heard_at - self._started + MAX_LEAD_SECONDS:
            raise TdsvError(code="too_fast")
        return True

    def wake_at(self, byte_count: int) -> None:
        """Have the kernel keep frames until there are so many bytes, or the connection closes."""
        if byte_count != self._low_water:
            self._low_water = byte_count
            with suppress(OSError, ValueError):  # it has closed
                self._line.connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, max(byte_count, 1))

    def take(self, last: bool = False) -> Chunk:
        if self._line.rate == RATE:
            audio, self._gathered = self._gathered, bytearray()
            return audio
        whole = len(self._gathered) // 2 * 2
        samples = np.frombuffer(self._gathered[:whole], "<i2")
        del self._gathered[:whole]
        self._resampler = self._resampler or soxr.ResampleStream(self._line.rate, RATE, 1)
        return self._resampler.resample_chunk(scaled(samples), last).clip(-1, 1)
