"""Writing one Kaldi data directory."""

from collections.abc import Mapping
from pathlib import Path

from tdsv.audio import RATE
from tdsv.corpus.rendering import Rendered
from tdsv.files import write_lines
from tdsv.grouping import grouped


def write_rendered(directory: Path, rendered: list[Rendered], genders: dict[str, str]) -> None:
    utterances = sorted((each.utterance for each in rendered), key=lambda each: each.id)
    speakers = grouped(utterances, lambda each: each.speaker)
    files: dict[str, dict[str, object]] = {
        "wav.scp": {each.utterance.id: each.path for each in rendered},
        "utt2dur": {each.utterance.id: each.samples / RATE for each in rendered},
        "utt2spk": {each.id: each.speaker for each in utterances},
        "spk2utt": {speaker: " ".join(each.id for each in own) for speaker, own in speakers.items()},
        "text": {each.id: each.text for each in utterances} if any(each.text for each in utterances) else {},
        "utt2digest": {each.id: each.digest for each in utterances},
        "utt2call": {each.id: each.call for each in utterances if each.call},
        "utt2channel": {each.id: each.channel for each in utterances if each.channel},
    }
    if genders.keys() >= speakers.keys():  # Kaldi accepts all or none
        files["spk2gender"] = {speaker: genders[speaker] for speaker in speakers}
    for name, values in files.items():
        write_list(directory / name, values)


def write_list(path: Path, values: Mapping[str, object]) -> None:
    """`key value` lines in Kaldi's order, or no file if there are none."""
    if values:
        write_lines(path, (f"{key} {values[key]}".rstrip() for key in sorted(values)))
