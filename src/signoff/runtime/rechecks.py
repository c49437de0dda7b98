"""Holding accepted work to checks that have changed since, when a run is resumed or forked."""

from collections.abc import AsyncIterator

from signoff.core import closure
from signoff.core.events import CheckedAgain
from signoff.core.records import Task
from signoff.core.tasks import CHECK
from signoff.runtime import attempts
from signoff.runtime.crew import Seat
from signoff.runtime.dispatch import case_for
from signoff.runtime.frame import Extension, Frame
from signoff.runtime.orders import Order
from signoff.runtime.signals import Suspended
from signoff.runtime.verifier import code_fault
from signoff.store import secrets


class Recheck(Extension):
    async def after_task(self, parent: Frame, seat: Seat, task: Task, order: Order) -> None:
        """Later steps may rest on accepted work, so it cannot be redone. No more is built on it."""
        rejected = [name async for name in _rejected_now(parent, seat, task, order)]
        if gaps := [*closure.rejected_gaps(parent.state, rejected).values()]:
            fix = (
                f"To do it again, start a new run with --reuse {parent.journal.run}. "
                "To go on with this run, undo the change or waive it."
            )
            raise Suspended(
                gaps[0].stop_reason, f"{closure.explain(gaps).rstrip('.')}. {fix}", "not_accepted"
            )


async def _rejected_now(parent: Frame, seat: Seat, task: Task, order: Order) -> AsyncIterator[str]:
    """A replay does not enter a finished attempt, so the tasks within it are checked here too."""
    state = parent.state
    if task.replaced_by or task.opened.purpose == "advice":
        return
    if task.accepted or task.state == "partial":
        frame = attempts.frame_for(parent, seat, task)
        seats = {one.account: one for one in frame.crew.seats.values()}
        for child in state.children.get(task.frame, ()):
            inner = seats[child.opened.worker]
            async for name in _rejected_now(frame, inner, child, Order(inner.name, {})):
                yield name
    present = state.checks.get(seat.account)
    is_due = task.id in state.rejected or present not in (None, task.passed)
    stands = task.accepted and not closure.is_waived(state, task)
    if stands and is_due and await _check_again(parent, seat, task, order):
        yield task.id


async def _check_again(parent: Frame, seat: Seat, task: Task, order: Order) -> bool:
    """True if the checks now reject it."""
    assert task.report, "accepted work has a report"
    frame = attempts.frame_for(parent, seat, task, CHECK)
    case = case_for(frame, parent, seat, task, order, parent.journal.report(task.report))
    fault = await code_fault(case)
    parent.journal.record(
        CheckedAgain(task=task.id, fault=secrets.strike(fault.text) if fault else None)
    )
    return fault is not None
