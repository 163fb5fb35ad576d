"""Finding who a caller is among many voiceprints: by their sketches, then their voices, then every check."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from tdsv.audio.decode import Audio
from tdsv.errors import InputError, Unscorable
from tdsv.hmm.phones import Grammar
from tdsv.lexicon.text import fold, is_letter
from tdsv.service.claims import phrase_lexicon, phrase_readings
from tdsv.service.decisions import Decision, Policy, retry
from tdsv.service.judging import Attempt
from tdsv.service.models import Models
from tdsv.service.recordings import samples_of
from tdsv.service.roster import Group, batches
from tdsv.service.speakers import Speaker
from tdsv.service.store import Store, Transaction, audit, unless_unavailable
from tdsv.service.verification import Claimant
from tdsv.system import VOICE, Probe, System, Voiceprint

_SHORTLIST = 8


class _Candidates(NamedTuple):
    system: System
    group: Group


class _Match(NamedTuple):
    score: float
    speaker: Speaker
    voiceprint: Voiceprint
    attempt: Attempt


def identify(
    store: Store,
    policy: Policy,
    models: Models,
    audio: Audio,
    text: str | None,
    language: str,
    rate: float | None,
    channel: int | None,
) -> Decision:
    """An attempt against the best match alone, whom only an accept names. A locked speaker is never compared."""
    with store.transaction() as opened:
        candidates, locked = _candidates(opened, models, text, language), opened.locked_names()
    for system in {each.system for each in candidates}:
        system.threshold(policy.false_accept_rate)  # a rate that it cannot keep is an error, whoever calls
    if all(speaker.name in locked for each in candidates for speaker in each.group.speakers):
        return _logged(store, Decision("reject", "every candidate is locked out", code="locked_out"))
    try:
        best = _best_match(store, candidates, locked, samples_of(audio, rate, channel))
        claimant = Claimant.load(store, policy, models, best.speaker.name)
        if claimant.speaker.enrolled_at != best.speaker.enrolled_at:
            raise Unscorable("the best match was enrolled afresh during the attempt", code="enrolment_changed")
        # With more voices to choose from, one is more likely to match by chance.
        choices = sum(len(each.group.speakers) for each in candidates)
        judged = claimant.judge(best.attempt, claimant.threshold() + math.log(choices))
    except Unscorable as fault:
        return _logged(store, retry(fault))
    decision = claimant.record(judged, "identify")
    return decision if decision else replace(decision, speaker=None, reenrol=False)


def _logged(store: Store, decision: Decision) -> Decision:
    """It concerns no one speaker and lets nobody in, so it can be told even if it cannot be logged."""
    with unless_unavailable():
        store.write_quickly(lambda opened: audit.log(opened, "identify", None, decision))
    return decision


def _candidates(store: Transaction, models: Models, text: str | None, language: str) -> list[_Candidates]:
    groups = models.roster.groups(store)
    systems = {model: models.stored(store, model) for model in {model for model, _ in groups}}
    if text is not None:
        phrases = {model: _spellings(system, text, language) for model, system in systems.items()}
        groups = {(model, said): group for (model, said), group in groups.items() if _unspaced(said) in phrases[model]}
    if not groups:
        phrase = "a pass-phrase" if text is None else f"the phrase {text!r}"
        raise InputError(store.label, f"nobody is enrolled with {phrase}", code="unknown_speaker")
    return [_Candidates(systems[model], group) for (model, _), group in groups.items()]


def _spellings(system: System, text: str, language: str) -> set[str]:
    """With `text` as it was typed, since a lexicon given at enrolment may have kept a word such as "r2d2" whole."""
    readings = phrase_readings(phrase_lexicon(system, language), text, language)
    return {_unspaced(phrase) for phrase in (fold(text), *map(" ".join, readings))}


def _unspaced(phrase: str) -> str:
    return "".join(filter(is_letter, phrase))


def _best_match(store: Store, candidates: Sequence[_Candidates], locked: set[str], samples: np.ndarray) -> _Match:
    """The recording is aligned once for each distinct phrase. Only the best voices meet the checks, which are slow."""
    shortlist, faults = list[_Match](), [Unscorable("too short for any enrolled phrase", code="too_short")]
    for each in candidates:
        shortlist += _matches(store, each, locked, samples, faults)
        shortlist = heapq.nlargest(_SHORTLIST, shortlist, key=lambda match: match.score)
    checked = [match._replace(score=match.attempt.scores([match.voiceprint])[0].score) for match in shortlist]
    if not (checked := [match for match in checked if np.isfinite(match.score)]):
        raise faults[-1]
    return max(checked, key=lambda match: match.score)


def _matches(
    store: Store, candidates: _Candidates, locked: set[str], samples: np.ndarray, faults: list[Unscorable]
) -> list[_Match]:
    """The best voices of one text, which may have been enrolled in several languages. It adds to `faults`."""
    system, best = candidates.system, list[_Match]()
    attempt_for, unchecked = cache(partial(Attempt, system, samples)), replace(system, checks=())

    def probe_for(claim: Grammar) -> Probe | None:
        try:
            return attempt_for(claim).probe
        except Unscorable as fault:
            faults.append(fault)
            return None

    for claim, batch in batches(store, candidates.group.nearest(store, system, probe_for, locked)):
        if probe := probe_for(claim):
            panel = unchecked.panel([voiceprint for _, voiceprint in batch])
            try:
                odds = unchecked.evidence(panel, np.arange(len(batch)), probe)[VOICE]
            except Unscorable as fault:
                faults.append(fault)
                continue
            best += [_Match(odds[row], *batch[row], attempt_for(claim)) for row in np.flatnonzero(np.isfinite(odds))]
            best = heapq.nlargest(_SHORTLIST, best, key=lambda match: match.score)
    return best
