"""Which steps still have code running, though the run may have given up on them.

This belongs to the process and not to a run, because a thread outlives the call that started it,
and the same process may then resume the run.
"""

import asyncio
from collections.abc import Callable
from functools import partial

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
    for _ in range(round(GRACE_SECONDS / POLL_SECONDS)):
        if _name(frame, step) not in _running.copy().values():
            return True
        await asyncio.sleep(POLL_SECONDS)
    return False


def _name(frame: Frame, step: str) -> tuple[str, float, str]:
    return frame.journal.line, frame.state.started_at, step
