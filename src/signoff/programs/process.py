"""Runs one program under limits. It and its children die when the call ends, or we do."""

import asyncio
import os
import re
import selectors
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from mmap import PAGESIZE
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from tempfile import TemporaryFile
from typing import NamedTuple

from pydantic import Field

from signoff.core.contract import Record
from signoff.core.errors import UsageError

MOST_OUTPUT_MB = 64
"""For a program that has no limits of its own."""
WATCH_SECONDS = 0.02
DRAIN_SECONDS = 0.2
"""How long output is awaited after the end, from a child that left the group with a pipe open."""

# Kills the group when its stdin closes, which happens even if we die by SIGKILL. Otherwise a
# command could still be running while a resume checks whether it took effect.
_WATCHDOG = ["/bin/sh", "-c", 'read group && { read _; kill -s KILL -- "-$group"; }']

OnStart = Callable[[], Callable[[], object]]
"""Called when a program starts. It returns a callback for when the program has really exited.

That can be after the caller was cancelled.
"""

PROC = Path("/proc")


class Limits(Record):
    """What a program in the sandbox may use."""

    seconds: float = Field(120, gt=0)
    memory_mb: int = Field(2048, ge=16)
    """For all of its processes together."""
    processes: int = Field(128, ge=1)
    """At once. A thread counts as one."""
    output_mb: int = Field(8, ge=1)
    """What it may print."""
    file_mb: int = Field(256, ge=1)
    """The largest file that it may write, and the size of its /tmp."""


class NotStarted(UsageError):
    """The program never ran, so it has no exit status."""


@dataclass(frozen=True, slots=True)
class ProcessResult:
    """A program's exit status and output."""

    status: int
    stdout: str
    stderr: str
    stopped: str = ""
    """A sentence that names the limit that it exceeded, if any."""

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def output(self) -> str:
        """Without a terminal's colours, which some programs write even to a pipe."""
        parts = (self.stdout, self.stderr, self.stopped)
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(part.rstrip("\n") for part in parts if part))

    def ending(self, most: int) -> str:
        """The end of the output. Cut between words, since half a key would escape redaction."""
        output = self.output
        if len(output) <= most:
            return output.strip()
        return "…" + "".join(f"-{output[-most:]}".split(maxsplit=1)[1:]).strip()


@dataclass(frozen=True, slots=True)
class Launch:
    arguments: Sequence[str]
    cwd: Path
    limits: Limits | None = None
    environment: Mapping[str, str] | None = None
    """By default, that of this process."""
    descriptors: Sequence[int] = ()
    wrappers: int = 0
    """How many of its processes are the sandbox's own."""


def untracked() -> Callable[[], object]:
    return lambda: None


def lacking() -> str | None:
    """Why no program can be run here, with the fix."""
    if hasattr(os, "killpg"):
        return None
    return "Commands need a POSIX system, such as Linux or macOS. On Windows, use WSL."


async def run(launch: Launch, stdin: str = "", on_start: OnStart = untracked) -> ProcessResult:
    if lack := lacking():
        raise NotStarted(f"{launch.arguments[0]} cannot start. {lack}")
    outcome: Future[ProcessResult] = Future()
    outcome.set_running_or_notify_cancel()

    def watch(process: Popen[bytes], ended: Callable[[], object]) -> None:
        try:
            outcome.set_result(_Monitor(process, launch).wait())
        except Exception as error:
            outcome.set_exception(error)
        finally:
            ended()

    with _in_own_group(launch, stdin) as process:
        # A thread of its own, so that the limits hold however busy the event loop is.
        threading.Thread(target=watch, args=(process, on_start()), daemon=True).start()
        return await asyncio.wrap_future(outcome)


@contextmanager
def _in_own_group(launch: Launch, stdin: str) -> Iterator[Popen[bytes]]:
    """The whole process group is killed when the block is left, or when this process dies."""
    with Popen(
        _WATCHDOG, bufsize=0, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    ) as watchdog:
        assert watchdog.stdin
        process = _start(launch, stdin)
        try:
            watchdog.stdin.write(b"%d\n" % process.pid)
            yield process
        finally:
            _kill_group(process)
            watchdog.kill()


def _start(launch: Launch, stdin: str) -> Popen[bytes]:
    try:
        with TemporaryFile() as given:
            given.write(stdin.encode(errors="replace"))
            given.seek(0)
            return Popen(
                launch.arguments,
                stdin=given,
                stdout=PIPE,
                stderr=PIPE,
                cwd=launch.cwd,
                env=launch.environment,
                pass_fds=launch.descriptors,
                start_new_session=True,
            )
    except (OSError, ValueError) as error:
        raise NotStarted(f"{launch.arguments[0]} cannot start: {error}.") from None


