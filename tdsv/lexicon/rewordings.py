"""What else English text may stand for: signs, dates, fractions and initials that are not said as they are typed."""

import re
import unicodedata
from collections.abc import Callable

from tdsv.lexicon.numbers import MONTHS

_MOST_REWORDINGS = 16
_SCALES = {"k": "thousand", "m": "million", "b": "billion"}
_TEMPERATURES = {"C": "celsius", "F": "fahrenheit"}
_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMAN = {"X" * (value // 10) + _ROMAN_UNITS[value % 10]: value for value in range(2, 40)}
_ROMAN_NUMERAL = rf"\b({'|'.join(_ROMAN)})\b"
_DATE = r"\b(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b"
_FRACTION = r"(?<![\d/])(?:(\d+) )?(\d)[/⁄]([2-9]|10)(?![\d/])"
_AMOUNT = r"(?<!\d)(\d+(?:[.,]\d+){0,4})"


def _date(day: str, month: str, year: str, day_first: bool) -> str | None:
    if not (1 <= int(month) <= 12 and 1 <= int(day) <= 31):
        return None
    name = MONTHS[int(month) - 1]
    return f"{int(day)}th {name} {year}" if day_first else f"{name} {int(day)}th {year}"


def _fraction(match: re.Match[str], one: str) -> str | None:
    whole, count, parts = match[1], int(match[2]), int(match[3])
    if not 0 < count < parts:
        return None
    name = ("half", "third", "quarter", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")[parts - 2]
    fraction = f"{one} {name}" if count == 1 else f"{count} {name}s"
    return f"{whole} and {fraction}" if whole else fraction


def _large_sum(match: re.Match[str]) -> str:
    unit = {"$": "dollars", "€": "euros", "£": "pounds", "": ""}[match[1]]
    return f"{match[2]} {_SCALES[match[3][0].lower()]} {unit}"


def _month(match: re.Match[str]) -> str:
    return next(month for month in MONTHS if month.startswith(match[1].lower()))


# A rule that gives None leaves its match as it is.
_RULES: tuple[tuple[str, Callable[[re.Match[str]], str | None]], ...] = (
    ("[¼-¾⅐-⅞]", lambda match: " " + unicodedata.normalize("NFKC", match[0])),
    (r"\b((?ai:jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec))\b\.?", _month),
    (_DATE, lambda match: _date(match[2], match[1], match[3], day_first=False)),
    (_DATE, lambda match: _date(match[1], match[2], match[3], day_first=True)),
    (r"\b(\d{4})-(\d\d)-(\d\d)\b", lambda match: _date(match[3], match[2], match[1], day_first=False)),
    (_FRACTION, lambda match: _fraction(match, "a")),
    (_FRACTION, lambda match: _fraction(match, "one")),
    (r"\b([1-9])00(?=[-. )]+\d{3})", lambda match: f"{match[1]} hundred"),  # in a phone number
    (r"\b\d{1,3}(\s000)+\b", lambda match: re.sub(r"\s", ",", match[0])),
    (rf"([$€£]?){_AMOUNT} ?((?ai:k|m|bn|thousand|million|billion))\b", _large_sum),
    (rf"{_AMOUNT} ?([$€£])(?!\d)", lambda match: match[2] + match[1]),
    (rf"([¥₹]){_AMOUNT}", lambda match: match[2] + (" yen" if match[1] == "¥" else " rupees")),
    (r"(?<=\d)¢", lambda _: " cents"),
    (r"(?<!\S)[-−](?=\d)", lambda _: "minus "),
    (r"(#|№|\b[Nn]o\.) ?(?=\d)", lambda _: " number "),
    (r"°([CF]\b)?", lambda match: f" degrees {_TEMPERATURES.get(match[1], '')}"),
    ("=", lambda _: " equals "),
    (r"\b\d+(\.\d+){2,}", lambda match: match[0].replace(".", " point ")),
    (r"\b\w+(\.\d+){2,}|\w\w\.(com|org|net)\b", lambda match: match[0].replace(".", " dot ")),
    (_ROMAN_NUMERAL, lambda match: f"the {_ROMAN[match[0]]}th"),
    (_ROMAN_NUMERAL, lambda match: str(_ROMAN[match[0]])),
    (r"(?<![^\W\d])(?<!\d)[A-Z]{2,5}(?![^\W\d]|')", lambda match: " ".join(match[0])),
)


def rewordings(text: str) -> list[str]:
    """`text`, then what the rules make of it, alone and together."""
    texts = [text]
    for pattern, rule in _RULES:
        texts += [_applied(pattern, rule, each) for each in texts]
        texts = list(dict.fromkeys(texts))[:_MOST_REWORDINGS]
    return texts


def _applied(pattern: str, rule: Callable[[re.Match[str]], str | None], text: str) -> str:
    return re.sub(pattern, lambda match: rule(match) or match[0], text)
