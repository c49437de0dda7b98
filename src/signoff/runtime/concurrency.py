"""Running steps side by side. One that is suspended never holds up, or cuts short, another."""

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


def width(frame: Frame, jobs: Iterable[Any]) -> int:
    """All of a list at once. Of a generator, as many as the team can work on."""
    return len(jobs) if isinstance(jobs, Sized) else frame.bound_team.team.concurrency


async def gather(jobs: Iterable[Awaitable[T]], width: int) -> list[T]:
    """Results in the order of the jobs. Jobs are drawn only as places come free."""
    return await through(lambda job: job, jobs, width)


async def through(
    run: Callable[[Awaitable[T]], Awaitable[U]], jobs: Iterable[Awaitable[T]], width: int
) -> list[U]:
    """Gather what `run` makes of each job."""
    queue = enumerate(jobs)
    results: dict[int, U] = {}
    raised: dict[int, BaseException] = {}
    halted = False

    async def work() -> None:
        nonlocal halted
        while not halted and (drawn := next(queue, None)):
            place, job = drawn
            try:
                results[place] = await run(job)
            except (Signal, Exception) as error:
                passing = isinstance(error, Suspended)
                raised[place] = error.with_traceback(None) if passing else error
                halted |= isinstance(error, RunSuspended) or not passing

    lanes = [asyncio.ensure_future(work()) for _ in range(width)]
    try:
        broken = await drain(lanes)
    finally:
        await stop(lanes)
        for _, unstarted in queue if isinstance(jobs, Collection) else ():
            if isinstance(unstarted, Coroutine):
                unstarted.close()
    if raised or broken:
        raise most_serious([*(raised[place] for place in sorted(raised)), *broken])
    if any(lane.cancelled() for lane in lanes):
        raise RuntimeError("a job was cancelled while it was being gathered")
    return [results[place] for place in sorted(results)]


async def first(
    frame: Frame, key: str, jobs: Mapping[str, asyncio.Future[Any]], timeout: float | None = None
) -> str | None:
    """The job that finished first, or None if time ran out. The answer is recorded."""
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
    for job in jobs:
        job.cancel()
    await drain(jobs)


async def drain(jobs: Collection[asyncio.Future[Any]]) -> list[BaseException]:
    """Wait for all the jobs, even those added meanwhile, and give what they raised."""
    while running := [job for job in jobs if not job.done()]:
        await asyncio.wait(running)
    return [error for job in jobs if not job.cancelled() and (error := job.exception())]


# Tasks that may be called off: the slower copy of a hedged task, and those past a quorum.
#
# A task that is called off ends as canceled in the ledger, so it is neither lost nor run by a
# replay.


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
        found = await through(tally.count, jobs, width(frame, jobs))
    finally:
        _COUNTING.reset(outer)
    if tally.reached.done():
        for key in tally.held:
            tally.call_off(_task(frame, key))
    elif tally.suspended:
        raise most_serious(tally.suspended)
    return [outcome for accepted in found for outcome in accepted]


def delegate_or_hedge(frame: Frame, key: str, request: TaskRequest) -> Awaitable[Outcome]:
    patience = request.options.get("hedge")
    if patience and frame.bound_team.member(request.worker).worker.is_harmless:
        return _hedged(frame, key, request, patience)
    return (_branch if _COUNTING.get() else dispatch.delegate)(frame, key, request)


async def _hedged(frame: Frame, key: str, request: TaskRequest, patience: float) -> Outcome:
    copies = {key: asyncio.ensure_future(_branch(frame, key, request))}
    try:
        if await first(frame, f"{key}~slow", copies, patience):
            return await copies[key]
        copies[f"{key}~hedge"] = asyncio.ensure_future(_branch(frame, f"{key}~hedge", request))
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


async def _branch(frame: Frame, key: str, request: TaskRequest) -> Outcome:
    """Run a task until it ends, or until a quorum that it belongs to is reached."""
    quorums = {one.reached: one for one in _COUNTING.get() if one.frame is frame}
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
    next(one for reached, one in quorums.items() if reached.done()).call_off(task)
    frame.labels |= task.labels
    return Outcome(task, request, frame.journal)


def _task(frame: Frame, key: str) -> Task:
    return frame.state.tasks[step_id(frame.id, key)]
