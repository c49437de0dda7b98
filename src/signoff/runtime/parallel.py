"""Running steps side by side. One that is suspended never holds up, or cuts short, another."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Mapping
from typing import Any, TypeVar

from signoff.runtime import steps
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Halted, Signal, Suspended, gravest

T = TypeVar("T")


async def gather(
    jobs: Iterable[Awaitable[T]], width: int, enough: Callable[[T], bool] = lambda _: False
) -> list[T]:
    """Results in the order of the jobs. Jobs are drawn only as places come free.

    Once `enough` says so, the rest are cancelled and left out.
    """
    queue = enumerate(jobs)
    results: dict[int, T] = {}
    raised: list[BaseException] = []
    halted = satisfied = False

    async def work() -> None:
        nonlocal halted, satisfied
        try:
            while not (halted or satisfied) and (drawn := next(queue, None)):
                try:
                    value = results[drawn[0]] = await drawn[1]
                except Suspended as signal:
                    raised.append(signal.with_traceback(None))
                    halted |= isinstance(signal, Halted)
                else:
                    satisfied |= enough(value)
        except (Signal, Exception) as error:
            raised.append(error)
            halted = True

    lanes = {asyncio.ensure_future(work()) for _ in range(width)}
    try:
        while lanes and not satisfied:
            _, lanes = await asyncio.wait(lanes, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await stop(lanes)
        for _, unstarted in queue if isinstance(jobs, Collection) else ():
            if isinstance(unstarted, Coroutine):
                unstarted.close()
    if raised and not satisfied:
        raise gravest(raised)
    return [results[place] for place in sorted(results)]


async def first(
    frame: Frame, key: str, jobs: Mapping[str, asyncio.Future[Any]], timeout: float | None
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
    """Wait for all the jobs, and give what they raised."""
    if jobs:
        await asyncio.wait(jobs)
    return [error for job in jobs if not job.cancelled() and (error := job.exception())]
