"""Kaldi's ark and scp files. kaldiio, whose licence is restrictive, only expands compressed matrices."""

import io
import os
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple

import numpy as np

from tdsv.corpus.lists import KeyedList, locate
from tdsv.errors import InputError, TdsvError
from tdsv.extras import require
from tdsv.files import atomic

_SIZED_INT = np.dtype([("size", "u1"), ("value", "<i4")])  # Kaldi puts each integer's width before it
_FLOATS: dict[bytes, np.dtype] = {b"F": np.dtype("<f4"), b"D": np.dtype("<f8")}
_LOCATION = re.compile(r"(.+?)(?::(\d+))?(?:\[(\d+:\d+|:)?(?:,(\d+:\d+|:))?\])?")
_KEY = re.compile(rb"[\s\0]*([^\s\0]+)[ \t]?")  # Kaldi pads an empty compressed matrix with zero bytes
_HEADER_BYTES = 22
_KEY_BYTES = 1024


class ArkWriter:
    """Writes `ark_path` and the .scp beside it. Both appear, whole, when the `with` block succeeds."""

    def __init__(self, ark_path: Path) -> None:
        self._path = ark_path.absolute()

    def __enter__(self) -> "ArkWriter":
        with ExitStack() as stack:
            scp_path = self._path.with_suffix(".scp")
            scp, ark = (stack.enter_context(atomic(path)) for path in (scp_path, self._path))
            # An old index must never point into the new archive, even for a moment.
            stack.push(lambda failure, *_: None if failure else scp_path.unlink(missing_ok=True))
            self._scp = stack.enter_context(scp.open("w", encoding="utf-8"))
            self._ark = stack.enter_context(ark.open("wb", buffering=1 << 20))
            self._stack, self._offset = stack.pop_all(), 0
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._stack.__exit__(kind, error, traceback)

    def write(self, key: str, array: np.ndarray) -> None:
        """Add a matrix or vector of floats, stored as float32, or a vector of integers, stored as int32."""
        if key.split() != [key]:
            raise TdsvError(f"{key!r} cannot be a key in a Kaldi archive: it must be one word")
        if array.dtype.kind == "f" and array.ndim == 2:
            header = struct.pack("<4sici", b"FM \4", len(array), b"\4", array.shape[1]) if array.size else _NO_MATRIX
            body = np.ascontiguousarray(array, "<f4")
        elif array.dtype.kind == "f" and array.ndim == 1:
            header, body = struct.pack("<4si", b"FV \4", len(array)), np.ascontiguousarray(array, "<f4")
        elif array.ndim == 1:
            header, body = struct.pack("<ci", b"\4", len(array)), np.empty(len(array), _SIZED_INT)
            body["size"], body["value"] = 4, array
        else:
            raise TdsvError(f"a Kaldi archive cannot hold {key}, which is {array.dtype} of shape {array.shape}")
        start = self._offset + self._ark.write(f"{key} ".encode())
        self._offset = start + self._ark.write(b"\0B" + header) + self._ark.write(body.data)
        self._scp.write(f"{key} {self._path}:{start}\n")


class ArkWriters(ExitStack):
    """One ArkWriter for each name that is written: NAME.SUFFIX in `directory`."""

    def __init__(self, directory: Path, suffix: str) -> None:
        super().__init__()
        self._directory, self._suffix = directory, suffix
        self._writers: dict[str, ArkWriter] = {}

    def write(self, key: str, arrays: Mapping[str, np.ndarray]) -> None:
        for name, array in arrays.items():
            if name not in self._writers:
                self._writers[name] = self.enter_context(ArkWriter(self._directory / f"{name}.{self._suffix}"))
            self._writers[name].write(key, array)


_NO_MATRIX = struct.pack("<4sici", b"FM \4", 0, b"\4", 0)  # Kaldi refuses a matrix with columns and no rows


class _Place(NamedTuple):
    path: Path
    offset: int
    part: tuple[slice, ...] = ()


