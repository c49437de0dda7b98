"""A retry goes on from the worker's own reply, and asks only for the cells that failed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from msgspec import structs

from signoff.config.result_type import schema_of
from signoff.core.cells import Cell
from signoff.core.chat import Message, user
from signoff.core.contract import as_text
from signoff.core.errors import listed
from signoff.core.schemas import with_fields
from signoff.core.stored import Citation, StoredReport
from signoff.runtime.frame import Assignment

_OF_THE_WHOLE = ("check_failed", "not_confirmed", "judge_rejected", "reviewer_rejected")
"""These rejections name no cell, so the fault may be in one that was carried over."""


@dataclass(frozen=True, slots=True)
class Retry:
    rejected: StoredReport
    kept: dict[str, Cell]
    """Its accepted cells."""
    faults: dict[str, str]
    """Why each of the others is open."""
    carried: frozenset[str] = frozenset()
    """The kept cells that came from a reused run, and so were in no reply."""
    has_replied: bool = True

    @classmethod
    def of(cls, assignment: Assignment) -> Self | None:
        """None if there is no earlier reply to go on from."""
        journal, task = assignment.frame.journal, assignment.frame.state.tasks[assignment.task.task]
        if task.assessment:
            found = journal.assessment(task.assessment)
            report = journal.report(found.report)
            cells = found.as_cells(report.result) if found.has_fields else {}
            kept = {name: cell for name, cell in cells.items() if cell.support}
            faults = {
                name: cell.note for name, cell in cells.items() if cell.note and name not in kept
            }
            if task.assessment == task.carried:
                is_doubted = any(one.code in _OF_THE_WHOLE for one in task.verdicts)
                if is_doubted or len(kept) == len(cells):
                    return None
                return cls(report, kept, faults, frozenset(kept), has_replied=False)
            given = journal.assessment(task.carried).cells if task.carried else {}
            carried = frozenset(name for name in kept if name in given and given[name].support)
            return cls(report, kept, faults, carried)
        if not (task.verdicts and task.verdicts[-1].feedback and task.report):
            return None
        report = journal.report(task.report)
        return cls(report, {}, {}) if report.status == "complete" and not report.handoff else None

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

    def exchange(self, feedback: str) -> list[Message]:
        """The rejected reply, and what to do about it."""
        if not self.has_replied:
            return []
        report = self._as_replied()
        # The feedback may be on a later attempt, which gave no report.
        feedback += "".join(
            f"\n{x}: {why}" for x, why in self.faults.items() if why not in feedback
        )
        evidence = [
            {"source": one.source, "quote": one.quote} | ({"field": one.field} if one.field else {})
            for one in report.evidence
        ]
        said = {
            "result": report.result,
            "evidence": evidence,
            "nothing_found": report.nothing_found,
        }
        notes = [{"field": name, "note": note} for name, note in report.notes.items()]
        said |= {
            key: some for key, some in (("notes", notes), ("formulas", report.formulas)) if some
        }
        rest = f"These fields are accepted, so leave them out: {listed(self.kept, 200)}."
        again = (
            f"Feedback on that reply: {feedback}\n{rest if self.kept else 'Reply again, in full.'}"
        )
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
        """A report on the open cells, with the accepted ones put back."""
        if not self.kept or report.status != "complete":
            return report
        earlier = self.rejected.result or dict.fromkeys(self.kept)
        now = report.result if isinstance(report.result, dict) else {}
        result = (
            dict.fromkeys(earlier) | now | {name: cell.value for name, cell in self.kept.items()}
        )
        evidence = citations(self.kept)
        notes = {name: note for name, note in self.rejected.notes.items() if name in self.kept}
        return structs.replace(
            report,
            result=result,
            nothing_found=False,
            evidence=[*evidence, *(one for one in report.evidence if one.field not in self.kept)],
            unresolved=[*dict.fromkeys([*self.rejected.unresolved, *report.unresolved])],
            notes=report.notes | notes,
            formulas=[*dict.fromkeys([*self.rejected.formulas, *report.formulas])],
            by_passage=report.by_passage or self.rejected.by_passage,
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
