"""What a report is told besides the key: the systems, and facts about the corpus."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter, ValidationError

from tdsv.errors import InputError
from tdsv.evaluation.columns import parse_tsv
from tdsv.files import read_text


@dataclass(frozen=True)
class ChannelEstimates:
    """Channel responses in dB by phone. An estimate has no overall gain, so only shapes are compared."""

    frequencies_hz: np.ndarray  # [F]
    true_db: dict[str, np.ndarray]  # [F]; a phone whose response is unknown is left out
    estimated_db: dict[str, np.ndarray]  # [utterances, F]
    convergence_db: np.ndarray | None  # [frames] RMS error of a running estimate
    frame_seconds: float

    def rms_error_db(self) -> float:
        """The error of one utterance's estimate, over all phones with a known response; NaN if there is none."""
        phones = sorted(self.true_db.keys() & self.estimated_db.keys())
        errors = [shape_of(self.estimated_db[p] - self.true_db[p]) for p in phones if len(self.estimated_db[p])]
        return float(np.sqrt(np.mean(np.concatenate(errors) ** 2))) if errors else np.nan


def shape_of(response_db: np.ndarray) -> np.ndarray:
    return response_db - response_db.mean(axis=-1, keepdims=True)


@dataclass(frozen=True)
class SystemScores:
    name: str
    path: Path
    calibrated: bool = False  # the scores are natural-log likelihood ratios
    word_accuracy: float | None = None  # a fraction
    channels: ChannelEstimates | None = None
    subset: bool = False  # the key lists only some of the trials in the file
    lower_is_alike: bool = False  # the scores are distances
    reads_labels: bool = False
    settings: dict[str, Any] | None = None  # for summary.json

    @property
    def supervised(self) -> bool:
        return self.reads_labels or self.name.endswith("-adapt")


@dataclass(frozen=True)
class CorpusInfo:
    name: str
    credit: str | None = None
    protocol: Literal["li", "cnorm", "demo-rv1"] | None = None
    prompted: bool = False
    synthetic_speech: bool = False
    simulated_channels: bool = False
    notes: list[str] = field(default_factory=list)
    bad_recordings: list[tuple[str, str, str]] = field(default_factory=list)  # utterance, part, reason

    @classmethod
    def read(cls, data_dir: Path) -> "CorpusInfo":
        """From corpus.json, and bad_recordings.tsv if there is one."""
        path, listing = data_dir / "corpus.json", data_dir / "bad_recordings.tsv"
        try:
            info = TypeAdapter(cls).validate_python(json.loads(read_text(path)))
        except json.JSONDecodeError as error:
            raise InputError(path, f"not JSON ({error.msg})", error.lineno) from None
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(path, f"{'.'.join(map(str, fault['loc'])) or 'top level'}: {fault['msg']}") from None
        if listing.exists():
            table = parse_tsv(listing, read_text(listing), ("utterance", "part", "reason"))
            info.bad_recordings.extend(zip(table["utterance"], table["part"], table["reason"], strict=True))
        return info

    @property
    def caveat(self) -> str:
        """What must go with every figure from this corpus; empty for real speech over real channels."""
        facts = ["synthetic speech"] * self.synthetic_speech + ["simulated channels"] * self.simulated_channels
        return f"{' and '.join(facts).capitalize()}: real calls may give other figures." if facts else ""
