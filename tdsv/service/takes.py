"""Checking enrolment takes: a bad one would spoil every later call."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tdsv.audio.events import runs
from tdsv.audio.levels import snr_db
from tdsv.errors import FLOOR_SCORE, TdsvError, Unscorable
from tdsv.features.base import clipped_share
from tdsv.hmm.phones import Grammar
from tdsv.service.judging import UNFAMILIAR, Attempt
from tdsv.system import VOICE, System

_LEAST_SPEECH_SECONDS = 0.5
_PHONES_A_SYLLABLE = 2.5
_MOST_CLIPPED = 0.02
_LEAST_SNR_DB = 14.0
# Log odds: for the words by the phone models alone, of one take and of all on average; then against the other takes.
_OTHER_WORDS_ALONE, _OTHER_TEXT, _OTHER_WORDS, _OTHER_VOICE = -10.0, -6.0, -4.5, -2.0


def word_odds(take: Attempt) -> float:
    """The log odds that the take says its claim, by the phone models alone. They cannot tell in another language."""
    return np.inf if take.foreign else take.system.evidence_alone(take.probe).get("words", np.inf)


def reading_likelihoods(readings: Sequence[Attempt]) -> np.ndarray:
    """Of one take under each reading. Each must explain all that any found, or a shorter one would always win."""
    likelihoods, found = np.full(len(readings), FLOOR_SCORE), {}
    if len(readings) == 1:
        return np.zeros(1)
    said = np.zeros(len(readings[0].samples), bool)
    for index, reading in enumerate(readings):
        with suppress(Unscorable):
            found[index] = each = reading.utterance.segmentation
            for start, end in [(0, len(said))] if each.spans is None else each.spans:
                said[start:end] = True
    for index, each in found.items():
        take = each.segmenter.segment_at(each.recording, each.claim, runs(said)).observations
        scores = each.segmenter.models.mixtures.log_likelihoods(take.features)
        likelihoods[index] = scores[take.alignment.states, np.arange(len(take.features))].sum()
    return likelihoods


def check_take(take: Attempt) -> None:
    """Raise Unscorable, with a code, if the take is unfit on its own."""
    phrase, segmentation = take.phrase, take.utterance.segmentation
    if (clipped := clipped_share(phrase, phrase.min(), phrase.max())) > _MOST_CLIPPED:
        raise Unscorable(f"clipped: {clipped:.0%} of the samples are at the limit", code="clipped")
    if (snr := snr_db(phrase)) < _LEAST_SNR_DB:
        cause = f"too noisy: speech is {snr:.0f} dB above the noise, and {_LEAST_SNR_DB:.0f} is needed"
        raise Unscorable(cause, code="too_noisy")
    seconds = segmentation.alignment.speech.sum() * take.system.segmenter.front_end.step_ms / 1000
    if seconds < _LEAST_SPEECH_SECONDS:
        cause = f"too short: {seconds:.1f} s of speech, and {_LEAST_SPEECH_SECONDS} is needed"
        raise Unscorable(cause, code="too_short")
    if word_odds(take) < _OTHER_WORDS_ALONE:
        raise Unscorable(f"other words than '{' '.join(take.claim.words)}', or too short for them", code="wrong_words")


def faults_between(takes: Sequence[Attempt]) -> dict[int, Unscorable]:
    """What is wrong with takes that each passed `check_take`, by their index. Of two that differ, either may be."""
    if np.mean([word_odds(take) for take in takes]) < _OTHER_TEXT:
        fault = Unscorable(f"other words than '{' '.join(takes[0].claim.words)}'", code="wrong_words")
        return dict.fromkeys(range(len(takes)), fault)
    if len(takes) < 2:
        return {}
    rests = [take.system.enrol([other.probe for other in takes if other is not take]) for take in takes]
    if not any(take.is_familiar(rest) for take, rest in zip(takes, rests, strict=True)):
        return dict.fromkeys(range(len(takes)), Unscorable(UNFAMILIAR, code="unfamiliar_line"))
    evidence = [take.scores([rest])[0].evidence for take, rest in zip(takes, rests, strict=True)]
    for take, each in zip(takes, evidence, strict=True):
        if not set(take.claim.words) <= {word for other in takes if other is not take for word in other.claim.words}:
            each.pop("words", None)  # there is nothing to compare them with
    for name, least, cause, code in (
        ("words", _OTHER_WORDS, "other words", "wrong_words"),
        (VOICE, _OTHER_VOICE, "another voice", "wrong_voice"),
    ):
        odds = np.nan_to_num([each.get(name, 0) for each in evidence])
        if odds.min() < least:
            return {int(odds.argmin()): Unscorable(f"{cause} than in the other takes", code=code)}
    return {}


def shortfall(system: System, claim: Grammar) -> TdsvError | None:
    """Why the false-accept rate cannot be kept for this pass-phrase, if that is so. A prompted speaker has none."""
    if not claim.words or not system.calibration:
        return None
    segmenter, least = system.segmenter, system.calibration.least_states
    if (states := segmenter.distinct_states(claim)) >= least:
        return None
    has, needs = (math.ceil(count / segmenter.models.states_per_phone) for count in (states, least))
    syllables = math.ceil((needs - has) / _PHONES_A_SYLLABLE)
    return TdsvError(
        f"the phrase is too short to tell voices apart: its different words have {has} speech sounds, and {needs} are "
        f"needed; add at least {needs - has} more, which is about {syllables} syllable{'s' * (syllables > 1)}",
        code="phrase_too_short",
    )
