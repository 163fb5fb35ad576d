"""Digests of settings, files and source code, by which an output knows what made it."""

import hashlib
import json
import re
import sys
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
_IMPORT = re.compile(r"^from (tdsv[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


def stamp(path: Path) -> list[int] | None:
    """Changes when the file does, without reading it."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def loaded(loader: Callable[[Path], T], path: Path) -> T:
    """`loader(path)`, remembered in this process for as long as the file stays the same."""
    return _loaded(loader, path, str(stamp(path)))


@lru_cache(maxsize=64)
def _loaded(loader: Callable[[Path], Any], path: Path, _stamp: str) -> Any:
    return loader(path)


def file_digest(path: Path) -> str | None:
    return _file_digest(path, str(found)) if (found := stamp(path)) else None


@cache
def _file_digest(path: Path, _stamp: str) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:24]


def code_digest(modules: Iterable[str]) -> str:
    """Of the named modules' source and all that they import from tdsv."""
    return _code_digest(frozenset(modules))


@cache
def _code_digest(modules: frozenset[str]) -> str:
    seen: set[str] = set()
    waiting = set(modules)
    while waiting:
        seen.add(name := waiting.pop())
        waiting |= _imports(name) - seen
    return digest(sorted(str(file_digest(_source(name))) for name in seen))


def _source(module: str) -> Path:
    return Path(sys.modules[module].__file__ or "")


@cache
def _imports(module: str) -> set[str]:
    """A name taken from a package leads to the module that defines it, not to all of that package's methods."""
    if _source(module).name == "__init__.py" or module == "tdsv.recipe.config":  # settings count by their values
        return set()
    found = set()
    for origin, names in _IMPORT.findall(_source(module).read_text(encoding="utf-8")):
        found.add(origin)
        for name in re.findall(r"\w+", names):
            value = getattr(sys.modules[origin], name, None)
            found.add(f"{origin}.{name}" if f"{origin}.{name}" in sys.modules else getattr(value, "__module__", origin))
    return {name for name in found if name.startswith("tdsv.")}
