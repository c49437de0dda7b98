"""Finds tables by how their cells line up, and writes each cell in its column."""

from itertools import pairwise

from signoff.inputs.layout.rows import (
    Phrase,
    Row,
    Span,
    drop_between,
    in_order,
)
from signoff.inputs.layout.words import Line, Word, after

_TABLE_ROW_GAP = 3.6
_Cells = dict[int, Phrase]


def table_end(rows: list[Row], start: int) -> int:
    """A table goes on until a wide gap, a line of prose, or a gap and then other columns."""
    if len(widest := rows[start]) == 1:
        return start + 1
    end = start + 1
    for at in range(start + 1, len(rows)):
        row, drop = rows[at], drop_between(rows[at - 1], rows[at])
        is_apart = drop > 1.7 or end < at
        lines_up = row[1:] and widest[2:] and all(_spanned(p, widest) == 1 for p in row)
        most = 2 * _TABLE_ROW_GAP if lines_up else _TABLE_ROW_GAP
        if drop > most or _is_prose(row, widest) or at > end + 6:
            break
        if row[1:] and is_apart and not _fits(row, widest, strictly=start + 1 < end < at):
            break
        if row[1:] or not (is_apart or _spanned(row[0], widest) > 1):
            end = at + 1
        widest = max(row, widest, key=len)
    return end


def _is_prose(row: Row, cells: Row) -> bool:
    """Across a table of two columns any line counts. In a wider one, a short line is a heading."""
    if row[1:] or _spanned(row[0], cells) < 2:
        return False
    return len(cells) == 2 or len(row[0].words) > 8


def _fits(row: Row, cells: Row, *, strictly: bool) -> bool:
    """Whether the two rows have their cells in the same columns."""
    misfits = sum(_spanned(p, b) > 1 for a, b in ((row, cells), (cells, row)) for p in a)
    if strictly and len(row) >= len(cells):
        misfits += sum(not _spanned(phrase, cells) for phrase in row)
    return 4 * misfits < min(len(row), len(cells))


def _spanned(phrase: Phrase, cells: Row) -> int:
    return sum(cell.left < phrase.right and phrase.left < cell.right for cell in cells)


def _overlap(span: Span, phrase: Phrase) -> float:
    return min(span[1], phrase.right) - max(span[0], phrase.left)


def table_lines(rows: list[Row]) -> list[Line]:
    """Tabs separate the cells. Where one is empty, bars do, since those can be counted."""
    columns = _columns(rows)
    table = _unwrapped([_cells(row, columns) for row in rows], columns)
    # A title with a page number at its right is no reason for bars.
    if 0 in table[0] and all(len(cells) == max(cells) + 1 for cells in table[1:]):
        return [_separated(cells, "", "\t") for cells in table]
    return [_separated(cells, "| ", " | ") if max(cells) else cells[0].words for cells in table]


def _separated(cells: _Cells, opening: str, separator: str) -> Line:
    line: Line = []
    last = 0
    for column, phrase in sorted(cells.items()):
        before = ("" if line else opening) + separator * (column - last)
        line += after(before.replace("  ", " "), phrase.words)
        last = column
    return line


def _columns(rows: list[Row]) -> list[Span]:
    """Narrow cells come first, so that a heading over two columns does not join them."""
    columns: list[Span] = []
    for phrase in sorted((p for row in rows for p in row), key=lambda p: p.right - p.left):
        met = [column for column in columns if _overlap(column, phrase) > 0]
        if not met:
            columns.append((phrase.left, phrase.right))
        elif len(met) == 1:
            columns[columns.index(met[0])] = (
                min(met[0][0], phrase.left),
                max(met[0][1], phrase.right),
            )
    return _without_splits(sorted(columns), [row for row in rows if row[1:]])


def _without_splits(columns: list[Span], rows: list[Row]) -> list[Span]:
    """Join what only seem to be two columns, as when a heading is centred and its cells are not."""
    while splits := [pair for pair in pairwise(columns) if _is_split(*pair, rows)]:
        left, right = min(splits, key=lambda pair: pair[1][0] - pair[0][1])
        at = columns.index(left)
        columns[at : at + 2] = [(left[0], right[1])]
    return columns


def _is_split(left: Span, right: Span, rows: list[Row]) -> bool:
    firsts: Row = []
    seconds: Row = []
    for row in rows:
        first, second = ([p for p in row if _overlap(span, p) > 0] for span in (left, right))
        if first and second and first != second:
            return False
        firsts += first
        seconds += second
    if set(firsts) & set(seconds):
        return True
    headings = [p for row in rows[:2] for p in row if not any(map(str.isdigit, p.text))]
    return any(
        0 < len(cells) <= 2 and all(p in headings for p in cells) for cells in (firsts, seconds)
    )


def _cells(row: Row, columns: list[Span]) -> _Cells:
    cells: _Cells = {}
    for phrase in row:
        column = next((at for at, span in enumerate(columns) if _overlap(span, phrase) >= 0), 0)
        _add(cells, column, phrase, in_order(phrase.words))
    return cells


def _add(cells: _Cells, column: int, phrase: Phrase, words: list[Word]) -> None:
    """A cell has the words of all its lines, and the position of its last."""
    if column in cells:
        words = [*cells[column].words, *after(" ", words)]
    cells[column] = Phrase(words, phrase.left, phrase.right, phrase.baseline, phrase.size)


def _unwrapped(rows: list[_Cells], columns: list[Span]) -> list[_Cells]:
    """Join the lines of cells whose text wraps, so that their sentences stay whole."""
    table = rows[:1]
    for cells in rows[1:]:
        if _continues(table[-1], cells, columns):
            for column, phrase in cells.items():
                _add(table[-1], column, phrase, phrase.words)
        else:
            table.append(cells)
    return table


def _continues(above: _Cells, cells: _Cells, columns: list[Span]) -> bool:
    if len(above) > 2 and all(cell.words[0].text.islower() for cell in above.values()):
        return False  # A justified line, whose wide spaces only look like columns.
    wrapped = [at for at in cells if at in above and _wraps_to(above[at], cells[at], columns[at])]
    if any(cells[at].text[0].islower() for at in wrapped):
        others = [cells[at].text for at in cells if at not in wrapped]
        full = len(cells) >= len(above) and any(len(above[at].words) < 5 for at in wrapped)
        return not full and not any(map(str.isdigit, "".join(others)))
    return len(wrapped) == len(cells) and min(above) not in cells


def _wraps_to(upper: Phrase, lower: Phrase, column: Span) -> bool:
    """Whether `lower` is the next line, and its first word had no room on the line above."""
    first = lower.words[0]
    room = column[1] - column[0] - (upper.right - upper.left)
    return (
        len(upper.words) >= (2 if first.text.islower() else 3)
        and lower.baseline - upper.baseline < 1.6 * lower.size
        and room < first.right - first.left + 3 * lower.size
    )
