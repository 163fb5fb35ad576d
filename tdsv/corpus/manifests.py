"""Reading a user's lhotse manifests. They are plain JSON, so lhotse and torch need not be loaded."""

import gzip
import json
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tdsv.corpus.datadir import GENDERS, Utterance
from tdsv.corpus.lists import locate, search_bases
from tdsv.corpus.sources import File, Pipe
from tdsv.corpus.table import one_word
from tdsv.errors import InputError

Item = dict[str, Any]
Place = tuple[Path, int]
_SUPERVISION: dict[str, Any] = {"id": str, "speaker": str, "text": str, "start": int | float, "duration": int | float}


def find_manifests(root: Path, part: str) -> list[Path]:
    """A part's recordings and supervisions, else its cuts: in `root/part/`, or with the part in the file's name."""

    def find(kind: str) -> list[Path]:
        named = [path for path in root.glob(f"*{kind}*.json*") if part in path.name.replace(".", "_").split("_")]
        found = sorted([*root.glob(f"{part}/*{kind}*.json*"), *named])
        if len(found) > 1:
            raise InputError(root, f"{found[0].name} and {found[1].name} could both be the {kind} of {part}; keep one")
        return found

    pair = find("recordings") + find("supervisions")
    if len(pair) == 1 and not find("cuts"):
        raise InputError(pair[0], f"{part} needs both a recordings and a supervisions manifest")
    return pair if len(pair) == 2 else find("cuts")


def read_manifests(paths: list[Path], channel: int | None) -> tuple[list[Utterance], dict[str, str]]:
    """One utterance for each supervision, and the speakers' genders."""
    recordings: dict[str, tuple[Item, Place]] = {}
    utterances: dict[str, Utterance] = {}
    genders = {}
    for path in paths:
        for line, item in _items(path):
            try:
                if "sources" in item:
                    if recordings.setdefault(item["id"], (item, (path, line)))[0] != item:
                        raise ValueError(f"two recordings are called '{item['id']}'")
                    continue
                if is_cut := "supervisions" in item or "tracks" in item:
                    recordings[item["recording"]["id"]] = item["recording"], (path, line)
                for segment in item["supervisions"] if is_cut else [item]:
                    each = _utterance(segment, item["start"] if is_cut else 0, recordings, channel)
                    if utterances.setdefault(each.id, each) != each:
                        raise ValueError(f"two supervisions are called '{each.id}'")
                    if gender := GENDERS.get(str(segment.get("gender")).lower()):
                        genders[each.speaker] = gender
            except KeyError as error:
                raise InputError(path, f"this entry has no {error}", line) from None
            except (ValueError, TypeError, AttributeError) as error:
                raise InputError(path, str(error), line) from None
    if not utterances:
        raise InputError(paths[-1], "holds no supervisions")
    return sorted(utterances.values(), key=lambda each: each.id), genders


def _utterance(
    segment: Item, offset: float, recordings: dict[str, tuple[Item, Place]], channel: int | None
) -> Utterance:
    for key, kinds in _SUPERVISION.items():
        if not isinstance(segment[key], kinds):
            raise ValueError(f"its {key} is {json.dumps(segment[key])}, not {'text' if kinds is str else 'a number'}")
    if segment["recording_id"] not in recordings:
        raise ValueError(f"there is no recording '{segment['recording_id']}'")
    recording, (path, line) = recordings[segment["recording_id"]]
    if recording.get("transforms"):
        raise ValueError("its recording has transforms; write the audio out with lhotse's save_audios first")
    wanted = segment.get("channel", 0)
    wanted = wanted if isinstance(wanted, list) else [wanted]
    stored = next((each for each in recording["sources"] if set(wanted) <= set(each["channels"])), None)
    if stored is None or stored["type"] not in ("file", "command"):
        raise ValueError(f"channels {wanted} of its recording must come from one file or command")
    if len(wanted) == 1:
        channel = stored["channels"].index(wanted[0]) if len(stored["channels"]) > 1 else None
    start, duration = offset + segment["start"], segment["duration"]
    if not -1e-3 < start < start + duration < math.inf:
        raise ValueError(f"a supervision cannot start at {start} s and last {duration} s")
    start = max(float(start), 0.0)
    end = None if not start and abs(duration - recording["duration"]) < 1e-3 else start + duration
    source = (
        File(locate(stored["source"], path, line), start, end, channel)
        if stored["type"] == "file"
        else Pipe(stored["source"].rstrip("| "), path, line, tuple(search_bases(path)), start, end, channel)
    )
    custom = segment.get("custom") or {}
    call, phone = (None if custom.get(key) is None else one_word(str(custom[key])) for key in ("call", "phone"))
    return Utterance(one_word(segment["id"]), one_word(segment["speaker"]), segment["text"], source, call, phone)


def _items(path: Path) -> Iterator[tuple[int, Item]]:
    number = 1
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as stream:
            if ".jsonl" not in path.suffixes:
                yield from ((number, item) for item in json.load(stream))
            for number, line in enumerate(stream, 1):
                if not line.isspace():
                    yield number, json.loads(line)
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise InputError(path, f"is not a lhotse manifest ({getattr(error, 'msg', error)})", number) from None
