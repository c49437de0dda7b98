"""The API's routes that read. Each docstring is the route's description in the OpenAPI document.

FastAPI runs a route that is not async in a thread, so that reading a long run blocks no other
request.
"""

from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse

from signoff.core.costs import Cost
from signoff.explain import Explanation
from signoff.server.dashboard import (
    answers,
    history,
    narration,
    plans,
    questions,
    reports,
    runs,
    tasks,
    timeline,
    trials,
)
from signoff.server.dashboard.routing import NO_QUERY, App, LastEventId, RunId, api_router
from signoff.server.dashboard.schemas import AsOf, Page, PageAsOf, Paging, Schema, page

router = api_router()


class ServedTeam(Schema):
    name: str | None
    """Null for the default team."""
    workers: dict[str, str]
    """The first line of each one's job."""


class ExplanationQuery(AsOf):
    wording: Literal["terminal", "page"] = "terminal"
    """Whether each fix names commands, or the dashboard's buttons."""


@router.get("/team", dependencies=[NO_QUERY])
def get_team(state: App) -> ServedTeam:
    """The team that a new run gets."""
    host = state.host
    return ServedTeam(name=host.name if host else None, workers=host.jobs if host else {})


@router.get("/runs")
def list_runs(state: App, query: Annotated[runs.RunQuery, Query()]) -> runs.Runs:
    """The ledger's runs, newest first."""
    return state.run_list.runs(query)


@router.get("/runs/{run}")
def get_run(state: App, run: str, query: Annotated[AsOf, Query()]) -> runs.Run:
    """A run's status, counts and cost."""
    return state.run_list.run(run, query.at)


@router.get("/runs/{run}/answer")
def get_answer(state: App, run: str, query: Annotated[AsOf, Query()]) -> answers.Answer:
    """Its answer so far, and what is unresolved."""
    with state.cache.open(run, query.at) as fold:
        return fold.once(answers.answer)


@router.get("/runs/{run}/explanation")
def get_explanation(
    state: App, run: str, query: Annotated[ExplanationQuery, Query()]
) -> Explanation:
    """Why it fell short, and what to change."""
    return state.explanation(run, query.at, on_page=query.wording == "page")


@router.get("/runs/{run}/items")
def list_items(
    state: App, run: str, query: Annotated[runs.ItemQuery, Query()]
) -> Page[runs.ItemRow]:
    """Its items: the missing, then the open, the waived and the accepted."""
    with state.cache.open(run, query.at) as fold:
        return runs.items(fold, query)


@router.get("/runs/{run}/tasks")
def list_tasks(
    state: App, run: str, query: Annotated[tasks.TaskQuery, Query()]
) -> Page[tasks.TaskRow]:
    """Its tasks, with what each cost."""
    with state.cache.open(run, query.at) as fold:
        return tasks.tasks(fold, query)


@router.get("/runs/{run}/tasks/{task:path}")
def get_task(state: App, run: str, task: str, query: Annotated[AsOf, Query()]) -> tasks.Task:
    """One task: its brief, and each attempt with its verdict and its quotes in their sources."""
    with state.cache.open(run, query.at) as fold:
        return tasks.task(fold, task)


@router.get("/runs/{run}/calls")
def list_calls(
    state: App, run: str, query: Annotated[tasks.CallQuery, Query()]
) -> Page[tasks.CallRow]:
    """The model and tool calls of one task, in the order in which they began."""
    with state.cache.open(run, query.at) as fold:
        return tasks.calls(fold, query)


@router.get("/runs/{run}/costs")
def list_run_costs(state: App, run: str, query: Annotated[PageAsOf, Query()]) -> Page[Cost]:
    """Who spent what. Each call is counted once, so the rows add up to the run's total."""
    with state.cache.open(run, query.at) as fold:
        return page(fold.once(tasks.costs), query, list)


@router.get("/runs/{run}/timeline")
def get_timeline(state: App, run: str, query: Annotated[AsOf, Query()]) -> timeline.Timeline:
    """Its attempts by worker, with the stragglers and the critical path."""
    with state.cache.open(run, query.at) as fold:
        return timeline.timeline(fold)


@router.get("/runs/{run}/plans")
def list_plans(state: App, run: str, query: Annotated[PageAsOf, Query()]) -> Page[plans.Revision]:
    """Each revision of its supervisors' plans, with its rounds."""
    with state.cache.open(run, query.at) as fold:
        return plans.plans(fold, query)


@router.get("/runs/{run}/questions")
def list_questions(
    state: App, run: str, query: Annotated[questions.QuestionQuery, Query()]
) -> Page[questions.Question]:
    """Its open questions."""
    with state.cache.open(run, query.at) as fold:
        return questions.questions(fold, query)


@router.get("/runs/{run}/notes")
def list_notes(state: App, run: str, query: Annotated[PageAsOf, Query()]) -> Page[runs.Note]:
    """The notes that people have left, oldest first."""
    with state.cache.open(run, query.at) as fold:
        return page(fold.once(runs.notes), query, list)


@router.get("/runs/{run}/history")
def get_history(
    state: App, run: str, query: Annotated[narration.HistoryQuery, Query()]
) -> narration.History:
    """Its main events in words, oldest first."""
    with state.cache.open(run) as fold:
        return narration.history(fold, query)


@router.get("/runs/{run}/events")
def list_events(state: App, run: str, query: Annotated[Paging, Query()]) -> Page[history.EventRow]:
    """Its events, oldest first."""
    return history.events(state.cache, run, query)


@router.get(
    "/runs/{run}/stream",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
)
def stream_events(
    state: App,
    run: RunId,
    query: Annotated[history.StreamQuery, Query()],
    last: LastEventId = None,
) -> Response:
    """Its events as they are written, each with its number for an id and an EventRow for data.
    An `end` event follows the last that the run can have."""
    after = query.after if last is None else last
    events = history.stream(state.cache, run, after, lambda: state.scheduler.closed)
    return StreamingResponse(events, media_type="text/event-stream")


@router.get(
    "/runs/{run}/exports/{kind}",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def get_export(
    state: App, run: str, kind: history.Kind, query: Annotated[AsOf, Query()]
) -> Response:
    """Its result as a file, or its receipt."""
    with state.cache.open(run, query.at) as fold:
        return history.download(fold, kind)


@router.get("/workers")
def list_workers(state: App, query: Annotated[Paging, Query()]) -> Page[reports.WorkerRow]:
    """What each worker of each team did, over all runs."""
    return state.totals.workers(query)


@router.get("/costs")
def list_costs(state: App, query: Annotated[Paging, Query()]) -> Page[reports.CostRow]:
    """The 50 costliest tasks of all runs: by dollars, then tokens, then seconds."""
    return state.totals.costs(query)


@router.get("/evals")
def list_evals(state: App, query: Annotated[Paging, Query()]) -> Page[trials.Eval]:
    """The ledger's evals, newest first."""
    return state.trials.evals(query)


@router.get("/evals/{id}", dependencies=[NO_QUERY])
def get_eval(state: App, id: str) -> trials.Eval:
    """One eval."""
    return state.trials.eval(id)
