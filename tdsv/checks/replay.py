"""Recognising a recording that has been heard before, from a fingerprint that cannot be played.

    probe = Probe(samples)
    if not probe.matches(earlier):
        earlier.append(probe.fingerprint)

The probing side needs the samples, since it tries them at several speeds. A fingerprint is its version and then each
frame's signs and mask, all as little-endian 32-bit words: 800 bytes a second.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tdsv.checks.fingerprint_bits import band_bits, cepstral_bits, packed
from tdsv.checks.fingerprint_search import SPEEDS, compare
from tdsv.errors import TdsvError
from tdsv.formats.container import unpack


class _Rule(NamedTuple):
    """The agreement, from 0 to 1, that makes a replay.

    A noisy copy and a very steady repetition agree alike, but only the copy keeps time: it fits better, by `lead`,
    at the tempo that its pitch implies than at another.
    """

    bits: Callable[[np.ndarray, tuple[float, ...]], np.ndarray]
    in_time: float
    out_of_time: float
    lead: float


_VERSION = 2
_RULES = {1: _Rule(cepstral_bits, 0.40, 0.78, 0.025), 2: _Rule(band_bits, 0.56, 0.765, 0.005)}
_LEAD_IF_SPED = 0.1  # a person who speaks faster may also speak higher
_CHANCE = 3.0  # few bits agree by luck, so this over the root of their number is taken off
_LEAST_OVERLAP = 0.6  # of the trusted bits, so that a shared beep or click is not enough
_LEAD_IN = bytes(8 * 16)  # masked frames, where a piece of the probe can start if the stored audio was cut later


class Probe:
    """Audio at 8 kHz, to be compared with earlier recordings' fingerprints."""

    def __init__(self, samples: np.ndarray) -> None:
        self._samples = np.ascontiguousarray(samples, np.float32)
        self._bits = {_VERSION: band_bits(self._samples, SPEEDS)}
        self.fingerprint = _to_bytes(_VERSION, self._bits[_VERSION][SPEEDS.index(1)])

    def matches(self, earlier: Sequence[bytes]) -> bool:
        """Whether this is a copy of any of them, though cut, filtered, noisy or at another speed."""
        by_version: dict[int, list[bytes]] = {}
        for each in earlier:
            version = int.from_bytes(each[:4], "little")
            if version not in _RULES or len(each) % 8 != 4 or len(each) == 4:
                raise TdsvError("a stored fingerprint is damaged, or was made by a later tdsv", code="bad_file")
            by_version.setdefault(version, []).append(_LEAD_IN + each[4:])
        return any(self._matches(version, bodies) for version, bodies in by_version.items())

    def _matches(self, version: int, bodies: list[bytes]) -> bool:
        rule = _RULES[version]
        if version not in self._bits:
            self._bits[version] = rule.bits(self._samples, SPEEDS)
        stored = np.frombuffer(b"".join(bodies), "<u4").reshape(-1, 2).T.copy()
        bounds = np.cumsum([0, *map(len, bodies)]) // 8
        balance, compared, possible, at_other_tempo, sped = compare(self._bits[version], stored, bounds).T
        bits = np.maximum(compared, _LEAST_OVERLAP * possible + 1)
        agreement = balance / bits - _CHANCE / np.sqrt(bits)
        lead = (balance - at_other_tempo) / bits
        keeps_time = lead > np.where(sped, _LEAD_IF_SPED, rule.lead)
        return bool((agreement > np.where(keeps_time, rule.in_time, rule.out_of_time)).any())


def fingerprint(samples: np.ndarray) -> bytes:
    return Probe(samples).fingerprint


def from_format_1(blob: bytes) -> list[bytes]:
    """A fingerprint for each take in the `marks` column of a format-1 store, oldest first."""
    arrays, _ = unpack(blob)
    return [_to_bytes(1, packed(arrays[f"{take}/signs"])) for take in range(len(arrays))]


def _to_bytes(version: int, bits: np.ndarray) -> bytes:
    return version.to_bytes(4, "little") + bits.T.astype("<u4").tobytes()
