"""A frame with its context: the first few cosine components of each feature's path through the frames around it."""

from functools import cache

import numpy as np


def trajectories(features: np.ndarray, frames: np.ndarray, context: int, components: int) -> np.ndarray:
    """[len(frames), components × dimensions], from `context` frames on each side."""
    around = (frames[:, None] + np.arange(-context, context + 1)).clip(0, len(features) - 1)
    return (_cosines(context, components) @ features[around]).reshape(len(frames), -1)


@cache
def _cosines(context: int, components: int) -> np.ndarray:
    length = 2 * context + 1
    phase = np.outer(np.arange(components), np.arange(length) + 0.5) * np.pi / length
    basis = np.cos(phase) * np.hanning(length + 2)[1:-1]
    basis[1:] -= basis[1:].mean(axis=1, keepdims=True)  # what is left of a channel then moves only the first
    return basis.astype(np.float32)
