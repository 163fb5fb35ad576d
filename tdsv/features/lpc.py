"""LPC cepstra with deltas: the front end of Li et al."""

from functools import cached_property

import numpy as np

from tdsv.features.base import FrontEnd, samples_in
from tdsv.features.frames import padded, with_deltas
from tdsv.kernel import kernel
from tdsv.methods import setting


class LpcCepstra(FrontEnd, name="lpc-cepstra"):
    window_ms: int = setting("window_ms", default=30)
    order: int = setting("order", default=10)
    cepstra: int = setting("cepstra", default=12)
    pre_emphasis: float = setting("pre_emphasis", default=0.97)

    positive = ("step_ms", "window_ms", "order", "cepstra")

    @cached_property
    def _window(self) -> np.ndarray:
        return np.hamming(samples_in(self.window_ms)).astype(np.float32)

    @property
    def statics(self) -> int:
        return self.cepstra

    def compute(self, samples: np.ndarray) -> np.ndarray:
        signal = padded(samples, len(self._window), self.step, self.pre_emphasis)
        correlation = autocorrelation(signal, self._window, self.step, len(samples) // self.step, self.order)
        return with_deltas(lpc_cepstra(correlation, self.cepstra).T, 1)


@kernel
def autocorrelation(signal: np.ndarray, window: np.ndarray, step: int, frames: int, order: int) -> np.ndarray:
    """[order + 1, frames]."""
    out = np.empty((order + 1, frames))
    length = -(-len(window) // 64) * 64  # whole vector registers: a scalar tail would cost more than the zeros
    frame = np.zeros(length + order, np.float32)
    for t in range(frames):
        piece = signal[t * step :]
        for i in range(len(window)):
            frame[i] = piece[i] * window[i]
        for lag in range(order + 1):
            shifted = frame[lag:]
            total = np.float32(0)
            for i in range(length):
                total += frame[i] * shifted[i]
            out[lag, t] = total
    return out


@kernel
def lpc_cepstra(correlation: np.ndarray, count: int) -> np.ndarray:
    """Levinson's recursion, then the cepstral one continued past the order; all frames at once. [count, frames]."""
    order, frames = correlation.shape[0] - 1, correlation.shape[1]
    predictor = np.zeros((max(order, count) + 1, frames))
    error = correlation[0] * (1 + 1e-5) + 1e-20  # a trace of white noise keeps tones and silence stable
    for m in range(1, order + 1):
        reflection = predictor[m]
        for t in range(frames):
            reflection[t] = correlation[m, t]
        for k in range(1, m):
            for t in range(frames):
                reflection[t] -= predictor[k, t] * correlation[m - k, t]
        for t in range(frames):
            reflection[t] /= error[t]
            error[t] *= 1 - reflection[t] * reflection[t]
        for k in range(1, m // 2 + 1):
            for t in range(frames):
                low, high = predictor[k, t], predictor[m - k, t]
                predictor[k, t] = low - reflection[t] * high
                predictor[m - k, t] = high - reflection[t] * low
    cepstra = predictor[1 : count + 1].copy()
    for n in range(2, count + 1):
        for k in range(max(1, n - order), n):
            for t in range(frames):
                cepstra[n - 1, t] += k / n * cepstra[k - 1, t] * predictor[n - k, t]
    return cepstra
