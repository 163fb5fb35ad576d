"""Between lhotse's cut sets and Kaldi's data directories."""

import gzip
import json
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.audio import RATE
from tdsv.corpus.archives import Archive
from tdsv.corpus.datadir import Utterance, read_data_dir, read_genders
from tdsv.corpus.manifests import read_manifests
from tdsv.corpus.rendering import Rendered, render, render_one, report_bad
from tdsv.corpus.scp import absolute_scp
from tdsv.corpus.sources import File
from tdsv.corpus.writing import write_rendered
from tdsv.errors import InputError, TdsvError
from tdsv.files import atomic, numbered_lines

Entry = dict[str, Any]  # of a manifest


def is_cut_set(path: Path) -> bool:
    return path.name.endswith((".jsonl", ".jsonl.gz", ".json", ".json.gz")) and not path.is_dir()


def write_data_dir(cuts_path: Path, directory: Path, nj: int = 1) -> None:
    """A Kaldi data directory under the cuts' ids; a cut of several supervisions gives one utterance for each.

    As in stage 0, audio that is not a plain 8 kHz WAV file is copied to one, and bad_recordings.tsv lists what failed.
    """
    utterances, genders = read_manifests([cuts_path], None, whole_cuts=True)
    good, bad = render(utterances, directory / "wav", nj)
    report_bad(directory, {cuts_path.name: utterances}, bad)
    write_rendered(directory, list(good.values()), genders)


def write_cuts(
    data_directory: Path,
    path: Path,
    feats_scp: Path | None = None,
    frame_shift: float = 0.01,
    words_ctm: Path | None = None,
) -> None:
    """Write `path`, a .jsonl.gz with a cut for each usable utterance; `frame_shift` is in seconds.

    Features stay in their arks. Beside it goes cuts_wav/, for audio that lhotse could not read where it is.
    """
    features, places = (Archive(feats_scp), absolute_scp(feats_scp)) if feats_scp else (None, {})
    words = _read_ctm(words_ctm) if words_ctm else {}
    genders, beside = read_genders(data_directory), path.absolute().parent
    cuts = []
    for utterance in read_data_dir(data_directory):
        matrix = None if features is None else features.get(utterance.id, np.empty(0))
        if matrix is not None and not matrix.size:
            continue
        cut = {"id": utterance.id, "type": "MonoCut", "start": 0.0, "channel": 0}
        if utterance.source:
            try:
                cut |= _audio(utterance, beside / "cuts_wav")
            except TdsvError:  # whatever needs this audio reports why it cannot be read
                if matrix is None:
                    continue
        if matrix is not None:
            cut |= _features(cut, matrix, frame_shift, places[utterance.id])
        if "duration" not in cut:
            raise InputError(data_directory, "has no wav.scp, and a cut needs audio or features")
        cut["supervisions"] = [_supervision(cut, utterance, genders.get(utterance.speaker), words.get(utterance.id))]
        cuts.append(cut)
    _write_manifest(path, cuts)


def write_recordings_and_supervisions(directory: Path, rendered: list[Rendered], genders: dict[str, str]) -> None:
    recordings, supervisions = [], []
    for utterance, path, samples in sorted(rendered, key=lambda each: each.utterance.id):
        recordings.append(_recording(utterance.id, path, RATE, samples, 1))
        whole = {"duration": samples / RATE, "channel": 0}
        supervisions.append(_supervision(whole, utterance, genders.get(utterance.speaker), None))
    _write_manifest(directory / "recordings.jsonl.gz", recordings)
    _write_manifest(directory / "supervisions.jsonl.gz", supervisions)


def _write_manifest(path: Path, entries: list[Entry]) -> None:
    """As plain JSON, because importing lhotse takes longer than most steps."""
    text = "".join(json.dumps(entry) + "\n" for entry in entries)
    with atomic(path) as scratch:
        scratch.write_bytes(gzip.compress(text.encode(), compresslevel=1, mtime=0))


