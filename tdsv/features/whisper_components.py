"""Whisper's layers, made fit to compare voices with: levelled, tamed and cut down to their principal components."""

from collections.abc import Iterable

import numpy as np

from tdsv.features.whisper import Whisper
from tdsv.grouping import subsample
from tdsv.methods import setting

_LEVEL = 0.05  # RMS, since the encoder hears how loud a recording is
_MOST_RECORDINGS, _MOST_SAMPLES = 300, 40_000
_CLIP = 4.0  # deviations: a few frames of the later layers are 20 times the usual length


class WhisperComponents(Whisper, name="whisper-components"):
    layers: tuple[int, ...] = setting("layers", default=(1, 2, 3))
    components: int = setting("components", default=256)

    positive = ("components",)

    def fit(self, training: Iterable[np.ndarray]) -> None:
        recordings = subsample([samples[:_MOST_SAMPLES] for samples in training], _MOST_RECORDINGS)
        frames = np.concatenate([self._layers(samples) for samples in recordings if len(samples) > 3 * self.step])
        low, middle, high = np.quantile(frames[::4], [0.16, 0.5, 0.84], axis=0).astype(np.float32)
        self.state = {"middle": middle, "deviation": (high - low) / 2 + 1e-3}
        frames = self._tamed(frames)
        frames -= frames.mean(axis=0)
        directions = np.linalg.eigh(frames.T @ frames)[1][:, ::-1][:, : self.components]
        self.state["directions"] = directions.astype(np.float16, order="C")

    def compute(self, samples: np.ndarray) -> np.ndarray:
        return self._tamed(self._layers(samples)) @ self.state["directions"].astype(np.float32)

    def _layers(self, samples: np.ndarray) -> np.ndarray:
        return super().compute((samples * (_LEVEL / (samples.std() + 1e-9))).astype(np.float32))

    def _tamed(self, frames: np.ndarray) -> np.ndarray:
        """Each layer of each frame is brought to one length."""
        standard = ((frames - self.state["middle"]) / self.state["deviation"]).clip(-_CLIP, _CLIP)
        by_layer = standard.reshape(len(frames), len(self.layers), -1)
        return (by_layer / np.sqrt(np.square(by_layer).mean(axis=2, keepdims=True) + 1e-9)).reshape(frames.shape)
