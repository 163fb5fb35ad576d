"""Finding who a caller is among many voiceprints, a few at a time."""

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tdsv.audio.decode import Audio
from tdsv.errors import InputError, Unscorable
from tdsv.grouping import grouped
from tdsv.hmm.phones import Grammar
from tdsv.lexicon.text import fold, is_letter
from tdsv.service.claims import phrase_lexicon, phrase_readings
from tdsv.service.decisions import Decision, Policy, retry
from tdsv.service.judging import Attempt
from tdsv.service.models import Models
from tdsv.service.recordings import samples_of
from tdsv.service.speakers import Speaker
from tdsv.service.store import Store, audit, unless_unavailable
from tdsv.service.verification import Claimant
from tdsv.system import VOICE, System, Voiceprint

_VOICEPRINTS_AT_ONCE = 100
_SHORTLIST = 8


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
    speakers, systems = _candidates(store, models, text, language)
    thresholds = {model: system.threshold(policy.false_accept_rate) for model, system in systems.items()}
    unlocked = [speaker for speaker in speakers if not speaker.locked]
    if not unlocked:
        return _logged(store, Decision("reject", "every candidate is locked out", code="locked_out"))
    try:
        best = _best_match(store, unlocked, systems, samples_of(audio, rate, channel))
        claimant = Claimant.load(store, policy, models, best.speaker.name)
        if claimant.speaker.enrolled_at != best.speaker.enrolled_at:
            raise Unscorable("the best match was enrolled afresh during the attempt", code="enrolment_changed")
        # With more voices to choose from, one is more likely to match by chance.
        judged = claimant.judge(best.attempt, thresholds[best.speaker.model] + math.log(len(speakers)))
    except Unscorable as fault:
        return _logged(store, retry(fault))
    decision = claimant.record(judged, "identify")
    return decision if decision else replace(decision, speaker=None, reenrol=False)


def _logged(store: Store, decision: Decision) -> Decision:
    """It concerns no one speaker and lets nobody in, so it can be told even if it cannot be logged."""
    with unless_unavailable():
        store.write_quickly(lambda opened: audit.log(opened, "identify", None, decision))
    return decision


def _candidates(
    store: Store, models: Models, text: str | None, language: str
) -> tuple[list[Speaker], dict[str, System]]:
    with store.transaction() as opened:
        speakers = [speaker for speaker in opened.speakers() if speaker.text]
        systems = {model: models.stored(opened, model) for model in {speaker.model for speaker in speakers}}
    if text is not None:
        phrases = {model: _spellings(system, text, language) for model, system in systems.items()}
        speakers = [speaker for speaker in speakers if _unspaced(speaker.text or "") in phrases[speaker.model]]
    if not speakers:
        phrase = "a pass-phrase" if text is None else f"the phrase {text!r}"
        raise InputError(store.database.label, f"nobody is enrolled with {phrase}", code="unknown_speaker")
    return speakers, {speaker.model: systems[speaker.model] for speaker in speakers}


def _spellings(system: System, text: str, language: str) -> set[str]:
    """With `text` as it was typed, since a lexicon given at enrolment may have kept a word such as "r2d2" whole."""
    readings = phrase_readings(phrase_lexicon(system, language), text, language)
    return {_unspaced(phrase) for phrase in (fold(text), *map(" ".join, readings))}


def _unspaced(phrase: str) -> str:
    return "".join(filter(is_letter, phrase))


def _best_match(
    store: Store, speakers: Sequence[Speaker], systems: Mapping[str, System], samples: np.ndarray
) -> _Match:
    """The recording is aligned once for each distinct phrase. Only the best voices meet the checks, which are slow."""
    shortlist, failure = list[_Match](), Unscorable("too short for any enrolled phrase", code="too_short")
    for (model, _), group in grouped(speakers, lambda speaker: (speaker.model, speaker.text)).items():
        attempts: dict[Grammar, Attempt] = {}  # one text may have been enrolled in several languages
        unchecked = replace(systems[model], checks=())
        for claim, batch in _batches(store, group):
            attempt = attempts.setdefault(claim, Attempt(systems[model], samples, claim))
            panel = unchecked.panel([voiceprint for _, voiceprint in batch])
            try:
                odds = unchecked.evidence(panel, np.arange(len(batch)), attempt.probe)[VOICE]
            except Unscorable as fault:
                failure = fault
                continue
            shortlist += [_Match(odds[row], *batch[row], attempt) for row in np.flatnonzero(np.isfinite(odds))]
            shortlist = heapq.nlargest(_SHORTLIST, shortlist, key=lambda match: match.score)
    checked = [match._replace(score=match.attempt.scores([match.voiceprint])[0].score) for match in shortlist]
    if not (checked := [match for match in checked if np.isfinite(match.score)]):
        raise failure
    return max(checked, key=lambda match: match.score)


def _batches(store: Store, speakers: Sequence[Speaker]) -> Iterator[tuple[Grammar, list[tuple[Speaker, Voiceprint]]]]:
    """Writers are not kept waiting, so anyone deleted or enrolled afresh meanwhile is left out."""
    for first in range(0, len(speakers), _VOICEPRINTS_AT_ONCE):
        with store.transaction() as opened:
            batch = [each for each in speakers[first : first + _VOICEPRINTS_AT_ONCE] if opened.still_holds(each)]
            blobs = [opened.blob(speaker, "voiceprint") for speaker in batch]
        voiceprints = [Voiceprint.from_bytes(blob, checked=True) for blob in blobs]
        yield from grouped(zip(batch, voiceprints, strict=True), lambda pair: pair[1].claim).items()
