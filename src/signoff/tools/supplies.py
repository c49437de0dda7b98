"""What the code of a kit is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from signoff.roster.kits import Supplied
from signoff.roster.servers import McpServer


@dataclass(frozen=True, slots=True)
class Site:
    workspace: Callable[[], Path]
    """The run's own folder. It is known once the run has an id, which is after kits are opened."""
    servers: Mapping[str, McpServer]
    encoding: str | None


Supply = Callable[[], AbstractAsyncContextManager[Sequence[Supplied]]]
"""Entered for each attempt, which so can have tools of its own, such as a fresh browser page."""


def shared(tools: Sequence[Supplied]) -> Supply:
    return lambda: nullcontext(tools)
