"""Reads an XLSX, XLS or ODS workbook: whole as a document, or one sheet of it as a table."""

from collections import defaultdict
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from signoff.core.contract import UnreadPart
from signoff.core.errors import listed, suggest
from signoff.inputs import limits, markup
from signoff.inputs.document import Document, join
from signoff.inputs.embedded import Embedded
from signoff.inputs.office.cells import Cell, Sheet, TooManyCells, Wanted, cell_name
from signoff.inputs.office.ole import SIGNATURE
from signoff.inputs.office.package import Package
from signoff.inputs.styled import Look, paragraphs, styled, table_row
from signoff.inputs.text import FileError

_UNREAD = {
    "formula": "the file holds no value for {}. "
    "Open it in a spreadsheet program, recalculate it, and save it.",
    "picture": "a picture or linked data fills {}. Place it over the cells, or paste its value.",
}


def convert(path: Path, data: bytes) -> Document:
    if markup.is_page(data):  # Many programs export a table as HTML, and name it .xls.
        return markup.convert(path, data, None)
    sheets = _sheets(path, data, lambda name, hidden: True)
    return join((f"sheet {sheet.name}", _as_document(sheet)) for sheet in sheets)


def read_table(path: Path, data: bytes, name: str | None) -> list[list[Cell]]:
    """The cells of the sheet with this name, or else of the only visible sheet that has data."""
    usable = _sheets(path, data, lambda _, hidden: name is not None or not hidden)
    sheets = {sheet.name: sheet.rows for sheet in usable if sheet.rows}
    if name is not None:
        if name not in sheets:
            raise FileError(path, f"no sheet {name!r} holds data. {suggest(name, sheets)}")
        return sheets[name]
    if len(sheets) > 1:
        names = listed(map(repr, sheets))
        raise FileError(path, f"several sheets hold data: {names}. Name one with --sheet.")
    return next(iter(sheets.values()), [])


def unread_cells(where: str, kind: str, cells: Iterable[str]) -> UnreadPart:
    return UnreadPart(where=where, reason=_UNREAD[kind].format(listed(list(cells))))


def _sheets(path: Path, data: bytes, wanted: Wanted) -> list[Sheet]:
    if data.startswith(SIGNATURE):
        kind = "xls"
    else:
        kind = "ods" if "content.xml" in Package(data).names else "xlsx"
    try:
        return list(import_module(f"{__package__}.office.{kind}").read_sheets(data, wanted))
    except TooManyCells:
        reason = (
            f"a sheet spans more than the limit of {limits.MAX_SHEET_CELLS:,} cells. "
            "Delete any stray cell far from the table, or split the file."
        )
        raise FileError(path, reason) from None


def _as_document(sheet: Sheet) -> Document:
    embedded = Embedded(place := f"sheet {sheet.name}")
    rows = ([cell.text for cell in row] for row in sheet.rows)
    grid = "\n".join(table_row(row) for row in rows if any(map(str.strip, row)))
    text = paragraphs([grid, *dict.fromkeys(sheet.floating(embedded))])
    unread = defaultdict(list)
    for y, row in enumerate(sheet.rows):
        for x, cell in enumerate(row):
            if cell.unread:
                unread[cell.unread].append(cell_name(y, x))
    embedded.unread += (unread_cells(f"{place}, {kind}s", kind, at) for kind, at in unread.items())
    shown = styled(text, Look.HIDDEN) if sheet.hidden else text
    return embedded.document(text and f"## {sheet.name}\n{shown}")
