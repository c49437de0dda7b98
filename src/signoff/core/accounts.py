"""What the run and each of its workers have spent."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from signoff.core.budget import NOTHING, Spend

RUN = ""
"""The account of the whole run. Every other account bears a worker's name."""


@dataclass(slots=True)
class Account:
    """Dispatches and seconds change with every attempt, so they are counted in place."""

    charged: Spend = NOTHING
    dispatches: int = 0
    seconds: float = 0.0
    running: int = 0
    since: float = 0.0

    def clock(self, at: float, change: int) -> None:
        """A worker's seconds, like a run's, are those in which any of its attempts was running.

        Those above it are not charged: they have attempts of their own that span these.
        """
        if self.running and at > self.since:
            self.seconds += at - self.since
        self.running += change
        self.since = at


class Accounts(Mapping[str, Spend]):
    def __init__(self) -> None:
        self.of: dict[str, Account] = defaultdict(Account)

    def __getitem__(self, name: str) -> Spend:
        account = self.of[name]
        counted = Spend(dispatches=account.dispatches, seconds=account.seconds)
        return counted if account.charged is NOTHING else account.charged + counted

    def __iter__(self) -> Iterator[str]:
        return iter(self.of)

    def __len__(self) -> int:
        return len(self.of)
