"""The types and errors of the A2A client. Only `client` needs the SDK, so import it lazily."""

import os
from dataclasses import dataclass
from typing import Any

WORKING = ("submitted", "working")
ASKING = ("input_required", "auth_required")
ENDED = ("completed", "failed", "canceled", "rejected")
"""The ninth state, `unspecified`, is in none of these."""


def without_sdk_spans() -> None:
    """Turn off the SDK's tracing, unless the user chose otherwise. Call it before the import.

    That tracing is deprecated, makes a span for each poll, and records error messages.
    """
    os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")


@dataclass(frozen=True, slots=True)
class RemoteFile:
    name: str
    media_type: str
    data: bytes | None
    """None for a link, which is never fetched. Its name is then its URL."""


@dataclass(frozen=True, slots=True)
class RemoteTask:
    """A remote task. A reply that is only a message becomes a completed task with no id."""

    id: str
    context: str
    state: str
    said: str
    """The text of its status message."""
    status: str
    """Differs for each status that the agent sets, even in the same state and words."""
    messages: frozenset[str]
    """The ids of those in its history."""
    texts: list[str]
    data: list[Any]
    files: list[RemoteFile]
    spent: Any
    """The `spent` entry of its metadata."""


class Declined(Exception):
    """The agent answered with an error of the protocol."""


class Forgotten(Declined):
    """The agent knows no such task."""


class TooLarge(Declined):
    """It answered with more than may be read."""


class Outage(Exception):
    """The agent did not answer. It may still have received the message."""


class Unsent(Outage):
    """The request is known not to have reached the agent."""


class Busy(Unsent):
    """The agent is rate limiting us."""