def _kill_group(process: Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


class _Monitor:
    """Collects a program's output, and kills the program if it exceeds a limit."""

    def __init__(self, process: Popen[bytes], launch: Launch) -> None:
        self._process, self._limits, self._wrappers = process, launch.limits, launch.wrappers
        self._output_mb = launch.limits.output_mb if launch.limits else MOST_OUTPUT_MB
        self._room = self._output_mb * 2**20
        self._tree = _ProcessTree(process.pid)
        self._pipes = selectors.PollSelector()
        self._started = time.monotonic()

    def wait(self) -> ProcessResult:
        process, out, err = self._process, bytearray(), bytearray()
        assert process.stdout and process.stderr
        self._pipes.register(process.stdout, selectors.EVENT_READ, out)
        self._pipes.register(process.stderr, selectors.EVENT_READ, err)
        with process:
            exceeded = None
            try:
                while process.poll() is None and not (exceeded := self._limit_exceeded()):
                    if not self._read_for(WATCH_SECONDS):
                        with suppress(TimeoutExpired):
                            process.wait(WATCH_SECONDS)
            finally:
                _kill_group(process)
                self._tree.kill()
            self._read_for(DRAIN_SECONDS)
        printed = out.decode(errors="replace"), err.decode(errors="replace")
        if exceeded := exceeded or self._output_exceeded():
            return ProcessResult(-signal.SIGKILL, *printed, f"It was stopped: it {exceeded}.")
        return ProcessResult(process.returncode, *printed)

    def _read_for(self, seconds: float) -> bool:
        """False if there is no more to read."""
        end = time.monotonic() + seconds
        while self._pipes.get_map() and self._room >= 0:
            if (left := end - time.monotonic()) <= 0:
                return True
            for pipe, _ in self._pipes.select(left):
                if not (chunk := os.read(pipe.fd, 2**20)):
                    self._pipes.unregister(pipe.fd)
                pipe.data.extend(chunk[: max(0, self._room)])
                self._room -= len(chunk)
        return False

    def _output_exceeded(self) -> str | None:
        return f"printed more than {self._output_mb} MiB" if self._room < 0 else None

    def _limit_exceeded(self) -> str | None:
        if limits := self._limits:
            self._tree.refresh()
            if time.monotonic() - self._started > limits.seconds:
                return f"ran for more than {limits.seconds:g} s"
            if self._tree.threads - self._wrappers > limits.processes:
                return f"had more than {limits.processes} processes and threads"
            if self._tree.holds_more_than(limits.memory_mb * 2**20):
                return f"used more than {limits.memory_mb} MiB of memory"
        return self._output_exceeded()


class _ProcStat(NamedTuple):
    parent: int
    session: int
    threads: int
    resident: int
    folder: Path


class _ProcessTree:
    """Measures a process and its descendants together, through /proc. Empty without /proc.

    An rlimit counts each process's memory separately, and does not limit root's processes. A cgroup
    would do both, but few users may create one.
    """

    def __init__(self, root: int) -> None:
        self._root = root
        self._members: dict[int, _ProcStat] = {}
        self._unrelated: set[int] = set()

    def refresh(self) -> None:
        alive = set(_pids_in(PROC))
        self._unrelated &= alive
        found = {pid: one for pid in sorted(alive - self._unrelated) if (one := _read_process(pid))}
        self._members = {pid: found[pid] for pid in self._members if pid in found}
        # If a process's parent is not classified yet, a later refresh decides.
        for pid, one in found.items():
            if pid in self._members or one.session == self._root or one.parent in self._members:
                self._members[pid] = one
            elif one.parent in self._unrelated or one.parent in (0, os.getpid()):
                self._unrelated.add(pid)

    @property
    def threads(self) -> int:
        return sum(one.threads for one in self._members.values())

    def holds_more_than(self, most: int) -> bool:
        """RSS is quick but counts shared pages repeatedly, so confirm with the slower PSS."""
        members = self._members.values()
        return (
            sum(one.resident for one in members) > most
            and sum(_proportional_memory(one) for one in members) > most
        )

    def kill(self) -> None:
        """Kill all that the last refresh found, even those that left the process group."""
        for pid in self._members.keys() - {self._root}:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)


def _pids_in(folder: Path) -> list[int]:
    try:
        return [int(entry.name) for entry in os.scandir(folder) if entry.name.isdigit()]
    except OSError:
        return []


def _read_process(pid: int) -> _ProcStat | None:
    process = _read_stat(PROC / str(pid))
    if process and not process.resident and process.threads > 1:
        # Once its first thread has ended, only the others tell of its memory.
        tasks = process.folder / "task"
        threads = (_read_stat(tasks / str(thread)) for thread in _pids_in(tasks))
        return next((thread for thread in threads if thread and thread.resident), process)
    return process


def _read_stat(folder: Path) -> _ProcStat | None:
    try:
        # The name comes before these fields, and may hold anything.
        fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
        parent, session, threads, pages = (int(fields[n]) for n in (1, 3, 17, 21))
    except (OSError, IndexError):
        return None
    return _ProcStat(parent, session, threads, pages * PAGESIZE, folder)


def _proportional_memory(process: _ProcStat) -> int:
    try:
        found = re.search(rb"\nPss: +(\d+) kB", (process.folder / "smaps_rollup").read_bytes())
    except OSError:
        now = _read_stat(process.folder)
        return now.resident if now else 0
    return int(found[1]) * 1024 if found else 0
