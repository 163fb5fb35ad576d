"""Compensations of cepstra, where a channel is a shift or, more generally, a linear map."""

from collections.abc import Iterable

import numpy as np

from tdsv.compensation import rst
from tdsv.compensation.base import Compensation, Take
from tdsv.methods import setting


class MeanSubtraction(Compensation, name="cms"):
    """Subtract the mean of the speech frames."""

    def apply(self, take: Take) -> Take:
        mean = take.speech.mean(axis=0)
        return take.with_features(take.features - mean, bias=mean)


class StaticRst(Compensation, name="rst-static"):
    """Match the static cepstra to the training speakers' mean and covariance for the same sounds."""

    statics: int = setting("statics", default=12)
    # The weight, against the utterance's own frames, of assuming no rotation.
    prior_frames: float = setting("prior_frames", default=50.0)

    def fit(self, training: Iterable[Take]) -> None:
        """Learn each state's mean of the frames and of their products. A state never seen gets the overall ones."""
        totals: np.ndarray = np.zeros(())
        for take in training:
            frames, alignment = take.speech[:, : self.statics], take.alignment.speech_only()
            frames = frames - frames.mean(axis=0)
            products = (frames[:, :, None] * frames[:, None]).reshape(len(frames), -1)
            member = (np.arange(len(alignment.decoder.models.stay))[:, None] == alignment.states).astype(np.float32)
            totals = totals + np.column_stack([member.sum(axis=1), member @ frames, member @ products])
        totals += totals.sum(axis=0) / totals[:, 0].sum()
        self.state["moments"] = (totals[:, 1:] / totals[:, :1]).astype(np.float32)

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
