"""Features that were made beforehand, here or by another toolkit, and what made them."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from tdsv.audio import RATE
from tdsv.corpus.archives import Archive
from tdsv.corpus.scp import read_scp
from tdsv.errors import InputError, Unscorable
from tdsv.features import FrontEnd, KaldiFeatures
from tdsv.files import read_text
from tdsv.formats.container import load, pack, save
from tdsv.recipe.fingerprints import digest, file_digest, loaded, stamp

_RECORD = "front_end.tdsv"  # beside the arks, so that it holds for any subset or copy of their scp


@dataclass(frozen=True)
class StoredFeatures:
    """A data directory's feats.scp."""

    scp: Path
    front_end: FrontEnd  # a KaldiFeatures, unless one of ours is known to have made them all

    @classmethod
    def of(cls, directory: Path, declared: FrontEnd | None = None) -> "StoredFeatures | None":
        """`declared` is what the user says made them, for features that carry no record."""
        scp = directory / "feats.scp"
        if not scp.exists():
            return None
        front_end = _recorded_front_end(scp) or declared
        if front_end:
            noise = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
            if front_end.compute(noise).shape[1] == width_of(scp):
                return cls(scp, front_end)
        return cls(scp, KaldiFeatures(scp=scp.name, step_ms=_frame_shift_ms(directory)))

    @property
    def are_outside(self) -> bool:
        return isinstance(self.front_end, KaldiFeatures)

    def are_of(self, front_end: FrontEnd) -> bool:
        if self.are_outside:
            return isinstance(front_end, KaldiFeatures) and front_end.step_ms == self.front_end.step_ms
        return identity(front_end) == identity(self.front_end)


@lru_cache(maxsize=32)
def identity(front_end: FrontEnd) -> str:
    """Of its settings and of what it has learnt."""
    return hashlib.sha256(pack(front_end.state, front_end=front_end.describe())).hexdigest()[:24]


def record_front_end(directory: Path, front_end: FrontEnd) -> None:
    if not isinstance(front_end, KaldiFeatures):
        save(directory / _RECORD, front_end.state, front_end=front_end.describe())


def _recorded_front_end(scp: Path) -> FrontEnd | None:
    records = {ark.with_name(_RECORD) for ark in loaded(_arks, scp)}
    digests = {file_digest(record) for record in records}
    if len(digests) != 1 or None in digests:
        return None
    state, description = load(records.pop())
    return FrontEnd.restore(description["front_end"], state)


def _frame_shift_ms(directory: Path) -> int:
    path = directory / "frame_shift"
    text = read_text(path).strip() if path.exists() else "0.01"
    if not re.fullmatch(r"0?\.(?!000)\d{1,3}0*", text) or not float(text):
        raise InputError(path, "expected whole milliseconds, written in seconds, such as 0.01", 1)
    return round(float(text) * 1000)


def _arks(scp: Path) -> list[Path]:
    return sorted({place.path for place in read_scp(scp).values()})


def archive_digest(scp: Path) -> str:
    """Changes when the scp or any ark that it names does."""
    return digest([file_digest(scp), [stamp(ark) for ark in loaded(_arks, scp)]])


def require_features(scp: Path, utterances: Iterable[str]) -> None:
    archive = loaded(Archive, scp)
    if missing := [utterance for utterance in utterances if utterance not in archive]:
        raise InputError(scp, f"has no features for {len(missing)} of the utterances, such as '{missing[0]}'")


def read_features(scp: Path, utterance: str) -> np.ndarray:
    features = loaded(Archive, scp)[utterance]
    if not features.size or not np.isfinite(features).all():
        raise Unscorable(f"{scp} has no usable features for it")
    if features.shape[1:] != (width_of(scp),):
        raise InputError(scp, f"'{utterance}' has the shape {features.shape}, unlike the features before it")
    return features.astype(np.float32)


def width_of(scp: Path) -> int:
    return loaded(_width, scp)


def _width(scp: Path) -> int:
    for matrix in loaded(Archive, scp).values():
        if matrix.size and matrix.ndim == 2:
            return matrix.shape[1]
    raise InputError(scp, "holds no matrices of features")
