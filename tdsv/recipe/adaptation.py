"""Li's supervised adaptation protocol: which tests update a model, and which version scores each trial."""

from collections.abc import Sequence

import numpy as np

from tdsv.corpus.protocol import Trial
from tdsv.grouping import grouped

ADAPTING_TESTS = (2, 4, 6, 8)  # of each model's true-speaker tests, counted from 1


def plan(trials: Sequence[Trial], is_target: np.ndarray) -> tuple[np.ndarray, dict[str, list[Trial]]]:
    """For each trial, how many updates its model has had; for each model, the trials that update it."""
    versions = np.zeros(len(trials), int)
    updates = {}
    for model, rows in grouped(range(len(trials)), lambda row: trials[row].model).items():
        rows.sort(key=lambda row: trials[row].order)
        targets, others = [row for row in rows if is_target[row]], [row for row in rows if not is_target[row]]
        fewest = min((len(trials[row].utterances) for row in targets), default=0)
        single = [row for row in targets if len(trials[row].utterances) == fewest]
        updates[model] = [trials[single[n - 1]] for n in ADAPTING_TESTS if n <= len(single)]
        for row in targets:
            versions[row] = _updates_before(trials[row], updates[model])
        # Impostors meet each version in proportion to its target trials.
        for place, row in enumerate(others if targets else []):
            share = versions[single[place * len(single) // len(others)]]
            versions[row] = min(share, _updates_without(trials[row], updates[model]))
    return versions, updates


def _updates_before(trial: Trial, updates: Sequence[Trial]) -> int:
    return min(sum(update.order < trial.order for update in updates), _updates_without(trial, updates))


def _updates_without(trial: Trial, updates: Sequence[Trial]) -> int:
    """How many updates come before the first that holds any of the trial's own audio."""
    own = set(trial.utterances)
    return next((count for count, update in enumerate(updates) if own.intersection(update.utterances)), len(updates))
