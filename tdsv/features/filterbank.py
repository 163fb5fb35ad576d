"""Filterbank front ends: filter powers for Olano observations, and mel or linear cepstra."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np

from tdsv.audio import RATE
from tdsv.features.base import FrontEnd, samples_in
from tdsv.features.frames import padded, with_deltas
from tdsv.features.spectra import fft_size, power_spectra
from tdsv.kernel import kernel
from tdsv.methods import added, setting


class Filterbank(FrontEnd):
    window_ms: int = setting("window_ms", default=25)
    filters: int = setting("filters", default=24)
    scale: Literal["mel", "linear"] = setting("scale", default="mel")
    low_hz: float = setting("low_hz", default=100.0)
    high_hz: float = setting("high_hz", default=3800.0)
    pre_emphasis: float = setting("pre_emphasis", default=0.97)

    positive = ("step_ms", "window_ms", "filters")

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
        bins = np.fft.rfftfreq(fft_size(len(self._window)), 1 / RATE)
        return np.array([np.interp(bins, self.edges_hz[i : i + 3], [0, 1, 0]) for i in range(self.filters)], np.float32)

    def spectra(self, samples: np.ndarray) -> np.ndarray:
        """Powers [bins, frames]."""
        signal = padded(samples, len(self._window), self.step, self.pre_emphasis)
        return power_spectra(signal, self._window, self.step, len(samples) // self.step)

    def powers(self, samples: np.ndarray) -> np.ndarray:
        """[filters, frames]."""
        return _filtered(self.spectra(samples), self._weights)


class FilterPowers(Filterbank, name="filter-powers"):
    """The front end of Huang and Rao. The powers are stored, since compensation acts on them.

    No frame depends on audio after its own window.
    """

    step_ms: int = setting("step_ms", default=20)
    window_ms: int = setting("window_ms", default=32)
    filters: int = setting("filters", default=14)
    low_hz: float = setting("low_hz", default=200.0)
    high_hz: float = setting("high_hz", default=3600.0)
    pre_emphasis: float = setting("pre_emphasis", default=0.0)
    least_power: float = setting("least_power", default=1e-10)  # under the rounding noise of 16-bit samples

    upgrades = (added(most_clipped=0.15, least_power=1e-10),)

    def compute(self, samples: np.ndarray) -> np.ndarray:
        return np.add(self.powers(samples).T, self.least_power, order="C")

    def observe(self, features: np.ndarray) -> np.ndarray:
        return olano(features)

    def gain_db(self, response_db: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """What a channel, given as decibels at frequencies in hertz, does to each filter's power."""
        bins = np.linspace(0, RATE / 2, self._weights.shape[1])
        return 10 * np.log10(self._weights @ 10 ** (response_db(bins) / 10) / self._weights.sum(axis=1))


class Cepstra(Filterbank, name="cepstra"):
    """Cepstra of the log filter powers. Column 0 is 0 in the loudest frame."""

    cepstra: int = setting("cepstra", default=13)
    # This many times the quietest frames' spectrum is taken off.
    noise_subtraction: float = setting("noise_subtraction", default=0.0)
    # Under each filter's own mean power, so that the channel does not matter.
    band_floor_db: float = setting("band_floor_db", default=-200.0)
    # Under the utterance's mean power, so that the recording level does not matter.
    floor_db: float = setting("floor_db", default=-70.0)
    quiet_share: float = setting("quiet_share", default=0.1)  # of the frames, from which the noise is estimated
    least_gain: float = setting("least_gain", default=0.1)  # what subtraction leaves, so that noise does not flicker
    loud_within_db: float = setting("loud_within_db", default=25.0)  # the frames whose mean `observe` takes off
    # Divide each FFT bin by its mean, which undoes filters that are too steep or narrow for mean subtraction.
    equalise: bool = setting("equalise", default=False)
    log_power: bool = setting("log_power", default=True)  # in column 0, in place of c0

    upgrades = (
        added(most_clipped=0.15, quiet_share=0.1, least_gain=0.1, loud_within_db=25.0, equalise=False, log_power=True),
    )

    def powers(self, samples: np.ndarray) -> np.ndarray:
        if not self.equalise:
            return super().powers(samples)
        spectra = self.spectra(samples)
        return _filtered(spectra, self._weights * _equalising_gains(spectra))

    @cached_property
    def _cosines(self) -> np.ndarray:
        phase = np.outer(np.arange(self.filters) + 0.5, np.arange(self.cepstra)) * np.pi / self.filters
        return (np.cos(phase) * np.sqrt(2 / self.filters)).astype(np.float32)

    def compute(self, samples: np.ndarray) -> np.ndarray:
        powers = self.powers(samples)
        if self.noise_subtraction:
            noise = _mean_of_quietest(powers, int(powers.shape[1] * self.quiet_share) + 1)
            _subtract_noise(powers, noise * self.noise_subtraction, self.least_gain)
        _add_floors(powers, 10 ** (self.band_floor_db / 10), 10 ** (self.floor_db / 10))
        total = _totals(powers)
        statics = np.log(powers, out=powers).T @ self._cosines
        statics[:, 0] = np.log(total / total.max()) if self.log_power else statics[:, 0] - statics[:, 0].max()
        return statics

    @property
    def statics(self) -> int:
        return self.cepstra

    def observe(self, features: np.ndarray) -> np.ndarray:
        """Less the mean of the loud frames, which any amount of silence leaves the same; with two orders of deltas."""
        level = features[:, 0] if self.log_power else features[:, 0] / np.sqrt(2 * self.filters)
        loud = (level > -self.loud_within_db * np.log(10) / 10).astype(np.float32)
        return with_deltas(features - loud @ features / loud.sum(), 2)


