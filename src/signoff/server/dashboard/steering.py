"""The operations that start or steer a run. Each gives the run as it then stands."""

from pydantic import Field
from starlette.concurrency import run_in_threadpool

from signoff.core.budget import Budget
from signoff.server.dashboard import uploads
from signoff.server.dashboard.desk import Desk
from signoff.server.dashboard.operations import Operations
from signoff.server.dashboard.shapes import Shape
from signoff.server.dashboard.views import runs
from signoff.server.dashboard.views.runs import Run
from signoff.server.refusals import Untimely

api = Operations()


class NewRun(Shape):
    goal: str
    files: list[uploads.Upload] = Field(default_factory=list)
    """Each is an item."""
    rows: uploads.Upload | None = None
    """A table, each row of which is an item."""
    budget: Budget = Budget()
    """Caps over the team's and the server's."""


class Answers(Shape):
    answers: dict[str, str] = Field(min_length=1)
    """By the questions' ids. All are recorded, or none."""


class Waiver(Shape):
    subject: str
    """An item's id, or a task's."""
    reason: str


class Note(Shape):
    text: str


class Resumption(Shape):
    budget: Budget = Budget()
    """New totals."""


@api.post("/api/runs")
async def start_run(desk: Desk, body: NewRun) -> Run:
    """Start a run of the served team. It goes on in the server's process."""
    items = await run_in_threadpool(uploads.items, body.files, body.rows)
    run = await desk.driving.start(body.goal, items, body.budget)
    return await run_in_threadpool(_now, desk, run)


@api.post("/api/runs/{run}/answers")
def answer_questions(desk: Desk, run: str, body: Answers) -> Run:
    """Answer questions. An answer is final."""
    desk.ledger.answer(run, body.answers)
    return _now(desk, run)


@api.post("/api/runs/{run}/waivers")
def waive(desk: Desk, run: str, body: Waiver) -> Run:
    """Let the run be signed off without an item or a task."""
    desk.ledger.waive(run, body.subject, body.reason)
    return _now(desk, run)


@api.post("/api/runs/{run}/notes")
def leave_note(desk: Desk, run: str, body: Note) -> Run:
    """Tell the supervisor, and every worker that starts from now on."""
    desk.ledger.note(run, body.text)
    return _now(desk, run)


@api.post("/api/runs/{run}/takeover")
def take_over(desk: Desk, run: str) -> Run:
    """Let the work in flight finish, and start no more."""
    desk.ledger.takeover(run)
    return _now(desk, run)


@api.post("/api/runs/{run}/cancel")
def cancel(desk: Desk, run: str) -> Run:
    """Stop the run at once and for good."""
    desk.ledger.cancel(run)
    return _now(desk, run)


@api.post("/api/runs/{run}/resume")
async def resume(desk: Desk, run: str, body: Resumption) -> Run:
    """Go on with the run in the server's process, unless it is going on already."""
    before = await run_in_threadpool(_now, desk, run)
    if before.final:
        raise Untimely(f"Run {run} is signed off or canceled, and cannot change.")
    is_going = before.driven or (desk.host and desk.host.goes_on_with(run))
    if not is_going:
        await desk.driving.resume(run, body.budget)
    elif body.budget != Budget():
        raise Untimely(f"Run {run} is going on. Take it over first, to change its budget.")
    return await run_in_threadpool(_now, desk, run)


def _now(desk: Desk, run: str) -> Run:
    with desk.folds.open(run) as fold:
        return runs.run(fold)
