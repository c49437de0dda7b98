"""People's marks and waivers, which a run that reuses another keeps while the source is unchanged.

They are copied into the run's first event, so they last whatever becomes of the earlier run and of
its model's work. A waiver holds from the start. Marks wait there until their task is opened.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from msgspec import Raw, json, structs

from signoff.core import closure
from signoff.core.cells import Cell, columns_of
from signoff.core.corrections import marked_cell
from signoff.core.errors import clip
from signoff.core.events import Decisions, Hash, KeptMarks, Marked, RunStarted
from signoff.core.records import Task
from signoff.core.rows import Rows
from signoff.core.same_items import same_source, same_text
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.tasks import ROOT
from signoff.reuse.columns import column_digests, result_types, same_columns, schema_for
from signoff.reuse.earlier_run import TaskDigests, read_earlier
from signoff.reuse.work import renamed
from signoff.store.base import Store
from signoff.store.journal import BlobCache, blob
from signoff.store.secrets import Secrets

LONGEST_WARNING = 1000

log = logging.getLogger("signoff")


def decisions_to_keep(store: Store, now: RunStarted) -> tuple[Decisions | None, dict[Hash, bytes]]:
    """What still holds in the run that starts with `now`, and the blobs that this refers to."""
    if not now.reuses:
        return None, {}
    state = read_earlier(store.read(now.reuses)).state
    if not (state.waivers or state.marks.entered or state.started.decisions):
        return None, {}
    review = _Review(state, now, BlobCache(store))
    decisions = review.decisions()
    for notice in decisions.voided:
        log.warning("%s", clip(notice, LONGEST_WARNING))
    return decisions, {name: review.new.get(name) or store.blob(name) for name in decisions.blobs}


def cells_of(kept: KeptMarks, values: Values) -> dict[str, Cell]:
    return json.decode(values.data(kept.cells), type=dict[str, Cell])


def in_columns(kept: KeptMarks, columns: Mapping[str, str]) -> list[Marked]:
    """Its marks on those columns that are among these, under the names that they now have."""
    names = same_columns(kept.columns, columns)
    return [
        structs.replace(mark, field=names[mark.field], columns=(*columns,))
        for mark in kept.marks
        if mark.field in names
    ]


class _Review:
    """Sorts an earlier run's decisions into those that hold and those that are void."""

    def __init__(self, state: State, now: RunStarted, values: Values) -> None:
        self._state, self._then, self._now, self._values = state, state.started, now, values
        self._items, self._texts = same_source(self._then, now), same_text(self._then, now)
        self._rows = Rows(state, ROOT, state.scope, values)
        self._deciding = closure.deciding_tasks(state, ROOT)
        self._types, self._secrets = result_types(self._then), Secrets.of_environment()
        self._voided: dict[str, list[str]] = defaultdict(list)
        self.new: dict[Hash, bytes] = {}

    def decisions(self) -> Decisions:
        waivers, given, kept = dict(self._waivers()), [], []
        for earlier, cells in (*self._still_waiting(), *self._marked()):
            if not (one := self._carried(earlier, cells)):
                continue
            if not set(one.items).intersection(self._now.unreadable):
                kept.append(one)
                continue
            schema = [None, *self._now.result_types.values()][-1]
            given += [x for x in in_columns(one, column_digests(schema)) if x.verdict != "wrong"]
        run = str(self._now.reuses)
        voided = [Decisions.notice(run, why, names) for why, names in self._voided.items()]
        return Decisions(waivers=waivers, given=given, kept=kept, voided=voided)

    def _why_void(self, items: tuple[str, ...]) -> str | None:
        now, table = self._now, self._then.table
        if self._then.goal != now.goal:
            return "the goal is not the same"
        if not (changed := [item for item in items if item not in self._items]):
            return None
        if table and changed[0].rpartition("#")[0] == table.file:
            return "the row has changed or is gone"
        is_here = changed[0] in now.items or changed[0] in now.unreadable
        return "the source has changed" if is_here else "the item is not in this run"

    # Waivers

    def _waivers(self) -> Iterator[tuple[str, str]]:
        state, then, now = self._state, self._then, self._now
        for item in state.scope:
            is_readable_now = item in then.unreadable and item in now.items and item in self._items
            if reason := self._waiver(item):
                if why := self._why_void((item,)) or (is_readable_now and "it can now be read"):
                    self._voided[why].append(f"the waiver of {item}")
                else:
                    yield self._items[item], reason
            yield from self._of_parts(item)
        if then.follows and (then.follows, then.inherited) == (now.follows, now.inherited):
            reasons = ((name, closure.inherited_waiver(state, name)) for name in then.inherited)
            yield from ((name, reason) for name, reason in reasons if reason)

    def _waiver(self, item: str) -> str | None:
        """A task that is waived by the answer to a question is asked about again."""
        task = self._deciding.get(item)
        is_plain = task and not task.opened.team and task.id not in self._asked_about
        return closure.waiver(self._state, item, task if is_plain else None)

    @cached_property
    def _asked_about(self) -> set[str]:
        return {one.asked.task for one in self._state.questions.values()}

    def _of_parts(self, item: str) -> Iterator[tuple[str, str]]:
        for part in self._then.unread.get(item, ()):
            if not (reason := self._state.waivers.get(name := closure.part_name(item, part))):
                continue
            if why := self._why_void((item,)):
                self._voided[why].append(f"the waiver of {name}")
            elif any(x.where == part.where for x in self._now.unread.get(self._items[item], ())):
                yield closure.part_name(self._items[item], part), reason

    # Marks

    def _still_waiting(self) -> Iterator[tuple[KeptMarks, dict[str, Cell]]]:
        """What the earlier run had kept, if it stopped before it came to their tasks."""
        marked = self._state.marks.by_item
        for kept in self._then.decisions.kept if self._then.decisions else ():
            if kept.marks[0].item not in marked:
                yield kept, cells_of(kept, self._values)

    def _marked(self) -> Iterator[tuple[KeptMarks, dict[str, Cell]]]:
        """The marks on each subject, oldest first, for the fields on which the last one stands."""
        marks, history = self._state.marks, defaultdict(list)
        for mark, at in marks.entered:
            latest = marks.by_item[mark.item].get(mark.field)
            if latest and latest.subject == mark.subject and not self._has_passed(latest):
                history[mark.subject].append(structs.replace(mark, made_at=at, task=None))
        for subject, own in history.items():
            task = self._state.tasks.get(subject)
            if not (task and any(one.replaced_by for one in task.lineage())):
                yield self._kept(task, own), self._cells(task, own)

    def _has_passed(self, mark: Marked) -> bool:
        """Was it sent back with its whole row, of which the redo changed only other cells?"""
        if not (mark.verdict == "wrong" and mark.is_for_row and mark.item in self._then.items):
            return False
        cell = self._rows.row(mark.item).cells.get(mark.field)
        return bool(cell and cell.support and cell.value == self._values.load(mark.value))

    def _kept(self, task: Task | None, marks: list[Marked]) -> KeptMarks:
        """Its cells are stored once they have their new ids."""
        if task is None:
            items = (marks[0].item,) if marks[0].item in self._then.unreadable else ()
            schema = [None, *self._types.values()][-1] if items else None
            return KeptMarks(marks=marks, cells="", columns=column_digests(schema), items=items)
        opened = task.opened
        return KeptMarks(
            marks=marks,
            cells="",
            columns=column_digests(schema_for(opened, self._then, self._values)),
            task=task.id,
            worker=opened.worker,
            instruction=opened.instruction,
            is_team=opened.team,
            items=(*opened.items,),
            brief="" if opened.items else self._digests.of(opened),
        )

    @cached_property
    def _digests(self) -> TaskDigests:
        return TaskDigests(self._state, self._values, self._texts)

    def _cells(self, task: Task | None, marks: list[Marked]) -> dict[str, Cell]:
        has_row = marks[0].item in self._then.items or marks[0].item in self._then.unreadable
        cells = self._rows.row(marks[0].item).cells if has_row else {}
        cells = cells or (self._rows.cells_of(task) if task else {})
        return {
            name: marked_cell(cells.get(name) or self._as_seen(mark), mark, self._values)
            for name, mark in {mark.field: mark for mark in marks}.items()
            if mark.verdict != "wrong"
        }

    def _as_seen(self, mark: Marked) -> Cell:
        return Cell(value=self._values.load(mark.was), status="open")

    def _carried(self, kept: KeptMarks, cells: dict[str, Cell]) -> KeptMarks | None:
        """Those of its marks that hold, under the ids of the new run."""
        marks = []
        for mark in kept.marks:
            if why := self._why_void(kept.items) or self._why_column_is_void(kept, mark.field):
                self._voided[why].append(mark.name)
            else:
                marks.append(structs.replace(mark, item=self._items.get(mark.item, mark.item)))
        if not marks:
            return None
        fields = {mark.field: mark.field for mark in marks}
        moved = {name: self._moved(cell) for name, cell in renamed(cells, fields).items()}
        stored, self.new[stored] = blob(Raw(json.encode(moved)), self._secrets)
        columns = {name: kept.columns[name] for name in fields}
        items = (*(self._items[item] for item in kept.items),)
        return structs.replace(kept, marks=marks, cells=stored, columns=columns, items=items)

    def _moved(self, cell: Cell) -> Cell:
        """Only a quote from an unchanged text still has its source."""
        quotes = (one for one in cell.evidence if one.source in self._texts)
        return replace(cell, evidence=[replace(x, source=self._texts[x.source]) for x in quotes])

    def _why_column_is_void(self, kept: KeptMarks, name: str) -> str | None:
        """An answer has no column, and the type that a flow gives a task is not known yet."""
        task = self._state.tasks.get(kept.task)
        is_open = not kept.items or (task and task.opened.result_type)
        if name in kept.columns and (is_open or kept.columns[name] in self._columns):
            return None
        schemas = self._now.result_types.values()
        names = {one.name.casefold() for schema in schemas for one in columns_of(schema)}
        return f"the column {name} {'has changed' if name.casefold() in names else 'is gone'}"

    @cached_property
    def _columns(self) -> set[str]:
        """The digests of the columns that the new run's workers fill in."""
        types = self._now.result_types
        is_untyped = not self._now.origin.fields
        schemas = [*types.values(), *[None] * is_untyped]
        return {known for schema in schemas for known in column_digests(schema).values()}
