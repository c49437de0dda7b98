"""Finding formulas in prose, such as "$100 + $250 = $350", and working them out.

They are parsed here, and never run as code.
"""

import calendar
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import islice, pairwise, product

from signoff.values.dates import Date
from signoff.values.figures import Figure
from signoff.values.numbers import Number
from signoff.values.units import PERCENT

_SYMBOLS = {
    "+": r"\+|\bplus\b",
    "-": r"-|\b(?:minus|less)\b(?! than)",
    "^": r"\^|(?<=\s)\*\*(?=\s)|\A\*\*\Z",
    "": r"\*\*|[`\\]|/ ?[^\W\d]+|\([^()=]+\)|\[\]",  # Markup, and labels.
    "*": r"[*\u00d7·]|\b(?:x|times|multiplied by)\b",
    "/": r"[/÷]|\bdivided by\b",
    "=": r"(?<![<>!])[=≈]+|\n\s*[=≈] |\bequals\b",
    "(": r"\(",
    ")": r"\)",
    "w": r"[^\W\d][\w']*(?:-\w+)*|~",
    ".": r"\S|\n",
}
_SYMBOL = re.compile("|".join(f"({pattern})" for pattern in _SYMBOLS.values()))
_LABELS = re.compile(r"(?<=[n)])w{1,4}(?=[-+*/^=)])|(?<=[-+*/=(])w{1,3}(?=[n(])")
_IMPLIED_EQUALS = re.compile(r"(?<=n)w{0,4}(?=\(+n[-+*/])|(?<=[-+*/]n)\.?w{1,4}(?=n)")
_SIDE = r"\(*n\)*(?:[-+*/^]\(*n\)*)*"
_CHAIN = re.compile(rf"{_SIDE}(?:={_SIDE})*")
_MOST_READINGS = 64


@dataclass(frozen=True)
class Side:
    """One side of an equals sign."""

    symbols: str
    """Such as "(n+n)/n", with one n for each figure."""
    figures: Sequence[Figure]

    def is_factor(self, figure: Figure) -> bool:
        at = [at for at, one in enumerate(self.symbols) if one == "n"][self.figures.index(figure)]
        return re.search(r"[*/^]", self.symbols[max(0, at - 1) : at + 2]) is not None


@dataclass(frozen=True)
class Formula:
    written: str
    work: Side
    result: Figure

    def outcomes(self) -> list[Decimal] | list[date]:
        """What the work comes to, the likeliest first: 5% may be meant as 0.05 or as 5."""
        if any(isinstance(one.token, Date) for one in self.work.figures):
            return _with_dates(self.work, self.result)
        found = _with_a_rate(self.work)
        for numbers in islice(product(*map(_meanings, self.work.figures)), _MOST_READINGS):
            with suppress(ArithmeticError, RecursionError):
                found.append(_Arithmetic(self.work.symbols, numbers).sum())
        return found

    @property
    def is_right(self) -> bool:
        return any(map(self.result.is_rounded_from, self.outcomes()))


def find_formulas(text: str, figures: Sequence[Figure]) -> Iterator[Formula]:
    """One with no equals sign, as in "$350 ($100 + $250)", may be no formula unless it is right."""
    symbols = _LABELS.sub("", _symbols(text, figures))
    yield from _in_chains(text, symbols, figures)
    if (implied := _IMPLIED_EQUALS.sub("=", symbols)) != symbols:
        yield from (one for one in _in_chains(text, implied, figures) if one.is_right)


def _in_chains(text: str, symbols: str, figures: Sequence[Figure]) -> Iterator[Formula]:
    rest = iter(figures)
    for chain in _CHAIN.finditer(symbols):
        sides = [
            Side(_balanced(one), [*islice(rest, one.count("n"))]) for one in chain[0].split("=")
        ]
        for at, (left, right) in enumerate(pairwise(sides)):
            if len(left.figures) > 1:
                yield from _equations(text, left, right, sides[-1])
            elif at == 0 and len(right.figures) > 1 and len(sides) == 2:
                yield _formula(text, right, left.figures[0])


def _equations(text: str, left: Side, right: Side, last: Side) -> Iterator[Formula]:
    """Both "1 + 2 = 3 * 2 = 6" and "2 * 3 + 4 * 5 = 6 + 20 = 26" are ways to show work."""
    running = _formula(text, left, right.figures[0])
    if len(right.figures) == 1 or len(last.figures) > 1 or running.is_right:
        yield running
        return
    yield _formula(text, left, last.figures[0])
    steps = (_formula(text, part, one) for part in _parts(left) for one in right.figures)
    yield from (step for step in steps if step.is_right)


