"""Renders a result as an Excel workbook, with typed numbers and dates and no formulas.

`Results` is the table, and `Evidence` has a row for each of its cells. Neither refers to the other
by position, only by item and column name, so both can be sorted and filtered. `workbook_edits.py`
reads a reviewer's changes back from them.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from signoff.core.cells import RESULT, Cell, is_empty
from signoff.core.contract import as_text
from signoff.core.doubts import doubtful
from signoff.core.encoding import digest
from signoff.core.errors import clip
from signoff.core.result import Result
from signoff.outputs import summary
from signoff.outputs.files import sealed
from signoff.outputs.table import (
    OPEN,
    ROW_COLUMNS,
    Row,
    Table,
    answer_rows,
    decimals,
    is_sign,
    one_line,
    proposal,
    readable,
    scalar,
)

MOST_ROWS = 1_048_576
MOST_UNITS = 32_767
"""Excel's limit for one cell, in UTF-16 code units."""
PIECE = 16_000
"""A number of characters that always fits in a cell."""
MOST_DIGITS = 15
FIRST_DATE = date(1900, 3, 1)
"""Excel has no dates before 1900, and counts a 29 February in that year."""

LARGE = 10_000
"""In cells. A larger table has no pop-up notes, which make it slow to open, and is written
through temporary files."""
MOST_EVIDENCE = 50_000
"""In cells. A larger table has its evidence in a column: the sheet would triple the time."""
LONGEST_NOTE = 1200
SAMPLE = 2000
"""How many rows of a sheet are measured, for its columns' widths and their own heights."""

EVIDENCE = (
    *("item", "field", "value", "currency", "status", "support", "quote", "where", "note"),
    *("review_order", "doubts", "audit"),
)

VERDICT, REASON = REVIEW = ("your_verdict", "your_reason")
"""The columns that are left for a reviewer."""
EXPORT = "Export"
"""A hidden sheet. It has the run's `identity`, then the `fingerprint` of each row."""
OPEN_CELL = f"[{OPEN}]"
TOO_LONG = "[Too long for a cell."


class Look(NamedTuple):
    shade: str | None = None
    number: str | None = None
    is_bold: bool = False
    wraps: bool = True


class Styled(NamedTuple):
    """A value with another look than its type's, or with a pop-up note."""

    value: Any
    look: Look = Look()
    note: str = ""


_PLAIN, _ONE_LINE = Look(), Look(wraps=False)
_HEADING, _OPEN = Look("#E9EDF1", is_bold=True), Look("#FFD1CC", is_bold=True)
_YOURS = Look("#D5EBD3", is_bold=True)
_HIDDEN_COLUMNS = 4
"""So that the hidden sheet has room for more items than a sheet has rows."""
_ROWS = {"missing": Look("#FFE3E0"), "waived": Look("#FFF2CC")}


def render(result: Result) -> bytes:
    table, out = Table(result.items), io.BytesIO()
    size = len(table.rows) * len(table.columns)
    with Workbook(out, {"constant_memory" if size > LARGE else "in_memory": True}) as workbook:
        book = _Book(workbook)
        name = "Results" if result.status == "complete" else "Results (NOT signed off)"
        headings = ["item", "status", *table.columns, *ROW_COLUMNS, "run_status"]
        rows = _results(table, result, has_notes=size <= LARGE)
        review = () if {*REVIEW} & {*table.columns} else REVIEW
        # For people, these only repeat the evidence of the cells.
        repeats = ("quote", "where") if table.fields else ()
        if not result.items:
            book.add(name, *_answer(result))
        elif size <= MOST_EVIDENCE:
            book.add(name, headings, rows, hidden=repeats, review=review)
            book.add("Evidence", EVIDENCE, _evidence(table, result), review=REVIEW)
        else:
            both = zip(rows, map(_evidence_in_brief, table.rows), strict=True)
            rows = ([*row, evidence] for row, evidence in both)
            book.add(name, [*headings, "cell_evidence"], rows, hidden=repeats, review=review)
        book.add("Citations", ["citation", "source", "where", "quote"], _citations(result))
        book.add("Run", ["about", "value"], _about(result), widest=100)
        book.add("Long text", ["cell", "part", "text"], book.overflow())
        book.add_hidden(EXPORT, _fingerprints(result))
    return sealed(out)


# What tells whether a workbook that comes back is of this run, and is up to date


def identity(result: Result) -> str:
    return f"{result.run} {digest(result.started_at)}"


def key_of(item: str) -> str:
    return f"#{digest(item)}"


def fingerprint(name: str, value: Any, status: str) -> str:
    return digest(name, value, status)[:8]


