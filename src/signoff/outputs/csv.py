"""Renders a result as CSV, with each cell's status and evidence in columns beside its value."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from signoff.core.cells import RESULT, Cell, is_empty
from signoff.core.contract import as_text
from signoff.core.result import Result
from signoff.outputs import summary
from signoff.outputs.table import ROW_COLUMNS, Row, Table, answer_rows

# Some spreadsheets skip white space before a formula, and some take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def render(result: Result) -> bytes:
    headings, lines = _item_rows(result) if result.items else answer_rows(result)
    about_run = _about_run(result)
    out = io.BytesIO()
    # Without the byte order mark, Excel reads UTF-8 as the machine's own code page.
    with io.TextIOWrapper(out, "utf-8-sig", newline="") as text:
        writer, blanks = csv.writer(text), [""] * len(about_run)
        writer.writerow(map(_escaped, [*headings, *about_run]))
        writer.writerow(map(_escaped, [*next(lines), *about_run.values()]))
        writer.writerows([*map(_escaped, line), *blanks] for line in lines)
        text.flush()
        return out.getvalue()


def _about_run(result: Result) -> dict[str, Any]:
    """The columns that only the first row fills."""
    columns = {
        "run_answer": summary.own_answer(result) if result.items else None,
        "run_audit": result.audit.summary if result.audit else None,
        "run_citations": "\n".join(summary.citations(result)) or None,
        "run_covers": "\n".join(summary.covers(result)) or None,
        "run_criteria": "\n".join(summary.criteria(result)) or None,
        "run_left_out": "\n".join(summary.left_out_names(result.coverage.left_out)) or None,
        "run_unresolved": "\n".join(summary.unresolved(result)) or None,
    }
    return {heading: value for heading, value in columns.items() if value is not None}


def _item_rows(result: Result) -> tuple[list[str], Iterator[list[Any]]]:
    table = Table(result.items)
    fields, money, has_whole = {*table.fields}, table.money, table.has_whole_cells

    def line(row: Row) -> list[Any]:
        texts: list[Any] = [row.item.id, row.item.status]
        for column in table.columns:
            texts.append(row.values.get(column))
            if column in fields:
                cell = row.cell(column)
                texts += _about(row, cell, is_money=column in money)
                texts += row.quotes_and_places(cell.evidence if cell else ())
        if has_whole:
            texts += _about(row, row.whole, is_money=RESULT in money)
        texts += row.quotes_and_places(row.evidence)
        checked_by, caveats = ", ".join(row.item.checked_by), "\n".join(row.caveats)
        return [*texts, checked_by, row.reason, caveats, result.status]

    return _headings(table), map(line, table.rows)


def _headings(table: Table) -> list[str]:
    taken = {*table.columns}

    def about(cell: str, *more: str) -> Iterator[str]:
        for part in ("status", *["currency"] * (cell in table.money), "support", "note", *more):
            heading = f"{cell}:{part}"
            while heading in taken:  # a field keeps its name, even "rent:status"
                heading += "_"
            taken.add(heading)
            yield heading

    headings = ["item", "status"]
    for column in table.columns:
        headings += [column, *(about(column, "quote", "where") if column in table.fields else ())]
    headings += about(RESULT) if table.has_whole_cells else ()
    return [*headings, *ROW_COLUMNS, "run_status"]


def _about(row: Row, cell: Cell | None, *, is_money: bool) -> list[str | None]:
    if cell is None:
        return [None if row.is_accepted else "open", *[None] * (is_money + 2)]
    note = cell.note
    if cell.status == "open" and not is_empty(cell.value):
        note = f"{note or ''}\nProposed, not accepted: {as_text(cell.value)}".lstrip()
    return [cell.status, *[cell.currency] * is_money, cell.support, note]


def _escaped(value: Any) -> str:
    if value is None or value == "":
        return ""
    text = as_text(value).replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text
