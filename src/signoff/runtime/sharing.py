"""Keeping the gate's promises when several processes write to one run.

Each process folds the ledger for itself, and writes only about the tasks that it holds, so most
events commute. Intents do not: each spends from a shared budget, and may repeat another's effect.
So they are numbered, and the store takes only one under each number.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from signoff.core import events as e
from signoff.core.events import Event, StepStarted
from signoff.runtime.frame import Run

T = TypeVar("T")

_ENDS_A_WAIT = (
    e.StepFinished,
    e.StepInterrupted,
    e.ErrandEnded,
    e.StopRequested,
    # These give up on the steps of a coordinator that has gone.
    e.RunTaken,
    e.RunResumed,
    e.RunStopped,
)


async def intend(run: Run, admitted: Callable[[], Awaitable[StepStarted]]) -> StepStarted:
    """An intent lands only if the gate had seen every intent before it."""
    async with run.turn:
        await run.journal.flush()
        while True:
            intent = await admitted()
            if await contest(run, intent, f"intent {run.journal.state.intents + 1}"):
                return intent


async def contest(run: Run, event: Event, once: str) -> bool:
    return await seen_through(run, run.journal.contest(event, once))


async def seen_through(run: Run, work: Awaitable[T]) -> T:
    """A cancel waits for the work to end, unless the ledger can no longer be written."""
    job, ended = asyncio.ensure_future(work), asyncio.ensure_future(run.journal.ended.wait())
    cancelled = False
    while not (job.done() or ended.done()):
        try:
            await asyncio.wait([job, ended], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            cancelled = True
    ended.cancel()
    if job.cancel() or cancelled:
        raise asyncio.CancelledError
    return job.result()


def notice(run: Run, event: Event) -> None:
    """What another process held may be what a step here is waiting for."""
    if isinstance(event, _ENDS_A_WAIT):
        run.pulse()
