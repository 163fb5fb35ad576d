"""Pronunciation lexicons: the user's own, completed from CMUdict or espeak-ng."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from tdsv.errors import InputError, TdsvError
from tdsv.files import numbered_lines, write_lines
from tdsv.lexicon.cmudict import Pronunciations, english
from tdsv.lexicon.derived import derived
from tdsv.lexicon.espeak import guessed
from tdsv.lexicon.languages import is_english, language_code
from tdsv.lexicon.text import fold

Lexicon = dict[str, Pronunciations]

LONGEST_WORD = 64
ARPABET_VOWEL = re.compile(r"(A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]?")
_ARPABET = re.compile(f"{ARPABET_VOWEL.pattern}|[CDHJSTZ]H|NG|[BDFGKLMNPRSTVWYZ]")
_ALTERNATIVE = re.compile(r"(?<=.)\(\d+\)$")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def read_lexicon(path: Path) -> Lexicon:
    """Lines of `word phone phone…`, as Kaldi and CMUdict write them. ARPAbet loses its stress digits."""
    lexicon: Lexicon = {}
    for _, word, phones in lexicon_lines(path):
        lexicon[word] = tuple(dict.fromkeys((*lexicon.get(word, ()), tuple(phones))))
    return _unstressed(lexicon) if is_arpabet(lexicon) else lexicon


def lexicon_lines(path: Path) -> Iterator[tuple[int, str, list[str]]]:
    """The line number, word and phones of each entry."""
    lines = [(number, line) for number, line in numbered_lines(path) if not line.startswith((";;;", "# "))]
    entries = [(number, line.partition(" # ")[0].split()) for number, line in lines]
    weighted = _has_probabilities([fields[1] for _, fields in entries if len(fields) > 1])
    for number, (word, *fields) in entries:
        phones = _without_probabilities(fields) if weighted else fields
        if not phones:
            raise InputError(path, f"'{word}' has no phones; write the word, then its phones, with spaces", number)
        yield number, fold(_ALTERNATIVE.sub("", word)), phones


def _has_probabilities(second_column: list[str]) -> bool:
    """Judged on the whole file, because a digit may be a phone, as in SAMPA."""
    numbers = [field for field in second_column if _NUMBER.fullmatch(field)]
    return numbers == second_column or not all(number.isdecimal() for number in numbers)


def _without_probabilities(fields: list[str]) -> list[str]:
    """lexiconp.txt has one before the phones. Kaldi's lexiconp_silprob.txt has four, as the Montreal aligner may."""
    for count in (4, 1):
        if len(fields) >= count and all(_NUMBER.fullmatch(field) for field in fields[:count]):
            return fields[count:]
    return fields


def write_lexicon(path: Path, lexicon: Lexicon) -> None:
    write_lines(path, (" ".join((word, *phones)) for word in sorted(lexicon) for phones in lexicon[word]))


def complete(lexicon: Lexicon, words: Iterable[str], language: str | None = None) -> Lexicon:
    """`lexicon` with those of `words` that it lacks added. One error lists all that stay unknown.

    With no `language` they come from CMUdict alone. With one, even English, the rest are guessed from their spelling.
    """
    missing = sorted(set(words) - lexicon.keys())
    if not missing:
        return dict(lexicon)
    if not is_arpabet(lexicon):
        raise _unknown(missing, "its phones are not ARPAbet, so CMUdict and espeak-ng cannot supply them")
    if language is None:
        found = {word: english(word) for word in missing}
        if unknown := [word for word in missing if not found[word]]:
            raise _unknown(unknown, "CMUdict lacks them")
    else:
        found = _from_spelling(missing, language_code(language))
    if any(phone.islower() for phone in _word_phones(lexicon)):
        found = {word: tuple(tuple(map(str.lower, phones)) for phones in ways) for word, ways in found.items()}
    return _unstressed(lexicon) | found


def _from_spelling(words: list[str], language: str) -> Lexicon:
    if any(len(word) > LONGEST_WORD for word in words):
        raise TdsvError(f"a word may have {LONGEST_WORD} letters at most")
    found = {word: derived(word) if is_english(language) else () for word in words}
    if rest := [word for word in words if not found[word]]:
        try:
            guesses = dict(zip(rest, guessed(rest, language), strict=True))
        except TdsvError as fault:
            raise _unknown(rest, f"they cannot be guessed, as {fault}") from None
        if unknown := [word for word in rest if not guesses[word]]:
            raise _unknown(unknown, f"espeak-ng cannot read them as '{language}', so check --language too")
        found |= {word: (phones,) for word, phones in guesses.items()}
    return found


def _unknown(words: list[str], cause: str) -> TdsvError:
    return TdsvError(f"no pronunciation for: {', '.join(words)}; add them to the lexicon (--lexicon FILE); {cause}")


def _word_phones(lexicon: Lexicon) -> set[str]:
    """The phones of real words: Kaldi lexicons also hold entries such as `<unk> SPN` and `!SIL SIL`."""
    return {phone for word, ways in lexicon.items() if word[0] not in "<[!{" for phones in ways for phone in phones}


def is_arpabet(lexicon: Lexicon) -> bool:
    return are_arpabet(_word_phones(lexicon))


def are_arpabet(phones: Collection[str]) -> bool:
    phones = set(phones) - {"SIL", "sil", "SPN", "spn", "NSN", "nsn"}
    return any(all(_ARPABET.fullmatch(spell(phone)) for phone in phones) for spell in (str, str.swapcase))


def _unstressed(lexicon: Lexicon) -> Lexicon:
    """Without stress digits, as in our CMUdict: otherwise its words would need phones that were never trained."""
    return {
        word: tuple(dict.fromkeys(tuple(phone.rstrip("012") or phone for phone in phones) for phones in ways))
        for word, ways in lexicon.items()
    }
