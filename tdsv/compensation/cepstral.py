"""Compensations of cepstra, where a channel is a shift or, more generally, a linear map."""

from collections.abc import Iterable

import numpy as np

from tdsv.compensation import rst
from tdsv.compensation.base import Compensation, Take


class MeanSubtraction(Compensation, name="cms"):
    """Subtract the mean of the speech frames."""

    def apply(self, take: Take) -> Take:
        mean = take.speech.mean(axis=0)
        return take.with_features(take.features - mean, bias=mean)


class StateBias(Compensation, name="state-bias"):
    """Subtract the speech's mean distance from the training means of its states.

    Unlike the plain mean, this does not move with the words or with how long each sound is held.
    """

    def fit(self, training: Iterable[Take]) -> None:
        self.state["means"] = _state_means((take, take.speech) for take in training)

    def apply(self, take: Take) -> Take:
        bias = (take.speech - self.state["means"][take.alignment.speech_only().states]).mean(axis=0)
        return take.with_features(take.features - bias, bias=bias)


class StaticRst(Compensation, name="rst-static"):
    """Match the static cepstra to the training speakers' mean and covariance for the same sounds."""

    statics: int = 12
    prior_frames: float = 50.0  # the weight, against the utterance's own frames, of assuming no rotation

    def fit(self, training: Iterable[Take]) -> None:
        def with_products(take: Take) -> tuple[Take, np.ndarray]:
            frames = take.speech[:, : self.statics]
            frames = frames - frames.mean(axis=0)
            return take, np.hstack([frames, (frames[:, :, None] * frames[:, None]).reshape(len(frames), -1)])

        self.state["moments"] = _state_means(map(with_products, training))

    def apply(self, take: Take) -> Take:
        size, speech = self.statics, take.speech
        expected = self.state["moments"][take.alignment.speech_only().states].mean(axis=0, dtype=np.float64)
        mean = expected[:size]
        train = rst.Moments(mean, expected[size:].reshape(size, size) - np.outer(mean, mean))
        test = rst.moments(speech[:, :size])
        blended = np.average([test.covariance, train.covariance], axis=0, weights=[len(speech), self.prior_frames])
        rotation, shift = rst.transform(train, rst.Moments(test.mean, blended))
        features = take.features - speech.mean(axis=0)
        features[:, :size] = take.features[:, :size] @ rotation.T + shift
        return take.with_features(features, rotation=rotation, bias=shift)


def _state_means(utterances: Iterable[tuple[Take, np.ndarray]]) -> np.ndarray:
    """The mean in each state of values given for the speech frames. A state never seen gets the overall mean."""
    sums: np.ndarray | int = 0
    for take, values in utterances:
        states = take.alignment.speech_only().states
        member = (np.arange(len(take.alignment.decoder.models.stay))[:, None] == states).astype(np.float32)
        sums += np.column_stack([member.sum(axis=1), member @ values]).astype(np.float64)
    totals = np.asarray(sums)
    totals += totals.sum(axis=0) / totals[:, 0].sum()
    return (totals[:, 1:] / totals[:, :1]).astype(np.float32)
