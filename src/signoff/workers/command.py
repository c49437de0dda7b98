"""A program as a worker: the brief as JSON on stdin, the report as JSON on stdout."""

import asyncio
import json
import os
import signal
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO

from signoff.core.contract import Filed
from signoff.core.errors import clip
from signoff.runtime.attempts import LARGEST_REPORT
from signoff.runtime.frame import Assignment
from signoff.workers.function import filed

WATCH_SECONDS = 0.2


async def work(assignment: Assignment) -> Filed:
    worker = assignment.seat.worker
    assert worker.command
    # Files, not pipes: a child that lingers with a pipe open would hold the attempt with it.
    with TemporaryFile() as brief, TemporaryFile() as out, TemporaryFile() as err:
        brief.write(assignment.brief.model_dump_json().encode())
        brief.seek(0)
        process = await asyncio.create_subprocess_exec(
            *worker.command,
            stdin=brief,
            stdout=out,
            stderr=err,
            cwd=worker.cwd,
            start_new_session=True,
        )
        try:
            while process.returncode is None and _size(out) + _size(err) <= LARGEST_REPORT:
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), WATCH_SECONDS)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        return _report(worker.command[0], process.returncode, out, err)


def _report(program: str, status: int | None, out: IO[bytes], err: IO[bytes]) -> Filed:
    if _size(out) + _size(err) > LARGEST_REPORT:
        reason = f"{program} printed more than {LARGEST_REPORT // 2**20} MiB."
    elif status:
        err.seek(max(0, _size(err) - 500))
        reason = (
            f"{program} exited with status {status}: {err.read().decode(errors='replace').strip()}"
        )
    else:
        out.seek(0)
        printed = out.read()
        try:
            return filed(json.loads(printed))
        except ValueError:
            reason = f"{program} printed no JSON report: {clip(printed.decode(errors='replace'))!r}"
    return Filed(status="failed", reason=reason)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size
