"""The cells that an audit is about: listing them, drawing a sample, and noticing a change."""

import heapq
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from typing import Any, NamedTuple, Self

from signoff.core import closure
from signoff.core.audit.progress import Key, Tally, Terms, finding_of, outcome
from signoff.core.cells import Column, columns_of, is_empty
from signoff.core.events import AuditKept, AuditLapsed, Drawn, Event, Finding, Hash, Sample
from signoff.core.rows import item_results
from signoff.core.schemas import Schema
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.tasks import ROOT


class Listed(NamedTuple):
    """An accepted cell."""

    value: Any
    is_marked: bool
    """A person gave its value, or said that it is right."""


@dataclass(frozen=True)
class Table:
    cells: dict[Key, Listed]
    """The accepted cells of the items that are not waived."""
    open: frozenset[Key] = frozenset()

    @classmethod
    def of(cls, state: State, values: Values) -> Self:
        cells = {
            (row.id, name): cell
            for row in item_results(state, ROOT, state.scope, values)
            if row.status != "waived"
            for name, cell in row.cells.items()
        }
        accepted = {
            key: Listed(cell.value, cell.support == "person")
            for key, cell in cells.items()
            if cell.status == "accepted"
        }
        return cls(accepted, frozenset(cells.keys() - accepted.keys()))

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[Any]]) -> Self:
        return cls({(item, name): Listed(value, marked) for item, name, value, marked in rows})

    def as_rows(self) -> list[list[Any]]:
        """How the ledger stores it."""
        return [[*key, *cell] for key, cell in self.cells.items()]

    def part(self, *, empty: bool) -> dict[Key, Listed]:
        return {key: cell for key, cell in self.cells.items() if is_empty(cell.value) == empty}

    def draw(self, seed: str, terms: Terms, *, empty: bool) -> tuple[int, int, list[Key]]:
        """How many cells a part has, how many are marked, and as many others as the last stage
        needs. Their order depends on nothing but the seed and their names."""
        cells = self.part(empty=empty)
        unmarked = [key for key, cell in cells.items() if not cell.is_marked]
        marked = len(cells) - len(unmarked)
        size = terms.stages(len(cells), marked)[-1]
        return len(cells), marked, heapq.nsmallest(size, unmarked, key=partial(_rank, seed))

    def sample(self, seed: str, terms: Terms, put: Callable[[Any], Hash], *, empty: bool) -> Sample:
        cells, marked, order = self.draw(seed, terms, empty=empty)
        drawn = [Drawn(*key, put(self.cells[key].value)) for key in order]
        return Sample(cells=cells, marked=marked, order=drawn)


def _rank(seed: str, key: Key) -> bytes:
    return sha256(json.dumps([seed, *key]).encode()).digest()


class Questions:
    """What each cell was asked, for whoever checks it."""

    def __init__(self, state: State, values: Values) -> None:
        self._state, self._values = state, values
        self._deciding = closure.deciding_tasks(state, ROOT)

    def task(self, item: str) -> str:
        goal, task = self._state.started.goal, self._deciding.get(item)
        return "\n".join(dict.fromkeys([goal, task.opened.instruction if task else ""])).strip()

    def column(self, item: str, field: str) -> Column:
        types = self._state.started.result_types
        schemas: list[Schema | None] = [*reversed(types.values())]
        if task := self._deciding.get(item):
            own = task.opened.result_type
            schema = self._values.load(own) if own else types.get(task.opened.worker)
            schemas = schemas if task.opened.team else [schema]
        columns = (one for schema in schemas for one in columns_of(schema) if one.name == field)
        return next(columns, Column(field, {}))


