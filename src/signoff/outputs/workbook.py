"""Renders a result as an Excel workbook, with typed numbers and dates and no formulas."""

import io
import re
from contextlib import suppress
from datetime import date
from typing import Any

from xlsxwriter import Workbook

from signoff.core.contract import as_text
from signoff.core.result import Result
from signoff.outputs import summary

MOST_ROWS = 1_048_576
MOST_UNITS = 32_767
"""Excel's limit for one cell, in UTF-16 code units."""
PIECE = 16_000
"""A number of characters that always fits in a cell."""
MOST_DIGITS = 15
FIRST_DATE = date(1900, 3, 1)
"""Excel has no dates before 1900, and counts a 29 February in that year."""

_SHADES = {"missing": "#FFE3E0", "waived": "#FFF2CC"}


def render(result: Result) -> bytes:
    out = io.BytesIO()
    with Workbook(out, {"in_memory": True}) as workbook:
        book = _Book(workbook)
        name = "Results" if result.status == "complete" else "Results (NOT signed off)"
        book.add(name, summary.sheet_table(result))
        book.add("Run", _about(result))
        if book.overflow:
            book.add("Long text", summary.Table(["cell", "part", "text"], book.overflow))
    return out.getvalue()


def _about(result: Result) -> summary.Table:
    answer = summary.own_answer(result)
    lines = [
        ("Verdict", summary.verdict(result)),
        ("Reason", result.reason),
        ("Goal", result.goal),
        *summary.facts(result).items(),
        (summary.answer_heading(result), None if answer is None else as_text(answer)),
        *((name, line) for name, points in summary.open_points(result).items() for line in points),
    ]
    return summary.Table(["about", "value"], [{"about": k, "value": v} for k, v in lines if v])


class _Book:
    def __init__(self, workbook: Any) -> None:
        self._workbook = workbook
        self._formats: dict[tuple[tuple[str, Any], ...], Any] = {}
        self.overflow: list[dict[str, summary.Cell]] = []
        """The text of the cells that could not hold it, in pieces."""

    def add(self, name: str, content: summary.Table) -> None:
        """Rows that a sheet has no room for go on to the next."""
        room = MOST_ROWS - 1
        for number, first in enumerate(range(0, len(content.rows), room), 1):
            part = summary.Table(content.headings, content.rows[first : first + room])
            self._fill(self._workbook.add_worksheet(f"{name} {number}" if first else name), part)

    def _fill(self, sheet: Any, content: summary.Table) -> None:
        sheet.freeze_panes(1, 1)
        sheet.autofilter(0, 0, len(content.rows), len(content.headings) - 1)
        shades = [_SHADES.get(str(status)) for status in content.column("status")]
        for column, heading in enumerate(content.headings):
            cells = content.column(heading)
            widest = max(len(heading) + 2, *(len(summary.cell_text(cell)) for cell in cells))
            sheet.set_column(column, column, min(widest + 2, 60))
            self._text(sheet, 0, column, heading, {"bold": True, "bg_color": "#E9EDF1"})
            values = cells if heading in summary.OWN_COLUMNS else _dated(cells)
            for row, (value, shade) in enumerate(zip(values, shades, strict=True), 1):
                self._cell(sheet, row, column, value, {"bg_color": shade} if shade else {})

    def _cell(self, sheet: Any, row: int, column: int, value: Any, look: dict[str, Any]) -> None:
        if value is None or value == "":
            sheet.write_blank(row, column, None, self._format(look))
        elif isinstance(value, bool):
            sheet.write_boolean(row, column, value, self._format(look))
        elif isinstance(value, date):
            dated = self._format(look | {"num_format": "yyyy-mm-dd"})
            sheet.write_datetime(row, column, value, dated)
        elif isinstance(value, float):
            sheet.write_number(row, column, value, self._format(look))
        elif isinstance(value, int) and abs(value) < 10**MOST_DIGITS:
            sheet.write_number(row, column, value, self._format(look | {"num_format": "0"}))
        else:
            self._text(sheet, row, column, str(value), look)

    def _text(self, sheet: Any, row: int, column: int, text: str, look: dict[str, Any]) -> None:
        if len(text.encode("utf-16-le")) > 2 * MOST_UNITS:
            text = self._set_aside(f"{sheet.name}, row {row + 1}, column {column + 1}", text)
        # The quote prefix keeps it text even when someone edits the cell.
        style = self._format(look | {"text_wrap": True, "quote_prefix": True})
        if text.startswith("<r>") and text.endswith("</r>"):
            # xlsxwriter would take this for its own markup, and write it as XML.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
        else:
            sheet.write_string(row, column, text, style)

    def _set_aside(self, cell: str, text: str) -> str:
        self.overflow += [
            {"cell": cell, "part": part, "text": text[first : first + PIECE]}
            for part, first in enumerate(range(0, len(text), PIECE), 1)
        ]
        return f"[Too long for a cell. The sheet Long text has it all, under {cell}.] {text[:500]}…"

    def _format(self, look: dict[str, Any]) -> Any:
        key = tuple(look.items())
        if key not in self._formats:
            self._formats[key] = self._workbook.add_format(look | {"valign": "top"})
        return self._formats[key]


def _dated(cells: list[summary.Cell]) -> list[Any]:
    """Convert a column to dates only if every value is one. A single match may be chance."""
    with suppress(ValueError):
        return [None if cell is None else _date(str(cell)) for cell in cells]
    return cells


def _date(text: str) -> date | str:
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        raise ValueError(text)
    day = date.fromisoformat(text)
    return day if day >= FIRST_DATE else text
