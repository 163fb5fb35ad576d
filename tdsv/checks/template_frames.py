"""Frames that show what was said, and little of the line or the voice."""

from collections.abc import Iterable, Sequence

import numpy as np

from tdsv.audio.levels import block_levels
from tdsv.compensation import Take
from tdsv.hmm.warping import warp
from tdsv.verifiers.algebra import unit_rows

_CONTEXT = np.array([-4, -2, 0, 2, 4])  # frames
_WARP_PENALTY = 0.1
_LOUD_RANGE_DB = 30


def fit_projection(takes: Iterable[Take], states: int, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """The linear discriminants of the phone states, and each state's direction among them."""
    counts, sums, scatter = np.zeros(states), np.zeros(()), np.zeros(())
    for take in takes:
        speech = take.alignment.speech
        stacked = _stacked(take.features, 1)[speech]
        member = (np.arange(states)[:, None] == take.alignment.states[speech]).astype(np.float32)
        counts, sums, scatter = counts + member.sum(axis=1), sums + member @ stacked, scatter + stacked.T @ stacked
    means = sums / np.maximum(counts, 1)[:, None]
    variances, axes = np.linalg.eigh((scatter - sums.T @ means) / counts.sum())
    # Slopes are sums of their neighbours' values, so some axes hold nothing but rounding.
    whitening = axes / np.sqrt(np.maximum(variances, 0) + 1e-4 * variances.mean())
    centred = (means - sums.sum(axis=0) / counts.sum()) @ whitening
    best = np.linalg.eigh(centred.T * counts @ centred)[1][:, ::-1][:, :dimensions]
    return whitening @ best, unit_rows(centred @ best)


def content_frames(observations: np.ndarray, loudness: np.ndarray, projection: np.ndarray, stride: int) -> np.ndarray:
    """One frame in `stride`, less the mean of the loud ones, and of unit length."""
    frames, weights = _stacked(observations, stride) @ projection, loudness[::stride]
    return unit_rows(frames - weights @ frames / (weights.sum() + 1e-9))


def frame_loudness(samples: np.ndarray, frames: int) -> np.ndarray:
    """0 for background, and 1 for speech."""
    levels = block_levels(samples)
    levels = np.interp(np.linspace(0, len(levels) - 1, frames), np.arange(len(levels)), levels - levels.max())
    background = np.clip(np.sort(levels)[frames // 10], -_LOUD_RANGE_DB, -1e-3)
    return (2 - 2 * levels / background).clip(0, 1).astype(np.float32)


def averaged(templates: Sequence[np.ndarray], weights: Sequence[float]) -> np.ndarray:
    """One word's templates, warped to the one of median length."""
    by_length = np.argsort([len(template) for template in templates])
    reference = templates[by_length[len(templates) // 2]].astype(np.float32)
    total = np.zeros_like(reference)
    for template, weight in zip(templates, weights, strict=True):
        path, warped = warp(reference @ template.T, _WARP_PENALTY), np.zeros_like(reference)
        np.add.at(warped, path[:, 0], template[path[:, 1]])
        total += weight * unit_rows(warped)
    return unit_rows(total)


def _stacked(observations: np.ndarray, stride: int) -> np.ndarray:
    neighbours = np.arange(0, len(observations), stride)[:, None] + _CONTEXT
    return observations.take(neighbours, axis=0, mode="clip").reshape(len(neighbours), -1)
