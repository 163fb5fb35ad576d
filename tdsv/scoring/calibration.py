"""Calibration that knows how hard a trial is: a middling score says more through noise than on a clean line."""

from collections.abc import Sequence

import numpy as np

from tdsv.compensation import Take
from tdsv.errors import TdsvError
from tdsv.examples import Example
from tdsv.features import Cepstra, FrontEnd
from tdsv.grouping import subsample
from tdsv.methods import Method, setting
from tdsv.scoring.logistic import fit_logistic, log_likelihood_ratio

_FEWEST_ERRORS = 5  # a false-accept rate expected fewer times than this in calibration is a guess
_FEWEST_TARGETS = 100  # with fewer, the conditions' weights would be fitted to chance


class Calibration(Method, name="condition-logistic"):
    """Fuses a system's parts into a log-likelihood ratio. A trial's conditions are its enrolment's plus its test's."""

    loud_frames: int = setting("loud_frames", default=30)

    def learn_usual(self, front_end: FrontEnd, training: Sequence[Example[Take]]) -> None:
        real = subsample([example for example in training if not example.simulated], 500)
        spectra = (example.load().speech.mean(axis=0)[1:] for example in real)
        self.state["usual"] = np.mean(list(spectra), axis=0) if isinstance(front_end, Cepstra) else np.zeros(0)

    def conditions(self, take: Take) -> np.ndarray:
        """From cepstra with the log power first: how far speech stands above the noise, and how odd the channel is."""
        speech, power, usual = take.speech, np.sort(take.features[:, 0]), self.state["usual"]
        if not len(usual) or not len(speech):
            return np.zeros(2)
        rise = np.sort(speech[:, 0])[-self.loud_frames :].mean() - power[len(power) // 10]
        return np.array([rise, np.linalg.norm(speech.mean(axis=0)[1:] - usual)], float)

    def fitted(
        self, scores: np.ndarray, conditions: np.ndarray, is_target: np.ndarray, encounters: np.ndarray
    ) -> "Calibration":
        limits = np.zeros((2, conditions.shape[1]))
        if is_target.sum() >= _FEWEST_TARGETS:
            limits = np.quantile(conditions, [0.01, 0.99], axis=0)
        for candidate in (limits, 0 * limits):
            design = _design(scores, conditions, candidate)
            coefficients = fit_logistic(design, is_target)
            if _rises_everywhere(coefficients, candidate, scores.shape[1]):
                impostors = np.sort(log_likelihood_ratio(design[~is_target], coefficients))[::-1]
                fitted = self.untrained()
                fitted.state = {
                    "usual": self.state["usual"],
                    "coefficients": coefficients,
                    "limits": candidate,
                    "impostors": impostors.astype(np.float32),
                    "encounters": encounters.sum(keepdims=True),
                }
                return fitted
        raise TdsvError("the calibration's impostors score no lower than its true speakers; check its speaker labels")

    @property
    def attempts(self) -> int:
        """The distinct pairs of an enrolled speaker and an impostor's recording that it was fitted on."""
        return int(self.state["encounters"][0])

    def log_odds(self, scores: np.ndarray, conditions: np.ndarray) -> np.ndarray:
        return log_likelihood_ratio(_design(scores, conditions, self.state["limits"]), self.state["coefficients"])

    def threshold(self, false_accept_rate: float) -> float:
        """The score that this share of the calibration's impostors reached."""
        if not (lowest := _FEWEST_ERRORS / self.attempts) <= false_accept_rate <= 0.5:
            raise TdsvError(
                f"a false-accept rate of {100 * false_accept_rate:g}% is not supported: this model's "
                f"{self.attempts:,} distinct impostor attempts support {100 * lowest:.2g}% to 50%; "
                "calibrate it on more calls with `tdsv calibrate`",
                code="unsupported_rate",
            )
        impostors = self.state["impostors"]
        return float(impostors[int(false_accept_rate * len(impostors)) - 1])


def _design(scores: np.ndarray, conditions: np.ndarray, limits: np.ndarray) -> np.ndarray:
    known = conditions.clip(*limits)
    return np.hstack([scores, known, known * scores.mean(axis=1, keepdims=True)])


def _rises_everywhere(coefficients: np.ndarray, limits: np.ndarray, parts: int) -> bool:
    """Whether a better match gives a higher ratio under every condition."""
    return bool(coefficients[:parts].sum() + (limits * coefficients[-1 - limits.shape[1] : -1]).min(axis=0).sum() > 0)
