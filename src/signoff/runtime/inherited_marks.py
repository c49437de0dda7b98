"""The marks that a fork inherits: those that people made in the original after the fork's point.

The fork may not have their cells yet, and may never give those values. So the marks wait in its
`RunForked`, and one is recorded when a cell has a value that a person sent back or corrected.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import structs

from signoff.core.cells import RESULT
from signoff.core.encoding import storable
from signoff.core.events import Marked
from signoff.core.marks import ANSWER
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.tasks import ROOT
from signoff.store.journal import Journal
from signoff.values import alike


def left_behind(original: State, fork: State) -> list[Marked]:
    """The original's later marks, after any that it inherited itself."""
    later = original.marks.entered[len(fork.marks.entered) :]
    own = [structs.replace(mark, made_at=at) for mark, at in later]
    return [*dict.fromkeys([*(original.forks[-1].marks if original.forks else ()), *own])]


def record_due(journal: Journal) -> None:
    """Record those that a cell now calls for."""
    forks, by_item = journal.state.forks, defaultdict(list)
    for mark in forks[-1].marks if forks else ():
        by_item[mark.item].append(mark)
    if by_item:
        review = _Review(journal)
        for mark in [one for marks in by_item.values() for one in review.of_item(marks)]:
            journal.record(mark)


class _Review:
    def __init__(self, journal: Journal) -> None:
        self._state, self._journal = (state := journal.state), journal
        work = [one for one in state.tasks.values() if one.opened.purpose == "work"]
        self._last = {x: one for one in work if _is_live(one) for x in one.opened.items}
        """For each item, the last worker's task on it. A new plan gives tasks other ids."""
        self._own = {(one.item, one.field): (one, at) for one, at in state.marks.entered}

    def of_item(self, marks: Sequence[Marked]) -> Iterator[Marked]:
        for task, cells in self._results(marks):
            fitting = [one for at, one in enumerate(marks) if self._fits_its_row(marks, at, cells)]
            found = [
                structs.replace(mark, task=task.id if task else None)
                for name, value in cells.items()
                if (mark := self._on(value, [one for one in fitting if one.field == name]))
            ]
            if found:
                yield from found
                return

    def _results(self, marks: Sequence[Marked]) -> Iterator[tuple[Task | None, dict[str, Any]]]:
        """The accepted values that the marks on one item may be about, with their task."""
        state, item = self._state, marks[0].item
        tasks = [self._last.get(item), *(state.tasks.get(one.task or "") for one in marks)]
        if item == ANSWER:
            tasks += reversed(state.children.get(ROOT, ()))
            tasks = [one for one in tasks if one and one.report and self._wrote_answer(one)]
        for task in {one.id: one for one in tasks if one and one.ended}.values():
            is_about_it = item in task.opened.items or item not in state.started.items
            if is_about_it and not task.replaced_by:
                yield task, self._accepted(task)
        if item == ANSWER and not tasks and (answer := state.proposals[ROOT].answer):
            yield None, {RESULT: self._journal.load(answer)}

    def _wrote_answer(self, task: Task) -> bool:
        answer, values = self._state.proposals[ROOT].answer, self._journal
        return bool(answer) and values.report(task.report or "").result == values.load(answer or "")

    def _accepted(self, task: Task) -> dict[str, Any]:
        found = self._journal.assessment(task.assessment) if task.assessment else None
        if found and found.cells:
            cells = found.as_cells(self._journal.report(found.report).result)
            return {name: one.value for name, one in cells.items() if one.status == "accepted"}
        if not (task.accepted and task.report):
            return {}
        result = self._journal.report(task.report).result
        return {RESULT: result} | (result if isinstance(result, dict) else {})

    def _fits_its_row(self, marks: Sequence[Marked], at: int, cells: Mapping[str, Any]) -> bool:
        """A row that was sent back whole is wrong only if no cell of it differs. Its marks stand
        together, in the order of its columns."""
        if not ((mark := marks[at]).is_for_row and mark.verdict == "wrong"):
            return True
        row = marks[max(0, at - mark.columns.index(mark.field)) :][: len(mark.columns)]
        return all(one.field in cells and self._is_of(one, cells[one.field]) for one in row)

    def _on(self, value: Any, marks: Sequence[Marked]) -> Marked | None:
        """The mark for a cell with this value, from the history of that cell's marks."""
        said = next((one for one in reversed(marks) if self._is_of(one, value)), None)
        if said is None or self._is_overtaken(said, value):
            return None
        if said.verdict != "wrong" and alike(self._journal.load(said.value), value):
            return None
        latest, was = marks[-1], self._journal.put(storable(value))
        if latest.verdict != "wrong":
            return structs.replace(latest, verdict="value", was=was, was_open=False)
        refusal = said if said.verdict == "wrong" else latest
        return structs.replace(refusal, value=was, was=was, was_open=False)

    def _is_of(self, mark: Marked, value: Any) -> bool:
        return any(alike(self._journal.load(one), value) for one in (mark.was, mark.value))

    def _is_overtaken(self, said: Marked, value: Any) -> bool:
        """Has the fork a mark of its own on that value, which is no older?"""
        own, at = self._own.get((said.item, said.field), (None, 0.0))
        return bool(own and at >= (said.made_at or 0) and self._is_of(own, value))


def _is_live(task: Task) -> bool:
    return not (task.opened.team or task.replaced_by)
