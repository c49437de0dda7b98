"""The tools with which a follow-up's model asks the earlier run's table and opens its documents."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Literal

from msgspec import structs

from signoff.checks.figures import Grounds, claims_in
from signoff.config.input_tools import InputTool, Traced
from signoff.core.errors import UsageError, clip, suggest
from signoff.core.follow_up import Trace, shown_inputs, table_of
from signoff.core.table import Table
from signoff.runtime import tool_calls
from signoff.runtime.frame import Assignment
from signoff.values import stands_in, values_of
from signoff.workers.model.table.database import DETAILS, SqlColumn, sql_columns
from signoff.workers.model.table.documents import Document
from signoff.workers.model.table.queries import Query
from signoff.workers.model.table.sql_text import quoted

RULES = f"""\
An empty cell is NULL: the document does not state it. If a query needs a cell that is not \
accepted, it leaves that item out and says so. A list is JSON, for json_each. Text such as \
'$2,400' needs to_number(text) or to_date(text).
cells(item, field, {", ".join(DETAILS)}) has each cell's status, caveat and evidence.
Have SQL do all filtering, counting and sums. A join repeats items, so filter by a list with \
EXISTS. Check how a text is spelt before you filter on it. \
Quote the rows that you use as evidence. In prose, cite a call as [call-1] and a cell as \
[cell:ITEM#COLUMN], and say what was left out."""
OTHER_WORK = "other_work(item, worker, result) has the results of other stages."

_FIGURES = {"total": "sum", "average": "avg", "lowest": "min", "highest": "max"}
_DATES = {"earliest": "min", "latest": "max"}


def with_table(assignment: Assignment) -> Assignment:
    """In a follow-up, the assignment with tools in place of the earlier run's rows."""
    frame, brief = assignment.frame, assignment.brief
    if not (table := table_of(frame.state, frame.journal)):
        return assignment
    inputs = shown_inputs(frame.state, brief.inputs, assignment.task.items)
    shown = structs.replace(assignment, brief=brief.model_copy(update={"inputs": inputs}))
    if not assignment.may_act:
        return shown
    tools = _TableTools(shown, table)
    if not assignment.member.model.profile.short_forms:
        return tools.add(tools.about, tools.query_table, tools.search_document, tools.read_page)
    has_unseen_rows = len(inputs) < len(brief.inputs) or frame.state.started.follows != table.run
    if has_unseen_rows and table.columns and not brief.items:
        return tools.add("", tools.summary_tool())
    return shown


class _TableTools:
    def __init__(self, assignment: Assignment, table: Table) -> None:
        self._assignment, self._frame, self._table = assignment, assignment.frame, table
        earlier = self._frame.state.started.earlier
        assert earlier, "it is a follow-up"
        self._earlier, self._columns = earlier, sql_columns(table)

    def add(self, about: str, *functions: Callable[..., Traced]) -> Assignment:
        """A worker's own tool keeps its name."""
        own, labels = self._assignment.tools, self._earlier.labels
        taken = {*(tool.name for tool in own), *self._assignment.member.worker.calls}
        tools = [InputTool(python=f, effects="none", labels=labels, about=about) for f in functions]
        added = (tool for tool in tools if tool.name not in taken)
        return structs.replace(self._assignment, tools=[*own, *added])

    def query_table(self, sql: str) -> Traced:
        """Run one SQLite SELECT on the earlier run's table."""
        return _traced(*Query(self._table, self._columns, sql, self._is_known).run())

    def search_document(self, item: str, words: str) -> Traced:
        """Find the passages that best match some words, in one document of the earlier run."""
        return _traced(*self._document(item).search(words))

    def read_page(self, item: str, page: int) -> Traced:
        """Read one page of a document of the earlier run. The first is 1."""
        return _traced(*self._document(item).page(page))

    def summary_tool(self) -> Callable[..., Traced]:
        """A small model cannot write SQL, but it can pick a column."""
        columns = {one.name: one for one in self._columns}

        def summarize_column(column: str) -> Traced:
            """Get the total, average, lowest and highest of a column, or count its values."""
            if needed := next(self._filters(columns[column]), None):
                raise UsageError(f"The task needs a filter on {needed}, so a larger model.")
            return self.query_table(_summary_query(columns[column]))

        summarize_column.__annotations__["column"] = Literal[(*columns,)]
        return summarize_column

    def _filters(self, summarized: SqlColumn) -> Iterator[str]:
        """Signs that the goal is about only some rows, so that a summary of all would be wrong."""
        goal = self._assignment.brief.goal
        yield from (figure.written for figure in claims_in(goal))
        for column in (one for one in self._columns if one is not summarized):
            cells = self._table.cells(column.of.name)
            texts = {v for cell in cells for v in values_of(cell.value) if isinstance(v, str)}
            if any(text.casefold() in goal.casefold() and stands_in(text, goal) for text in texts):
                yield column.name

    @property
    def about(self) -> str:
        """Its size depends on the columns alone."""
        table = self._table
        lines = [
            f"{table.run}. Its results are the SQL table items, with {len(table.rows):,} rows:"
        ]
        lines += ["- item (text): the id of its document", *self._about_columns(), RULES]
        return "\n".join(lines + [OTHER_WORK] * any(row.other_work for row in table.rows))

    def _about_columns(self) -> Iterator[str]:
        for one in self._columns:
            ask = "from the input file" if one.of.is_given else clip(one.of.ask, 300)
            yield f"- {_as_name(one.name)} ({one.kind}): {ask}".removesuffix(": ")
            if one.currency:
                yield f"- {_as_name(one.currency)} (text): group by it when you add up amounts"

    def _document(self, item: str) -> Document:
        documents = self._earlier.documents
        if item in documents:
            return Document(self._frame.journal.item(item, documents[item]))
        if any(row.item == item for row in self._table.rows):
            raise UsageError(f"The earlier run could not read {item}.")
        raise UsageError(f"There is no item {clip(item)!r}. {suggest(item, documents)}")

    def _is_known(self, text: str) -> bool:
        """Are its figures all in the task, or in a result that the model has had?"""
        figures = claims_in(text)
        results = Grounds(self._results()) if figures else self._task
        return bool(figures) and all(self._task.has(one) or results.has(one) for one in figures)

    def _results(self) -> list[str]:
        attempts = self._frame.state.tasks[self._frame.task].frames
        return [text for one in attempts for text in tool_calls.sources(self._frame, one).values()]

    @cached_property
    def _task(self) -> Grounds:
        brief, job = self._assignment.brief, self._assignment.member.worker.job
        given = [*(one.text for one in brief.items), *(one.text for one in brief.inputs)]
        return Grounds([brief.goal, brief.task, job, *brief.notes, *given])


def _traced(text: str, trace: Trace) -> Traced:
    result = Traced(text)
    result.trace = trace.model_dump(exclude_defaults=True)
    return result


def _as_name(name: str) -> str:
    return name if name.isidentifier() else quoted(name)


def _summary_query(column: SqlColumn) -> str:
    name = quoted(column.name)
    if column.kind in ("text", "boolean", "list", "object", "empty"):
        is_list = column.kind == "list"
        value, rows = ("entry.value", f", json_each({name}) entry") if is_list else (name, "")
        counts = f"{value} AS {name}, count(*) AS items FROM items{rows}"
        return f"SELECT {counts} GROUP BY 1 ORDER BY 2 DESC LIMIT 10"
    unit, groups = "", ""
    if column.currency:
        unit, groups = f", {quoted(column.currency)} AS currency", " GROUP BY 3"
    return " UNION ALL ".join(
        f"SELECT '{word}' AS figure, {function}({name}) AS {name}{unit} "
        f"FROM items WHERE {name} IS NOT NULL{groups}"
        for word, function in (_DATES if column.kind == "date" else _FIGURES).items()
    )
