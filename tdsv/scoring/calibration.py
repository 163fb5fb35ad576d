"""What every calibration offers, and the trials that one is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Protocol

import numpy as np

from tdsv.compensation import Take
from tdsv.errors import TdsvError
from tdsv.features import FrontEnd
from tdsv.features.recording import Recording
from tdsv.methods import Arrays, Method

_FEWEST_ERRORS = 5  # a false-accept rate expected fewer times than this in calibration is a guess


class Found(Protocol):
    """A phrase as it was found in a recording."""

    @property
    def recording(self) -> Recording: ...

    @property
    def spans(self) -> np.ndarray | None:
        """[n, 2]: the samples of the recording that make the phrase; none if there was no search."""

    @property
    def phrase(self) -> Recording: ...

    @property
    def front_end(self) -> FrontEnd:
        """That of the phone models."""

    @property
    def observations(self) -> Take:
        """What the phone models see, aligned to the claim."""


@dataclass(frozen=True)
class Trials:
    """Among speakers whom the system has not learnt from, one a row."""

    scores: np.ndarray  # [trials, parts]
    novelty: np.ndarray
    enrolled: np.ndarray  # [trials, n] the conditions that the calibration measured
    test: np.ndarray
    is_target: np.ndarray
    speakers: np.ndarray  # [trials, 2] a number for the claimed speaker, and for the test's
    recording: np.ndarray  # a number for the test's, which its copies share
    same_gender: np.ndarray  # false where that is not known
    states: np.ndarray  # in the claim's distinct words
    line: np.ndarray  # a number for the simulated line; 0 for recordings as they were given

    @classmethod
    def joined(cls, pieces: Sequence["Trials"]) -> "Trials":
        return cls(*(np.concatenate([getattr(piece, field.name) for piece in pieces]) for field in fields(cls)))

    def to_arrays(self) -> Arrays:
        return dict(vars(self))

    def __getitem__(self, rows: np.ndarray) -> "Trials":
        return Trials(**{name: column[rows] for name, column in vars(self).items()})


class Calibration(Method):
    """Fuses a system's parts into the log odds that the voice is right, and sets thresholds on those."""

    def measure(self, found: Found) -> np.ndarray:
        """The condition of one recording. A voiceprint keeps the mean of its takes'."""
        raise NotImplementedError

    def margin(self, language: str) -> float:
        """What a phrase in that language adds to every threshold."""
        return 0.0

    def stacked(self, enrolled: Sequence[np.ndarray]) -> np.ndarray:
        """The conditions of several voiceprints, one a row."""
        return np.array(enrolled)

    def log_odds(self, scores: np.ndarray, novelty: float, enrolled: np.ndarray, test: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def is_familiar(self, enrolled: np.ndarray, test: np.ndarray) -> bool:
        """Whether calibration met such a pair of conditions. Beyond those, no rate is promised."""
        raise NotImplementedError

    @property
    def least_states(self) -> int:
        """In the distinct words of the shortest phrase for which the rates hold."""
        raise NotImplementedError

    @property
    def attempts(self) -> int:
        """The distinct pairs of an enrolled speaker and an impostor's recording that it was fitted on."""
        return int(self.state["encounters"][0])

    @property
    def lowest_rate(self) -> float:
        return _FEWEST_ERRORS / self.attempts

    def threshold(self, false_accept_rate: float) -> float:
        lowest = self.lowest_rate
        if not lowest <= false_accept_rate <= 0.5:
            raise TdsvError(
                f"a false-accept rate of {100 * false_accept_rate:g}% is not supported: this model's "
                f"{self.attempts:,} distinct impostor attempts support {100 * lowest:.2g}% to 50%; "
                "calibrate it on more calls with `tdsv calibrate`",
                code="unsupported_rate",
            )
        return self._threshold(false_accept_rate)

    def _threshold(self, false_accept_rate: float) -> float:
        raise NotImplementedError
