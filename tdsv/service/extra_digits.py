"""A recording of many digits holds the answer to many prompts, so an answer may hold no others."""

from contextlib import suppress

import numpy as np

from tdsv.audio import RATE
from tdsv.audio.levels import active_level
from tdsv.errors import Unscorable
from tdsv.hmm.phones import Grammar
from tdsv.service.claims import DIGITS, digits_claim
from tdsv.system import System
from tdsv.system.segmenter import Segmentation

_CONSONANT = RATE * 3 // 20  # samples kept on each side of a vowel
_ECHO_GAIN = 0.25  # of the answer's level; anything fainter is the prompt's echo, or the room
_MOST_VOWELS = 6  # besides the answer's; more are not examined, and reject
_DIGIT_ODDS = -1.0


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

    # A digit alone is too short to show the channel, so it is tried as the answer's last word.
    extended = np.concatenate([answer.phrase.samples, samples[speech & left_out]])
    for digit in DIGITS:
        extra = digits_claim(system, digit)
        claim = Grammar(answer.claim.words + extra.words, answer.claim.pronunciations + extra.pronunciations)
        with suppress(Unscorable):
            if system.evidence_alone(system.probe(extended, claim)).get("words", np.inf) > _DIGIT_ODDS:
                return True
    return False
