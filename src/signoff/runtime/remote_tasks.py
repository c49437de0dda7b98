"""Tasks at a remote (A2A) agent, which keep running whether or not we wait for them.

An attempt records its remote task's id in a value step. With that, a resume can reattach to the
task, and any process that drives the run can cancel it. (A remote *attempt* is something else: one
that our own worker process runs. See `cluster/`.)
"""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from signoff.config.remotes import Remote
from signoff.core import closure
from signoff.core.budget import Spend
from signoff.core.contract import Record
from signoff.core.errors import clip
from signoff.core.events import Event, StepFinished, TaskEnded
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.tasks import step_id
from signoff.programs.a2a import ENDED, Declined, Forgotten, Outage
from signoff.runtime import steps
from signoff.runtime.frame import Frame

log = logging.getLogger("signoff")

NOTED = "remote"
"""The name of the value steps that this module records."""
HANDLE, ENDING = "remote-task", "remote-ending"
CANCEL_SECONDS = 5
CANCELS_AT_ONCE = 32


class InDoubt(BaseException):
    """Unsafe work may have reached the agent, but the agent never returned a task id."""


class Handle(Record):
    agent: Remote
    task: str


def _step(run: str, attempt: str, key: str) -> str:
    """The id includes the run's, so that a fork neither reattaches to nor cancels its parent's
    task."""
    return step_id(attempt, f"~{run}~{key}")


def _outcome(run: str, state: State, attempt: str, key: str) -> StepFinished | None:
    step = state.steps.get(_step(run, attempt, key))
    return step.finished if step else None


def noted(frame: Frame, key: str) -> Any:
    """What the attempt has recorded under this key, or None."""
    outcome = _outcome(frame.journal.run, frame.state, frame.id, key)
    return outcome and frame.journal.load(outcome.value)


def note(frame: Frame, key: str, value: Any, spent: Spend | None = None) -> None:
    """Record a value, unless the attempt already has one under this key."""
    if noted(frame, key) is None:
        steps.note(frame, _step(frame.journal.run, frame.id, key), NOTED, value, spent)


def unsent(state: State, attempt: str) -> str:
    """The key under which to record that the attempt's latest try sent nothing."""
    return f"unsent-{state.steps[attempt].tries}"


def is_accounted_for(frame: Frame, attempt: str) -> bool:
    """Is another try safe? It is if we have the remote task's id, or never sent the task."""
    run, state = frame.journal.run, frame.state
    return attempt in state.steps and any(
        _outcome(run, state, attempt, key) for key in (HANDLE, unsent(state, attempt))
    )


def _open_handle(run: str, state: State, attempt: str, values: Values) -> Handle | None:
    outcome = _outcome(run, state, attempt, HANDLE)
    if outcome and not _outcome(run, state, attempt, ENDING):
        return Handle.model_validate(values.load(outcome.value))
    return None


def _attempts(state: State) -> list[str]:
    notes = (step.started.step for step in state.value_steps.get(NOTED, ()))
    named = (name.rpartition("/")[0] for name in notes if name.endswith(f"~{HANDLE}"))
    return [attempt for attempt in named if attempt in state.steps]


async def _cancel(handle: Handle, slots: asyncio.Semaphore) -> str | None:
    """Cancel a remote task. Returns its final state, or None if that is unknown."""
    try:
        agent = handle.agent.connect()  # importing the SDK must not count as the agent's delay
        async with slots, asyncio.timeout(CANCEL_SECONDS), agent:
            try:
                return (await agent.cancel(handle.task)).state
            except Declined:
                if (state := (await agent.get(handle.task, history=False)).state) in ENDED:
                    return state
                raise
    except Forgotten:
        return "forgotten"
    except (Declined, Outage, TimeoutError) as fault:
        task, why = clip(handle.task), str(fault) or "It gave no answer"
        log.warning("The task %r at %s may still be running. %s.", task, handle.agent.url, why)
        return None


def cancel_all(run: str, state: State, values: Values) -> None:
    """Cancel the remote tasks of a run that was canceled while no process was driving it."""
    handles = [one for at in _attempts(state) if (one := _open_handle(run, state, at, values))]

    async def cancel_each() -> None:
        slots = asyncio.Semaphore(CANCELS_AT_ONCE)
        await asyncio.gather(*(_cancel(handle, slots) for handle in handles))

    if handles and state.canceled:
        with ThreadPoolExecutor(1) as thread:  # the caller's own may be running a loop
            thread.submit(asyncio.run, cancel_each()).result()


class Cancels:
    """Cancels each remote task that the run no longer needs. A suspended attempt, as after
    Ctrl-C or when the budget runs out, keeps its task."""

    def __init__(self, root: Frame) -> None:
        self._root, self._state = root, root.state
        self._slots = asyncio.Semaphore(CANCELS_AT_ONCE)
        self.jobs: dict[str, asyncio.Future[None]] = {}

    def notice(self, event: Event) -> None:
        if NOTED not in self._state.value_steps:
            return
        if isinstance(event, TaskEnded):
            self._start(self._state.tasks[event.task].frame)
        elif isinstance(event, StepFinished):
            self._start(event.step)

    def sweep(self, *, everything: bool = False) -> None:
        state = self._state
        for attempt in _attempts(state):
            step = state.steps[attempt]
            is_abandoned = any(task.ended for task in state.lineage(step.started.task))
            if everything or state.canceled or step.finished or is_abandoned:
                self._start(attempt)

    async def finish(self) -> None:
        """Wait until nothing is left to cancel. That holds until the caller's next await."""
        if NOTED not in self._state.value_steps:
            return
        everything = closure.has_passed_its_checks(self._state)
        while True:
            self.sweep(everything=everything)
            if all(job.done() for job in self.jobs.values()):
                return
            await asyncio.wait(self.jobs.values())

    def _start(self, attempt: str) -> None:
        journal = self._root.journal
        handle = _open_handle(journal.run, self._state, attempt, journal)
        if handle and attempt not in self.jobs:
            self.jobs[attempt] = asyncio.ensure_future(self._pass_on(attempt, handle))

    async def _pass_on(self, attempt: str, handle: Handle) -> None:
        if ending := await _cancel(handle, self._slots):
            task = self._state.tasks[self._state.steps[attempt].started.task]
            note(replace(self._root, id=attempt, opened=task.opened), ENDING, ending)
