"""Cutting samples into frames, and slopes across frames."""

import numpy as np

from tdsv.kernel import kernel


@kernel
def padded(samples: np.ndarray, window: int, step: int, pre_emphasis: float) -> np.ndarray:
    """Pre-emphasised samples, with zeros around them so that frame t starts at t × step."""
    out = np.zeros(len(samples) + window, np.float32)
    body = out[(window - step) // 2 + 1 :]
    factor = np.float32(pre_emphasis)
    later = samples[1:]
    for i in range(len(later)):
        body[i] = later[i] - factor * samples[i]
    return out


@kernel
def with_deltas(statics: np.ndarray, orders: int) -> np.ndarray:
    """[frames, n] becomes [frames, n × (orders + 1)]: each block is the five-frame slope of the one before."""
    frames, size = statics.shape
    out = np.empty((frames, size * (orders + 1)), np.float32)
    for t in range(frames):
        for i in range(size):
            out[t, i] = statics[t, i]
    for order in range(orders):
        block = slice(order * size, (order + 1) * size)
        for t in range(frames):
            back2, back1 = out[max(t - 2, 0), block], out[max(t - 1, 0), block]
            on1, on2 = out[min(t + 1, frames - 1), block], out[min(t + 2, frames - 1), block]
            slope = out[t, block.stop :]
            for i in range(size):
                slope[i] = np.float32(0.1) * (on1[i] - back1[i]) + np.float32(0.2) * (on2[i] - back2[i])
    return out
