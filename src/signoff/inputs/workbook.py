"""The rows of an XLSX file, as the text that a CSV of it would hold."""

import io
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from signoff.core.errors import listed
from signoff.inputs import limits
from signoff.inputs.table import Row
from signoff.inputs.text import FileError, read_bytes

if TYPE_CHECKING:
    from python_calamine import CalamineSheet


def read_workbook(path: Path) -> Iterator[Row]:
    sheets = _visible_sheets(path)
    if len(sheets) > 1:
        names = listed(repr(sheet.name) for sheet in sheets)
        reason = f"several sheets hold data: {names}. Hide all but one, or save that one as CSV."
        raise FileError(path, reason)
    for sheet in sheets:
        last_row, last_column = sheet.end or (0, 0)
        if (last_row + 1) * (last_column + 1) > limits.MAX_SHEET_CELLS:
            raise _too_many_cells(path)
        for line, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
            yield Row(line, [_as_typed(value) for value in values])


def _visible_sheets(path: Path) -> list["CalamineSheet"]:
    from zipfile import BadZipFile, ZipFile

    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    data = read_bytes(path)
    try:
        unpacked = sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist())
        if unpacked > limits.MAX_WORKBOOK_UNPACKED_BYTES:
            most = limits.MAX_WORKBOOK_UNPACKED_BYTES // 2**30
            raise FileError(path, f"over the limit of {most} GiB once unpacked. Split the file.")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            book.get_sheet_by_name(sheet.name)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    except (BadZipFile, CalamineError) as error:
        if "Cell limit" in str(error):
            raise _too_many_cells(path) from None
        reason = "damaged, locked by a password or not XLSX. Save it again as plain XLSX or CSV."
        raise FileError(path, reason) from None
    return [sheet for sheet in sheets if sheet.height]


def _too_many_cells(path: Path) -> FileError:
    reason = (
        f"a sheet spans more than the limit of {limits.MAX_SHEET_CELLS:,} cells. "
        "Delete any stray cell far from the table, or split the file."
    )
    return FileError(path, reason)


def _as_typed(value: object) -> str:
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