class Archive(Mapping[str, np.ndarray]):
    """The entries of an .scp or an ark, each read when asked for: float32 matrices and vectors, or int32 vectors."""

    def __init__(self, path: Path) -> None:
        self._descriptors: dict[Path, int] = {}
        self._places = _read_scp(path) if path.suffix == ".scp" else self._scan(path.absolute())

    def __getitem__(self, key: str) -> np.ndarray:
        path, offset, part = self._places[key]
        array, _ = self._entry(key, path, offset)
        return np.ascontiguousarray(array[part[: array.ndim]]) if part else array

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __getstate__(self) -> dict[str, Any]:
        return {"_places": self._places, "_descriptors": {}}

    def close(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    __del__ = close

    def _open(self, path: Path) -> int:
        if (descriptor := self._descriptors.get(path)) is None:
            if len(self._descriptors) >= 128:  # a process may hold only so many
                self.close()
            try:
                descriptor = self._descriptors[path] = os.open(path, os.O_RDONLY)
            except OSError as error:
                raise InputError(path, f"cannot be read ({error.strerror})") from None
        return descriptor

    def _entry(self, key: str, path: Path, offset: int) -> tuple[np.ndarray, int]:
        try:
            return _read_entry(self._open(path), offset)
        except (ValueError, OverflowError, struct.error):
            cause = f"the entry for '{key}' is cut short, or is not a Kaldi matrix or vector (pickles are never loaded)"
            raise InputError(path, cause) from None

    def _scan(self, path: Path) -> dict[str, _Place]:
        places: dict[str, _Place] = {}
        offset = 0
        while found := _KEY.match(os.pread(self._open(path), _KEY_BYTES, offset)):
            key = found[1].decode(errors="replace")
            if key in places:
                raise InputError(path, f"holds '{key}' twice")
            places[key] = _Place(path, offset + found.end())
            _, offset = self._entry(key, path, offset + found.end())
        return places


def _read_scp(path: Path) -> dict[str, _Place]:
    listed, places, arks = KeyedList(path), {}, dict[str, Path]()
    for key, value in listed.items():
        found = _LOCATION.fullmatch(value)
        if not found or found[1].startswith("|") or found[1].endswith("|"):
            raise listed.fault(key, "expected `key file.ark:offset`; commands are not run, so write out their result")
        name, offset, *ranges = found.groups()
        if name not in arks:
            ark = locate(name, path, listed.lines[key])
            arks[name] = ark if ark.exists() else path.absolute().with_name(ark.name)  # moved together
            if not arks[name].is_file():
                raise listed.fault(key, f"{name} does not exist")
        places[key] = _Place(arks[name], int(offset or 0), tuple(map(_inclusive, ranges)) if any(ranges) else ())
    return places


def _inclusive(text: str | None) -> slice:
    first, _, last = (text or "").partition(":")
    return slice(int(first), int(last) + 1) if first else slice(None)


def _read_entry(descriptor: int, offset: int) -> tuple[np.ndarray, int]:
    """The array at `offset`, and the offset after it."""
    head = os.pread(descriptor, _HEADER_BYTES, offset)
    if head[:2] != b"\0B":
        return _read_text_entry(descriptor, offset)
    if head[2:3] == b"\4":
        sized = _read_array(descriptor, offset + 7, struct.unpack_from("<i", head, 3), _SIZED_INT)
        return sized["value"].astype(np.int32), offset + 7 + sized.nbytes
    if head[2:3] in _FLOATS and head[3:5] in (b"M ", b"V "):
        shape = struct.unpack_from("<xixi" if head[3:5] == b"M " else "<xi", head, 5)
        start = offset + 5 + 5 * len(shape)
        array = _read_array(descriptor, start, shape, _FLOATS[head[2:3]])
        return array.astype(np.float32, copy=False), start + array.nbytes
    kind = head[2:].partition(b" ")[0]
    if kind not in (b"CM", b"CM2", b"CM3"):
        raise ValueError
    require("recipe", "kaldiio")
    from kaldiio.matio import read_matrix_or_vector

    rows, columns = struct.unpack_from("<ii", head, len(kind) + 11)
    size = len(kind) + 19 + columns * {b"CM": rows + 8, b"CM2": 2 * rows, b"CM3": rows}[kind]
    packed = io.BytesIO(_read_array(descriptor, offset, (size,), np.dtype("u1")).data)
    return np.ascontiguousarray(read_matrix_or_vector(packed), np.float32), offset + size


def _read_array(descriptor: int, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    count = shape[0] * shape[-1] if len(shape) == 2 else shape[0]
    if count > 1 << 24 and count > os.fstat(descriptor).st_size:  # a damaged header must not exhaust memory
        raise ValueError
    array = np.empty(shape, dtype)
    if count and os.preadv(descriptor, [array.data], offset) < array.nbytes:
        raise ValueError
    return array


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
