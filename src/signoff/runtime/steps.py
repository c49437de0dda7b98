"""A recorded step: intent before, outcome after, and on a replay only the outcome."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from typing import Any

from signoff.core.budget import Spend, forfeit
from signoff.core.encoding import storable
from signoff.core.errors import clip, describe
from signoff.core.events import StepFinished, StepInterrupted, StepKind, StepStarted
from signoff.core.failures import Code
from signoff.core.labels import UNLABELLED, Labels, in_order
from signoff.models.base import ModelError
from signoff.runtime import tracing
from signoff.runtime.frame import Frame
from signoff.runtime.signals import ReplayMismatch, RunSuspended, Signal, Waiting


def mismatch(step: str, recorded: str, asked: str) -> ReplayMismatch:
    now = "it with other inputs" if recorded == asked else asked
    return ReplayMismatch(
        f"The team no longer fits this run: at {step} the ledger has {recorded}, and the team now "
        f"asks for {now}. Undo the change and resume, or start a new run.",
        "team_changed",
    )


def recorded(
    frame: Frame, step: str, kind: StepKind, name: str, identity: str = ""
) -> StepFinished | None:
    """The outcome of this very step, if it has one."""
    if step in frame.state.tasks:
        raise mismatch(step, "a task", f"the {kind} step {name}")
    if (known := frame.state.steps.get(step)) is None:
        return None
    was = known.started
    if (was.kind, was.name, was.identity) != (kind, name, identity):
        raise mismatch(step, f"the {was.kind} step {was.name}", f"the {kind} step {name}")
    return known.finished


class OpenStep:
    """Make an intent durable, then run the body, which must `finish` or `interrupt` the step.

    `admitted` passes the gate and gives the intent. That is recorded with nothing in between, so
    what the gate saw still holds. It is a class because an async generator is slower.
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
            self._end(error)
            raise
        return intent

    async def __aexit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        try:
            if self._span:
                self._span.__exit__(kind, error, trace)
        finally:
            self._end(error)

    def _end(self, error: BaseException | None) -> None:
        frame = self._frame
        if error is not None and (cut := frame.state.in_flight.get(self._step)):
            interrupt(frame, self._step, error, forfeit(cut.started.reserved))
        if (known := frame.state.steps.get(self._step)) and known.started.reserved:
            frame.run.wake_waiters()


def finish(
    frame: Frame, step: str, value: Any, spent: Spend | None = None, labels: Labels = UNLABELLED
) -> StepFinished:
    stored = frame.journal.put(value)
    outcome = StepFinished(step=step, value=stored, spent=spent, labels=in_order(labels))
    frame.journal.record(outcome)
    tracing.finished(outcome, frame.journal)
    return outcome


def interrupt(frame: Frame, step: str, why: BaseException, spent: Spend | None = None) -> None:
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
    """A step that is only its value."""
    frame.journal.record(StepStarted(step=step, task=frame.task, kind="value", name=name))
    return finish(frame, step, value, spent, frame.labels)


def remember(frame: Frame, step: str, name: str, observe: Callable[[], Any]) -> Any:
    """Something that may differ between runs of a function, as it was the first time."""
    outcome = recorded(frame, step, "value", name) or note(frame, step, name, storable(observe()))
    # A replay does not read again what the observer read, so the labels come with the value.
    frame.labels = frame.labels.union(outcome.labels)
    return frame.journal.load(outcome.value)
