"""The rows of a result: one for each item, with its cells and evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

from pydantic import Field

from signoff.core import closure, quotes
from signoff.core.cells import RESULT, Cell, Ruling, is_empty
from signoff.core.contract import Checker, Evidence, UnreadPart, as_text, describe_unread
from signoff.core.corrections import marked_cell
from signoff.core.errors import listed
from signoff.core.failures import Code
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.stored import StoredReport, Values
from signoff.core.tasks import ROOT

CACHED_REPORTS = 256


# Not frozen, because a frozen dataclass is several times slower to construct.
@dataclass(slots=True, kw_only=True)
class ItemResult:
    id: str
    status: Literal["accepted", "waived", "missing"]
    result: Any = None
    nothing_found: bool = False
    evidence: list[Evidence] = field(default_factory=list)
    checked_by: list[Checker] = field(default_factory=list)
    attempts: int = 0
    parts: int = 0
    """How many parts the accepted work read it in: 1 if it read it whole."""
    reason: str | None = None
    cells: dict[str, Cell] = field(default_factory=dict)
    """An item that is missing or waived keeps its accepted cells."""
    caveats: list[str] = field(default_factory=list)
    """What its worker left unresolved, and what of it was not read."""
    by_passage: bool = False
    """The model was shown passages of it, and did not read it whole."""
    rejected_before: Annotated[dict[str, Code], Field(exclude=True)] = field(
        default_factory=dict, repr=False, compare=False
    )
    """Internal, for the order of review: why an earlier attempt's cell was first rejected."""

    @property
    def text(self) -> str:
        return "(nothing found)" if self.nothing_found else as_text(self.result)


def item_results(
    state: State, frame: str, scope: Sequence[str], values: Values
) -> list[ItemResult]:
    """One row for each item of `scope`."""
    rows = Rows(state, frame, scope, values)
    return [rows.row(item) for item in scope]


def evidence_of(task: Task, values: Values) -> list[Evidence]:
    return values.evidence(task.report, task.assessment)


