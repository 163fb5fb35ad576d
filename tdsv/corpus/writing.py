"""Writing one Kaldi data directory."""

from collections.abc import Mapping
from pathlib import Path

from tdsv.audio import RATE
from tdsv.corpus.datadir import Utterance
from tdsv.corpus.rendering import Rendered
from tdsv.files import write_lines
from tdsv.grouping import grouped


def write_rendered(directory: Path, rendered: list[Rendered], genders: dict[str, str]) -> None:
    utterances = [each.utterance for each in rendered]
    write_speakers(directory, utterances, genders)
    write_list(directory / "wav.scp", {each.utterance.id: each.path for each in rendered})
    write_list(directory / "utt2dur", {each.utterance.id: each.samples / RATE for each in rendered})
    write_list(directory / "utt2digest", {each.id: each.digest for each in utterances})
    write_list(directory / "utt2channel", {each.id: each.channel for each in utterances if each.channel})
    if any(each.text for each in utterances):
        write_list(directory / "text", {each.id: each.text for each in utterances})


def write_speakers(directory: Path, utterances: list[Utterance], genders: dict[str, str]) -> None:
    """Who spoke each utterance, and in which call."""
    speakers = grouped(sorted(utterances, key=lambda each: each.id), lambda each: each.speaker)
    write_list(directory / "utt2spk", {each.id: each.speaker for each in utterances})
    write_list(directory / "spk2utt", {speaker: " ".join(each.id for each in own) for speaker, own in speakers.items()})
    write_list(directory / "utt2call", {each.id: each.call for each in utterances if each.call})
    if genders.keys() >= speakers.keys():  # Kaldi accepts all or none
        write_list(directory / "spk2gender", {speaker: genders[speaker] for speaker in speakers})


def write_list(path: Path, values: Mapping[str, object]) -> None:
    """`key value` lines in Kaldi's order, or no file if there are none."""
    if values:
        write_lines(path, (f"{key} {values[key]}".rstrip() for key in sorted(values)))
