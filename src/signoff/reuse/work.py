"""An earlier task's report and cells, fitted to the ids and columns of the run that reuses them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from msgspec import Raw, json, structs

from signoff.core.cells import RESULT, Assessment, Cell, Ruling, is_empty
from signoff.core.contract import Evidence
from signoff.core.corrections import Put
from signoff.core.events import Hash
from signoff.core.records import Task
from signoff.core.stored import StoredReport, Values
from signoff.core.tasks import ROOT
from signoff.workers.model.retry import citations


class Work(NamedTuple):
    report: StoredReport
    assessment: Assessment | None = None
    """Format 1 has none. It names its report by an old hash, until it is `stored`."""

    @property
    def cells(self) -> dict[str, Cell]:
        """An answer is one cell, though the verifier gives it none."""
        found = self.assessment.as_cells(self.report.result) if self.assessment else {}
        return found or {RESULT: Cell(value=self.report.result, status="accepted")}

    @property
    def is_unchecked(self) -> bool:
        """Has it a value that was accepted with no support of its own, as in format 1?"""
        return any(one.status == "accepted" and not one.support for one in self.cells.values())

    def stored(self, put: Put) -> tuple[Hash, Hash | None]:
        report = put(self.report.encoded())
        found = self.assessment and structs.replace(self.assessment, report=report)
        return report, put(Raw(json.encode(found))) if found else None


def work_of(task: Task, values: Values) -> Work:
    if not task.assessment:
        assert task.report, "accepted work has a report"
        return Work(values.report(task.report))
    assessment = values.assessment(task.assessment)
    return Work(values.report(assessment.report), assessment)


def with_new_ids(work: Work, ids: Mapping[str, str]) -> Work | None:
    """The work, citing its items and inputs by their new ids. None if it may mention an old id."""
    if not (moved := {old: new for old, new in ids.items() if old != new}):
        return work
    report, assessment = work
    text = without_ids(report)
    # Any task's id may have moved with its inputs.
    names = (f"{ROOT}/" if x.startswith(f"{ROOT}/") else rf"{re.escape(x)}(?!\d)" for x in moved)
    if any(re.search(name, text) for name in names):
        return None
    report = structs.replace(
        report,
        evidence=[structs.replace(x, source=ids.get(x.source, x.source)) for x in report.evidence],
        covered=report.covered and [ids.get(name, name) for name in report.covered],
        parts={ids.get(name, name): count for name, count in report.parts.items()},
    )
    if assessment:
        evidence = [replace(x, source=ids.get(x.source, x.source)) for x in assessment.evidence]
        assessment = structs.replace(assessment, evidence=evidence)
    return Work(report, assessment)


def without_ids(report: StoredReport) -> str:
    """The report as JSON, without the fields that name its sources."""
    return bytes(structs.replace(report, evidence=[], covered=None, parts={}).encoded()).decode()


def renamed(cells: Mapping[str, Cell], names: Mapping[str, str]) -> dict[str, Cell]:
    """The cells that `names` has, under their new names."""
    return {
        new: replace(cell, evidence=[replace(x, field=x.field and new) for x in cell.evidence])
        for old, new in names.items()
        if (cell := cells.get(old))
    }


def of_cells(cells: Mapping[str, Cell], earlier: StoredReport, *, has_fields: bool) -> Work:
    """Work with exactly these cells. `earlier` gives what is not about any one cell."""
    values = {name: cell.value for name, cell in cells.items()}
    result = values if has_fields else values[RESULT]
    is_nothing = result is None or (earlier.nothing_found and all(map(is_empty, values.values())))
    report = structs.replace(
        earlier,
        result=None if is_nothing else result,
        nothing_found=is_nothing,
        evidence=citations(cells),
        notes={name: cell.note for name, cell in cells.items() if cell.support and cell.note},
        rivals={},
        doubts={},
    )
    # Two equal quotes may stand in different places.
    evidence: dict[tuple[Evidence, object], int] = {}
    rulings = {
        name: Ruling(
            support=cell.support,
            note=cell.note or "",
            quotes=(*(evidence.setdefault((x, x.spans), len(evidence)) for x in cell.evidence),),
            currency=cell.currency,
        )
        for name, cell in cells.items()
    }
    return Work(report, Assessment("", [one for one, _ in evidence], rulings, has_fields))
