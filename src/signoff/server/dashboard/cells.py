"""One cell in full, with the places in its sources that bear on it; marks on it; and the audit."""

import json
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any, Literal, Self

from pydantic import model_validator

from signoff.api.marks import BLANK, Marking, Target, Targets
from signoff.checks import passages
from signoff.core import quotes
from signoff.core.audit.report import Audit, CellName, report
from signoff.core.cells import RESULT, Cell, Column, Support, field_named, is_empty
from signoff.core.contract import Evidence, Item, as_text
from signoff.core.doubts import doubtful
from signoff.core.encoding import content_hash, encode
from signoff.core.errors import UsageError, clip
from signoff.core.quotes import Aligner, Span
from signoff.core.records import Task
from signoff.core.rows import ItemResult
from signoff.server.dashboard import answers, grid, sources
from signoff.server.dashboard.schemas import AsOf, Schema
from signoff.server.errors import Conflict, NotFound
from signoff.server.run_cache import Fold

MAX_QUOTES = 200
MAX_SPANS = 50
LIKELY_PASSAGES = 3

Verdict = Literal["right", "value", "wrong"]


class CellQuery(grid.View):
    item: str
    field: str


class Quote(Schema):
    kind: Literal["quote", "rejected", "likely"]
    """A `rejected` quote is not in its source, and its span is that of the nearest words. A
    `likely` passage is no quote, but where a search for the question leads."""
    source: str
    text: str
    where: str | None
    spans: list[Span]
    """Each place where it stands in the source's text."""
    has_source: bool
    """The run has the source's text."""


class PastMark(Schema):
    verdict: Verdict
    was: str
    reason: str
    by: str
    at: float


class Editor(Schema):
    """How a value is given."""

    kind: Literal["text", "lines", "json", "choice"]
    text: str
    """The present value."""
    options: list[str]


class CellDetail(Schema):
    item: str
    field: str
    ask: str
    text: str
    """Its value in words. That of an open cell is only what the worker proposed."""
    version: str
    """Changes with its value."""
    standing: grid.Standing
    support: Support | None
    note: str | None
    doubts: list[str]
    about_item: list[str]
    """Why its item is missing or waived, and its caveats."""
    quotes: list[Quote]
    task: str | None
    reused_from: str | None
    """The run whose work was carried over, in whole or in part."""
    shared_with: int
    """How many other items have the same task, and so get the same marks."""
    marks: list[PastMark]
    verdicts: list[Verdict]
    """The marks that it can take."""
    editor: Editor
    place: int | None
    """Of its row in this view."""
    next: CellName | None


class CitationQuery(AsOf):
    id: str


class Citation(Schema):
    quotes: list[Quote]
    """Those from documents come first, then those from the work in between."""
    task: str | None


class NewMark(Schema):
    item: str
    field: str
    verdict: Verdict
    """It is `right`, here is its `value`, or it is `wrong` and goes back to its worker."""
    value: Any = None
    """Text is converted to the column's type, and null empties the cell."""
    reason: str = ""
    version: str | None = None
    """That of the cell as it was shown. If its value has changed since, the mark is refused."""

    @model_validator(mode="after")
    def _has_a_value_only_to_correct(self) -> Self:
        """Or a forgotten value would empty the cell, and a stray one confirm the old value."""
        if (self.verdict == "value") != ("value" in self.model_fields_set):
            raise ValueError("give a `value` with the verdict `value`, and with no other")
        return self


class AuditTerms(Schema):
    max_wrong: float | None = None
    """By default the last audit's, the run's, or 0.05."""
    confidence: float | None = None


class AuditProgress(Schema):
    audit: Audit | None
    required: float | None
    """The run's `max_wrong`, if its sign-off waits for an audit."""
    sample: int
    """The cells that the audit has asked for so far. An error may add more."""
    left: int


