"""signoff's function workers."""

import asyncio
import os
import signal
import time
from pathlib import Path
from typing import Any

from signoff import Brief, Draft, Report

KILLED_AT = os.environ.get("KILLED_AT_ROW")
TIMES = os.environ.get("TIMES_FILE")


async def read(brief: Brief) -> dict[str, Any]:
    (item,) = brief.items
    if KILLED_AT and str(item.fields["number"]) == KILLED_AT:
        os.kill(os.getpid(), signal.SIGKILL)
    if TIMES:
        with Path(TIMES).open("a") as log:
            print(time.monotonic(), file=log)
    text = item.fields["text"]
    return {"result": text[-5:-1], "evidence": [{"source": item.id, "quote": text}]}


async def sleep(brief: Brief) -> dict[str, Any]:
    """Writes down when it really ran, whatever the ledger says."""
    start, (name, seconds) = time.monotonic(), brief.task.split()
    await asyncio.sleep(float(seconds))
    with Path("steps").open("a") as log:
        print(name, start, time.monotonic(), file=log)
    return {"result": name}


async def names_its_step(report: Report, brief: Brief) -> bool:
    return bool(report.result == brief.task.split()[0])


async def note_cpu(*_: object) -> bool:
    """Writes down the CPU time of the process so far, in all its threads."""
    with Path("cpu").open("a") as log:
        print(time.process_time(), file=log)
    return True


async def step(number: int) -> str:
    """Take one step."""
    await note_cpu()
    return f"Step {number} is fine."


def is_fine(draft: Draft) -> bool:
    return bool(draft.answer == "fine")
