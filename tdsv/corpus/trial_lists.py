"""A user's list of trials, with labels or without."""

import csv
import sys
from collections.abc import Iterator
from pathlib import Path

from tdsv.errors import InputError
from tdsv.files import numbered_lines

_LABELS = {"target": True, "nontarget": False}
_FLAGS = {"1": True, "0": False}


def read_trial_list(path: Path) -> Iterator[tuple[int, str, str, bool | None]]:
    """Each trial's line number, model, test and, if the list says, whether it is a target.

    The first line decides the form: `model test target|nontarget`, `1|0 model test`, `model test`, or a table's header.
    """
    lines = list(numbered_lines(path))
    if not lines:
        raise InputError(path, "holds no trials")
    first = lines[0][1].lower().split()
    rows = ((number, line.split()) for number, line in lines)
    columns, labels = ["model", "test", "label"], _LABELS
    if {"model", "test"} <= {field.strip('"') for field in first}:
        columns = _cells(lines[0][1].lower())
        rows = ((number, _cells(line)) for number, line in lines[1:])
        if not {"model", "test"} <= set(columns):
            raise InputError(path, "a header's columns must be separated by tabs", lines[0][0])
    elif len(first) == 2:
        columns = ["model", "test"]
    elif first[0] in _FLAGS and first[-1] not in _LABELS:
        columns, labels = ["label", "model", "test"], _FLAGS

    model, test = columns.index("model"), columns.index("test")
    label = columns.index("label") if "label" in columns else None
    for number, fields in rows:
        if len(fields) != len(columns):
            raise InputError(path, f"expected the {len(columns)} fields `{' '.join(columns)}`", number)
        is_target = None if label is None else labels.get(fields[label].lower())
        if label is not None and is_target is None:
            raise InputError(path, f"unknown label '{fields[label]}'; write {' or '.join(labels)}", number)
        yield number, sys.intern(fields[model]), sys.intern(fields[test]), is_target


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter="\t"))]
