"""A user's lhotse manifests as utterances. lhotse brings in torch, so it is imported only when one is read."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tdsv.audio.decode import to_telephone_rate
from tdsv.corpus.datadir import GENDERS, Utterance
from tdsv.corpus.description import PARTS
from tdsv.corpus.lists import locate, search_bases
from tdsv.corpus.sources import File, Pipe, Source
from tdsv.corpus.table import one_word
from tdsv.errors import InputError, TdsvError
from tdsv.extras import require

_ROUNDING_SECONDS = 1e-3
_OVERSHOOT_SECONDS = 0.05  # of a supervision past its cut's ends


@dataclass(frozen=True)
class Cut(Source):
    """A cut that only lhotse can make, such as a resampled or a mixed one, from a `line` of `manifest`."""

    digest: str  # of what defines its audio, as a cut cannot be hashed
    cut: Any = field(compare=False, repr=False)
    manifest: Path = field(compare=False)
    line: int = field(compare=False)
    channel: int | None

    def load(self) -> np.ndarray:
        with _blaming(self.manifest, self.line, "lhotse cannot load this cut's audio"):
            samples = self.cut.load_audio()
        if self.channel is not None and len(samples) > 1:
            samples = samples[self.channel : self.channel + 1]
        try:
            return to_telephone_rate(samples.T, self.cut.sampling_rate)
        except TdsvError as error:
            raise InputError(self.manifest, str(error), self.line) from None

    def files(self) -> Iterator[Path]:
        return (Path(stored.source) for stored in _stored_audio(self.cut) if stored.type == "file")


def find_manifests(root: Path, part: str) -> list[Path]:
    """A part's recordings and supervisions, else its cuts: in `root/part/`, or with the part in the file's name."""

    def find(kind: str) -> list[Path]:
        named = [path for path in root.glob(f"*{kind}*.json*") if _part_in_name(path) == part]
        found = sorted([*root.glob(f"{part}/*{kind}*.json*"), *named])
        if len(found) > 1:
            raise InputError(root, f"{found[0].name} and {found[1].name} could both be the {kind} of {part}; keep one")
        return found

    pair = find("recordings") + find("supervisions")
    if len(pair) == 1 and not find("cuts"):
        raise InputError(pair[0], f"{part} needs both a recordings and a supervisions manifest")
    return pair if len(pair) == 2 else find("cuts")


def _part_in_name(path: Path) -> str | None:
    """The last one, since lhotse puts the corpus's name first: `test-calls_cuts_TRAIN-clean` is for training."""
    parts = [word for word in re.findall(r"[a-z]+", path.name.lower()) if word in PARTS]
    return parts[-1] if parts else None


def read_manifests(
    paths: list[Path], channel: int | None, *, whole_cuts: bool = False
) -> tuple[list[Utterance], dict[str, str]]:
    """An utterance for each supervision in a cut set, or in recordings and supervisions; and the speakers' genders.

    With `whole_cuts`, a cut of at most one supervision is one utterance under its own id, and needs no speaker or text.
    """
    require("recipe", "lhotse", "torch", "urllib3")
    manifest = paths[-1]
    utterances: dict[str, Utterance] = {}
    genders = {}
    for line, cut in _cuts(paths):
        with _blaming(manifest, line, "this entry cannot be used"):
            for name, piece, supervision in _pieces(cut, whole_cuts):
                if not whole_cuts and None in (supervision.speaker, supervision.text):
                    raise InputError(manifest, f"supervision '{name}' needs a speaker and a text", line)
                utterance = _utterance(name, supervision, _source(piece, manifest, line, channel))
                if utterances.setdefault(utterance.id, utterance) != utterance:
                    raise InputError(manifest, f"two different utterances are called '{name}'", line)
                if gender := GENDERS.get(str(supervision.gender).lower()):
                    genders[utterance.speaker] = gender
    if not utterances:
        raise InputError(manifest, "holds no supervision that lies within its cut")
    return sorted(utterances.values(), key=lambda each: each.id), genders


def _cuts(paths: list[Path]) -> Iterator[tuple[int, Any]]:
    """The cuts, or a cut for each supervision, with their lines in the last of `paths`."""
    import lhotse

    if len(paths) == 1:
        for line, cut in _entries(paths[0], lhotse.CutSet):
            if not cut.has_recording:
                raise InputError(paths[0], f"cut '{cut.id}' has no recording", line)
            _locate_files(_stored_audio(cut), paths[0], line)
            yield line, cut
        return

    recordings: dict[str, lhotse.Recording] = {}
    for line, recording in _entries(paths[0], lhotse.RecordingSet):
        _locate_files(recording.sources, paths[0], line)
        if recordings.setdefault(recording.id, recording) != recording:
            raise InputError(paths[0], f"two recordings are called '{recording.id}'", line)
    for line, said in _entries(paths[1], lhotse.SupervisionSet):
        if said.recording_id not in recordings:
            raise InputError(paths[1], f"there is no recording '{said.recording_id}'", line)
        kind = lhotse.MultiCut if isinstance(said.channel, list) else lhotse.MonoCut
        supervisions, recording = [replace(said, start=0)], recordings[said.recording_id]
        yield line, kind(said.id, said.start, said.duration, said.channel, supervisions, recording=recording)


