"""What every front end offers."""

import numpy as np

from tdsv.audio import RATE
from tdsv.errors import TdsvError, Unscorable
from tdsv.methods import Method

_SILENT_PEAK = 1 / 32768


class FrontEnd(Method):
    """Frames are centred on multiples of the step, so front ends with one step can share an alignment."""

    step_ms: int = 10

    def extract(self, samples: np.ndarray) -> np.ndarray:
        """Features [frames, dimensions] in float32, as they are stored."""
        if len(samples) < 3 * self.step:
            raise Unscorable(f"too short: {len(samples)} samples")
        if samples.max() - samples.min() < _SILENT_PEAK:
            raise Unscorable("digital silence")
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
    """Cepstra made elsewhere: stage 1 takes them from each data directory's feats.scp."""

    def compute(self, samples: np.ndarray) -> np.ndarray:
        raise TdsvError("this system's features were made outside tdsv, so it cannot start from audio")


def samples_in(milliseconds: int) -> int:
    return milliseconds * RATE // 1000
