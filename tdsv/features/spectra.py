"""Power spectra of windowed frames.

A library's FFT takes one short frame at a time. This one takes a block of frames side by side, so that every inner
loop fills the vector registers, and needs under half the time.
"""

from functools import cache

import numpy as np

from tdsv.kernel import kernel

_BLOCK = 96  # frames; their spectra stay in the cache
_LANES = 32  # a scalar tail would cost more than transforming zeros up to a multiple of this


def fft_size(window: int) -> int:
    return 1 << (window - 1).bit_length()


def power_spectra(signal: np.ndarray, window: np.ndarray, step: int, frames: int) -> np.ndarray:
    """[bins, frames]. Frame t starts at t × step, and is filled up with zeros to `fft_size`."""
    return _power_spectra(signal, window, step, frames, *_tables(fft_size(len(window)) // 2))


@cache
def _tables(points: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cooley and Tukey's order of the inputs, each butterfly's two points and root, and the roots of unity."""
    bit_reversal, butterflies = [0], []
    while len(bit_reversal) < points:
        span = len(bit_reversal)
        butterflies += [(low, low + span, low % span * points // span) for low in range(points) if not low & span]
        bit_reversal = [2 * index + bit for bit in (0, 1) for index in bit_reversal]
    roots = np.exp(-1j * np.pi * np.arange(points + 1) / points)
    return np.array(bit_reversal, np.uint32), np.array(butterflies, np.uint32), roots.astype(np.complex64)


@kernel
def _power_spectra(
    signal: np.ndarray,
    window: np.ndarray,
    step: int,
    frames: int,
    bit_reversal: np.ndarray,
    butterflies: np.ndarray,
    roots: np.ndarray,
) -> np.ndarray:
    """The even samples are the real parts of a transform of half the size, and the odd ones its imaginary parts."""
    powers = np.empty((len(roots), frames), np.float32)
    block = np.empty((len(bit_reversal), 2, _BLOCK), np.float32)
    for first in range(0, frames, _BLOCK):
        count = min(_BLOCK, frames - first)
        block.fill(0)
        for i in range(len(window)):
            row, samples, weight = block[bit_reversal[i // 2], i % 2], signal[first * step + i :], window[i]
            for t in range(count):
                row[t] = samples[np.uint64(t * step)] * weight
        _transform(block, -(-count // _LANES) * _LANES, butterflies, roots)
        _unpack_powers(block, roots, powers, first, count)
    return powers


@kernel
def _transform(block: np.ndarray, count: int, butterflies: np.ndarray, roots: np.ndarray) -> None:
    """In place. The butterflies come from a table, since LLVM does not vectorise them under nested loops."""
    for n in range(len(butterflies)):
        low, high, root = butterflies[n, 0], butterflies[n, 1], roots[butterflies[n, 2]]
        for t in range(count):
            real, imaginary = block[low, 0, t], block[low, 1, t]
            turned_real = root.real * block[high, 0, t] - root.imag * block[high, 1, t]
            turned_imaginary = root.real * block[high, 1, t] + root.imag * block[high, 0, t]
            block[low, 0, t], block[low, 1, t] = real + turned_real, imaginary + turned_imaginary
            block[high, 0, t], block[high, 1, t] = real - turned_real, imaginary - turned_imaginary


@kernel
def _unpack_powers(block: np.ndarray, roots: np.ndarray, powers: np.ndarray, first: int, count: int) -> None:
    """Each bin of the real frames' spectra comes from a point of the half-size transform and its mirror image."""
    last = len(block) - 1
    for k in range(len(roots)):
        point, mirror, root, out = block[k & last], block[-k & last], roots[k], powers[k, first:]
        for t in range(count):
            odd_real, odd_imaginary = point[1, t] + mirror[1, t], mirror[0, t] - point[0, t]
            real = point[0, t] + mirror[0, t] + root.real * odd_real - root.imag * odd_imaginary
            imaginary = point[1, t] - mirror[1, t] + root.real * odd_imaginary + root.imag * odd_real
            out[t] = np.float32(0.25) * (real * real + imaginary * imaginary)
