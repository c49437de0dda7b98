"""Turns the rows of a page into lines and paragraphs, and those into a document."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import groupby, pairwise
from operator import attrgetter, or_

from signoff.core.contract import Region
from signoff.inputs.document import Box, Document
from signoff.inputs.layout.columns import blocks
from signoff.inputs.layout.rows import (
    Phrase,
    Row,
    Span,
    drop_between,
    in_order,
    is_long,
    phrases_of,
    rows_of,
)
from signoff.inputs.layout.tables import table_end, table_lines
from signoff.inputs.layout.words import Line, Rect, Word, after

_TAB_GAP = 2.0
_WIDEST_SPACE = 3.2
_WIDEST_PAGE = 14_400
# A bullet, clause number, tick box or currency sign belongs to what follows it.
_PREFIX = re.compile(
    r"[^\w\s%–—-]|o|\(?(\d{1,3}|[a-zA-Z]{1,2}|[ivxIVX]+)[.)]|\[\d+\]|(\d{1,2}\.)+\d{1,2}\."  # noqa: RUF001
)
_CLAUSE = re.compile(r"((?i:section|article) )?\d{1,2}(\.\d{1,2})*\.?|[–—-]")  # noqa: RUF001


def arrange(words: Sequence[Word], rules: Sequence[Rect] = ()) -> list[Line]:
    """Each line's first word has the line break in `before`. `rules` are horizontal lines."""
    lines: list[Line] = []
    for block in blocks(rows_of(phrases_of(words)), rules):
        lines += _lines(block)
    return [_with_strikes(line) for line in lines]


def write(lines: Iterable[Line], *, boxes: bool) -> Document:
    """Join lines into text, with a region for each stretch that OCR read."""
    words = [word for line in lines for word in line]
    text = "".join([word.before + word.text for word in words])
    document = Document(text.lstrip("\n"))
    if boxes or any(map(attrgetter("ocr"), words)):
        end = len(document.text) - len(text)
        for ocr, run in groupby(words, attrgetter("ocr")):
            start = end
            for word in run:
                end += len(word.before) + len(word.text)
                if boxes:
                    document.boxes.append(Box(end - len(word.text), end, *word.rect))
            if ocr:
                document.regions.append(Region(max(start, 0), end, "ocr"))
    return document


def _lines(rows: list[Row]) -> Iterator[Line]:
    rows = [_with_prefixes(row) if row[1:] else row for row in rows]
    inked = [sum(_bits(phrase.left, phrase.right) for phrase in row) for row in rows]
    rows = [_unstretched(rows, at, inked) if row[1:] else row for at, row in enumerate(rows)]
    drops = sorted(drop_between(*pair) for pair in pairwise(rows))
    spacing = min(1.25 * max(drops[len(drops) // 4], 1.1), 2.7) if drops else 0
    at = 0
    while at < len(rows):
        end = table_end(rows, at)
        is_table = sum(len(row) > 1 for row in rows[at:end]) > 1 or _wraps(rows[at:end])
        first, *rest = table_lines(rows[at:end]) if is_table else [_plain(rows[at])]
        apart = at == 0 or _starts_paragraph(rows[at - 1], rows[at], spacing)
        yield after("\n\n" if apart else "\n", first)
        yield from (after("\n", line) for line in rest)
        at = end if is_table else at + 1


def _unstretched(rows: list[Row], at: int, inked: list[int]) -> Row:
    """Close the gaps that are only wide spaces. Those of a table go on above or below."""
    row = rows[at]
    above = [inked[n] for n in range(max(at - 2, 0), at) if drop_between(rows[n], row) < 5]
    below = [
        inked[n] for n in range(at + 1, min(at + 3, len(rows))) if drop_between(row, rows[n]) < 5
    ]
    pairs = [side for side in (above, below, above[-1:] + below[:1]) if side[1:]] or [above + below]
    sides = [reduce(or_, side, 0) for side in pairs]
    gaps = [(a.right, b.left) for a, b in pairwise(row)]
    size = max(phrase.size for phrase in row)
    clear = max(([_is_clear(gap, side, 0.7 * size) for gap in gaps] for side in sides), key=sum)
    widths = [(right - left) / size for left, right in gaps]
    is_wordy = sum(word.text.islower() for phrase in row for word in phrase.words) >= 3
    is_justified = max(widths) < (_WIDEST_SPACE if is_wordy else _TAB_GAP)
    is_justified &= sum(clear) < 0.6 * len(gaps)
    cells = row[:1]
    for phrase, width, is_clear in zip(row[1:], widths, clear, strict=True):
        is_space = is_justified or (is_wordy and width < 1.5 and not is_clear)
        cells.append(_chained(cells.pop(), phrase) if is_space else phrase)
    return cells


def _bits(left: float, right: float) -> int:
    """A bit for each whole point between the two."""
    start, end = max(int(left), 0), min(int(right), _WIDEST_PAGE)
    return (1 << end) - (1 << start) if end > start else 0


def _is_clear(gap: Span, inked: int, width: float) -> bool:
    """Whether `width` of the gap runs through other rows, which have text to its right."""
    free = _bits(*gap) & ~inked
    return inked.bit_length() > gap[1] and "1" * int(width) in bin(free)


def _chained(first: Phrase, second: Phrase) -> Phrase:
    words = [*first.words, *after(" ", second.words)]
    return Phrase(words, first.left, second.right, second.baseline, second.size)


def _wraps(rows: list[Row]) -> bool:
    """Whether a lone row with several cells goes on below, in a cell other than its first."""
    return any(row[0].left > rows[0][0].right for row in rows[1:])


def _starts_paragraph(above: Row, row: Row, spacing: float) -> bool:
    if drop_between(above, row) > spacing:
        return True
    opening = above[0].words[0].text
    hangs = _PREFIX.fullmatch(opening) or _CLAUSE.fullmatch(opening)
    indented = row[0].left - above[0].left > row[0].size and not hangs
    return indented and above[-1].words[-1].text.endswith((".", ":"))


def _with_prefixes(row: Row) -> Row:
    cells = [row[0]]
    for phrase in row[1:]:
        last = cells[-1]
        numbered = len(row) == 2 and _CLAUSE.fullmatch(last.text) and is_long(phrase)
        if numbered or (_PREFIX.fullmatch(last.text) and _takes_prefix(last, phrase)):
            cells[-1] = _chained(last, phrase)
        else:
            cells.append(phrase)
    return cells


def _takes_prefix(prefix: Phrase, phrase: Phrase) -> bool:
    if prefix.text in "$€£¥":
        return True
    return phrase.left - prefix.right < 6 * phrase.size and any(map(str.isalpha, phrase.text))


def _plain(row: Row) -> Line:
    line = list(in_order(row[0].words))
    for last, phrase in pairwise(row):
        wide = phrase.left - last.right > _TAB_GAP * phrase.size
        line += after("\t" if wide else " ", in_order(phrase.words))
    return line


def _with_strikes(line: Line) -> Line:
    """Put ~~ around words that are struck out, as the other converters do."""
    if not any(map(attrgetter("struck"), line)):
        return line
    marked: Line = []
    for struck, group in groupby(line, attrgetter("struck")):
        run = list(group)
        if struck:
            run[0] = run[0]._replace(text=f"~~{run[0].text}")
            run[-1] = run[-1]._replace(text=f"{run[-1].text}~~")
        marked += run
    return marked