def _fingerprints(result: Result) -> Iterator[str]:
    yield identity(result)
    yield f"{key_of('')} {fingerprint(RESULT, summary.own_answer(result), 'accepted')}"
    for item in result.items:
        cells = (fingerprint(name, one.value, one.status) for name, one in item.cells.items())
        yield " ".join([key_of(item.id), *cells])


def shown(row: Row, column: str) -> Any:
    """What the sheet `Results` has for a cell. A date is its text."""
    return _bare(_value(row, column, is_date=False))


def shown_as_evidence(cell: Cell) -> Any:
    return _bare(_value_and_note(cell)[0])


def _bare(value: Any) -> Any:
    return value.value if isinstance(value, Styled) else value


# What the sheets hold


def _results(table: Table, result: Result, *, has_notes: bool) -> Iterator[list[Any]]:
    dated = {c for c in table.columns if _are_dates(row.values.get(c) for row in table.rows)}
    for row in table.rows:
        item, look = row.item, _ROWS.get(row.item.status)
        values = [_value(row, column, is_date=column in dated) for column in table.columns]
        if has_notes:
            values = [_noted(v, row, c) for v, c in zip(values, table.columns, strict=True)]
        quotes, places = row.quotes_and_places(row.evidence)
        yield [
            *(
                (Styled(item.id, look), Styled(item.status, look))
                if look
                else (item.id, "accepted")
            ),
            *values,
            # Even in a hidden column, wrapped text could make the row a page tall.
            *(Styled(text, _ONE_LINE) if table.fields else text for text in (quotes, places)),
            ", ".join(item.checked_by),
            row.reason,
            "\n".join([*row.caveats, *_notes(row)]),
            result.status,
        ]


def _value(row: Row, column: str, *, is_date: bool) -> Any:
    value, cell = row.values.get(column), row.cell(column)
    if cell is None:
        return Styled(value, _ROWS.get(row.item.status, _PLAIN))
    if cell.status == "open":
        return Styled(OPEN_CELL, _OPEN)
    if column == RESULT and row.whole and isinstance(value, dict):
        return as_text(value)  # it has too many keys for columns
    if isinstance(value, list | dict):
        return readable(value, cell)
    if cell.currency and type(value) in (int, float):
        return Styled(value, Look(number=_money_format(value, cell.currency)))
    return _date(value) if is_date and value else value


def _money_format(amount: Any, currency: str) -> str:
    digits = f"#,##0.{'0' * min(decimals(amount), MOST_DIGITS)}".rstrip(".")
    literal = "".join(f"\\{character}" for character in clip(currency, 40))
    return literal + digits if is_sign(currency) else f"{digits}\\ {literal}"


def _noted(value: Any, row: Row, column: str) -> Any:
    if (cell := row.cell(column)) is None:
        return value
    lines = [f"{OPEN}. {proposal(cell)}" if cell.status == "open" else None, cell.note]
    lines += [cell.support and f"Support: {cell.support}"]
    lines += [f"“{clip(e.quote, LONGEST_NOTE)}” {row.place(e)}" for e in cell.evidence]
    note = summary.printable("\n".join(filter(None, lines)))
    if len(note) > LONGEST_NOTE:
        note = f"{note[:LONGEST_NOTE]}…\nThe sheet Evidence has the rest."
    return value._replace(note=note) if isinstance(value, Styled) else Styled(value, note=note)


def _notes(row: Row) -> list[str]:
    """The cells' notes, so that a blank is explained in its row. The reason may have some."""
    columns = defaultdict(list)
    for name, cell in row.named_cells():
        if cell.note and cell.note not in (row.item.reason or ""):
            columns[cell.note].append(name)
    return [note if row.whole else f"{', '.join(some)}: {note}" for note, some in columns.items()]


def _evidence(table: Table, result: Result) -> Iterator[list[Any]]:
    ranked = enumerate(doubtful(result.items), 1)
    review = {(one.item, one.field): (rank, "; ".join(one.reasons)) for rank, one in ranked}
    waiting = {(one.item, one.field) for one in result.audit.waiting} if result.audit else ()
    for row in table.rows:
        # A field may have another name as a column.
        for field, (name, cell) in zip(row.item.cells, row.named_cells(), strict=False):
            value, note = _value_and_note(cell)
            quotes, places = row.quotes_and_places(cell.evidence)
            about = (cell.currency, cell.status, cell.support, quotes, places, note)
            key = row.item.id, field
            order, audit = review.get(key, (None, None)), "waiting" * (key in waiting)
            yield [row.item.id, name, value, *about, *order, audit]


