"""What a process and its descendants use together, as /proc has it.

A resource limit of the kernel counts the memory of each process apart, and does not bind root to
a number of processes. A control group would do both, but few users may make one.
"""

import os
import re
import signal
from contextlib import suppress
from mmap import PAGESIZE
from pathlib import Path
from typing import NamedTuple

PROC = Path("/proc")


class _Process(NamedTuple):
    parent: int
    session: int
    threads: int
    resident: int
    folder: Path


class Family:
    """Where there is no /proc, it stays empty."""

    def __init__(self, head: int) -> None:
        self._head = head
        self._members: dict[int, _Process] = {}
        self._strangers: set[int] = set()

    def look(self) -> None:
        alive = set(_numbers(PROC))
        self._strangers &= alive
        found = {pid: one for pid in sorted(alive - self._strangers) if (one := _read(pid))}
        self._members = {pid: found[pid] for pid in self._members if pid in found}
        # One whose parent is neither known yet nor there any more is settled by a later look.
        for pid, one in found.items():
            if pid in self._members or one.session == self._head or one.parent in self._members:
                self._members[pid] = one
            elif one.parent in self._strangers or one.parent in (0, os.getpid()):
                self._strangers.add(pid)

    @property
    def threads(self) -> int:
        return sum(one.threads for one in self._members.values())

    def holds_more_than(self, most: int) -> bool:
        """The quick sum counts a shared page many times, so the slow one has the last word."""
        members = self._members.values()
        return (
            sum(one.resident for one in members) > most
            and sum(_share(one) for one in members) > most
        )

    def kill(self) -> None:
        """Those that were there at the last look, even if they have left the process group."""
        for pid in self._members.keys() - {self._head}:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)


def _numbers(folder: Path) -> list[int]:
    try:
        return [int(entry.name) for entry in os.scandir(folder) if entry.name.isdigit()]
    except OSError:
        return []


def _read(pid: int) -> _Process | None:
    process = _status(PROC / str(pid))
    if process and not process.resident and process.threads > 1:
        # Once its first thread has ended, only the others tell of its memory.
        tasks = process.folder / "task"
        threads = (_status(tasks / str(thread)) for thread in _numbers(tasks))
        return next((thread for thread in threads if thread and thread.resident), process)
    return process


def _status(folder: Path) -> _Process | None:
    try:
        # The name comes before these fields, and may hold anything.
        fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
        parent, session, threads, pages = (int(fields[n]) for n in (1, 3, 17, 21))
    except (OSError, IndexError):
        return None
    return _Process(parent, session, threads, pages * PAGESIZE, folder)


def _share(process: _Process) -> int:
    try:
        found = re.search(rb"\nPss: +(\d+) kB", (process.folder / "smaps_rollup").read_bytes())
    except OSError:
        now = _status(process.folder)
        return now.resident if now else 0
    return int(found[1]) * 1024 if found else 0
