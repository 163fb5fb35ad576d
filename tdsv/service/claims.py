"""From what the application typed to the words that a caller may say."""

from contextlib import suppress
from dataclasses import replace

from tdsv.errors import TdsvError
from tdsv.hmm.phones import Grammar
from tdsv.lexicon import Lexicon, complete, normalise, readings
from tdsv.lexicon.languages import foreign_readings, is_english
from tdsv.lexicon.pronunciations import is_arpabet
from tdsv.lexicon.user import UserLexicon, user_lexicon
from tdsv.methods import Words
from tdsv.system import System

DIGITS = "0123456789"
_MOST_WORDS, _LONGEST_TEXT = 40, 2000


def claim_for(system: System, words: Words) -> Grammar:
    """Words that the model's lexicon lacks come from CMUdict."""
    return Grammar.of(words, complete(system.segmenter.lexicon, _counted(words)))


def phrase_readings(lexicon: Lexicon, text: str, language: str) -> list[tuple[str, ...]]:
    """The usual ways to say a pass-phrase, the commonest first."""
    read = readings if is_english(language) else foreign_readings
    return read(_checked(text), lexicon)


def phrase_lexicon(system: System, language: str, given: UserLexicon | None = None) -> Lexicon:
    """The words that need no guess: the user's, and the model's unless they may be another language's."""
    lexicon = system.segmenter.lexicon
    if not is_english(language) and is_arpabet(lexicon):
        # German "was" is not English "was". No word has a space, yet the entries still show how phones are spelt.
        lexicon = {f"en {word}": ways for word, ways in lexicon.items() if word.isalpha()}
    return lexicon if given is None else lexicon | user_lexicon(given, system.segmenter.models.phones[1:])


def phrase_claims(system: System, text: str, language: str = "en", given: UserLexicon | None = None) -> list[Grammar]:
    """One for each reading that can be pronounced."""
    lexicon = phrase_lexicon(system, language, given)
    claims, faults = [], []
    for words in phrase_readings(lexicon, text, language):
        try:
            lexicon = complete(lexicon, _counted(words), language)
            claims.append(Grammar.of(words, lexicon))
        except TdsvError as fault:
            faults.append(fault)
    if not claims:
        raise faults[0]
    return claims


def digits_claim(system: System, text: str) -> Grammar:
    """Digits are said one by one, and zero may be said as "oh"."""
    if _checked(text).replace(" ", "").isdecimal():
        text = " ".join(text)
    claim = claim_for(system, normalise(text, system.segmenter.lexicon))
    with suppress(TdsvError):  # a model for another language has no such word
        (oh,) = claim_for(system, ("oh",)).pronunciations
        pairs = zip(claim.words, claim.pronunciations, strict=True)
        claim = replace(claim, pronunciations=tuple(ways + oh if word == "zero" else ways for word, ways in pairs))
    return claim


def _counted(words: Words) -> Words:
    if not words:
        raise TdsvError("the text holds no words")
    if len(words) > _MOST_WORDS:
        raise TdsvError(f"a text may have {_MOST_WORDS} words at most")
    return words


def _checked(text: str) -> str:
    if not isinstance(text, str) or len(text) > _LONGEST_TEXT:
        raise TdsvError(f"a text is a string of {_LONGEST_TEXT} characters at most")
    return text
