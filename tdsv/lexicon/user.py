"""A lexicon that is given at enrolment, in a model's phones."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from tdsv.errors import InputError, TdsvError
from tdsv.lexicon.ipa import to_arpabet
from tdsv.lexicon.pronunciations import ARPABET_VOWEL, Lexicon, are_arpabet, lexicon_lines
from tdsv.lexicon.text import fold

UserLexicon = str | os.PathLike[str] | Mapping[str, str | Sequence[str]]


def user_lexicon(source: UserLexicon, model_phones: Collection[str]) -> Lexicon:
    """`source` is a file, or maps each word to a string of phones or a list of such strings."""
    lexicon: Lexicon = {}
    for line, word, written in _entries(source):
        try:
            phones = _in_phones(written, model_phones)
        except TdsvError as fault:
            if isinstance(source, Mapping):
                raise TdsvError(f"the lexicon's '{word}': {fault}") from None
            raise InputError(source, f"'{word}': {fault}", line) from None
        lexicon[word] = tuple(dict.fromkeys((*lexicon.get(word, ()), phones)))
    return lexicon


def _entries(source: UserLexicon) -> list[tuple[int | None, str, list[str]]]:
    if isinstance(source, str | os.PathLike):
        return list(lexicon_lines(Path(source)))
    fault = TdsvError("a lexicon is a file's path, or a mapping such as {'nguyen': ['W IH N', 'N UW Y EH N']}")
    if not isinstance(source, Mapping):
        raise fault
    entries: list[tuple[int | None, str, list[str]]] = []
    for word, ways in source.items():
        for way in ways if isinstance(ways, list | tuple) else [ways]:
            if not isinstance(word, str) or not isinstance(way, str):
                raise fault
            entries.append((None, fold(word), way.split()))
        if not isinstance(ways, str) and len(ways) > 1 and all(map(_is_one_phone, ways)):
            raise TdsvError(f"the lexicon's '{word}': write its phones in one string, as '{' '.join(ways)}'")
    return entries


def _is_one_phone(way: str) -> bool:
    return len(way.rstrip("012")) <= 2 and " " not in way


def _in_phones(written: list[str], model_phones: Collection[str]) -> tuple[str, ...]:
    phones = tuple(written)
    if are_arpabet(model_phones):
        if not _looks_like_arpabet(written):
            phones = to_arpabet(" ".join(written))
        spell = str.lower if any(map(str.islower, model_phones)) else str.upper
        phones = tuple(spell(phone).rstrip("012") or phone for phone in phones)
    if not phones:
        raise TdsvError("it has no phones")
    if unknown := [phone for phone in phones if phone not in model_phones]:
        raise TdsvError(f"the model has no phone {unknown[0]}; it has {' '.join(model_phones)}")
    return phones


def _looks_like_arpabet(written: list[str]) -> bool:
    """IPA has no capitals, and seldom an ARPAbet vowel among plain letters."""
    text = "".join(written)
    return text.isascii() and (text != text.lower() or any(ARPABET_VOWEL.fullmatch(phone.upper()) for phone in written))
