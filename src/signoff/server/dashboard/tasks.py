"""A run's task tree, and one task with its attempts, quotes, and model and tool calls."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from typing import Any, Literal

from signoff.core import closure, quotes
from signoff.core.budget import Spend
from signoff.core.cells import Assessment, Cell
from signoff.core.chat import Message, Reply
from signoff.core.contract import Evidence, Item, Report, as_text
from signoff.core.costs import Cost, own_costs, own_costs_by_task, rank
from signoff.core.details import Answered, Details, TaskDetail, details
from signoff.core.errors import clip
from signoff.core.events import TaskOpened, Verdict
from signoff.core.quotes import Aligner, Match
from signoff.core.records import Step
from signoff.core.records import Task as TaskRecord
from signoff.core.result import artifact
from signoff.core.tasks import ROOT, Purpose, attempt_id
from signoff.explain.rejections import cause_of
from signoff.server.dashboard import sources
from signoff.server.dashboard.runs import Unread, unread_parts
from signoff.server.dashboard.schemas import AsOf, Page, Paging, Schema, page
from signoff.server.run_cache import Fold, ShownState

MAX_QUOTES = 50
CONTEXT_CHARS = 400

MAX_TEXT_LENGTH = 20_000


class TaskRow(Schema):
    id: str
    parent: str
    depth: int
    """0 for a task of the root."""
    worker: str
    purpose: Purpose
    state: ShownState
    waived: bool
    """A person waived it, or all of its items."""
    title: str
    """Its items, or else the start of its instruction."""
    title_is_item: bool
    cause: str | None
    """The kind of its last rejection, in a few words."""
    ending: str
    """Why it is not accepted, in short."""
    attempts: int
    replaced_by: str | None
    given_up: str
    """Why the supervisor went on without it."""
    spent: Spend
    """Includes the tasks below it."""
    own: Spend
    """Without them."""


class TaskQuery(Paging, AsOf):
    order: Literal["tree", "cost"] = "tree"
    """`tree` is depth first, in the order of dispatch. `cost` has the highest `own` first."""
    accepted: bool | None = None
    search: str = ""
    """A part of the id, worker or title, in any case."""


class Passage(Schema):
    """A quote, with the text around it in its source."""

    source: str
    quote: str
    field: str | None
    where: str | None
    """Its line, page, slide or sheet, or `image` if code could not look for it."""
    before: str
    """Up to 400 characters. If the quote is not in the source, this is how the source begins."""
    match: str | None
    """The quote as the source has it, or null if it does not."""
    after: str


class Attempt(Schema):
    id: str
    number: int
    seconds: float | None
    """Null until it ends, and for work that was reused from another run."""
    running: bool
    by: str | None
    """The worker process that ran it, as `pid@host`."""
    interruptions: list[str]
    """Why each interrupted try ended."""
    report: Report | None
    passages: list[Passage]
    """Up to 50 quotes, each in its source. They include any that a second look found."""
    cells: dict[str, Cell]
    """What the verifier made of each cell. Empty if it rejected the report as a whole."""
    verdict: Verdict | None


class Task(TaskDetail):
    state: ShownState  # type: ignore[assignment]
    title: str
    criteria: str
    feedback: str
    given_up: str
    waiver: str | None
    """Why it, or else each of its items, was waived."""
    unread: list[Unread]
    """The parts of its items that could not be read."""
    children: list[str]
    answers: list[Answered]
    attempts: list[Attempt]


class CallText(Schema):
    role: str
    """A message's role. For a tool: `arguments`, `result` or `error`."""
    text: str
    cut: int
    """How many characters past the first 20,000 were left out."""


class CallRow(Schema):
    id: str
    frame: str
    """The attempt that made it, with `-check` after it if that attempt's verifier did."""
    kind: Literal["model", "tool"]
    name: str
    """The tool, or what the model was called for."""
    model: str | None
    seconds: float | None
    """Of its last try. Null if that did not end."""
    tries: int
    interruption: str | None
    """Why its last try was interrupted."""
    spent: Spend
    request: list[CallText]
    """For a model, the messages that are new since the frame's last call."""
    reply: CallText | None


class CallQuery(Paging, AsOf):
    task: str = ROOT
    """`root` has the calls of the topology itself, and of the root check."""


def tasks(fold: Fold, query: TaskQuery) -> Page[TaskRow]:
    chosen, wanted = fold.once(tree if query.order == "tree" else by_cost), query.search.casefold()
    if query.accepted is not None:
        chosen = [one for one in chosen if (one.state == "complete") == query.accepted]
    if wanted:
        chosen = [one for one in chosen if wanted in _words(fold.state.tasks[one.id].opened)]
    return page(chosen, query, lambda some: rows(fold, some))


