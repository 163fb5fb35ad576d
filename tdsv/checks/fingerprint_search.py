"""Finding the stored bits that agree best with a probe's, at any speed and offset.

The probe is taken 0.6 s at a time, since a copy may have been cut or have lost its pauses. A few frames of
each such piece, its anchor, are slid along the stored frames; the whole piece is compared only where they fit best.
Bits are [2, frames], signs then masks, and the probe has them at each of SPEEDS.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from tdsv.kernel import inlined, kernel

SPEEDS = tuple(1 + step / 80 for step in range(-4, 5))
_UNCHANGED = SPEEDS.index(1)
_COARSE_SPEEDS = (1, _UNCHANGED, 7)  # indices
_PIECE = 60  # frames
_ANCHOR_FRAMES, _ANCHOR_STRIDE = 8, 3
_ANCHOR_SPAN = _ANCHOR_FRAMES * _ANCHOR_STRIDE
_SHIFTS = (-0.9, -0.3, 0.3, 0.9)  # frames
_OTHER_TEMPO = 0.04
_SCOUTS = 2  # the anchors that meet every stored recording
_CANDIDATES = 4  # the stored recordings that meet every anchor


def _emit_popcount(_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_popcount: Any = intrinsic(_emit_popcount)


@inlined
def _balance(differing: np.uint32, trusted: np.uint32) -> np.int32:
    """The trusted bits that agree, less those that differ."""
    return np.int32(_popcount(np.uint32(trusted & ~differing))) - np.int32(_popcount(np.uint32(trusted & differing)))


@kernel
def _count(masks: np.ndarray) -> int:
    total = 0
    for mask in masks:
        total += _popcount(mask)
    return total


@kernel
def compare(probe: np.ndarray, stored: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """A row for each likeliest recording: the balance of the bits at the best speed, how many were compared, how many
    could have been, the best balance at that pitch with another tempo, and whether that speed is not 1.

    The recordings lie end to end in `stored`, and recording i runs from `bounds[i]` to `bounds[i + 1]`.
    """
    masks = probe[_UNCHANGED, 1]
    pieces = max(round(len(masks) / _PIECE), 1)
    cuts = np.arange(pieces + 1) * len(masks) // pieces
    anchors, strengths = np.zeros(pieces, np.int64), np.zeros(pieces, np.int64)
    for piece in range(pieces):
        for start in range(cuts[piece], max(cuts[piece + 1] - _ANCHOR_SPAN, cuts[piece]) + 1):
            strength = _count(masks[start : start + _ANCHOR_SPAN : _ANCHOR_STRIDE])
            if strength >= strengths[piece]:
                anchors[piece], strengths[piece] = start, strength

    promise = np.zeros(len(bounds) - 1, np.int64)
    if len(promise) > _CANDIDATES:
        for _ in range(min(_SCOUTS, pieces)):
            scout = strengths.argmax()
            strengths[scout] = -1
            fits = _slide(probe, anchors[scout], stored[0], stored[1])
            for i in range(len(promise)):
                promise[i] += _greatest(fits[bounds[i] : bounds[i + 1]]) ** 2

    results = np.zeros((min(_CANDIDATES, len(promise)), 5), np.int64)
    places = np.zeros(pieces, np.int64)
    for result in results:
        i = int(promise.argmax())
        promise[i] = -1
        signs, trusted = stored[0, bounds[i] : bounds[i + 1]], stored[1, bounds[i] : bounds[i + 1]]
        for piece in range(pieces):
            places[piece] = _slide(probe, anchors[piece], signs, trusted).argmax()
        best = _UNCHANGED
        for speed in range(len(SPEEDS)):
            balance, compared = _fit(probe[speed], SPEEDS[speed], cuts, anchors, places, signs, trusted)
            if balance > result[0]:
                best, result[0], result[1] = speed, balance, compared
        result[2] = min(_count(masks), _count(trusted))
        for change in -_OTHER_TEMPO, _OTHER_TEMPO:
            balance, _ = _fit(probe[best], SPEEDS[best] + change, cuts, anchors, places, signs, trusted)
            result[3] = max(result[3], balance)
        result[4] = best != _UNCHANGED
    return results


@kernel
def _greatest(fits: np.ndarray) -> int:
    best = 0
    for t in range(len(fits)):
        best = max(best, fits[t])
    return best


@kernel
def _slide(probe: np.ndarray, anchor: int, signs: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The balance of an anchor that starts at each stored frame, at the best of a few speeds."""
    best = np.zeros(len(signs), np.int32)
    for speed in _COARSE_SPEEDS:
        fits = np.zeros(len(signs), np.int32)
        for lag in range(0, min(_ANCHOR_SPAN, probe.shape[2] - anchor), _ANCHOR_STRIDE):
            sign, mask = probe[speed, 0, anchor + lag], probe[speed, 1, anchor + lag]
            later_signs, later_masks = signs[lag:], masks[lag:]
            for t in range(len(later_signs)):
                fits[t] += _balance(sign ^ later_signs[t], mask & later_masks[t])
        for t in range(len(best)):
            best[t] = max(best[t], fits[t])
    return best


@kernel
def _fit(
    bits: np.ndarray,
    tempo: float,
    cuts: np.ndarray,
    anchors: np.ndarray,
    places: np.ndarray,
    signs: np.ndarray,
    masks: np.ndarray,
) -> tuple[int, int]:
    """The balance and the bits compared, with each piece's anchor within a frame or so of its place."""
    total_balance = total_compared = 0
    for piece in range(len(places)):
        origin = places[piece] + _ANCHOR_SPAN / 2 - (anchors[piece] + _ANCHOR_SPAN / 2) * tempo
        best_balance = best_compared = 0
        for shift in _SHIFTS:
            balance = compared = 0
            for t in range(cuts[piece], cuts[piece + 1]):
                there = int(origin + shift + 0.5 + t * tempo)
                if 0 <= there < len(signs):
                    trusted = np.uint32(bits[1, t] & masks[there])
                    balance += _balance(bits[0, t] ^ signs[there], trusted)
                    compared += _popcount(trusted)
            if balance > best_balance:
                best_balance, best_compared = balance, compared
        total_balance += best_balance
        total_compared += best_compared
    return total_balance, total_compared
