"""What a remote agent says, and how a request to one fails, in signoff's own terms."""

from dataclasses import dataclass
from typing import Any

WORKING = ("submitted", "working")
ASKING = ("input_required", "auth_required")
ENDED = ("completed", "failed", "canceled", "rejected")
"""The ninth state, `unspecified`, is in none of these."""


@dataclass(frozen=True, slots=True)
class RemoteFile:
    name: str
    media_type: str
    data: bytes | None
    """None for a link, which is never fetched. Its name is then its URL."""


@dataclass(frozen=True, slots=True)
class RemoteTask:
    """A reply that is only a message is a completed task with no id."""

    id: str
    context: str
    state: str
    said: str
    """The words that came with its state."""
    status: str
    """Differs for each status that the agent sets, even in the same state and words."""
    messages: frozenset[str]
    """The ids of those in its history."""
    texts: list[str]
    data: list[Any]
    files: list[RemoteFile]
    spent: Any
    """What its metadata gives under this name."""


class Declined(Exception):
    """The agent answered with an error of the protocol."""


class Forgotten(Declined):
    """The agent knows no such task."""


class TooLarge(Declined):
    """It answered with more than may be read."""


class Outage(Exception):
    """There is no answer from the agent. A message may have reached it all the same."""


class Unsent(Outage):
    """The request is known not to have reached the agent."""


class Busy(Unsent):
    """It was turned away for now."""