def _recording(name: str, path: Path, rate: int, samples: int, channels: int) -> Entry:
    return {
        "id": name,
        "sources": [{"type": "file", "channels": list(range(channels)), "source": str(path)}],
        "sampling_rate": rate,
        "num_samples": samples,
        "duration": samples / rate,
    }


def _audio(utterance: Utterance, wav_dir: Path) -> Entry:
    source = utterance.source
    form = _form_for_lhotse(source) if isinstance(source, File) else None
    if not (isinstance(source, File) and form):
        wav_dir.mkdir(parents=True, exist_ok=True)
        copy = render_one(utterance, wav_dir)
        source, form = File(copy.path), (RATE, copy.samples, 1)
    rate, samples, channels = form
    first = round(source.start * rate)
    last = samples if source.end is None else min(round(source.end * rate), samples)
    if last <= first:
        raise InputError(source.path, "ends before the segment starts")
    recording = _recording(utterance.id, source.path, rate, samples, channels)
    duration = (last - first) / rate
    return {"start": first / rate, "duration": duration, "channel": source.channel or 0, "recording": recording}


def _form_for_lhotse(source: File) -> tuple[int, int, int] | None:
    """The rate, samples and channels of a file that lhotse reads as we do, at a rate that our frame shifts divide."""
    import soundfile

    try:
        with soundfile.SoundFile(source.path) as sound:
            plain = sound.format in ("WAV", "FLAC") and sound.subtype in ("PCM_16", "PCM_24", "ULAW", "ALAW")
            one_side = sound.channels == 1 or source.channel is not None
            usable = plain and one_side and sound.samplerate % RATE == 0
            return (sound.samplerate, sound.frames, sound.channels) if usable else None
    except soundfile.SoundFileError:
        return None


def _features(cut: Entry, matrix: np.ndarray, frame_shift: float, place_in_ark: str) -> Entry:
    """lhotse takes the number of frames from the duration, so a cut ends with its last frame where the two disagree."""
    rate = cut["recording"]["sampling_rate"] if "recording" in cut else RATE
    hop, samples = round(frame_shift * rate), round(cut.get("duration", 0) * rate)
    if (samples + hop // 2) // hop != len(matrix):
        samples = len(matrix) * hop
    features = {
        "type": "tdsv",
        "num_frames": len(matrix),
        "num_features": matrix.shape[1],
        "frame_shift": frame_shift,
        "sampling_rate": rate,
        "start": cut["start"],
        "duration": samples / rate,
        "storage_type": "kaldiio",
        "storage_path": place_in_ark,
        "storage_key": cut["id"],
        "recording_id": cut["id"],
        "channels": cut["channel"],
    }
    return {"duration": samples / rate, "features": features}


def _supervision(
    cut: Entry, utterance: Utterance, gender: str | None, words: list[tuple[str, float, float]] | None
) -> Entry:
    supervision = {
        "id": utterance.id,
        "recording_id": utterance.id,
        "start": 0.0,
        "duration": cut["duration"],
        "channel": cut["channel"],
        "text": utterance.text,
        "speaker": utterance.speaker,
        "gender": gender,
        "custom": {key: value for key, value in (("call", utterance.call), ("phone", utterance.channel)) if value},
    }
    if words:  # lhotse counts their times from the start of the recording
        timed = [(word, round(cut["start"] + start, 6), duration) for word, start, duration in words]
        supervision["alignment"] = {"word": timed}
    return supervision


def _read_ctm(path: Path) -> dict[str, list[tuple[str, float, float]]]:
    """Each utterance's words, with their starts and durations."""
    words: dict[str, list[tuple[str, float, float]]] = {}
    for number, line in numbered_lines(path):
        try:
            name, _, start, duration, word = line.split()[:5]
            words.setdefault(name, []).append((word, float(start), float(duration)))
        except ValueError:
            raise InputError(path, "expected `utterance channel start duration word`", number) from None
    return words
