"""One program, run to its end. Nothing that it starts outlives it, its caller, or this process."""

import asyncio
import os
import selectors
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from tempfile import TemporaryFile

from signoff.core.errors import UsageError
from signoff.programs.family import Family
from signoff.programs.limits import Limits

MOST_OUTPUT_MB = 64
"""For a program that has no limits of its own."""
WATCH_SECONDS = 0.02
DRAIN_SECONDS = 0.2
"""How long output is awaited after the end, from a child that left the group with a pipe open."""

# Its input ends when this process does, even by SIGKILL. Without it a command would go on acting
# while a resume asked its probe whether it had.
_WATCHDOG = ["/bin/sh", "-c", 'read group && { read _; kill -s KILL -- "-$group"; }']


class NotStarted(UsageError):
    """The program never ran, so it has no exit status."""


@dataclass(frozen=True, slots=True)
class Ran:
    """How a program ended."""

    status: int
    stdout: str
    stderr: str
    stopped: str = ""
    """A sentence about the limit that it passed, if it passed one."""

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def output(self) -> str:
        parts = (self.stdout, self.stderr, self.stopped)
        return "\n".join(part.rstrip("\n") for part in parts if part)

    def ending(self, most: int) -> str:
        """The last of the output. Half of a key would not be known for one, so no word is cut."""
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


Begin = Callable[[], Callable[[], object]]
"""Called when a program starts. What it gives is called when that program is really gone, which
may be after its caller was cancelled."""


def untracked() -> Callable[[], object]:
    return lambda: None


def lacking() -> str | None:
    """Why no program can be run here, with the fix."""
    if hasattr(os, "killpg"):
        return None
    return "Commands need a POSIX system, such as Linux or macOS. On Windows, use WSL."


async def run(launch: Launch, stdin: str = "", begin: Begin = untracked) -> Ran:
    if lack := lacking():
        raise NotStarted(f"{launch.arguments[0]} cannot start. {lack}")
    outcome: Future[Ran] = Future()
    outcome.set_running_or_notify_cancel()

    def watch(process: Popen[bytes], ended: Callable[[], object]) -> None:
        try:
            outcome.set_result(_Watch(process, launch).until_the_end())
        except Exception as error:
            outcome.set_exception(error)
        finally:
            ended()

    with _in_own_group(launch, stdin) as process:
        # A thread of its own, so that the limits hold however busy the event loop is.
        threading.Thread(target=watch, args=(process, begin()), daemon=True).start()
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


class _Watch:
    """Collects a program's output, and stops it at the first limit that it passes."""

    def __init__(self, process: Popen[bytes], launch: Launch) -> None:
        self._process, self._limits, self._wrappers = process, launch.limits, launch.wrappers
        self._output_mb = launch.limits.output_mb if launch.limits else MOST_OUTPUT_MB
        self._room = self._output_mb * 2**20
        self._family = Family(process.pid)
        self._pipes = selectors.PollSelector()
        self._started = time.monotonic()

    def until_the_end(self) -> Ran:
        process, out, err = self._process, bytearray(), bytearray()
        assert process.stdout and process.stderr
        self._pipes.register(process.stdout, selectors.EVENT_READ, out)
        self._pipes.register(process.stderr, selectors.EVENT_READ, err)
        with process:
            passed = None
            try:
                while process.poll() is None and not (passed := self._limit_passed()):
                    if not self._read_for(WATCH_SECONDS):
                        with suppress(TimeoutExpired):
                            process.wait(WATCH_SECONDS)
            finally:
                _kill_group(process)
                self._family.kill()
            self._read_for(DRAIN_SECONDS)
        printed = out.decode(errors="replace"), err.decode(errors="replace")
        if passed := passed or self._output_passed():
            return Ran(-signal.SIGKILL, *printed, f"It was stopped: it {passed}.")
        return Ran(process.returncode, *printed)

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

    def _output_passed(self) -> str | None:
        return f"printed more than {self._output_mb} MiB" if self._room < 0 else None

    def _limit_passed(self) -> str | None:
        if limits := self._limits:
            self._family.look()
            if time.monotonic() - self._started > limits.seconds:
                return f"ran for more than {limits.seconds:g} s"
            if self._family.threads - self._wrappers > limits.processes:
                return f"had more than {limits.processes} processes and threads"
            if self._family.holds_more_than(limits.memory_mb * 2**20):
                return f"used more than {limits.memory_mb} MiB of memory"
        return self._output_passed()
