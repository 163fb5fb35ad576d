"""A table of recordings, one a row, as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tdsv.corpus.datadir import GENDERS, Utterance
from tdsv.corpus.description import PARTS
from tdsv.corpus.lists import locate
from tdsv.corpus.sources import File
from tdsv.errors import InputError
from tdsv.files import read_text

_COLUMNS = {
    "file": ("file", "filename", "path", "filepath", "wav", "audio"),
    "speaker": ("speaker", "speakerid", "spk"),
    "phone": ("phone", "handset"),
    "call": ("call", "callid", "session"),
    "role": ("role",),
    "prompt": ("prompt", "text", "phrase", "transcript"),
    "gender": ("gender", "sex"),
    "claims": ("claims", "claim"),
}
_HEADINGS = {heading: column for column, headings in _COLUMNS.items() for heading in headings}
_ROLES = {part: part for part in PARTS} | {"training": "train", "verify": "test", "adjunct": "test"}
_ROLES |= dict.fromkeys(("enrol", "enrolment", "enrollment"), "enroll")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MANGLED = re.compile(
    rf"\d+[-. ]+{_MONTH}(-\d+)?|{_MONTH}-\d+|\d+([/.])\d+\4\d{{4}}|\d+/\d+/\d+"
    r"|(19|20)\d\d-\d\d-\d\d( [\d:]+)?|\d+\.0|[\d.,]+e\+\d+",
    re.IGNORECASE,
)


class Row(NamedTuple):
    utterance: Utterance
    role: str  # a part of the data directory, or empty
    claims: str  # the speaker whom the caller claims to be, or empty
    line: int


def one_word(name: str) -> str:
    return "_".join(unicodedata.normalize("NFC", name).split())


def find_table(root: Path, name: Path | None) -> Path | None:
    """The table called `name`, else the one .csv or .tsv file in `root`, if there is one."""
    if name:
        return root / name
    tables = sorted(path for path in root.glob("[!.]*") if path.suffix.lower() in (".csv", ".tsv"))
    if len(tables) > 1:
        raise InputError(
            root, f"holds {tables[0].name} and {tables[1].name}; say which to read with the option `table`"
        )
    return tables[0] if tables else None


def read_recordings(path: Path, required: Sequence[str], channel: int | None) -> tuple[list[Row], dict[str, str]]:
    """The rows, and the speakers' genders. A call's name gets its speaker's in front, so each may have a call 1."""
    rows: dict[tuple[str, str], Row] = {}
    genders: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for line, cells in _read_cells(path, required):
        speaker, role, gender = one_word(cells["speaker"]), cells["role"].lower(), cells["gender"].lower()
        if role and role not in _ROLES:
            raise InputError(path, f"unknown role '{cells['role']}'; write one of {', '.join(PARTS)}", line)
        if gender and gender not in GENDERS:
            raise InputError(path, f"the gender is '{cells['gender']}'; write m or f, or nothing", line)
        if gender and genders.setdefault(speaker, GENDERS[gender]) != GENDERS[gender]:
            raise InputError(path, f"speaker '{speaker}' has the other gender on an earlier line", line)
        if (other := spellings.setdefault(speaker.lower(), speaker)) != speaker:
            raise InputError(path, f"speakers '{other}' and '{speaker}' differ only in case; make them agree", line)
        if _MANGLED.fullmatch(cells["prompt"]):
            cause = f"a spreadsheet seems to have made the prompt '{cells['prompt']}' a date or a number"
            raise InputError(path, f"{cause}; format that column as text, or write the words out", line)
        name = one_word(re.sub(r"[/\\]+", "-", re.sub(r"^[./\\]+|\.\w+$", "", cells["file"])))
        source = File(locate(cells["file"], path, line), channel=channel)
        call, phone = (one_word(cells[column].lower()) for column in ("call", "phone"))
        utterance = Utterance(
            name, speaker, cells["prompt"], source, f"{speaker}-{call}" if call else None, phone or None
        )
        row = Row(utterance, _ROLES.get(role, ""), one_word(cells["claims"]), line)
        if (earlier := rows.setdefault((name, row.role), row))[:-1] != row[:-1]:
            raise InputError(path, f"'{cells['file']}' is also on line {earlier.line}, with other values", line)
    if not rows:
        raise InputError(path, "lists no recordings")
    return sorted(rows.values(), key=lambda row: row.utterance.id), genders


def _read_cells(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, which is the first line that names the required columns, whatever its separator."""
    lines = read_text(path).split("\n")
    headers = [
        (number, separator, _columns(next(csv.reader([line[:4096]], delimiter=separator))))
        for number, line in enumerate(lines[:50], 1)
        for separator in ",;\t|"
    ]
    start, separator, columns = max(headers, key=lambda header: len(set(required) & set(header[2])))
    if missing := [column for column in required if column not in columns]:
        raise InputError(path, f"the header has no column {', '.join(missing)}; it needs {', '.join(required)}", start)
    if repeated := [column for column in _COLUMNS if columns.count(column) > 1]:
        raise InputError(path, f"two columns could be the {repeated[0]}; rename one", start)
    reader = csv.reader(io.StringIO("\n".join(lines[start:])), delimiter=separator, skipinitialspace=True)
    try:
        for raw in reader:
            line, values = start + reader.line_num, [value.strip() for value in raw]
            if not any(values) or _columns(values) == columns:
                continue
            if any(values[len(columns) :]):
                raise InputError(path, f"has more cells than the header; quote text that holds '{separator}'", line)
            cells = dict.fromkeys(_COLUMNS, "") | dict(zip(columns, values, strict=False))
            if any("\n" in cells[column] for column in _COLUMNS):
                raise InputError(path, "a cell runs over several lines; close its quote", line)
            if empty := [column for column in required if not cells[column]]:
                raise InputError(path, f"this row has no {', '.join(empty)}", line)
            yield line, cells
    except csv.Error as error:
        raise InputError(path, f"is not a table ({error})", start + reader.line_num) from None


def _columns(headings: list[str]) -> list[str]:
    return [_HEADINGS.get(re.sub(r"[\W_]", "", heading.lower()), "") for heading in headings]
