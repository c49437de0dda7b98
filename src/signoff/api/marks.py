"""Checking a person's marks against a run, and recording them."""

import getpass
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, NamedTuple

from signoff.api import audit
from signoff.config.conversion import converted
from signoff.config.fields import Columns, read_fields
from signoff.config.result_type import conform
from signoff.core import closure, corrections
from signoff.core.cells import RESULT, Cell, columns_of, has_fields
from signoff.core.contract import as_text
from signoff.core.encoding import storable
from signoff.core.errors import UsageError, clip, listed, suggest
from signoff.core.events import Hash, Marked
from signoff.core.marks import ANSWER
from signoff.core.records import Task
from signoff.core.rows import Rows
from signoff.core.schemas import Schema, with_fields
from signoff.core.state import State, fold
from signoff.core.stored import Values
from signoff.core.tasks import ROOT
from signoff.runtime.corrections import apply_marks
from signoff.runtime.questions import said
from signoff.store.base import Store
from signoff.store.journal import BlobCache, Journal, blob, row
from signoff.store.secrets import Secrets, unmask
from signoff.values import currency_of
from signoff.values.units import covers, unit_of


@dataclass(frozen=True, slots=True)
class Marking:
    """What a person says of one cell or, with no `field`, of each cell of an item."""

    item: str
    field: str | None
    verdict: Literal["right", "wrong", "value"]
    value: Any = None
    """Text is converted to the column's type."""
    reason: str = ""


BLANK = Cell(status="open")
"""A cell for which nobody has proposed anything, not even that it is empty."""


class Target(NamedTuple):
    task: Task | None
    cells: dict[str, Cell]
    schema: Schema | None
    has_fields: bool

    @property
    def has_one_worker(self) -> bool:
        return self.task is not None and not self.task.opened.team


class Blobs(Values):
    """The ledger's blobs, and new ones that are still to be written."""

    def __init__(self, store: Store) -> None:
        self._stored, self._secrets = BlobCache(store), Secrets.of_environment()
        self.new: dict[Hash, bytes] = {}

    def put(self, value: Any) -> Hash:
        name, self.new[name] = blob(value, self._secrets)
        return name

    def data(self, name: Hash) -> bytes:
        return unmask(self.new[name]) if name in self.new else self._stored.data(name)


def record(
    store: Store,
    run: str,
    markings: Iterable[Marking],
    by: str | None = None,
    state: State | None = None,
) -> int:
    """Record all of these marks or none, and return how many cells they are about.

    A caller that has the run's latest `state` saves it from being read again.
    """
    state, blobs = state or fold(store.scan(run)), Blobs(store)
    cells = CellFinder(run, state, blobs, said(by or getpass.getuser(), "name"))
    events = [mark for one in markings for mark in cells.marks(one)]
    if events:
        store.append(run, [*map(row, events)], blobs.new, None)
        if _may_change_the_run(state, events):
            _apply(store, run)
    return len(events)


def _may_change_the_run(before: State, new: list[Marked]) -> bool:
    """Most marks only say "right", and need not cost a second reading of a large run."""
    marks, tallies = before.marks, before.audits.tallies() if before.audits.latest else ()
    marked = {(one.item, one.field) for one in new}
    ends_a_stage = any(one.unchecked and marked.issuperset(one.unchecked) for one in tallies)
    was_redone = marks.have_changed_work and any(one.subject in marks.by_subject for one in new)
    return ends_a_stage or was_redone or any(marks.waiting()) or any(x.is_a_change for x in new)


def _apply(store: Store, run: str) -> None:
    """If a process is driving the run, that process applies them."""
    if not (lease := store.claim(run)):
        return
    try:
        journal = Journal(store, run, lease.epoch, fold(store.scan(run)))
        apply_marks(journal, corrections.due(journal.state))
        audit.reconsider(journal)
        journal.commit()
    finally:
        lease.release()


