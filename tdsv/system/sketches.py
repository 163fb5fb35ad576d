"""Short vectors whose products rank voices roughly as their scores would, for a first pass over very many."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tdsv.system.system import Probe, System
from tdsv.system.voiceprint import Voiceprint
from tdsv.verifiers.algebra import unit_rows

SKETCH_SIZE = 1024  # folding adds noise of about 1 / √size to a cosine


def sketches(system: System, voices: Sequence[Voiceprint] | Sequence[Probe]) -> np.ndarray | None:
    """[voices, SKETCH_SIZE] at unit length, all under one claim; none if no part of the system has directions."""
    words = voices[0].claim.words
    by_part = [part.verifier.directions([v.parts[i] for v in voices], words) for i, part in enumerate(system.parts)]
    offered = [directions for directions in by_part if directions is not None]
    if not offered:
        return None
    joined = np.nan_to_num(np.hstack(offered))
    padded = np.pad(joined, ((0, 0), (0, -joined.shape[1] % SKETCH_SIZE)))
    folded = (padded * _signs(padded.shape[1])).reshape(len(voices), -1, SKETCH_SIZE).sum(axis=1)
    return unit_rows(folded)


@lru_cache(maxsize=16)
def _signs(count: int) -> np.ndarray:
    """Random, so that what folding mixes cancels on average."""
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), count)
