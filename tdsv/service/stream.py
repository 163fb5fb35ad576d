"""A live line: audio arrives in chunks, and the end of the phrase is found as it does."""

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
        self._last_pause = 0  # where the pause of the last check began
        self._blocks_read = 0
        self._end: int | None = None  # in samples
        self.decision: Result | None = None

    @property
    def samples(self) -> np.ndarray:
        """The audio so far or, once there is a decision, the audio that it was made on."""
        return self._audio.samples[: self._end]

    @api_call
    def feed(self, chunk: Chunk) -> Result | None:
        """Give the next audio, in chunks of any size. The decision comes back once the phrase has ended."""
        if self.decision is not None or self._end is not None:
            return self.finish()
        self._audio.feed(chunk)
        for level in block_levels(self._audio.since(len(self._levels) * BLOCK)).tolist():
            self._levels.append(level)
            if len(self._levels) >= self._timeout or self._phrase_has_ended():
                self._end = len(self._levels) * BLOCK
                return self.finish()
        return None

    @api_call
    def finish(self) -> Result:
        """Decide on what has come, as when the caller hangs up."""
        if self.decision is None:
            self.decision = self._decide(self.samples)
        return self.decision

    def _phrase_has_ended(self) -> bool:
        pause_start = len(self._levels) - self._pause
        too_soon = pause_start < self._last_pause + self._pause // 2
        if too_soon or self._blocks_read + pause_start > _MOST_READS * len(self._levels):
            return False
        if not _is_pause(self._levels[self._last_pause : pause_start], self._levels[pause_start:]):
            return False
        self._last_pause = pause_start
        self._blocks_read += pause_start
        # Soft speech can pass for a pause, so the phrase must be whole by the middle of it.
        return self._holds_phrase(self._audio.samples[: (pause_start + self._pause // 2) * BLOCK])


def _is_pause(before: list[float], latest: list[float]) -> bool:
    """Whether there was a sound in the levels `before`, and none in the `latest`, whose median is the background."""
    ranked = sorted(latest)
    sound_db = max(ranked[len(ranked) // 2] + _RISE_DB, max(before) - _RANGE_DB)
    return ranked[-1 - _CLICK_BLOCKS] < sound_db <= max(before)
