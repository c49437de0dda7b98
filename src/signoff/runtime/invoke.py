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
        return await _in_task(call, then=ended)
    value = await in_thread(call, then=ended)
    if inspect.isawaitable(value):
        return await _in_task(lambda: value, then=strays.begin(frame, step or ""))
    return value


async def _in_task(call: Callable[[], Awaitable[Any]], then: Callable[[], object]) -> Any:
    """The caller waits for the outcome and not for the task, which may outlive a cancel."""
    loop = asyncio.get_running_loop()
    outcome = loop.create_future()
    task = loop.create_task(_settle(outcome, call))
    try:
        return await outcome
    finally:
        if task.cancel():
            task.add_done_callback(lambda _: then())
        else:
            then()


async def _settle(outcome: asyncio.Future[Any], call: Callable[[], Awaitable[Any]]) -> None:
    try:
        settle = partial(outcome.set_result, await call())
    except asyncio.CancelledError:
        settle = partial(outcome.set_exception, RuntimeError("it was cancelled from within"))
    except (SystemExit, StopIteration) as error:
        settle = partial(outcome.set_exception, RuntimeError(repr(error)))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        settle = partial(outcome.set_exception, error)
    if not outcome.done():
        settle()
