"""The ways that English speakers say a written number.

A way is a string of words. Digits that are said one by one stay as digits in it, since whether they become "zero" or
"oh", and "one one" or "double one", is settled for the whole text.
"""

import re

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_POWERS = {10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_MOST_DIGITS = 12
_IRREGULAR_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_CURRENCIES = {"$": ("dollar", "cent", "cents"), "€": ("euro", "cent", "cents"), "£": ("pound", "penny", "pence")}
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

NUMBER = re.compile(r"([$€£]?\d+(?:[.,:]\d+)*(?:(?:st|nd|rd|th|(?<=0)'?s)(?![^\W\d_]))?)")
_AMOUNT = re.compile(r"(?P<currency>[$€£])?(?P<whole>[1-9]\d{0,2}(,\d{3})+|\d+)(\.(?P<fraction>\d+))?")
_TIME = re.compile(r"([01]?\d|2[0-4]):([0-5]\d)")
_SUFFIXED = re.compile(r"([1-9]\d{0,2}(?:,?\d{3}){0,2}|[1-9]\d{3}|0[1-9])'?(st|nd|rd|th|s)")


def ways_to_say(number: str, before: str, after: str) -> list[str]:
    """The ways to say a match of NUMBER between two words, the commonest first."""
    number = re.sub(r"\d", lambda digit: str(int(digit[0])), number)  # the digits of any script
    groups = re.findall(r"\d+", number)
    if number.isdecimal():
        first = _cardinals(number) if after == "percent" else []
        return first + _plain(number) + _day_of_month(number, before, after)
    if match := _SUFFIXED.fullmatch(number):
        digits = "".join(groups)
        if match[2] == "s":
            return [_with_ending(way, "s") for way in (_in_pairs(digits), *_cardinals(digits))]
        return _ordinals(digits) + _day_of_month(digits, before, after)
    # Points, commas and colons may also just separate the groups of a code.
    as_code = [" ".join(_plain(group)[0] for group in groups), " ".join("".join(groups))]
    if match := _TIME.fullmatch(number):
        return _times(int(match[1]), match[2]) + as_code
    if match := _AMOUNT.fullmatch(number):
        whole, fraction = match["whole"].replace(",", ""), match["fraction"]
        ways = _money(match["currency"], whole, fraction) if match["currency"] else _decimals(whole, fraction)
        return ways + as_code
    return as_code


def _plain(digits: str) -> list[str]:
    one_by_one = " ".join(digits)
    if len(digits) == 1 or len(digits) > _MOST_DIGITS:
        return [one_by_one]
    if len(digits) == 2:
        return [_pair(digits), one_by_one]
    ways = [one_by_one, _in_pairs(digits)]
    if digits[0] != "0" and len(digits.rstrip("0")) <= 6:
        ways += _cardinals(digits)
    return ways


def _pair(digits: str) -> str:
    return " ".join(digits) if digits[0] == "0" else _cardinal(int(digits))


def _in_pairs(digits: str) -> str:
    """As years and room numbers are said: nineteen eighty four, one twenty, nineteen hundred."""
    odd = len(digits) % 2
    words = [*digits[:odd], *(_pair(digits[i : i + 2]) for i in range(odd, len(digits), 2))]
    if re.fullmatch(r"\d?[1-9]00", digits):
        words[-1] = "hundred"
    elif re.fullmatch(r"[1-9]000", digits):
        return _cardinal(int(digits))
    return " ".join(words)


def _cardinal(value: int, joiner: str = " ") -> str:
    """`joiner` comes before a last part that is under a hundred."""
    if value < 20:
        return (DIGITS + _TEENS)[value]
    if value < 100:
        tens, units = divmod(value, 10)
        return f"{_TENS[tens - 2]} {DIGITS[units]}" if units else _TENS[tens - 2]
    power = next(power for power in _POWERS if power <= value)
    count, rest = divmod(value, power)
    words = f"{_cardinal(count, joiner)} {_POWERS[power]}"
    if not rest:
        return words
    return words + (joiner if rest < 100 else " ") + _cardinal(rest, joiner)


def _cardinals(digits: str) -> list[str]:
    if len(digits) > _MOST_DIGITS:
        return [" ".join(digits)]
    value = int(digits)
    ways = [_cardinal(value), _cardinal(value, " and ")]
    ways += [re.sub("^one ", "a ", way) for way in ways]
    hundreds, rest = divmod(value, 100)
    if 10 < hundreds < 100 and hundreds % 10:
        start = f"{_cardinal(hundreds)} hundred"
        ways += [f"{start} {_cardinal(rest)}", f"{start} and {_cardinal(rest)}"] if rest else [start]
    return list(dict.fromkeys(ways))


def _with_ending(way: str, ending: str) -> str:
    return way[:-1] + "ie" + ending if way.endswith("y") else way + ending


def _ordinals(digits: str) -> list[str]:
    ways = []
    for way in _cardinals(digits):
        *start, last = way.split()
        ways.append(" ".join([*start, _IRREGULAR_ORDINALS.get(last) or _with_ending(last, "th")]))
    return ways + [way.removeprefix("one ") for way in ways if way.startswith("one ")]


def _day_of_month(digits: str, before: str, after: str) -> list[str]:
    if len(digits) > 2 or not 1 <= int(digits) <= 31:
        return []
    day = _ordinals(digits)[0]
    if before in MONTHS:
        return [day, f"the {day}"]
    if after in MONTHS:
        return [f"{day} of", day] if before == "the" else [f"the {day} of", f"{day} of", day]
    return []


def _decimals(whole: str, fraction: str | None) -> list[str]:
    if fraction is None:
        return _cardinals(whole)
    starts = ["0", "", "naught"] if whole == "0" else _cardinals(whole)
    ends = [" ".join(fraction), _pair(fraction)] if len(fraction) == 2 else [" ".join(fraction)]
    return [f"{start} point {end}" for end in ends for start in starts]


def _money(currency: str, whole: str, fraction: str | None) -> list[str]:
    unit, coin, coins = _CURRENCIES[currency]
    if fraction and len(fraction) != 2:
        return [f"{way} {unit}s" for way in _decimals(whole, fraction)]
    amounts = _cardinals(whole)
    notes = [f"one {unit}", f"a {unit}"] if whole == "1" else [f"{amount} {unit}s" for amount in amounts]
    if not fraction or fraction == "00":
        return notes
    change = f"one {coin}" if fraction == "01" else f"{_cardinal(int(fraction))} {coins}"
    if whole == "0":
        return [change]
    ways = [f"{note} and {change}" for note in notes]
    ways += [f"{start} {_pair(fraction)}" for start in amounts + notes]
    return ways + [f"{note} {change}" for note in notes]


def _times(hour: int, minutes: str) -> list[str]:
    this_hour, next_hour = _cardinal((hour - 1) % 12 + 1), _cardinal(hour % 12 + 1)
    if minutes == "00":
        ways = [f"{this_hour} o'clock", this_hour, f"{_cardinal(hour)} hundred"]
        return ways[::-1] if hour > 12 else ways
    said = f"oh {minutes[1]}" if minutes[0] == "0" else _pair(minutes)
    ways = [f"{_cardinal(hour)} {said}", f"{this_hour} {said}"]
    past = int(minutes)
    if past == 30:
        return [*ways, f"half past {this_hour}"]
    distance = min(past, 60 - past)
    if distance % 5:
        return ways
    lengths = ["quarter", "a quarter"] if distance == 15 else [_cardinal(distance)]
    ends = [f"past {this_hour}", f"after {this_hour}"] if past < 30 else [f"to {next_hour}"]
    return ways + [f"{length} {end}" for end in ends for length in lengths]
