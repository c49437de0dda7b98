"""A sheet's cells, as the values that they hold and as the text that they show."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal, localcontext
from math import isclose
from typing import Literal, NamedTuple

from xlfmt import format_value
from xlsxwriter.utility import xl_rowcol_to_cell

from signoff.inputs import limits
from signoff.inputs.embedded import Embedded
from signoff.inputs.styled import Look, styled

_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]|General', re.IGNORECASE)
_FIGURE = re.compile(r"(#,##)?0(?:\.(0{1,9}))?(%)?")
_DAY_ZERO = date(1899, 12, 30)


class TooManyCells(Exception):
    """A sheet spans more cells than the limit."""


class Cell(NamedTuple):
    value: str
    """What a CSV of the sheet would hold if no format were applied, such as "0.045"."""
    text: str
    """What the sheet shows, such as "4.5%", as styled text."""
    unread: Literal["formula", "picture"] | None = None
    """A formula that was never calculated, or a picture that stands in the cell."""


Wanted = Callable[[str, bool], bool]
"""Says whether to read a sheet, given its name and whether it is hidden."""

EMPTY = Cell("", "")


@dataclass(frozen=True)
class Sheet:
    name: str
    hidden: bool
    rows: list[list[Cell]]
    """From A1 on, all of the same length."""
    floating: Callable[[Embedded], Iterable[str]]
    """Reads what is not in a cell: text boxes, charts, pictures, comments, headers and footers."""


def formatted(value: str, code: str | None, looks: Iterable[Look] = ()) -> Cell:
    """A cell that holds a number, with a format such as "0.0%"."""
    if code and re.fullmatch("0{2,30}", code) and value.isdecimal():
        value = value.zfill(len(code))  # The zeros of a postcode are part of it.
    return Cell(value, styled(shown_number(value, code), *looks))


def shown_number(value: str, code: str | None) -> str:
    """A number in its format. Dates are ISO, since 3/6/27 can be read in several ways."""
    with suppress(ValueError, ArithmeticError):
        number = float(value)
        if not code or code.lower() in ("general", "@"):
            return as_typed(number)
        if figure := _FIGURE.fullmatch(code):
            return with_exact(_as_figure(number, *figure.groups("")), as_typed(number))
        if re.search("[dy]", symbols := _LITERALS.sub("", code).lower()):
            return str(_DAY_ZERO + timedelta(int(number)))
        if not (text := " ".join(format_value(number, code).split())):
            return styled(as_typed(number), Look.HIDDEN) if number else ""
        return text if re.search("[hms]", symbols) else with_exact(text, as_typed(number))
    return value


def _as_figure(number: float, groups: str, decimals: str, percent: str) -> str:
    """The commonest formats, such as "#,##0.00". xlfmt takes ten times as long."""
    exact = Decimal(as_typed(number)).scaleb(2 if percent else 0)
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{exact:z{groups and ','}.{len(decimals)}f}{percent}"


def with_exact(text: str, value: str) -> str:
    """Add the value where the text has rounded it, or shows its sign only by a colour."""
    number = abs(float(value))
    digits = "".join(re.findall(r"\d", text))
    # Comparing digits alone works whichever of "." and "," is the decimal mark.
    scaled = number * 100 if "%" in text else number
    places = range(len(digits) + 1)
    exact = any(isclose(float(digits or 0), scaled * 10**n, rel_tol=1e-13) for n in places[:30])
    is_signed = not value.startswith("-") or re.search("[-\u2212\u2013(]", text)
    return text if exact and is_signed else f"{text} [exact: {value}]"


def as_typed(value: object) -> str:
    match value:
        case bool():
            return str(value).upper()
        case float():
            # A spreadsheet shows 15 digits; those beyond are the noise of binary arithmetic.
            return str(int(value)) if value.is_integer() and abs(value) < 1e21 else f"{value:.15g}"
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case _:
            return str(value)


def as_rows(cells: Iterable[tuple[int, int, Cell]]) -> list[list[Cell]]:
    """Lay out cells, each given with its row and column from 0."""
    rows: list[list[Cell]] = []
    for y, x, cell in cells:
        if y >= len(rows):
            rows += ([] for _ in range(y + 1 - len(rows)))
        if gap := max(x - len(rows[y]), 0):
            check_size(len(rows), x + 1)
        rows[y][x : x + 1] = [EMPTY] * gap + [cell]
    width = max(map(len, rows), default=0)
    check_size(len(rows), width)
    for row in rows:
        row += [EMPTY] * (width - len(row))
    return rows


def check_size(height: int, width: int) -> None:
    if height * width > limits.MAX_SHEET_CELLS:
        raise TooManyCells


def cell_name(row: int, column: int) -> str:
    name: str = xl_rowcol_to_cell(row, column)
    return name
