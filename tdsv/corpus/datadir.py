"""Reading Kaldi data directories, ours or another recipe's."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tdsv.corpus.lists import KeyedList, locate, search_bases
from tdsv.corpus.sources import Archived, File, Pipe, Source
from tdsv.errors import InputError, TdsvError
from tdsv.files import numbered_lines

GENDERS = {"m": "m", "male": "m", "f": "f", "female": "f"}
Recording = File | Archived | Pipe


@dataclass(frozen=True)
class Utterance:
    id: str
    speaker: str
    text: str
    source: Source | None = None  # none in a directory that has only features
    call: str | None = None
    channel: str | None = None  # the phone that it came through
    digest: str | None = None  # of the decoded audio

    def load(self) -> np.ndarray:
        """Mono float32 at 8 kHz."""
        if self.source is None:
            raise TdsvError(f"utterance {self.id} has no audio: its data directory has no wav.scp")
        return self.source.load()


def read_data_dir(directory: Path, audio_channel: int | None = None) -> list[Utterance]:
    """The utterances, sorted by id. `text` is as the directory has it, and empty if it has no such file."""
    if not directory.is_dir():
        raise InputError(directory, "no such data directory")
    speakers = KeyedList(directory / "utt2spk").check_single_values()
    if not speakers:
        raise InputError(speakers.path, "lists no utterances")
    texts = KeyedList(directory / "text", optional=True)
    if texts.path.exists():
        speakers.check_keys_in(texts, str(texts.path))
    calls, channels, digests = (
        KeyedList(directory / name, optional=True).check_single_values()
        for name in ("utt2call", "utt2channel", "utt2digest")
    )
    only_features = (directory / "feats.scp").exists() and not (directory / "wav.scp").exists()
    sources = {} if only_features else _read_sources(directory, speakers, audio_channel)
    return [
        Utterance(
            name,
            speakers[name],
            " ".join(texts.get(name, "").split()),
            sources.get(name),
            calls.get(name),
            channels.get(name),
            digests.get(name),
        )
        for name in sorted(speakers)
    ]


def read_wav_scp(listed: KeyedList, channel: int | None = None) -> dict[str, Recording]:
    bases = tuple(search_bases(listed.path))
    recordings: dict[str, Recording] = {}
    for name, value in listed.items():
        if not value:
            raise listed.fault(name, "expected an id, a space, and a file or a command ending in |")
        line = listed.lines[name]
        archive, _, offset = value.rpartition(":")
        if value.endswith("|"):
            recordings[name] = Pipe(value[:-1].strip(), listed.path, line, bases, channel=channel)
        elif archive and offset.isdecimal():
            recordings[name] = Archived(locate(archive, listed.path, line), int(offset), channel=channel)
        else:
            recordings[name] = File(locate(value, listed.path, line), channel=channel)
    return recordings


def absolute_wav_scp(directory: Path) -> dict[str, str]:
    """The values of its wav.scp, if it has one, in a form that holds wherever they are copied to."""
    values = {}
    for name, source in read_wav_scp(KeyedList(directory / "wav.scp", optional=True)).items():
        values[name] = f"{source.from_anywhere()} |" if isinstance(source, Pipe) else source.recording()
    return values


def _read_sources(directory: Path, speakers: KeyedList, channel: int | None) -> dict[str, Recording]:
    listed = KeyedList(directory / "wav.scp")
    recordings = read_wav_scp(listed, channel)
    segments = KeyedList(directory / "segments", optional=True)
    utterances = segments if segments.path.exists() else listed
    utterances.check_keys_in(speakers, str(speakers.path))
    speakers.check_keys_in(utterances, str(utterances.path))
    return {name: _segment(segments, name, recordings) for name in segments} or recordings


def _segment(segments: KeyedList, name: str, recordings: dict[str, Recording]) -> Recording:
    try:
        recording, first, last, *side = segments[name].split()
        start, end = float(first), float(last)
        channel = int(" ".join(side)) if side else None
    except ValueError:
        raise segments.fault(name, "expected `utterance recording start end`, with times such as 1.25") from None
    if recording not in recordings:
        raise segments.fault(name, f"recording '{recording}' has no line in wav.scp")
    if not (0 <= start < math.inf and (start < end < math.inf or end == -1)):
        raise segments.fault(name, f"a segment cannot run from {first} s to {last} s")
    whole = recordings[recording]
    return replace(whole, start=start, end=None if end == -1 else end, channel=channel if side else whole.channel)


def read_genders(directory: Path) -> dict[str, str]:
    """`m` or `f` for each speaker in the directory's spk2gender, if it has one."""
    genders = KeyedList(directory / "spk2gender", optional=True)
    for speaker, gender in genders.items():
        if gender.lower() not in GENDERS:
            raise genders.fault(speaker, f"the gender is '{gender}'; write m or f, or leave the line out")
    return {speaker: GENDERS[gender.lower()] for speaker, gender in genders.items()}


def read_model2utt(path: Path) -> dict[str, list[str]]:
    """Each model's enrolment utterances. A model may take one line or several."""
    models: dict[str, list[str]] = {}
    for number, line in numbered_lines(path):
        model, *utterances = line.split()
        if not utterances:
            raise InputError(path, "expected a model and its utterances, with spaces between", number)
        models[model] = list(dict.fromkeys([*models.get(model, ()), *utterances]))
    return models


def read_bad_recordings(data_dir: Path) -> dict[str, str]:
    """Why each utterance that stage 0 left out could not be used."""
    path = data_dir / "bad_recordings.tsv"
    rows = [line.split("\t") for _, line in numbered_lines(path)][1:] if path.exists() else []
    return {row[0]: row[-1] for row in rows}
