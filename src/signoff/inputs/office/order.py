"""The order in which a person reads the shapes of a slide."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

_LEVEL = 0.15
"""Shapes that were lined up by eye differ in height by less than this many inches."""


def in_rows(shapes: Iterable[T], position: Callable[[T], tuple[float, float]]) -> list[T]:
    """From top to bottom, then from left to right. `position` gives top and left, in inches."""
    rows: list[list[T]] = []
    for shape in sorted(shapes, key=position):
        if not rows or position(shape)[0] - position(rows[-1][0])[0] >= _LEVEL:
            rows.append([])
        rows[-1].append(shape)
    return [shape for row in rows for shape in sorted(row, key=lambda one: position(one)[1])]
