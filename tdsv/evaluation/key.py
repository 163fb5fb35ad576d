"""The key: which trials there are, and the truth about each."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from unicodedata import normalize

import numpy as np

from tdsv.errors import InputError
from tdsv.evaluation.columns import Coded, Columns, parse_fields, parse_tsv
from tdsv.files import read_text

UNKNOWN = "-"
LABELS = ("target", "nontarget")
TAGS = {
    "type": ("target", "wrong-phrase", "impostor", "impostor-wrong-phrase"),
    "gender": ("m", "f", UNKNOWN),
    "phones": ("same", "different", UNKNOWN),
    "unit": ("phrase", "call"),
}
_composed = partial(normalize, "NFC")  # names taken from macOS file names have their accents apart


@dataclass(frozen=True, eq=False)
class Key:
    """Trials by row, in the order of the file. `tags` holds type, gender, phones, unit and condition."""

    path: Path
    lines: np.ndarray
    models: list[str]
    tests: list[str]
    is_target: np.ndarray
    speakers: list[str]
    test_speakers: list[str]  # UNKNOWN where nothing says who spoke
    tags: dict[str, Coded]
    speakers_known: bool  # if not, each model stands for a speaker

    def __len__(self) -> int:
        return len(self.models)

    @cached_property
    def right_phrase(self) -> np.ndarray:
        return self.is_target | self.tags["type"].equals("impostor")

    def rows_of(self, models: Iterable[str], tests: Iterable[str]) -> np.ndarray:
        """The row of each trial, or -1 if the key lacks it."""
        row_of = self._row_of
        return np.array([row_of.get(trial, -1) for trial in _trials(models, tests)], int)

    @cached_property
    def _row_of(self) -> dict[tuple[str, str], int]:
        return {trial: row for row, trial in enumerate(_trials(self.models, self.tests))}

    @cached_property
    def model_ids(self) -> Coded:
        return Coded.of(self.models)

    @cached_property
    def test_ids(self) -> Coded:
        return Coded.of(self.tests)

    @cached_property
    def speaker_ids(self) -> Coded:
        return Coded.of(self.speakers)


def read_key(path: Path, model2spk: Path | None = None) -> Key:
    """Read a key.tsv, `model test target|nontarget` lines or `1|0 model test` lines."""
    table = _read_trials(path)
    is_target = Coded.of(table.choices("label", LABELS)).equals("target")
    for label, present in zip(LABELS, (is_target, ~is_target), strict=True):
        if not present.any():
            raise table.error(-1, f"the list ends with no {label} trial; error rates need both kinds")
    for name in ("model", "test", "speaker"):
        if "" in table.cells.get(name, ()):
            raise table.error(table[name].index(""), f"the {name} is empty")
    speaker_of = _read_speaker_map(model2spk, table) if model2spk else {}
    speakers = [speaker_of[model] for model in table["model"]] if model2spk else table.cells.get("speaker")
    if "test_speaker" in table.cells and not model2spk:
        test_speakers = [speaker or UNKNOWN for speaker in table["test_speaker"]]
    else:
        test_speakers = _test_speakers(table["test"], speakers or table["model"], is_target, speaker_of)
    key = Key(
        path=path,
        lines=table.lines,
        models=table["model"],
        tests=table["test"],
        is_target=is_target,
        speakers=speakers or table["model"],
        test_speakers=test_speakers,
        tags=_tags(table, is_target),
        speakers_known=speakers is not None,
    )
    refuse_repeats(table, trial_ids(key.model_ids, key.test_ids))
    return key


def trial_ids(models: Coded, tests: Coded) -> np.ndarray:
    """A number for each row that sorts as (model, test) does."""
    return models.codes.astype(np.int64) * len(tests.names) + tests.codes


def refuse_repeats(table: Columns, ids: np.ndarray) -> None:
    order = np.argsort(ids, kind="stable")
    repeats = order[1:][np.diff(ids[order]) == 0]
    if len(repeats):
        row = repeats.min()
        first = table.lines[np.argmax(ids == ids[row])]
        raise table.error(row, f"the trial '{table['model'][row]} {table['test'][row]}' repeats line {first}")


def _trials(models: Iterable[str], tests: Iterable[str]) -> Iterator[tuple[str, str]]:
    return zip(map(_composed, models), map(_composed, tests), strict=True)


def _read_trials(path: Path) -> Columns:
    text = read_text(path)  # once: it may be a pipe
    first = text.lstrip().partition("\n")[0].lower()
    fields = first.split()
    if {"model", "test", "label"} <= set(re.findall(r"\w+", first)) or (len(fields) > 3 and path.suffix == ".tsv"):
        table = parse_tsv(path, text, ("model", "test", "label"))
    elif fields and fields[0] in ("1", "0") and fields[-1] not in LABELS:
        table = parse_fields(path, text, ("label", "model", "test"))
        table.cells["label"] = [LABELS[flag == "0"] for flag in table.choices("label", ("1", "0"))]
    else:
        table = parse_fields(path, text, ("model", "test", "label"))
    if not len(table.lines):
        raise InputError(path, "holds no trials")
    return table


def _read_speaker_map(path: Path, trials: Columns) -> dict[str, str]:
    table = parse_fields(path, read_text(path), ("model", "speaker"))
    speaker_of: dict[str, str] = {}
    for row, (model, speaker) in enumerate(zip(table["model"], table["speaker"], strict=True)):
        if (earlier := speaker_of.setdefault(_composed(model), speaker)) != speaker:
            raise table.error(row, f"model {model!r} already belongs to speaker {earlier!r}")
    for model in dict.fromkeys(trials["model"]):
        if _composed(model) not in speaker_of:
            raise trials.error(trials["model"].index(model), f"unknown model {model!r}: {path} gives it no speaker")
    names = {*trials["model"], *trials["test"]}
    return {name: speaker_of[_composed(name)] for name in names if _composed(name) in speaker_of}


def _test_speakers(tests: list[str], speakers: list[str], is_target: np.ndarray, mapped: dict[str, str]) -> list[str]:
    """A test's speaker is the one in the map, or else the only speaker for whom it is a target."""
    found: dict[str, str] = {}
    for row in np.flatnonzero(is_target).tolist():
        if found.setdefault(tests[row], speakers[row]) != speakers[row]:
            found[tests[row]] = UNKNOWN
    found |= mapped
    return [found.get(test, UNKNOWN) for test in tests]


def _tags(table: Columns, is_target: np.ndarray) -> dict[str, Coded]:
    untagged = np.zeros(len(is_target), np.int32)
    tags = {name: Coded([UNKNOWN], untagged) for name in ("gender", "phones", "condition")}
    tags |= {"type": Coded(["impostor", "target"], is_target.astype(np.int32)), "unit": Coded(["phrase"], untagged)}
    tags |= {name: Coded.of(table.choices(name, allowed)) for name, allowed in TAGS.items() if name in table.cells}
    if "condition" in table.cells:
        tags["condition"] = Coded.of([condition or UNKNOWN for condition in table["condition"]])
    for row in np.flatnonzero(tags["type"].equals("target") != is_target)[:1]:
        raise table.error(row, f"label {table['label'][row]!r} contradicts type {table['type'][row]!r}")
    return tags
