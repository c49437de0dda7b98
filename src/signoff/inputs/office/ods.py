"""OpenDocument spreadsheets, which keep both the value and the text of each cell."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from itertools import product

from pydantic import TypeAdapter

from signoff.inputs.embedded import Embedded
from signoff.inputs.office.cells import (
    Cell,
    Sheet,
    Wanted,
    as_rows,
    as_typed,
    cell_name,
    check_size,
    with_exact,
)
from signoff.inputs.office.odf import DRAW, OFFICE, TABLE, OpenDocument, take_comments, text_of
from signoff.inputs.office.package import Element, is_on, local_name
from signoff.inputs.styled import Look, plain, styled

_DURATION = TypeAdapter(timedelta)
_CELLS = (f"{TABLE}table-cell", f"{TABLE}covered-table-cell")
_COLUMNS = 16_384


def read_sheets(data: bytes, wanted: Wanted) -> Iterator[Sheet]:
    file = OpenDocument(data)
    for sheet in file.body.findall(f"{TABLE}table"):
        style = file.properties("table", sheet.get(f"{TABLE}style-name"))
        name, hidden = sheet.get(f"{TABLE}name", ""), style.get("display") == "false"
        if wanted(name, hidden):
            page = style.get("master-page-name", "")
            shapes, comments = _take_shapes(sheet), list[str]()
            rows = as_rows(_cells(sheet, comments))
            notes = [*comments, *file.margins(page)]
            yield Sheet(name, hidden, rows, partial(_floating, file, shapes, notes))


def _take_shapes(sheet: Element) -> list[Element]:
    holders = (f"{TABLE}shapes", *_CELLS)
    found = [one for one in sheet.iter(f"{DRAW}*") if next(one.iterancestors()).tag in holders]
    for shape in found:
        next(shape.iterancestors()).remove(shape)
    return found


def _floating(
    file: OpenDocument, shapes: list[Element], notes: list[str], embedded: Embedded
) -> Iterator[str]:
    for shape in shapes:
        yield from (file.drawn(frame, embedded) for frame in shape.iter(f"{DRAW}frame"))
        yield text_of(shape)
    yield from notes


def _cells(sheet: Element, comments: list[str]) -> Iterator[tuple[int, int, Cell]]:
    columns = _spans(sheet.iter(f"{TABLE}table-column"), "columns")
    hidden_columns = {x for one, span in columns if _is_hidden(one) for x in span[:_COLUMNS]}
    for row, ys in _spans(sheet.iter(f"{TABLE}table-row"), "rows"):
        for one, xs in _spans(row.iterchildren(*_CELLS), "columns"):
            comments += take_comments(one, cell_name(ys.start, xs.start)) if len(one) else ()
            if not (cell := _cell(one)).value:
                continue
            check_size(ys.stop, xs.stop)
            hidden = cell._replace(text=styled(cell.text, Look.HIDDEN))
            covered = _is_hidden(row) or local_name(one) == "covered-table-cell"
            for y, x in product(ys, xs):
                yield y, x, hidden if covered or x in hidden_columns else cell


def _spans(elements: Iterator[Element], unit: str) -> Iterator[tuple[Element, range]]:
    """Each row, column or cell, with the positions that it is repeated over."""
    start = 0
    for one in elements:
        end = start + int(one.get(f"{TABLE}number-{unit}-repeated", "1"))
        yield one, range(start, end)
        start = end


def _is_hidden(line: Element) -> bool:
    return line.get(f"{TABLE}visibility", "visible") != "visible"


def _cell(cell: Element) -> Cell:
    text, kind = text_of(cell), cell.get(f"{OFFICE}value-type")
    shown = plain(text)
    if (formula := cell.get(f"{TABLE}formula")) and kind is None and not shown:
        formula = "=" + formula.partition("=")[2]
        return Cell(formula, formula, "formula")
    match kind:
        case "float" | "percentage" | "currency" if not shown.startswith(("#", "Err:")):
            value = as_typed(float(cell.get(f"{OFFICE}value", "0")))
            value = shown if re.fullmatch(f"0+{re.escape(value)}", shown) else value
            return Cell(value, with_exact(text, value) if shown else value)
        case "date":
            value = str(datetime.fromisoformat(cell.get(f"{OFFICE}date-value", "")))
            value = value.removesuffix(" 00:00:00")
        case "time":
            duration = _DURATION.validate_python(cell.get(f"{OFFICE}time-value"))
            value = as_typed(duration).zfill(8)
        case "boolean":
            value = as_typed(is_on(cell.get(f"{OFFICE}boolean-value")))
        case _:
            value = shown or cell.get(f"{OFFICE}string-value", "")
            return Cell(value, text or value)
    return Cell(value, text.replace(shown, value) if shown and shown in text else value)
