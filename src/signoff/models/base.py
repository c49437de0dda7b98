"""The interface of a connection to a model, its errors, and bounds on a request's tokens."""

import re
from collections.abc import Iterable
from typing import Protocol

from signoff.core.chat import Reply, Request, Usage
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
        fatal: bool = False,
        billed: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        """The same request may work later: a rate limit, an outage."""
        self.fatal = fatal
        """No other request will work either: a wrong key, an unknown model."""
        self.billed = billed
        self.retry_after = retry_after


class ImagesUnsupportedError(ModelError):
    """The model rejected a request's images. Requests without images may still work."""


class Connection(Protocol):
    async def open(self) -> None:
        """Get ready, or raise UsageError if a key, an extra or the model is missing."""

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
    text = sum(
        len(message.text.encode())
        + sum(len(call.name) + len(call.arguments.encode()) for call in message.calls)
        + sum(len(thought.text.encode()) for thought in message.thoughts)
        + FRAMING_TOKENS * (1 + len(message.calls))
        for message in request.messages
    )
    return text + len(encode((request.shape, request.tools)))


def was_truncated(request: Request, usage: Usage, cuts: Iterable[int]) -> bool:
    """Did the server count fewer tokens than there were words, and so drop some in silence?

    A smaller loss shows only in a count close to one of the `cuts`, at which it has cut before.
    A count below any real window is a server's placeholder, and shows nothing.
    """
    if usage.input < 500:
        return False
    if any(abs(usage.input - cut) <= cut / 50 for cut in cuts):
        return True
    words = sum(len(re.findall(r"\w{1,12}", message.text)) for message in request.messages)
    return usage.input < 0.8 * words
