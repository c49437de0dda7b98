"""Counts automatic clause numbers, which a file does not store, as a word processor does.

anydoc miscounts where a style gives the level, a list is resumed, or a level is skipped.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from signoff.inputs.styled import numeral


class Level(NamedTuple):
    pattern: str
    """Such as "%1.%2", where %1 is the count of the first level."""
    style: str = "decimal"
    """As for `numeral`, or "bullet" or "none"."""
    start: int = 1
    restarted_by: int = 9
    """How many of the top levels start this one again."""
    all_decimal: bool = False


class Numbering:
    """The counts of one list."""

    def __init__(self) -> None:
        self._counts: dict[int, int] = {}

    def next(self, levels: Mapping[int, Level], depth: int, start: int | None = None) -> str:
        """The label of the next entry at this depth, from 0. `start` is a number to jump to."""
        known = {n: levels.get(n, Level("")) for n in range(max(depth + 1, 10))}
        for above in range(depth):
            self._counts.setdefault(above, known[above].start)
        level = known[depth]
        following = self._counts.get(depth, level.start - 1) + 1
        self._counts[depth] = following if start is None else start
        for below in known:
            if below > depth and depth < known[below].restarted_by:
                self._counts.pop(below, None)
        if level.style == "bullet":
            return "*"

        def count(found: re.Match[str]) -> str:
            its = known[n := int(found[1]) - 1]
            style = "decimal" if level.all_decimal and its.style != "two_digits" else its.style
            return "" if style == "none" else numeral(self._counts.get(n, its.start), style)

        return re.sub("%([1-9])", count, level.pattern).strip()
