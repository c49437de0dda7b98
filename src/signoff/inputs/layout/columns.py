"""Finds columns of prose, which are read one after the other and not row by row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median_low

from signoff.inputs.layout.rows import (
    LEFT,
    Row,
    drop_between,
    is_long,
    rows_of,
)
from signoff.inputs.layout.words import Rect


def blocks(rows: list[Row], rules: Sequence[Rect]) -> Iterator[list[Row]]:
    """Split rows into blocks that have no columns of prose, in reading order."""
    rest = 0
    for edge in _column_edges(rows):
        for start, end in _clear_runs(rows, edge, rules):
            left = [part for row in rows[start:end] if (part := [p for p in row if p.left < edge])]
            right = [part for row in rows[start:end] if (part := [p for p in row if p.left > edge])]
            if _are_columns(left, right):
                for side in (rows[rest:start], left, right):
                    yield from blocks(rows_of(p for row in side for p in row), rules)
                rest = end
        if rest:
            yield from blocks(rows[rest:], rules)
            return
    if rows:
        yield rows


def _column_edges(rows: list[Row]) -> list[float]:
    """Where a second column may begin: just left of where several long phrases do."""
    phrases = [phrase for row in rows for phrase in row]
    margin = min(map(LEFT, phrases), default=0)
    starts = Counter(p.left // 4 for p in phrases if p.left > margin + 6 * p.size and is_long(p))

    def crossings(edge: float) -> int:
        return sum(phrase.left <= edge <= phrase.right for phrase in phrases)

    # The numbers of a list hang to the left of its text.
    return [
        min((4 * start - shift for shift in (1.5, 12, 24)), key=crossings)
        for start, count in starts.most_common(4)
        if count > 1
    ]


def _clear_runs(rows: list[Row], edge: float, rules: Sequence[Rect]) -> Iterator[tuple[int, int]]:
    """The stretches of rows in which nothing crosses `edge`, less headers and footers."""
    across = [rule.top for rule in rules if rule.left < edge - 20 and rule.right > edge + 20]

    def band(at: int) -> int | None:
        crosses = any(phrase.left <= edge <= phrase.right for phrase in rows[at])
        return None if crosses else sum(top < rows[at][0].baseline for top in across)

    for key, group in groupby(range(len(rows)), band):
        run = list(group)
        start, end = run[0], run[-1] + 1
        if key is not None and len(run) > 1 and not _is_river(rows, start, end):
            apart = [at for at in run[1:] if drop_between(rows[at - 1], rows[at]) > 2.2]
            yield (
                max((at for at in apart if at <= start + 2 < end - 2), default=start),
                min((at for at in apart if at >= end - 2 > start + 2), default=end),
            )


def _is_river(rows: list[Row], start: int, end: int) -> bool:
    """Whether a few lines within a paragraph only happen to have a wide space at one place."""
    joints = [at for at in (start, end) if 0 < at < len(rows)]
    return end - start < 6 and any(drop_between(rows[at - 1], rows[at]) < 1.4 for at in joints)


def _are_columns(left: list[Row], right: list[Row]) -> bool:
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


def _is_ledger(rows: list[Row]) -> bool:
    """Whether the rows are mostly figures, which belong to the text beside them."""
    return sum(not any(map(str.isalpha, row[-1].text)) for row in rows) > len(rows) / 2


def _flowing(lines: Row) -> int:
    """How many of the lines read like running prose: they fill their column with words."""
    width = median_low([p.right - p.left for p in lines if is_long(p)] or [0])
    full = [p for p in lines if is_long(p) and p.right - p.left > 0.7 * width]
    texts = [phrase.text for phrase in full]
    if sum(text[0].isalpha() and not text[0].isupper() for text in texts) >= len(texts) / 4:
        return len(full)
    return sum(sum(word.text.isalpha() for word in phrase.words) >= 5 for phrase in full)
