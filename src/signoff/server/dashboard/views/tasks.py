"""The tree of a run's tasks, and one task with its attempts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from signoff.core import closure
from signoff.core.budget import Spend
from signoff.core.contract import Report
from signoff.core.details import TaskDetail, details
from signoff.core.errors import clip
from signoff.core.events import TaskOpened, Verdict
from signoff.core.records import Task as Folded
from signoff.core.tasks import ROOT, Purpose, TaskState, attempt_id
from signoff.server.dashboard.folds import Fold
from signoff.server.dashboard.shapes import Moment, Page, Paging, Shape, page
from signoff.server.dashboard.views.quotes import Passage, passages


class TaskRow(Shape):
    id: str
    parent: str
    depth: int
    """0 for a task of the root."""
    worker: str
    purpose: Purpose
    state: TaskState
    waived: bool
    """A person let the run do without it, or without all of its items."""
    title: str
    """Its items, or else the start of its instruction."""
    ending: str
    """Why it is not accepted, in short."""
    attempts: int
    replaced_by: str | None
    spent: Spend
    """With that of the tasks below it."""


class TaskQuery(Paging, Moment):
    order: Literal["tree", "cost"] = "tree"
    """`tree` is depth first, in the order of dispatch. `cost` has the costliest first."""
    accepted: bool | None = None
    search: str = ""
    """A part of the id, worker or title, in any case."""


class Attempt(Shape):
    id: str
    number: int
    seconds: float | None
    """Null while it runs, and for work that was carried over from another run."""
    by: str | None
    """The worker process that ran it, as `pid@host`."""
    interruptions: list[str]
    """Why each try that had no outcome ended."""
    report: Report | None
    passages: list[Passage]
    """The report's first 50 quotes, each in its source."""
    verdict: Verdict | None


class Task(TaskDetail):
    title: str
    criteria: str
    feedback: str
    waiver: str | None
    """Why it, or else each of its items, was waived."""
    children: list[str]
    attempts: list[Attempt]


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
            state=one.state,
            waived=closure.is_waived(fold.state, folded),
            title=title(folded.opened),
            ending="" if one.state == "complete" else clip(one.ending),
            attempts=folded.attempts,
            replaced_by=one.replaced_by,
            spent=one.spent,
        )
        for one, folded in ((one, fold.state.tasks[one.id]) for one in some)
    ]


def task(fold: Fold, name: str) -> Task:
    folded, everything = fold.task(name), fold.once(tree)
    return Task(
        **dict(next(one for one in everything if one.id == name)),
        title=title(folded.opened),
        criteria=folded.opened.criteria,
        feedback=folded.opened.feedback,
        waiver=_waiver(fold, folded),
        children=[one.id for one in everything if one.parent == name],
        attempts=[
            _attempt(fold, folded, number)
            for number in range(1, max(folded.attempts, len(folded.verdicts)) + 1)
        ],
    )


def tree(fold: Fold) -> list[TaskDetail]:
    below: dict[str, list[TaskDetail]] = defaultdict(list)
    for one in details(fold.state, fold).tasks:
        below[one.parent].append(one)

    def walk(parent: str) -> Iterator[TaskDetail]:
        for one in below.get(parent, ()):
            yield one
            yield from walk(one.id)

    return list(walk(ROOT))


def by_cost(fold: Fold) -> list[TaskDetail]:
    return sorted(fold.once(tree), key=lambda one: cost(one.spent), reverse=True)


def cost(spent: Spend) -> tuple[float, int, float]:
    return spent.usd or 0.0, spent.tokens, spent.seconds


def title(one: TaskOpened) -> str:
    if len(one.items) == 1 or (one.items and not one.instruction):
        return one.items[0] + f" and {len(one.items) - 1:,} more" * (len(one.items) > 1)
    return clip(one.instruction or one.reason, 160)


def _words(one: TaskOpened) -> str:
    return f"{one.task} {one.worker} {title(one)}".casefold()


def _waiver(fold: Fold, of: Folded) -> str | None:
    if not closure.is_waived(fold.state, of):
        return None
    waivers = fold.state.waivers
    return waivers.get(of.id) or "\n".join(dict.fromkeys(waivers[i] for i in of.opened.items))


def _attempt(fold: Fold, of: Folded, number: int) -> Attempt:
    name = attempt_id(of.id, number)
    step = fold.state.steps.get(name)
    stored = step.finished.value if step and step.finished else None
    if of.reused and number == len(of.verdicts):
        stored = of.reused.report
    report = fold.report(stored).as_report() if stored else None
    tries = (span for span in fold.spans if span.started.step == name)
    return Attempt(
        id=name,
        number=number,
        seconds=step.spent.seconds if step and name not in fold.state.in_flight else None,
        by=str(step.by) if step and step.by else None,
        interruptions=[span.interruption for span in tries if span.interruption],
        report=report,
        passages=passages(fold, of, report.evidence) if report else [],
        verdict=of.verdicts[number - 1] if number <= len(of.verdicts) else None,
    )