class Targets:
    """Finds the cells that a person names."""

    def __init__(self, run: str, state: State, values: Values) -> None:
        self._run, self._state, self._values = run, state, values
        self._scope, self._deciding = set(state.scope), closure.deciding_tasks(state, ROOT)
        self._rows = Rows(state, ROOT, state.scope, values)
        self._types = state.started.result_types
        if state.origin.default_team and state.origin.fields and not self._types:  # format 1
            self._types = {"reader": Columns(read_fields(state.origin.fields))}

    def sharing(self, item: str) -> list[str]:
        """A task that covers several items gives them one result, so a mark is for them all."""
        task = self._deciding.get(item)
        return [one for one in task.opened.items if self._deciding[one] is task] if task else [item]

    def of(self, name: str) -> Target:
        state = self._state
        if name in state.waivers:
            raise UsageError(f"{name} is waived, so it has no result to mark.")
        if name in self._scope:
            return self._of_item(name)
        if name == ANSWER:
            return self._of_answer()
        task = state.tasks.get(name)
        if task is None or task.opened.purpose != "work" or task.replaced_by:
            known = [*state.scope, ANSWER]
            raise UsageError(f"Run {self._run} has no item {name!r}. {suggest(name, known)}")
        return self._of_task(name, task, self._rows.cells_of(task))

    def _of_item(self, item: str) -> Target:
        cells = self._rows.row(item).cells
        if task := self._deciding.get(item):
            if task.id in self._state.waivers:
                raise UsageError(f"{item} is waived, so it has no result to mark.")
            return self._of_task(item, task, cells)
        if item not in self._state.started.unreadable:
            raise UsageError(f"No worker has been given {item} yet. Mark it once it has a result.")
        return _with_columns(None, cells, [None, *self._types.values()][-1])

    def _of_answer(self) -> Target:
        state = self._state
        if (stored := state.proposals[ROOT].answer) is None:
            raise UsageError(f"Run {self._run} has no written answer. Mark one of its items.")
        last = next((one for one, _ in reversed(state.marks.entered) if one.is_a_change), None)
        if last and last.item != ANSWER and closure.has_marks_to_act_on(state):
            raise UsageError(
                "A cell has changed, so the answer will be written again. Resume first."
            )
        answer = self._values.load(stored)
        for task in reversed(state.children.get(ROOT, ())):
            is_live = task.opened.purpose != "advice" and not task.replaced_by and task.report
            if is_live and self._values.report(task.report or "").result == answer:
                cells = self._rows.cells_of(task) if task.opened.purpose == "work" else {}
                return self._of_task(ANSWER, task, cells or _one_cell(answer, task.accepted))
        return Target(None, _one_cell(answer, accepted=True), None, has_fields=False)

    def _of_task(self, name: str, task: Task, cells: dict[str, Cell]) -> Target:
        if not (task.ended or cells):
            raise UsageError(f"{name} is still being worked on. Mark it once it has a result.")
        task = self._author(task)
        own = task.opened.result_type
        schema = self._values.load(own) if own else self._types.get(task.opened.worker)
        if not cells:
            return _with_columns(task, self._proposed(task, schema), schema)
        is_record = [*cells] != [RESULT] or RESULT in (schema or {}).get("properties", ())
        return Target(
            task, cells, None if is_record and not has_fields(schema) else schema, is_record
        )

    def _proposed(self, task: Task, schema: Schema | None) -> dict[str, Cell]:
        """The values of a report that was rejected as a whole, as by a user's check."""
        stored = corrections.proposed_report(task, self._values)
        if (given := self._values.report(stored).result if stored else None) is None:
            return {}
        if not has_fields(schema):
            return _one_cell(given, accepted=False)
        fields = given.items() if isinstance(given, dict) else ()
        return {name: Cell(value=value, status="open", note=task.reason) for name, value in fields}

    def _author(self, task: Task) -> Task:
        """Within a team, the worker whose result the team passed on."""
        if not (task.opened.team and task.report):
            return task
        given = self._values.report(task.report).result
        for inner in reversed(self._state.children.get(task.frame, ())):
            is_live = inner.opened.purpose != "advice" and not inner.replaced_by
            if is_live and inner.report and self._values.report(inner.report).result == given:
                return self._author(inner)
        return task


