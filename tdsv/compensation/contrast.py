"""Giving back the contrast between sounds that noise, echo or a dead band has taken from each band."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from tdsv.compensation.base import Compensation, Take
from tdsv.kernel import kernel
from tdsv.methods import setting


class BandContrast(Compensation, name="band-contrast"):
    """Mean subtraction, and then each band's missing share of the training speakers' own rise and fall.

    A masked band is flat whoever speaks, which makes two voices on one bad line look alike. Afterwards it holds the
    usual voice, and so no evidence. It needs cepstra whose first column is the true c0.
    """

    smoothing: int = setting("smoothing", default=4)  # frames on each side

    def fit(self, training: Iterable[Take]) -> None:
        """Learn the mean of each state."""
        sums, counts = np.zeros(()), np.zeros(())
        for take in training:
            states = np.arange(len(take.alignment.decoder.models.stay))
            member = (states[:, None] == take.alignment.states).astype(np.float32)
            sums = sums + member @ (take.features - take.speech.mean(axis=0))
            counts = counts + member.sum(axis=1, keepdims=True)
        self.state["means"] = (sums / (counts + 1)).astype(np.float32)

    @cached_property
    def _transforms(self) -> tuple[np.ndarray, np.ndarray]:
        """From cepstra to as many bands, and back."""
        size = self.state["means"].shape[1]
        cosines = np.cos(np.outer(np.arange(size) + 0.5, np.arange(size)) * np.pi / size)
        return np.linalg.inv(cosines).astype(np.float32), cosines.astype(np.float32)

    def apply(self, take: Take) -> Take:
        to_bands, to_cepstra = self._transforms
        average = take.alignment.speech / np.float32(np.count_nonzero(take.alignment.speech))
        bias = average @ take.features
        usual = _smoothed(self.state["means"][take.alignment.states] @ to_bands, self.smoothing)
        usual -= average @ usual
        bands = (take.features - bias) @ to_bands
        contrast = (average @ (bands * usual)) / (average @ (usual * usual) + 1e-6)
        return take.with_features((bands + (1 - contrast) * usual) @ to_cepstra, bias=bias, contrast=contrast)


@kernel
def _smoothed(frames: np.ndarray, reach: int) -> np.ndarray:
    out = np.zeros_like(frames)
    for t in range(len(frames)):
        for near in range(t - reach, t + reach + 1):
            row = frames[min(max(near, 0), len(frames) - 1)]
            for band in range(len(row)):
                out[t, band] += row[band]
    return out / np.float32(2 * reach + 1)
