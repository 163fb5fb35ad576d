"""One matrix or vector of a Kaldi ark. kaldiio reads and writes the binary floats, compressed ones too.

It would unpickle an entry, so it is handed only what is known to be a matrix. Integer vectors and text are done here:
it takes integers one at a time, and fails on a text matrix that starts with a whole number, as Kaldi prints zero.
"""

import io
import os
import re
import struct
from typing import IO, Any

import numpy as np

_SIZED_INT = np.dtype([("size", "u1"), ("value", "<i4")])  # Kaldi puts each integer's width before it
_BINARY_FLOATS = re.compile(rb"\0B([FD][MV]|CM[23]?) ")
_HEADER_BYTES = 22


def write_entry(ark: IO[bytes], array: np.ndarray) -> int:
    """Floats as float32, and integers as int32. Return the bytes written."""
    from kaldiio import save_mat

    if not array.size:
        array = array.reshape((0,) * array.ndim)  # Kaldi refuses a matrix with columns and no rows
    if array.dtype.kind == "f":
        return save_mat(ark, array.astype(np.float32, copy=False))
    sized = np.empty(1 + len(array), _SIZED_INT)
    sized["size"] = 4
    sized["value"][0], sized["value"][1:] = len(array), array
    return ark.write(b"\0B" + sized.tobytes())


class _EntryReader:
    """One entry as a file for kaldiio, which checks no length. It keeps its own position, so forks can share an ark."""

    def __init__(self, descriptor: int, offset: int, head: bytes) -> None:
        self._descriptor, self._head, self.offset = descriptor, io.BytesIO(head), offset

    def read(self, count: int) -> Any:
        start, self.offset = self.offset, self.offset + count
        data = self._head.read(count)
        if len(data) == count:
            return data
        if count > 1 << 24 and count > os.fstat(self._descriptor).st_size:  # a damaged header must not exhaust memory
            raise ValueError
        body = np.empty(count, np.uint8).data
        if os.preadv(self._descriptor, [body], start) < count:
            raise ValueError
        return body


def read_entry(descriptor: int, offset: int) -> tuple[np.ndarray, int]:
    """The array at `offset`, and the offset after it."""
    head = os.pread(descriptor, _HEADER_BYTES, offset)
    if head[:2] != b"\0B":
        return _read_text_entry(descriptor, offset)
    if head[2:3] == b"\4":
        (length,) = struct.unpack_from("<i", head, 3)
        reader = _EntryReader(descriptor, offset + 7, b"")
        sized = np.frombuffer(reader.read(length * _SIZED_INT.itemsize), _SIZED_INT)
        return sized["value"].astype(np.int32), reader.offset
    if not _BINARY_FLOATS.match(head):
        raise ValueError
    from kaldiio.matio import read_matrix_or_vector

    reader = _EntryReader(descriptor, offset, head)
    array = read_matrix_or_vector(reader)
    return array.astype(np.float32, order="C", copy=not array.flags.writeable), reader.offset


def _read_text_entry(descriptor: int, offset: int) -> tuple[np.ndarray, int]:
    data = os.pread(descriptor, 4096, offset)
    bracketed = data.lstrip(b" \t").startswith(b"[")
    closer = b"]" if bracketed else b"\n"
    while closer not in data and (more := os.pread(descriptor, len(data), offset + len(data))):
        data += more
    text, closed, _ = data.partition(closer)
    if not data or (bracketed and not closed):
        raise ValueError
    end = offset + len(text) + 1
    if not bracketed:
        return np.array([int(value) for value in text.split()], np.int32), end
    text = text.partition(b"[")[2]
    rows = [row.split() for row in text.splitlines() if row.strip()] if b"\n" in text else text.split()
    return np.array(rows, np.float32), end
