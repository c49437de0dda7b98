"""Keeping the gate's promises when several processes write to one run.

Each process folds the ledger for itself, and writes only about the tasks that it holds, so most
events commute. Intents do not: each spends from a shared budget, and may repeat another's effect.
So they are numbered, and the store takes only one under each number.
"""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from signoff.core.events import Event
from signoff.runtime.frame import Run

T = TypeVar("T")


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
