"""A word with its place on the page."""

from collections.abc import Iterable
from typing import NamedTuple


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


def after(separator: str, words: list[Word]) -> list[Word]:
    kept = words[0].before if "|" in words[0].before else ""
    return [words[0]._replace(before=separator + kept), *words[1:]]
