"""Running steps side by side. One that is suspended never holds up, or cuts short, another."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Mapping, Sized
from typing import Any, TypeVar

from signoff.runtime import steps
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Halted, Signal, Suspended, gravest

T = TypeVar("T")
U = TypeVar("U")


def width(frame: Frame, jobs: Iterable[Any]) -> int:
    """All of a list at once. Of a generator, as many as the team can work on."""
    return len(jobs) if isinstance(jobs, Sized) else frame.crew.team.concurrency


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
                halted |= isinstance(error, Halted) or not passing

    lanes = [asyncio.ensure_future(work()) for _ in range(width)]
    try:
        broken = await drain(lanes)
    finally:
        await stop(lanes)
        for _, unstarted in queue if isinstance(jobs, Collection) else ():
            if isinstance(unstarted, Coroutine):
                unstarted.close()
    if raised or broken:
        raise gravest([*(raised[place] for place in sorted(raised)), *broken])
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
        raise steps.misfit(step, f"the job {name}", "others")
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
            raise gravest(raised)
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
