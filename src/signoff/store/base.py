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
    """An event on its way into the ledger."""

    at: float
    body: str
    once: str | None = None
    """A name that no other event of the run may bear."""


@dataclass(frozen=True, slots=True)
class RunDump:
    """A run's events from the first, and all the content that they lead to."""

    rows: Sequence[Row]
    blobs: Mapping[Hash, bytes]


@dataclass(frozen=True, slots=True)
class Lease:
    """The right to drive a run. A write under an epoch that has passed is refused."""

    run: str
    epoch: int
    release: Callable[[], None]


class Taken(UsageError):
    """Another event of the run bears that `once` already."""

    def __init__(self) -> None:
        super().__init__("Someone else has just answered that, and an answer is final.")


class Store(Protocol):
    """Any thread may call it."""

    def start(self, run: str | None, first: Row, blobs: Mapping[Hash, bytes]) -> Lease:
        """Create a run, under the next free id if none is given, and claim it."""

    def fork(self, run: str, at: int, fork: str | None, rows: Sequence[Row]) -> Lease:
        """Create and claim a run that has the first `at` events of another, and then these."""

    def whole(self, run: str) -> RunDump:
        """Its content is checked, and its chain is not: `read` does that."""

    def adopt(self, runs: Mapping[str, RunDump]) -> None:
        """Create all of these runs or none, and claim none."""

    def branches(self, run: str) -> list[str]:
        """The other runs that begin with the same event: its forks, its original, and theirs."""

    def delete(self, runs: Sequence[str]) -> None:
        """Erase all of these or none, with their workspaces and the content of no other run."""

    def claim(self, run: str) -> Lease | None:
        """Take the lease, or give None if a live process holds it."""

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
        """Add all of these or none, durably, and give the last one's sequence number.

        `blobs` has all the content that they are the first in their run to lead to, even if
        another run has stored it.

        People's events carry no epoch, since they need no lease. Nor do those of a worker process,
        which get a LedgerError if any event of the run bears a `once` that is among `unless`.
        """

    def read(self, run: str, after: int = 0, until: int | None = None) -> list[Entry]:
        """Events in order, with their hash chain checked."""

    def scan(self, run: str, after: int = 0, until: int | None = None) -> Iterator[Entry]:
        """As `read` gives them, for one pass that need not hold them all."""

    def head(self, run: str) -> tuple[int, str]:
        """How many events the run has, and the hash that ends their chain."""

    def hash_at(self, run: str, seq: int) -> str | None:
        """The hash that ended the run's chain after this event. `read` checks it."""

    def blob(self, name: Hash) -> bytes:
        """The content with this hash, checked against it."""

    def blobs(self, names: Iterable[Hash]) -> Iterator[tuple[Hash, bytes]]:
        """As `blob` gives each of them, in any order, and in fewer round trips."""

    def keep(self, run: str, name: str, data: bytes) -> None:
        """Save a projection in place of the last. It is only a cache, and goes with its run."""

    def kept(self, run: str, name: str) -> bytes | None: ...

    def runs(self) -> list[str]:
        """Oldest first."""

    def workspace(self, run: str) -> Path:
        """Where the run's own folder is, if it has one."""

    def argument(self, run: str) -> str:
        """How a command that a message suggests must name the run, to find it in this ledger."""

    def close(self) -> None: ...


class SharedStore(Store, Protocol):
    """One that processes on many machines can use."""

    def identity(self) -> str:
        """The same by whatever address it is reached, and unlike that of any other ledger."""

    def seize(self, run: str) -> Lease:
        """Take the lease even from a process that seems alive, and so fence that process off."""


def check_run_id(run: str | None) -> None:
    if run is not None and not re.fullmatch(RUN_ID, run):
        raise UsageError(f"{run!r} cannot be a run's id. Use letters, digits, _, . and - only.")


# Why a store will not write, in the same words whichever it is.


def exists(store: Store, run: str) -> UsageError:
    resume = f"signoff resume {store.argument(run)}"
    return UsageError(f"Run {run} already exists. Give another id, or `{resume}`.")


def driven(store: Store, run: str, undone: str) -> UsageError:
    return UsageError(
        f"A process is driving run {run}, so nothing was {undone}. "
        f"Wait for it, or `signoff cancel {store.argument(run)}`."
    )


def superseded(run: str) -> LedgerError:
    return LedgerError(f"Another process has taken over run {run}.")


def fenced(run: str) -> LedgerError:
    return LedgerError(f"Another process has taken over this work of run {run}.")
