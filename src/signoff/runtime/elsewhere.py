"""Attempts whose work goes on at a remote agent, whether or not any process is waiting for it.

What is known of that work is kept in value steps of the attempt. So a resume can attach to it
again, and whoever holds the lease can cancel it, from the ledger alone.
"""

import asyncio
import logging
from dataclasses import replace
from typing import Any

from signoff.core.budget import Spend
from signoff.core.contract import Record
from signoff.core.errors import clip
from signoff.core.events import Event, StepFinished, TaskEnded
from signoff.core.result import Load
from signoff.core.state import State
from signoff.core.tasks import step_id
from signoff.programs.a2a.base import ENDED, Declined, Forgotten, Outage
from signoff.roster.remote import Remote
from signoff.runtime import steps
from signoff.runtime.frame import Frame

log = logging.getLogger("signoff")

HANDLE, ENDING = "~remote-task", "~remote-ending"
CANCEL_SECONDS = 5
CANCELS_AT_ONCE = 32


class InDoubt(BaseException):
    """Unsafe work may have reached the agent, which never named its task."""


class Handle(Record):
    agent: Remote
    task: str
    run: str
    """The run that sent it. A fork has a copy of this record, and no right to cancel the task."""


def noted(state: State, attempt: str, key: str) -> StepFinished | None:
    step = state.steps.get(step_id(attempt, key))
    return step.finished if step else None


def note(frame: Frame, key: str, value: Any, spent: Spend | None = None) -> None:
    """The first value under a key stands."""
    if not noted(frame.state, frame.id, key):
        steps.note(frame, step_id(frame.id, key), "remote", value, spent)


def unsent(state: State, attempt: str) -> str:
    """The key that says that the attempt's latest try sent nothing."""
    return f"~unsent-{state.steps[attempt].tries}"


def is_accounted_for(state: State, attempt: str) -> bool:
    """Can it go on with no repeat, since the agent has named its task or never got it?"""
    return attempt in state.steps and bool(
        noted(state, attempt, HANDLE) or noted(state, attempt, unsent(state, attempt))
    )


def _is_open(state: State, attempt: str) -> bool:
    return bool(noted(state, attempt, HANDLE)) and not noted(state, attempt, ENDING)


def _is_unwanted(state: State, attempt: str) -> bool:
    step = state.steps[attempt]
    above = state.lineage(step.started.task)
    return state.canceled or bool(step.finished) or any(task.ended for task in above)


def _open(state: State) -> list[str]:
    handles = (step.rpartition("/")[0] for step in state.steps if step.endswith(HANDLE))
    return [attempt for attempt in handles if _is_open(state, attempt)]


async def _cancel(run: str, handle: Handle, places: asyncio.Semaphore) -> str | None:
    """What became of the task, or None if that is not known."""
    if handle.run != run:
        return None
    try:
        async with places, asyncio.timeout(CANCEL_SECONDS), handle.agent.connect() as agent:
            try:
                return (await agent.cancel(handle.task)).state
            except Declined:
                if (state := (await agent.get(handle.task, history=False)).state) in ENDED:
                    return state
                raise
    except Forgotten:
        return "forgotten"
    except (Declined, Outage, TimeoutError) as fault:
        log.warning(
            "The task %r at %s was not canceled, and may still be running. %s.",
            *(clip(handle.task), handle.agent.url, str(fault) or "It gave no answer"),
        )
        return None


async def cancel_all(run: str, state: State, load: Load) -> None:
    """Pass on the cancel of a run that no process was driving."""
    places = asyncio.Semaphore(CANCELS_AT_ONCE)
    await asyncio.gather(*(_cancel(run, _handle(state, one, load), places) for one in _open(state)))


def _handle(state: State, attempt: str, load: Load) -> Handle:
    outcome = noted(state, attempt, HANDLE)
    assert outcome
    return Handle.model_validate(load(outcome.value))


class Cancels:
    """Cancels each remote task that the run no longer wants. One that is only suspended, as by an
    interrupt or a spent budget, is still wanted."""

    def __init__(self, root: Frame) -> None:
        self._root, self._state = root, root.state
        self.jobs: dict[str, asyncio.Future[None]] = {}
        self._places = asyncio.Semaphore(CANCELS_AT_ONCE)

    def notice(self, event: Event) -> None:
        if isinstance(event, TaskEnded):
            self._start(self._state.tasks[event.task].frame)
        elif isinstance(event, StepFinished):
            self._start(event.step)

    def sweep(self, *, everything: bool = False) -> None:
        for attempt in _open(self._state):
            if everything or _is_unwanted(self._state, attempt):
                self._start(attempt)

    async def finish(self, *, everything: bool) -> None:
        """Once this returns there is nothing to cancel, until the caller's next await."""
        while True:
            self.sweep(everything=everything)
            if all(job.done() for job in self.jobs.values()):
                return
            await asyncio.wait(self.jobs.values())

    def _start(self, attempt: str) -> None:
        if _is_open(self._state, attempt) and attempt not in self.jobs:
            self.jobs[attempt] = asyncio.ensure_future(self._pass_on(attempt))

    async def _pass_on(self, attempt: str) -> None:
        journal, task = self._root.journal, self._state.steps[attempt].started.task
        handle = _handle(self._state, attempt, journal.load)
        if ending := await _cancel(journal.run, handle, self._places):
            frame = replace(self._root, id=attempt, opened=self._state.tasks[task].opened)
            note(frame, ENDING, ending)