def _evidence_in_brief(row: Row) -> Styled:
    """A line for each cell. Its note is already in the row."""
    lines = []
    for name, cell in row.named_cells():
        support = f"{OPEN} {one_line(proposal(cell))}" if cell.status == "open" else cell.support
        quotes = [f"“{one_line(one.quote)}” {row.place(one)}" for one in cell.evidence]
        lines.append(" ".join([f"{name}:", support or "", *quotes]))
    return Styled("\n".join(lines), _ONE_LINE)


def _value_and_note(cell: Cell) -> tuple[Any, str | None]:
    if cell.status == "open":
        return Styled(OPEN_CELL, _OPEN), "\n".join(filter(None, [cell.note, proposal(cell)]))
    return None if is_empty(cell.value) else scalar(cell.value), cell.note


def _answer(result: Result) -> tuple[list[str], Iterable[Sequence[Any]]]:
    headings, rows = answer_rows(result)
    columns = [[*map(scalar, column)] for column in zip(*rows, strict=True)]
    typed = ([one and _date(str(one)) for one in c] if _are_dates(c) else c for c in columns)
    return headings, zip(*typed, strict=True)


def _citations(result: Result) -> Iterator[list[str | None]]:
    for name, evidence in result.citations.items():
        quotes = [[one.source, one.where, one_line(one.quote)] for one in evidence]
        yield from ([name, *quote] for quote in quotes or [[None, None, None]])


def _about(result: Result) -> Iterator[tuple[str, Any]]:
    answer = summary.own_answer(result)
    lines = [
        ("Verdict", summary.verdict(result)),
        ("Reason", result.reason),
        ("Goal", result.goal),
        *summary.facts(result).items(),
        (summary.answer_heading(result), None if answer is None else as_text(answer)),
        *((name, line) for name, points in summary.open_points(result).items() for line in points),
        *(("Support", f"{name}: {means}") for name, means in summary.legend(result).items()),
    ]
    return (line for line in lines if line[1])


def _are_dates(values: Iterable[Any]) -> bool:
    """A column becomes dates only if every value is one. A single match may be chance."""
    try:
        return all(value is None or (isinstance(value, str) and _date(value)) for value in values)
    except ValueError:
        return False


def _date(text: str) -> date | str:
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        raise ValueError(text)
    day = date.fromisoformat(text)
    return day if day >= FIRST_DATE else text


# Writing them, a row at a time


class _Sheet(Worksheet):  # type: ignore[misc]
    """LibreOffice may not fit a row to its text on loading, so rows state a height. `set_row` would
    fix that height, and then a row that is sorted into its place would be cut off."""

    heights: Sequence[int] = ()

    def _xml_start_tag_unencoded(self, tag: str, attributes: Sequence[Any] = ()) -> None:
        if tag == "row" and (row := dict(attributes)["r"]) <= len(self.heights):
            attributes = [*attributes, ("ht", self.heights[row - 1])]
        super()._xml_start_tag_unencoded(tag, attributes)


