"""A live line: audio arrives in chunks, and the end of the phrase is found as it does."""

import math
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.chunks import Chunk, ChunkDecoder, Encoding
from tdsv.audio.levels import BLOCK, block_levels
from tdsv.service.decisions import Policy
from tdsv.service.guard import api_call

Result = TypeVar("Result")

_RISE_DB = 6.0  # of a sound over the background
_RANGE_DB = 25.0  # a breath this far under the words before it is not a sound
_CLICK_BLOCKS = 2  # nor is anything so brief
_FLOOR_DB = 15.0  # a background this far over the quietest moment may be a drawn-out word
_DEAD_LINE_DB = -80.0  # a gap in the audio shows nothing of the line's noise
_MOST_READS = 12  # each check reads all the audio so far; together they read it so many times at most


class Stream(Generic[Result]):
    """One attempt or take, at 8 kHz. It ends at the first pause after the whole phrase, or at the timeout."""

    def __init__(
        self,
        decide: Callable[[np.ndarray], Result],
        holds_phrase: Callable[[np.ndarray], bool],
        encoding: Encoding,
        policy: Policy,
    ) -> None:
        self._decide, self._holds_phrase, self._audio = decide, holds_phrase, ChunkDecoder(encoding)
        # Time is counted in blocks of 20 ms, so that the sizes of the chunks change nothing.
        self._pause = round(policy.stream_pause_seconds * RATE / BLOCK)
        self._timeout = round(policy.stream_timeout_seconds * RATE / BLOCK)
        self._levels: list[float] = []
        self._later_levels = deque[float]()  # of audio that came after the block that is due to be judged
        self._due = False
        self._last_pause = 0  # where the pause of the last check began
        self._loudest = -math.inf  # from there up to where a pause would begin now
        self._quietest = math.inf
        self._blocks_read = 0
        self._end: int | None = None  # in samples
        self.decision: Result | None = None

    @property
    def samples(self) -> np.ndarray:
        """The audio so far or, once there is a decision, the audio that it was made on."""
        return self._audio.samples[: self._end]

    @property
    def may_end_soon(self) -> bool:
        """A hint that most of a pause has gone by, so that the next audio should not be kept waiting."""
        latest = self._levels[-(self._pause * 3 // 5) :]
        return len(self._levels) > self._pause and _is_pause(self._loudest, sorted(latest))

    @api_call
    def feed(self, chunk: Chunk) -> Result | None:
        """Give the next audio, in chunks of any size. The decision comes back once the phrase has ended."""
        if self.decision is not None or self._end is not None:
            return self.finish()
        self.listen(chunk)
        while self._due:
            # Soft speech can pass for a pause, so the phrase must be whole by the middle of it.
            # The audio is cut there too, so that the decision can reuse the work of finding the phrase.
            timed_out = len(self._levels) >= self._timeout
            end = BLOCK * (self._timeout if timed_out else self._last_pause + self._pause // 2)
            if timed_out or self._holds_phrase(self._audio.samples[:end]):
                self._end = end
                return self.finish()
            self._due = False
            self._advance()
        return None

    def listen(self, chunk: Chunk) -> bool:
        """The quick half of `feed`, for an event loop. If it returns True, call `feed(b"")`, which may be slow."""
        self._audio.feed(chunk)
        blocks = len(self._levels) + len(self._later_levels)
        self._later_levels += block_levels(self._audio.since(blocks * BLOCK)).tolist()
        self._advance()
        return self._due

    @api_call
    def finish(self) -> Result:
        """Decide on what has come, as when the caller hangs up."""
        if self.decision is None:
            self.decision = self._decide(self.samples)
        return self.decision

    def _advance(self) -> None:
        """Up to the next pause, or the timeout."""
        while self._later_levels and not self._due:
            self._levels.append(self._later_levels.popleft())
            self._due = len(self._levels) >= self._timeout or self._reached_pause()

    def _reached_pause(self) -> bool:
        pause_start = len(self._levels) - self._pause
        if self._levels[-1] > _DEAD_LINE_DB:
            self._quietest = min(self._quietest, self._levels[-1])
        if pause_start > 0:
            self._loudest = max(self._loudest, self._levels[pause_start - 1])
        too_soon = pause_start < self._last_pause + self._pause // 2
        if too_soon or self._blocks_read + pause_start > _MOST_READS * len(self._levels):
            return False
        ranked = sorted(self._levels[pause_start:])
        if ranked[len(ranked) // 2] > self._quietest + _FLOOR_DB:  # then it must stay steady for twice as long
            ranked = sorted(self._levels[-2 * self._pause :])
        if not _is_pause(self._loudest, ranked):
            return False
        self._last_pause, self._loudest = pause_start, -math.inf
        self._blocks_read += pause_start
        return True


def _is_pause(loudest: float, ranked: list[float]) -> bool:
    """Whether the `loudest` level before was a sound, and none of the latest is. Their median is the background."""
    sound_db = max(ranked[len(ranked) // 2] + _RISE_DB, loudest - _RANGE_DB)
    return ranked[-1 - _CLICK_BLOCKS] < sound_db <= loudest
