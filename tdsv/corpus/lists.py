"""Kaldi's `key value` lists, and the paths that they name."""

import os
import re
from collections.abc import Container
from pathlib import Path

from tdsv.errors import InputError
from tdsv.files import numbered_lines


class KeyedList(dict[str, str]):
    """The lines of a file by their first field. It remembers each line's number, for errors."""

    def __init__(self, path: Path, *, optional: bool = False) -> None:
        self.path = path
        self.lines: dict[str, int] = {}
        for number, line in () if optional and not path.exists() else numbered_lines(path):
            key, *rest = line.split(maxsplit=1)
            value = "".join(rest)
            if self.setdefault(key, value) != value:
                raise InputError(path, f"'{key}' is also on line {self.lines[key]}, with another value", number)
            self.lines.setdefault(key, number)

    def fault(self, key: str, cause: str) -> InputError:
        return InputError(self.path, cause, self.lines[key])

    def check_single_values(self) -> "KeyedList":
        for key, value in self.items():
            if len(value.split()) != 1:
                raise self.fault(key, f"expected two fields with a space between, found {1 + len(value.split())}")
        return self

    def check_keys_in(self, known: Container[str], where: str) -> None:
        for key in self:
            if key not in known:
                raise self.fault(key, f"'{key}' has no line in {where}")


def search_bases(listing: Path) -> list[Path]:
    """Where a relative path in `listing` may start: beside it, up to the root of its recipe, or here."""
    return [*listing.resolve().parents[:4], Path.cwd()]


def locate(name: str, listing: Path, line: int | None = None) -> Path:
    """The absolute path that `listing` means by `name`. It need not exist, but must not be ambiguous."""
    path = Path(os.path.expanduser(name.strip('"')))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if path.is_absolute():
        return path
    bases = search_bases(listing)
    spellings = {str(path), str(path).replace("\\", "/")}
    found = sorted({(base / each).resolve() for base in bases for each in spellings if (base / each).is_file()})
    if len(found) > 1:
        raise InputError(listing, f"'{name}' could be {found[0]} or {found[1]}; give the absolute path", line)
    return found[0] if found else bases[0] / path


def natural(name: str) -> list[str | int]:
    """A sort key that puts take 2 before take 10."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", name))]
