"""What a follow-up's answer rests on: the cells and pages of the earlier run that it read.

Each call of a table tool is recorded with a `Trace`. So citations and coverage come from what code
saw it read, and never from what a model says.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import Field

from signoff.core import quotes
from signoff.core.contract import Artifact, Evidence, Record, as_text
from signoff.core.records import Task
from signoff.core.rows import evidence_of
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.table import Table, parse_table

_CELL = re.compile(r"(?:\[|[,;] *)cell:((?:(?!cell:)[^\n])+?)#([^\[\]\n#]+?)(?=\]|[,;] *cell:)")


class Trace(Record):
    """What one call read: cells for a query, or else parts of one document."""

    sql: str | None = None
    items: int = 0
    """How many items the query went through, without those that were left out."""
    left_out: list[str] = Field(default_factory=list)
    summary: str = ""
    cells: list[tuple[str, str]] = Field(default_factory=list)
    """The item and column of the first few filled cells."""
    document: str | None = None
    spans: list[tuple[int, int]] = Field(default_factory=list)

    @property
    def where(self) -> str:
        return self.document or "the earlier run's table"


class Covers(Record):
    """How much of the earlier run's table is behind an answer."""

    query: str | None
    """Its id among the citations. None if the answer rests on no query."""
    items: int | None
    """How many items the query went through."""
    total: int
    left_out: list[str]
    """The items that lack an accepted cell that was needed."""
    text: str


def shown_inputs(state: State, inputs: Sequence[Artifact], items: Sequence[str]) -> list[Artifact]:
    """The inputs of a model's task on these items, without those that it has to query."""
    if not (earlier := state.started.earlier):
        return [*inputs]
    prefix, shown, own = f"{state.started.follows}:", set(earlier.shown), set(items)
    return [
        one
        for one in inputs
        if not one.id.startswith(prefix) or one.id in shown or own.issuperset(one.items)
    ]


def table_of(state: State, values: Values) -> Table | None:
    earlier = state.started.earlier
    return parse_table(values.data(earlier.table)) if earlier else None


def trace_of(state: State, values: Values, call: str) -> Trace | None:
    step = state.steps.get(call)
    if not (state.started.earlier and step and step.started.kind == "tool" and step.finished):
        return None
    trace = values.load(step.finished.value).get("trace")
    return Trace.model_validate(trace) if trace else None


def cited_cells(answer: Any, table: Table) -> dict[str, list[Evidence] | None]:
    """The evidence for each [cell:ITEM#COLUMN] in an answer. None if it is no accepted cell."""
    cited = _CELL.findall(as_text(answer))
    rows = {row.item: row.cells for row in table.rows} if cited else {}
    cells = ((item, name, rows.get(item, {}).get(name)) for item, name in cited)
    return {
        f"cell:{item}#{name}": cell.evidence(item, name) if cell else None
        for item, name, cell in cells
    }


def table_citations(answer: Any, state: State, values: Values) -> dict[str, list[Evidence]]:
    """The queries and pages that the accepted work rests on, and the cells that it names."""
    if not (table := table_of(state, values)):
        return {}
    found = {
        name: [*(_of_query(call, table) if call.trace.sql else _of_pages(call, state, values))]
        for name, call in _calls(state, values).items()
    }
    return found | {name: one for name, one in cited_cells(answer, table).items() if one}


def covers(state: State, values: Values) -> list[Covers]:
    if not (table := table_of(state, values)) or not any(_work(state)):
        return []
    total, traces = len(table.rows), ((n, one.trace) for n, one in _calls(state, values).items())
    queries = [
        Covers(query=name, items=one.items, total=total, left_out=one.left_out, text=one.summary)
        for name, one in traces
        if one.sql
    ]
    if queries or state.scope:
        return queries
    lacking = [row.item for row in table.rows if row.status != "accepted"]
    text = (
        f"Run {table.run} has accepted results for {total - len(lacking):,} of its {total:,} "
        "items. The answer rests on no query of them."
    )
    return [Covers(query=None, items=None, total=total, left_out=lacking, text=text)]


class _Call(NamedTuple):
    trace: Trace
    quotes: list[Evidence]


def _work(state: State) -> Iterator[Task]:
    for task in state.tasks.values():
        if task.accepted and not any(
            one.replaced_by or one.opened.purpose == "advice" for one in task.lineage()
        ):
            yield task


def _calls(state: State, values: Values) -> dict[str, _Call]:
    """By the short ids that a model knows them by, if those are unique."""
    calls = {
        name: call
        for task in _work(state)
        if not task.opened.team
        for name, call in _calls_of(task, state, values).items()
    }
    short = {name.rpartition("/")[2]: call for name, call in calls.items()}
    return short if len(short) == len(calls) else calls


def _calls_of(task: Task, state: State, values: Values) -> dict[str, _Call]:
    """Those that it quotes or names. Prose may use any query's figures, so failing those, all."""
    made = [step.started.step for frame in task.frames for step in state.calls.get(frame, ())]
    evidence = evidence_of(task, values) if state.calls else []
    calls = {
        name: _Call(trace, [one for one in evidence if one.source == name])
        for name in dict.fromkeys([*made, *(one.source for one in evidence)])
        if (trace := trace_of(state, values, name))
    }
    text = as_text(values.report(task.report).result) if calls and task.report else ""
    named = {f"{one}/{key}" for key in re.findall(r"\bcall-\d+", text) for one in task.frames}
    used = {name: call for name, call in calls.items() if call.quotes or name in named}
    if any(call.trace.sql for call in used.values()):
        return used
    return {name: call for name, call in calls.items() if call.trace.sql or name in used}


def _of_query(call: _Call, table: Table) -> Iterator[Evidence]:
    source, rows = f"the table of run {table.run}", {row.item: row for row in table.rows}
    yield Evidence(source=source, quote=call.trace.sql or "", where="query")
    yield from (Evidence(source=source, quote=one.quote, where="result") for one in call.quotes)
    cited = (rows[item].cells[name].evidence(item, name)[0] for item, name in call.trace.cells)
    yield from {(one.source, one.where, one.quote): one for one in cited}.values()


def _of_pages(call: _Call, state: State, values: Values) -> Iterator[Evidence]:
    """Each quote, at its place in the document."""
    name, spans, earlier = call.trace.document, call.trace.spans, state.started.earlier
    assert name and earlier, "a call that is no query has read a document"
    item = values.item(name, earlier.documents[name])
    aligner = quotes.Aligner(item.text, item.regions)
    for one in call.quotes:
        seen = [
            m for m in aligner.find(one.quote) if any(a < m.end and m.start < b for a, b in spans)
        ]
        where = quotes.place(item, seen[0].start, seen[0].end) if seen else None
        yield replace(one, source=name, where=where, spans=tuple([(m.start, m.end) for m in seen]))
