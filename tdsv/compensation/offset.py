"""Huang and Rao's additive term, put on the Olano observations in place of the powers."""

import numpy as np

from tdsv.compensation.base import Compensation, Take
from tdsv.compensation.spectral import levels_db, speech_shares
from tdsv.features.filterbank import olano
from tdsv.methods import setting

_LEAST_OBSERVATION = 0.01


class ObservationOffset(Compensation, name="ml-offset"):
    """The most likely offset, by EM. Observations have no level, so it moves loud frames too, as a channel does.

    The settings are those of `ml`.
    """

    passes: int = setting("passes", default=4)
    quiet_share: float = setting("quiet_share", default=0.1)
    noise_margin_db: float = setting("noise_margin_db", default=7.0)
    acoustic_scale: float = setting("acoustic_scale", default=0.3)

    positive = ("passes", "acoustic_scale")

    def apply(self, take: Take) -> Take:
        observations, offset = olano(take.features), np.zeros(take.features.shape[1])
        above_noise_db = levels_db(take.features / np.quantile(take.features, self.quiet_share, axis=0))
        trust = self.acoustic_scale * speech_shares(above_noise_db, self.noise_margin_db)
        for _ in range(self.passes):
            _, expected = take.alignment.decoder.expected(observations + offset, trust)
            offset = np.average(expected - observations, axis=0, weights=trust)
        shapes = np.maximum(observations + offset, _LEAST_OBSERVATION) ** 4
        levels = take.features.sum(axis=1, keepdims=True) / shapes.sum(axis=1, keepdims=True)
        return take.with_features(shapes * levels, offset=offset)
