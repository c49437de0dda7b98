"""What a flow passes to `delegate`, and the `Outcome` that it gets back."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypedDict

from msgspec import Struct

from signoff.config.fields import Columns
from signoff.config.result_type import Typed
from signoff.config.team import Worker
from signoff.core import closure, result
from signoff.core.contract import Artifact, Report, StopReason
from signoff.core.events import ArtifactRef
from signoff.core.records import Task
from signoff.core.tasks import Purpose, TaskState
from signoff.store.journal import Journal


class TaskOptions(TypedDict, total=False):
    """The keyword arguments of `Context.delegate`."""

    task: str
    """What to do. By default, the worker's job."""
    items: Sequence[str]
    """The ids of the scope items that it must cover."""
    inputs: Sequence["Outcome"]
    """Earlier outcomes. The worker gets their accepted work as its inputs."""
    reason: str
    stop_when: str
    criteria: str
    """If given, a model in a fresh context judges the result against these."""
    feedback: str
    replaces: Sequence["Outcome"]
    """Earlier outcomes that stop counting. This task must be accepted in their place."""
    purpose: Purpose
    """An "advice" task needs no evidence and covers no item, and its failure blocks nothing."""
    result: Typed
    """Overrides the worker's own result type."""
    talk_only: bool
    """A model worker gets no tools for this task."""
    hedge: float | None
    """Seconds after which a second copy starts, if the worker has no effects. Only one counts."""


class TaskRequest(Struct, frozen=True):
    """One call of `delegate`. The fields after `options` are for reviewers and integrators."""

    worker: str
    options: TaskOptions
    inputs: Sequence[str] = ()
    """More input artifacts, by id."""
    draft: ArtifactRef | None = None
    missing: Sequence[str] = ()

    def result_type(self, worker: Worker) -> Typed | None:
        """The run's columns are an item's row, so a step that sums up or advises has none."""
        is_row = self.options.get("items") and self.options.get("purpose", "work") == "work"
        own = None if isinstance(worker.result, Columns) and not is_row else worker.result
        return self.options.get("result") or own


class Outcome:
    """How a task ended."""

    def __init__(self, task: Task, request: TaskRequest, journal: Journal) -> None:
        self._task, self._request, self._journal = task, request, journal

    @property
    def id(self) -> str:
        return self._task.id

    @property
    def worker(self) -> str:
        return self._request.worker

    @property
    def status(self) -> TaskState:
        return self._task.state

    @property
    def accepted(self) -> bool:
        return self._task.accepted

    @property
    def covered(self) -> list[str]:
        """Its items that were accepted: all or none, unless it is a team that fell short."""
        if self.accepted:
            return list(self._task.opened.items)
        in_part = self._task.opened.team and self.status == "partial"
        return list(self.report.covered or ()) if in_part else []

    @property
    def waived(self) -> bool:
        """Has a person waived it? That can change before a resume, so use it only to decide to
        go on where you would otherwise stop."""
        return closure.is_waived(self._journal.state, self._task)

    @property
    def reason(self) -> str:
        """Why it was not accepted."""
        return self._task.reason

    @property
    def feedback(self) -> str:
        """The reason as its worker would be told it, which may have words of a source."""
        verdicts = self._task.verdicts
        is_last = verdicts and verdicts[-1].feedback == self.reason
        return (verdicts[-1].detail if is_last else "") or self.reason

    @property
    def stop_reason(self) -> StopReason | None:
        return self._task.stop_reason

    @cached_property
    def report(self) -> Report:
        """The worker's last report, accepted or not."""
        stored = self._task.report
        return self._journal.report(stored).as_report() if stored else Report(status="failed")

    @property
    def handed_to(self) -> str | None:
        """The worker that it was handed off to, if that handoff is allowed."""
        return self.report.handoff if self.status == "partial" else None

    @property
    def result(self) -> Any:
        """The accepted result, or None."""
        return self.report.result if self.accepted else None

    @cached_property
    def artifact(self) -> Artifact | None:
        ref = self._journal.state.artifacts.get(self.id)
        return result.artifact(ref, self._journal) if ref else None

    def __repr__(self) -> str:
        return f"<Outcome {self.id}: {self.status}>"
