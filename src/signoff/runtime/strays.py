"""Which steps still have code running, though the run may have given up on them.

This belongs to the process and not to a run, because a thread outlives the call that started it,
and the same process may then resume the run.
"""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from signoff.core.encoding import digest
from signoff.core.events import Process
from signoff.runtime.frame import Frame

GRACE_SECONDS = 0.5
"""How long something that was just cancelled or killed gets to end."""
POLL_SECONDS = 0.01

_running: dict[object, tuple[str, float, str]] = {}


def begin(frame: Frame, step: str) -> Callable[[], object]:
    """Call what this gives, from any thread, once the step's code has really ended."""
    token = object()
    _running[token] = _name(frame, step)
    return partial(_running.pop, token)


async def has_ended(frame: Frame, step: str) -> bool:
    if (by := frame.state.steps[step].by) and by != this_process():
        return _is_gone(by)
    for _ in range(round(GRACE_SECONDS / POLL_SECONDS)):
        if _name(frame, step) not in _running.copy().values():
            return True
        await asyncio.sleep(POLL_SECONDS)
    return False


def this_process() -> Process:
    space = None
    with suppress(OSError):  # only Linux tells
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        space = digest(boot, str(Path("/proc/self/ns/pid").readlink()))
    return Process(host=socket.gethostname(), pid=os.getpid(), space=space)


def _is_gone(process: Process) -> bool:
    """One that has gone quiet on another machine may only be frozen, and act when it wakes."""
    is_visible = process.space is not None and process.space == this_process().space
    try:
        return is_visible and ") Z " in Path(f"/proc/{process.pid}/stat").read_text()
    except OSError:
        return not Path(f"/proc/{process.pid}").exists()


def _name(frame: Frame, step: str) -> tuple[str, float, str]:
    return frame.journal.line, frame.state.started_at, step