@dataclass(frozen=True)
class AuditedTable:
    """A table as it was drawn from, with what people have since found in it."""

    table: Table
    findings: Mapping[Key, Finding]
    tallies: Sequence[Tally]

    @classmethod
    def of(cls, state: State, values: Values) -> Self:
        """That of the run's latest audit."""
        audits = state.audits
        assert audits.latest, "there has been an audit"
        table = Table.from_rows(values.load(audits.latest.table))
        findings = {key: one.finding for key, one in audits.draw.given.get(None, {}).items()}
        for key, mark in audits.marks().items():
            if cell := table.cells.get(key):
                is_same = values.load(mark.value) == cell.value
                findings[key] = finding_of(mark.verdict, is_same_value=is_same)
        return cls(table, findings, audits.tallies())

    @cached_property
    def _asked(self) -> set[Key]:
        return {key for one in self.tallies for key in one.asked}

    def covers(self, now: Table) -> bool:
        """Does its outcome still hold? Not if a cell is gone, if workers have added or changed one
        that nobody found wrong, or if corrections leave a passed bound in doubt."""
        if self.table.cells.keys() - now.cells.keys() - now.open:
            return False
        if not all(cell.is_marked or self._covers(key, cell) for key, cell in now.cells.items()):
            return False
        parts = zip(self.tallies, (False, True), strict=True)
        return not outcome(self.tallies) or all(self._bounds(one, now, empty=x) for one, x in parts)

    def _bounds(self, tally: Tally, now: Table, *, empty: bool) -> bool:
        """Can no larger a share of these cells be wrong than it said?

        Each error that people find is one fewer that the bound leaves. If they find more than that,
        the sample has misled, and any cell that nobody checked may be wrong.
        """
        drawn, cells = self.table.part(empty=empty), now.part(empty=empty)
        errors = {key for key in drawn if self._was_wrong(key, tally, now)}
        unmarked = {key for key, cell in cells.items() if not cell.is_marked}
        suspect = {key for key in unmarked if key in errors or key not in drawn}
        unchecked, most = len(unmarked - suspect - tally.asked.keys()), tally.most_wrong or 0
        unfound = min(unchecked, most - len(errors)) if len(errors) <= most else unchecked
        return (len(suspect) + unfound) * max(1, tally.cells) <= most * len(cells)

    def _was_wrong(self, key: Key, tally: Tally, now: Table) -> bool:
        """A cell of a row that was sent back whole was right, if its redoing kept it."""
        if key in tally.asked:
            finding = tally.asked[key]
            return finding == "wrong" or (finding == "corrected" and not tally.is_census)
        is_changed = key not in now.cells or self._differs(key, now)
        return is_changed and not self.table.cells[key].is_marked

    def _covers(self, key: Key, cell: Listed) -> bool:
        was, finding = self.table.cells.get(key), self.findings.get(key)
        if was is None or (finding == "corrected" and self._counts_as_corrected(key)):
            return False
        if was.value == cell.value:
            return True
        is_in_its_part = key in self._asked or is_empty(was.value) == is_empty(cell.value)
        return finding in ("wrong", "corrected") and is_in_its_part and not was.is_marked

    def _counts_as_corrected(self, key: Key) -> bool:
        return any(one.is_census and one.passed and key in one.asked for one in self.tallies)

    def is_repaired_in(self, now: Table, asked_before: set[Key]) -> bool:
        """Has more been done about a failure than to fix the errors that the sample found?"""
        others = now.cells.keys() - self._asked - asked_before
        if any(key not in self.table.cells or self._differs(key, now) for key in others):
            return True
        return all(
            self._are_columns_checked(tally, now, empty=empty)
            for tally, empty in zip(self.tallies, (False, True), strict=True)
            if tally.passed is False
        )

    def _differs(self, key: Key, now: Table) -> bool:
        return bool(self.table.cells[key].value != now.cells[key].value)

    def _are_columns_checked(self, tally: Tally, now: Table, *, empty: bool) -> bool:
        columns = {name for _, name in tally.errors}
        cells = (now.cells.get(key) for key in self.table.part(empty=empty) if key[1] in columns)
        return all(cell and cell.is_marked for cell in cells)


def reconsidered(state: State, values: Values) -> list[Event]:
    """The event, if any, that says whether the latest audit is still about the table as it is."""
    audits = state.audits
    if not (audits.latest and (audits.is_stale or audits.passed)):
        return []
    if AuditedTable.of(state, values).covers(Table.of(state, values)):
        return [AuditKept()] * audits.is_stale
    return [AuditLapsed()] * (not audits.is_stale)
