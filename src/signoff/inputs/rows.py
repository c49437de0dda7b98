"""Reads a CSV, TSV or JSON file, or a sheet of a workbook, into items, one for each data row.

Title rows above the header are skipped. A data row mistaken for a title or for the header would
silently drop out of the run, so a table is refused if it is unclear which row is the header.
"""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from signoff.core.contract import Item, as_text
from signoff.core.errors import clip
from signoff.inputs import limits
from signoff.inputs.converter import read_archive, run_converter
from signoff.inputs.document import Document
from signoff.inputs.styled import as_document
from signoff.inputs.text import FileError, check_encoding, name_of, read_text

_MAX_TITLE_ROWS = 10
_TOP_ROWS = 2 * _MAX_TITLE_ROWS
_SAMPLE_ROWS = 1000

# What a cell of data often is, and a column's name seldom is.
_VALUES = {
    "year": re.compile(r"(19|20)\d\d"),
    "date": re.compile(
        r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T][\d:.+Z-]+)?"
        r"|(\d\d?\.?[ -]\w{3,9}|\w{3,9}\.? \d\d?,)[ -]\d{4}"
    ),
    "number": re.compile(r"[-+(]?[$€£¥]? ?\d[\d.,' ]*[%$€£¥)]?"),
    "address": re.compile(r"[\w.+-]+@[\w.-]+|https?://\S+"),
    "code": re.compile(r"[A-Za-z]{1,5}[-_]?\d[\d-]*"),
}

_SEP_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
_SAMPLE_CHARS = 16_000

_JSONL_FIX = 'Write one whole object on each line, such as {"name": "Ann"}, or a list of objects.'
_LIST_FIX = 'Write a list of objects, such as [{"name": "Ann"}, {"name": "Bo"}].'


class _Record(NamedTuple):
    fields: dict[str, Any]
    shown: Document | None = None
    """For a sheet's row, whose cells may show something other than their values."""


