"""Calling a user's function, sync or async, so that it can be given up on."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from signoff.models.threads import in_thread
from signoff.runtime import strays
from signoff.runtime.frame import Frame


async def invoke(frame: Frame, call: Callable[[], Any], step: str | None = None) -> Any:
    """Whatever goes wrong in the function is raised as an Exception, and concerns only the caller.

    If the caller is cancelled it returns at once. A thread cannot be killed and a coroutine may
    refuse to be, so the call is left as a stray of `step`, whose late result nobody reads.
    """
    ended = strays.begin(frame, step or "")
    if inspect.iscoroutinefunction(call):
        task = asyncio.ensure_future(_contained(call))
        task.add_done_callback(lambda _: ended())
        return await _wait(task)
    value = await _wait(in_thread(call, then=ended))
    if inspect.isawaitable(value):
        return await invoke(frame, partial(_contained, lambda: value), step)
    return value


async def _wait(work: asyncio.Future[Any]) -> Any:
    try:
        await asyncio.wait([work])
    except asyncio.CancelledError:
        work.add_done_callback(lambda late: late.cancelled() or late.exception())
        if isinstance(work, asyncio.Task):
            work.cancel()
        raise
    if work.cancelled():
        raise RuntimeError("it was cancelled from within")
    return work.result()


async def _contained(call: Callable[[], Awaitable[Any]]) -> Any:
    try:
        return await call()
    except SystemExit as error:
        raise RuntimeError(repr(error)) from error
