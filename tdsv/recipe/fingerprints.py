"""Digests of settings, files and source code, by which an output knows what made it."""

import hashlib
import json
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from tdsv.recipe.user_code import imported_files

T = TypeVar("T")
_FROM_IMPORT = re.compile(r"^ *from (tdsv[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PLAIN_IMPORT = re.compile(r"^ *import (tdsv[\w.]*)", re.MULTILINE)
_ROOT = Path(__file__).parents[2]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


def stamp(path: Path) -> list[int] | None:
    """Changes when the file does, without reading it. A copy can keep the size and the date, but not the ctime."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def loaded(loader: Callable[[Path], T], path: Path) -> T:
    """`loader(path)`, remembered in this process for as long as the file stays the same."""
    return _loaded(loader, path, str(stamp(path)))


@lru_cache(maxsize=64)
def _loaded(loader: Callable[[Path], Any], path: Path, _stamp: str) -> Any:
    return loader(path)


def file_digest(path: Path) -> str | None:
    found = stamp(path)
    return _file_digest(path, str(found)) if found else None


@cache
def _file_digest(path: Path, _stamp: str) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:24]


def code_digest(modules: Iterable[str]) -> str:
    """Of the named modules' source and all that they import, inside functions too. Installed libraries do not count."""
    return _code_digest(frozenset(modules))


@cache
def _code_digest(modules: frozenset[str]) -> str:
    return digest(sorted(str(file_digest(path)) for path in code_files(map(_source, modules))))


def code_files(sources: Iterable[Path]) -> set[Path]:
    """These Python files, and those of tdsv and of the user that they import, however indirectly."""
    seen: set[Path] = set()
    waiting = set(sources)
    while waiting:
        source = waiting.pop()
        seen.add(source)
        waiting |= _imports(source) - seen
    return seen


@cache
def _source(module: str) -> Path:
    """One of tdsv's modules is found without importing it; a plugin has been imported."""
    if module.partition(".")[0] != "tdsv":
        return Path(sys.modules[module].__file__ or "")
    path = _ROOT.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


@cache
def _imports(source: Path) -> set[Path]:
    if source == _source("tdsv.recipe.config"):  # settings count by their values
        return set()
    modules = set(_PLAIN_IMPORT.findall(_text(source)))
    for origin, names in _FROM_IMPORT.findall(_text(source)):
        modules.update(_defining_module(origin, name) for name in re.findall(r"\w+", names))
    found = {_source(module) for module in modules}
    return found if source.is_relative_to(_ROOT / "tdsv") else found | imported_files(source)


@cache
def _defining_module(origin: str, name: str) -> str:
    """A name taken from a package leads to the module that defines it, not to all of that package's methods."""
    if _source(origin).name != "__init__.py":
        return origin
    if _source(f"{origin}.{name}").exists():
        return f"{origin}.{name}"
    for inner, names in _FROM_IMPORT.findall(_text(_source(origin))):
        if inner != origin and name in re.findall(r"\w+", names):
            return _defining_module(inner, name)
    return origin


def _text(source: Path) -> str:
    return source.read_text(encoding="utf-8") if source.exists() else ""
