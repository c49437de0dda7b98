"""A receipt's marks and audit: writing them, and drawing the sample again to check them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from signoff.core.audit import progress, report
from signoff.core.audit.progress import Key, Terms
from signoff.core.audit.table import AuditedTable, Listed, Table
from signoff.core.cells import RESULT
from signoff.core.errors import listed
from signoff.core.events import Finding
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.outputs.receipt import format as f


def audit_of(state: State, values: Values) -> f.Audit | None:
    audits = state.audits
    if not ((event := audits.latest) and (found := report.report(audits))):
        return None
    table = Table.from_rows(values.load(event.table))
    return f.Audit(
        **_figures(found),
        **found.model_dump(include={"confidence", "max_wrong", "by", "model", "number", "stale"}),
        empty=f.Figures(**_figures(found.empty)),
        seed=event.seed,
        carried_from=event.carried_from,
        marks_before=audits.draw.since,
        table=[
            f.AuditedCell(item=item, field=name, value=cell.value, marked=cell.is_marked)
            for (item, name), cell in table.cells.items()
        ],
        verdicts=[
            f.Verdict(item=one.item, field=one.field, finding=one.finding, model=one.model)
            for one in audits.given().values()
        ],
        earlier=[
            f.EarlierAudit(**progress.terms_of(one)._asdict(), model=one.model, passed=passed)
            for one, passed in audits.earlier
        ],
    )


def _figures(of: report.Figures | f.Figures) -> dict[str, Any]:
    return of.model_dump(include=set(f.Figures.model_fields))


class AuditCheck:
    """Works the receipt's audit out again, from its seed, its table and the marks."""

    def __init__(self, receipt: f.Receipt, audit: f.Audit) -> None:
        self._receipt, self._audit = receipt, audit
        self._terms = Terms(audit.max_wrong, audit.confidence, audit.number)
        self._table = Table({(x.item, x.field): Listed(x.value, x.marked) for x in audit.table})
        self._by_people = self._verdicts(None) | dict(self._marks())
        self._tallies = self._tally(empty=False), self._tally(empty=True)
        self.found = report.report_of(
            self._terms, self._tallies, audit.model, {}, is_stale=audit.stale
        )

    def _verdicts(self, model: str | None) -> dict[Key, Finding]:
        return {(x.item, x.field): x.finding for x in self._audit.verdicts if x.model == model}

    def _marks(self) -> Iterator[tuple[Key, Finding]]:
        for mark in self._receipt.marks[self._audit.marks_before :]:
            if cell := self._table.cells.get(key := (mark.item, mark.field)):
                is_same = f.canonical(mark.value) == f.canonical(cell.value)
                yield key, progress.finding_of(mark.verdict, is_same_value=is_same)

    def _tally(self, *, empty: bool) -> progress.Tally:
        cells, marked, order = self._table.draw(self._audit.seed, self._terms, empty=empty)
        findings = self._verdicts(self._audit.model) | self._by_people
        return progress.tally(self._terms, cells, marked, {x: findings.get(x) for x in order})

    def problems(self) -> Iterator[str]:
        audit, found = self._audit, self.found
        for part, said, true in (("", audit, found), ("empty.", audit.empty, found.empty)):
            for name, figure in _figures(true).items():
                if (stated := getattr(said, name)) != figure:
                    yield f"It says {part}{name} is {stated}, and its sample makes that {figure}."
        if audit.by != found.by:
            yield f"It says that a {audit.by} checked the cells, and they are a {found.by}'s."
        if any(one.number > audit.number for one in audit.earlier):
            yield "Its number is lower than that of an earlier audit."
        if not audit.carried_from:
            yield from self._without_marks()
        if not (audit.stale or self._covers_the_items()):
            yield "The table that it was drawn from is not the one that the receipt has."

    def _without_marks(self) -> Iterator[str]:
        if self._verdicts(None):
            yield "It has a person's verdicts that are neither marks nor carried over."
        given = people_gave(self._receipt, self._receipt.marks[: self._audit.marks_before])
        unproved = [
            f"{item}'s {name}"
            for (item, name), cell in self._table.cells.items()
            if cell.is_marked and f.canonical(cell.value) not in given[item, name]
        ]
        if unproved:
            yield f"It counts cells as marked before it that were not: {listed(unproved)}."

    def _covers_the_items(self) -> bool:
        accepted, left_open = dict[Key, Listed](), set[Key]()
        for item in (one for one in self._receipt.items if one.status != "waived"):
            for name, value, status, support in _cells(item):
                if status == "accepted":
                    accepted[item.id, name] = Listed(value, support == "person")
                else:
                    left_open.add((item.id, name))
        audited = AuditedTable(self._table, self._by_people, self._tallies)
        return audited.covers(Table(accepted, frozenset(left_open)))

    def holds_it_back(self) -> bool:
        outcomes = [*(one.passed for one in self._audit.earlier), progress.outcome(self._tallies)]
        limit, is_stale = self._receipt.max_wrong, self._audit.stale
        return progress.hold(self._terms, outcomes, limit, is_stale=is_stale) is not None


def _cells(item: f.Line) -> Iterator[tuple[str, Any, str, str | None]]:
    """Work that was accepted in format 1 lists no cells, and has one for each field."""
    yield from ((name, x.value, x.status, x.support) for name, x in item.cells.items())
    if item.status == "accepted" and not item.cells:
        fields = item.result if isinstance(item.result, dict) else {}
        for name, value in (fields or {RESULT: item.result}).items():
            yield name, value, "accepted", None


def people_gave(receipt: f.Receipt, marks: list[f.Mark]) -> dict[Key, set[bytes]]:
    """For each cell, the values that these marks accept.

    Items that share a report share its cells, and the answer may be one of those reports.
    """
    by_report: dict[str | None, list[str]] = defaultdict(list)
    for item in receipt.items:
        by_report[item.settled_by or item.id].append(item.id)
    beside = {item: items for items in by_report.values() for item in items}
    given: dict[Key, set[bytes]] = defaultdict(set)
    for mark in (one for one in marks if one.verdict != "wrong"):
        for name in beside.get(mark.item) or beside:
            given[name, mark.field].add(f.canonical(mark.value))
    return given
