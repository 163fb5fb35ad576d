"""Blind deconvolution of filter powers, and which frames of them can show a channel."""

from collections.abc import Iterable

import numpy as np

from tdsv.compensation.base import Compensation, Take


class BlindDeconvolution(Compensation, name="blind"):
    """Divide by the utterance's long-term average spectrum, then restore the training average."""

    def fit(self, training: Iterable[Take]) -> None:
        self.state["spectrum"] = np.mean([_log_spectrum(take.features) for take in training], axis=0)

    def log_channel(self, powers: np.ndarray) -> np.ndarray:
        return self.state["spectrum"] - _log_spectrum(powers)

    def apply(self, take: Take) -> Take:
        channel = np.exp(self.log_channel(take.features))
        return take.with_features(take.features * channel, channel=channel)


def levels_db(powers: np.ndarray) -> np.ndarray:
    """The mean of each frame's filters in decibels. A channel moves every frame's by the same amount."""
    return 10 * np.log10(powers, dtype=np.float64).mean(axis=-1)


def speech_shares(above_noise_db: np.ndarray, margin_db: float) -> np.ndarray:
    """How far each frame counts as speech: not at all at the noise's level, and by half `margin_db` above it.

    Noise that joins a call after the handset has not passed through it, so its colour says nothing of the channel.
    """
    return 1 / (1 + 10 ** ((margin_db - above_noise_db) / 5))


def _log_spectrum(powers: np.ndarray) -> np.ndarray:
    spectrum = np.log(powers.mean(axis=0, dtype=np.float64))
    return spectrum - spectrum.mean()
