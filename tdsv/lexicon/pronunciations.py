"""Pronunciation lexicons: the user's own, completed from CMUdict where they are English."""

import gzip
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from tdsv.errors import InputError, TdsvError
from tdsv.files import numbered_lines, write_lines
from tdsv.lexicon.text import fold

Lexicon = dict[str, tuple[tuple[str, ...], ...]]

_CMUDICT = Path(__file__).parents[1] / "models" / "cmudict.txt.gz"
_ARPABET = re.compile(r"(A[AEHOWY]|E[HRY]|I[HY]|O[WY]|U[HW])[012]?|[CDHJSTZ]H|NG|[BDFGKLMNPRSTVWYZ]")
_ALTERNATIVE = re.compile(r"(?<=.)\(\d+\)$")
_PROBABILITY = re.compile(r"[01]\.\d+")


def read_lexicon(path: Path) -> Lexicon:
    """Lines of `word phone phone…`, as Kaldi and CMUdict write them. ARPAbet loses its stress digits."""
    lexicon: Lexicon = {}
    for number, line in numbered_lines(path):
        if line.startswith((";;;", "# ")):
            continue
        word, *phones = line.partition(" # ")[0].split()
        if phones and _PROBABILITY.fullmatch(phones[0]):  # Kaldi's lexiconp.txt
            del phones[0]
        if not phones:
            raise InputError(path, f"'{word}' has no phones; write the word, then its phones, with spaces", number)
        word = fold(_ALTERNATIVE.sub("", word))
        lexicon[word] = tuple(dict.fromkeys((*lexicon.get(word, ()), tuple(phones))))
    return _unstressed(lexicon) if _is_arpabet(lexicon) else lexicon


def write_lexicon(path: Path, lexicon: Lexicon) -> None:
    write_lines(path, (" ".join((word, *phones)) for word in sorted(lexicon) for phones in lexicon[word]))


def complete(lexicon: Lexicon, words: Iterable[str]) -> Lexicon:
    """`lexicon` with those of `words` that it lacks added from CMUdict. One error lists all that stay unknown."""
    missing = sorted(set(words) - lexicon.keys())
    if not missing:
        return dict(lexicon)
    if not _is_arpabet(lexicon):
        raise TdsvError(
            f"no pronunciation for: {', '.join(missing)}; add them to the lexicon "
            "(its phones are not ARPAbet, so CMUdict cannot supply them)"
        )
    found = {word: english(word) for word in missing}
    if unknown := [word for word in missing if not found[word]]:
        raise TdsvError(
            f"no pronunciation in the lexicon or CMUdict for: {', '.join(unknown)}; add them to the lexicon"
        )
    if any(phone.islower() for phone in _word_phones(lexicon)):
        found = {word: tuple(tuple(map(str.lower, phones)) for phones in ways) for word, ways in found.items()}
    return _unstressed(lexicon) | found


def english(word: str) -> tuple[tuple[str, ...], ...]:
    """CMUdict's pronunciations of a normalised word; none if it has no such word."""
    dictionary, ways = _cmudict(), list[tuple[str, ...]]()
    start = dictionary.find(f"\n{word} ".encode())
    while start >= 0:
        end = dictionary.find(b"\n", start + 1)
        ways.append(tuple(dictionary[start:end].decode().split()[1:]))
        start = dictionary.find(f"\n{word}({len(ways) + 1}) ".encode(), end)
    return tuple(ways)


@cache
def _cmudict() -> bytes:
    # Searching the bytes takes a millisecond a word; parsing them all would take hundreds.
    return b"\n" + gzip.decompress(_CMUDICT.read_bytes())


def _word_phones(lexicon: Lexicon) -> set[str]:
    """The phones of real words: Kaldi lexicons also hold entries such as `<unk> SPN` and `!SIL SIL`."""
    return {phone for word, ways in lexicon.items() if word[0] not in "<[!{" for phones in ways for phone in phones}


def _is_arpabet(lexicon: Lexicon) -> bool:
    phones = _word_phones(lexicon) - {"SIL", "sil"}
    return any(all(_ARPABET.fullmatch(spell(phone)) for phone in phones) for spell in (str, str.swapcase))


def _unstressed(lexicon: Lexicon) -> Lexicon:
    """Without stress digits, as in our CMUdict: otherwise its words would need phones that were never trained."""
    return {
        word: tuple(dict.fromkeys(tuple(phone.rstrip("012") or phone for phone in phones) for phones in ways))
        for word, ways in lexicon.items()
    }
