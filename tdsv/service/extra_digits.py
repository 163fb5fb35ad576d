"""A recording of many digits holds the answer to many prompts, so an answer may hold no others."""

from contextlib import suppress

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.levels import active_level
from tdsv.checks.phrase import PhraseCheck
from tdsv.errors import TdsvError, Unscorable
from tdsv.features.recording import Recording
from tdsv.hmm.phones import Grammar
from tdsv.service.claims import DIGITS, claim_for, digits_claim
from tdsv.system import System
from tdsv.system.segmenter import Segmentation

_CONSONANT = RATE * 3 // 20  # samples kept on each side of a vowel
_ECHO_GAIN = 0.25  # of the answer's level; anything fainter is the prompt's echo, or the room
_MOST_VOWELS = 6  # besides the answer's; more are not examined, and reject
_LEAST_DIGIT_ODDS = -1.0
_FILLER_LEAD = 0.7  # in log odds, that a hesitation needs over every digit
_FILLERS = ("uh", "um", "er")


def says_extra_digits(system: System, answer: Segmentation, vowels: np.ndarray) -> bool:
    """Whether the speech that the search left out holds a digit. `vowels` is [n, 2], in samples of the recording."""
    if answer.spans is None:
        return False
    samples = answer.recording.samples
    left_out, speech = np.ones(len(samples), bool), np.zeros(len(samples), bool)
    for start, end in answer.spans:
        left_out[start:end] = False
    faintest = _ECHO_GAIN * active_level(answer.phrase.samples)
    others = [(start, end) for start, end in vowels if left_out[start:end].mean() > 0.5]
    others = [(start, end) for start, end in others if active_level(samples[start:end]) > faintest]
    if not 0 < len(others) <= _MOST_VOWELS:
        return bool(others)
    for start, end in others:
        speech[max(start - _CONSONANT, 0) : end + _CONSONANT] = True

    extended = np.concatenate([answer.phrase.samples, samples[speech & left_out]])
    words = digits_claim(system, DIGITS).words  # without "oh", which is also a hesitation
    digit = max(_odds_as_last_word(system, extended, answer.claim, claim_for(system, (word,))) for word in words)
    filler = -np.inf
    for word in _FILLERS:
        with suppress(TdsvError):  # a model for another language has no such word
            filler = max(filler, _odds_as_last_word(system, extended, answer.claim, claim_for(system, (word,))))
    return digit >= max(filler - _FILLER_LEAD, _LEAST_DIGIT_ODDS)


def _odds_as_last_word(system: System, samples: np.ndarray, answer: Grammar, word: Grammar) -> float:
    """A word alone is too short to show the channel, so it is judged after the answer."""
    check = system.scoring_checks.get("words")
    if not isinstance(check, PhraseCheck):
        return np.inf
    claim = Grammar(answer.words + word.words, answer.pronunciations + word.pronunciations)
    try:
        found = system.segmenter.segment(Recording.of(samples), claim)
    except Unscorable:
        return -np.inf
    return float(check.each_word_alone(check.prepare(found))[-1])
