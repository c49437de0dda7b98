"""Checking accepted work again, when a run is resumed or forked after its checks have changed."""

from collections.abc import AsyncIterator

from signoff.checks.verifier import check_in_code
from signoff.core import closure
from signoff.core.events import CheckedAgain
from signoff.core.records import Task
from signoff.core.tasks import CHECK
from signoff.runtime import attempts
from signoff.runtime.bound_team import BoundWorker
from signoff.runtime.delegation import TaskRequest
from signoff.runtime.dispatch import submission_for
from signoff.runtime.frame import Extension, Frame
from signoff.runtime.signals import Suspended
from signoff.store import secrets


class Recheck(Extension):
    async def after_task(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        """Suspend the run if the task now fails. Later steps may rely on it, so it isn't redone."""
        rejected = [name async for name in _rejected_now(parent, member, task, request)]
        if gaps := [*closure.rejected_gaps(parent.state, rejected).values()]:
            fix = (
                f"To do it again, start a new run with --reuse {parent.journal.run}. "
                "To continue this run, undo the change or waive it."
            )
            raise Suspended(
                gaps[0].stop_reason, f"{closure.explain(gaps).rstrip('.')}. {fix}", "not_accepted"
            )


async def _rejected_now(
    parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
) -> AsyncIterator[str]:
    """A replay does not enter a finished attempt, so the tasks within it are checked here too."""
    state = parent.state
    if task.replaced_by or task.opened.purpose == "advice":
        return
    if task.accepted or task.state == "partial":
        frame = attempts.frame_for(parent, member, task)
        members = {one.account: one for one in frame.bound_team.members.values()}
        for child in state.children.get(task.frame, ()):
            inner = members[child.opened.worker]
            async for name in _rejected_now(frame, inner, child, TaskRequest(inner.name, {})):
                yield name
    present = state.checks.get(member.account)
    is_due = task.id in state.rejected or present not in (None, task.passed_checks)
    stands = task.accepted and not closure.is_waived(state, task)
    if stands and is_due and await _check_again(parent, member, task, request):
        yield task.id


async def _check_again(
    parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
) -> bool:
    """True if the checks now reject it."""
    assert task.report, "accepted work has a report"
    frame = attempts.frame_for(parent, member, task, CHECK)
    submission = submission_for(
        frame, parent, member, task, request, parent.journal.report(task.report)
    )
    failure = await check_in_code(submission)
    parent.journal.record(
        CheckedAgain(task=task.id, fault=secrets.strike(failure.text) if failure else None)
    )
    return failure is not None
