"""Calling a user's function so that we can stop waiting for it, and knowing if it still runs."""

import asyncio
import inspect
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from signoff.core.encoding import digest
from signoff.core.events import Process
from signoff.models.threads import in_thread
from signoff.runtime.frame import Frame

GRACE_SECONDS = 0.5
"""How long something that was just cancelled or killed gets to end."""
POLL_SECONDS = 0.01

_running: dict[object, tuple[str, float, str]] = {}
"""The steps whose code is still running. This is global, not per run, because a thread can
outlive the run that started it, and the same process may then resume that run."""


async def invoke(frame: Frame, call: Callable[[], Any], step: str | None = None) -> Any:
    """Call a sync or async function. Any failure in it, even SystemExit, raises an Exception.

    If the caller is cancelled, this returns at once. A thread cannot be killed and a coroutine may
    ignore a cancel, so the function may keep running: `has_ended(frame, step)` tells. Its late
    result is dropped.
    """
    ended = begin_call(frame, step or "")
    if inspect.iscoroutinefunction(call):
        return await _in_task(call, then=ended)
    value = await in_thread(call, then=ended)
    if inspect.isawaitable(value):
        return await _in_task(lambda: value, then=begin_call(frame, step or ""))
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


def begin_call(frame: Frame, step: str) -> Callable[[], object]:
    """Mark the step's code as running. Call the returned function, from any thread, when it
    ends."""
    token = object()
    _running[token] = _name(frame, step)
    return partial(_running.pop, token)


async def has_ended(frame: Frame, step: str) -> bool:
    """Is it certain that the code of the step's last try is no longer running?"""
    if (by := frame.state.steps[step].by) and by != this_process():
        return _is_gone(by)
    for _ in range(round(GRACE_SECONDS / POLL_SECONDS)):
        if _name(frame, step) not in _running.copy().values():
            return True
        await asyncio.sleep(POLL_SECONDS)
    return False


def _name(frame: Frame, step: str) -> tuple[str, float, str]:
    return frame.journal.first_run, frame.state.started_at, step


def this_process() -> Process:
    space = None
    with suppress(OSError):  # only Linux tells
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        space = digest(boot, str(Path("/proc/self/ns/pid").readlink()))
    return Process(host=socket.gethostname(), pid=os.getpid(), space=space)


def _is_gone(process: Process) -> bool:
    """False for a process on another machine, which may only be frozen and act when it wakes."""
    is_visible = process.space is not None and process.space == this_process().space
    try:
        return is_visible and ") Z " in Path(f"/proc/{process.pid}/stat").read_text()
    except OSError:
        return not Path(f"/proc/{process.pid}").exists()
