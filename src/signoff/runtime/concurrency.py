"""Running jobs concurrently: gather, first, quorum and hedging.

A suspended job never blocks or cancels another. A task that is no longer needed, such as the slower
copy of a hedged task, is recorded as canceled, so the ledger names it and a replay skips it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Mapping, Sized
from contextvars import ContextVar
from typing import Any, TypeVar

from signoff.core.records import Task
from signoff.core.tasks import step_id
from signoff.runtime import attempts, dispatch, steps
from signoff.runtime.delegation import Outcome, TaskRequest
from signoff.runtime.frame import Frame
from signoff.runtime.signals import RunSuspended, Signal, Suspended, most_serious

T = TypeVar("T")
U = TypeVar("U")


_QUORUMS: ContextVar[tuple["_Quorum", ...]] = ContextVar("counting", default=())
"""The quorums that the running job belongs to. The flow's other jobs do not see them."""


def width(frame: Frame, jobs: Iterable[Any]) -> int:
    """How many jobs to run at once: all of a list, or the team's concurrency for a generator."""
    return len(jobs) if isinstance(jobs, Sized) else frame.bound_team.team.concurrency


async def gather(jobs: Iterable[Awaitable[T]], width: int) -> list[T]:
    """Run up to `width` jobs at a time, and return their results in order."""
    return await _gather_with(lambda job: job, jobs, width)


async def _gather_with(
    run: Callable[[Awaitable[T]], Awaitable[U]], jobs: Iterable[Awaitable[T]], width: int
) -> list[U]:
    """As `gather`, with each job wrapped in `run`."""
    queue = enumerate(jobs)
    results: dict[int, U] = {}
    raised: dict[int, BaseException] = {}
    stopping = False

    async def work() -> None:
        nonlocal stopping
        while not stopping and (taken := next(queue, None)):
            index, job = taken
            try:
                results[index] = await run(job)
            except (Signal, Exception) as error:
                is_suspended = isinstance(error, Suspended)
                raised[index] = error.with_traceback(None) if is_suspended else error
                stopping |= isinstance(error, RunSuspended) or not is_suspended

    runners = [asyncio.ensure_future(work()) for _ in range(width)]
    try:
        crashes = await drain(runners)
    finally:
        await stop(runners)
        for _, unstarted in queue if isinstance(jobs, Collection) else ():
            if isinstance(unstarted, Coroutine):
                unstarted.close()
    if raised or crashes:
        raise most_serious([*(raised[index] for index in sorted(raised)), *crashes])
    if any(runner.cancelled() for runner in runners):
        raise RuntimeError("a job was cancelled while it was being gathered")
    return [results[index] for index in sorted(results)]


async def first(
    frame: Frame, key: str, jobs: Mapping[str, asyncio.Future[Any]], timeout: float | None = None
) -> str | None:
    """The name of the job that finished first, or None on a timeout. This is recorded."""
    step = frame.step(key)
    raced = None if steps.recorded(frame, step, "value", "first") else await _race(jobs, timeout)
    name: str | None = steps.remember(frame, step, "first", lambda: raced)
    if name is not None and name not in jobs:
        raise steps.mismatch(step, f"the job {name}", "others")
    return name


