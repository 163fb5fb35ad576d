"""Linear algebra that several verifiers share."""

import numpy as np

from tdsv.kernel import kernel


def whitening_of(covariance: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance.astype(np.float64))
    return vectors / np.sqrt(np.maximum(values, 1e-8 * values[-1]))


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return (rows / np.sqrt(np.einsum("nd,nd->n", rows, rows) + 1e-12)[:, None]).astype(np.float32, copy=False)


@kernel
def sums_by_label(rows: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """[count, dimensions]: the sum of the rows that have each label."""
    sums = np.zeros((count, rows.shape[1]), np.float32)
    for row in range(len(rows)):
        for d in range(rows.shape[1]):
            sums[labels[row], d] += rows[row, d]
    return sums


def means_by_label(rows: np.ndarray, labels: np.ndarray, count: int, relevance: float = 1e-6) -> np.ndarray:
    """As if each label also had `relevance` rows of zeros."""
    sizes = np.bincount(labels, minlength=count).astype(np.float32)
    return sums_by_label(rows, labels, count) / (sizes[:, None] + relevance)
