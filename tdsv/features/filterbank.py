"""Filterbank front ends: filter powers for Olano observations, and mel or linear cepstra."""

from functools import cached_property
from typing import Literal

import numpy as np

from tdsv.audio import RATE
from tdsv.features.base import FrontEnd, samples_in
from tdsv.features.frames import padded, with_deltas
from tdsv.features.spectrum import power_spectra

_LOUD_WITHIN_DB = 25.0


class Filterbank(FrontEnd):
    window_ms: int = 25
    filters: int = 24
    scale: Literal["mel", "linear"] = "mel"
    low_hz: float = 100.0
    high_hz: float = 3800.0
    pre_emphasis: float = 0.97
    floor_db: float = -70.0  # under the utterance's mean power, so that the recording level does not matter

    @cached_property
    def edges_hz(self) -> np.ndarray:
        """Filter i rises from edge i, peaks at edge i + 1 and falls to edge i + 2."""
        if self.scale == "linear":
            return np.linspace(self.low_hz, self.high_hz, self.filters + 2)
        return np.geomspace(700 + self.low_hz, 700 + self.high_hz, self.filters + 2) - 700

    @cached_property
    def _window(self) -> np.ndarray:
        return np.hamming(samples_in(self.window_ms)).astype(np.float32)

    @cached_property
    def _weights(self) -> np.ndarray:
        bins = np.fft.rfftfreq(1 << (len(self._window) - 1).bit_length(), 1 / RATE)
        return np.float32([np.interp(bins, self.edges_hz[i : i + 3], [0, 1, 0]) for i in range(self.filters)])

    def powers(self, samples: np.ndarray) -> np.ndarray:
        """[filters, frames], scaled to a mean of 1."""
        signal = padded(samples, len(self._window), self.step, self.pre_emphasis)
        powers = self._weights @ power_spectra(signal, self._window, self.step, len(samples) // self.step)
        powers *= powers.size / (powers.sum() + np.float32(1e-30))
        powers += 10 ** (self.floor_db / 10)
        return powers


class FilterPowers(Filterbank, name="filter-powers"):
    """The front end of Huang and Rao. The powers are stored, since compensation acts on them."""

    step_ms: int = 20
    window_ms: int = 32
    filters: int = 14

    def compute(self, samples: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.powers(samples).T)

    def observe(self, features: np.ndarray) -> np.ndarray:
        return olano(features)


class Cepstra(Filterbank, name="cepstra"):
    """Cepstra of the log filter powers, then their deltas. Column 0 is instead the log of the frame's power."""

    cepstra: int = 13
    deltas: int = 2

    @cached_property
    def _cosines(self) -> np.ndarray:
        phase = np.outer(np.arange(self.filters) + 0.5, np.arange(self.cepstra)) * np.pi / self.filters
        return np.float32(np.cos(phase) * np.sqrt(2 / self.filters))

    def compute(self, samples: np.ndarray) -> np.ndarray:
        powers = self.powers(samples)
        total = powers.sum(axis=0)
        statics = np.log(powers, out=powers).T @ self._cosines
        statics[:, 0] = np.log(total / total.max())
        return with_deltas(statics, self.deltas)

    def observe(self, features: np.ndarray) -> np.ndarray:
        """Subtract the mean of the loud frames alone, which any amount of silence leaves the same."""
        loud = (features[:, 0] > -_LOUD_WITHIN_DB * np.log(10) / 10).astype(np.float32)
        mean = loud @ features / loud.sum()
        mean[self.cepstra :] = 0
        return features - mean


def olano(powers: np.ndarray) -> np.ndarray:
    """Huang and Rao's Eq. 1: each frame of filter powers as a unit vector."""
    roots = np.sqrt(powers)
    return np.sqrt(roots / roots.sum(axis=-1, keepdims=True))
