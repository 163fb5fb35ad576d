"""One front end, compensation and verifier in a row, with the normalisation of its scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tdsv.compensation import Compensation, Take
from tdsv.features import FrontEnd
from tdsv.methods import Arrays, Words, nest, unnest
from tdsv.scoring.cohort import Cohort
from tdsv.scoring.comparison import Comparison
from tdsv.scoring.normalisation import Norm, normalise
from tdsv.verifiers.base import Example, Verifier

_MODEL_SIDE = "cohort_moments"


@dataclass(frozen=True, eq=False)
class Part:
    front_end: FrontEnd
    compensation: Compensation
    verifier: Verifier
    norm: Norm | None = None
    top: int | None = None
    simulated: bool = False  # whether the verifier also learns from the simulated copies
    cohort_probes: int = 200  # the most cohort takes that a voiceprint is scored against
    cohort: Cohort | None = None
    weights: tuple[float, float] | None = None  # in the fusion, for known and for novel words; none if it is learnt
    relevance: float = 0.0  # cohort speakers' worth of belief that every deviation is the usual one

    def fitted(self, training: Sequence[Example[Take]], prompted: bool = False) -> "Part":
        verifier = self.verifier.untrained()
        training = [example for example in training if self.simulated or not example.simulated]
        verifier.fit(training)
        if not self.norm:
            return replace(self, verifier=verifier)
        members = Cohort.gather(verifier, training, prompted)
        cohort = Cohort(verifier, members, self.top, self.cohort_probes, self.relevance)
        return replace(self, verifier=verifier, cohort=cohort)

    def enrol(self, probes: Sequence[Arrays], words: Words) -> Arrays:
        return self._with_moments(self.verifier.enrol(probes), words)

    def adapt(self, model: Arrays, probe: Arrays, words: Words) -> Arrays:
        return self._with_moments(self.verifier.adapt(model, probe), words)

    def _with_moments(self, model: Arrays, words: Words) -> Arrays:
        return {**model, _MODEL_SIDE: self.cohort.model_side(model, words)} if self.cohort else model

    def panel(self, models: Sequence[Arrays]) -> tuple[Any, np.ndarray]:
        return self.verifier.panel(models), np.array([model[_MODEL_SIDE] for model in models if self.cohort])

    def compare(self, panel: tuple[Any, np.ndarray], rows: np.ndarray, probe: Arrays, words: Words) -> Comparison:
        comparison = self.verifier.compare(panel[0], rows, probe)
        if not self.cohort:
            return comparison
        model_side = [panel[1][rows]] if self.norm != "t" else []
        test_side = [self.cohort.test_side(probe, words)] if self.norm != "z" else []
        return replace(comparison, scores=normalise(comparison.scores, *model_side, *test_side))

    def describe(self) -> dict[str, Any]:
        return {
            "front_end": self.front_end.describe(),
            "compensation": self.compensation.describe(),
            "verifier": self.verifier.describe(),
            "norm": self.norm,
            "top": self.top,
            "simulated": self.simulated,
            "cohort_probes": self.cohort_probes,
            "weights": self.weights,
            "relevance": self.relevance,
        }

    def to_arrays(self) -> Arrays:
        return {
            **nest("front_end", self.front_end.state),
            **nest("compensation", self.compensation.state),
            **nest("verifier", self.verifier.state),
            **nest("cohort", self.cohort.arrays if self.cohort else {}),
        }

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> "Part":
        verifier = Verifier.restore(description["verifier"], unnest("verifier", arrays))
        norm, top, probes = description["norm"], description["top"], description["cohort_probes"]
        relevance = description.get("relevance", 0.0)
        return cls(
            FrontEnd.restore(description["front_end"], unnest("front_end", arrays)),
            Compensation.restore(description["compensation"], unnest("compensation", arrays)),
            verifier,
            norm,
            top,
            description["simulated"],
            probes,
            Cohort(verifier, unnest("cohort", arrays), top, probes, relevance) if norm else None,
            tuple(description["weights"]) if description.get("weights") else None,
            relevance,
        )
