"""Puts the words of a page in reading order, going only by where they stand.

Words that follow each other on a baseline form a phrase, and phrases at one height form a row.
Columns of prose are read one after the other. Any other rows with several phrases form a table,
which is read row by row, so that a value stays beside its label.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby, pairwise
from operator import attrgetter, or_
from statistics import median_low
from typing import NamedTuple

from signoff.core.contract import Region
from signoff.inputs.document import Box, Document

# Distances are in ems: multiples of the font size.
_PHRASE_GAP = 0.75
_TAB_GAP = 2.0
_WIDEST_SPACE = 3.2
_TABLE_ROW_GAP = 3.6

_WIDEST_PAGE = 14_400

_RAISED = str.maketrans("0123456789+-\u2212()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ORDINALS = ("st", "nd", "rd", "th", "e", "er", "re", "ème", "o")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\ufb1d-\ufdff\ufe70-\ufefc]")
# A bullet, clause number, tick box or currency sign belongs to what follows it.
_PREFIX = re.compile(
    r"[^\w\s%–—-]|o|\(?(\d{1,3}|[a-zA-Z]{1,2}|[ivxIVX]+)[.)]|\[\d+\]|(\d{1,2}\.)+\d{1,2}\."  # noqa: RUF001
)
_BLANK = re.compile(r"__|\.\.|…|^_$")
_CLAUSE = re.compile(r"((?i:section|article) )?\d{1,2}(\.\d{1,2})*\.?|[–—-]")  # noqa: RUF001


class Rect(NamedTuple):
    """In points, from the top left corner of the page."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return max(self.width, 0) * max(self.height, 0)

    def holds(self, other: "Rect") -> bool:
        """Whether the middle of `other` is inside."""
        x, y = (other.left + other.right) / 2, (other.top + other.bottom) / 2
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def meets(self, other: "Rect") -> bool:
        left, top, right, bottom = other
        return left < self.right and self.left < right and top < self.bottom and self.top < bottom

    def grown(self, by: float) -> "Rect":
        return Rect(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def within(self, other: "Rect") -> "Rect":
        return Rect(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


def around(rects: Iterable[Rect]) -> Rect:
    lefts, tops, rights, bottoms = zip(*rects, strict=True)
    return Rect(min(lefts), min(tops), max(rights), max(bottoms))


class Word(NamedTuple):
    """A word, or the part of one that has a style of its own, with the page turned to read it."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    before: str = " "
    """What separates it from the word before."""
    struck: bool = False
    ocr: bool = False
    turned: Rect | None = None
    """Where it is on the page, if the page had to be turned."""

    @property
    def rect(self) -> Rect:
        top = self.baseline - 0.8 * self.size
        return self.turned or Rect(self.left, top, self.right, top + self.size)


Line = list[Word]


@dataclass(slots=True, eq=False)
class _Phrase:
    words: list[Word]
    left: float
    right: float
    baseline: float
    size: float

    @property
    def text(self) -> str:
        return "".join([word.before + word.text for word in self.words]).strip()


_Row = list[_Phrase]
_Cells = dict[int, _Phrase]
_Span = tuple[float, float]
_LEFT = attrgetter("left")


def arrange(words: Sequence[Word], rules: Sequence[Rect] = ()) -> list[Line]:
    """Each line's first word has the line break in `before`. `rules` are horizontal lines."""
    lines: list[Line] = []
    for block in _blocks(_rows(_phrases(words)), rules):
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


# Phrases and rows


def _phrase(words: list[Word]) -> _Phrase:
    main = words[0] if len(words) == 1 else max(words[0], words[-1], words[1], key=_weight)
    return _Phrase(words, words[0].left, words[-1].right, main.baseline, main.size)


def _weight(word: Word) -> tuple[float, float]:
    return word.size, word.baseline


def _phrases(words: Sequence[Word]) -> Iterator[_Phrase]:
    start = 0
    for at, (last, word) in enumerate(pairwise(words), 1):
        if word.baseline != last.baseline or not (
            -0.2 * word.size < word.left - last.right < _PHRASE_GAP * word.size
        ):
            yield _phrase(list(words[start:at]))
            start = at
    if words:
        yield _phrase(list(words[start:]))


def _rows(phrases: Iterable[_Phrase]) -> list[_Row]:
    """While a row grows, its first phrase is its largest."""
    rows: list[_Row] = []
    for phrase in sorted(phrases, key=attrgetter("baseline")):
        for row in rows[:-3:-1]:
            if _are_level(row[0], phrase) and not any(_collide(one, phrase) for one in row):
                row.insert(0 if phrase.size > row[0].size else len(row), phrase)
                break
        else:
            rows.append([phrase])
    return [_merged(row) if row[1:] else row for row in rows]


def _are_level(upper: _Phrase, lower: _Phrase) -> bool:
    small, large = sorted((upper.size, lower.size))
    return lower.baseline - upper.baseline < min(0.6 * large, 0.95 * small)


def _collide(upper: _Phrase, lower: _Phrase) -> bool:
    """Whether one stands above the other or is printed over it, so that they are two lines."""
    if upper.right <= lower.left or lower.right <= upper.left:
        return False
    least = 0.6 * min(upper.size, lower.size)
    return any(
        min(a.right, b.right) - max(a.left, b.left) > least
        and not (_is_overprint(a, b) or _BLANK.search(a.text) or _BLANK.search(b.text))
        for a in upper.words
        for b in lower.words
    )


def _merged(row: _Row) -> _Row:
    """Join the phrases that touch or overlap, such as a blank and the value typed over it."""
    groups: list[_Row] = []
    right = float("-inf")
    for phrase in sorted(row, key=_LEFT):
        if groups and phrase.left - right < _PHRASE_GAP * min(phrase.size, groups[-1][0].size):
            groups[-1].append(phrase)
        else:
            groups.append([phrase])
        right = max(right, phrase.right)
    return [_joined(group) if group[1:] else group[0] for group in groups]


def _joined(phrases: _Row) -> _Phrase:
    main = max(phrases, key=lambda phrase: phrase.right - phrase.left)
    words = sorted((word for phrase in phrases for word in phrase.words), key=_LEFT)
    words[1:] = [word for last, word in pairwise(words) if not _is_overprint(last, word)]
    for at in range(1, len(words)):
        words[at - 1 : at + 1] = _with_scripts(words[at - 1], words[at])
    right = max(phrase.right for phrase in phrases)
    return _Phrase(words, phrases[0].left, right, main.baseline, main.size)


def _is_overprint(last: Word, word: Word) -> bool:
    """Some programs make bold by drawing a word twice."""
    apart = abs(word.left - last.left) + abs(word.baseline - last.baseline)
    return word.text == last.text and apart < 0.3 * min(last.right - last.left, last.size)


def _with_scripts(first: Word, second: Word) -> tuple[Word, Word]:
    """Write a raised or lowered mark so that it cannot be read as part of a number."""
    gap, rise = second.left - first.right, first.baseline - second.baseline
    size = max(first.size, second.size)
    if gap > 0.4 * size or abs(rise) < 0.12 * size or first.ocr or second.ocr or gap < -size:
        return first, second._replace(before=" ") if gap > 0.4 * size else second
    if gap < 0.12 * size:
        second = second._replace(before="")
    if rise > 0 and first.size >= second.size and (first.size > second.size or not second.before):
        return first, second._replace(text=_raised(second.text, first.text))
    if rise < 0 and first.size < 0.9 * second.size:
        return first._replace(text=_raised(first.text, "")), second
    if rise < 0 and second.size < 0.9 * first.size:
        return first, second._replace(text=second.text.translate(_LOWERED))
    if first.text[-1].isdecimal() and second.text[0].isdecimal():
        second = second._replace(before=" ")
    return first, second


def _raised(mark: str, after: str) -> str:
    if re.fullmatch(r"[\d+\-\u2212(),*]+", mark):
        return mark.translate(_RAISED)
    merges = after[-1:].isdecimal() and mark[0].isalnum() and mark.lower() not in _ORDINALS
    return f"^{mark}" if merges else mark


# Columns of prose


def _blocks(rows: list[_Row], rules: Sequence[Rect]) -> Iterator[list[_Row]]:
    """Split rows into blocks that have no columns of prose, in reading order."""
    rest = 0
    for edge in _column_edges(rows):
        for start, end in _clear_runs(rows, edge, rules):
            left = [part for row in rows[start:end] if (part := [p for p in row if p.left < edge])]
            right = [part for row in rows[start:end] if (part := [p for p in row if p.left > edge])]
            if _are_columns(left, right):
                for part in (rows[rest:start], left, right):
                    yield from _blocks(_rows(p for row in part for p in row), rules)
                rest = end
        if rest:
            yield from _blocks(rows[rest:], rules)
            return
    if rows:
        yield rows


def _column_edges(rows: list[_Row]) -> list[float]:
    """Where a second column may begin: just left of where several long phrases do."""
    phrases = [phrase for row in rows for phrase in row]
    margin = min(map(_LEFT, phrases), default=0)
    starts = Counter(p.left // 4 for p in phrases if p.left > margin + 6 * p.size and _is_long(p))

    def crossings(edge: float) -> int:
        return sum(phrase.left <= edge <= phrase.right for phrase in phrases)

    # The numbers of a list hang to the left of its text.
    return [
        min((4 * start - shift for shift in (1.5, 12, 24)), key=crossings)
        for start, count in starts.most_common(4)
        if count > 1
    ]


def _is_long(phrase: _Phrase) -> bool:
    return phrase.right - phrase.left > 7 * phrase.size


def _clear_runs(rows: list[_Row], edge: float, rules: Sequence[Rect]) -> Iterator[tuple[int, int]]:
    """The stretches of rows in which nothing crosses `edge`, less headers and footers."""
    across = [rule.top for rule in rules if rule.left < edge - 20 and rule.right > edge + 20]

    def band(at: int) -> int | None:
        crosses = any(phrase.left <= edge <= phrase.right for phrase in rows[at])
        return None if crosses else sum(top < rows[at][0].baseline for top in across)

    for key, group in groupby(range(len(rows)), band):
        run = list(group)
        start, end = run[0], run[-1] + 1
        if key is not None and len(run) > 1 and not _is_river(rows, start, end):
            apart = [at for at in run[1:] if _drop(rows[at - 1], rows[at]) > 2.2]
            yield (
                max((at for at in apart if at <= start + 2 < end - 2), default=start),
                min((at for at in apart if at >= end - 2 > start + 2), default=end),
            )


def _is_river(rows: list[_Row], start: int, end: int) -> bool:
    """Whether a few lines within a paragraph only happen to have a wide space at one place."""
    joints = [at for at in (start, end) if 0 < at < len(rows)]
    return end - start < 6 and any(_drop(rows[at - 1], rows[at]) < 1.4 for at in joints)


def _drop(upper: _Row, lower: _Row) -> float:
    """The distance between two baselines, in ems."""
    return (lower[0].baseline - upper[0].baseline) / max(upper[0].size, lower[0].size)


def _are_columns(left: list[_Row], right: list[_Row]) -> bool:
    if not (left and right):
        return False
    sides = [(_flowing([row[-1] for row in left]), left), (_flowing([r[0] for r in right]), right)]
    if all(flowing >= 8 or flowing >= max(2, 0.5 * sum(map(len, rows))) for flowing, rows in sides):
        return True
    # A sidebar or a figure keeps its own line spacing, which the labels of a table do not.
    levels = {round(row[0].baseline) for row in left}
    shared = sum(round(row[0].baseline) in levels for row in right)
    (_, other), (most, _) = sorted(sides, key=lambda side: side[0])
    return most >= 8 and len(other) >= 4 and shared < 0.4 * len(other) and not _is_ledger(other)


def _is_ledger(rows: list[_Row]) -> bool:
    """Whether the rows are mostly figures, which belong to the text beside them."""
    return sum(not any(map(str.isalpha, row[-1].text)) for row in rows) > len(rows) / 2


def _flowing(lines: _Row) -> int:
    """How many of the lines read like running prose: they fill their column with words."""
    width = median_low([p.right - p.left for p in lines if _is_long(p)] or [0])
    full = [p for p in lines if _is_long(p) and p.right - p.left > 0.7 * width]
    texts = [phrase.text for phrase in full]
    if sum(text[0].isalpha() and not text[0].isupper() for text in texts) >= len(texts) / 4:
        return len(full)
    return sum(sum(word.text.isalpha() for word in phrase.words) >= 5 for phrase in full)


# Lines and tables


def _lines(rows: list[_Row]) -> Iterator[Line]:
    rows = [_with_prefixes(row) if row[1:] else row for row in rows]
    inked = [sum(_bits(phrase.left, phrase.right) for phrase in row) for row in rows]
    rows = [_unstretched(rows, at, inked) if row[1:] else row for at, row in enumerate(rows)]
    drops = sorted(_drop(*pair) for pair in pairwise(rows))
    spacing = min(1.25 * max(drops[len(drops) // 4], 1.1), 2.7) if drops else 0
    at = 0
    while at < len(rows):
        end = _table_end(rows, at)
        is_table = sum(len(row) > 1 for row in rows[at:end]) > 1 or _wraps(rows[at:end])
        first, *rest = _table(rows[at:end]) if is_table else [_plain(rows[at])]
        apart = at == 0 or _starts_paragraph(rows[at - 1], rows[at], spacing)
        yield _after("\n\n" if apart else "\n", first)
        yield from (_after("\n", line) for line in rest)
        at = end if is_table else at + 1


def _unstretched(rows: list[_Row], at: int, inked: list[int]) -> _Row:
    """Close the gaps that are only wide spaces. Those of a table go on above or below."""
    row = rows[at]
    above = [inked[n] for n in range(max(at - 2, 0), at) if _drop(rows[n], row) < 5]
    below = [inked[n] for n in range(at + 1, min(at + 3, len(rows))) if _drop(row, rows[n]) < 5]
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


def _is_clear(gap: _Span, inked: int, width: float) -> bool:
    """Whether `width` of the gap runs through other rows, which have text to its right."""
    free = _bits(*gap) & ~inked
    return inked.bit_length() > gap[1] and "1" * int(width) in bin(free)


def _chained(first: _Phrase, second: _Phrase) -> _Phrase:
    words = [*first.words, *_after(" ", second.words)]
    return _Phrase(words, first.left, second.right, second.baseline, second.size)


def _wraps(rows: list[_Row]) -> bool:
    """Whether a lone row with several cells goes on below, in a cell other than its first."""
    return any(row[0].left > rows[0][0].right for row in rows[1:])


def _starts_paragraph(above: _Row, row: _Row, spacing: float) -> bool:
    if _drop(above, row) > spacing:
        return True
    opening = above[0].words[0].text
    hangs = _PREFIX.fullmatch(opening) or _CLAUSE.fullmatch(opening)
    indented = row[0].left - above[0].left > row[0].size and not hangs
    return indented and above[-1].words[-1].text.endswith((".", ":"))


def _after(separator: str, words: list[Word]) -> list[Word]:
    kept = words[0].before if "|" in words[0].before else ""
    return [words[0]._replace(before=separator + kept), *words[1:]]


def _with_prefixes(row: _Row) -> _Row:
    cells = [row[0]]
    for phrase in row[1:]:
        last = cells[-1]
        numbered = len(row) == 2 and _CLAUSE.fullmatch(last.text) and _is_long(phrase)
        if numbered or (_PREFIX.fullmatch(last.text) and _takes_prefix(last, phrase)):
            cells[-1] = _chained(last, phrase)
        else:
            cells.append(phrase)
    return cells


def _takes_prefix(prefix: _Phrase, phrase: _Phrase) -> bool:
    if prefix.text in "$€£¥":
        return True
    return phrase.left - prefix.right < 6 * phrase.size and any(map(str.isalpha, phrase.text))


def _plain(row: _Row) -> Line:
    line = list(_in_order(row[0].words))
    for last, phrase in pairwise(row):
        wide = phrase.left - last.right > _TAB_GAP * phrase.size
        line += _after("\t" if wide else " ", _in_order(phrase.words))
    return line


def _in_order(words: list[Word]) -> list[Word]:
    """Hebrew and Arabic are read from the right, but for the Latin words among them."""
    text = "".join([word.text for word in words])
    if text.isascii() or not (letters := len(_RIGHT_TO_LEFT.findall(text))):
        return words
    runs = groupby(words, lambda word: word.text.isascii() and any(map(str.isalpha, word.text)))
    ordered = [list(run) if latin else list(run)[::-1] for latin, run in runs]
    if 2 * letters > sum(map(str.isalpha, text)):
        ordered.reverse()
    return [word for run in ordered for word in run]


def _table_end(rows: list[_Row], start: int) -> int:
    """A table goes on until a wide gap, a line of prose, or a gap and then other columns."""
    if len(widest := rows[start]) == 1:
        return start + 1
    end = start + 1
    for at in range(start + 1, len(rows)):
        row, drop = rows[at], _drop(rows[at - 1], rows[at])
        is_apart = drop > 1.7 or end < at
        if drop > _TABLE_ROW_GAP or _is_prose(row, widest) or at > end + 6:
            break
        if row[1:] and is_apart and not _fits(row, widest, strictly=start + 1 < end < at):
            break
        if row[1:] or not (is_apart or _spanned(row[0], widest) > 1):
            end = at + 1
        widest = max(row, widest, key=len)
    return end


def _is_prose(row: _Row, cells: _Row) -> bool:
    """Across a table of two columns any line counts. In a wider one, a short line is a heading."""
    if row[1:] or _spanned(row[0], cells) < 2:
        return False
    return len(cells) == 2 or len(row[0].words) > 8


def _fits(row: _Row, cells: _Row, *, strictly: bool) -> bool:
    """Whether the two rows have their cells in the same columns."""
    misfits = sum(_spanned(p, b) > 1 for a, b in ((row, cells), (cells, row)) for p in a)
    if strictly and len(row) >= len(cells):
        misfits += sum(not _spanned(phrase, cells) for phrase in row)
    return 4 * misfits < min(len(row), len(cells))


def _spanned(phrase: _Phrase, cells: _Row) -> int:
    return sum(cell.left < phrase.right and phrase.left < cell.right for cell in cells)


def _overlap(span: _Span, phrase: _Phrase) -> float:
    return min(span[1], phrase.right) - max(span[0], phrase.left)


def _table(rows: list[_Row]) -> list[Line]:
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
        line += _after(before.replace("  ", " "), phrase.words)
        last = column
    return line


def _columns(rows: list[_Row]) -> list[_Span]:
    """Narrow cells come first, so that a heading over two columns does not join them."""
    columns: list[_Span] = []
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


def _without_splits(columns: list[_Span], rows: list[_Row]) -> list[_Span]:
    """Join what only seem to be two columns, as when a heading is centred and its cells are not."""
    while splits := [pair for pair in pairwise(columns) if _is_split(*pair, rows)]:
        left, right = min(splits, key=lambda pair: pair[1][0] - pair[0][1])
        at = columns.index(left)
        columns[at : at + 2] = [(left[0], right[1])]
    return columns


def _is_split(left: _Span, right: _Span, rows: list[_Row]) -> bool:
    firsts: _Row = []
    seconds: _Row = []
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


def _cells(row: _Row, columns: list[_Span]) -> _Cells:
    cells: _Cells = {}
    for phrase in row:
        column = next(at for at, span in enumerate(columns) if _overlap(span, phrase) >= 0)
        _add(cells, column, phrase, _in_order(phrase.words))
    return cells


def _add(cells: _Cells, column: int, phrase: _Phrase, words: list[Word]) -> None:
    """A cell has the words of all its lines, and the position of its last."""
    if column in cells:
        words = [*cells[column].words, *_after(" ", words)]
    cells[column] = _Phrase(words, phrase.left, phrase.right, phrase.baseline, phrase.size)


def _unwrapped(rows: list[_Cells], columns: list[_Span]) -> list[_Cells]:
    """Join the lines of cells whose text wraps, so that their sentences stay whole."""
    table = rows[:1]
    for cells in rows[1:]:
        if _continues(table[-1], cells, columns):
            for column, phrase in cells.items():
                _add(table[-1], column, phrase, phrase.words)
        else:
            table.append(cells)
    return table


def _continues(above: _Cells, cells: _Cells, columns: list[_Span]) -> bool:
    wrapped = [at for at in cells if at in above and _wraps_to(above[at], cells[at], columns[at])]
    if any(cells[at].text[0].islower() for at in wrapped):
        others = [cells[at].text for at in cells if at not in wrapped]
        full = len(cells) >= len(above) and any(len(above[at].words) < 5 for at in wrapped)
        return not full and not any(map(str.isdigit, "".join(others)))
    return len(wrapped) == len(cells) and min(above) not in cells


def _wraps_to(upper: _Phrase, lower: _Phrase, column: _Span) -> bool:
    """Whether `lower` is the next line, and its first word had no room on the line above."""
    first = lower.words[0]
    room = column[1] - column[0] - (upper.right - upper.left)
    return (
        len(upper.words) >= 3
        and lower.baseline - upper.baseline < 1.6 * lower.size
        and room < first.right - first.left + 3 * lower.size
    )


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