class CellFinder:
    """Turns what a person says of cells into marks."""

    def __init__(self, run: str, state: State, blobs: Blobs, by: str) -> None:
        self._run, self._state, self._blobs, self._by = run, state, blobs, by
        self._targets = Targets(run, state, blobs)

    def marks(self, marking: Marking) -> Iterator[Marked]:
        target = self._targets.of(marking.item)
        if marking.verdict == "wrong":
            self._check_can_be_redone(marking.item, target)
        given = self._values(marking, target).items()
        for item, (name, (value, currency)) in product(self._targets.sharing(marking.item), given):
            cell = target.cells[name]
            if value == cell.value and isinstance(value, bool) == isinstance(cell.value, bool):
                value = cell.value  # 2400 for 2400.0 is no change, though it has another hash
            yield Marked(
                item=item,
                field=name,
                verdict=marking.verdict,
                value=self._blobs.put(storable(value)),
                currency=currency,
                was=self._blobs.put(storable(cell.value)),
                was_open=cell.status == "open",
                reason=said(marking.reason, "reason") if marking.verdict == "wrong" else "",
                by=self._by,
                task=target.task.id if target.task else None,
                columns=(*target.cells,),
                has_fields=target.has_fields,
                is_for_row=len(given) > 1,
            )

    def _check_can_be_redone(self, name: str, target: Target) -> None:
        fix = "Give its value with --value."
        if self._state.canceled:
            raise UsageError(f"Run {self._run} is canceled, so nothing can be redone. {fix}")
        if not target.has_one_worker:
            raise UsageError(f"No one worker gave {name}, so none can redo it. {fix}")

    def _values(self, marking: Marking, target: Target) -> dict[str, tuple[Any, str | None]]:
        """Each cell's value, with its currency."""
        names = [_field(marking, target)] if marking.field else [*target.cells]
        is_blank = any(target.cells[name] == BLANK for name in names)
        if marking.verdict == "right" and is_blank:
            raise UsageError(f"{marking.item} has no value yet. Give one with --value.")
        if marking.verdict != "value":
            return {name: (target.cells[name].value, target.cells[name].currency) for name in names}
        given = _of_object(marking, target) if names[1:] else {names[0]: marking.value}
        fitted = {name: _fitted(marking.item, name, typed, target) for name, typed in given.items()}
        return {name: (x, _currency(name, x, given[name], target)) for name, x in fitted.items()}


def _one_cell(value: Any, accepted: bool) -> dict[str, Cell]:
    return {RESULT: Cell(value=value, status="accepted" if accepted else "open")}


def _with_columns(task: Task | None, cells: dict[str, Cell], schema: Schema | None) -> Target:
    """For an item with no usable report, the columns are those of the result's type."""
    blank = {column.name: BLANK for column in columns_of(schema)}
    return Target(task, blank | cells, schema, has_fields(schema))


def _field(marking: Marking, target: Target) -> str:
    name = marking.field or ""
    alike = (one for one in target.cells if one.casefold() == name.strip().casefold())
    if found := name if name in target.cells else next(alike, None):
        return found
    raise UsageError(f"{marking.item} has no field {name!r}. {suggest(name, target.cells)}")


def _of_object(marking: Marking, target: Target) -> dict[str, Any]:
    given = _parsed(marking.value)
    if not isinstance(given, dict):
        raise UsageError(
            f"{marking.item} has the fields {listed(target.cells, 20)}. Name one with --field, or "
            "give the value as a JSON object."
        )
    return {_field(Marking(marking.item, key, "value"), target): one for key, one in given.items()}


def _parsed(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value, parse_constant=lambda word: word)
    return value


def _fitted(item: str, name: str, value: Any, target: Target) -> Any:
    """The value as its column's type has it. No text at all empties the cell."""
    if isinstance(value, str) and not value.strip():
        value = None
    if not target.schema:
        return value if isinstance(target.cells[name].value, str | None) else _parsed(value)
    fields = target.schema["properties"] if target.has_fields else {name: target.schema}
    schema = with_fields(target.schema, {name: fields.get(name, {})})
    if columns_of(schema)[0].is_list and isinstance(value, str):
        listed_ = _parsed(value)
        value = listed_ if isinstance(listed_, list) else _entries(value)
    faults = []
    for reading in (value, _parsed(value)):
        try:
            return conform(schema, converted({name: reading}, schema))[name]
        except ValueError as error:
            faults.append(str(error))
    if value is None and not target.has_fields:
        return None
    raise UsageError(f"{clip(as_text(value))!r} does not fit the type of {item}'s {faults[0]}.")


def _currency(name: str, value: Any, typed: Any, target: Target) -> str | None:
    """The one that was typed beside an amount, or else the cell's."""
    cell = target.cells[name]
    is_money = any(one.is_money for one in columns_of(target.schema) if one.name == name)
    is_written = is_money and isinstance(typed, str) and isinstance(value, int | float)
    written = currency_of(value, typed) if is_written else None
    if not (written and cell.currency and value == cell.value):
        return written or cell.currency
    old, new = unit_of(cell.currency), unit_of(written)
    if not (covers(old, new) or covers(new, old)):
        # An audit and a receipt compare values, so they would count this cell as right.
        raise UsageError(
            f"{name} is in {cell.currency}, and a mark cannot change its currency alone. "
            "Send it back, and say which it should be."
        )
    return cell.currency


def _entries(text: str) -> list[str]:
    """A list as a person types it: an entry to a line, or else with semicolons between."""
    pieces = text.splitlines() if "\n" in text.strip() else text.split(";")
    return [piece.strip() for piece in pieces if piece.strip()]
