"""A retry goes on from the worker's own reply, and asks only for the cells that failed."""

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


@dataclass(frozen=True, slots=True)
class Retry:
    rejected: StoredReport
    kept: dict[str, Cell]
    """Its accepted cells."""
    faults: dict[str, str]
    """Why each of the others is open."""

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
            return cls(report, kept, faults)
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
        report = self.rejected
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

    def completed(self, report: StoredReport) -> StoredReport:
        """A report on the open cells, with the accepted ones put back."""
        if not self.kept or report.status != "complete":
            return report
        earlier = self.rejected.result or dict.fromkeys(self.kept)
        now = report.result if isinstance(report.result, dict) else {}
        result = (
            dict.fromkeys(earlier) | now | {name: cell.value for name, cell in self.kept.items()}
        )
        evidence = [
            Citation(
                source=one.source,
                quote=one.quote,
                field=name,
                where=one.where,
                within=_extent(one.spans),
            )
            for name, cell in self.kept.items()
            for one in (cell.evidence if cell.support != "searched" else ())
        ]
        notes = {name: note for name, note in self.rejected.notes.items() if name in self.kept}
        return structs.replace(
            report,
            result=result,
            nothing_found=False,
            evidence=[*evidence, *(one for one in report.evidence if one.field not in self.kept)],
            unresolved=[*dict.fromkeys([*self.rejected.unresolved, *report.unresolved])],
            notes=report.notes | notes,
            formulas=[*dict.fromkeys([*self.rejected.formulas, *report.formulas])],
        )


def _extent(spans: tuple[tuple[int, int], ...]) -> tuple[int, int] | None:
    return (spans[0][0], spans[-1][1]) if spans else None
