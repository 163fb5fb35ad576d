"""Writing Kaldi's archives, and reading them by path or by specifier."""

import os
import re
import shutil
import struct
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import IO, Any

import numpy as np

from tdsv.corpus.ark_entries import read_entry, write_entry
from tdsv.corpus.pipes import run_pipe
from tdsv.corpus.scp import Place, read_scp
from tdsv.errors import InputError, TdsvError
from tdsv.files import atomic

_SPECIFIER = re.compile(r"(\w+,)*(ark|scp)(,\w+)*:")
_KEY = re.compile(rb"[\s\0]*([^\s\0]+)[ \t]?")  # Kaldi pads an empty compressed matrix with zero bytes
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
        is_float = array.dtype.kind == "f"
        if array.ndim != 1 and not (is_float and array.ndim == 2):
            raise TdsvError(f"a Kaldi archive cannot hold {key}, which is {array.dtype} of shape {array.shape}")
        start = self._offset + self._ark.write(f"{key} ".encode())
        self._offset = start + write_entry(self._ark, array)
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


class Archive(Mapping[str, np.ndarray]):
    """The entries of an .scp or an ark, each read when asked for: float32 matrices and vectors, or int32 vectors.

    `source` is a path, or one of Kaldi's specifiers, such as `scp:feats.scp`, `ark:-` or `ark:gunzip -c ali.1.gz |`.
    """

    def __init__(self, source: Path | str) -> None:
        name, is_scp = _parse_specifier(str(source))
        path = Path(name)
        if name != "-" and not name.endswith("|") and not path.is_fifo():
            self._places = read_scp(path) if is_scp else self._scan(path.absolute())
            return
        self._spool = tempfile.NamedTemporaryFile(prefix="tdsv-")  # noqa: SIM115 (it goes when this object does)
        path = Path(self._spool.name)
        try:
            _copy_stream(name, self._spool)
            self._places = read_scp(path) if is_scp else self._scan(path)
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
        return {"_places": self._places}

    @cached_property
    def _descriptors(self) -> dict[Path, int]:
        descriptors: dict[Path, int] = {}
        weakref.finalize(self, _close_all, descriptors)  # unlike __del__, it runs before the interpreter is torn down
        return descriptors

    def close(self) -> None:
        _close_all(self._descriptors)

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
            return read_entry(self._open(path), offset)
        except (ValueError, OverflowError, AssertionError, struct.error):
            cause = f"the entry for '{key}' is cut short, or is not a Kaldi matrix or vector (pickles are never loaded)"
            raise InputError(path, cause) from None

    def _scan(self, path: Path) -> dict[str, Place]:
        places: dict[str, Place] = {}
        offset = 0
        while found := _KEY.match(os.pread(self._open(path), _KEY_BYTES, offset)):
            key = found[1].decode(errors="replace")
            if key in places:
                raise InputError(path, f"holds '{key}' twice")
            places[key] = Place(path, offset + found.end())
            _, offset = self._entry(key, path, offset + found.end())
        return places


def _close_all(descriptors: dict[Path, int]) -> None:
    while descriptors:
        os.close(descriptors.popitem()[1])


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
