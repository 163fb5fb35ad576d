"""Text tables read a column at a time, keeping each row's line number for error messages."""

import csv
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tdsv.errors import InputError


@dataclass(frozen=True)
class Columns:
    path: Path
    lines: np.ndarray
    cells: dict[str, list[str]]

    def __getitem__(self, name: str) -> list[str]:
        return self.cells[name]

    def error(self, row: int | np.integer, cause: str) -> InputError:
        return InputError(self.path, cause, int(self.lines[row]))

    def choices(self, name: str, allowed: Sequence[str]) -> list[str]:
        """A column of fixed words, in lower case; an empty cell is `-`."""
        spelling = {cell: cell.lower() or "-" for cell in dict.fromkeys(self[name])}
        for cell, word in spelling.items():
            if word not in allowed:
                raise self.error(self[name].index(cell), f"unknown {name} {cell!r}; expected {' or '.join(allowed)}")
        return list(map(spelling.__getitem__, self[name]))


def parse_fields(path: Path, text: str, names: Sequence[str]) -> Columns:
    """A file with no header and the same fields on every line, separated by white space."""
    widths = np.fromiter(map(len, map(str.split, text.split("\n"))), int)
    lines = np.flatnonzero(widths) + 1
    for line in lines[widths[lines - 1] != len(names)][:1]:
        found = text.split("\n")[line - 1].strip()
        cause = f"expected {len(names)} fields ({' '.join(names)}) separated by spaces or tabs, found {found[:80]!r}"
        raise InputError(path, cause, int(line))
    fields = text.split()
    return Columns(path, lines, {name: fields[i :: len(names)] for i, name in enumerate(names)})


def parse_tsv(path: Path, text: str, required: Collection[str]) -> Columns:
    """A tab-separated file whose first line names its columns, in any order."""
    # Stage 0 never quotes, so a quotation mark is part of a name, unless a program has quoted the header too.
    quote = '"' if text.startswith('"') else None
    reader = csv.reader((f"{line}\n" for line in text.split("\n")), delimiter="\t", quotechar=quote, strict=True)
    rows = (row for row in reader if any(map(str.strip, row)))
    lines: list[int] = []
    cells: list[str] = []
    try:
        header = ["_".join(name.lower().replace("-", " ").split()) for name in next(rows, [])]
        while header and not header[-1]:
            header.pop()
        named = [name for name in header if name]
        if not set(required) <= set(named) or len(set(named)) < len(named):
            cause = f"expected a tab-separated header that names each of {', '.join(required)}, and no column twice"
            raise InputError(path, cause, reader.line_num)
        width = len(header)
        for row in rows:
            if len(row) != width and (len(row) < width or any(map(str.strip, row[width:]))):
                raise InputError(path, f"expected {width} tab-separated fields, found {len(row)}", reader.line_num)
            lines.append(reader.line_num)
            cells.extend(map(sys.intern, map(str.strip, row[:width])))  # a million rows repeat a few names
    except csv.Error as error:
        raise InputError(path, f"not a tab-separated table ({error})", reader.line_num) from None
    return Columns(path, np.array(lines), {name: cells[i::width] for i, name in enumerate(header)})


@dataclass(frozen=True)
class Coded:
    """A column as indices into its sorted names, so that nothing depends on the order of lines."""

    names: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Coded":
        names = sorted(set(cells))
        index = {name: code for code, name in enumerate(names)}
        return cls(names, np.fromiter(map(index.__getitem__, cells), np.int32, len(cells)))

    def equals(self, name: str) -> np.ndarray:
        return self.codes == (self.names.index(name) if name in self.names else -1)
