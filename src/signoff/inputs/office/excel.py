"""What XLSX and XLS files have in common: calamine's values, and the codes of page headers."""

import io
import re
from collections.abc import Iterable

from python_calamine import CalamineError, CalamineWorkbook

from signoff.inputs.embedded import Size
from signoff.inputs.office.cells import Cell, TooManyCells, as_typed, check_size, formatted
from signoff.inputs.styled import Look, margin, styled

# The font, size, colour, page number and the like. "&&" is an ampersand.
_HEADER_CODE = re.compile(r'&(?:(&)|([LCR])|"[^"]*"|\d+|K\w{2}[-+\w]\w{3}|[A-Z])')


class Values:
    """The values of one worksheet."""

    def __init__(self, book: CalamineWorkbook, name: str) -> None:
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        except CalamineError as error:
            if "Cell limit" in str(error):
                raise TooManyCells from None
            raise
        last_row, last_column = sheet.end or (0, 0)
        check_size(last_row + 1, last_column + 1)
        self._rows = sheet.to_python(skip_empty_area=False)

    def at(self, y: int, x: int) -> object:
        try:
            return self._rows[y][x]
        except IndexError:
            return ""


def open_book(data: bytes) -> CalamineWorkbook:
    return CalamineWorkbook.from_filelike(io.BytesIO(data))


def cell_of(value: object, code: str | None, looks: Iterable[Look], rich: str = "") -> Cell:
    """`rich` is the styled text of a cell whose words do not all look the same."""
    text = as_typed(value)
    if type(value) in (float, int) and code and code != "General":
        return formatted(text, code, looks)
    hidden = [Look.HIDDEN] if code == ";;;" else []
    return Cell(text, styled(rich or text, *looks, *hidden))


def size_of_cells(columns: int, rows: int) -> Size:
    """About how large so many cells are, if they have the usual width and height."""
    return (columns + 0.5) * 0.7, (rows + 0.5) * 0.21


def page_margin(code: str, look: Look) -> str:
    return margin(_HEADER_CODE.sub(lambda found: found[1] or " " * bool(found[2]), code), look)
