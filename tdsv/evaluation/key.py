"""The key: which trials there are, and the truth about each."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tdsv.errors import InputError
from tdsv.evaluation.columns import Coded, Columns, read_fields, read_tsv
from tdsv.files import numbered_lines

UNKNOWN = "-"
LABELS = ("target", "nontarget")
TAGS = {
    "type": ("target", "wrong-phrase", "impostor", "impostor-wrong-phrase"),
    "gender": ("m", "f", UNKNOWN),
    "phones": ("same", "different", UNKNOWN),
    "unit": ("phrase", "call"),
}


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

    @cached_property
    def row_of(self) -> dict[tuple[str, str], int]:
        return dict(zip(zip(self.models, self.tests, strict=True), range(len(self)), strict=True))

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


def _read_trials(path: Path) -> Columns:
    first = next(numbered_lines(path), (0, ""))[1].lower()
    fields = first.split()
    if {"model", "test", "label"} <= set(re.findall(r"\w+", first)) or (len(fields) > 3 and path.suffix == ".tsv"):
        table = read_tsv(path, ("model", "test", "label"))
    elif fields and fields[0] in ("1", "0") and fields[-1] not in LABELS:
        table = read_fields(path, ("label", "model", "test"))
        table.cells["label"] = [LABELS[flag == "0"] for flag in table.choices("label", ("1", "0"))]
    else:
        table = read_fields(path, ("model", "test", "label"))
    if not len(table.lines):
        raise InputError(path, "holds no trials")
    return table


def _read_speaker_map(path: Path, trials: Columns) -> dict[str, str]:
    table = read_fields(path, ("model", "speaker"))
    speaker_of: dict[str, str] = {}
    for row, (model, speaker) in enumerate(zip(table["model"], table["speaker"], strict=True)):
        if speaker_of.setdefault(model, speaker) != speaker:
            raise table.error(row, f"model {model!r} already belongs to speaker {speaker_of[model]!r}")
    for model in dict.fromkeys(trials["model"]):
        if model not in speaker_of:
            raise trials.error(trials["model"].index(model), f"unknown model {model!r}: {path} gives it no speaker")
    return speaker_of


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
