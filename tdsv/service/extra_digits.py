"""A recording of many digits holds the answer to many prompts, so an answer may hold no others."""

from contextlib import suppress

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.events import runs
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
_MENDED = 1.5  # what the worst word gains in log odds, if the rest was part of it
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

    # The search can cut short a word that fits badly. Its remainder is no other digit.
    with suppress(Unscorable):
        whole = system.segmenter.segment_at(answer.recording, answer.claim, runs(speech | ~left_out))
        if _word_odds(system, whole).min() > _word_odds(system, answer).min() + _MENDED:
            return False

    # A word alone is too short to show the channel, so each is judged after the answer.
    extended = Recording.of(np.concatenate([answer.phrase.samples, samples[speech & left_out]]))
    digits = digits_claim(system, DIGITS).words  # without "oh", which is also a hesitation
    digit = max(_odds_as_last_word(system, extended, answer.claim, word, anywhere=True) for word in digits)
    filler = max(_odds_as_last_word(system, extended, answer.claim, word, anywhere=False) for word in _FILLERS)
    return digit >= max(filler - _FILLER_LEAD, _LEAST_DIGIT_ODDS)


def _odds_as_last_word(system: System, recording: Recording, answer: Grammar, word: str, anywhere: bool) -> float:
    """Unless it may be `anywhere` in what follows the answer, the word must explain all of that."""
    try:
        last = claim_for(system, (word,))
        claim = Grammar(answer.words + last.words, answer.pronunciations + last.pronunciations)
        segmenter = system.segmenter
        found = segmenter.segment(recording, claim) if anywhere else segmenter.segment_at(recording, claim, None)
    except TdsvError:  # too short for it, or a model for another language
        return -np.inf
    return float(_word_odds(system, found)[-1])


def _word_odds(system: System, found: Segmentation) -> np.ndarray:
    """With no check of the words, any speech passes for any word."""
    check = system.scoring_checks.get("words")
    return check.each_word_alone(check.prepare(found)) if isinstance(check, PhraseCheck) else np.zeros(1)
