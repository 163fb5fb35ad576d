"""Score files, as tdsv and other toolkits write them, and the reasons for unscorable trials that lie beside them."""

from pathlib import Path

import numpy as np

from tdsv.errors import FLOOR_SCORE, InputError
from tdsv.evaluation.columns import Coded, Columns, parse_fields
from tdsv.evaluation.key import Key, refuse_repeats, trial_ids
from tdsv.files import numbered_lines, read_text

_LAYOUTS = (
    ("model", "test", "score"),  # Kaldi's, and ours
    ("score", "model", "test"),  # VoxSRC's
    ("model", "test", "score", "label"),  # WeSpeaker's
    ("model", "test", "label", "score"),  # SpeechBrain's
    ("label", "model", "test", "score"),  # a VoxCeleb list with the score added
    ("score", "label", "model", "test"),
)
_IS_TARGET = {"target": True, "nontarget": False, "1": True, "0": False}
_LINES_TO_TELL_LAYOUT = 50


def read_scores(path: Path) -> dict[tuple[str, str], float]:
    """Every score in a file by (model, test), in the order of the file."""
    table, values = _read(path)
    refuse_repeats(table, trial_ids(Coded.of(table["model"]), Coded.of(table["test"])))
    return dict(zip(zip(table["model"], table["test"], strict=True), values.tolist(), strict=True))


def scores_for(key: Key, path: Path, subset: bool = False) -> np.ndarray:
    """The score of each row of the key. The file may hold other trials too only if the key is a `subset`."""
    table, values = _read(path, key)
    if table["model"] == key.models and table["test"] == key.tests:
        _check_labels(table, key, np.arange(len(key)))
        return values
    rows = key.rows_of(table["model"], table["test"])
    listed = rows >= 0
    if not subset and not listed.all():
        row = int(listed.argmin())
        raise table.error(row, _why_unlisted(key, table["model"][row], table["test"][row]))
    refuse_repeats(table, np.where(listed, rows, -1 - np.arange(len(rows))))
    _check_labels(table, key, rows)
    scores = np.full(len(key), np.nan)
    scores[rows[listed]] = values[listed]
    if len(missing := np.flatnonzero(np.isnan(scores))):
        row = missing[0]
        cause = f"the trial '{key.models[row]} {key.tests[row]}' has no score in {path}"
        raise InputError(key.path, f"{cause} ({len(missing)} of {len(key)} are missing)", int(key.lines[row]))
    return scores


def unscorable_reasons(key: Key, path: Path, scores: np.ndarray, subset: bool = False) -> dict[int, str]:
    """Why each floored row of the key has no real score, from the `.unscorable` file beside the scores at `path`."""
    reasons = dict.fromkeys(np.flatnonzero(scores <= FLOOR_SCORE).tolist(), "no reason given")
    listing = path.with_suffix(".unscorable")
    for number, line in numbered_lines(listing) if listing.exists() else ():
        model, *rest = line.split()
        if len(rest) < 2:
            raise InputError(listing, f"expected 'model test reason', found {line[:80]!r}", number)
        test, reason = rest[0], " ".join(rest[1:])
        row = int(key.rows_of([model], [test])[0])
        if row in reasons:
            reasons[row] = reason
        elif row >= 0:
            cause = f"listed as unscorable, but its score in {path} is {scores[row]:g}, not {FLOOR_SCORE:.0f}"
            raise InputError(listing, cause, number)
        elif not subset:
            raise InputError(listing, _why_unlisted(key, model, test), number)
    return reasons


def _layout(text: str, key: Key | None) -> tuple[str, ...]:
    """The layout that fits most of the first lines; the key tells names from scores where both are numbers."""
    lines = text.lstrip().split("\n", _LINES_TO_TELL_LAYOUT)
    rows = [line.split() for line in lines[:_LINES_TO_TELL_LAYOUT]]
    models, tests = (set(key.model_ids.names), set(key.test_ids.names)) if key else (set(), set())

    def fitting_cells(layout: tuple[str, ...]) -> int:
        count = 0
        for row in rows:
            if len(row) == len(layout):
                cells = dict(zip(layout, row, strict=True))
                count += _is_number(cells["score"]) + (cells.get("label", "").lower() in _IS_TARGET)
                count += (cells["model"] in models) + (cells["test"] in tests)
        return count

    same_width = [layout for layout in _LAYOUTS if len(layout) == len(rows[0])]
    return max(same_width, key=fitting_cells, default=_LAYOUTS[0])


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _check_labels(table: Columns, key: Key, rows: np.ndarray) -> None:
    """Labels in a score file must be the key's. `rows` has each line's row of the key, or -1."""
    if "label" not in table.cells:
        return
    is_target = np.array([_IS_TARGET[label] for label in table["label"]])
    for row in np.flatnonzero((rows >= 0) & (is_target != key.is_target[rows]))[:1]:
        raise table.error(row, f"the label {table['label'][row]!r} contradicts {key.path}:{key.lines[rows[row]]}")


def _read(path: Path, key: Key | None = None) -> tuple[Columns, np.ndarray]:
    text = read_text(path)
    table = parse_fields(path, text, _layout(text, key))
    if "label" in table.cells:
        table.cells["label"] = table.choices("label", list(_IS_TARGET))
    cells = table["score"]
    remaining = iter(cells)
    try:
        values = np.fromiter(map(float, remaining), float, len(cells))
    except ValueError:
        row = len(cells) - len(list(remaining)) - 1
        raise table.error(row, f"the score {cells[row]!r} is not a number such as -1.25") from None
    for bad in np.flatnonzero(~np.isfinite(values))[:1]:
        raise table.error(bad, f"the score is {cells[bad]}; give a trial that cannot be scored {FLOOR_SCORE:.0f}")
    return table, values


def _why_unlisted(key: Key, model: str, test: str) -> str:
    if model not in key.models:
        return f"unknown model {model!r}: it is not in {key.path}"
    if test not in key.tests:
        return f"unknown test utterance {test!r}: it is not in {key.path}"
    return f"the trial '{model} {test}' is not in {key.path}"
