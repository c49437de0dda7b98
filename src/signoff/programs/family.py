"""What a process and its descendants use together, as /proc has it.

A resource limit of the kernel counts the memory of each process apart, and does not bind root to
a number of processes. A control group would do both, but few users may make one.
"""

import os
import re
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PROC = Path("/proc")
_PAGE = os.sysconf("SC_PAGE_SIZE")


class _Process(NamedTuple):
    parent: int
    session: int
    threads: int
    resident: int


class Family:
    """Where there is no /proc, it stays empty."""

    def __init__(self, head: int) -> None:
        self._head = head
        self._members: dict[int, _Process] = {}
        self._strangers: set[int] = set()

    def look(self) -> None:
        alive = {int(entry.name) for entry in PROC.glob("*") if entry.name.isdigit()}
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
        members = self._members.items()
        return (
            sum(one.resident for _, one in members) > most
            and sum(_share(pid, one) for pid, one in members) > most
        )

    def kill(self) -> None:
        """Those that were there at the last look, even if they have left the process group."""
        for pid in self._members.keys() - {self._head}:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)


def _read(pid: int) -> _Process | None:
    try:
        # The name comes before these fields, and may hold anything.
        fields = (PROC / f"{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return _Process(int(fields[1]), int(fields[3]), int(fields[17]), int(fields[21]) * _PAGE)
    except (OSError, IndexError):
        return None


def _share(pid: int, process: _Process) -> int:
    try:
        found = re.search(rb"\nPss: +(\d+) kB", (PROC / f"{pid}/smaps_rollup").read_bytes())
    except OSError:
        return process.resident if _read(pid) else 0
    return int(found[1]) * 1024 if found else 0
