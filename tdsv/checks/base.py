"""What every check offers."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from tdsv.examples import Example
from tdsv.methods import Arrays, Method, setting
from tdsv.scoring.calibration import Found
from tdsv.scoring.comparison import Comparison


class Check(Method):
    """A check refuses to judge, by raising `Unscorable` from `prepare`, or gives log odds that the attempt is right.

    One that gives odds names them in `evidence`, and defines `score` as a verifier does.
    """

    evidence: ClassVar[str | None] = None
    code: ClassVar[str] = "check_failed"  # of the rejection, when its odds are the cause
    reason: ClassVar[str] = "a check failed"

    doubt_ends: float = setting("doubt_ends", default=1.0)  # above these log odds it soon stops lowering the score
    least_odds: float = setting("least_odds", default=0.0)  # that an accept needs, however good the voice

    def fit(self, training: Sequence[Example[Found]]) -> None:
        """Learn from other speakers, into `state`."""

    def prepare(self, found: Found) -> Arrays:
        raise NotImplementedError

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        return {}

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return model

    def panel(self, models: Sequence[Arrays]) -> Any:
        return models

    def score(self, panel: Any, rows: np.ndarray, probe: Arrays, parts: Sequence[Comparison]) -> np.ndarray:
        """The log odds for the panel's `rows`, given also what the system's parts made of them."""
        raise NotImplementedError

    def score_alone(self, probe: Arrays) -> float:
        """The log odds without any enrolment; infinite for a check that needs one."""
        return np.inf
