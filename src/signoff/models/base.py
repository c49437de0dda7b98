"""The interface of a connection to a model, its errors, and bounds on a request's tokens."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from signoff.core.chat import Message, Reply, Request, Usage, once_per_message
from signoff.core.encoding import encode

FRAMING_TOKENS = 16
"""Allowed for each message's role markers."""

IMAGE_TOKENS = 50_000
"""Allowed for each image. Providers scale one down, and most then count a few thousand tokens."""

OVERFLOW = Reply(finish="overflow", usage=Usage(input=0, output=0))
"""The reply to a request that was too long to be read at all."""


class ModelError(Exception):
    """A call gave no reply. The message says what to change."""

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        busy: bool = False,
        rate_limited: bool = False,
        fatal: bool = False,
        billed: bool = False,
        usage: Usage | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        """The same request may work later: a rate limit, an outage."""
        self.busy = busy
        """The server has too much to do, so fewer calls should go at once."""
        self.rate_limited = rate_limited
        """It is busy by a quota, which may take a minute to refill."""
        self.fatal = fatal
        """No other request will work either: a wrong key, an unknown model."""
        self.billed = billed
        """It may have been billed, so without `usage` it is charged at its worst."""
        self.usage = usage
        self.retry_after = retry_after


class ImagesUnsupportedError(ModelError):
    """The model rejected a request's images. Requests without images may still work."""


class RefusalError(ModelError):
    """The model refused this request, or a filter stopped it. Other requests may still work."""


class ForbiddenError(ModelError):
    """A 403 with no reason, which may be about the key or only about this request."""


class ReplyLimitError(ModelError):
    """The server does not allow as long a reply as was asked for."""


class WindowError(ModelError):
    """The request and its longest reply do not fit the window together."""

    def __init__(self, message: str, window: int, input: int | None) -> None:
        super().__init__(message)
        self.window, self.input = window, input


class Resend(ModelError):
    """The cause has been dealt with, so the request goes again at once. That is no retry."""


class Traits(NamedTuple):
    """What is known beforehand of a model on a server."""

    room_to_think: int | None
    """The reply limit to start with, if the model thinks."""
    longest_reply: int | None
    has_known_window: bool
    """Then its provider rejects a longer request, and does not cut it in silence."""
    is_self_hosted: bool
    """Then a request that it has cached costs next to nothing."""
    is_ollama: Callable[[], bool]
    """Ollama cuts prompts, at a window of any size. Its first reply may be the only sign of it."""


class Connection(Protocol):
    async def open(self) -> Traits | None:
        """Get ready, or raise UsageError if a key, an extra or the model is missing.

        A model in this process has no traits.
        """

    async def close(self) -> None: ...

    def input_bound(self, request: Request) -> int:
        """The most input tokens that the request can cost."""

    def price(self, usage: Usage) -> float | None:
        """In dollars, or None if unknown."""

    async def complete(self, request: Request, max_tokens: int) -> Reply:
        """Make exactly one call, or raise ModelError."""


def byte_bound(request: Request) -> int:
    return text_bound(request) + IMAGE_TOKENS * len(request.images)


def text_bound(request: Request) -> int:
    """No tokenizer in common use makes more than one token of a byte."""
    return sum(map(message_bound, request.messages)) + len(encode((request.shape, request.tools)))


@once_per_message
def message_bound(message: Message) -> int:
    return (
        len(message.text.encode())
        + sum(len(call.name) + len(call.arguments.encode()) for call in message.calls)
        + sum(len(thought.text.encode()) for thought in message.thoughts)
        + FRAMING_TOKENS * (1 + len(message.calls))
    )


def reported_bound(request: Request) -> int:
    """What the provider counted for the conversation so far, and a bound on what is new."""
    new = 0
    for message in reversed(request.messages):
        new += message_bound(message)
        if message.turn and message.turn.input:
            return message.turn.input + message.thinking_tokens + new
    return 0
