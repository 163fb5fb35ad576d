"""Whisper's log-mel spectrogram and encoder (Radford et al., 2022), run at the utterance's own length."""

from collections.abc import Callable
from functools import cache

import numpy as np
import scipy.fft

from tdsv.kernel import kernel

WHISPER_RATE = 16000
_WINDOW, _HOP = 400, 160
_HEAD_SIZE = 64  # in every size of Whisper

Tensors = Callable[[str], np.ndarray]  # float32, by transformers' names within the encoder


def log_mel(samples: np.ndarray, bands: int = 80) -> np.ndarray:
    """[len(samples) // 160, bands] from 16 kHz samples. Frame t is centred on sample 160 t."""
    signal = np.pad(samples, _WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(signal, _WINDOW)[::_HOP][:-1]
    spectra = scipy.fft.rfft(frames * np.hanning(_WINDOW + 1)[:-1].astype(np.float32))
    powers = (np.square(spectra.real) + np.square(spectra.imag)) @ _mel_filters(bands).T
    logs = np.log10(np.maximum(powers, 1e-10))
    return (np.maximum(logs, logs.max() - 8) + 4) / 4


@cache
def _mel_filters(bands: int) -> np.ndarray:
    """Slaney's: evenly spaced up to 1 kHz, which is mel 15, in equal ratios above it, and of equal area."""
    ratio = 6.4 ** (1 / 27)
    mels = np.linspace(0, 15 + np.log(WHISPER_RATE / 2000) / np.log(ratio), bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * ratio ** (mels - 15))
    bins = np.fft.rfftfreq(_WINDOW, 1 / WHISPER_RATE)
    heights = 2 / (edges[2:] - edges[:-2])
    return np.array([np.interp(bins, edges[i : i + 3], [0, heights[i], 0]) for i in range(bands)], np.float32)


class Encoder:
    """The convolutional stem and the first `depth` transformer layers."""

    def __init__(self, tensor: Tensors, depth: int) -> None:
        self._convolutions = [_Convolution(tensor, "conv1", stride=1), _Convolution(tensor, "conv2", stride=2)]
        self._positions = tensor("embed_positions.weight")
        self._layers = [_Layer(tensor, f"layers.{index}") for index in range(depth)]
        self.bands = self._convolutions[0].inputs

    def __call__(self, mel: np.ndarray) -> np.ndarray:
        """[depth + 1, ⌈frames / 2⌉, width] from `log_mel`'s frames: the stem's output, then each layer's.

        The encoder's final layer norm is not applied. More than 30 s is cut into equal windows.
        """
        first, second = self._convolutions
        stem = second(first(mel))
        states = np.empty((len(self._layers) + 1, *stem.shape), np.float32)
        states[0] = stem
        windows = -(-len(stem) // len(self._positions))
        for window in np.array_split(states, windows, axis=1):
            window[0] += self._positions[: window.shape[1]]
            for index, layer in enumerate(self._layers):
                window[index + 1] = layer(window[index])
        return states


class _Convolution:
    """Three frames wide, with its GELU."""

    def __init__(self, tensor: Tensors, name: str, stride: int) -> None:
        weight = tensor(f"{name}.weight")  # [outputs, inputs, 3]
        self.inputs = weight.shape[1]
        self._weight = np.ascontiguousarray(weight.T).reshape(3 * self.inputs, -1)
        self._bias = tensor(f"{name}.bias")
        self._stride = stride

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        padded = np.pad(frames, ((1, 1), (0, 0)))
        neighbours = np.hstack([padded[shift : shift + len(frames) : self._stride] for shift in range(3)])
        return _biased_gelu(neighbours @ self._weight, self._bias)


class _Layer:
    """Self-attention and a feed-forward network. Each matrix is kept as [inputs, outputs]."""

    def __init__(self, tensor: Tensors, name: str) -> None:
        def pair(part: str) -> tuple[np.ndarray, np.ndarray]:
            return np.ascontiguousarray(tensor(f"{name}.{part}.weight").T), tensor(f"{name}.{part}.bias")

        query, query_bias = pair("self_attn.q_proj")
        key = tensor(f"{name}.self_attn.k_proj.weight").T
        value, value_bias = pair("self_attn.v_proj")
        scale = _HEAD_SIZE**-0.5
        self._qkv = np.hstack([query * scale, key, value])
        self._qkv_bias = np.concatenate([query_bias * scale, np.zeros_like(value_bias), value_bias])
        self._attention_norm = pair("self_attn_layer_norm")
        self._output, self._output_bias = pair("self_attn.out_proj")
        self._feed_forward_norm = pair("final_layer_norm")
        self._expand, self._expand_bias = pair("fc1")
        self._contract, self._contract_bias = pair("fc2")

    def __call__(self, states: np.ndarray) -> np.ndarray:
        states = states + self._attention(_layer_norm(states, *self._attention_norm))
        hidden = _biased_gelu(_layer_norm(states, *self._feed_forward_norm) @ self._expand, self._expand_bias)
        states += hidden @ self._contract
        states += self._contract_bias
        return states

    def _attention(self, states: np.ndarray) -> np.ndarray:
        projected = states @ self._qkv
        projected += self._qkv_bias
        queries, keys, values = projected.reshape(len(states), 3, -1, _HEAD_SIZE).transpose(1, 2, 0, 3)
        weights = keys @ queries.mT  # [heads, keys, queries], since NumPy reduces faster across rows than along them
        weights -= weights.max(axis=1, keepdims=True)
        np.maximum(weights, -50, out=weights)  # denormal numbers would slow the products
        np.exp(weights, out=weights)
        mixed = weights.mT @ values
        mixed /= weights.sum(axis=1)[:, :, None]
        return mixed.transpose(1, 0, 2).reshape(states.shape) @ self._output + self._output_bias


@kernel
def _layer_norm(states: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> np.ndarray:
    frames, width = states.shape
    out = np.empty((frames, width), np.float32)
    for t in range(frames):
        total, squares = np.float32(0), np.float32(0)
        for i in range(width):
            total += states[t, i]
        mean = total / np.float32(width)
        for i in range(width):
            squares += (states[t, i] - mean) * (states[t, i] - mean)
        scale = np.float32(1 / np.sqrt(squares / width + 1e-5))
        for i in range(width):
            out[t, i] = (states[t, i] - mean) * scale * gain[i] + bias[i]
    return out


# Abramowitz and Stegun's 7.1.28, highest power first: erfc(z) is this polynomial to the power of -16, within 3e-7.
_ERFC = tuple(map(np.float32, (0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784, 1)))


@kernel
def _biased_gelu(values: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """In place. Unlike the C library's erf, the polynomial is vectorised."""
    a6, a5, a4, a3, a2, a1, a0 = _ERFC
    for t in range(len(values)):
        for i in range(len(bias)):
            x = values[t, i] + bias[i]
            size = min(abs(x), np.float32(6))  # the tail is nothing beyond this
            z = size * np.float32(0.5**0.5)
            polynomial = (((((a6 * z + a5) * z + a4) * z + a3) * z + a2) * z + a1) * z + a0
            values[t, i] = max(x, np.float32(0)) - np.float32(0.5) * size / polynomial**16
    return values
