"""Applying people's marks to a task: its corrected report, and whether it must be redone.

The worker's own report stays in the ledger, as the outcome of its attempt.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from msgspec import Raw, json, structs

from signoff.core.cells import RESULT, UNCHECKED, Assessment, Cell, Ruling, is_empty
from signoff.core.contract import as_text
from signoff.core.errors import clip
from signoff.core.events import Hash, Marked, MarksApplied, Verdict
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.stored import StoredReport, Values
from signoff.core.tasks import TaskState

Put = Callable[[Any], Hash]


def due(state: State) -> list[str]:
    """The subjects whose marks can be applied now. A task that is at work must end first."""
    tasks = ((name, state.tasks.get(name)) for name in state.marks.waiting())
    return [name for name, task in tasks if not task or task.ended or task.awaits_redo]


def applied(state: State, subject: str, values: Values, put: Put) -> MarksApplied:
    count, task = len(state.marks.by_subject[subject]), state.tasks.get(subject)
    if task is None or task.replaced_by:
        return MarksApplied(subject=subject, marks=count)
    marks = state.marks.unapplied(subject)
    before = _assessment(task, marks[0], values)
    report = values.report(before.report) if before.report else StoredReport()
    rulings, result = dict(before.cells), report.result
    if before.has_fields:
        result = dict.fromkeys(rulings) | (result or {})
    for mark in marks:
        old, given = before.value(mark.field, result), values.load(mark.value)
        if mark.verdict != "wrong":
            result = result | {mark.field: given} if before.has_fields else given
        if mark.verdict != "wrong" or given == old:  # or it has been redone since
            rulings[mark.field] = _marked(rulings.get(mark.field, Ruling()), old, mark, values)
    stored = put(_corrected(report, result, rulings).encoded())
    assessment = put(Raw(json.encode(_with_rulings(before, rulings, stored))))
    verdict, next_state = _verdict(task, rulings, has_fields=before.has_fields)
    verdict = replace(verdict, assessment=assessment)
    return MarksApplied(
        subject=subject, marks=count, report=stored, verdict=verdict, state=next_state
    )


def marked_cell(cell: Cell, mark: Marked, values: Values) -> Cell:
    """A cell as it is with the mark on it."""
    quotes = (*range(len(cell.evidence)),)
    before = Ruling(cell.support, None, cell.note or "", quotes, cell.currency)
    value = cell.value if mark.verdict == "wrong" else values.load(mark.value)
    return _marked(before, cell.value, mark, values).as_cell(value, cell.evidence)


def proposed_report(task: Task, values: Values) -> Hash | None:
    """Its latest report, if that has a result."""
    return task.report if task.report and values.report(task.report).status != "failed" else None


def _assessment(task: Task, mark: Marked, values: Values) -> Assessment:
    """An answer has no cells yet, and nor has a task of format 1 or one that failed as a whole."""
    found = values.assessment(task.assessment) if task.assessment else None
    if found and found.cells:
        return found
    report = proposed_report(task, values) or ""
    evidence = values.evidence(report if task.accepted else None, task.assessment)
    ruling = Ruling(note=task.reason if report else "")
    if task.accepted:
        ruling = Ruling.unchecked(evidence, "" if found else UNCHECKED)
    return Assessment(report, evidence, dict.fromkeys(mark.columns, ruling), mark.has_fields)


def _with_rulings(before: Assessment, rulings: Mapping[str, Ruling], report: Hash) -> Assessment:
    """Without the quotes that stood only for a value that a person has replaced."""
    cited, still = (
        {n for one in some.values() for n in one.quotes} for some in (before.cells, rulings)
    )
    kept = [index for index in range(len(before.evidence)) if index in still or index not in cited]
    moved = {old: new for new, old in enumerate(kept)}
    cells = {
        name: structs.replace(one, quotes=tuple(moved[index] for index in one.quotes))
        for name, one in rulings.items()
    }
    return Assessment(report, [before.evidence[index] for index in kept], cells, before.has_fields)


def _marked(old: Ruling, value: Any, mark: Marked, values: Values) -> Ruling:
    """What a mark makes of the ruling on a cell with this value."""
    if mark.verdict == "wrong":
        note = f"A person sent it back: {mark.reason}"
        return Ruling(None, "sent_back", note, old.quotes, old.currency)
    currency = mark.currency or old.currency
    if values.load(mark.value) == value:
        return Ruling("person", None, old.note if old.support else "", old.quotes, currency)
    was = values.load(mark.was)
    in_place = "" if is_empty(was) else f", in place of {clip(as_text(was))}"
    return Ruling("person", note=f"Given by a person{in_place}.", currency=currency)


def _corrected(report: StoredReport, result: Any, rulings: Mapping[str, Ruling]) -> StoredReport:
    """Without the quotes that stood for a value that a person has replaced."""
    replaced = {name for name, one in rulings.items() if one.support == "person" and not one.quotes}
    evidence = [one for one in report.evidence if (one.field or RESULT) not in replaced]
    return structs.replace(
        report,
        status="complete",
        result=result,
        nothing_found=result is None,
        read_whole=True,
        evidence=evidence,
        rivals={
            name: both
            for name, both in report.rivals.items()
            if rulings.get(name, Ruling()).code == "parts_disagree"
        },
    )


def _verdict(
    task: Task, rulings: Mapping[str, Ruling], *, has_fields: bool
) -> tuple[Verdict, TaskState]:
    bad = {name: one for name, one in rulings.items() if not (one.support or one.is_unchecked)}
    if not bad:
        earlier = task.verdicts[-1].checked_by if task.accepted else []
        return Verdict(True, sorted({*earlier, "person"})), "complete"
    back = [
        f"{name}: " * has_fields + one.note for name, one in bad.items() if one.code == "sent_back"
    ]
    if back:
        return Verdict(False, ["person"], "\n".join(back), "sent_back"), "pending"
    return Verdict(False, feedback=f"These are still open: {', '.join(bad)}."), "failed"