def rows(fold: Fold, some: Sequence[TaskDetail]) -> list[TaskRow]:
    return [
        TaskRow(
            id=one.id,
            parent=one.parent,
            depth=sum(1 for _ in fold.state.lineage(one.parent)),
            worker=one.worker,
            purpose=one.purpose,
            state=fold.shown_state(record),
            waived=closure.is_waived(fold.state, record),
            title=title(record.opened),
            title_is_item=_has_item_for_title(record.opened),
            cause=cause_of(record),
            ending="" if one.state == "complete" else clip(one.ending, 600),
            attempts=record.attempts,
            replaced_by=one.replaced_by,
            given_up=record.given_up,
            spent=one.spent,
            own=fold.once(_own_costs)[one.id],
        )
        for one, record in ((one, fold.state.tasks[one.id]) for one in some)
    ]


def task(fold: Fold, name: str) -> Task:
    record, everything = fold.task(name), fold.once(tree)
    return Task(
        **dict(next(one for one in everything if one.id == name))
        | {"state": fold.shown_state(record)},
        title=title(record.opened),
        criteria=record.opened.criteria,
        feedback=record.opened.feedback,
        given_up=record.given_up,
        waiver=_waiver(fold, record),
        unread=unread_parts(fold, record.opened.items),
        children=[one.id for one in everything if one.parent == name],
        answers=[one for one in fold.once(_details).answers if one.task == name],
        attempts=[
            _attempt(fold, record, number)
            for number in range(1, max(record.attempts, len(record.verdicts)) + 1)
        ],
    )


def _details(fold: Fold) -> Details:
    return details(fold.state, fold)


def tree(fold: Fold) -> list[TaskDetail]:
    below: dict[str, list[TaskDetail]] = defaultdict(list)
    for one in fold.once(_details).tasks:
        below[one.parent].append(one)

    def walk(parent: str) -> Iterator[TaskDetail]:
        for one in below.get(parent, ()):
            yield one
            yield from walk(one.id)

    return list(walk(ROOT))


def by_cost(fold: Fold) -> list[TaskDetail]:
    own = fold.once(_own_costs)
    return sorted(fold.once(tree), key=lambda one: rank(own[one.id]), reverse=True)


def costs(fold: Fold) -> list[Cost]:
    return own_costs(fold.state)


def _own_costs(fold: Fold) -> dict[str, Spend]:
    return own_costs_by_task(fold.state)


def _has_item_for_title(one: TaskOpened) -> bool:
    return len(one.items) == 1 or bool(one.items and not one.instruction)


def title(one: TaskOpened) -> str:
    if _has_item_for_title(one):
        return one.items[0] + f" and {len(one.items) - 1:,} more" * (len(one.items) > 1)
    return clip(one.instruction or one.reason, 160)


def _words(one: TaskOpened) -> str:
    return f"{one.task} {one.worker} {title(one)}".casefold()


def _waiver(fold: Fold, of: TaskRecord) -> str | None:
    if not closure.is_waived(fold.state, of):
        return None
    waivers = fold.state.waivers
    return waivers.get(of.id) or "\n".join(dict.fromkeys(waivers[i] for i in of.opened.items))


def _attempt(fold: Fold, of: TaskRecord, number: int) -> Attempt:
    name = attempt_id(of.id, number)
    step = fold.state.steps.get(name)
    stored = step.finished.value if step and step.finished else None
    if of.reused and number == len(of.verdicts):
        stored = of.reused.report
    report = fold.report(stored).as_report() if stored else None
    verdict = of.verdicts[number - 1] if number <= len(of.verdicts) else None
    found = fold.assessment(verdict.assessment) if verdict and verdict.assessment else None
    tries = (span for span in fold.spans if span.started.step == name)
    return Attempt(
        id=name,
        number=number,
        seconds=step.spent.seconds if step and name not in fold.state.in_flight else None,
        running=name in fold.state.in_flight and fold.is_at_work(of.id),
        by=str(step.by) if step and step.by else None,
        interruptions=[*filter(None, map(fold.interruption, tries))],
        report=report,
        passages=_passages(fold, of, report, found) if report else [],
        cells=found.as_cells(report.result) if report and found else {},
        verdict=verdict,
    )


