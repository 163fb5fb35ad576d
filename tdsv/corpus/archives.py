"""Kaldi's ark and scp files, through kaldiio.

Three things are done here instead. kaldiio runs the commands that an scp names and unpickles entries, so it is handed
only what is known to be a matrix. It takes integer vectors a number at a time. It fails on a text matrix that starts
with a whole number, as Kaldi prints zero.
"""

import io
import os
import re
import shutil
import struct
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import IO, Any, NamedTuple

import numpy as np

from tdsv.corpus.lists import KeyedList, locate
from tdsv.corpus.pipes import run_pipe
from tdsv.errors import InputError, TdsvError
from tdsv.files import atomic

_SIZED_INT = np.dtype([("size", "u1"), ("value", "<i4")])  # Kaldi puts each integer's width before it
_BINARY_FLOATS = re.compile(rb"\0B([FD][MV]|CM[23]?) ")
_SPECIFIER = re.compile(r"(\w+,)*(ark|scp)(,\w+)*:")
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
        from kaldiio import save_mat

        if key.split() != [key]:
            raise TdsvError(f"{key!r} cannot be a key in a Kaldi archive: it must be one word")
        is_float = array.dtype.kind == "f"
        if array.ndim != 1 and not (is_float and array.ndim == 2):
            raise TdsvError(f"a Kaldi archive cannot hold {key}, which is {array.dtype} of shape {array.shape}")
        start = self._offset + self._ark.write(f"{key} ".encode())
        if not array.size:
            array = array.reshape((0,) * array.ndim)  # Kaldi refuses a matrix with columns and no rows
        if is_float:
            self._offset = start + save_mat(self._ark, array.astype(np.float32, copy=False))
        else:
            self._offset = start + self._ark.write(_packed_integers(array))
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


def _packed_integers(vector: np.ndarray) -> bytes:
    sized = np.empty(1 + len(vector), _SIZED_INT)
    sized["size"] = 4
    sized["value"][0], sized["value"][1:] = len(vector), vector
    return b"\0B" + sized.tobytes()


class _Place(NamedTuple):
    path: Path
    offset: int
    part: tuple[slice, ...] = ()


class Archive(Mapping[str, np.ndarray]):
    """The entries of an .scp or an ark, each read when asked for: float32 matrices and vectors, or int32 vectors.

    `source` is a path, or one of Kaldi's specifiers, such as `scp:feats.scp`, `ark:-` or `ark:gunzip -c ali.1.gz |`.
    """

    def __init__(self, source: Path | str) -> None:
        self._descriptors: dict[Path, int] = {}
        name, is_scp = _parse_specifier(str(source))
        path = Path(name)
        if name != "-" and not name.endswith("|") and not path.is_fifo():
            self._places = _read_scp(path) if is_scp else self._scan(path.absolute())
            return
        self._spool = tempfile.NamedTemporaryFile(prefix="tdsv-")  # noqa: SIM115 (it goes when this object does)
        path = Path(self._spool.name)
        try:
            _copy_stream(name, self._spool)
            self._places = _read_scp(path) if is_scp else self._scan(path)
        except InputError as error:
            raise InputError(source, error.cause, error.line) from None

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
        except (ValueError, OverflowError, AssertionError, struct.error):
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


def _parse_specifier(source: str) -> tuple[str, bool]:
    """The file or command, and whether it gives an scp."""
    if not _SPECIFIER.match(source):
        return source, source.endswith(".scp")
    from kaldiio import parse_specifier

    try:
        parsed = parse_specifier(source)
    except ValueError as error:
        raise InputError(source, f"is not a specifier that can be read ({error})") from None
    if bool(parsed["ark"]) == bool(parsed["scp"]):
        raise InputError(source, "must name one ark or one scp to read, as in ark:feats.ark")
    return (parsed["ark"] or parsed["scp"]).strip(), bool(parsed["scp"])


def _copy_stream(name: str, spool: IO[bytes]) -> None:
    from kaldiio import open_like_kaldi

    if name.endswith("|"):
        try:
            run_pipe(name[:-1], output=spool)  # kaldiio would not notice that it failed
        except TdsvError as error:
            raise InputError(name, str(error)) from None
    else:
        with open_like_kaldi(name, "rb") as stream:
            shutil.copyfileobj(stream, spool)
        spool.flush()


def absolute_scp(path: Path) -> dict[str, str]:
    """The scp's values, in a form that holds wherever they are copied to."""
    places, values = _read_scp(path), {}
    for key, value in KeyedList(path).items():
        found = _LOCATION.fullmatch(value)
        assert found
        values[key] = f"{places[key].path}{value[found.end(1) :]}"
    return values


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


def _read_entry(descriptor: int, offset: int) -> tuple[np.ndarray, int]:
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
