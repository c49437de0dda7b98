"""The figures of a piece of prose: its numbers and dates, with what the words beside them say."""

import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from signoff.values.dates import Date
from signoff.values.numbers import Number
from signoff.values.tokens import Word, tokens
from signoff.values.units import PERCENT

_MEASURE = re.compile(
    r"[ -]?(?:(?:business|calendar|working) )?(second|minute|hour|day|week|month|year|km|kg|ms|mile"
    r"|metre|meter|tonne|ton|litre|liter|degree|[kmgt]b)s?\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"(?:\b(?:about|around|roughly|approx\w*\.?|nearly|almost|some|over|under|than)|[~≈])[\s*]*\Z",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Figure:
    token: Number | Date
    written: str
    measure: str | None
    """What it measures, if that is a common unit such as "month"."""
    is_hedged: bool
    """It follows a word such as "about"."""

    @property
    def readings(self) -> frozenset[Decimal]:
        return self.token.readings if isinstance(self.token, Number) else frozenset()

    @property
    def unit(self) -> str | None:
        return self.token.unit if isinstance(self.token, Number) else None

    @property
    def day(self) -> date | None:
        day = self.token.value if isinstance(self.token, Date) else None
        return date(day.year, day.month, day.day) if day and day.year and day.day else None

    @property
    def is_bare(self) -> bool:
        """It may be a count, or a part of a date."""
        return not (self.unit or self.measure)

    def is_rounded_from(self, exact: Decimal | date) -> bool:
        """3.46 is from 3.456, and 25% from 0.25. 2,000 is from 2,014 only after "about"."""
        if isinstance(exact, date):
            return isinstance(self.token, Date) and any(
                one.is_part_of((exact.year, exact.month, exact.day)) for one in self.token.readings
            )
        meant = (exact, exact * 100) if self.unit == PERCENT else (exact,)
        return any(abs(one - ours) <= self._slack(ours) for one in meant for ours in self.readings)

    def _slack(self, value: Decimal) -> Decimal:
        """Half of the last place that is written, but never much of the whole."""
        last = (value.normalize() if self.is_hedged else value).as_tuple().exponent
        return min(Decimal("0.5").scaleb(int(last)), abs(value) / (10 if self.is_hedged else 20))


def figures_in(text: str) -> list[Figure]:
    """The figures of a `plain` text."""
    return [
        Figure(
            token,
            text[token.start : token.end],
            measure[1].lower() if (measure := _MEASURE.match(text, token.end)) else None,
            _HEDGE.search(text, max(0, token.start - 20), token.start) is not None,
        )
        for token in tokens(text)
        if not isinstance(token, Word)
    ]
