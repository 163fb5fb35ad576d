"""Two views of a frame, each learnt across words: what is being said, and who says it."""

import numpy as np

from tdsv.verifiers.algebra import means_by_label, sums_by_label, whitening_of
from tdsv.verifiers.template.frames import TrainingFrames

_SEGMENT_RELEVANCE, _SEGMENT_POWER = 1.5, 0.75  # a short segment counts for less
_LEAST_RATIO = 0.01
_PAIRS_AT_ONCE = 50_000


def content_projection(frames: TrainingFrames, dimensions: int) -> np.ndarray:
    """Linear discriminant analysis of the phone states."""
    means = means_by_label(frames.features, frames.states, frames.states.max() + 1)
    whitening = whitening_of(_covariance(frames.features[::3] - means[frames.states[::3]]))
    between = np.cov(means @ whitening, rowvar=False, aweights=np.sqrt(np.bincount(frames.states)))
    return (whitening @ np.linalg.eigh(between)[1][:, -dimensions:]).astype(np.float32)


def voice_projection(
    frames: TrainingFrames, dimensions: int, emphasis: float, copies_weight: float, ridge: float
) -> np.ndarray:
    """The directions that repeat with the voice. What repeats with the word, whoever says it, counts as noise."""
    segments, whitening = _whitened_segments(frames)

    def shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        product = np.zeros((segments.shape[1],) * 2)
        for start in range(0, len(first), _PAIRS_AT_ONCE):
            batch = slice(start, start + _PAIRS_AT_ONCE)
            product += segments[first[batch]].T @ segments[second[batch]]
        return (product + product.T) / (2 * max(len(first), 1))

    repeats, others, copies = frames.pairs()
    voice = shared(*repeats) - shared(*others) + copies_weight * shared(*copies)
    everything = np.concatenate([repeats.ravel(), copies.ravel()]) if repeats.size or copies.size else frames.segments
    total = (1 + copies_weight) * shared(everything, everything)
    total += ridge * total.trace() / len(total) * np.eye(len(total))
    unmixing = whitening_of(total)
    share, directions = np.linalg.eigh(unmixing.T @ voice @ unmixing)
    share = share.clip(_LEAST_RATIO, 0.9)
    weights = np.sqrt((share / (1 - share)) ** emphasis / (1 - share))
    return (whitening @ (unmixing @ directions * weights)[:, -dimensions:]).astype(np.float32)


def _whitened_segments(frames: TrainingFrames) -> tuple[np.ndarray, np.ndarray]:
    """How each segment departs from its state in other words; and the whitening that was applied to that."""
    residuals = _means_in_other_words(frames)
    np.subtract(frames.features, residuals, out=residuals)
    whitening = whitening_of(_covariance(residuals[::3])).astype(np.float32)
    count = frames.said[-1].segments.stop
    segments = sums_by_label(residuals, frames.segments, count)
    del residuals
    sizes = np.bincount(frames.segments, minlength=count).astype(np.float32)[:, None]
    segments *= (sizes + _SEGMENT_RELEVANCE) ** -_SEGMENT_POWER
    return segments @ whitening, whitening


def _covariance(rows: np.ndarray) -> np.ndarray:
    covariance = rows.T @ rows / len(rows)
    return covariance + 1e-4 * covariance.trace() / len(covariance) * np.eye(len(covariance))


def _means_in_other_words(frames: TrainingFrames) -> np.ndarray:
    """[frames, dimensions]: the mean of each frame's state, as if its own word were novel."""
    states = frames.states.max() + 1
    cells, cell = np.unique(frames.numbered(lambda said: said.word) * states + frames.states, return_inverse=True)
    weights = np.sqrt(np.bincount(cell)).astype(np.float32)[:, None]  # so that a common word does not drown the rest
    own = means_by_label(frames.features, cell, len(cells)) * weights
    state = cells % states
    rest = sums_by_label(own, state, states)[state] - own
    rest_weight = sums_by_label(weights, state, states)[state] - weights
    return (rest / (rest_weight + 1))[cell]
