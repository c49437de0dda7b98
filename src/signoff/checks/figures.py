"""Each figure in prose must stand in its grounds, or follow from such figures by a formula.

This looks for figures that come from nowhere. It cannot tell whether one is used in the right
place, so it is more lenient than `stands_in`: it allows rounding, and ignores a sign.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from signoff.checks.formulas import Formula, find_formulas
from signoff.core.errors import clip
from signoff.values.dates import Date, Day, find_dates
from signoff.values.figures import Figure, figures_in
from signoff.values.numbers import Number
from signoff.values.tokens import plain
from signoff.values.units import PERCENT, covers

FEW = 12
"""Up to this, a number in words with no unit is a turn of phrase: "for two reasons"."""

_FACTORS = frozenset({2, 3, 4, 7, 12, 24, 30, 52, 60, 100, 360, 365, 1000, 1024, 3600, 10**6})
"""What anyone may multiply or divide by."""
_PERIODS = {"year": (12, "month"), "week": (7, "day"), "day": (24, "hour"), "hour": (60, "minute")}
_TABLE_SCALES = {"thousands": 3, "millions": 6, "billions": 9}

_CITATION = r"\[(?:\^?\d{1,3}(?:[,-] ?\d{1,3})*|[^\s\[\]=]*[a-z][/:][^\[\]\n=]*)\]"
_FOOTNOTE = r"(?m)^\[(\d{1,4})\](?= )"
_NOT_FIGURES = re.compile(
    rf"^```(?s:.*?)^```|{_CITATION}|\bhttps?://\S+"
    r"|(?<![\w./-])[\w./-]*\w\.[a-z][a-z\d]{1,4}\b(?:[:#]\d+(?:-\d+)?)?"  # a file name
    r"|^[ \t>#*]*\d{1,3}(?:\.\d+)*[.)](?=\**\s+\S)|^#+ \d+(?:\.\d+)+|(?<![^\s])\(\d\)(?= \w)"
    r"|(?<![\w.,])\d(?:st|nd|rd|th)(?= (?!of\b|day\b)[a-z])"  # "the 2nd lease"
    r"|(?i:\b(?:version|step|option|phase|round|table|figure|item|point|page|line|row|slide|part"
    r"|section|clause|article|paragraph|chapter|note|finding|question)s?|§|#) ?"
    r"\d{1,4}(?:[.-]\d+)*(?![\d%]|,\d)",
    re.MULTILINE,
)
_VERSION = re.compile(r"\d+(?:\.\d+){2,}")
_OPERATOR = re.compile(r"(?<=\d)(?<!\d \d)[-/](?=\d)|(?<=[\d\s])x(?=[$\d])|(?<=\d)x(?= [$\d])")
_ENTRY = re.compile(r"[ \t]*(?:[-*+•]\s|\d+[.)]\s|\|)")


def unfounded(
    text: str, grounds: Sequence[str], formulas: Sequence[str] = (), counts: Collection[int] = ()
) -> list[str]:
    """One sentence of feedback for each figure that has no ground.

    `counts` are numbers of things that the caller has counted, such as the items.
    """
    return [*dict.fromkeys(fault.why for fault in find_faults(text, grounds, formulas, counts))]


class Fault(NamedTuple):
    figure: Figure
    why: str
    is_wrong_sum: bool = False


def find_faults(
    text: str, grounds: Sequence[str], formulas: Sequence[str] = (), counts: Collection[int] = ()
) -> Iterator[Fault]:
    figures, inline = _read(text)
    if not (inline or any(map(_is_claim, figures))):
        return
    known = Grounds(grounds, [*counts, *_own_counts(text)])
    aside = [formula for one in formulas for formula in _read(one)[1]]
    unproven = known.derive([*inline, *aside])
    constants = {one for work in inline for one in work.work.figures if _is_constant(one, work)}
    wrong = {one.result: one for one in inline if not (one.is_right or known.quotes(one))}
    for figure in figures:
        if figure in wrong:
            yield Fault(figure, _miscalculated(wrong[figure]), is_wrong_sum=True)
        elif _is_claim(figure) and figure not in constants and not known.has(figure):
            yield Fault(figure, _feedback(figure, unproven, known))


def claims_in(text: str) -> list[Figure]:
    """The figures that need a ground."""
    return [one for one in _read(text)[0] if _is_claim(one)]


def sentences_of(text: str) -> list[str]:
    """A citation after a full stop stays with its sentence."""
    return re.split(r"(?<=[.;])\s+(?=[A-Z])|\n", text)


class Grounds:
    """The figures that some texts have, under every reading."""

    def __init__(self, texts: Iterable[str], counts: Iterable[int] = ()) -> None:
        self._texts = [plain(text) for text in dict.fromkeys(texts)]
        self._units: dict[Decimal, set[str | None]] = defaultdict(set)
        self._periods: set[tuple[Decimal, str | None]] = set()
        self._days: set[Day] = set()
        self._bare = set(map(Decimal, counts))
        """Counts, and pieces of dates and names. They ground no amount and no period."""
        for text in self._texts:
            self._add_text(text)

    def has(self, figure: Figure) -> bool:
        if isinstance(figure.token, Date):
            return any(map(self._has_day, figure.token.readings))
        if not figure.readings:  # A code, such as 10:30.
            return any(figure.token.written in text for text in self._texts)
        return any(self._has_number(abs(one), figure) for one in figure.readings) or any(
            figure.is_rounded_from(value) or figure.is_rounded_from(-value)
            for value, units in self._units.items()
            if _agrees(figure.unit, units)
        )

    def quotes(self, formula: Formula) -> bool:
        """A source may have a wrong sum, and an answer may report it."""
        written = "".join(formula.written.split())
        return any(written in "".join(text.split()) for text in self._texts)

    def lacks(self, formula: Formula) -> list[Figure]:
        """The figures of its work that have no ground. Constants alone prove nothing."""
        absent = [one for one in formula.work.figures if not self.has(one)]
        if len(absent) == len(formula.work.figures):
            return [one for one in absent if not _is_constant(one, formula)] or absent
        return [one for one in absent if not _is_constant(one, formula)]

    def derive(self, formulas: list[Formula]) -> list[Formula]:
        """Add the result of each formula that holds, in any order. Returns the others."""
        while proven := [one for one in formulas if one.is_right and not self.lacks(one)]:
            for formula in proven:
                self._add(formula.result)
            formulas = [one for one in formulas if one not in proven]
        return formulas

    def _has_number(self, value: Decimal, figure: Figure) -> bool:
        return (
            _agrees(figure.unit, self._units.get(value, ()))
            or (figure.is_bare and value in self._bare)
            or (value, figure.measure) in self._periods
        )

    def _has_day(self, day: Day) -> bool:
        """The year may stand apart from the day and month."""
        has_year = day.year in self._bare or day.year in self._units
        return any(map(day.is_part_of, self._days)) or (
            has_year and day._replace(year=None) in self._days
        )

    def _add_text(self, text: str) -> None:
        powers = [power for word, power in _TABLE_SCALES.items() if f"in {word}" in text.lower()]
        self._bare.update(map(Decimal, re.findall(_FOOTNOTE, text)))
        for figure in figures_in(text := re.sub(_FOOTNOTE, "[]", text)):
            self._add(figure)
            for value in (one.scaleb(power) for one in figure.readings for power in powers):
                self._units[abs(value)].add(figure.unit)
            for piece in _pieces(figure, text):
                self._add(piece)
        names = re.findall(r"(?<=[^\W\d])-?(\d+(?:\.\d+)?)|(?<![\d.])(\d+\.\d+)(?=\.\d)", text)
        self._bare.update(Decimal(suffix or version) for suffix, version in names)

    def _add(self, figure: Figure) -> None:
        if isinstance(figure.token, Date):
            self._days |= figure.token.readings
            parts = (part for day in figure.token.readings for part in (day.year, day.day))
            self._bare.update(Decimal(part) for part in parts if part)
        for value in map(abs, figure.readings):
            self._units[value].add(figure.unit)
            if figure.unit == PERCENT:  # A formula may have 3% as 0.03, 1.03 or 0.97.
                self._bare.update((value / 100, 1 + value / 100, 1 - value / 100))
            for longer, (factor, shorter) in _PERIODS.items():
                if figure.measure == longer:
                    self._periods.add((value * factor, shorter))
                elif figure.measure == shorter:
                    self._periods.add((value / factor, longer))


def _pieces(figure: Figure, text: str) -> list[Figure]:
    """The numbers of a range, a time, a row of a table or a JSON list, which look like one."""
    token = figure.token
    if not isinstance(token, Number):
        return []
    around = text[max(0, token.start - 2) : token.start], text[token.end : token.end + 2]
    is_row = re.search(r"\[$|\S,$", around[0]) or re.match(r"\]|,\S", around[1])
    if token.readings and token.is_certain and not (is_row and "," in token.written):
        return []
    marks = r"[-/: ,]" if is_row or not re.search(r"[-/:]", token.written) else r"[-/: ]"
    scale = figure.written.partition(token.written)[2]
    pieces = (re.sub(r"^0+(?=\d)", "", one) for one in re.split(marks, token.written))
    return figures_in("; ".join(piece + scale for piece in pieces))


def _agrees(unit: str | None, units: Iterable[str | None]) -> bool:
    return any(covers(unit, other) or covers(other, unit) for other in units)


def _read(text: str) -> tuple[list[Figure], list[Formula]]:
    """Set aside what only looks like a figure, and part the figures in "100-40" or "5-10"."""
    text = _NOT_FIGURES.sub("[]", _without_row_numbers(plain(text)))
    in_dates = {at for one in find_dates(text) for at in range(one.start, one.end)}
    text = _OPERATOR.sub(lambda sign: sign[0] if sign.start() in in_dates else f" {sign[0]} ", text)
    figures = figures_in(text)
    return figures, list(find_formulas(text, figures))


def _without_row_numbers(text: str) -> str:
    lines, expected = [], 1
    for line in text.split("\n"):
        first_cell = re.match(rf"\| *{expected} *\|", line)
        lines.append(line[first_cell.end() - 1 :] if first_cell else line)
        expected = expected + 1 if first_cell else 1
    return "\n".join(lines)


def _own_counts(text: str) -> Iterator[int]:
    """The entries of each list or table in the text, and the citations of each sentence."""
    entries = 0
    for line in [*text.split("\n"), "."]:
        if re.fullmatch(r"[|:\s-]+", line) and "|" in line:
            entries = 0  # The lines so far were the table's heading.
        elif _ENTRY.match(line):
            entries += 1
        elif line.strip() and entries:
            yield entries
            entries = 0
    for sentence in sentences_of(text):
        if cited := set(re.findall(_CITATION, sentence)):
            yield len(cited)


def _is_claim(figure: Figure) -> bool:
    token = figure.token
    if isinstance(token, Date):
        return True
    if any(map(str.isnumeric, token.written)):
        return bool(figure.readings) or not _VERSION.fullmatch(token.written)
    if token.value is None or (token.value == 1 and not (figure.unit or token.power)):
        return False
    return token.value > FEW or not figure.is_bare


def _is_constant(figure: Figure, formula: Formula) -> bool:
    """The 12 of "x 12 months", the 1 of "1 + 5%", or the number of terms in a mean."""
    value, work = max(figure.readings, default=None), formula.work
    if figure.unit:
        return value == 100 and figure.unit == PERCENT
    is_usual = value in _FACTORS or value == len(work.figures) - 1
    return value == 1 or (is_usual and work.is_factor(figure))


def _feedback(figure: Figure, unproven: list[Formula], known: Grounds) -> str:
    for formula in unproven:
        if formula.result.token.readings & figure.token.readings:
            if not formula.is_right:
                return _miscalculated(formula)
            lacking = known.lacks(formula)[0].written
            return f"{figure.written} is worked out from {lacking}, which is not in the evidence."
    is_date = isinstance(figure.token, Date)
    example = "1 May 2030 + 30 days = 31 May 2030" if is_date else "20 + 5 = 25"
    return (
        f"{clip(figure.written)} is not in the evidence or the task: quote it, leave it out, or "
        f'show how it follows from figures that are, as in "{example}".'
    )


def _miscalculated(formula: Formula) -> str:
    if not (outcomes := formula.outcomes()):
        return f'Code cannot work out "{clip(formula.written)}": write it with + - * / and numbers.'
    value = outcomes[0]
    if not isinstance(value, date) and formula.result.unit == PERCENT and abs(value) <= 1:
        value *= 100
    shown = value.isoformat() if isinstance(value, date) else f"{float(value):,.12g}"
    return f'"{clip(formula.written)}" is wrong: it comes to {shown}.'