class _Row(NamedTuple):
    line: int
    cells: list[str]
    after_gap: bool = False
    """Whether the row above is empty."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]

    @property
    def indent(self) -> int:
        return self.cells.index(self.filled[0])


def read_rows(
    path: str | os.PathLike[str], encoding: str | None = None, sheet: str | None = None
) -> list[Item]:
    """The data rows of a table, with the ids `FILE#1`, `FILE#2`..."""
    check_encoding(encoding)
    file = Path(path)
    rows = list(islice(_records(file, encoding, sheet), limits.MAX_ITEMS + 1))
    if not rows:
        raise FileError(file, "no data rows. Add at least one; a table needs a header above it.")
    if len(rows) > limits.MAX_ITEMS:
        raise FileError(file, f"over the limit of {limits.MAX_ITEMS:,} rows. Split the file.")
    name = name_of(file)
    items = (_item(f"{name}#{number}", row) for number, row in enumerate(rows, 1))
    return list(limits.within_total(items))


def text_of(fields: dict[str, Any]) -> str:
    return "\n".join(_pairs(fields))


def _item(id: str, record: _Record) -> Item:
    if record.shown is None:
        return Item(id=id, text=text_of(record.fields), fields=record.fields)
    return record.shown.as_item(id).model_copy(update={"fields": record.fields, "places": None})


def _records(file: Path, encoding: str | None, sheet: str | None) -> Iterable[_Record]:
    match file.suffix.lower():
        case ".xlsx" | ".xlsm" | ".xls" | ".ods":
            return run_converter(_sheet_records, file, read_archive(file), sheet)
        case ".xlsb" | ".numbers" | ".parquet":
            raise FileError(file, "this format is not read. Save the table as XLSX or CSV.")
        case ".pdf" | ".docx" | ".pptx" | ".doc" | ".ppt" | ".odt" | ".odp" | ".rtf":
            raise FileError(file, "a document, not a table. Name it without --rows.")
        case _ if sheet is not None:
            raise FileError(file, "only a workbook has sheets. Leave out --sheet.")
        case ".jsonl" | ".ndjson" | ".json":
            return map(_Record, _read_json(file, encoding))
        case _:
            rows = _data_rows(file, _read_delimited(file, encoding))
            return (
                _Record({name: row.cells[n] for name, n in names.items()}) for names, row in rows
            )


def _sheet_records(path: Path, data: bytes, sheet: str | None) -> list[_Record]:
    from signoff.inputs import workbook  # Only the converter's process needs its libraries.

    grid = workbook.read_table(path, data, sheet)
    lines = (_Row(line, [cell.value for cell in row]) for line, row in enumerate(grid, 1))
    records = []
    for columns, row in _data_rows(path, lines):
        cells = {name: grid[row.line - 1][n] for name, n in columns.items()}
        unread = [
            workbook.unread_cells(f"column {name}", cell.unread, ["this cell"])
            for name, cell in cells.items()
            if cell.unread
        ]
        text = text_of({name: cell.text for name, cell in cells.items()})
        fields = {name: cell.value for name, cell in cells.items()}
        records.append(_Record(fields, as_document(text, unread)))
    return records


def _pairs(fields: dict[str, Any]) -> list[str]:
    return [f"{name}: {_quotable(value)}" for name, value in fields.items()]


def _quotable(value: Any) -> str:
    """Like JSON, but strings are never escaped, so that a quote from one still matches."""
    if isinstance(value, dict):
        return "{" + ", ".join(_pairs(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_quotable, value)) + "]"
    return as_text(value)


def _data_rows(path: Path, rows: Iterable[_Row]) -> Iterator[tuple[dict[str, int], _Row]]:
    """Each data row, with the position of each of the header's names."""
    rest = _without_empty(rows)
    top = list(islice(rest, _SAMPLE_ROWS))
    if not top:
        return
    start = _header_index(path, top[:_TOP_ROWS])
    header = top[start]
    _check_is_header(path, header, top[start + 1 :])
    columns = _columns(path, header)
    width = max(columns.values()) + 1
    unnamed = set(range(len(header.cells))) - set(columns.values())
    for row in chain(top[start + 1 :], rest):
        if len(row.cells) < width or any(map(str.strip, row.cells[len(header.cells) :])):
            raise _ragged(path, header, row)
        if used := [n for n in unnamed if n < len(row.cells) and row.cells[n].strip()]:
            reason = (
                f"column {min(used) + 1} has a value on line {row.line} but no name. "
                "Name the column, or remove it; if this line is a title, remove the line."
            )
            raise FileError(path, reason, header.line)
        yield columns, row


def _without_empty(rows: Iterable[_Row]) -> Iterator[_Row]:
    after_gap = False
    for row in rows:
        empty = not any(map(str.strip, row.cells))
        if not empty:
            yield _Row(row.line, row.cells, after_gap)
        after_gap = empty


def _header_index(path: Path, top: list[_Row]) -> int:
    widths = [len(row.filled) for row in top]
    if max(widths) == 1 and [row.after_gap for row in top[1:3]] == [True, False]:
        reason = (
            "this may be a title or the header of the only column. "
            "Remove the line if it is a title, or else the empty line below it."
        )
        raise FileError(path, reason, top[0].line)
    # The first of the widest rows: all above it is narrower, as a title is.
    start = widths.index(max(widths[: _MAX_TITLE_ROWS + 1]))
    if not start or not _may_be_title(top[:start], top[start:]):
        return 0
    if not _is_surely_title(top[:start], top[start:]):
        reason = (
            "this may be a title, or a header that lacks a name for a value on line "
            f"{top[start].line}. Remove the line if it is a title, or else name every column."
        )
        raise FileError(path, reason, top[start - 1].line)
    return start


def _may_be_title(above: list[_Row], table: list[_Row]) -> bool:
    header = table[0]
    # Data tends to hold numbers, and prose that was split at a comma goes on with a space.
    named = not any(cell[0].isdigit() or cell[0].isspace() for cell in header.filled)
    if any(len(row.filled) > 1 for row in above):
        return named and header.after_gap and not any(row.after_gap for row in table[1:2])
    if header.after_gap:
        return named or len(table) > 1
    # A title starts at the left edge. A lone name further right heads a column beside an index.
    return named and len(above) <= len(table) and above[0].indent <= header.indent


