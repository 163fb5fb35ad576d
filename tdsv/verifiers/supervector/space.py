"""Where one claim's supervectors are compared: without the directions that channels move them in (NAP)."""

import numpy as np

from tdsv.kernel import kernel

_TYPICAL_SHARE = 0.3  # of the mean length, added to each sound's so that a nearly empty one is not blown up


class Space:
    def __init__(self, channels: np.ndarray, cohort: np.ndarray, evenness: float) -> None:
        """`channels` and `cohort` are [sounds, n, values]."""
        self._sounds, self._evenness = len(channels), evenness
        directions = _rows(channels)
        gram = (directions @ directions.T).astype(np.float64)
        strengths, mixing = np.linalg.eigh(gram)
        strengths = np.maximum(strengths, 1e-9)
        self._basis = (mixing / np.sqrt(strengths)).T.astype(np.float32) @ directions
        # A direction that these sounds hardly take part in is mostly rounding error, and is left nearly alone.
        ridge = 1e-3 * gram.trace() / max(len(gram), 1) + 1e-6
        self._removed = (1 - np.sqrt(ridge / (strengths + ridge))).astype(np.float32)
        self.cohort = self.voices(_rows(cohort))

    def voices(self, supervectors: np.ndarray) -> np.ndarray:
        """What is left of each row, at unit length. That of a model with none of the claim's sounds is NaN."""
        channels = supervectors @ self._basis.T
        voices = (supervectors - (channels * self._removed) @ self._basis).reshape(len(channels), self._sounds, -1)
        squares = np.einsum("rsv,rsv->rs", voices, voices)
        lengths = np.sqrt(squares)
        with np.errstate(invalid="ignore", divide="ignore"):
            weights = (lengths + _TYPICAL_SHARE * lengths.mean(axis=1, keepdims=True)) ** -self._evenness
            weights /= np.sqrt((squares * weights**2).sum(axis=1, keepdims=True))
            voices *= weights[..., None]
        return voices.reshape(len(channels), -1)


@kernel
def products_by_sound(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """The dot product of two supervectors, as one term for each of the `len(out)` sounds."""
    size = len(first) // len(out)
    for sound in range(len(out)):
        mine, theirs, total = first[sound * size :], second[sound * size :], np.float32(0)
        for k in range(size):
            total += mine[k] * theirs[k]
        out[sound] = total


def _rows(blocks: np.ndarray) -> np.ndarray:
    """[sounds, n, values] as n float32 rows."""
    sounds, count, values = blocks.shape
    return blocks.transpose(1, 0, 2).astype(np.float32, order="C").reshape(count, sounds * values)
