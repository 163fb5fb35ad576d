"""Writing score files, with the floor and a reason for each trial that has no score."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tdsv.errors import FLOOR_SCORE
from tdsv.files import numbered_lines, write_lines

Pair = tuple[str, str]  # model and test


def write_scores(path: Path, trials: Sequence[Pair], scores: np.ndarray, reasons: Mapping[Pair, str]) -> None:
    """A score that is not finite is written as the floor."""
    unscorable = [trials[row] for row in np.flatnonzero(~np.isfinite(scores)).tolist()]
    write_lines(
        path.with_suffix(".unscorable"), (f"{' '.join(t)} {reasons.get(t, 'no reason given')}" for t in unscorable)
    )
    values = np.where(np.isfinite(scores), scores, FLOOR_SCORE).tolist()
    write_lines(path, (f"{model} {test} {score:.6f}" for (model, test), score in zip(trials, values, strict=True)))


def without_floors(scores: np.ndarray) -> np.ndarray:
    """NaN for the floor, so that no arithmetic can lift it."""
    return np.where(scores > FLOOR_SCORE, scores, np.nan)


def reasons_beside(path: Path) -> dict[Pair, str]:
    listing = path.with_suffix(".unscorable")
    rows = (line.split(maxsplit=2) for _, line in (numbered_lines(listing) if listing.exists() else ()))
    return {(row[0], row[1]): row[2] for row in rows if len(row) == 3}
