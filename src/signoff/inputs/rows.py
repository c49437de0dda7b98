"""Reads a CSV, TSV, XLSX or JSON Lines file into items, one for each data row.

Title rows above the header are skipped. A data row mistaken for a title would silently drop out of
the run, so a table is refused if it is unclear which row is the header.
"""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from signoff.core.contract import Item, as_text
from signoff.core.errors import clip
from signoff.inputs import limits
from signoff.inputs.text import FileError, check_encoding, name_of, read_text
from signoff.inputs.workbook import read_workbook

_MAX_TITLE_ROWS = 10

_SEP_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)
_SAMPLE_CHARS = 16_000

_JSONL_FIX = 'Write one whole object on each line, such as {"name": "Ann"}.'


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
    """The data rows of a CSV, TSV, XLSX or JSON Lines file, with the ids `FILE#1`, `FILE#2`..."""
    check_encoding(encoding)
    file = Path(path)
    rows = list(islice(_records(file, encoding, sheet), limits.MAX_ITEMS + 1))
    if not rows:
        raise FileError(file, "no data rows. Add at least one; a table needs a header above it.")
    if len(rows) > limits.MAX_ITEMS:
        raise FileError(file, f"over the limit of {limits.MAX_ITEMS:,} rows. Split the file.")
    name = name_of(file)
    items = (
        Item(id=f"{name}#{number}", text="\n".join(_pairs(fields)), fields=fields)
        for number, fields in enumerate(rows, 1)
    )
    return list(limits.within_total(items))


def _records(file: Path, encoding: str | None, sheet: str | None) -> Iterator[dict[str, Any]]:
    match file.suffix.lower():
        case ".xlsx" | ".xlsm":
            lines = enumerate(read_workbook(file, sheet), 1)
            return _table_records(file, (_Row(line, cells) for line, cells in lines))
        case ".xls" | ".xlsb" | ".ods" | ".numbers" | ".parquet":
            raise FileError(file, "this format is not read. Save the table as XLSX or CSV.")
        case ".pdf" | ".docx" | ".pptx":
            raise FileError(file, "a document, not a table. Name it without --rows.")
        case _ if sheet is not None:
            raise FileError(file, "only a workbook has sheets. Leave out --sheet.")
        case ".jsonl" | ".ndjson" | ".json":
            return read_jsonl(file, encoding)
        case _:
            return _table_records(file, _read_delimited(file, encoding))


def _pairs(fields: dict[str, Any]) -> list[str]:
    return [f"{name}: {_quotable(value)}" for name, value in fields.items()]


def _quotable(value: Any) -> str:
    """Like JSON, but strings are never escaped, so that a quote from one still matches."""
    if isinstance(value, dict):
        return "{" + ", ".join(_pairs(value)) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_quotable, value)) + "]"
    return as_text(value)


def _table_records(path: Path, rows: Iterable[_Row]) -> Iterator[dict[str, str]]:
    """Each data row, as a map from the header's names to its cells."""
    rest = _without_empty(rows)
    top = list(islice(rest, 2 * _MAX_TITLE_ROWS))
    if not top:
        return
    start = _header_index(path, top)
    header = top[start]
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
        yield {name: row.cells[n] for name, n in columns.items()}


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
    return start if start and _is_title(top[:start], top[start:]) else 0


def _is_title(above: list[_Row], table: list[_Row]) -> bool:
    header = table[0]
    # Data tends to hold numbers, and prose that was split at a comma goes on with a space.
    named = not any(cell[0].isdigit() or cell[0].isspace() for cell in header.filled)
    if any(len(row.filled) > 1 for row in above):
        return named and header.after_gap and not any(row.after_gap for row in table[1:2])
    if header.after_gap:
        return named or len(table) > 1
    # A title starts at the left edge. A lone name further right heads a column beside an index.
    return named and len(above) <= len(table) and above[0].indent <= header.indent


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
        raise FileError(path, "this is JSON. Give a JSON Lines file the ending .jsonl.")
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


def read_jsonl(path: Path, encoding: str | None) -> Iterator[dict[str, Any]]:
    # Not `splitlines`, which also splits at characters that a JSON string may hold.
    for number, line in enumerate(io.StringIO(read_text(path, encoding)), 1):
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