def _entries(path: Path, kind: Any) -> Iterator[tuple[int, Any]]:
    from lhotse.serialization import resolve_manifest_set_class

    line, fault = 1, f"lhotse cannot read this as a {kind.__name__}"
    with _blaming(path, line, fault):
        entries = iter(kind.from_jsonl_lazy(path) if ".jsonl" in path.suffixes else kind.from_json(path))
    while True:
        with _blaming(path, line, fault):
            entry = next(entries, None)
        if entry is None:
            return
        if resolve_manifest_set_class(entry) is not kind:
            raise InputError(path, f"expected a {kind.__name__}, and found a {type(entry).__name__}", line)
        yield line, entry
        line += 1


@contextmanager
def _blaming(path: Path, line: int, fault: str) -> Iterator[None]:
    """lhotse answers a bad manifest with exceptions of any kind, and messages of many lines."""
    try:
        yield
    except TdsvError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(path, f"{fault} ({type(error).__name__}: {cause})", line) from None


def _stored_audio(cut: Any) -> list[Any]:
    if hasattr(cut, "tracks"):
        return [stored for track in cut.tracks for stored in _stored_audio(track.cut)]
    return cut.recording.sources if hasattr(cut, "recording") else []  # padding has none


def _locate_files(stored_audio: list[Any], manifest: Path, line: int) -> None:
    for stored in stored_audio:
        if stored.type == "file":
            stored.source = str(locate(stored.source, manifest, line))


def _pieces(cut: Any, whole_cuts: bool) -> Iterator[tuple[str, Any, Any]]:
    """The id, audio and supervision of each utterance. A supervision that runs out of the cut has lost words."""
    import lhotse

    if cut.start < -_ROUNDING_SECONDS or not 0 < cut.duration < np.inf:
        raise ValueError(f"it cannot start at {cut.start} s and last {cut.duration} s")
    end = cut.duration + _OVERSHOOT_SECONDS
    within = [said for said in cut.supervisions if said.start >= -_OVERSHOOT_SECONDS and said.end <= end]
    if whole_cuts and len(within) <= 1:
        yield cut.id, cut, within[0] if within else lhotse.SupervisionSegment(cut.id, cut.id, 0, cut.duration)
        return
    for said in within:
        piece = cut.truncate(offset=max(said.start, 0), duration=said.duration, preserve_id=True)
        if isinstance(piece, lhotse.MultiCut):
            piece = piece.with_channels(said.channel)
        yield said.id, piece, said


def _utterance(name: str, supervision: Any, source: Source) -> Utterance:
    custom = supervision.custom or {}
    call, phone = (None if custom.get(key) is None else one_word(str(custom[key])) for key in ("call", "phone"))
    speaker = name if supervision.speaker is None else str(supervision.speaker)  # as in Kaldi, when none is known
    return Utterance(one_word(name), one_word(speaker), " ".join((supervision.text or "").split()), source, call, phone)


def _source(cut: Any, manifest: Path, line: int, channel: int | None) -> Source:
    """A stretch of one file or command is left to our decoder, which reads more telephone formats than lhotse."""
    import lhotse

    if isinstance(cut, lhotse.MonoCut) and not cut.recording.transforms:
        for stored in cut.recording.sources:
            if cut.channel in stored.channels and stored.type in ("file", "command"):
                return _stretch(cut, stored, manifest, line)
    definition = repr(cut.drop_supervisions().with_id(""))
    return Cut(hashlib.sha256(definition.encode()).hexdigest(), cut, manifest, line, channel)


def _stretch(cut: Any, stored: Any, manifest: Path, line: int) -> File | Pipe:
    channel = stored.channels.index(cut.channel) if len(stored.channels) > 1 else None
    start = max(float(cut.start), 0.0)
    is_whole = not start and abs(cut.duration - cut.recording.duration) < _ROUNDING_SECONDS
    end = None if is_whole else cut.end
    if stored.type == "file":
        return File(Path(stored.source), start, end, channel)
    return Pipe(stored.source.rstrip("| "), manifest, line, tuple(search_bases(manifest)), start, end, channel)
