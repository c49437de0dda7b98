"""Excel 97 to 2003 workbooks. calamine reads the values, and xlrd how they look."""

import io
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from struct import unpack_from
from typing import Any

import xlrd

from signoff.inputs.embedded import Embedded, Size
from signoff.inputs.office.cells import Cell, Sheet, Wanted, as_rows, cell_name
from signoff.inputs.office.excel import Values, cell_of, open_book, page_margin, size_of_cells
from signoff.inputs.office.officeart import ANCHOR, SHAPE, Pictures, container
from signoff.inputs.office.ole import read_streams
from signoff.inputs.styled import TINY, Look, comment, paragraphs, styled, tick

# Records and kinds of object, from [MS-XLS].
_EOF, _HEADER, _FOOTER, _OBJ, _SHEET = 0x0A, 0x14, 0x15, 0x5D, 0x85
_CONTINUE, _PICTURE_STORE, _SHAPES = 0x3C, 0xEB, 0xEC
_TEXT, _BOF, _CHART_TEXT = 0x1B6, 0x809, 0x100D
_PICTURE, _CHECK_BOX, _OPTION, _NOTE = 0x08, 0x0B, 0x0C, 0x19
_PICTURE_FORMULA, _BOX_STATE = 0x09, 0x12


def read_sheets(data: bytes, wanted: Wanted) -> Iterator[Sheet]:
    values = open_book(data)
    book = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=io.StringIO())
    sheets = {sheet.name: sheet for sheet in book.sheets()}
    stream = read_streams(data).get("workbook", b"")  # Excel 95 has another, with no drawings here.
    starts = dict(_sheet_starts(stream))
    pictures = Pictures(container(_joined(_part(stream, 0), _PICTURE_STORE)))

    def floating(name: str, embedded: Embedded) -> Iterator[str]:
        start = starts.get(name, len(stream))
        yield embedded.attempt("drawing", lambda: paragraphs(_drawn(stream, start, embedded)))
        for shape in container(_joined(_part(stream, start), _SHAPES)).find(SHAPE):
            read = partial(pictures.read, shape, _size(shape.atom(ANCHOR)), embedded)
            yield embedded.attempt("picture", read)
        for place, note in sheets[name].cell_note_map.items() if name in sheets else ():
            yield comment(note.text, cell_name(*place))

    for name in starts or sheets:
        sheet = sheets.get(name)  # None for a sheet that is a chart
        if wanted(name, hidden := bool(sheet and sheet.visibility)):
            rows = as_rows(_cells(sheet, Values(values, name))) if sheet else []
            yield Sheet(name, hidden, rows, partial(floating, name))


def _cells(sheet: Any, values: Values) -> Iterator[tuple[int, int, Cell]]:
    book = sheet.book
    for y in range(sheet.nrows):
        for x, cell in enumerate(sheet.row(y)):
            value = values.at(y, x)
            if cell.ctype == xlrd.XL_CELL_ERROR:
                value = xlrd.error_text_from_code.get(cell.value, "#N/A")
            if value == "":
                continue
            style = book.xf_list[cell.xf_index]
            lines = sheet.rowinfo_map.get(y), sheet.colinfo_map.get(x)
            looks = [Look.HIDDEN for line in lines if line and line.hidden]
            runs = [(0, style.font_index), *sheet.rich_text_runlist_map.get((y, x), ())]
            if len(runs) == 1:
                looks += _looks(book, style.font_index)
            code = getattr(book.format_map.get(style.format_key), "format_str", None)
            yield y, x, cell_of(value, code, looks, _rich(book, str(value), runs))


def _rich(book: Any, text: str, runs: list[tuple[int, int]]) -> str:
    spans = pairwise([*runs, (len(text), 0)]) if runs[1:] else ()
    return "".join(
        styled(text[start:end], *_looks(book, font)) for (start, font), (end, _) in spans
    )


def _looks(book: Any, font: int) -> list[Look]:
    return [
        look
        for one in book.font_list[font : font + 1]
        for look, has in {
            Look.HIDDEN: one.height <= 20 * TINY,
            Look.STRUCK: one.struck_out,
            Look.RAISED: one.escapement == 1,
            Look.LOWERED: one.escapement == 2,
        }.items()
        if has
    ]


def _records(stream: bytes, at: int = 0) -> Iterator[tuple[int, bytes]]:
    while at + 4 <= len(stream):
        kind, size = unpack_from("<HH", stream, at)
        yield kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _part(stream: bytes, start: int) -> Iterator[tuple[int, bytes]]:
    """The records of the sheet that starts here, with those of its charts."""
    depth = 0
    for kind, body in _records(stream, start):
        depth += (kind == _BOF) - (kind == _EOF)
        if not depth:
            return
        yield kind, body


def _joined(records: Iterator[tuple[int, bytes]], wanted: int) -> bytes:
    """Drawings are cut into records, and go on after the records of their objects."""
    bodies, continues = [], False
    for kind, body in records:
        if kind == wanted or (kind == _CONTINUE and continues):
            bodies.append(body)
        if kind != _CONTINUE:
            continues = kind in (wanted, _OBJ)
    return b"".join(bodies)


def _size(anchor: bytes) -> Size | None:
    if len(anchor) < 18:
        return None
    left, top, right, bottom = unpack_from("<2xH2xH2xH2xH", anchor)
    return size_of_cells(right - left, bottom - top)


def _sheet_starts(stream: bytes) -> Iterator[tuple[str, int]]:
    for kind, body in _part(stream, 0):
        if kind == _SHEET:
            yield _string(body[7:]), unpack_from("<I", body)[0]


def _string(body: bytes) -> str:
    return body[1:].decode("utf-16-le" if body[0] & 1 else "latin-1", "replace")


def _drawn(stream: bytes, start: int, embedded: Embedded) -> Iterator[str]:
    """Text boxes, check boxes, the titles of charts, and the page's header and footer."""
    records = _part(stream, start)
    label: str | None = ""
    for kind, body in records:
        if kind in (_HEADER, _FOOTER) and body[3:]:
            yield page_margin(_string(body[2:]), Look.HEADER if kind == _HEADER else Look.FOOTER)
        elif kind == _CHART_TEXT:
            yield f"Chart: {_string(body[3:])}"
        elif kind == _OBJ:
            label = _label(body, embedded)
        elif kind == _TEXT and label is not None:
            text = ""
            while len(text.encode("utf-16-le")) < 2 * unpack_from("<H", body, 10)[0]:
                text += _string(next(records)[1])
            yield label + text


def _label(shape: bytes, embedded: Embedded) -> str | None:
    """What goes before an object's text. None for a comment, which xlrd reads."""
    kind, fields = unpack_from("<H", shape, 4)[0], dict(_records(shape))
    if kind == _PICTURE and _PICTURE_FORMULA in fields:
        embedded.skip_object()
    if kind in (_CHECK_BOX, _OPTION):
        return f"{tick(fields.get(_BOX_STATE, b'').startswith(bytes([1])))} "
    return None if kind == _NOTE else ""
