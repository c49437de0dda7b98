"""What stands beside a number and changes its meaning: a scale, a currency or a percent sign."""

import re
from functools import cache

PERCENT = "%"

_POWERS = {
    2: "hundred",
    3: "thousand|k|tsd|mil|mille|mila|tausend|тыс|千",
    4: "[万萬]",
    5: "lakhs?|lacs?",
    6: "millions?|millionen|millones|millón|milh(?:ão|ões)|milion[ei]|miljoen"
    "|mio|mill|млн|mln|mn|mm|m|百万",
    7: "crores?|千万",
    8: "[亿億]",
    9: "billions?|milliards?|milliarden?|miliard[oi]|miljard|mrd|млрд|bil|mds?|bln|bn|b",
    12: "trillions?|billionen|tn|兆|万亿",
}
SCALES = "|".join(reversed(_POWERS.values()))

_NAMES = {
    PERCENT: r"%|per ?cent|pct|pour ?cent|prozent|por ciento",
    "$": r"\$|dollars?",
    "USD": r"u\.?s\.? ?(?:\$|dollars?)|united states dollars?",
    "EUR": "€|euros?",
    "GBP": "£|pounds? sterling",
    "INR": "₹",
    "JPY": "yen|円",
    "CNY": "yuan|rmb|元",
    "Rs": r"rs\.?|rupees?",
}
UNIT_NAMES = "|".join(_NAMES.values())
SIGNS = "$¢£¥฿\u20a0-\u20bf"
"""The currency signs, for a character class."""

REFERENCES = "sections?|articles?|clauses?|paragraphs?|schedules?|exhibits?|§"
"""A number after one of these names a place, and is no quantity."""

_ALSO_WORDS = frozenset({"ALL", "BOB", "CUP", "GEL", "MAD", "MOP", "PEN", "SOS", "TOP"})


def power_of(scale: str) -> int:
    return next(power for power, words in _POWERS.items() if re.fullmatch(words, scale, re.I))


@cache
def unit_of(written: str) -> str | None:
    """One name for all the ways to write a unit: EUR for "€" and "euros". None if it is no unit."""
    for unit, names in _NAMES.items():
        if re.fullmatch(names, written, re.IGNORECASE):
            return unit
    if not written.isalpha():
        return written
    from babel.numbers import is_currency

    return written if is_currency(written) and written not in _ALSO_WORDS else None


def covers(unit: str | None, other: str | None) -> bool:
    """Does `unit` claim no more than `other`? "$" fits "USD", but "USD" is a guess at "$"."""
    return unit in (None, other) or (unit, other) in {("$", "USD"), ("¥", "JPY"), ("¥", "CNY")}
