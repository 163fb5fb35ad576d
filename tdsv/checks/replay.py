"""Recognising a recording that has been heard before, from bits that cannot be played."""

from collections.abc import Sequence

import numpy as np

from tdsv.features import Cepstra
from tdsv.formats.container import pack, unpack
from tdsv.methods import nest_list, unnest_list

# Stored marks depend on these settings, so none is left to a default.
_FRONT_END = Cepstra(
    step_ms=10,
    window_ms=50,
    filters=40,
    scale="linear",
    low_hz=300,
    high_hz=3400,
    pre_emphasis=0.97,
    cepstra=33,
    floor_db=-50,
)
_SAME_RECORDING = 0.5  # separate takes agree by 0.2 at most; copies, shifted or as MP3, by 0.55 at least
_LOUD = -7.0


def mark(samples: np.ndarray) -> np.ndarray:
    """[frames, 32]: whether each cepstrum rises or falls, as ±1; 0 in quiet frames, which all recordings share."""
    cepstra = _FRONT_END.compute(samples)
    change = np.sign(cepstra[2:, 1:] - cepstra[:-2, 1:])
    return (change * (cepstra[1:-1, :1] > _LOUD)).astype(np.int8)


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Of two marks at their best offset: near 1 for copies of a recording, whole or cut."""
    products = first.astype(np.float32) @ second.T.astype(np.float32)
    rows, columns = products.shape
    # Padded and read with a stride one shorter, each diagonal becomes a column.
    sheared = np.pad(products[::-1], ((0, 0), (0, rows))).ravel()[: rows * (rows + columns - 1)].reshape(rows, -1)
    return float(sheared.sum(axis=0).max()) / max(min(int(np.count_nonzero(mark)) for mark in (first, second)), 1000)


def same_recording(first: np.ndarray, second: np.ndarray) -> bool:
    return agreement(first, second) > _SAME_RECORDING


def pack_marks(marks: Sequence[np.ndarray]) -> bytes:
    return pack(nest_list({"signs": each} for each in marks))


def unpack_marks(data: bytes) -> list[np.ndarray]:
    return [each["signs"] for each in unnest_list(unpack(data)[0])]
