"""What every compensation offers."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tdsv.errors import ModelFault
from tdsv.hmm.phones import Alignment
from tdsv.methods import Arrays, Method


@dataclass(frozen=True)
class Take:
    """One utterance under one claim: a front end's features, and where the claimed words lie in them."""

    features: np.ndarray  # [frames, dimensions]
    alignment: Alignment
    estimates: Arrays = field(default_factory=dict)  # what a compensation found; stage 4 saves each by name

    @property
    def speech(self) -> np.ndarray:
        """The features of the speech frames."""
        return self.features[self.alignment.speech]

    def with_features(self, features: np.ndarray, **estimates: np.ndarray) -> "Take":
        as_stored = {name: vector.astype(np.float32) for name, vector in estimates.items()}
        return Take(features.astype(np.float32, copy=False), self.alignment, as_stored)


class Compensation(Method):
    def fit(self, training: Iterable[Take]) -> None:
        """Learn whatever `apply` needs from the training utterances, into `state`."""

    def apply(self, take: Take) -> Take:
        raise NotImplementedError

    @property
    def follows_calls(self) -> bool:
        """Whether a phrase is compensated in the light of the call's earlier ones."""
        return False

    def for_call(self) -> "Compensation":
        """The method for one call's phrases in turn. One that follows calls gives a copy, which remembers them."""
        return self

    def checked(self, take: Take) -> Take:
        """`apply`, for a method that anyone may have written."""
        result = self.apply(take)
        if len(result.features) != len(take.features) or not np.isfinite(result.features).all():
            raise ModelFault(f"the {self.name} compensation lost frames or gave values that are not finite")
        return result


class NoCompensation(Compensation, name="none"):
    def apply(self, take: Take) -> Take:
        return take
