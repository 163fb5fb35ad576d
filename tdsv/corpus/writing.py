"""Writing one data directory: Kaldi's files and lhotse's manifests."""

import gzip
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tdsv.audio import RATE
from tdsv.corpus.rendering import Rendered
from tdsv.files import atomic, write_lines
from tdsv.grouping import grouped
from tdsv.pool import process_pool


@contextmanager
def data_dir_writer() -> Iterator[Callable[[Path, list[Rendered], dict[str, str]], None]]:
    """Yield `write(directory, utterances, genders)`.

    lhotse brings in torch, so it loads in a process of its own while the caller decodes audio.
    """
    with process_pool(1) as executor:
        executor.submit(_import_lhotse)

        def write(directory: Path, rendered: list[Rendered], genders: dict[str, str]) -> None:
            rendered = sorted(rendered, key=lambda each: each.utterance.id)
            manifests = executor.submit(_write_manifests, directory, rendered, genders)
            _write_kaldi_files(directory, rendered, genders)
            manifests.result()

        yield write


def _write_kaldi_files(directory: Path, rendered: list[Rendered], genders: dict[str, str]) -> None:
    utterances = [each.utterance for each in rendered]
    speakers = grouped(utterances, lambda each: each.speaker)
    files: dict[str, dict[str, object]] = {
        "wav.scp": {each.utterance.id: each.path for each in rendered},
        "utt2dur": {each.utterance.id: each.samples / RATE for each in rendered},
        "utt2spk": {each.id: each.speaker for each in utterances},
        "spk2utt": {speaker: " ".join(each.id for each in own) for speaker, own in speakers.items()},
        "text": {each.id: each.text for each in utterances},
        "utt2digest": {each.id: each.digest for each in utterances},
        "utt2call": {each.id: each.call for each in utterances if each.call},
        "utt2channel": {each.id: each.channel for each in utterances if each.channel},
    }
    if genders.keys() >= speakers.keys():  # Kaldi accepts all or none
        files["spk2gender"] = {speaker: genders[speaker] for speaker in speakers}
    for name, values in files.items():
        if values:
            write_lines(directory / name, (f"{key} {value}".rstrip() for key, value in values.items()))


def _import_lhotse() -> None:
    import lhotse  # noqa: F401


def _write_manifests(directory: Path, rendered: list[Rendered], genders: dict[str, str]) -> None:
    import lhotse

    recordings = lhotse.RecordingSet.from_recordings(
        lhotse.Recording(each.id, [lhotse.AudioSource("file", [0], str(path))], RATE, samples, samples / RATE)
        for each, path, samples in rendered
    )
    supervisions = lhotse.SupervisionSet.from_segments(
        lhotse.SupervisionSegment(
            each.id,
            recording_id=each.id,
            start=0.0,
            duration=samples / RATE,
            text=each.text,
            speaker=each.speaker,
            gender=genders.get(each.speaker),
            custom={key: value for key, value in (("call", each.call), ("phone", each.channel)) if value} or None,
        )
        for each, _, samples in rendered
    )
    lhotse.validate_recordings_and_supervisions(recordings, supervisions)
    for name, manifest in (("recordings", recordings), ("supervisions", supervisions)):
        text = "".join(json.dumps(item.to_dict(), ensure_ascii=False) + "\n" for item in manifest)
        with atomic(directory / f"{name}.jsonl.gz") as scratch:
            scratch.write_bytes(gzip.compress(text.encode(), mtime=0))  # lhotse's own writer stamps the time