async def _race(jobs: Mapping[str, asyncio.Future[Any]], timeout: float | None) -> str | None:
    while True:
        jobs = {name: job for name, job in jobs.items() if not job.cancelled()}
        if not jobs:
            raise ValueError("there is no job to wait for")
        ended = {name: job.exception() for name, job in jobs.items() if job.done()}
        for name, error in ended.items():
            if error is None:
                return name
        raised = [error for error in ended.values() if error]
        running = [job for job in jobs.values() if not job.done()]
        if not running or any(not isinstance(error, Suspended) for error in raised):
            raise most_serious(raised)
        done, _ = await asyncio.wait(running, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if not done:
            return None


async def stop(jobs: Collection[asyncio.Future[Any]]) -> None:
    """Cancel the jobs, and wait for them to end."""
    for job in jobs:
        job.cancel()
    await drain(jobs)


async def drain(jobs: Collection[asyncio.Future[Any]]) -> list[BaseException]:
    """Wait for all the jobs, even those added meanwhile, and return what they raised."""
    while running := [job for job in jobs if not job.done()]:
        await asyncio.wait(running)
    return [error for job in jobs if not job.cancelled() and (error := job.exception())]


class _Quorum:
    def __init__(self, frame: Frame, size: int) -> None:
        self.frame, self.size, self.accepted = frame, size, 0
        self.reached: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.held: list[str] = []
        """The keys of suspended tasks, which cannot notice that the quorum is reached."""
        self.suspended: list[Suspended] = []

    async def count(self, job: Awaitable[T]) -> list[T]:
        """A list with the job's outcome if that is accepted, and otherwise an empty one."""
        try:
            outcome = await job
        except RunSuspended:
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

    def cancel(self, task: Task) -> None:
        attempts.cancel(self.frame, task, f"The quorum of {self.size} was reached without it.")


async def quorum(frame: Frame, jobs: Iterable[Awaitable[T]], size: int) -> list[T]:
    """Return the accepted outcomes. Once there are `size`, cancel the remaining tasks.

    Jobs that have not started still open their tasks, so the ledger names every branch, and a
    replay returns the same outcomes whichever job was quickest.
    """
    if size < 1:
        raise ValueError("a quorum is 1 or more")
    tally = _Quorum(frame, size)
    outer = _QUORUMS.set((*_QUORUMS.get(), tally))
    try:
        found = await _gather_with(tally.count, jobs, width(frame, jobs))
    finally:
        _QUORUMS.reset(outer)
    if tally.reached.done():
        for key in tally.held:
            tally.cancel(_task(frame, key))
    elif tally.suspended:
        raise most_serious(tally.suspended)
    return [outcome for accepted in found for outcome in accepted]


def delegate_or_hedge(frame: Frame, key: str, request: TaskRequest) -> Awaitable[Outcome]:
    delay = request.options.get("hedge")
    if delay and frame.bound_team.member(request.worker).worker.is_harmless:
        return _hedged(frame, key, request, delay)
    return (_delegate_until_quorum if _QUORUMS.get() else dispatch.delegate)(frame, key, request)


async def _hedged(frame: Frame, key: str, request: TaskRequest, delay: float) -> Outcome:
    """Start a second copy of a slow task. The first copy to be accepted replaces the other."""
    copies = {key: asyncio.ensure_future(_delegate_until_quorum(frame, key, request))}
    try:
        if await first(frame, f"{key}~slow", copies, delay):
            return await copies[key]
        copies[f"{key}~hedge"] = asyncio.ensure_future(
            _delegate_until_quorum(frame, f"{key}~hedge", request)
        )
        quicker = await first(frame, f"{key}~quicker", copies)
        winner, loser = sorted(copies, key=lambda name: name != quicker)
        if not (await copies[winner]).accepted:
            winner, loser = loser, winner
        outcome = await copies[winner]
    finally:
        await stop(copies.values())
    attempts.cancel(frame, _task(frame, loser), f"{outcome.id} finished first.")
    dispatch.replace_task(frame, _task(frame, loser), by=_task(frame, winner))
    return outcome


async def _delegate_until_quorum(frame: Frame, key: str, request: TaskRequest) -> Outcome:
    """Run a task until it ends, or until a quorum that it belongs to is reached."""
    quorums = {one.reached: one for one in _QUORUMS.get() if one.frame is frame}
    if not quorums:
        return await dispatch.delegate(frame, key, request)
    if any(reached.done() for reached in quorums):
        dispatch.open_task(frame, key, frame.bound_team.member(request.worker), request)
    else:
        job = asyncio.ensure_future(dispatch.delegate(frame, key, request))
        try:
            either: list[asyncio.Future[Any]] = [job, *quorums]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await stop([job])
        if not job.cancelled():
            for one in quorums.values() if isinstance(job.exception(), Suspended) else ():
                one.held.append(key)
            return job.result()
    task = _task(frame, key)
    next(one for reached, one in quorums.items() if reached.done()).cancel(task)
    frame.labels |= task.labels
    return Outcome(task, request, frame.journal)


def _task(frame: Frame, key: str) -> Task:
    return frame.state.tasks[step_id(frame.id, key)]
