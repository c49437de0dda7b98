"""A retry goes on from the worker's own reply, and asks only for the cells that failed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from msgspec import structs

from signoff.config.result_type import schema_of
from signoff.core.cells import RESULT, Assessment, Cell, wording
from signoff.core.chat import Message, user
from signoff.core.contract import as_text
from signoff.core.errors import listed
from signoff.core.schemas import Schema, with_fields
from signoff.core.stored import Citation, StoredReport
from signoff.runtime.frame import Assignment

PASSAGES = "passages."
"""The prefix of the steps of a retry that is shown only passages."""

_OF_THE_WHOLE = ("check_failed", "not_confirmed", "judge_rejected", "reviewer_rejected")
"""These rejections name no cell, so the fault may be in one that was carried over."""


@dataclass(frozen=True, slots=True)
class Retry:
    rejected: StoredReport
    kept: dict[str, Cell] = field(default_factory=dict)
    """Its accepted cells, and those on which parts disagree, which a retry would not settle."""
    faults: dict[str, str] = field(default_factory=dict)
    """Why each of the others is open."""
    good_entries: dict[str, Cell] = field(default_factory=dict)
    """What passed of each list that is open."""
    carried: frozenset[str] = frozenset()
    """The kept cells that came from a reused run, and so were in no reply."""
    has_replied: bool = True
    first_schema: Schema | None = None
    """What the first attempt was asked for, if that is more than the open fields."""

    @classmethod
    def of(cls, assignment: Assignment) -> Self | None:
        """None if there is no earlier reply to go on from."""
        retry = cls._of(assignment)
        if not (retry and retry.kept and assignment.result):
            return retry
        schema = schema_of(assignment.result)
        asked = {x: one for x, one in schema["properties"].items() if x not in retry.carried}
        return replace(retry, first_schema=with_fields(schema, asked) if retry.carried else schema)

    @classmethod
    def _of(cls, assignment: Assignment) -> Self | None:
        journal, task = assignment.frame.journal, assignment.frame.state.tasks[assignment.task.task]
        if not task.assessment:
            was_rejected = task.verdicts and task.verdicts[-1].feedback
            report = journal.report(task.report) if was_rejected and task.report else None
            is_usable = report and report.status == "complete" and not report.handoff
            return cls(report) if report and is_usable else None
        found = journal.assessment(task.assessment)
        retry = cls._from(found, journal.report(found.report))
        if task.assessment == task.carried:
            is_doubted = any(one.code in _OF_THE_WHOLE for one in task.verdicts)
            if is_doubted or len(retry.kept) == len(found.cells) * found.has_fields:
                return None
            return replace(retry, carried=frozenset(retry.kept), has_replied=False)
        given = journal.assessment(task.carried).cells if task.carried else {}
        return replace(
            retry, carried=frozenset(x for x in retry.kept if x in given and given[x].support)
        )

    @classmethod
    def _from(cls, found: Assessment, report: StoredReport) -> Self:
        retry = cls(report)
        for name, cell in found.as_cells(report.result).items():
            ruling = found.cells[name]
            if ruling.good_entries:
                entries = [cell.value[index] for index in ruling.good_entries]
                retry.good_entries[name] = replace(cell, value=entries)
            if found.has_fields and (
                cell.support or (name in report.rivals and ruling.code == "parts_disagree")
            ):
                retry.kept[name] = cell
            elif found.has_fields and cell.note:
                retry.faults[name] = cell.note
        return retry

    def narrowed(self, assignment: Assignment) -> Assignment:
        """The assignment, with a result type that has only the open fields."""
        if not (self.kept and assignment.result):
            return assignment
        schema = schema_of(assignment.result)
        return structs.replace(
            assignment, result=with_fields(schema, self.open(schema["properties"]))
        )

    def open(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name not in self.kept}

    def exchange(self, feedback: str, *, same_form: bool, names_sources: bool) -> list[Message]:
        """The rejected reply, and what to do about it."""
        if not self.has_replied:
            return []
        report = self._as_replied()
        # The feedback may be on a later attempt, which gave no report.
        feedback += "".join(
            f"\n{x}: {why}" for x, why in self.faults.items() if why not in feedback
        )
        evidence = [
            {
                "field": one.field,
                "source": one.source if names_sources else None,
                "quote": one.quote,
            }
            for one in report.evidence
        ]
        said = {
            "result": report.result,
            "evidence": [{key: text for key, text in one.items() if text} for one in evidence],
            "nothing_found": report.nothing_found,
        }
        notes = [{"field": name, "note": note} for name, note in report.notes.items()]
        said |= {
            key: some for key, some in (("notes", notes), ("formulas", report.formulas)) if some
        }
        again = feedback_for(feedback, self, same_form=same_form)
        return [Message(role="assistant", text=as_text(said)), user(again)]

    def _as_replied(self) -> StoredReport:
        report, carried = self.rejected, self.carried
        if not carried:
            return report
        return structs.replace(
            report,
            result={name: one for name, one in report.result.items() if name not in carried},
            evidence=[one for one in report.evidence if one.field not in carried],
            notes={name: note for name, note in report.notes.items() if name not in carried},
        )

    def completed(self, report: StoredReport) -> StoredReport:
        """A report on the open cells, with all that had passed put back."""
        if report.status != "complete":
            return report
        if self.kept:
            report = self._with_kept(report)
        for name, cell in self.good_entries.items():
            report = _with_entries(
                report, name if isinstance(self.rejected.result, dict) else None, cell
            )
        return report

    def _with_kept(self, report: StoredReport) -> StoredReport:
        earlier, kept = self.rejected, self.kept
        now = report.result if isinstance(report.result, dict) else {}
        values = {name: cell.value for name, cell in kept.items()}
        return structs.replace(
            report,
            result=dict.fromkeys(earlier.result or kept) | now | values,
            nothing_found=False,
            evidence=[*citations(kept), *(one for one in report.evidence if one.field not in kept)],
            unresolved=[*dict.fromkeys([*earlier.unresolved, *report.unresolved])],
            notes=report.notes
            | {name: earlier.notes[name] for name in kept.keys() & earlier.notes},
            rivals=report.rivals
            | {name: earlier.rivals[name] for name in kept.keys() & earlier.rivals},
            formulas=[*dict.fromkeys([*earlier.formulas, *report.formulas])],
            by_passage=report.by_passage or earlier.by_passage,
        )


def feedback_for(feedback: str, retry: Retry | None, *, same_form: bool) -> str:
    """What follows a rejected reply."""
    rest = "Reply again, in full."
    if retry and retry.kept:
        how = "give no quote for them, and null where you can" if same_form else "leave them out"
        rest = f"These fields are settled, so {how}: {listed(retry.kept, 200)}."
    return f"Feedback on that reply: {feedback}\n{rest}"


def _with_entries(report: StoredReport, name: str | None, good: Cell) -> StoredReport:
    """Asked to fix one entry, a model may give that entry alone."""
    now = ((report.result or {}).get(name) if name else report.result) or []
    given = {*map(wording, now)} if isinstance(now, list) else None
    if given is None or not (lost := [one for one in good.value if wording(one) not in given]):
        return report
    quotes = (structs.replace(one, field=name) for one in citations({RESULT: good}))
    return structs.replace(
        report,
        result=(report.result or {}) | {name: [*lost, *now]} if name else [*lost, *now],
        nothing_found=False,
        evidence=[*dict.fromkeys([*quotes, *report.evidence])],
    )


def citations(cells: Mapping[str, Cell]) -> list[Citation]:
    """The quotes with which a report would get these cells accepted again."""
    return [
        Citation(
            source=one.source,
            quote=one.quote,
            field=name,
            where=one.where,
            within=(one.spans[0][0], one.spans[-1][1]) if one.spans else None,
        )
        for name, cell in cells.items()
        for one in (cell.evidence if cell.support != "searched" else ())
    ]
