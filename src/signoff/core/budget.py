"""What a run or a worker may spend, and what it has spent."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import Field

from signoff.core.contract import Record

RUN = ""
"""The account of the whole run. Every other account has a worker's name."""
RESERVED = ("dispatches", "tool_calls", "tokens", "usd")


class Budget(Record):
    """Caps on a run or on one worker. None means no cap."""

    tokens: int | None = Field(None, ge=0)
    usd: float | None = Field(None, ge=0, allow_inf_nan=False)
    seconds: float | None = Field(None, ge=0, allow_inf_nan=False)
    dispatches: int | None = Field(None, ge=0)
    tool_calls: int | None = Field(None, ge=0)
    depth: int | None = Field(None, ge=1)

    def overridden(self, by: "Budget") -> Self:
        return self.model_copy(update=by.model_dump(exclude_none=True))


_UNLESS_ZERO = Field(exclude_if=lambda count: not count)


@dataclass(frozen=True, slots=True)
class Spend:
    tokens: int = 0
    usd: float | None = None
    """None until a model with a price is called."""
    model_calls: int = 0
    tool_calls: int = 0
    dispatches: int = 0
    seconds: float = 0.0
    estimated: bool = False
    """Some call did not report its usage, or had no price while others did."""
    remote_tasks: Annotated[int, _UNLESS_ZERO] = 0
    """Tasks that remote agents took on. Their cost is unknown, except as they report it."""
    self_reported: Annotated[int, _UNLESS_ZERO] = 0
    """How many of those reported a cost. It is in `tokens` and `usd`, and nothing checked it."""

    def __add__(self, other: "Spend") -> "Spend":
        one_unpriced = (self.usd is None) != (other.usd is None)
        return Spend(
            self.tokens + other.tokens,
            other.usd if self.usd is None else self.usd + (other.usd or 0.0),
            self.model_calls + other.model_calls,
            self.tool_calls + other.tool_calls,
            self.dispatches + other.dispatches,
            self.seconds + other.seconds,
            self.estimated
            or other.estimated
            or (one_unpriced and self.tokens > 0 and other.tokens > 0),
            self.remote_tasks + other.remote_tasks,
            self.self_reported + other.self_reported,
        )


NOTHING = Spend()


def forfeit(reserved: Spend | None) -> Spend | None:
    """The cost of a call that never returned: we assume that its whole reservation was billed."""
    return reserved and replace(reserved, estimated=True)


def shortage(cap: Budget, used: Spend, wanted: Spend) -> str | None:
    """The name of the cap that `wanted` would exceed, if any.

    Seconds and a remote agent's costs cannot be reserved, so they only block work once they have
    run out.
    """
    for name in RESERVED:
        limit, more = getattr(cap, name), getattr(wanted, name)
        if limit is not None and more and (getattr(used, name) or 0) + more > limit:
            return name
    for name in ("tokens", "usd") if used.self_reported and wanted.dispatches else ():
        limit = getattr(cap, name)
        if limit is not None and (getattr(used, name) or 0) > limit:
            return name
    if cap.seconds is not None and used.seconds >= cap.seconds:
        return "seconds"
    return None


@dataclass(slots=True)
class Account:
    """Dispatches and seconds change with every attempt, so they are plain counters, for speed."""

    charged: Spend = NOTHING
    dispatches: int = 0
    seconds: float = 0.0
    running: int = 0
    since: float = 0.0

    def clock(self, at: float, change: int) -> None:
        """Count the time during which at least one of the worker's attempts is running.

        The workers above it are not charged, because their own attempts already span that time.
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
