"""Finding dates in a text. A part that is not written stays unknown."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import NamedTuple

from signoff.values.number_words import ordinal

ENGLISH_MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sept?(?:ember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_LANGUAGES = "ca cs da de el es fi fr hr hu id it nb nl pl pt ro ru sk sv tr uk"

_ALSO_ENGLISH = frozenset({"ago", "led", "lip", "out", "pro", "set"})
"""Months elsewhere, but "5 out of 2000" is no date."""

_START, _END = r"(?<![a-zà-ÿ\d_])(?<!\d[.,:/-])", r"(?![.,:/]?\d|[a-su-z%])"
_DAY = r"(?P<day>\d\d?)(?: ?(?:st|nd|rd|th)\b|er\b|\.?[º°])?"
_SPELLED_DAY = r"(?P<day>(?:(?:twenty|thirty)[ -])?[a-z]+(?:st|nd|rd|th))(?: \(\d\d?[a-z]{2}\))?"
_MONTH, _ENGLISH = r"(?P<month>[^\W\d]{3,})\b", rf"(?P<month>{ENGLISH_MONTHS})\b"
_YEAR = r"(?P<year>(?:1\d|2[01])\d\d)"
_THE, _OF = r"(?:(?:the|this)\s+)?", r"\s+(?:day\s+)?of\s+"
_THEN_YEAR = rf"\.?(?:\s*,\s*|\s+(?:of\s+|del?\s+)?|[/-]|(?<=\.)){_YEAR}"

_FORMS = (
    rf"{_YEAR}(?P<mark>[./-])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    rf"(?P<either>\d\d?)(?P<mark>[/-]|\. ?)(?P<other>\d\d?)(?P=mark){_YEAR}",
    rf"{_YEAR}\s*[年년]\s*(?P<month>\d\d?)\s*[月월](?:\s*(?P<day>\d\d?)\s*[日일号])?",
    rf"{_ENGLISH}\.?[\s-]*{_THE}{_DAY}{_THEN_YEAR}",
    rf"{_THE}{_DAY}(?:{_OF}|\s+de\s+|\.\s*|[/-]|\s+){_MONTH}{_THEN_YEAR}",
    rf"{_THE}{_SPELLED_DAY}{_OF}{_ENGLISH}{_THEN_YEAR}",
    rf"{_ENGLISH}\s+{_THE}{_SPELLED_DAY}{_THEN_YEAR}",
    rf"{_THE}{_DAY}(?:{_OF}|\.? |-){_ENGLISH}",
    rf"{_THE}{_SPELLED_DAY}{_OF}{_ENGLISH}",
    rf"{_ENGLISH}{_THEN_YEAR}",
    rf"{_ENGLISH}\.? {_THE}{_DAY}",
    r"(?P<month>\d\d?)[月월]\s*(?P<day>\d\d?)[日일号]",
)
"""The fullest first, since the first form to claim some characters keeps them."""
_SIGN_OF_A_DATE = re.compile(rf"\d{{4}}|[月월]|(?:{ENGLISH_MONTHS})(?![a-z])")


class Day(NamedTuple):
    year: int | None
    month: int
    day: int | None

    def is_part_of(self, other: tuple[int | None, int, int | None]) -> bool:
        """June 2027 is part of 30 June 2027."""
        return all(ours in (None, theirs) for ours, theirs in zip(self, other, strict=True))


@dataclass(frozen=True, slots=True)
class Date:
    start: int
    end: int
    written: str
    readings: frozenset[Day]
    """More than one if the text does not say which is meant."""

    @property
    def value(self) -> Day | None:
        return next(iter(self.readings)) if len(self.readings) == 1 else None


def find_dates(text: str) -> list[Date]:
    found: list[Date] = []
    taken: set[int] = set()
    for form in _forms() if _SIGN_OF_A_DATE.search(text.lower()) else ():
        for match in form.finditer(text):
            span = range(*match.span())
            if taken.isdisjoint(span) and (readings := frozenset(_readings(match))):
                found.append(Date(*match.span(), match[0], readings))
                taken.update(span)
    return sorted(found, key=lambda one: one.start)


@cache
def _forms() -> list[re.Pattern[str]]:
    ends = (_END if "月" not in form else "" for form in _FORMS)
    return [
        re.compile(f"{_START}{form}{end}", re.IGNORECASE)
        for form, end in zip(_FORMS, ends, strict=True)
    ]


def _readings(match: re.Match[str]) -> Iterator[Day]:
    parts = match.groupdict()
    year = int(parts["year"]) if "year" in parts else None
    if "either" in parts:
        either, other = int(parts["either"]), int(parts["other"])
        days = [*_if_real(year, other, either), *_if_real(year, either, other)]
        yield from days[:1] if "." in parts["mark"] else days  # With dots, the day comes first.
    elif parts["month"] != "may" or (year and "day" in parts):  # "Clause 5 may apply."
        day = parts.get("day")
        number = None if day is None else int(day) if day.isdecimal() else ordinal(day) or 0
        yield from _if_real(year, _month(parts["month"]), number)


def _if_real(year: int | None, month: int, day: int | None) -> Iterator[Day]:
    with suppress(ValueError):
        date(year or 2000, month, 1 if day is None else day)  # 2000 has a 29 February.
        yield Day(year, month, day)


def _month(name: str) -> int:
    """The month's number, or 0 if this is no month."""
    if name.isdecimal():
        return int(name)
    for number, english in enumerate(ENGLISH_MONTHS.split("|"), 1):
        if re.fullmatch(english, name, re.IGNORECASE):
            return number
    return 0 if name.lower() in _ALSO_ENGLISH else _other_months().get(name.casefold(), 0)


@cache
def _other_months() -> dict[str, int]:
    """A name is left out if languages disagree: listopad is October or November."""
    from babel.dates import get_month_names

    meanings = defaultdict(set)
    for language in _LANGUAGES.split():
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):
                for number, name in get_month_names(width, context, language).items():
                    meanings[name.casefold().rstrip(".")].add(number)
    return {name: numbers.pop() for name, numbers in meanings.items() if len(numbers) == 1}
