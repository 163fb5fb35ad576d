"""Audio that arrives piece by piece, as from a live line."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from tdsv.audio import g711
from tdsv.audio.samples import as_samples, centred, full_scale, peak_of
from tdsv.errors import TdsvError

Encoding = Literal["pcm16", "ulaw", "alaw"]
Chunk = bytes | bytearray | memoryview | np.ndarray | Sequence[float]


class ChunkDecoder:
    """Collects chunks of one channel at 8 kHz. Bytes are in `encoding`, as are uint8 arrays unless it is pcm16.

    Other arrays and lists are samples. Their scale shows only in the peak of the whole recording, so they are kept
    as they came, and scaled when they are asked for.
    """

    def __init__(self, encoding: Encoding) -> None:
        if encoding not in get_args(Encoding):
            raise TdsvError(f"the encoding is pcm16, ulaw or alaw, not {encoding!r}")
        self._encoding = encoding
        self._odd_byte = b""
        self._chunks: list[tuple[np.dtype, np.ndarray]] = []
        self._peaks: dict[np.dtype, float] = {}
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def feed(self, chunk: Chunk) -> None:
        """A chunk with NaN samples raises Unscorable, and one of a wrong type or shape TdsvError. Neither is kept."""
        try:
            samples = self._decoded(chunk)
            signal = centred(samples)
            peak = 0.0 if samples.dtype == np.int16 else peak_of(signal)  # the scale of a line's bytes is known
        except TdsvError as error:
            raise type(error)(f"the chunk {error}") from None
        if len(signal):
            dtype = _widened(samples.dtype)
            self._chunks.append((dtype, signal))
            self._peaks[dtype] = max(peak, self._peaks.get(dtype, 0))
            self._length += len(signal)

    @property
    def samples(self) -> np.ndarray:
        """All the audio so far, as float32 in ±1. It takes time in proportion to its length."""
        return self._joined(0, self._peaks)

    def since(self, first: int) -> np.ndarray:
        """The audio from sample `first` on, in time that depends only on how much that is.

        Its scale never changes as more is fed, so levels can be compared between calls. It is the scale of `samples`
        for bytes, 16-bit integers and floats in ±1, and larger for other chunks.
        """
        if self._chunks and first == self._length - len(self._chunks[-1][1]):  # the usual case on a line
            dtype, signal = self._chunks[-1]
            return signal / full_scale(dtype, 0.0)
        return self._joined(first, dict.fromkeys(self._peaks, 0.0))

    def _joined(self, first: int, peaks: dict[np.dtype, float]) -> np.ndarray:
        scales = {dtype: np.float32(full_scale(dtype, peak)) for dtype, peak in peaks.items()}
        joined = np.empty(max(self._length - first, 0), np.float32)
        end = len(joined)
        for dtype, signal in reversed(self._chunks):
            if not end:
                break
            wanted = signal[-end:]
            joined[end - len(wanted) : end] = wanted / scales[dtype]
            end -= len(wanted)
        return joined

    def _decoded(self, chunk: Chunk) -> np.ndarray:
        if isinstance(chunk, bytes | bytearray) or (isinstance(chunk, memoryview) and chunk.itemsize == 1):
            return self._from_bytes(bytes(chunk))
        samples = as_samples(chunk)
        if samples.ndim == 2:
            if (samples[:, 1:] != samples[:, :1]).any():
                raise TdsvError("has channels that differ; feed only the speaker's")
            samples = samples[:, :1].ravel()
        if samples.dtype == np.uint8 and self._encoding != "pcm16":
            return self._from_bytes(samples.tobytes())
        return samples

    def _from_bytes(self, data: bytes) -> np.ndarray:
        if self._encoding != "pcm16":
            return g711.expand(data, self._encoding)
        data = self._odd_byte + data
        count = len(data) // 2
        self._odd_byte = data[2 * count :]
        return np.frombuffer(data, "<i2", count)


def _widened(dtype: np.dtype) -> np.dtype:
    """Floats of any width share one scale, as do integers of over 16 bits."""
    if dtype.kind == "f":
        return np.dtype(np.float64)
    return np.dtype(np.int64) if dtype.itemsize > 2 else dtype
