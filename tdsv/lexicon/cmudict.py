"""Looking words up in CMUdict."""

import gzip
from functools import cache
from pathlib import Path

Pronunciations = tuple[tuple[str, ...], ...]

_CMUDICT = Path(__file__).parents[1] / "models" / "cmudict.txt.gz"


def english(word: str) -> Pronunciations:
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