class Rows:
    def __init__(self, state: State, frame: str, scope: Sequence[str], values: Values) -> None:
        self._state, self._frame, self._scope, self._values = state, frame, scope, values
        self._deciding = lru_cache(None)(lambda within: closure.deciding_tasks(state, within))
        # One report may cover many items. Nothing here modifies one, so rows can share it.
        self._report = lru_cache(CACHED_REPORTS)(values.report)
        self._assessment = lru_cache(CACHED_REPORTS)(values.assessment)
        self._rejected = closure.rejected_gaps(state, state.rejected if frame == ROOT else ())

    @cached_property
    def _reasons(self) -> dict[str, str]:
        return {gap.name: gap.reason for gap in closure.gaps(self._state, self._frame, self._scope)}

    def row(self, item: str) -> ItemResult:
        state, task = self._state, self._deciding(self._frame).get(item)
        row = ItemResult(id=item, status="missing", attempts=task.attempts if task else 0)
        if gap := self._rejected.get(item):
            row.reason = gap.reason
            return row
        if task and task.assessment and task.id not in state.rejected:
            assessment = self._assessment(task.assessment)
            report = self._report(assessment.report)
            row.cells, row.by_passage = assessment.as_cells(report.result), report.by_passage
            row.rejected_before = self._rejected_before(task)
        if state.waivers and (reason := closure.waiver(state, item, task)):
            row.status, row.checked_by, row.reason = "waived", ["person"], reason
        elif task and task.accepted:
            self._accept(row, task)
        else:
            row.reason = self._reasons.get(item)
            if task and task.report and task.state == "partial":
                report = self._report(task.report)
                row.result, row.nothing_found = report.result, report.nothing_found
                row.caveats = [*report.unresolved]
        if item in state.marks.by_item and row.status != "waived":
            self._show_marks(row, task)
        if self._frame == ROOT and (parts := state.started.unread.get(item)):
            self._note_unread(row, parts)
        return row

    def cells_of(self, task: Task) -> dict[str, Cell]:
        """For a task that has no item, and so no row."""
        if not task.assessment:
            return {}
        assessment = self._assessment(task.assessment)
        return assessment.as_cells(self._report(assessment.report).result)

    def _rejected_before(self, task: Task) -> dict[str, Code]:
        found: dict[str, Code] = {}
        for verdict in task.verdicts[-2::-1]:
            cells = self._assessment(verdict.assessment).cells if verdict.assessment else {}
            found |= {name: one.code for name, one in cells.items() if one.code}
        return found

    def _show_marks(self, row: ItemResult, task: Task | None) -> None:
        """A mark shows at once, though it may not be in its task's report yet."""
        marks = self._state.marks
        for name, mark in marks.by_item[row.id].items():
            if mark.task and all(one is not task for one in self._state.lineage(mark.task)):
                if task and any(one.replaced_by for one in self._state.lineage(mark.task)):
                    row.caveats.append(f"{row.id} was redone after a person marked its {name}.")
            elif mark.verdict != "wrong" or mark in marks.unapplied(mark.subject):
                row.cells = {one: Cell(status="open") for one in mark.columns} | row.cells
                row.cells[name] = marked_cell(row.cells[name], mark, self._values)
                self._from_cells(row, is_settled=not task or task.ended, has_fields=mark.has_fields)

    def _from_cells(self, row: ItemResult, *, is_settled: bool, has_fields: bool) -> None:
        values = {name: cell.value for name, cell in row.cells.items()}
        if left := [name for name, cell in row.cells.items() if cell.status == "open"]:
            row.status, row.result, row.checked_by = "missing", None, []
            row.reason = row.reason or row.cells[left[0]].note
        elif is_settled:
            row.status, row.reason = "accepted", None
            row.nothing_found = row.nothing_found and all(map(is_empty, values.values()))
            row.result = None if row.nothing_found else values if has_fields else values[RESULT]
            row.checked_by = sorted({*row.checked_by, "person"})

    def _accept(self, row: ItemResult, task: Task) -> None:
        assert task.report, "accepted work has a report"
        report, items = self._report(task.report), self._state.started.items
        row.status, row.result, row.nothing_found = "accepted", report.result, report.nothing_found
        row.checked_by = [*task.verdicts[-1].checked_by]
        row.caveats = closure.open_points(self._state, task, report.unresolved)
        row.parts = self._parts(row.id, task, report)
        cited = self._traced(task, row.id) if task.opened.inputs else self._evidence(task)
        found = [one for one in cited if one.source == row.id or one.source not in items]
        row.evidence = list(dict.fromkeys(found)) if len(found) > 1 else found
        if row.id in self._state.files and not (task.assessment and row.evidence):
            self._look_in_file(row, places_quotes=not task.assessment)
        if not task.assessment:
            ruling, fields = Ruling.unchecked(row.evidence), isinstance(row.result, dict)
            values = row.result if fields and row.result else {RESULT: row.result}
            row.cells = {name: ruling.as_cell(one, row.evidence) for name, one in values.items()}

    def _evidence(self, task: Task) -> list[Evidence]:
        if task.assessment:
            return self._assessment(task.assessment).evidence
        return evidence_of(task, self._values)

    def _parts(self, item: str, task: Task, report: StoredReport) -> int:
        if task.opened.team and (inner := self._deciding(task.frame).get(item)):
            inside = self._report(inner.report) if inner.report else StoredReport()
            return self._parts(item, inner, inside)
        return report.parts.get(item, 1)

    def _traced(self, task: Task, item: str) -> Iterator[Evidence]:
        """A task's evidence, then that of its inputs, back to a quote from the item itself."""
        seen, trail = {task.id}, [task]
        while trail:
            task = trail.pop()
            yield from (cited := self._evidence(task))
            if any(one.source == item for one in cited):
                return
            for earlier in map(self._state.tasks.get, task.opened.inputs):
                if earlier and earlier.id not in seen and item in earlier.opened.items:
                    seen.add(earlier.id)
                    trail.append(earlier)

    def _look_in_file(self, row: ItemResult, *, places_quotes: bool) -> None:
        """Say if it is empty. Format 1 stored neither a quote's place nor the unread parts."""
        item = self._values.item(row.id, self._state.started.items[row.id])
        if item.unread and row.id not in self._state.started.unread:
            row.caveats.append(not_read_whole(item.id, item.unread))
        if not (item.image or item.text.strip() or item.unread):
            row.reason = "The file is empty."
        elif places_quotes:
            own = [one for one in row.evidence if one.source == item.id]
            found = dict(zip(own, quotes.of_quotes(item, [one.quote for one in own]), strict=True))
            row.evidence = [replace(one, where=found.get(one, one.where)) for one in row.evidence]

    def _note_unread(self, row: ItemResult, parts: list[UnreadPart]) -> None:
        """The row stays open until each part is waived, and so do its empty cells."""
        row.caveats.append(not_read_whole(row.id, parts))
        waived = self._state.waivers
        left = [part for part in parts if closure.part_name(row.id, part) not in waived]
        for cell in row.cells.values():
            if cell.support not in (None, "person") and is_empty(cell.value) and not cell.evidence:
                cell.note = f"Could not read {listed(part.where for part in parts)}."
                cell.note += " It is not stated in the rest."
                cell.status, cell.support = ("open", None) if left else ("accepted", cell.support)
        if left and row.status == "accepted":
            row.status, row.reason = "missing", f"It was not read whole. {describe_unread(left)}"
        elif row.status == "accepted":
            row.checked_by = sorted({*row.checked_by, "person"})


def not_read_whole(item: str, parts: Sequence[UnreadPart]) -> str:
    return f"{item} was not read whole: {describe_unread(parts)}"
