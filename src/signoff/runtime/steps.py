"""Recorded steps. A step is an attempt, a model call, a tool call or a recorded value.

Its intent (StepStarted) is on disk before it runs, and its outcome (StepFinished) is recorded
after. A replay finds the outcome and skips the work.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any

from signoff.core.budget import Spend, forfeit
from signoff.core.encoding import digest, storable
from signoff.core.errors import clip, describe
from signoff.core.events import (
    Hash,
    StepFinished,
    StepInterrupted,
    StepKind,
    StepStarted,
    TaskOpened,
)
from signoff.core.failures import Code
from signoff.core.labels import UNLABELLED, Labels, in_order
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.models.base import ModelError
from signoff.runtime import tracing
from signoff.runtime.frame import Frame
from signoff.runtime.signals import ReplayMismatch, RunSuspended, Signal, Waiting


def recorded(
    frame: Frame, step: str, kind: StepKind, name: str, identity: str = ""
) -> StepFinished | None:
    """The step's outcome, if it has one. Raises if the ledger has another step under this id."""
    if step in frame.state.tasks:
        raise mismatch(step, "a task", f"the {kind} step {name}")
    if (known := frame.state.steps.get(step)) is None:
        return None
    was = known.started
    if (was.kind, was.name, was.identity) != (kind, name, identity):
        raise mismatch(step, f"the {was.kind} step {was.name}", f"the {kind} step {name}")
    return known.finished


class OpenStep:
    """Write a step's intent to disk, then run the body, which must `finish` or `interrupt` it.

    `admitted` passes the gate and returns the intent. No await comes between that and recording it,
    so the gate's decision still holds. This is a class because `asynccontextmanager` is slower.
    """

    def __init__(
        self, frame: Frame, step: str, admitted: Callable[[], Awaitable[StepStarted]]
    ) -> None:
        self._frame, self._step, self._admitted = frame, step, admitted
        self._span: AbstractContextManager[object] | None = None

    async def __aenter__(self) -> StepStarted:
        frame, state = self._frame, self._frame.state
        try:
            if cluster := frame.run.cluster:
                intent = await cluster.record_intent(self._admitted)
            else:
                frame.journal.record(intent := await self._admitted())
                await frame.journal.flush()
            if state.canceled or (frame.opened and state.tasks[frame.task].ended):
                raise RunSuspended("canceled", "A person stopped the run.", "stop_requested")
            if span := tracing.of_step(frame, intent):
                span.__enter__()
                self._span = span
        except BaseException as error:
            self._end(error, has_run=False)
            raise
        return intent

    async def __aexit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        try:
            if self._span:
                self._span.__exit__(kind, error, trace)
        finally:
            self._end(error)

    def _end(self, error: BaseException | None, *, has_run: bool = True) -> None:
        frame = self._frame
        if error is not None and (cut := frame.state.in_flight.get(self._step)):
            interrupt(frame, self._step, error, forfeit(cut.started.reserved) if has_run else None)
        if (known := frame.state.steps.get(self._step)) and known.started.reserved:
            frame.run.wake_waiters()


def finish(
    frame: Frame,
    step: str,
    value: Any,
    spent: Spend | None = None,
    labels: Labels = UNLABELLED,
    conversation: Hash | None = None,
) -> StepFinished:
    """Record a step's outcome."""
    stored = frame.journal.put(value)
    outcome = StepFinished(
        step=step, value=stored, spent=spent, labels=in_order(labels), conversation=conversation
    )
    frame.journal.record(outcome)
    tracing.finished(outcome, frame.journal)
    return outcome


def interrupt(frame: Frame, step: str, why: BaseException, spent: Spend | None = None) -> None:
    """Record that a try ended with no outcome."""
    reason, code = _described(why)
    blocked = isinstance(why, Waiting)
    frame.journal.record(
        StepInterrupted(step=step, reason=reason, code=code, spent=spent, blocked=blocked)
    )
    tracing.interrupted(step, why)


def _described(why: BaseException) -> tuple[str, Code | None]:
    if isinstance(why, Signal):
        return why.reason, why.code
    if isinstance(why, ModelError):
        return clip(str(why), 2000), "model_error"
    return describe(why), None


def note(
    frame: Frame, step: str, name: str, value: Any, spent: Spend | None = None
) -> StepFinished:
    """Record a value as a step that starts and finishes at once."""
    frame.journal.record(StepStarted(step=step, task=frame.task, kind="value", name=name))
    return finish(frame, step, value, spent, frame.labels)


def remember(frame: Frame, step: str, name: str, observe: Callable[[], Any]) -> Any:
    """Call `observe` once and record its value. A replay returns the recorded value."""
    outcome = recorded(frame, step, "value", name) or note(frame, step, name, storable(observe()))
    # A replay skips `observe`, so the labels of what it read are stored with the value.
    frame.labels = frame.labels.union(outcome.labels)
    return frame.journal.load(outcome.value)


def idempotency_key(frame: Frame, task: TaskOpened | None, *call: str) -> str:
    """A key that stays the same for the same work across retries, resumes and forks.

    With --reuse it changes when one of the task's items does. A task that names no item may have
    read any of them, so a change to any item changes its key.
    """
    work, keys = task.work if task else "", frame.state.started.keys
    if keys is None:
        return digest(frame.journal.first_run, frame.state.started_at, work, *call)
    items = task.items if task and task.items else keys.revisions
    revisions = filter(None, map(keys.revisions.get, items))
    work = first_work(task, frame.state, frame.journal) if task else ""
    return digest(keys.line, keys.at, work, *call, *revisions)


def first_work(task: TaskOpened, state: State, values: Values) -> str:
    """The task's `work` digest, as it was before its rows moved."""
    keys = state.started.keys
    if not (keys and (keys.work or keys.first_ids)):
        return task.work
    content = work_by_content(task, state, values)
    has_moved = any(item in keys.first_ids for item in task.items)
    return keys.work.get(content, content if has_moved else task.work)


def work_by_content(task: TaskOpened, state: State, values: Values) -> str:
    """It stays the same when a row moves. With no inputs, it equals the first `work` digest."""
    first_ids = state.started.keys.first_ids if state.started.keys else {}
    items = [first_ids.get(item, item) for item in task.items]
    read = [values.report(ref.hash).result for ref in state.artifacts.given(task)]
    return digest(task.worker, task.instruction, items, read, task.missing)


def mismatch(step: str, recorded: str, asked: str) -> ReplayMismatch:
    now = "it with other inputs" if recorded == asked else asked
    return ReplayMismatch(
        f"The team no longer fits this run: at {step} the ledger has {recorded}, and the team now "
        f"asks for {now}. Undo the change and resume, or start a new run.",
        "team_changed",
    )
