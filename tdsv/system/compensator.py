"""A fitted compensation with the phone models that it leans on, for use outside any system."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tdsv.compensation import Compensation, Take
from tdsv.formats.stored import Stored
from tdsv.hmm.phones import Grammar
from tdsv.methods import Arrays, nest, unnest
from tdsv.system.segmenter import Segmenter


@dataclass(frozen=True, eq=False)
class Compensator(Stored):
    segmenter: Segmenter
    compensation: Compensation
    step_ms: int  # of the features that it compensates

    kind = "compensation"

    def aligned(self, features: np.ndarray, claim: Grammar, segmenter_features: np.ndarray) -> Take:
        """There is no audio to search, so all the frames are aligned."""
        alignment = self.segmenter.align(segmenter_features, claim)
        stride = self.step_ms / self.segmenter.front_end.step_ms
        return Take(features, alignment.resampled(len(features), stride))

    def apply(self, features: np.ndarray, claim: Grammar, segmenter_features: np.ndarray) -> Take:
        return self.compensation.checked(self.aligned(features, claim, segmenter_features))

    def describe(self) -> dict[str, Any]:
        return {
            "segmenter": self.segmenter.describe(),
            "compensation": self.compensation.describe(),
            "step_ms": self.step_ms,
        }

    def to_arrays(self) -> Arrays:
        return nest("segmenter", self.segmenter.to_arrays()) | nest("compensation", self.compensation.state)

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: Arrays) -> "Compensator":
        return cls(
            Segmenter.restore(description["segmenter"], unnest("segmenter", arrays)),
            Compensation.restore(description["compensation"], unnest("compensation", arrays)),
            description["step_ms"],
        )
