"""The telephone network's two codings of a sample as one byte."""

import numpy as np


def _ulaw() -> np.ndarray:
    code = 255 - np.arange(256)
    magnitude = ((((code & 15) << 3) + 132) << (code >> 4 & 7)) - 132
    return np.where(code & 128, -magnitude, magnitude).astype(np.int16)


def _alaw() -> np.ndarray:
    code = np.arange(256) ^ 0x55
    step, segment = ((code & 15) << 4) + 8, code >> 4 & 7
    magnitude = np.where(segment, ((step + 256) << segment) >> 1, step)
    return np.where(code & 128, magnitude, -magnitude).astype(np.int16)


_TABLES = {"ulaw": _ulaw(), "alaw": _alaw()}


def expand(data: bytes, law: str) -> np.ndarray:
    """16-bit samples from bytes in the law "ulaw" or "alaw"."""
    return _TABLES[law][np.frombuffer(data, np.uint8)]
