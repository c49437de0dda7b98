"""The cells of an XLSX file, as the text that a CSV of it would hold.

markitdown's converter is not used, since it turns 01234 into 1234 and "N/A" into NaN.
"""

import io
import re
from datetime import timedelta
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from signoff.core.errors import listed, suggest
from signoff.inputs import limits
from signoff.inputs.converter import read_archive, run_converter
from signoff.inputs.document import Document, join
from signoff.inputs.text import FileError

Cells = list[list[str]]

_ERROR = re.compile(rb"""(<(?:\w+:)?c\b[^<>]*\st=)["']e["']""")
_UNCALCULATED = re.compile(
    rb'<c (r="\w+")(?![^<>]*t="str")[^<>]*><f\b[^<>]*?(?:/>|>([^<]*)</f>)(?:<v ?/>|<v></v>)?</c>'
)
_WHOLE_NUMBER = re.compile(
    rb'<c (r="\w+") s="(\d+)"(?: t="n")?>(?:<f\b[^<>]*?(?:/>|>[^<]*</f>))?<v>(\d+)</v></c>'
)


def read_workbook(path: Path, sheet: str | None) -> Cells:
    return run_converter(_one_sheet, path, read_archive(path), sheet)


def _one_sheet(path: Path, data: bytes, name: str | None) -> Cells:
    sheets = _sheets(path, data, hidden=name is not None)
    if name is not None:
        if name not in sheets:
            raise FileError(path, f"no sheet {name!r} holds data. {suggest(name, sheets)}")
        return sheets[name]
    if len(sheets) > 1:
        names = listed(map(repr, sheets))
        raise FileError(path, f"several sheets hold data: {names}. Name one with --sheet.")
    return next(iter(sheets.values()), [])


def convert(path: Path, data: bytes) -> Document:
    texts = {}
    for name, cells in _sheets(path, data, hidden=True).items():
        if lines := [f"| {' | '.join(row)} |" for row in cells if any(map(str.strip, row))]:
            texts[name] = "\n".join([f"## {name}", *lines])
    return join((f"sheet {name}", Document(text.strip())) for name, text in texts.items())


def _sheets(path: Path, data: bytes, *, hidden: bool) -> dict[str, Cells]:
    """The sheets that have data, by name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(_with_text_cells(data))
        sheets = [
            book.get_sheet_by_name(sheet.name)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet
            and (hidden or sheet.visible == SheetVisibleEnum.Visible)
        ]
    except CalamineError as error:
        if "Cell limit" in str(error):
            raise _too_many_cells(path) from None
        raise
    for last_row, last_column in (sheet.end or (0, 0) for sheet in sheets):
        if (last_row + 1) * (last_column + 1) > limits.MAX_SHEET_CELLS:
            raise _too_many_cells(path)
    return {
        sheet.name: [list(map(_as_typed, row)) for row in sheet.to_python(skip_empty_area=False)]
        for sheet in sheets
        if sheet.height
    }


def _with_text_cells(data: bytes) -> io.BytesIO:
    """calamine gives "" for #N/A and for a formula with no saved value, and 1234 for 01234.

    These are made text cells here, which hold the error, the formula or all the digits.
    """
    copy = io.BytesIO()
    with ZipFile(io.BytesIO(data)) as source, ZipFile(copy, "w") as target:
        widths = _padded_styles(source)
        for name in source.namelist():
            part = source.read(name)
            if "worksheets/" in name:
                if b'"e"' in part or b"'e'" in part:
                    part = _ERROR.sub(rb'\1"str"', part)
                if b"</f>" in part:
                    part = _UNCALCULATED.sub(rb'<c \1 t="str"><v>=\2</v></c>', part)
                if widths:
                    part = _WHOLE_NUMBER.sub(partial(_padded, widths), part)
            target.writestr(name, part)
    copy.seek(0)
    return copy


def _padded_styles(package: ZipFile) -> dict[int, int]:
    """The number of digits for each style whose format is only zeros, as a postcode's is."""
    if "xl/styles.xml" not in package.namelist():
        return {}
    styles = ElementTree.fromstring(package.read("xl/styles.xml"))
    widths = {
        one.get("numFmtId"): len(code)
        for one in styles.iterfind("{*}numFmts/*")
        if re.fullmatch("0{2,30}", code := one.get("formatCode", ""))
    }
    formats = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/*"))
    return {style: widths[name] for style, name in enumerate(formats) if name in widths}


def _padded(widths: dict[int, int], cell: re.Match[bytes]) -> bytes:
    place, style, digits = cell.groups()
    if width := widths.get(int(style)):
        return b'<c %s t="str"><v>%s</v></c>' % (place, digits.zfill(width))
    return cell[0]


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
