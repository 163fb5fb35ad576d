"""Kaldi's scp files of features. kaldiio would run the commands that one names, so they are read here."""

import re
from pathlib import Path
from typing import NamedTuple

from tdsv.corpus.lists import KeyedList, locate

_LOCATION = re.compile(r"(.+?)(?::(\d+))?(?:\[(\d+:\d+|:)?(?:,(\d+:\d+|:))?\])?")


class Place(NamedTuple):
    path: Path
    offset: int
    part: tuple[slice, ...] = ()


def absolute_scp(path: Path) -> dict[str, str]:
    """The scp's values, in a form that holds wherever they are copied to."""
    places, values = read_scp(path), {}
    for key, value in KeyedList(path).items():
        found = _LOCATION.fullmatch(value)
        assert found
        values[key] = f"{places[key].path}{value[found.end(1) :]}"
    return values


def read_scp(path: Path) -> dict[str, Place]:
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
        places[key] = Place(arks[name], int(offset or 0), tuple(map(_inclusive, ranges)) if any(ranges) else ())
    return places


def _inclusive(text: str | None) -> slice:
    first, _, last = (text or "").partition(":")
    return slice(int(first), int(last) + 1) if first else slice(None)
