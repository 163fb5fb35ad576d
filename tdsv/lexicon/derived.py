"""Pronunciations of English words that CMUdict lacks, made from words that it has."""

import re
import unicodedata

from tdsv.lexicon.cmudict import Pronunciations, english

_PLAIN_LETTERS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i"})
_SIBILANTS = {"S", "Z", "SH", "ZH", "CH", "JH"}
_VOICELESS = {"P", "T", "K", "F", "TH"}
_PLURALS = (("'s", ""), ("s", ""), ("es", ""), ("ies", "y"))  # the ending, and what it replaced
_SHORTEST_PART = 3  # CMUdict holds almost any two letters, as a name or an abbreviation


def unaccented(word: str) -> str:
    letters = unicodedata.normalize("NFKD", word.casefold().translate(_PLAIN_LETTERS))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def derived(word: str) -> Pronunciations:
    """CMUdict's, or those of the word without accents, or as a plural, initials or a compound. There may be none."""
    word = unaccented(word)
    return english(word) or _plural(word) or _initials(word) or _compound(word)


def _plural(word: str) -> Pronunciations:
    for ending, replaced in _PLURALS:
        stem = word.removesuffix(ending) + replaced
        if not word.endswith(ending) or len(stem) < _SHORTEST_PART:
            continue
        if ways := derived(stem) if ending == "'s" else english(stem):
            return tuple(way + _plural_ending(way[-1]) for way in ways)
    return ()


def _plural_ending(last_phone: str) -> tuple[str, ...]:
    if last_phone in _SIBILANTS:
        return ("IH", "Z")
    return ("S",) if last_phone in _VOICELESS else ("Z",)


def _initials(word: str) -> Pronunciations:
    if not re.fullmatch("[b-df-hj-np-tv-xz]+", word):  # with a vowel, it may be said as a word
        return ()
    return (tuple(phone for letter in word for phone in english(f"{letter}.")[0]),)


def _compound(word: str) -> Pronunciations:
    cuts = range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1)
    for cut in sorted(cuts, key=lambda cut: abs(2 * cut - len(word))):  # an even cut is the likeliest
        starts = english(word[:cut])
        ends = starts and (english(word[cut:]) or _plural(word[cut:]))
        if ends:
            return tuple(dict.fromkeys(start + end for start in starts for end in ends))
    return ()
