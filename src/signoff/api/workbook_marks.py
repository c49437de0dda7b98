"""Recording the edits and verdicts in an exported workbook as marks: all of them, or none."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from signoff.api import marks
from signoff.api.marks import Marking
from signoff.core.cells import RESULT, Cell, is_empty
from signoff.core.errors import UsageError, listed
from signoff.core.events import Marked
from signoff.core.marks import ANSWER
from signoff.core.result import Mark, Result
from signoff.core.rows import ItemResult
from signoff.core.state import State
from signoff.inputs.text import FileError
from signoff.outputs import summary
from signoff.outputs.workbook import fingerprint, identity, key_of
from signoff.outputs.workbook_edits import Book, Edit, Edits, read_book
from signoff.store.base import Store
from signoff.store.runs import result_of, state_of

MOST_FAULTS = 20

Place = tuple[str, str]
"""A cell, by its item and field."""


class Recorded(NamedTuple):
    marks: list[Mark]
    notes: list[str]
    """What in the workbook was passed over."""


def record_from(store: Store, run: str, path: Path) -> Recorded:
    state = state_of(store, run)
    result, book = result_of(store, run, state), read_book(path)
    _check_is_of(result, book, path)
    exported = _Exported(result, book)
    edits = Edits(book, exported.items, exported.answer)
    wanted = _Wanted(run, state, store)
    for edit in sorted(edits, key=lambda edit: edit.is_for_row):
        wanted.add(edit)
    if stale := [*exported.stale(wanted.marks)]:
        raise FileError(
            path,
            f"it is out of date, so nothing was recorded. These have changed in run {run} since "
            f"it was exported: {listed(stale, MOST_FAULTS)}. Export the run again, with `signoff "
            f"show {store.argument(run)} --out NEW.xlsx`, and copy your changes to that file.",
        )
    if faults := [*edits.faults, *wanted.faults]:
        more = [f"And {len(faults) - MOST_FAULTS} more."] * (len(faults) > MOST_FAULTS)
        lines = "\n  ".join([*faults[:MOST_FAULTS], *more])
        raise FileError(path, f"nothing was recorded. Fix these, and try again:\n  {lines}")
    new = [mark for mark in wanted.marks.values() if not exported.has(mark)]
    marks.record(store, run, wanted.markings(new))
    known = len(wanted.marks) - len(new)
    repeats = [f"The run already had {known} of its marks."] if known else []
    return Recorded(new, [*edits.notes, *repeats])


def _check_is_of(result: Result, book: Book, path: Path) -> None:
    if book.identity == identity(result):
        return
    run = book.identity.partition(" ")[0]
    if run != result.run:
        raise FileError(path, f"it is the workbook of run {run}, not of run {result.run}.")
    raise FileError(
        path,
        f"it is the workbook of another run {run}: one in another ledger, or one that has been "
        "deleted. Name its ledger with --ledger.",
    )


class _Wanted:
    """The marks that the workbook asks for, each checked against its column's type."""

    def __init__(self, run: str, state: State, store: Store) -> None:
        self._blobs = marks.Blobs(store)
        self._cells = marks.CellFinder(run, state, self._blobs, "")
        self._edits: dict[Place, Edit] = {}
        self.marks: dict[Place, Mark] = {}
        self.faults: list[str] = []

    def add(self, edit: Edit) -> None:
        errors = []
        for value in edit.readings:
            marking = Marking(edit.item, edit.field or None, edit.verdict, value, edit.reason)
            try:
                events = [*self._cells.marks(marking)]
            except UsageError as error:
                errors.append(error)
                continue
            for event in events:
                self._add(edit, self._as_mark(event))
            return
        self.faults.append(f"{edit.where}: {errors[0]}")

    def markings(self, new: Sequence[Mark]) -> Iterator[Marking]:
        """A row is sent back as a whole, since only one of its cells need change. What is said
        of its single cells comes after that."""
        edits = (self._edits[mark.item, mark.field] for mark in new)
        rows = {one.item: one for one in edits if one.is_for_row and one.verdict == "wrong"}
        yield from (Marking(item, None, "wrong", reason=one.reason) for item, one in rows.items())
        places = {(mark.item, mark.field) for mark in new}
        for place, mark in self.marks.items():
            if (place in places or mark.item in rows) and self._edits[place] != rows.get(mark.item):
                yield Marking(mark.item, mark.field, mark.verdict, mark.value, mark.reason or "")

    def _as_mark(self, event: Marked) -> Mark:
        value, was = map(self._blobs.load, (event.value, event.was))
        return Mark(
            item=event.item,
            field=event.field,
            verdict=event.verdict,
            value=value,
            was=was,
            reason=event.reason or None,
            by=event.by,
            at=0.0,
        )

    def _add(self, edit: Edit, mark: Mark) -> None:
        place = mark.item, mark.field
        if (other := self.marks.get(place)) is None:
            self.marks[place], self._edits[place] = mark, edit
            return
        first = self._edits[place]
        if edit.is_for_row and not first.is_for_row:
            return
        if first.verdict == "value" != edit.verdict:
            return  # a verdict on the value that is replaced
        if edit.verdict == "value" != first.verdict:
            self.marks[place], self._edits[place] = mark, edit
        elif (other.verdict, other.value) != (mark.verdict, mark.value):
            self.faults.append(f"{edit.where}: it contradicts {first.where}. Make them agree.")


