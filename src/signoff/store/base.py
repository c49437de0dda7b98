"""What the runtime needs of a store."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from signoff.core.errors import LedgerError, UsageError
from signoff.core.events import Entry, Hash

RUN_ID = r"\w[\w.-]{0,127}"


class Row(Struct, frozen=True, gc=False):
    """An encoded event, ready to be stored."""

    at: float
    body: str
    once: str | None = None
    """A key that is unique within the run. It stops a question from being answered twice."""


@dataclass(frozen=True, slots=True)
class RunDump:
    """A run's events from the first, and every blob that they refer to."""

    rows: Sequence[Row]
    blobs: Mapping[Hash, bytes]


@dataclass(frozen=True, slots=True)
class Lease:
    """The right to drive a run. Each new lease has a higher epoch, and older ones cannot write."""

    run: str
    epoch: int
    release: Callable[[], None]


class Taken(UsageError):
    """Another event of the run already has that `once` key."""

    def __init__(self) -> None:
        super().__init__("Someone else has just answered that, and an answer is final.")


class Store(Protocol):
    """A ledger: runs of hash-chained events, and the blobs that they refer to. Thread-safe."""

    def start(self, run: str | None, first: Row, blobs: Mapping[Hash, bytes]) -> Lease:
        """Create a run, under the next free id if none is given, and claim it."""

    def fork(self, run: str, at: int, fork: str | None, rows: Sequence[Row]) -> Lease:
        """Create and claim a run that has the first `at` events of another, and then these."""

    def whole(self, run: str) -> RunDump:
        """Dump a run. This checks the blobs' hashes, but only `read` checks the chain."""

    def adopt(self, runs: Mapping[str, RunDump]) -> None:
        """Create all of these runs or none, without claiming them."""

    def branches(self, run: str) -> list[str]:
        """The other runs that begin with the same event: its forks, its original, and their
        forks."""

    def delete(self, runs: Sequence[str]) -> None:
        """Delete all of these runs or none, with their workspaces and the blobs that only they
        use."""

    def claim(self, run: str) -> Lease | None:
        """Take the lease, or return None if a live process holds it."""

    def is_driven(self, run: str) -> bool:
        """Does a live process hold the lease?"""

    def append(
        self,
        run: str,
        rows: Sequence[Row],
        blobs: Mapping[Hash, bytes],
        epoch: int | None,
        unless: Collection[str] = (),
    ) -> int:
        """Write all of these events durably, or none. Returns the last one's sequence number.

        `blobs` must have every blob that the run refers to for the first time here, even if another
        run has already stored it.

        People and worker processes write with no lease, so their `epoch` is None. `unless` fences
        off a worker process: the write raises LedgerError if an event of the run has one of those
        `once` keys.
        """

    def read(self, run: str, after: int = 0, until: int | None = None) -> list[Entry]:
        """Events in order, with their hash chain checked."""

    def scan(self, run: str, after: int = 0, until: int | None = None) -> Iterator[Entry]:
        """As `read`, but lazily, so that the events need not all be in memory."""

    def head(self, run: str) -> tuple[int, str]:
        """How many events the run has, and the hash that ends their chain."""

    def hash_at(self, run: str, seq: int) -> str | None:
        """The hash that ended the run's chain after this event. `read` checks it."""

    def blob(self, name: Hash) -> bytes:
        """The blob with this hash, checked against it."""

    def blobs(self, names: Iterable[Hash]) -> Iterator[tuple[Hash, bytes]]:
        """As `blob` for each name, in any order and with fewer round trips."""

    def keep(self, run: str, name: str, data: bytes) -> None:
        """Cache data computed from a run, such as its result. It is deleted with the run."""

    def kept(self, run: str, name: str) -> bytes | None:
        """What `keep` last cached under this name."""

    def runs(self) -> list[str]:
        """Oldest first."""

    def workspace(self, run: str) -> Path:
        """Where the run's own folder is, if it has one."""

    def argument(self, run: str) -> str:
        """The run's name for a suggested command: `r1`, or `r1 --ledger PATH`."""

    def close(self) -> None: ...


class SharedStore(Store, Protocol):
    """A store that processes on many machines can use."""

    def identity(self) -> str:
        """An id that is unique to this ledger, whatever address it is reached by."""

    def seize(self, run: str) -> Lease:
        """Take the lease even from a process that seems alive, and so fence that process off."""


def check_run_id(run: str | None) -> None:
    if run is not None and not re.fullmatch(RUN_ID, run):
        raise UsageError(f"{run!r} cannot be a run's id. Use letters, digits, _, . and - only.")


# The errors that both stores raise.


def exists(store: Store, run: str) -> UsageError:
    resume = f"signoff resume {store.argument(run)}"
    return UsageError(f"Run {run} already exists. Give another id, or `{resume}`.")


def driven(store: Store, run: str, undone: str) -> UsageError:
    return UsageError(
        f"Run {run} is still running, so nothing was {undone}. "
        f"Wait for it, or `signoff cancel {store.argument(run)}`."
    )


def superseded(run: str) -> LedgerError:
    return LedgerError(f"Another process has taken over run {run}.")


def fenced(run: str) -> LedgerError:
    return LedgerError(f"Another process has taken over this work of run {run}.")
