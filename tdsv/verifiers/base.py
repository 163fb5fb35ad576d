"""What every verifier offers."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from tdsv.compensation import Take
from tdsv.errors import TdsvError
from tdsv.examples import Example
from tdsv.methods import Arrays, Method, Words
from tdsv.scoring.comparison import Comparison

T = TypeVar("T")


class Verifier(Method):
    """A probe holds the work that depends only on an utterance; a model is enrolled from probes.

    A panel holds the work that depends only on some models, so that a trial repeats neither.
    """

    def fit(self, training: Sequence[Example[Take]]) -> None:
        """Learn from other speakers, into `state`."""

    def prepare(self, take: Take) -> Arrays:
        """The probe of one utterance, whether it is for enrolment or a test."""
        raise NotImplementedError

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        """The model of one speaker's takes, which is stored in the voiceprint."""
        raise NotImplementedError

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        raise TdsvError(f"the {self.name} verifier cannot adapt")

    def as_probe(self, model: Arrays, words: Words) -> Arrays | None:
        """The model as if it were a test of `words`, if the verifier can compare two enrolments."""
        return None

    def place(self, model: Arrays) -> np.ndarray:
        """A short vector that points the same way for voices of one kind, whatever they say; empty if it has none."""
        return np.zeros(0)

    def directions(self, models: Sequence[Arrays], words: Words) -> np.ndarray | None:
        """A unit row for each model or probe of `words`, if products of such rows rank voices much as scores do."""
        return None

    def panel(self, models: Sequence[Arrays]) -> Any:
        return models

    def score(self, panel: Any, rows: np.ndarray, probe: Arrays) -> np.ndarray:
        """The scores of the panel's `rows`: higher is more alike, and NaN where a model cannot judge the probe."""
        raise NotImplementedError

    def compare(self, panel: Any, rows: np.ndarray, probe: Arrays) -> Comparison:
        """The scores, with whatever else the verifier knows of each trial."""
        return Comparison(self.score(panel, rows, probe))


def enough_speakers(training_speakers: int) -> float:
    """How many must have said a word for it to be known, and not novel."""
    return min(max(training_speakers / 2, 2), 20)


class PerClaim(Generic[T]):
    """A panel for verifiers that shape each model to the claim: done when first needed, kept while the claim lasts."""

    def __init__(self, models: Sequence[Arrays]) -> None:
        self._models = models
        self._latest: tuple[Hashable, dict[int, T]] = None, {}  # one value, so that threads cannot mix two claims

    def get(self, rows: np.ndarray, claim: Hashable, shape: Callable[[list[Arrays]], Iterable[T]]) -> list[T]:
        latest, shaped = self._latest
        if claim != latest:
            shaped = {}
            self._latest = claim, shaped
        wanted = rows.tolist()
        missing = [row for row in wanted if row not in shaped]
        for first in range(0, len(missing), 256):
            batch = missing[first : first + 256]
            shaped.update(zip(batch, shape([self._models[row] for row in batch]), strict=True))
        return [shaped[row] for row in wanted]
