"""The routes by which a person steers a run. Each returns the run as it is afterwards.

A reply can be lost, so a request that repeats the last one changes nothing more.
"""

import asyncio
from typing import Annotated

from fastapi import Body
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from signoff.core.budget import Budget
from signoff.core.errors import SignoffError
from signoff.core.events import NoteLeft, RunResumed, RunStopped
from signoff.runtime.questions import Answer, answered
from signoff.server.dashboard.routing import NO_QUERY, App, RunId, api_router
from signoff.server.dashboard.runs import Run
from signoff.server.dashboard.schemas import Schema
from signoff.server.dashboard.state import AppState
from signoff.server.errors import Conflict
from signoff.server.run_cache import Fold
from signoff.store.journal import POLL_SECONDS

LEASE_POLLS = 20

router = api_router()


class Answers(Schema):
    answers: dict[str, str | Answer] = Field(min_length=1)
    """By the questions' ids. All are recorded, or none."""
    resume: bool | None = None
    """True resumes a run that stopped to ask, once it has no open question. False keeps it
    stopped, which for a caller's run means taking it over. See the run's `on_answer`."""


class Waiver(Schema):
    subject: str
    """An item's id, a task's, or the `name` of a part that could not be read."""
    reason: str


class NewNote(Schema):
    text: str


class Resumption(Schema):
    budget: Budget = Budget()
    """New totals."""


@router.post("/runs/{run}/answers", dependencies=[NO_QUERY])
async def answer_questions(state: App, run: RunId, body: Answers) -> Run:
    """Answer questions. An answer is final."""
    now = await run_in_threadpool(_answer, state, run, body)
    if body.resume and now.on_answer in ("may_resume", "resumes") and not now.questions:
        try:
            return await resume(state, run, Resumption())
        except SignoffError as error:
            raise Conflict(f"The answer is recorded, but the run did not go on. {error}") from None
    return now


@router.post("/runs/{run}/waivers", dependencies=[NO_QUERY])
def waive(state: App, run: RunId, body: Waiver) -> Run:
    """Let the run be signed off without an item, a task or an unread part."""
    with state.cache.open(run) as fold:
        is_repeat = fold.state.waivers.get(body.subject) == body.reason
    if not is_repeat:
        state.ledger.waive(run, body.subject, body.reason)
    return state.run_list.run(run)


@router.post("/runs/{run}/notes", dependencies=[NO_QUERY])
def leave_note(state: App, run: RunId, body: NewNote) -> Run:
    """Leave a note for the supervisor, and for every worker that starts from now on."""
    with state.cache.open(run) as fold:
        is_repeat = _latest_note(fold) == body.text
    if not is_repeat:
        state.ledger.note(run, body.text)
    return state.run_list.run(run)


@router.post("/runs/{run}/takeover", dependencies=[NO_QUERY])
def take_over(state: App, run: RunId) -> Run:
    """Let the work in flight finish, and start no more."""
    state.ledger.takeover(run)
    return state.run_list.run(run)


@router.post("/runs/{run}/cancel", dependencies=[NO_QUERY])
def cancel(state: App, run: RunId) -> Run:
    """Stop the run now and permanently."""
    state.ledger.cancel(run)
    return state.run_list.run(run)


@router.post("/runs/{run}/resume", dependencies=[NO_QUERY])
async def resume(
    state: App, run: RunId, body: Annotated[Resumption, Body(default_factory=Resumption)]
) -> Run:
    """Resume the run in the server's process, unless it is already running."""
    before = await _once_released(state, run)
    if before.final:
        raise Conflict(f"Run {run} is signed off or canceled, and cannot change.")
    if before.state == "stopping":
        raise Conflict(f"Run {run} is still stopping. Resume it once the work in flight is done.")
    is_running = before.driven or (state.host and state.host.is_scheduled(run))
    if not is_running:
        await state.scheduler.resume(run, body.budget)
    elif body.budget != Budget():
        raise Conflict(f"Run {run} is running. Take it over first, to change its budget.")
    return await run_in_threadpool(state.run_list.run, run)


def _answer(state: AppState, run: str, body: Answers) -> Run:
    if body.resume is False and state.run_list.run(run).on_answer == "resumes":
        with state.cache.open(run) as fold:
            answered(fold.state, fold, body.answers)  # a refused answer must not take it over
        state.ledger.takeover(run)
    state.ledger.answer(run, body.answers)
    return state.run_list.run(run)


def _latest_note(fold: Fold) -> str | None:
    """Only since the run last stopped or was resumed. After that, the same words are news."""
    events = (one.event for one in reversed(fold.milestones))
    last = next(
        (one for one in events if isinstance(one, NoteLeft | RunStopped | RunResumed)), None
    )
    return last.text if isinstance(last, NoteLeft) else None


async def _once_released(state: AppState, run: str) -> Run:
    """A process that has just stopped a run holds its lease for a moment more."""
    for _ in range(LEASE_POLLS):
        now = await run_in_threadpool(state.run_list.run, run)
        if now.status == "running" or not await run_in_threadpool(state.cache.is_driven, run):
            break
        await asyncio.sleep(POLL_SECONDS)
    return now
