"""Blind deconvolution of filter powers."""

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


def _log_spectrum(powers: np.ndarray) -> np.ndarray:
    spectrum = np.log(powers.mean(axis=0, dtype=np.float64))
    return spectrum - spectrum.mean()