def _is_surely_title(above: list[_Row], table: list[_Row]) -> bool:
    """Whether anything but its width says that the first row of `table` is the header."""
    header, *data = table
    set_apart = header.after_gap and not any(row.after_gap for row in data[:1])
    if set_apart:
        return True
    if len(header.filled) > 2 and len(above[0].filled[0].split()) > 2:
        return True
    return any(
        _kind(name) in (None, "date") and 2 * sum(map(_has_digit, below)) > len(data)
        for name, below in _columns_below(header, data)
    )


def _check_is_header(path: Path, header: _Row, data: list[_Row]) -> None:
    """Refuse a table whose first row is like the rows below it."""
    names = [cell.strip() for cell in header.filled if _kind(cell.strip()) == "number"]
    if names[2:] and all(a.isdecimal() and b == str(int(a) + 1) for a, b in pairwise(names)):
        return  # The columns are numbered, as months or weeks are.
    others = [row for row in data if row.cells != header.cells]
    for name in _like_data(header, others):
        reason = (
            f"{clip(name, 60)!r} is like the values below it, so this line may be data. "
            "Add a header above it, or give that column a short name that none of its cells has."
        )
        raise FileError(path, reason, header.line)


def _like_data(header: _Row, data: list[_Row]) -> Iterator[str]:
    """The names in the header that look like the values below them."""
    for name, below in _columns_below(header, data[:_TOP_ROWS]):
        if _is_like(name, below) or (name in below and len(header.filled) > 1):
            yield name
    # Weaker signs, which count only if no column tells its name from its values.
    columns = list(_columns_below(header, data))
    if not any(_stands_out(name, below) for name, below in columns):
        for name, below in columns:
            if name in below or (_is_sentence(name) and _most(_is_sentence, below)):
                yield name


def _stands_out(name: str, below: list[str]) -> bool:
    """As `rent` does above figures, and `comment` above sentences."""
    if not _has_digit(name) and _most(_has_digit, below):
        return True
    return " " not in name and _most(lambda cell: " " in cell, below)


def _is_sentence(cell: str) -> bool:
    """Not a question, which may well head a survey's column."""
    return len(cell.split()) > 3 and cell.endswith((".", "!"))


def _most(test: Callable[[str], bool], cells: list[str]) -> bool:
    return 2 * sum(map(test, cells)) > len(cells)


def _is_like(name: str, below: list[str]) -> bool:
    kind = _kind(name)
    if kind == "code":  # "Q1" may well head "A7", but "T-1" does not head "T-2".
        alike = [re.sub(r"\d", "", cell) == re.sub(r"\d", "", name) for cell in below]
    else:
        alike = [kind == _kind(cell) or (kind, _kind(cell)) == ("number", "year") for cell in below]
    return bool(kind) and 2 * sum(alike) > len(below)


def _columns_below(header: _Row, data: list[_Row]) -> Iterator[tuple[str, list[str]]]:
    """Each name in the header, with the filled cells below it."""
    for n, name in enumerate(map(str.strip, header.cells)):
        cells = (cell.strip() for row in data for cell in row.cells[n : n + 1])
        if name:
            yield name, list(filter(None, cells))


def _kind(cell: str) -> str | None:
    return next((kind for kind, form in _VALUES.items() if form.fullmatch(cell)), None)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _columns(path: Path, header: _Row) -> dict[str, int]:
    """Map each column's name to its position. Line breaks in a name become spaces."""
    columns: dict[str, int] = {}
    for n, cell in enumerate(header.cells):
        name = " ".join(cell.split())
        if name in columns:
            reason = (
                f"columns {columns[name] + 1} and {n + 1} are both named {clip(name, 60)!r}. "
                "Give each column its own name in the header."
            )
            raise FileError(path, reason, header.line)
        if name:
            columns[name] = n
    return columns


def _ragged(path: Path, header: _Row, row: _Row) -> FileError:
    count, expected = len(row.cells), len(header.cells)
    if count < expected:
        fix = "Add the missing cells, or remove the line if it is not data."
    else:
        fix = (
            "Put quotes around a cell that holds the separator, or remove a title or a stray cell."
        )
    cells = "1 cell" if count == 1 else f"{count} cells"
    reason = f"{cells}, but the header on line {header.line} has {expected}. {fix}"
    return FileError(path, reason, row.line)


