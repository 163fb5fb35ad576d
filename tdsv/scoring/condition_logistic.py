"""The calibration that format-1 models hold. It is still applied, and no longer fitted."""

import numpy as np

from tdsv.methods import setting
from tdsv.scoring.calibration import Calibration, Found
from tdsv.scoring.logistic import log_likelihood_ratio


class ConditionLogistic(Calibration, name="condition-logistic"):
    """Logistic regression on the scores, on the sum of both sides' conditions, and on their products."""

    loud_frames: int = setting("loud_frames", default=30)
    phrase_states: int = setting("phrase_states", default=30)
    # Its thresholds were point estimates, so each is taken for this share of the rate that is asked for.
    caution: float = setting("caution", default=0.4)
    tolerance: float = setting("tolerance", default=0.25)  # of the conditions' range, by which they may exceed it

    def measure(self, found: Found) -> np.ndarray:
        """From cepstra with the log power first: how far speech stands above the noise, and how odd the channel is."""
        features, usual = found.phrase.features(found.front_end), self.state["usual"]
        speech, power = features[found.observations.alignment.speech], np.sort(features[:, 0])
        if not len(usual):
            return np.zeros(2)
        rise = np.sort(speech[:, 0])[-self.loud_frames :].mean() - power[len(power) // 10]
        return np.array([rise, np.linalg.norm(speech.mean(axis=0)[1:] - usual)], float)

    def log_odds(self, scores: np.ndarray, novelty: float, enrolled: np.ndarray, test: np.ndarray) -> np.ndarray:
        known = (enrolled + test).clip(*self.state["limits"])
        design = np.hstack([scores, known, known * scores.mean(axis=1, keepdims=True)])
        return log_likelihood_ratio(design, self.state["coefficients"])

    def is_familiar(self, enrolled: np.ndarray, test: np.ndarray) -> bool:
        """Only what both sides share can let an impostor in, so the better side counts."""
        low, high = self.state["limits"]
        if not (high > low).all():  # too few trials to learn any
            return True
        margin = self.tolerance * (high - low)
        rise, oddness = 2 * max(enrolled[0], test[0]), 2 * min(enrolled[1], test[1])
        return bool(rise >= low[0] - margin[0] and oddness <= high[1] + margin[1])

    @property
    def least_states(self) -> int:
        return self.phrase_states

    def _threshold(self, false_accept_rate: float) -> float:
        impostors = self.state["impostors"]  # highest first
        return float(impostors[max(int(self.caution * false_accept_rate * len(impostors)) - 1, 0)])