def cell(fold: Fold, query: CellQuery) -> CellDetail:
    table, item, field = fold.once(grid.Table), query.item, query.field
    found, target = _find(fold, item, field)
    row, task, listed = table.rows.row(item), table.tasks.get(item), grid.listing(fold, query)
    column = table.questions.column(item, field)
    ask = column.ask or (table.questions.task(item) if field == RESULT else "")
    entry = table.line(item).get(field)
    doubts = [one for one in doubtful([row]) if one.field == field and found.status == "accepted"]
    is_waiting = bool(entry and entry.standing == "waiting")
    is_reused = task and (task.reused or task.carried)
    return CellDetail(
        item=item,
        field=field,
        ask=ask,
        text=grid.as_shown(found),
        version=_version(found),
        standing=entry.standing if entry else "open",
        support=found.support,
        note=found.note,
        doubts=doubts[0].reasons if doubts else [],
        about_item=_about(row, found, is_explained=is_waiting or item in fold.state.started.unread),
        quotes=[*islice(_quotes(fold, row, task, column, found, ask), MAX_QUOTES)],
        task=task.id if task else None,
        reused_from=fold.state.started.reuses if is_reused else None,
        shared_with=len(fold.once(_targets).sharing(item)) - 1,
        marks=[*_marks(fold, item, field)],
        verdicts=[] if fold.is_past or not target else _verdicts(fold, target, field),
        editor=_editor(found.value, column),
        place=listed.place(item),
        next=listed.after((item, field)),
    )


def marking(fold: Fold, mark: NewMark) -> Marking:
    if mark.version not in (None, _version(_find(fold, mark.item, mark.field)[0])):
        raise Conflict(
            f"The value of {mark.field} in {mark.item} has changed since it was shown. "
            "Look at it again."
        )
    return Marking(mark.item, mark.field, mark.verdict, mark.value, mark.reason)


def audit(fold: Fold) -> AuditProgress:
    table, state = fold.once(grid.Table), fold.state
    return AuditProgress(
        audit=report(state.audits),
        required=state.origin.max_wrong,
        sample=len(table.sample),
        left=len(table.to_audit),
    )


def citation(fold: Fold, name: str) -> Citation:
    answer = fold.once(answers.answer)
    if (evidence := (answer.citations | answer.references).get(name)) is None:
        raise NotFound(f"The answer of run {fold.run} does not cite {clip(name, 80)!r}.")
    ordered = sorted(evidence, key=lambda one: one.source in fold.state.artifacts)
    task = name if name in fold.state.tasks else None
    return Citation(quotes=[*_located(fold, ordered[:MAX_QUOTES])], task=task)


def _located(fold: Fold, evidence: Sequence[Evidence]) -> Iterator[Quote]:
    """Each is looked for again, since format 1 has no spans and a reused row may have moved."""
    aligner = cache(partial(_aligner, fold))
    for one in evidence:
        matches = found.find(one.quote) if (found := aligner(one.source)) else []
        spans = [match[:2] for match in matches]
        yield Quote(
            kind="quote",
            source=one.source,
            text=one.quote,
            where=one.where,
            spans=([span for span in spans if span in one.spans] or spans)[:MAX_SPANS],
            has_source=found is not None,
        )


def _aligner(fold: Fold, source: str) -> Aligner | None:
    item, _ = sources.find(fold, source) or (None, None)
    return Aligner(item.text, item.regions) if item else None


def _targets(fold: Fold) -> Targets:
    return Targets(fold.run, fold.state, fold)


def _find(fold: Fold, item: str, field: str) -> tuple[Cell, Target | None]:
    """The cell that a mark would be about, which may be one of a report that was rejected whole."""
    table, started = fold.once(grid.Table), fold.state.started
    if not (field in table.columns and (item in started.items or item in started.unreadable)):
        raise NotFound(f"Run {fold.run} has no cell {clip(field, 80)!r} of {clip(item, 80)!r}.")
    try:
        target = fold.once(_targets).of(item)
    except UsageError:  # It is waived, or has no result yet.
        return table.rows.row(item).cells.get(field, BLANK), None
    return target.cells.get(field, BLANK), target if field in target.cells else None


def _version(cell: Cell) -> str:
    return content_hash(encode(cell.value))[:16]


def _verdicts(fold: Fold, target: Target, field: str) -> list[Verdict]:
    possible: dict[Verdict, bool] = {
        "right": target.cells[field] != BLANK,
        "value": True,
        "wrong": target.has_one_worker and not fold.state.canceled,
    }
    return [verdict for verdict, is_possible in possible.items() if is_possible]


