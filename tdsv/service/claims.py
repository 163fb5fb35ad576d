"""From what the application typed to the words that a caller may say."""

from contextlib import suppress
from dataclasses import replace

from tdsv.errors import TdsvError
from tdsv.hmm.phones import Grammar
from tdsv.lexicon import complete, normalise, readings
from tdsv.methods import Words
from tdsv.system import System

DIGITS = "0123456789"
_MOST_WORDS, _LONGEST_TEXT = 40, 2000


def claim_for(system: System, words: Words) -> Grammar:
    """Words that the model's lexicon lacks come from CMUdict."""
    if not words:
        raise TdsvError("the text holds no words")
    return Grammar.of(words, complete(system.segmenter.lexicon, words))


def phrase_readings(system: System, text: str) -> list[tuple[str, ...]]:
    """The usual ways to say a pass-phrase, the commonest first."""
    return readings(_checked(text), system.segmenter.lexicon) or [()]


def phrase_claims(system: System, text: str) -> list[Grammar]:
    """One for each reading that the model can pronounce."""
    claims, faults = [], []
    for words in phrase_readings(system, text):
        try:
            claims.append(_claim(system, words))
        except TdsvError as fault:
            faults.append(fault)
    if not claims:
        raise faults[0]
    return claims


def digits_claim(system: System, text: str) -> Grammar:
    """Digits are said one by one, and zero may be said as "oh"."""
    if _checked(text).replace(" ", "").isdecimal():
        text = " ".join(text)
    claim = _claim(system, normalise(text, system.segmenter.lexicon))
    with suppress(TdsvError):  # a model for another language has no such word
        (oh,) = claim_for(system, ("oh",)).pronunciations
        pairs = zip(claim.words, claim.pronunciations, strict=True)
        claim = replace(claim, pronunciations=tuple(ways + oh if word == "zero" else ways for word, ways in pairs))
    return claim


def _claim(system: System, words: tuple[str, ...]) -> Grammar:
    if len(words) > _MOST_WORDS:
        raise TdsvError(f"a text may have {_MOST_WORDS} words at most")
    return claim_for(system, words)


def _checked(text: str) -> str:
    if not isinstance(text, str) or len(text) > _LONGEST_TEXT:
        raise TdsvError(f"a text is a string of {_LONGEST_TEXT} characters at most")
    return text
