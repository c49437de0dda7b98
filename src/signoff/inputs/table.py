"""Rows of cells as records: which row is the header, and whether the others fit it.

A row that is taken for a title leaves the scope, so where that is in doubt the table is refused.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from signoff.core.errors import clip
from signoff.inputs.text import FileError

_MAX_TITLE_ROWS = 10


class Row(NamedTuple):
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


def records(path: Path, rows: Iterable[Row]) -> Iterator[dict[str, str]]:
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


def _without_empty(rows: Iterable[Row]) -> Iterator[Row]:
    after_gap = False
    for row in rows:
        empty = not any(map(str.strip, row.cells))
        if not empty:
            yield Row(row.line, row.cells, after_gap)
        after_gap = empty


def _header_index(path: Path, top: list[Row]) -> int:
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


def _is_title(above: list[Row], table: list[Row]) -> bool:
    header = table[0]
    # Data tends to hold numbers, and prose that was split at a comma goes on with a space.
    named = not any(cell[0].isdigit() or cell[0].isspace() for cell in header.filled)
    if any(len(row.filled) > 1 for row in above):
        return named and header.after_gap and not any(row.after_gap for row in table[1:2])
    if header.after_gap:
        return named or len(table) > 1
    # A title starts at the left edge. A lone name further right heads a column beside an index.
    return named and len(above) <= len(table) and above[0].indent <= header.indent


def _columns(path: Path, header: Row) -> dict[str, int]:
    """Each name's position. A name is on one line, though its cell may be wrapped."""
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


def _ragged(path: Path, header: Row, row: Row) -> FileError:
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