def _about(row: ItemResult, cell: Cell, *, is_explained: bool) -> list[str]:
    """Its item's reason is left out where an open cell or a caveat says the same."""
    is_explained |= any(one.status == "open" for one in row.cells.values())
    is_repeat = (is_explained and row.status == "missing") or row.reason == cell.note
    return [*filter(None, [None if is_repeat else row.reason, *row.caveats])]


def _marks(fold: Fold, item: str, field: str) -> Iterator[PastMark]:
    for mark, at in fold.state.marks.entered:
        if (mark.item, mark.field) == (item, field):
            was = grid.as_shown(Cell(value=fold.load(mark.was), status="open"))
            yield PastMark(verdict=mark.verdict, was=was, reason=mark.reason, by=mark.by, at=at)


def _editor(value: Any, column: Column) -> Editor:
    options = ["yes", "no"] if column.is_flag else column.options
    if options:
        chosen = ("yes" if value else "no") if isinstance(value, bool) else value
        text = "" if value is None else as_text(chosen)
        return Editor(kind="choice", text=text, options=[*map(as_text, options)])
    entries = value if isinstance(value, list) else []
    is_texts = column.is_list and column.schema.get("items", {}).get("type") == "string"
    if is_texts and all(isinstance(one, str) and "\n" not in one for one in entries):
        return Editor(kind="lines", text="\n".join(entries), options=[])
    if isinstance(value, list | dict):
        return Editor(kind="json", text=json.dumps(value, indent=1, ensure_ascii=False), options=[])
    return Editor(kind="text", text="" if value is None else as_text(value), options=[])


# Where to look


def _quotes(
    fold: Fold, row: ItemResult, task: Task | None, column: Column, cell: Cell, ask: str
) -> Iterator[Quote]:
    """Its refused quotes and its true ones or, if none leads to the item, the likely passages."""
    evidence = [*cell.evidence]
    if not any(one.source == row.id for one in evidence):
        # An earlier worker read the document, and this one quoted that worker.
        in_cells = {one for other in row.cells.values() for one in other.evidence}
        evidence += [one for one in row.evidence if one not in in_cells] * bool(evidence)
    claimed = _claimed(fold, task, row, column.name) if task and cell.status == "open" else []
    found = [*_located(fold, evidence)]
    true = {(one.source, span) for one in found for span in one.spans}
    for one in _located(fold, claimed[:MAX_QUOTES]):
        if not one.spans and one.where != quotes.IMAGE:
            found.insert(0, _rejected(fold, one))
        elif not any((one.source, span) in true for span in one.spans):
            found.append(one)
    yield from found
    if not any(one.spans and one.source == row.id for one in found):
        item, _ = sources.find(fold, row.id) or (None, None)
        value = "" if is_empty(cell.value) or isinstance(cell.value, bool) else as_text(cell.value)
        question = f"{column.name.replace('_', ' ')} {ask} {clip(value)}"
        yield from _likely(item, question) if item else ()


def _claimed(fold: Fold, task: Task, row: ItemResult, field: str) -> list[Evidence]:
    """The quotes that the worker last gave for the cell, true or not."""
    given = fold.report(task.report).evidence if task.report else []
    names = row.cells or [field]
    return [
        one.as_evidence()
        for one in given
        if not one.field or field == RESULT or field_named(one.field, names) == field
    ]


def _rejected(fold: Fold, quote: Quote) -> Quote:
    item, kind = sources.find(fold, quote.source) or (None, None)
    if kind == "image":
        return quote
    aligner = Aligner(item.text, item.regions) if item else Aligner("")
    spans = [match[:2] for match in aligner.find(aligner.nearest(quote.text))[:1]]
    where = quotes.place(item, *spans[0]) if item and spans else None
    return quote.model_copy(update={"kind": "rejected", "spans": spans, "where": where})


def _likely(item: Item, question: str) -> Iterator[Quote]:
    pieces = [*passages.split(item.id, item.text)]
    for index in passages.ranked(pieces, [question], LIKELY_PASSAGES)[0] if pieces[1:] else ():
        span = pieces[index].start, pieces[index].end
        text, where = clip(pieces[index].text), quotes.place(item, *span)
        yield Quote(
            kind="likely", source=item.id, text=text, where=where, spans=[span], has_source=True
        )
