"""What other voices are like in any sound, from free speech matched by content and not by its text."""

import numpy as np

from tdsv.kernel import kernel
from tdsv.methods import Arrays
from tdsv.verifiers.algebra import means_by_label, unit_rows

_FRAMES_A_CODEWORD, _PASSES = 60, 5
_MOST_FRAMES = 80_000
_COHORT_RELEVANCE = 3.0
_FAINTEST = -30.0  # log posterior; anything less would be a denormal number, which is slow


class Codebook:
    """Codewords in the content space. Each has the mean voice there, and the ways in which speakers differ from it."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @classmethod
    def fitted(cls, content: np.ndarray, voice: np.ndarray, weights: np.ndarray, size: int) -> "Codebook":
        """By k-means on frames that are drawn in proportion to their `weights`."""
        drawn = np.random.default_rng(0).choice(
            len(content), min(len(content), _MOST_FRAMES), p=weights / weights.sum()
        )
        content, voice = content[drawn], voice[drawn]
        codebook = cls({"codewords": content[: max(min(size, len(content) // _FRAMES_A_CODEWORD), 1)]})
        for _ in range(_PASSES):
            nearest = codebook._nearness(content).argmax(axis=1)
            used, nearest = np.unique(nearest, return_inverse=True)
            codebook = cls({"codewords": means_by_label(content, nearest, len(used))})
        posteriors = _softmax(codebook._nearness(content))
        return cls(codebook.arrays | {"mean_voices": posteriors.T @ voice / posteriors.sum(axis=0)[:, None]})

    def _nearness(self, content: np.ndarray) -> np.ndarray:
        codewords = self.arrays["codewords"]
        return content @ codewords.T - np.einsum("kd,kd->k", codewords, codewords) / 2

    def residuals(self, content: np.ndarray, voice: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's voice less the mean for its content, at unit length; and its nearest codeword."""
        nearness = self._nearness(content)
        nearest = nearness.argmax(axis=1)
        return unit_rows(voice - _softmax(nearness) @ self.arrays["mean_voices"]), nearest

    def with_cohort(self, speakers: list[tuple[np.ndarray, np.ndarray]], rank: int) -> "Codebook":
        """From the `residuals` of each speaker. The cohort is kept as its principal directions, the eigenvoices."""
        count = len(self.arrays["codewords"])
        members = [means_by_label(residuals, nearest, count, _COHORT_RELEVANCE) for residuals, nearest in speakers]
        cohort = unit_rows(np.array(members).reshape(len(members), -1))
        cohort -= cohort.mean(axis=0)
        mixing = np.linalg.eigh(cohort @ cohort.T)[1][:, ::-1][:, :rank] / np.float32(np.sqrt(len(cohort)))
        eigenvoices = (mixing.T @ cohort).reshape(mixing.shape[1], count, -1).transpose(1, 0, 2)
        step = np.abs(eigenvoices).max(axis=(0, 2)) / 127 + 1e-12
        stored = np.round(eigenvoices / step[:, None]).astype(np.int8, order="C")
        return Codebook(self.arrays | {"eigenvoices": stored, "eigenvoice_steps": step.astype(np.float32)})

    def place(self, residuals: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """[rank]: where a take lies among the cohort. Its length is the deviation of the take's scores against them."""
        return _projected(self.arrays["eigenvoices"], nearest, residuals) * self.arrays["eigenvoice_steps"]


def _softmax(scores: np.ndarray) -> np.ndarray:
    """In place."""
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(np.maximum(scores, _FAINTEST, out=scores), out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


@kernel
def _projected(eigenvoices: np.ndarray, nearest: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    out = np.zeros(eigenvoices.shape[1], np.float32)
    for t in range(len(residuals)):
        for voice in range(len(out)):
            direction, total = eigenvoices[nearest[t], voice], np.float32(0)
            for d in range(len(direction)):
                total += np.float32(direction[d]) * residuals[t, d]
            out[voice] += total
    return out / np.float32(len(residuals))
