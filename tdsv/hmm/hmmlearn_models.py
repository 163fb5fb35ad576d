"""Left-to-right models as hmmlearn's GMMHMM."""

import numpy as np

from tdsv.errors import TdsvError
from tdsv.extras import require
from tdsv.hmm.mixtures import Mixtures

require("hmmlearn")
from hmmlearn.hmm import GMMHMM  # noqa: E402


def to_hmmlearn(mixtures: Mixtures, stay: np.ndarray) -> GMMHMM:
    """The states in order, entered at the first. hmmlearn has no final state: its last never leaves, and any may end.

    States with fewer Gaussians than the most are filled with Gaussians of weight zero.
    """
    states, most = len(stay), int(mixtures.sizes.max())
    model = GMMHMM(n_components=states, n_mix=most, covariance_type="diag", init_params="")
    model.n_features = mixtures.means.shape[1]
    model.startprob_ = np.eye(states)[0]
    model.transmat_ = np.diag(np.append(stay[:-1], 1.0)) + np.diag(1 - stay[:-1], 1)
    rows = mixtures.offsets[:-1, None] + np.minimum(np.arange(most), mixtures.sizes[:, None] - 1)
    model.weights_ = np.where(np.arange(most) < mixtures.sizes[:, None], mixtures.weights[rows], 0)
    model.means_, model.covars_ = mixtures.means[rows].astype(np.float64), mixtures.variances[rows].astype(np.float64)
    return model


def from_hmmlearn(model: GMMHMM) -> tuple[Mixtures, np.ndarray]:
    """The mixtures and the self-loop probabilities; the last state's, which hmmlearn cannot hold, is one half."""
    if model.covariance_type != "diag":
        raise TdsvError(f"only diagonal covariances can be converted, not '{model.covariance_type}'")
    transitions = model.transmat_
    if not np.isclose(model.startprob_[0], 1) or not np.allclose(transitions, np.triu(np.tril(transitions, 1))):
        raise TdsvError("only a left-to-right model that starts in its first state and skips none can be converted")
    used = model.weights_ > 0
    offsets = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
    mixtures = Mixtures(model.weights_[used], model.means_[used], model.covars_[used], offsets)
    return mixtures, np.append(np.diag(transitions)[:-1], 0.5)


def with_end_state(mixtures: Mixtures, stay: np.ndarray) -> tuple[Mixtures, np.ndarray]:
    """One more state, far from any speech, so that the last real one keeps its self-loop in hmmlearn.

    Its density at its mean cancels the cost of entering it: that mean, as a last frame, ends a path for nothing.
    """
    dimensions, copies = mixtures.means.shape[1], int(mixtures.sizes.max())  # hmmlearn warns of a zero weight
    mean = mixtures.means.max(axis=0) + 1000 * np.sqrt(mixtures.variances.max(axis=0))
    variance = np.full(dimensions, (1 - stay[-1]) ** (2 / dimensions) / (2 * np.pi))
    ended = Mixtures(
        np.append(mixtures.weights, [1 / copies] * copies),
        np.vstack([mixtures.means, *[mean] * copies]),
        np.vstack([mixtures.variances, *[variance] * copies]),
        np.append(mixtures.offsets, len(mixtures.weights) + copies),
    )
    return ended, np.append(stay, 1)
