"""The state of a stateful task: a JSON object, with a separate copy for each trial.

It is kept in a file, so a resumed trial still sees the effects of its earlier tool calls.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from signoff.core.errors import UsageError
from signoff.outputs import files

# A thread that outlives its trial keeps that trial's file, and so cannot touch the next one's.
_file: ContextVar[Path | None] = ContextVar("environment", default=None)
_lock = threading.RLock()


@contextmanager
def environment() -> Iterator[dict[str, Any]]:
    """The state of the trial in progress. Changes are kept unless the block raises.

    One thread has it at a time, so do not `await` inside the block.
    """
    if (file := _file.get()) is None:
        raise UsageError("There is an environment only in a trial of a task that has a `state`.")
    with _lock:
        state = json.loads(before := file.read_bytes())
        yield state
        if (after := json.dumps(state).encode()) != before:
            files.write(file, after)


@contextmanager
def trial_state(file: Path, start: dict[str, Any] | None, *, fresh: bool) -> Iterator[None]:
    if start is not None and fresh:
        files.write(file, json.dumps(start).encode())
    token = _file.set(None if start is None else file)
    try:
        yield
    finally:
        _file.reset(token)


def differences(state: Any, goal: Any, path: str = "state") -> Iterator[str]:
    if isinstance(state, dict) and isinstance(goal, dict):
        for key in state | goal:
            if key in state and key in goal:
                yield from differences(state[key], goal[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} {'is missing' if key in goal else 'should not be there'}"
    elif state != goal:
        yield f"{path} is {json.dumps(state)}, not {json.dumps(goal)}"
