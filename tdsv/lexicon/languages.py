"""Text in languages other than English, as words. Numbers stay in digits, which espeak-ng reads."""

import re
from collections.abc import Container
from itertools import groupby

from tdsv.errors import TdsvError
from tdsv.lexicon.brackets import without_marks
from tdsv.lexicon.text import EDGE_PUNCTUATION, fold, is_letter

HAN = "[\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
_MORA = "(?:[ぁ-ヿ][ぁぃぅぇぉゃゅょっんァィゥェォャュョッンー]*+)"
_THAI = "[\u0e01-\u0e3a\u0e45-\u0e4e]"
# Scripts without spaces are cut into pieces of about a word's length, because the checks judge word by word.
_UNSPACED_WORD = re.compile(
    f"({HAN}{{1,2}}(?:{HAN}(?!{HAN}))?"
    f"|{_MORA}{{1,3}}(?:{_MORA}{{1,2}}(?!{_MORA}))?"
    f"|[\u0e40-\u0e44]?{_THAI}+)"  # these Thai vowels always start a syllable
)
_LONGEST_UNSPACED_WORD = 8
_NUMBER = re.compile(r"(\d+(?:[.,:]\d+)+)")
_SPOKEN_SIGNS = "&+%@$€£¥₹"


def language_code(language: str) -> str:
    """As espeak-ng spells it: en_GB is en-gb."""
    if not isinstance(language, str) or not re.fullmatch(r"[A-Za-z]{2,16}([-_][A-Za-z0-9]{1,12}){0,4}", language):
        raise TdsvError(f"{language!r:.60} is not a language; give a code such as de, pt-BR or cmn")
    return language.lower().replace("_", "-")


def without_region(language: str) -> str:
    return language_code(language).partition("-")[0]


def is_english(language: str) -> bool:
    return without_region(language) == "en"


def foreign_readings(text: str, known: Container[str] = ()) -> list[tuple[str, ...]]:
    """With its numbers whole, digit by digit, and in pairs."""
    found = []
    for keep_digits in False, True:
        tokens = without_marks(fold(text), known, keep_digits).split()
        words = [word for token in tokens for word in _words(token, known)]
        for size in None, 1, 2:
            found.append(tuple(part for word in words for part in _digit_groups(word, size)))
    return list(dict.fromkeys(found))


def _words(token: str, known: Container[str]) -> list[str]:
    for whole in token, token.strip(EDGE_PUNCTUATION):
        if whole in known:
            return [whole]
    token = re.sub(r"\d", lambda digit: str(int(digit[0])), token)
    words = []
    for index, part in enumerate(_NUMBER.split(token)):
        if index % 2:
            words.append(part)
            continue
        for is_word, characters in groupby(part, is_letter):
            piece = "".join(characters)
            words += _cut(piece.strip("'"), known) if is_word else [sign for sign in piece if sign in _SPOKEN_SIGNS]
    return words


def _cut(letters: str, known: Container[str]) -> list[str]:
    """A run of letters as words: first the longest that is known, wherever it stands."""
    if not _UNSPACED_WORD.search(letters):
        return [letters] if letters else []
    for length in range(_LONGEST_UNSPACED_WORD, 0, -1):
        candidates = (letters[start : start + length] for start in range(len(letters) - length + 1))
        if words := [re.escape(word) for word in candidates if word in known and _UNSPACED_WORD.match(word)]:
            parts = re.split(f"({'|'.join(words)})", letters)
            return [word for part in parts for word in ([part] if part in known else _cut(part, known))]
    return [word for word in _UNSPACED_WORD.split(letters) if word]


def _digit_groups(word: str, size: int | None) -> list[str]:
    if not (word.isdecimal() or _NUMBER.fullmatch(word)):
        return [word]
    if size is None:
        return list(word) if re.fullmatch(r"0\d+|\d{13,}", word) else [word]
    # A pair with a leading zero is two words, and an odd digit comes first.
    pattern = r"\d" if size == 1 else r"[1-9]\d(?=(?:\d\d)*(?!\d))|\d"
    return re.findall(pattern, word)