def _read_delimited(path: Path, encoding: str | None) -> Iterator[_Row]:
    text = read_text(path, encoding)
    if text.lstrip().startswith(('{"', '[{"')):
        raise FileError(path, "this is JSON. Give it the ending .json or .jsonl.")
    if declared := _SEP_LINE.match(text):
        # The line end stays, so that messages count lines as an editor does.
        return _split(path, text[declared.end() - 1 :], declared[1])
    usual = "\t" if path.suffix.lower() == ".tsv" else ","
    return _split(path, text, _delimiter(text[:_SAMPLE_CHARS].rsplit("\n", 1)[0], usual))


def _delimiter(sample: str, usual: str) -> str:
    """The delimiter that the extension implies, unless the sample clearly uses another."""
    if usual == "\t" and usual in sample:
        return usual
    # Left to itself, a sniffer picks the commonest mark, even one that is in no header. The header
    # would then pass for a title, and the first data row would leave the scope.
    fits = {mark: fit for mark in ",;\t|" if (fit := _fit(sample, mark))}
    best = [mark for mark, fit in fits.items() if fit == max(fits.values())]
    if len(best) < 2:
        return best[0] if best else usual
    from clevercsv import Detector  # `csv.Sniffer` takes decimal commas for separators.

    dialect = Detector().detect(sample, delimiters=best)
    return (dialect and dialect.delimiter) or best[0]


def _fit(sample: str, mark: str) -> float:
    """The share of rows that `mark` splits into equally many cells. 0 if it is just punctuation."""
    widths = [len(cells) for cells in csv.reader(io.StringIO(sample), delimiter=mark) if cells]
    split = [width for width in widths if width > 1]
    if not split or not (widths[0] > 1 or min(widths[-2:]) > 1 or len(split) * 2 > len(widths)):
        return 0
    return max(Counter(split).values()) / len(widths)


def _split(path: Path, text: str, delimiter: str) -> Iterator[_Row]:
    # The limit is global to the process, so never lower it.
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_FILE_BYTES))
    first = text[:_SAMPLE_CHARS].partition("\n")[0]
    spaced = 0 < first.count(delimiter) == first.count(delimiter + " ")
    # Unless strict, a quote that is never closed silently swallows the rows below it.
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=spaced, strict=True
    )
    line = 1
    try:
        for cells in reader:
            yield _Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        reason = (
            "a cell opens with a quote but does not end with one. "
            'Put quotes around the whole cell, and write each quote inside it as "".'
        )
        raise FileError(path, reason, line) from None


def _read_json(path: Path, encoding: str | None) -> Iterator[dict[str, Any]]:
    """The objects of a JSON list, or of JSON Lines."""
    text = read_text(path, encoding)
    if not text.lstrip().startswith("["):
        yield from _json_lines(path, text)
        return
    try:
        entries = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise FileError(path, f"not valid JSON ({error}). {_LIST_FIX}") from None
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict):
            raise FileError(path, f"entry {number} is not a JSON object. {_LIST_FIX}")
        if entry:
            yield entry


def read_jsonl(path: Path, encoding: str | None) -> Iterator[dict[str, Any]]:
    return _json_lines(path, read_text(path, encoding))


def _json_lines(path: Path, text: str) -> Iterator[dict[str, Any]]:
    # Not `splitlines`, which also splits at characters that a JSON string may hold.
    for number, line in enumerate(io.StringIO(text), 1):
        if not line.strip():
            continue
        try:
            # Unlike `json.loads`, this refuses what a ledger cannot store: half a surrogate pair.
            value = from_json(line.rstrip(), allow_inf_nan=False)
        except ValueError as error:
            fault = str(error).replace("line 1 column", "column")
            raise FileError(path, f"not valid JSON ({fault}). {_JSONL_FIX}", number) from None
        if not isinstance(value, dict):
            raise FileError(path, f"not a JSON object. {_JSONL_FIX}", number)
        if value:  # `{}` is an empty row
            yield value