class _Book:
    def __init__(self, workbook: Any) -> None:
        self._workbook, self._format = workbook, cache(self._new_format)
        self._long_texts: dict[str, str] = {}
        """Each text that is too long for a cell, with the first cell that has it."""

    def overflow(self) -> Iterator[tuple[str, int, str]]:
        for text, cell in self._long_texts.items():
            starts = enumerate(range(0, len(text), PIECE), 1)
            yield from ((cell, part, text[first : first + PIECE]) for part, first in starts)

    def add(
        self,
        name: str,
        headings: Sequence[str],
        rows: Iterable[Sequence[Any]],
        widest: int = 50,
        hidden: Sequence[str] = (),
        review: Sequence[str] = (),
    ) -> None:
        """No rows make no sheet. Rows that a sheet has no room for go on to the next.

        `review` has the headings of the empty columns at the end, which are for a reviewer.
        """
        rows, number = iter(rows), 0
        while first := [*islice(rows, min(SAMPLE, MOST_ROWS - 1))]:
            number += 1
            sheet = self._workbook.add_worksheet(f"{name} {number}" if number > 1 else name, _Sheet)
            columns = zip([f"{heading}  " for heading in headings], *first, strict=True)
            widths = [min(max(map(_width, values)) + 2, widest) for values in columns]
            for column, width in enumerate(widths):
                sheet.set_column(
                    column, column, width, None, {"hidden": headings[column] in hidden}
                )
            sheet.heights = [_height(values, widths) for values in (headings, *first)]
            last = self._fill(
                sheet, [*headings, *review], islice(chain(first, rows), MOST_ROWS - 1)
            )
            if review:
                _ask_for_verdicts(sheet, len(headings), last)

    def add_hidden(self, name: str, lines: Iterable[str]) -> None:
        sheet = self._workbook.add_worksheet(name)
        sheet.hide()
        for number, line in enumerate(lines):
            sheet.write_string(*divmod(number, _HIDDEN_COLUMNS), line)

    def _fill(self, sheet: Any, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
        """Returns the number of its last row."""
        for column, heading in enumerate(headings):
            self._cell(sheet, 0, column, heading, _YOURS if heading in REVIEW else _HEADING)
        for row, values in enumerate(rows, 1):
            for column, value in enumerate(values):
                if type(value) is Styled:
                    self._cell(sheet, row, column, value.value, value.look)
                    if value.note:
                        sheet.write_comment(row, column, value.note, _box(value.note))
                elif value is not None and value != "":
                    self._cell(sheet, row, column, value, _PLAIN)
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, row, len(headings) - 1)
        sheet.set_landscape()
        sheet.repeat_rows(0)
        sheet.repeat_columns(0)
        return row

    def _cell(self, sheet: Any, row: int, column: int, value: Any, look: Look) -> None:
        if value is None or value == "":
            sheet.write_blank(row, column, None, self._format(look))
        elif isinstance(value, str):
            self._text(sheet, row, column, value, look)
        elif isinstance(value, bool):
            sheet.write_boolean(row, column, value, self._format(look))
        elif isinstance(value, date):
            sheet.write_datetime(row, column, value, self._format(look, "yyyy-mm-dd"))
        elif isinstance(value, float):
            sheet.write_number(row, column, value, self._format(look))
        elif isinstance(value, int) and abs(value) < 10**MOST_DIGITS:
            sheet.write_number(row, column, value, self._format(look, "0"))
        else:
            self._text(sheet, row, column, as_text(value), look)

    def _text(self, sheet: Any, row: int, column: int, text: str, look: Look) -> None:
        if len(text) > PIECE and len(text.encode("utf-16-le")) > 2 * MOST_UNITS:
            text = self._set_aside(f"{sheet.name}, row {row + 1}, column {column + 1}", text)
        style = self._format(look, "text")
        if text.startswith("<r>") and text.endswith("</r>"):
            # xlsxwriter would take this for its own markup, and write it as XML.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
        else:
            sheet.write_string(row, column, text, style)

    def _set_aside(self, cell: str, text: str) -> str:
        cell = self._long_texts.setdefault(text, cell)
        return f"{TOO_LONG} The sheet Long text has it all, under {cell}.] {text[:500]}…"

    def _new_format(self, look: Look, kind: str | None = None) -> Any:
        """`kind` is "text", or the number format of the value's type."""
        settings = {"valign": "top", "bg_color": look.shade, "bold": look.is_bold}
        if kind == "text":  # the quote prefix keeps it text even when someone edits the cell
            settings |= {"text_wrap": look.wraps, "quote_prefix": True}
        else:
            settings |= {"num_format": look.number or kind}
        return self._workbook.add_format({key: one for key, one in settings.items() if one})


def _ask_for_verdicts(sheet: Any, column: int, last_row: int) -> None:
    sheet.set_column(column, column, 16)
    sheet.set_column(column + 1, column + 1, 40)
    hint = (
        "Type right, or wrong with a reason beside it. To correct a value, type over it. "
        "Then save, and run: signoff mark RUN --from FILE.xlsx"
    )
    sheet.data_validation(0, column, last_row, column, {"validate": "any", "input_message": hint})


def _width(value: Any) -> int:
    value, look, _ = value if isinstance(value, Styled) else Styled(value)
    longest = max(map(len, str("" if value is None else value).split("\n")))
    return longest + 4 * bool(look.number) if look.wraps else min(longest, 20)


def _height(values: Sequence[Any], widths: Sequence[int]) -> int:
    """In points, of which Excel allows 409."""
    return min(15 * max(map(_lines, values, widths)), 409)


def _lines(value: Any, width: int) -> int:
    if isinstance(value, Styled):
        return _lines(value.value, width) if value.look.wraps else 1
    lines = value.split("\n") if isinstance(value, str) else [""]
    return sum(1 if len(line) < width else 1 + len(line) * 8 // (width * 7) for line in lines)


def _box(note: str) -> dict[str, int]:
    """A size in pixels that shows the whole note."""
    lines = sum(1 + len(line) // 55 for line in note.split("\n"))
    return {"width": 400, "height": 24 + 17 * lines, "font_size": 10}
