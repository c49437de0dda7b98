"""The operations that only read. Each docstring is its summary in the OpenAPI document."""

from collections.abc import AsyncIterator

from signoff.core.diagnosis import Explanation
from signoff.server.dashboard.desk import Desk
from signoff.server.dashboard.operations import Operations
from signoff.server.dashboard.shapes import Download, Moment, Page, Paging, Shape
from signoff.server.dashboard.views import (
    calls,
    evals,
    history,
    items,
    plans,
    questions,
    runs,
    tasks,
    timeline,
    usage,
)

api = Operations()


class ServedTeam(Shape):
    name: str | None
    """Null for the default team."""
    workers: dict[str, str]
    """The first line of each one's job."""


@api.get("/api/team")
def get_team(desk: Desk) -> ServedTeam:
    """The team that a new run gets."""
    host = desk.host
    return ServedTeam(name=host.name if host else None, workers=host.jobs if host else {})


@api.get("/api/runs")
def list_runs(desk: Desk, query: runs.RunQuery) -> runs.Runs:
    """The ledger's runs, newest first."""
    return desk.listing.runs(query)


@api.get("/api/runs/{run}")
def get_run(desk: Desk, run: str, query: Moment) -> runs.Run:
    """Where a run stands."""
    with desk.folds.open(run, query.at) as fold:
        return runs.run(fold)


@api.get("/api/runs/{run}/answer")
def get_answer(desk: Desk, run: str, query: Moment) -> runs.Answer:
    """Its answer so far, and what is unresolved."""
    with desk.folds.open(run, query.at) as fold:
        return fold.once(runs.answer)


@api.get("/api/runs/{run}/explanation")
def get_explanation(desk: Desk, run: str, query: Moment) -> Explanation:
    """Why it fell short, and what to change."""
    return desk.explanation(run, query.at)


@api.get("/api/runs/{run}/items")
def list_items(desk: Desk, run: str, query: items.ItemQuery) -> Page[items.ItemRow]:
    """Its items: the missing, then the open, the waived and the accepted."""
    with desk.folds.open(run, query.at) as fold:
        return items.items(fold, query)


@api.get("/api/runs/{run}/tasks")
def list_tasks(desk: Desk, run: str, query: tasks.TaskQuery) -> Page[tasks.TaskRow]:
    """Its tasks, with what each cost."""
    with desk.folds.open(run, query.at) as fold:
        return tasks.tasks(fold, query)


@api.get("/api/runs/{run}/tasks/{task:path}")
def get_task(desk: Desk, run: str, task: str, query: Moment) -> tasks.Task:
    """One task: its brief, and each attempt with its verdict and its quotes in their sources."""
    with desk.folds.open(run, query.at) as fold:
        return tasks.task(fold, task)


@api.get("/api/runs/{run}/calls")
def list_calls(desk: Desk, run: str, query: calls.CallQuery) -> Page[calls.CallRow]:
    """The model and tool calls of one task, in the order in which they began."""
    with desk.folds.open(run, query.at) as fold:
        return calls.calls(fold, query)


@api.get("/api/runs/{run}/timeline")
def get_timeline(desk: Desk, run: str, query: Moment) -> timeline.Timeline:
    """Its attempts by worker, with the stragglers and the critical path."""
    with desk.folds.open(run, query.at) as fold:
        return timeline.timeline(fold)


@api.get("/api/runs/{run}/plans")
def list_plans(desk: Desk, run: str, query: plans.PlanQuery) -> Page[plans.Revision]:
    """Each revision of its supervisors' plans, with the rounds that were held under it."""
    with desk.folds.open(run, query.at) as fold:
        return plans.plans(fold, query)


@api.get("/api/runs/{run}/questions")
def list_questions(
    desk: Desk, run: str, query: questions.QuestionQuery
) -> Page[questions.Question]:
    """Its open questions."""
    with desk.folds.open(run, query.at) as fold:
        return questions.questions(fold, query)


@api.get("/api/runs/{run}/events")
def list_events(desk: Desk, run: str, query: Paging) -> Page[history.EventRow]:
    """Its events, oldest first."""
    return history.events(desk.folds, run, query)


@api.get("/api/runs/{run}/stream")
def stream_events(desk: Desk, run: str, query: history.StreamQuery) -> AsyncIterator[str]:
    """Its events as they are written, each with its number for an id and an EventRow for data.
    An `end` event follows the last that the run can have."""
    desk.folds.head(run)
    return history.stream(desk.folds, run, query.after, lambda: desk.driving.closed)


@api.get("/api/runs/{run}/exports/{kind}")
def get_export(desk: Desk, run: str, kind: history.Kind, query: Moment) -> Download:
    """Its result as a file, or its receipt."""
    with desk.folds.open(run, query.at) as fold:
        return history.download(fold, kind)


@api.get("/api/workers")
def list_workers(desk: Desk, query: Paging) -> Page[usage.WorkerRow]:
    """What each worker of each team did, over all runs."""
    return desk.totals.workers(query)


@api.get("/api/costs")
def list_costs(desk: Desk, query: Paging) -> Page[usage.CostRow]:
    """The 50 costliest tasks of all runs: by dollars, then tokens, then seconds."""
    return desk.totals.costs(query)


@api.get("/api/evals")
def list_evals(desk: Desk, query: Paging) -> Page[evals.Eval]:
    """The ledger's evals, newest first."""
    return evals.evals(desk.ledger.location, query)


@api.get("/api/evals/{id}")
def get_eval(desk: Desk, id: str) -> evals.Eval:
    """One eval."""
    return evals.one(desk.ledger.location, id)
