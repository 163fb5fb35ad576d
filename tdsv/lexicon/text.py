"""Typed text as spoken words."""

import re
import unicodedata
from collections.abc import Container, Iterator
from itertools import groupby

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SPOKEN_SIGNS = {"&": "and", "+": "plus", "%": "percent", "@": "at"}
_TAG = re.compile(r"\[[^\]]*\]|<[^>]*>")  # [noise], <s>: marks in a transcript, not words
_EDGE_PUNCTUATION = '.,;:!?"“”„«»()¿¡…。、，！？।؟،'


def fold(text: str) -> str:
    """The one spelling under which a word is looked up."""
    return unicodedata.normalize("NFC", text.lower()).replace("’", "'").replace("ʼ", "'")


def normalise(text: str, known: Container[str] = ()) -> tuple[str, ...]:
    """The words of `text`, in lower case and without punctuation. A token in `known` stays as it is.

    Two digits are a number (`46` is forty six); one digit, three or more, or a leading zero are read one by one.
    """
    words: list[str] = []
    for token in _TAG.sub(lambda tag: tag[0] if tag[0] in known else " ", fold(text)).split():
        if token in known:
            words.append(token)
        elif (bare := token.strip(_EDGE_PUNCTUATION)) and bare in known:
            words.append(bare)
        else:
            words.extend(_pieces(token, known))
    return tuple(words)


def _kind(character: str) -> str:
    if character.isdecimal():
        return "digit"
    # Marks and joiners are parts of words in many scripts, though not alphanumeric.
    return "letter" if unicodedata.category(character)[0] in "LMN" or character in "'\u200c\u200d" else "other"


def _pieces(token: str, known: Container[str]) -> Iterator[str]:
    for kind, characters in groupby(token, _kind):
        piece = "".join(characters)
        if kind == "other":
            yield from (_SPOKEN_SIGNS[sign] for sign in piece if sign in _SPOKEN_SIGNS)
        elif piece in known:
            yield piece
        elif kind == "digit":
            yield from _number(piece, known)
        elif word := piece.strip("'"):
            yield word


def _number(digits: str, known: Container[str]) -> list[str]:
    values = [int(digit) for digit in digits]
    if len(digits) != 2 or not values[0] or all(digit in known for digit in digits):
        return [digit if digit in known else DIGITS[int(digit)] for digit in digits]
    tens, units = values
    if tens == 1:
        return [_TEENS[units]]
    return [_TENS[tens - 2], DIGITS[units]] if units else [_TENS[tens - 2]]
