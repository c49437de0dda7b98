"""Finds out whether a query adds one cell into a sum twice, as after a join that repeats its row.

SQLite does not say where a summed value came from, and two rows may well have the same amount. So
the query runs again on a copy of the table in which each amount of one column is changed by a tiny
random share. A changed amount that one sum then gets twice is the same cell.
"""

import random
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import fsum
from typing import Any

from msgspec import structs

from signoff.core.table import Table, TableRow
from signoff.values import as_number
from signoff.workers.model.table.database import SUMS, QueryError, SqlColumn, run_query

NUDGE = 1e-7
_MARK = "\x1f"
"""An amount in a text stays as it is written. Its changed value follows, behind this."""


def counted_twice(
    table: Table, columns: list[SqlColumn], sql: str, suspects: Sequence[SqlColumn]
) -> SqlColumn | None:
    """The first of the `suspects` that has such a cell."""
    unchanged = {addend for _, addends in _sums(table, columns, sql) for addend in addends}
    for column in suspects:
        chance = random.Random(0)
        rows = [_with_nudged(row, column.of.name, chance) for row in table.rows]
        as_real = column._replace(kind="number") if column.is_numeric else column
        shown = [as_real if one is column else one for one in columns]
        if _has_repeats(_sums(structs.replace(table, rows=rows), shown, sql), unchanged):
            return column
    return None


def _has_repeats(sums: list[tuple[str, list[float]]], unchanged: set[float]) -> bool:
    """A sum of sums has the cells of them all."""
    cells_of: dict[float, list[float]] = {}
    for function, addends in sums:
        changed = (one for one in addends if one not in unchanged and not one.is_integer())
        subtotals = cells_of if function != "avg" else {}
        cells = [cell for one in changed for cell in subtotals.get(one, [one])]
        if len({*cells}) < len(cells):
            return True
        if function != "avg" and cells:
            cells_of[fsum(addends)] = cells
    return False


def _sums(table: Table, columns: list[SqlColumn], sql: str) -> list[tuple[str, list[float]]]:
    """Each sum or average that the query takes, with its addends, inner ones first."""
    found: list[tuple[str, list[float]]] = []

    def watch(db: sqlite3.Connection) -> None:
        for name in SUMS:
            db.create_window_function(name, 1, partial(_WatchedSum, name, found))
        db.create_function("to_number", 1, _amount)
        db.create_function("round", 1, _amount)
        db.create_function("round", 2, lambda amount, _: _amount(amount))

    with suppress(QueryError):  # a changed amount may not do where the query needs a whole number
        run_query(table, columns, sql, watch)
    return found


class _WatchedSum:
    """SQLite's protocol for an aggregate that may have a window."""

    def __init__(self, function: str, found: list[tuple[str, list[float]]]) -> None:
        self._function, self._found, self._addends = function, found, list[float]()
        self._total, self._count = 0.0, 0

    def step(self, value: Any) -> None:
        if (amount := _amount(value)) is not None:
            self._addends.append(amount)
            self._total, self._count = self._total + amount, self._count + 1

    def inverse(self, value: Any) -> None:
        if (amount := _amount(value)) is not None:
            self._total, self._count = self._total - amount, self._count - 1

    def value(self) -> Any:
        if not self._count:
            return None
        return self._total / self._count if self._function == "avg" else self._total

    def finalize(self) -> Any:
        self._found.append((self._function, self._addends))
        self._total = fsum(self._addends)
        return self.value()


def _amount(value: Any) -> float | None:
    if isinstance(value, str):
        _, mark, changed = value.partition(_MARK)
        value = float(changed) if mark else as_number(value)
    return float(value) if isinstance(value, int | float) else None


def _with_nudged(row: TableRow, name: str, chance: random.Random) -> TableRow:
    if (cell := row.cells.get(name)) is None:
        return row
    nudged = structs.replace(cell, value=_nudged(cell.value, chance))
    return structs.replace(row, cells=row.cells | {name: nudged})


def _nudged(value: Any, chance: random.Random) -> Any:
    if isinstance(value, dict):
        return {key: _nudged(part, chance) for key, part in value.items()}
    if isinstance(value, list):
        return [_nudged(part, chance) for part in value]
    if not (amount := _amount(value)):
        return value
    changed = amount * (1 + NUDGE * (1 + chance.random()))
    return f"{value}{_MARK}{changed!r}" if isinstance(value, str) else changed
