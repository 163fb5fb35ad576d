"""One recording, with each front end's features of it."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from tdsv.features.base import FrontEnd

Loader = Callable[[], np.ndarray]


class Recording:
    """Nothing is read or computed until it is needed, and then only once."""

    def __init__(self, load: Loader, stored: Mapping[str, Loader] | None = None) -> None:
        """`stored` reads features that were extracted earlier, by their front end's `key`."""
        self._load, self._stored = load, stored or {}
        self._features: dict[str, np.ndarray] = {}

    @classmethod
    def of(cls, samples: np.ndarray) -> "Recording":
        return cls(lambda: samples)

    @cached_property
    def samples(self) -> np.ndarray:
        return self._load()

    def features(self, front_end: FrontEnd) -> np.ndarray:
        key = front_end.key
        if key not in self._features:
            self._features[key] = self._stored[key]() if key in self._stored else front_end.extract(self.samples)
        return self._features[key]

    def cut(self, spans: np.ndarray) -> "Recording":
        """Only the samples within `spans` [n, 2], joined."""
        return Recording(lambda: np.concatenate([self.samples[first:end] for first, end in spans.tolist()]))


def frames_within(spans: np.ndarray, step: int) -> np.ndarray:
    """For each frame of a recording that was cut to `spans`, its number among the frames of the whole."""
    lengths = spans[:, 1] - spans[:, 0]
    starts = np.arange(lengths.sum() // step) * step
    span = np.cumsum(lengths).searchsorted(starts, "right")
    return (starts + (spans[:, 1] - np.cumsum(lengths))[span]) // step