class _Exported:
    """The result as the workbook showed it.

    A cell that has changed since makes the workbook stale, unless this very workbook changed it.
    To tell, we take the value from before its marks, and see what the reviewer did with that.
    """

    def __init__(self, result: Result, book: Book) -> None:
        self._book = book
        self._now: dict[Place, Cell] = {}
        self._marks: dict[Place, list[Mark]] = {}
        for mark in result.marks:
            self._marks.setdefault((mark.item, mark.field), []).append(mark)
        self._changed: dict[Place, bool] = {}
        """For each cell that has changed: do we know what it was?"""
        self.items = [*map(self._item, result.items)]
        answer = Cell(value=summary.own_answer(result), status="accepted")
        before = self._cell((ANSWER, RESULT), answer, book.fingerprints.get(key_of(""), set()))
        self.answer = (before or answer).value

    def stale(self, wanted: Mapping[Place, Mark]) -> Iterator[str]:
        for (item, field), is_known in self._changed.items():
            mark = wanted.get((item, field))
            if not (is_known and mark and self.has(mark)):
                yield item if field == RESULT else f"{item} ({field})"

    def has(self, mark: Mark) -> bool:
        """Is the run already as this mark would leave it?"""
        place = mark.item, mark.field
        cell, last = self._now.get(place), self._marks.get(place, [None])[-1]
        if cell is None:
            return False
        if mark.verdict == "wrong":
            return bool(last and last.reason == mark.reason and cell.status == "open")
        if mark.verdict == "right":
            if not (last and cell.support == "person"):
                return False
            return place not in self._changed or last.value == last.was
        is_same = cell.value == mark.value or (is_empty(cell.value) and is_empty(mark.value))
        return cell.status == "accepted" and is_same

    def _item(self, item: ItemResult) -> ItemResult:
        known = self._book.fingerprints.get(key_of(item.id), set())
        if len(known) > len(item.cells):
            self._changed[item.id, RESULT] = False
        before = {name: self._cell((item.id, name), one, known) for name, one in item.cells.items()}
        if all(cell is item.cells[name] for name, cell in before.items()):
            return item
        cells = {name: cell for name, cell in before.items() if cell}
        # A table takes such a row from its cells.
        return replace(item, status="missing", result=None, cells=cells)

    def _cell(self, place: Place, cell: Cell, known: set[str]) -> Cell | None:
        """None if its row had no cells."""
        name, self._now[place] = place[1], cell
        if fingerprint(name, cell.value, cell.status) in known:
            return cell
        if not known:
            if cell.status == "accepted" or cell.value is not None:
                self._changed[place] = True
            return None
        self._changed[place] = False
        for mark in self._marks.get(place, ()):
            for before in (
                Cell(value=mark.was, status="open"),
                replace(cell, value=mark.was, status="accepted", support="person"),
            ):
                if fingerprint(name, before.value, before.status) in known:
                    self._changed[place] = True
                    return before
        return cell
