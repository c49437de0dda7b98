"""A program as a worker: the brief as JSON on stdin, the report as JSON on stdout."""

import asyncio
import json
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile
from typing import IO

from signoff.core.contract import Filed
from signoff.core.errors import clip
from signoff.models.threads import in_thread
from signoff.roster.team import Worker
from signoff.runtime import strays
from signoff.runtime.attempts import LARGEST_REPORT
from signoff.runtime.frame import Assignment
from signoff.workers.function import filed

WATCH_SECONDS = 0.2

# Its input ends when this process does, even by SIGKILL. Without it a command would go on acting
# while a resume asked its probe whether it had.
_WATCHDOG = ["/bin/sh", "-c", 'read group && { read _; kill -s KILL -- "-$group"; }']


async def work(assignment: Assignment) -> Filed:
    frame, worker = assignment.frame, assignment.seat.worker
    assert worker.command
    # Files, not pipes: a child that lingers with a pipe open would hold the attempt with it.
    with TemporaryFile() as brief, TemporaryFile() as out, TemporaryFile() as err:
        brief.write(assignment.brief.model_dump_json().encode())
        brief.seek(0)
        with _in_own_group(worker, brief, out, err) as process:
            exited = in_thread(process.wait, then=strays.begin(frame, frame.id))
            while not exited.done() and _size(out) + _size(err) <= LARGEST_REPORT:
                await asyncio.wait([exited], timeout=WATCH_SECONDS)
        return _report(worker.command[0], process.returncode, out, err)


@contextmanager
def _in_own_group(
    worker: Worker, brief: IO[bytes], out: IO[bytes], err: IO[bytes]
) -> Iterator[Popen[bytes]]:
    """The whole process group is killed when the block is left, or when this process dies."""
    assert worker.command
    with Popen(
        _WATCHDOG, bufsize=0, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    ) as watchdog:
        assert watchdog.stdin
        process = Popen(
            worker.command,
            stdin=brief,
            stdout=out,
            stderr=err,
            cwd=worker.cwd,
            start_new_session=True,
        )
        try:
            watchdog.stdin.write(b"%d\n" % process.pid)
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            watchdog.kill()


def _report(program: str, status: int | None, out: IO[bytes], err: IO[bytes]) -> Filed:
    if _size(out) + _size(err) > LARGEST_REPORT:
        reason = f"{program} printed more than {LARGEST_REPORT // 2**20} MiB."
    elif status:
        reason = f"{program} exited with status {status}: {_last_words(err)}"
    else:
        out.seek(0)
        printed = out.read()
        try:
            return filed(json.loads(printed))
        except ValueError:
            reason = f"{program} printed no JSON report: {clip(printed.decode(errors='replace'))!r}"
    return Filed(status="failed", reason=reason)


def _last_words(file: IO[bytes]) -> str:
    """Whole words, as `clip` gives."""
    start = file.seek(max(0, _size(file) - 500))
    return " ".join(file.read().decode(errors="replace").split()[bool(start) :])


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size
