"""Pinyin as espeak-ng needs it: it reads a syllable with no tone number as English."""

import re
import unicodedata

_FINALS = "[iuv]?(?:[ae]ng|ong|[ae]n|ai|ei|ao|ou|a|o|e)|ing|in|un|vn|iu|ui|er|i|u|v"
_SYLLABLE = f"((?:[zcs]h|[bpmfdtnlgkhjqxrzcsyw])?(?:{_FINALS}))(?![aeiouv])[1-5]?'?"


def numbered_pinyin(word: str) -> str:
    """`word` with the first tone on each syllable, since phones have no tones; as it is if it is not pinyin."""
    letters = unicodedata.normalize("NFD", word).replace("u\u0308", "v")
    letters = re.sub("[\u0300\u0301\u0304\u030c]", "", letters)
    syllables = []
    while letters:
        # The longest syllable that leaves a whole one after it.
        match = re.match(f"{_SYLLABLE}(?={_SYLLABLE}|$)", letters)
        if not match:
            return word
        syllables.append(f"{match[1]}1")
        letters = letters[match.end() :]
    return " ".join(syllables)