def _parts(side: Side) -> Iterator[Side]:
    """The products and the brackets of a side, which the next side may have worked out."""
    for pattern in (r"n(?:[*/^]n)+", r"\(n(?:[-+*/^]n)+\)"):
        for part in re.finditer(pattern, side.symbols):
            first = side.symbols.count("n", 0, part.start())
            yield Side(part[0], side.figures[first : first + part[0].count("n")])


def _formula(text: str, work: Side, result: Figure) -> Formula:
    ends = [one.token for one in (work.figures[0], work.figures[-1], result)]
    start, end = min(one.start for one in ends), max(one.end for one in ends)
    opening = "(" * (len(work.symbols) - len(work.symbols.lstrip("(")))
    return Formula(opening + " ".join(text[start:end].split()), work, result)


def _symbols(text: str, figures: Sequence[Figure]) -> str:
    """The text with n for each figure, w for each word, and a full stop for other punctuation."""
    names, symbols, since = list(_SYMBOLS), list[str](), 0
    for figure in figures:
        gap, token = text[since : figure.token.start], figure.token
        found = "".join(names[(one.lastindex or 0) - 1] for one in _SYMBOL.finditer(gap))
        if symbols and gap.strip() == "of" and text[since - 1] == PERCENT:
            found = "*"
        elif symbols and not found and isinstance(token, Number) and token.is_negative:
            found = "+"  # In "100 -40" the minus became a sign.
        symbols.append(f"{found}n")
        since = token.end
    return "".join(symbols) + ")" * (len(text[since:]) - len(text[since:].lstrip(")")))


def _balanced(symbols: str) -> str:
    """Supply the other half of a bracket that was around the whole formula."""
    depth = lowest = 0
    for symbol in symbols:
        depth += (symbol == "(") - (symbol == ")")
        lowest = min(lowest, depth)
    return "(" * -lowest + symbols + ")" * (depth - lowest)


def _with_a_rate(work: Side) -> list[Decimal]:
    """As on a calculator, "$200 + 5%" is $210."""
    symbols, (base, rate) = work.symbols.strip("()"), work.figures[:2]
    if symbols not in ("n+n", "n-n") or base.unit == PERCENT or rate.unit != PERCENT:
        return []
    sign = 1 if "+" in symbols else -1
    return [one * (1 + sign * part / 100) for one, part in product(base.readings, rate.readings)]


def _meanings(figure: Figure) -> list[Decimal]:
    readings = sorted(figure.readings, reverse=True)
    return [*(one / 100 for one in readings), *readings] if figure.unit == PERCENT else readings


class _Arithmetic:
    """A recursive descent over the symbols of one side."""

    def __init__(self, symbols: str, numbers: Sequence[Decimal]) -> None:
        self.symbols, self.numbers = deque(f"{symbols}."), iter(numbers)

    def sum(self) -> Decimal:
        value = self.product()
        while sign := self.take("+-"):
            value += self.product() if sign == "+" else -self.product()
        return value

    def product(self) -> Decimal:
        value = self.power()
        while sign := self.take("*/"):
            value = value * self.power() if sign == "*" else value / self.power()
        return value

    def power(self) -> Decimal:
        value = self.sum() if self.take("(") else next(self.numbers)
        self.symbols.popleft()  # The closing bracket, or the n.
        return value ** self.power() if self.take("^") else value

    def take(self, wanted: str) -> str:
        return self.symbols.popleft() if self.symbols[0] in wanted else ""


def _with_dates(work: Side, result: Figure) -> list[Decimal] | list[date]:
    """A date plus or minus periods, or the time between two dates. The last day may count."""
    first, *rest = work.figures
    signs = re.sub(r"[n()]", "", work.symbols)
    if not (day := first.day) or signs.strip("+-"):
        return []
    if signs == "-" and (earlier := rest[0].day):
        return _between(earlier, day, result.measure)
    try:
        for sign, period in zip(signs, rest, strict=True):
            day = _shifted(day, int(max(period.readings)) * int(f"{sign}1"), period.measure)
        return [day, day - timedelta(days=1)] if signs == "+" else [day]
    except (ValueError, OverflowError):
        return []


def _between(earlier: date, later: date, measure: str | None) -> list[Decimal]:
    days = Decimal((later - earlier).days)
    length = {"week": "7", "month": "30.4375", "year": "365.25"}.get(measure or "", "1")
    return [one / Decimal(length) for one in (days, days + 1)]


def _shifted(day: date, count: int, measure: str | None) -> date:
    if measure in ("day", "week"):
        return day + timedelta(days=count * (7 if measure == "week" else 1))
    if measure not in ("month", "year"):
        raise ValueError("it is no period")
    months = day.year * 12 + day.month - 1 + count * (12 if measure == "year" else 1)
    year, month = months // 12, months % 12 + 1
    return date(year, month, min(day.day, calendar.monthrange(year, month)[1]))
