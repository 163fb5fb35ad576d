"""A transcriber's marks, such as [noise], <s> and ((unclear)), which are not words."""

import re
import unicodedata
from collections.abc import Container

_QUOTES = "„‚⹂「」『』｢｣〝〞〟"  # Unicode files these with brackets, but they hold what was said
_AREA_CODE = re.compile(r"[\s+-]*\d[\d\s-]*")


def without_marks(text: str, known: Container[str], keep_digits: bool) -> str:
    """Drop what stands in brackets of any shape, unless it is `known` or digits alone, as in "(555) 123".

    With `keep_digits`, anything that holds a digit stays. A bracket with no partner is mere punctuation.
    """
    levels: list[list[str]] = [[]]  # the text so far outside all brackets, then inside each one that is open
    for character in text:
        category = "" if character in _QUOTES else unicodedata.category(character)
        if category == "Ps" or character in "<＜":
            levels.append([character])
        elif len(levels) > 1 and (category == "Pe" or character in ">＞"):
            mark = "".join(levels.pop()) + character
            levels[-1].append(_remains(mark, known, keep_digits))
        else:
            levels[-1].append(character)
    return "".join("".join(level) for level in levels)


def _remains(mark: str, known: Container[str], keep_digits: bool) -> str:
    if mark in known:
        return mark
    inside = mark[1:-1].strip()
    if _AREA_CODE.fullmatch(inside) or (keep_digits and re.search(r"\d", inside)):
        return f" {inside} "
    return " "
