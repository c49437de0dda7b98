"""Scores the cells of an item against its expected values."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_core import from_json

from signoff.core.cells import RESULT, Cell, is_empty
from signoff.core.rows import ItemResult
from signoff.evals.matching import contains, equal, overlaps
from signoff.evals.report import CellMark
from signoff.values import as_date

Rule = Callable[[Any, Any], Any]

RULES = (equal, contains, overlaps)
"""The rules that can compare one value with another. Under any other, cells must be equal."""


def has_columns(item: ItemResult, expected: Any) -> bool:
    """Is it a typed result, whose expected values can be matched to its fields?"""
    is_typed = bool(item.cells) and [*item.cells] != [RESULT]
    return is_typed and (isinstance(expected, dict | None) or len(item.cells) == 1)


def whole(item: ItemResult, expected: Any) -> Any:
    """What is expected of the whole result. If that has no fields, a single key is a label."""
    is_one_value = isinstance(expected, dict) and len(expected) == 1
    if is_one_value and not isinstance(_parsed(item.result), dict):
        return next(iter(expected.values()))
    return expected


def marks(item: ItemResult, expected: Any, rule: Rule) -> list[CellMark]:
    """A mark for each cell that has an expected value, or is expected to be empty."""
    rule = rule if rule in RULES else equal
    return [_mark(item.id, *one, rule) for one in _paired(item, expected)]


def _paired(item: ItemResult, expected: Any) -> Iterator[tuple[str, Cell, Any]]:
    lacking = Cell(value=item.result, status="accepted" if item.status == "accepted" else "open")
    if has_columns(item, expected):
        wanted = expected if isinstance(expected, dict) else dict.fromkeys(item.cells, expected)
        yield from (
            (name, item.cells.get(name, Cell(status="open")), wanted[name]) for name in wanted
        )
        return
    cell = item.cells.get(RESULT, lacking)
    if not (isinstance(expected, dict) and expected):
        yield RESULT, cell, expected
        return
    if not isinstance(parts := _parsed(cell.value), dict):
        parts = dict.fromkeys(expected, cell.value if len(expected) == 1 else None)
    yield from ((name, replace(cell, value=parts.get(name)), expected[name]) for name in expected)


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError):
            return from_json(value)
    return value


def _mark(item: str, column: str, cell: Cell, expected: Any, rule: Rule) -> CellMark:
    # A type with no null gives false or 0 for "not stated".
    is_blank = cell.support == "searched" and is_empty(expected)
    given = [] if is_blank else _entries(cell.value)
    labelled = _entries(_parsed(expected) if isinstance(cell.value, list | None) else expected)
    return CellMark(
        item=item,
        column=column,
        status=cell.status,
        support=cell.support,
        value=cell.value,
        expected=expected,
        given=len(given),
        labelled=len(labelled),
        right=_most_pairs(given, labelled, partial(_agree, rule)),
    )


def _entries(value: Any) -> list[Any]:
    return [one for one in (value if isinstance(value, list) else [value]) if not is_empty(one)]


def _agree(rule: Rule, value: Any, expected: Any) -> bool:
    """Only text can be right in part. Half of a date is wrong."""
    is_text = isinstance(value, str) and isinstance(expected, str)
    is_partial = is_text and not (as_date(expected) and not contains(value, expected))
    return bool((rule if is_partial else equal)(value, expected))


def _most_pairs(given: list[Any], labelled: list[Any], agree: Rule) -> int:
    """The size of a maximum matching: in any order, and each entry counts once."""
    partner: dict[int, int] = {}

    def place(ours: int, tried: set[int]) -> bool:
        for theirs in sorted(range(len(labelled)), key=partner.__contains__):
            if theirs not in tried and agree(given[ours], labelled[theirs]):
                tried.add(theirs)
                if theirs not in partner or place(partner[theirs], tried):
                    partner[theirs] = ours
                    return True
        return False

    return sum(place(ours, set()) for ours in range(len(given)))
