"""Decoding every utterance once: to check it, to take its digest, and to leave it as a plain 8 kHz WAV file."""

import hashlib
import re
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tdsv.audio import RATE
from tdsv.corpus.datadir import Utterance
from tdsv.corpus.sources import File
from tdsv.errors import TdsvError
from tdsv.files import write_lines
from tdsv.pool import parallel_map

MIN_SECONDS = 0.1


class Rendered(NamedTuple):
    utterance: Utterance  # with its digest, and with `path` as its source
    path: Path
    samples: int


def render(utterances: list[Utterance], wav_dir: Path, nj: int) -> tuple[dict[str, Rendered], dict[str, str]]:
    """The usable utterances, and why each of the others is not, by id."""
    by_recording = sorted(utterances, key=lambda each: each.source.recording() if each.source else "")
    wav_dir.mkdir(parents=True, exist_ok=True)
    good, bad = {}, {}
    results = parallel_map(partial(_render_or_explain, wav_dir=wav_dir.absolute()), by_recording, nj, "audio")
    for each, result in zip(by_recording, results, strict=True):
        if isinstance(result, str):
            bad[each.id] = " ".join(result.split())
        else:
            good[each.id] = result
    return good, bad


def _render_or_explain(utterance: Utterance, wav_dir: Path) -> Rendered | str:
    try:
        return render_one(utterance, wav_dir)
    except TdsvError as error:
        return str(error)


def render_one(utterance: Utterance, wav_dir: Path) -> Rendered:
    pcm = np.rint(utterance.load() * 32768).clip(-32768, 32767).astype("<i2")
    source = utterance.source
    where = f"{source.path}: " if isinstance(source, File) else ""
    if len(pcm) < MIN_SECONDS * RATE:
        raise TdsvError(f"{where}too short to hold a word ({len(pcm)} samples)")
    if pcm.min() == pcm.max():
        raise TdsvError(f"{where}digital silence")
    digest = hashlib.sha256(pcm.data).hexdigest()[:32]
    form = (b"fmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16)
    wav = struct.pack("<4sI4s4sIHHIIHH4sI", b"RIFF", 36 + pcm.nbytes, b"WAVE", *form, b"data", pcm.nbytes)
    wav += pcm.tobytes()
    if isinstance(source, File) and source.path.stat().st_size == len(wav) and source.path.read_bytes() == wav:
        path = source.path.absolute()
    else:
        path = wav_dir / f"{file_stem(utterance.id)}.wav"
        path.write_bytes(wav)
    return Rendered(replace(utterance, source=File(path), digest=digest), path, len(pcm))


def file_stem(name: str) -> str:
    """A safe file name for an id, and another for every other id."""
    stem = re.sub(r"[^\w.-]|^\.", "_", name, flags=re.ASCII)[:120]
    return stem if stem == name else f"{stem}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def report_bad(out_dir: Path, parts: dict[str, list[Utterance]], bad: dict[str, str]) -> None:
    """List the bad recordings, and stop if they are too many to be accidents."""
    path = out_dir / "bad_recordings.tsv"
    lost = {part: sorted(each.id for each in utterances if each.id in bad) for part, utterances in parts.items()}
    rows = [f"{name}\t{part}\t{bad[name]}" for part, names in lost.items() for name in names]
    write_lines(path, ["utterance\tpart\treason", *rows])
    total = sum(map(len, parts.values()))
    most_in_all = min(total / 5, max(20, total / 20))
    half_a_part_is_lost = any(len(lost[part]) > len(parts[part]) / 2 for part in parts)
    if len(rows) > most_in_all or half_a_part_is_lost:
        worst = max(lost.values(), key=len)[0]
        raise TdsvError(
            f"{len(rows)} of {total} recordings cannot be used, such as {worst} ({bad[worst]}); all are in {path}"
        )
