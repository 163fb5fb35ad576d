"""What every front end offers."""

from collections.abc import Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np

from tdsv.audio import RATE
from tdsv.errors import TdsvError, Unscorable
from tdsv.features.frames import with_deltas
from tdsv.methods import Method, Upgrade, added, setting

_SMALLEST_STEP = 1 / 32768


class FrontEnd(Method):
    """Frame t is centred on the middle of step t, so that one alignment serves front ends of any step."""

    step_ms: int = setting("step_ms", default=10)
    most_clipped: float = setting("most_clipped", default=0.15)  # the share of samples past which nothing is judged

    positive: ClassVar[tuple[str, ...]] = ("step_ms",)
    upgrades: ClassVar[tuple[Upgrade, ...]] = (added(most_clipped=0.15),)

    def fit(self, training: Iterable[np.ndarray]) -> None:
        """Learn whatever `compute` needs from the training recordings' samples, into `state`."""

    @cached_property
    def key(self) -> str:
        """The same for front ends that give the same features."""
        return repr(self)

    def extract(self, samples: np.ndarray) -> np.ndarray:
        """Features [frames, dimensions] in float32, as they are stored."""
        if len(samples) < 3 * self.step:
            raise Unscorable(f"too short: {len(samples)} samples", code="too_short")
        low, high = samples.min(), samples.max()
        if high - low < _SMALLEST_STEP:
            raise Unscorable("digital silence", code="no_speech")
        if (clipped := clipped_share(samples, low, high)) > self.most_clipped:
            raise Unscorable(f"clipped: {clipped:.0%} of the samples are at the limit", code="clipped")
        return self.compute(np.ascontiguousarray(samples, np.float32))

    def compute(self, samples: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def observe(self, features: np.ndarray) -> np.ndarray:
        """Stored features as a speaker-independent HMM models them, before any speech has been located."""
        return features - features.mean(axis=0)

    @property
    def statics(self) -> int | None:
        """How many of the observations' first columns a channel shifts, if the rest are slopes."""
        return None

    @property
    def step(self) -> int:
        return samples_in(self.step_ms)


class KaldiFeatures(FrontEnd, name="kaldi"):
    """Cepstra made elsewhere: stage 1 copies them from `scp`, where {set} stands for train, enroll and so on."""

    scp: str = setting("scp")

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
