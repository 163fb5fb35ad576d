"""Typed text as spoken words."""

import re
import unicodedata
from collections.abc import Container, Iterator
from itertools import groupby, islice, product

from tdsv.lexicon.brackets import without_marks
from tdsv.lexicon.cmudict import english
from tdsv.lexicon.numbers import DIGITS, NUMBER, ways_to_say
from tdsv.lexicon.rewordings import rewordings

MOST_READINGS = 32
_MOST_MIXTURES = 512  # of the numbers' ways, that are ranked
_SPOKEN_SIGNS = {"&": "and", "+": "plus", "%": "percent", "％": "percent", "@": "at"}
EDGE_PUNCTUATION = '.,;:!?"“”„«»()¿¡…。、，！？।؟،'
_DIGIT_WORDS = {str(value): word for value, word in enumerate(DIGITS)}
_DOUBLE = re.compile(r"(?<!\S)(\d) \1(?!\S)")
_TRIPLE = re.compile(r"(?<!\S)(\d) \1 \1(?!\S)")


def fold(text: str) -> str:
    """The one spelling under which a word is looked up."""
    return unicodedata.normalize("NFC", text.lower()).replace("’", "'").replace("ʼ", "'").replace("\u2011", "-")


def normalise(text: str, known: Container[str] = ()) -> tuple[str, ...]:
    """The words of `text`, in lower case and without punctuation or marks. A token in `known` stays as it is.

    Two digits are a number (`46` is forty six); one digit, three or more, or a leading zero are read one by one.
    """
    choices = _choices(without_marks(fold(text), known, keep_digits=False), known)
    return _spelt(" ".join(ways[0] for ways in choices), known, "zero")


def readings(text: str, known: Container[str] = ()) -> list[tuple[str, ...]]:
    """The usual English readings of `text`, up to MOST_READINGS: that of `normalise`, then the commonest first."""
    ranked = []
    # "(room 46)" may be a mark, or part of the phrase.
    texts = [without_marks(fold(each), known, keep) for each in rewordings(text) for keep in (False, True)]
    for place, each in enumerate(dict.fromkeys(texts)):
        for rank, wording in enumerate(islice(_wordings(_choices(each, known)), MOST_READINGS)):
            for rarity, words in enumerate(_spellings(wording, known)):
                ranked.append((rank + 2 * rarity + bool(place), words))
    ranked.sort(key=lambda entry: entry[0])
    return list(dict.fromkeys(words for _, words in ranked))[:MOST_READINGS]


def _choices(text: str, known: Container[str]) -> list[list[str]]:
    """The ways to say each word or number in turn."""
    pieces = [piece for token in text.split() for piece in _pieces(token, known)]
    neighbours = ["", *pieces, ""]
    choices = []
    for before, piece, after in zip(neighbours, pieces, neighbours[2:], strict=False):
        if piece in known or not NUMBER.fullmatch(piece):
            choices.append([piece])
        elif all(digit in known for digit in re.findall(r"\d", piece)):  # the lexicon has its own words for digits
            choices.append([" ".join(re.findall(r"\d", piece))])
        else:
            choices.append(list(dict.fromkeys(ways_to_say(piece, before, after))))
    return choices


def _pieces(token: str, known: Container[str]) -> Iterator[str]:
    for whole in token, token.strip(EDGE_PUNCTUATION):
        if whole and (whole in known or _needs_its_hyphen(whole, known)):
            yield whole
            return
    for index, part in enumerate(NUMBER.split(token)):
        if index % 2:
            yield part
        else:
            yield from _words(part, known)


def _needs_its_hyphen(token: str, known: Container[str]) -> bool:
    """As "wi-fi" does, since "wi" is no word."""
    if not re.fullmatch("[a-z]+(-[a-z]+)+", token) or not english(token):
        return False
    return not all(part in known or english(part) for part in token.split("-"))


def _words(text: str, known: Container[str]) -> Iterator[str]:
    for is_word, characters in groupby(text, is_letter):
        piece = "".join(characters)
        if not is_word:
            yield from (_SPOKEN_SIGNS[sign] for sign in piece if sign in _SPOKEN_SIGNS)
        elif piece in known:
            yield piece
        elif word := piece.strip("'"):
            yield word


def is_letter(character: str) -> bool:
    # Marks and joiners are parts of words in many scripts, though not alphanumeric.
    return unicodedata.category(character)[0] in "LMN" or character in "'\u200c\u200d"


def _wordings(choices: list[list[str]]) -> Iterator[str]:
    """Each is one way for every choice. People tend to say all their numbers alike, so mixtures come last."""
    picks = [tuple(0 for _ in choices), tuple(map(_one_by_one, choices))]
    for index in range(1, max(map(len, choices), default=0)):
        picks.append(tuple(index if index < len(ways) else 0 for ways in choices))
    mixtures = product(*(range(len(ways)) for ways in choices))
    picks += sorted(islice(mixtures, _MOST_MIXTURES), key=sum)
    for pick in dict.fromkeys(picks):
        yield " ".join(ways[index] for ways, index in zip(choices, pick, strict=True))


def _one_by_one(ways: list[str]) -> int:
    return next((index for index, way in enumerate(ways) if way.replace(" ", "").isdecimal()), 0)


def _spellings(wording: str, known: Container[str]) -> list[tuple[str, ...]]:
    """With "zero" or "oh"; then with repeated digits as "double" or "triple"."""
    forms = [wording]
    if not any(digit in known for digit in _DIGIT_WORDS):
        tripled = _TRIPLE.sub(r"triple \1", wording)
        forms += [_DOUBLE.sub(r"double \1", form) for form in (wording, tripled)]
    return list(dict.fromkeys(_spelt(form, known, zero) for form in forms for zero in ("zero", "oh")))


def _spelt(wording: str, known: Container[str], zero: str) -> tuple[str, ...]:
    names = _DIGIT_WORDS | {"0": zero}
    return tuple(word if word in known else names.get(word, word) for word in wording.split())
