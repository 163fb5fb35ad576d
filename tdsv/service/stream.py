"""Verification on a live line: audio arrives in chunks, and the end of the phrase is found as it does."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.decode import to_telephone_rate, ulaw_to_float
from tdsv.audio.levels import BLOCK, block_levels, noise_and_speech_db
from tdsv.errors import TdsvError
from tdsv.service.decisions import Decision

Encoding = Literal["pcm16", "ulaw"]

# In blocks of 20 ms.
_SHORT_PAUSE, _LONG_PAUSE, _LEAST_SPEECH, _LONGEST_WAIT = 25, 75, 15, 1000
_LEAST_RISE_DB = 10.0


class Stream:
    """One attempt, at 8 kHz. It ends half a second after the whole phrase, 1.5 s after anything else, or after 20 s."""

    def __init__(
        self, decide: Callable[[np.ndarray], Decision], is_whole: Callable[[np.ndarray], bool], encoding: Encoding
    ) -> None:
        if encoding not in ("pcm16", "ulaw"):
            raise TdsvError(f"the encoding is pcm16 or ulaw, not {encoding!r}")
        self._decide, self._is_whole, self._encoding = decide, is_whole, encoding
        self._buffer, self._length = np.zeros(_LONGEST_WAIT * BLOCK, np.float32), 0
        self._levels: list[float] = []
        self._odd_byte, self._checked_after = b"", -1
        self.decision: Decision | None = None

    @property
    def samples(self) -> np.ndarray:
        """The audio so far or, once there is a decision, the audio that it was made on."""
        return self._buffer[: self._length]

    def feed(self, chunk: bytes | np.ndarray) -> Decision | None:
        """Give the next audio, in chunks of any size. The decision comes back once the phrase has ended."""
        if self.decision is None:
            samples = self._decoded(chunk)[: len(self._buffer) - self._length]
            self._buffer[self._length : self._length + len(samples)] = samples
            self._length += len(samples)
            for level in block_levels(self.samples[len(self._levels) * BLOCK :]).tolist():
                self._levels.append(level)
                if self._has_ended():
                    self._length = len(self._levels) * BLOCK
                    return self.finish()
        return self.decision

    def finish(self) -> Decision:
        """Decide on what has come, as when the caller hangs up."""
        if self.decision is None:
            self.decision = self._decide(self.samples)
        return self.decision

    def _decoded(self, chunk: bytes | np.ndarray) -> np.ndarray:
        if isinstance(chunk, np.ndarray):
            return to_telephone_rate(chunk, RATE) if len(chunk) else chunk
        if self._encoding == "ulaw":
            return ulaw_to_float(chunk)
        data = self._odd_byte + chunk
        self._odd_byte = data[len(data) // 2 * 2 :]
        return np.frombuffer(data, "<i2", len(data) // 2) / np.float32(32768)

    def _has_ended(self) -> bool:
        levels = np.array(self._levels)
        if len(levels) >= _LONGEST_WAIT:
            return True
        # The floor is the last half second's too, so that noise after a silent start is not taken for speech.
        floor, speech = noise_and_speech_db(levels)
        floor = max(floor, levels[-_SHORT_PAUSE:].min())
        active = np.flatnonzero(levels > max(floor + _LEAST_RISE_DB, speech - 30))
        if len(active) < _LEAST_SPEECH or (pause := len(levels) - 1 - active[-1]) < _SHORT_PAUSE:
            return False
        if active[-1] > self._checked_after:
            self._checked_after = len(levels)
            if self._is_whole(self._buffer[: len(levels) * BLOCK]):
                return True
        return bool(pause >= _LONG_PAUSE)
