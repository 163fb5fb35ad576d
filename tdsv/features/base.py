"""What every front end offers."""

from typing import ClassVar

import numpy as np

from tdsv.audio import RATE
from tdsv.errors import TdsvError, Unscorable
from tdsv.features.frames import with_deltas
from tdsv.methods import Method

_SMALLEST_STEP = 1 / 32768
_MOST_CLIPPED = 0.15


class FrontEnd(Method):
    """Frames are centred on multiples of the step, so front ends with one step can share an alignment."""

    step_ms: int = 10

    positive: ClassVar[tuple[str, ...]] = ("step_ms",)

    def extract(self, samples: np.ndarray) -> np.ndarray:
        """Features [frames, dimensions] in float32, as they are stored."""
        if len(samples) < 3 * self.step:
            raise Unscorable(f"too short: {len(samples)} samples")
        low, high = samples.min(), samples.max()
        if high - low < _SMALLEST_STEP:
            raise Unscorable("digital silence")
        if (clipped := clipped_share(samples, low, high)) > _MOST_CLIPPED:
            raise Unscorable(f"clipped: {clipped:.0%} of the samples are at the limit")
        return self.compute(np.ascontiguousarray(samples, np.float32))

    def compute(self, samples: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def observe(self, features: np.ndarray) -> np.ndarray:
        """Stored features as a speaker-independent HMM models them, before any speech has been located."""
        return features - features.mean(axis=0)

    @property
    def step(self) -> int:
        return samples_in(self.step_ms)


class KaldiFeatures(FrontEnd, name="kaldi"):
    """Cepstra made elsewhere: stage 1 copies them from `scp`, where {set} stands for train, enroll and so on."""

    scp: str

    def compute(self, samples: np.ndarray) -> np.ndarray:
        raise TdsvError("this system's features were made outside tdsv, so it cannot start from audio")

    def observe(self, features: np.ndarray) -> np.ndarray:
        return with_deltas(super().observe(features), 2)


def clipped_share(samples: np.ndarray, low: float, high: float) -> float:
    """The share of samples at the recording's own extremes, whatever gain was applied after it was clipped."""
    margin = (high - low) / 200
    return float(np.count_nonzero(samples >= high - margin) + np.count_nonzero(samples <= low + margin)) / len(samples)


def samples_in(milliseconds: int) -> int:
    return milliseconds * RATE // 1000