def _passages(
    fold: Fold, task: TaskRecord, report: Report, found: Assessment | None
) -> list[Passage]:
    """The quotes that the verifier refused, then those that it found, at the places it found."""
    source = cache(lambda name: _source(fold, task, name))
    aligner = cache(lambda name: Aligner(source(name).text, source(name).regions))

    def passages(evidence: Iterable[Evidence]) -> Iterator[Passage]:
        for one in evidence:
            yield _passage(one, source(one.source), aligner(one.source).find(one.quote))

    if not found:
        return [*islice(passages(report.evidence), MAX_QUOTES)]
    true = {(one.source, one.quote) for one in found.evidence}
    others = passages(one for one in report.evidence if (one.source, one.quote) not in true)
    false = (one for one in others if not one.match)
    return [*islice(chain(false, passages(found.evidence)), MAX_QUOTES)]


def _source(fold: Fold, task: TaskRecord, name: str) -> Item:
    if (draft := task.opened.draft) and draft.id == name:
        return Item(id=name, text=artifact(draft, fold).text, places=[])
    item, _ = sources.find(fold, name) or (Item(id="source", text="", places=[]), None)
    return item


def _passage(evidence: Evidence, source: Item, matches: list[Match]) -> Passage:
    text, where = source.text, quotes.IMAGE if source.image else evidence.where
    before, match, after = _opening(text), None, ""
    if matches:
        start, end, _ = min(matches, key=lambda one: one[:2] not in evidence.spans)
        before = "…" * (start > CONTEXT_CHARS) + text[max(0, start - CONTEXT_CHARS) : start]
        match, after = text[start:end], _opening(text[end : end + CONTEXT_CHARS + 1])
        where = None if source.fields else quotes.place(source, start, end) or where
    return Passage(
        source=evidence.source,
        quote=evidence.quote,
        field=evidence.field,
        where=where,
        before=before,
        match=match,
        after=after,
    )


def _opening(text: str) -> str:
    return text[:CONTEXT_CHARS] + "…" * (len(text) > CONTEXT_CHARS)


def calls(fold: Fold, query: CallQuery) -> Page[CallRow]:
    if query.task != ROOT:
        fold.task(query.task)
    spans = {
        span.started.step: span
        for span in fold.spans
        if span.started.task == query.task and span.started.kind != "attempt"
    }
    steps = [fold.state.steps[name] for name in spans]

    def row(place: int) -> CallRow:
        step, started = steps[place], steps[place].started
        span, is_model = spans[started.step], started.kind == "model"
        return CallRow(
            id=started.step,
            frame=_frame(step),
            kind="model" if is_model else "tool",
            name=started.name,
            model=started.model,
            seconds=None if span.end is None else span.end - span.start,
            tries=step.tries,
            interruption=fold.interruption(span),
            spent=step.spent,
            request=_new_messages(fold, step, steps[:place])
            if is_model
            else _arguments(fold, step),
            reply=_reply(fold.load(step.finished.value), is_model) if step.finished else None,
        )

    return page(range(len(steps)), query, lambda places: [row(place) for place in places])


def _frame(step: Step) -> str:
    return step.started.step.rpartition("/")[0]


def _stored(fold: Fold, step: Step | None) -> list[str]:
    return fold.messages(step.started.request) if step and step.started.request else []


def _new_messages(fold: Fold, step: Step, earlier: list[Step]) -> list[CallText]:
    """Each call sends the whole conversation, so leave out what the previous call sent."""
    if step.started.request and isinstance(stored := fold.load(step.started.request), dict):
        new = stored["messages"]
    else:
        alike = (one for one in reversed(earlier) if one.started.kind == "model")
        sent = _stored(fold, next((one for one in alike if _frame(one) == _frame(step)), None))
        names = _stored(fold, step)
        new = names[len(sent) :] if names[: len(sent)] == sent and names != sent else names
    return [_message(Message.model_validate(fold.load(name))) for name in new]


def _arguments(fold: Fold, step: Step) -> list[CallText]:
    given = fold.load(step.started.request) if step.started.request else {}
    return [_clipped("arguments", as_text(given))]


def _reply(outcome: dict[str, Any], is_model: bool) -> CallText:
    if is_model:
        return _message(Reply.model_validate(outcome).message)
    if "error" in outcome:
        return _clipped("error", outcome["error"])
    return _clipped("result", as_text(outcome["value"]))


def _message(message: Message) -> CallText:
    asked = (f"{call.name}({call.arguments})" for call in message.calls)
    return _clipped(message.role, "\n".join(filter(None, [message.text, *asked])))


def _clipped(role: str, text: str) -> CallText:
    return CallText(role=role, text=text[:MAX_TEXT_LENGTH], cut=max(0, len(text) - MAX_TEXT_LENGTH))
