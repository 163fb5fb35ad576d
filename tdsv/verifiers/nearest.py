"""Huang and Rao's verifier: nearest-neighbour distances between Olano observations of the same HMM node."""

from collections.abc import Sequence

import numpy as np

from tdsv.compensation import Take
from tdsv.errors import Unscorable
from tdsv.features.filterbank import olano
from tdsv.kernel import kernel
from tdsv.methods import Arrays, setting
from tdsv.verifiers.base import Example, Verifier

_Panel = tuple[np.ndarray, np.ndarray]  # all models' frames, and where each model's classes begin among them


class NearestNeighbour(Verifier, name="nearest-neighbour"):
    # Of the loudest frame; quieter ones are mostly the line's own noise.
    within_db: float = setting("within_db", default=25.0)

    def fit(self, training: Sequence[Example[Take]]) -> None:
        mixtures = training[0].load().alignment.decoder.models.mixtures
        # The mean squared distance between two frames of one Gaussian: more than a nearest neighbour's.
        self.state = {
            "unmatched": np.array([2 * mixtures.variances[0].sum()]),
            "classes": np.array([len(mixtures.sizes)]),
        }

    def prepare(self, take: Take) -> Arrays:
        observations = olano(take.features)
        alignment = take.alignment.decoder.align(observations)  # the labels come after compensation
        if not (chosen := alignment.speech).any():
            raise Unscorable("no speech", code="no_speech")
        power = take.features.sum(axis=1)
        chosen &= power >= power[chosen].max() * 10 ** (-self.within_db / 10)
        return self.by_class(observations[chosen], alignment.states[chosen])

    def by_class(self, frames: np.ndarray, classes: np.ndarray) -> Arrays:
        order = np.argsort(classes, kind="stable")
        offsets = classes[order].searchsorted(np.arange(self.state["classes"][0] + 1))
        return {"frames": frames[order], "offsets": offsets}

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        classes = [np.repeat(np.arange(len(probe["offsets"]) - 1), np.diff(probe["offsets"])) for probe in probes]
        return self.by_class(np.concatenate([probe["frames"] for probe in probes]), np.concatenate(classes))

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return self.enrol([model, probe])

    def panel(self, models: Sequence[Arrays]) -> _Panel:
        firsts = np.cumsum([0] + [len(model["frames"]) for model in models[:-1]])
        offsets = np.array([model["offsets"] for model in models]) + firsts[:, None]
        return np.concatenate([model["frames"] for model in models]), offsets

    def score(self, panel: _Panel, rows: np.ndarray, probe: Arrays) -> np.ndarray:
        return -distances(*panel, rows, probe["frames"], probe["offsets"], self.state["unmatched"][0]).sum(axis=1)


@kernel
def distances(
    enrolled: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    test: np.ndarray,
    test_offsets: np.ndarray,
    unmatched: float,
) -> np.ndarray:
    """[rows, 2]: the forward and the backward score. Backward covers only the classes that the test holds."""
    out = np.empty((len(rows), 2))
    nearest = np.empty(len(test), np.float32)
    for place, row in enumerate(rows):
        backward, count = 0.0, 0
        for label in range(len(test_offsets) - 1):
            first, end = test_offsets[label], test_offsets[label + 1]
            if first == end:
                continue
            nearest[first:end] = unmatched if offsets[row, label] == offsets[row, label + 1] else 4.0
            for i in range(offsets[row, label], offsets[row, label + 1]):
                best = np.float32(4)  # unit vectors are never further apart
                for k in range(first, end):
                    distance = np.float32(0)
                    for d in range(test.shape[1]):
                        gap = enrolled[np.uint64(i), d] - test[np.uint64(k), d]
                        distance += gap * gap
                    best, nearest[k] = min(best, distance), min(nearest[k], distance)
                backward += float(best)
                count += 1
        out[place, 0] = nearest.sum() / len(test)
        out[place, 1] = backward / count if count else unmatched
    return out
