"""Tasks that may be called off: the slower copy of a hedged task, and those past a quorum.

A task that is called off ends as canceled in the ledger, so it is neither lost nor run by a replay.
"""

import asyncio
from collections.abc import Awaitable, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

from signoff.core.records import Task
from signoff.core.tasks import step_id
from signoff.runtime import attempts, dispatch, opening, parallel
from signoff.runtime.frame import Frame
from signoff.runtime.orders import Order, Outcome
from signoff.runtime.signals import Halted, Suspended, gravest

T = TypeVar("T")


class _Quorum:
    def __init__(self, frame: Frame, size: int) -> None:
        self.frame, self.size, self.accepted = frame, size, 0
        self.reached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.held: list[str] = []
        """The keys of tasks that were suspended, and so are not there to see it reached."""
        self.suspended: list[Suspended] = []

    async def count(self, job: Awaitable[T]) -> list[T]:
        """The job's outcome, if that is accepted."""
        try:
            outcome = await job
        except Halted:
            raise
        except Suspended as signal:
            self.suspended.append(signal)
            return []
        if not (isinstance(outcome, Outcome) and outcome.accepted):
            return []
        self.accepted += 1
        if self.accepted == self.size:
            self.reached.set_result(None)
        return [outcome]

    def call_off(self, task: Task) -> None:
        attempts.cancel(self.frame, task, f"The quorum of {self.size} was reached without it.")


_COUNTING: ContextVar[tuple[_Quorum, ...]] = ContextVar("counting", default=())
"""The quorums that the running job belongs to, which are no concern of the flow's other jobs."""


async def quorum(frame: Frame, jobs: Iterable[Awaitable[T]], size: int) -> list[T]:
    """Every job runs to its end, but once `size` are accepted its tasks are canceled as they open.

    So the ledger names each branch, and a replay gives the same outcomes whoever was quickest.
    """
    if size < 1:
        raise ValueError("a quorum is 1 or more")
    tally = _Quorum(frame, size)
    outer = _COUNTING.set((*_COUNTING.get(), tally))
    try:
        found = await parallel.through(tally.count, jobs, parallel.width(frame, jobs))
    finally:
        _COUNTING.reset(outer)
    if tally.reached.done():
        for key in tally.held:
            tally.call_off(_task(frame, key))
    elif tally.suspended:
        raise gravest(tally.suspended)
    return [outcome for accepted in found for outcome in accepted]


def delegate(frame: Frame, key: str, order: Order) -> Awaitable[Outcome]:
    patience = order.terms.get("hedge")
    if patience and frame.crew.seat(order.worker).worker.is_harmless:
        return _hedged(frame, key, order, patience)
    return (_branch if _COUNTING.get() else dispatch.delegate)(frame, key, order)


async def _hedged(frame: Frame, key: str, order: Order, patience: float) -> Outcome:
    copies = {key: asyncio.ensure_future(_branch(frame, key, order))}
    try:
        if await parallel.first(frame, f"{key}~slow", copies, patience):
            return await copies[key]
        copies[f"{key}~hedge"] = asyncio.ensure_future(_branch(frame, f"{key}~hedge", order))
        quicker = await parallel.first(frame, f"{key}~quicker", copies)
        winner, loser = sorted(copies, key=lambda name: name != quicker)
        if not (await copies[winner]).accepted:
            winner, loser = loser, winner
        outcome = await copies[winner]
    finally:
        await parallel.stop(copies.values())
    attempts.cancel(frame, _task(frame, loser), f"{outcome.id} finished first.")
    opening.replace(frame, _task(frame, loser), by=_task(frame, winner))
    return outcome


async def _branch(frame: Frame, key: str, order: Order) -> Outcome:
    """Run a task until it ends, or until a quorum that it belongs to is reached."""
    quorums = {one.reached: one for one in _COUNTING.get() if one.frame is frame}
    if not quorums:
        return await dispatch.delegate(frame, key, order)
    if any(reached.done() for reached in quorums):
        opening.open_task(frame, key, frame.crew.seat(order.worker), order)
    else:
        job = asyncio.ensure_future(dispatch.delegate(frame, key, order))
        try:
            either: list[asyncio.Future[Any]] = [job, *quorums]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await parallel.stop([job])
        if not job.cancelled():
            for one in quorums.values() if isinstance(job.exception(), Suspended) else ():
                one.held.append(key)
            return job.result()
    task = _task(frame, key)
    next(one for reached, one in quorums.items() if reached.done()).call_off(task)
    frame.labels |= task.labels
    return Outcome(task, order, frame.journal)


def _task(frame: Frame, key: str) -> Task:
    return frame.state.tasks[step_id(frame.id, key)]
