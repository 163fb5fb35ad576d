"""The usual baseline: MAP-adapted means of a universal background model. It takes no notice of the text."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tdsv.compensation import Take
from tdsv.features.frames import with_deltas
from tdsv.grouping import subsample
from tdsv.hmm.mixtures import Mixtures, expand
from tdsv.hmm.training import Schedule, train_mixtures
from tdsv.kernel import kernel
from tdsv.methods import Arrays, setting
from tdsv.verifiers.base import Example, Verifier

_MOST_TRAINING_FRAMES = 200_000


class GmmUbm(Verifier, name="gmm-ubm"):
    gaussians: int = setting("gaussians", default=256)
    relevance: float = setting("relevance", default=3.0)
    top: int = setting("top", default=5)  # only the background's best Gaussians for each frame are scored

    positive = ("gaussians", "relevance", "top")

    def fit(self, training: Sequence[Example[Take]]) -> None:
        chosen = subsample(training, 5000)
        share = _MOST_TRAINING_FRAMES // len(chosen)
        rng = np.random.default_rng(0)
        frames = np.concatenate([rng.permutation(_frames(example.load()))[:share] for example in chosen])
        schedule = Schedule(self.gaussians, first_passes=1)
        self.state = train_mixtures(1, [(frames, np.zeros(len(frames), int))], schedule).to_arrays()

    @cached_property
    def _ubm(self) -> Mixtures:
        return Mixtures.from_arrays(self.state)

    def prepare(self, take: Take) -> Arrays:
        frames = _frames(take)
        scores = expand(frames).T @ self._ubm.coefficients.T
        best = np.argpartition(-scores, min(self.top, scores.shape[1]) - 1, axis=1)[:, : self.top]
        scores = np.take_along_axis(scores, best, axis=1)
        log_posteriors = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
        return {"frames": frames, "best": best.astype(np.int32), "log_posteriors": log_posteriors}

    def enrol(self, probes: Sequence[Arrays]) -> Arrays:
        frames, best, log_posteriors = (
            np.concatenate([p[name] for p in probes]) for name in ("frames", "best", "log_posteriors")
        )
        posteriors = np.zeros((len(frames), len(self._ubm.weights)), np.float32)
        np.put_along_axis(posteriors, best, np.exp(log_posteriors), axis=1)
        return {"counts": posteriors.sum(axis=0), "sums": posteriors.T @ frames}

    def adapt(self, model: Arrays, probe: Arrays) -> Arrays:
        return {name: model[name] + more for name, more in self.enrol([probe]).items()}

    def panel(self, models: Sequence[Arrays]) -> tuple[np.ndarray, np.ndarray]:
        """How far each Gaussian's log density moves from the background's: a slope on the frame, and an offset."""
        means, variances = self._ubm.means.astype(np.float32), self._ubm.variances.astype(np.float32)
        counts = np.array([model["counts"] for model in models])[..., None]
        shifts = (np.array([model["sums"] for model in models]) - counts * means) / (counts + self.relevance)
        slopes = shifts / variances
        return slopes, -(slopes * (means + shifts / 2)).sum(axis=2)

    def score(self, panel: tuple[np.ndarray, np.ndarray], rows: np.ndarray, probe: Arrays) -> np.ndarray:
        scores = _moved(*panel, rows, probe["frames"], probe["best"], probe["log_posteriors"])
        best = scores.max(axis=1)
        return (best + np.log(np.exp(scores - best[:, None]).sum(axis=1))).mean(axis=1)


def _frames(take: Take) -> np.ndarray:
    return with_deltas(take.features, 2)[take.alignment.speech]


@kernel
def _moved(
    slopes: np.ndarray,
    offsets: np.ndarray,
    rows: np.ndarray,
    frames: np.ndarray,
    best: np.ndarray,
    log_posteriors: np.ndarray,
) -> np.ndarray:
    """[rows, top, frames]: each adapted Gaussian's log density, less the background's log-likelihood."""
    out = np.empty((len(rows), best.shape[1], len(frames)), np.float32)
    for place, row in enumerate(rows):
        for t in range(len(frames)):
            for k in range(best.shape[1]):
                slope = slopes[row, best[t, k]]
                score = log_posteriors[t, k] + offsets[row, best[t, k]]
                for d in range(len(slope)):
                    score += slope[d] * frames[t, d]
                out[place, k, t] = score
    return out