@kernel
def _filtered(spectra: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights @ spectra`, where most weights are zero."""
    out = np.zeros((len(weights), spectra.shape[1]), np.float32)
    for i in range(len(weights)):
        for k in range(len(spectra)):
            weight = weights[i, k]
            if weight:
                for t in range(spectra.shape[1]):
                    out[i, t] += weight * spectra[k, t]
    return out


@kernel
def _equalising_gains(spectra: np.ndarray) -> np.ndarray:
    """For each bin, the power gain that brings its mean amplitude to 1."""
    amplitudes = np.empty(len(spectra), np.float32)
    for k in range(len(spectra)):
        total = np.float32(0)
        for t in range(spectra.shape[1]):
            total += np.sqrt(spectra[k, t])
        amplitudes[k] = total / spectra.shape[1]
    return np.float32(1) / np.square(amplitudes + np.float32(1e-4 * amplitudes.max() + 1e-12))


@kernel
def _totals(powers: np.ndarray) -> np.ndarray:
    """Of each frame."""
    totals = np.zeros(powers.shape[1], np.float32)
    for i in range(len(powers)):
        for t in range(len(totals)):
            totals[t] += powers[i, t]
    return totals


def _mean_of_quietest(powers: np.ndarray, count: int) -> np.ndarray:
    quiet = _totals(powers).argsort()[:count]
    return powers.take(quiet, axis=1).sum(axis=1) / len(quiet)


@kernel
def _add_floors(powers: np.ndarray, band_share: float, share: float) -> None:
    """In place: a share of each filter's own mean, and a share of the mean of all."""
    means = np.empty(len(powers))
    for i in range(len(powers)):
        means[i] = powers[i].mean()
    common = means.mean() * share + 1e-30
    for i in range(len(powers)):
        floor = np.float32(means[i] * band_share + common)
        for t in range(powers.shape[1]):
            powers[i, t] += floor


@kernel
def _subtract_noise(powers: np.ndarray, noise: np.ndarray, least_gain: float) -> None:
    """In place. The gain follows three frames' mean."""
    frames = powers.shape[1]
    row = np.empty(frames + 2, np.float32)
    for i in range(len(powers)):
        for t in range(frames):
            row[t + 1] = powers[i, t]
        row[0], row[-1] = row[1], row[-2]
        for t in range(frames):
            nearby = (row[t] + row[t + 1] + row[t + 2]) * np.float32(1 / 3) + np.float32(1e-30)
            powers[i, t] *= max(np.float32(1) - noise[i] / nearby, np.float32(least_gain))


def olano(powers: np.ndarray) -> np.ndarray:
    """Huang and Rao's Eq. 1: each frame of filter powers as a unit vector."""
    roots = np.sqrt(powers)
    return np.sqrt(roots / roots.sum(axis=-1, keepdims=True))
