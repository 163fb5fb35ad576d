"""Finding the best match among many voiceprints, a few at a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tdsv.errors import Unscorable
from tdsv.grouping import grouped
from tdsv.service.judging import Attempt, Scored
from tdsv.service.store import Enrolled, Speaker, transaction
from tdsv.system import System, Voiceprint

_VOICEPRINTS_AT_ONCE = 100


class Match(NamedTuple):
    evidence: Scored
    speaker: Speaker
    enrolled: Enrolled
    attempt: Attempt


def best_match(store: Path, speakers: Sequence[Speaker], systems: Mapping[str, System], recording: np.ndarray) -> Match:
    """The recording is aligned once for each distinct phrase."""
    best, failure = None, Unscorable("too short for any enrolled phrase")
    for (model, _), group in grouped(speakers, lambda each: (each.model, each.text)).items():
        attempt = None
        try:
            for batch in _batches(store, group):
                voiceprints = [Voiceprint.from_bytes(enrolled.voiceprint) for _, enrolled in batch]
                attempt = attempt or Attempt(systems[model], recording, voiceprints[0].claim)
                for evidence, (speaker, enrolled) in zip(attempt.scores(voiceprints), batch, strict=True):
                    if evidence[0] > (best.evidence[0] if best else -np.inf):
                        best = Match(evidence, speaker, enrolled, attempt)
        except Unscorable as reason:
            failure = reason
    if best is None:
        raise failure
    return best


def _batches(path: Path, speakers: Sequence[Speaker]) -> Iterator[list[tuple[Speaker, Enrolled]]]:
    """Writers are not kept waiting, so anyone deleted or enrolled afresh meanwhile is left out."""
    for first in range(0, len(speakers), _VOICEPRINTS_AT_ONCE):
        with transaction(path) as store:
            batch = [
                (now, store.enrolled(now.name))
                for listed in speakers[first : first + _VOICEPRINTS_AT_ONCE]
                if store.has(listed.name) and (now := store.speaker(listed.name)).enrolled_at == listed.enrolled_at
            ]
        if batch:
            yield batch
