"""What every check offers."""

from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from tdsv.compensation import Take
from tdsv.examples import Example
from tdsv.features.recording import Recording
from tdsv.methods import Arrays, Method, setting


class Found(Protocol):
    """A phrase as it was found in a recording."""

    @property
    def phrase(self) -> Recording: ...

    @property
    def observations(self) -> Take:
        """What the phone models see, aligned to the claim."""


class Check(Method):
    """A check refuses to judge, by raising `Unscorable` from `prepare`, or gives log odds that the attempt is right.

    One that gives odds names them in `evidence`, and defines `score` as a verifier does.
    """

    evidence: ClassVar[str | None] = None
    code: ClassVar[str] = "check_failed"  # of the rejection, when its odds are the cause
    reason: ClassVar[str] = "a check failed"

    doubt_ends: float = setting("doubt_ends", default=1.0)  # above these log odds it soon stops lowering the score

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

    def score(self, panel: Any, rows: np.ndarray, probe: Arrays) -> np.ndarray:
        raise NotImplementedError

    def score_alone(self, probe: Arrays) -> float:
        """The log odds without any enrolment; infinite for a check that needs one."""
        return np.inf
