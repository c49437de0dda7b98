"""A result as CSV that a spreadsheet opens, and in which it finds no formula."""

import csv
import io
import re

from signoff.core.contract import as_text
from signoff.core.result import Result
from signoff.outputs import summary, table

# Some spreadsheets skip white space before a formula, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def render(result: Result) -> bytes:
    sheet = table.for_sheet(result)
    lines = [list(sheet.headings)]
    lines += [[table.text(row.get(heading)) for heading in sheet.headings] for row in sheet.rows]
    if result.items and (answer := summary.own_answer(result)) is not None:
        _add_column(lines, "run_answer", as_text(answer))
    if left_out := summary.left_out_names(result.coverage.left_out):
        _add_column(lines, "run_left_out", "\n".join(left_out))
    if result.unresolved:
        _add_column(lines, "run_unresolved", "\n".join(result.unresolved))
    out = io.StringIO()
    csv.writer(out).writerows(map(_inert, line) for line in lines)
    # Without the byte order mark, Excel reads UTF-8 as the machine's own code page.
    return out.getvalue().encode("utf-8-sig")


def _add_column(lines: list[list[str]], heading: str, first: str) -> None:
    for place, line in enumerate(lines):
        line.append({0: heading, 1: first}.get(place, ""))


def _inert(text: str) -> str:
    text = text.replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text
