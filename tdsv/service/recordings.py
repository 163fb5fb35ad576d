"""A caller's recording: reading it, finding its speech, and how clean it is."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.decode import read_audio, to_telephone_rate
from tdsv.errors import InputError, TdsvError, Unscorable
from tdsv.features.base import clipped_share

MAX_SECONDS = 60
BLOCK = RATE // 50
_SPEECH_WITHIN_DB = 35.0
_MARGIN_BLOCKS = 10
_DIGITAL_SILENCE_DB = -110.0

Audio = str | os.PathLike[str] | np.ndarray


@dataclass(frozen=True)
class Recording:
    samples: np.ndarray  # without the silence before and after
    snr_db: float
    clipped: float  # the share of the samples

    @classmethod
    def of(cls, audio: Audio, rate: int | None) -> "Recording":
        if isinstance(audio, np.ndarray) and rate is None:
            raise TdsvError("give the sample rate of an array, as in rate=8000")
        try:
            if isinstance(audio, np.ndarray):
                samples = to_telephone_rate(audio, int(rate or 0), MAX_SECONDS)
            else:
                samples = read_audio(Path(audio), MAX_SECONDS)
        except TdsvError as error:
            raise Unscorable(str(error) if isinstance(error, InputError) else f"unusable audio: {error}") from None
        if len(samples) < 10 * BLOCK:
            raise Unscorable(f"too short: {len(samples) / RATE:.2f} s")
        levels = block_levels(samples)
        if not len(sounding := np.flatnonzero(levels > _DIGITAL_SILENCE_DB)):
            raise Unscorable("digital silence")
        loud = np.flatnonzero(levels > levels.max() - _SPEECH_WITHIN_DB)
        first, last = max(loud[0] - _MARGIN_BLOCKS, sounding[0]), min(loud[-1] + _MARGIN_BLOCKS, sounding[-1])
        samples, levels = samples[first * BLOCK : (last + 1) * BLOCK], levels[first : last + 1]
        floor, speech = noise_and_speech_db(levels)
        return cls(samples, speech - floor, clipped_share(samples, samples.min(), samples.max()))


def block_levels(samples: np.ndarray) -> np.ndarray:
    """Decibels under full scale of each whole 20 ms."""
    return 10 * np.log10(samples[: len(samples) // BLOCK * BLOCK].reshape(-1, BLOCK).var(axis=1) + 1e-12)


def noise_and_speech_db(levels: np.ndarray) -> tuple[float, float]:
    """The speech level is that of the loudest third of a second, which neither a click nor a long pause moves."""
    ranked = np.sort(levels)
    return float(ranked[len(ranked) // 20]), float(ranked[-min(len(ranked), 16) :].mean())
