"""A pool with one connection to each model, which enforces its limits and notices an outage."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import singledispatch

from signoff.core.chat import Reply, Request, Usage
from signoff.core.encoding import digest
from signoff.core.errors import UsageError
from signoff.models.base import OVERFLOW, Connection, ModelError, was_truncated
from signoff.models.model import Model
from signoff.models.threads import in_thread

MAX_FAILURES = 3
"""After this many steps in a row have run out of retries, a model is marked as down."""


@singledispatch
def connect(model: Model) -> Connection:
    """A subclass of `Model`, such as the scripted one, can register a connection of its own."""
    # Imported late, because model libraries take most of a second to load.
    if model.is_local:
        from signoff.models.local import Local

        return Local(model)
    from signoff.models.provider import Provider

    return Provider(model)


class PooledModel:
    """A connection to one model, with its rate limit, its concurrency limit and its health."""

    def __init__(self, model: Model, cuts: set[int]) -> None:
        self.model, self._cuts = model, cuts
        self.connection = connect(model)
        self.down: ModelError | None = None
        """The error that marked the model as down. Later calls fail with it at once."""
        self._failures = 0
        self._too_long: set[str] = set()
        self._not_before = 0.0
        self._queue = asyncio.Lock()
        at_once = 1 if model.is_local else model.concurrency
        self._slots = asyncio.Semaphore(at_once) if at_once else nullcontext()

    async def input_bound(self, request: Request) -> int:
        if self.model.is_local:  # counting tokens blocks while the model is in any run's call
            return await in_thread(lambda: self.connection.input_bound(request))
        return self.connection.input_bound(request)

    def price(self, usage: Usage) -> float | None:
        return self.model.price.of(usage) if self.model.price else self.connection.price(usage)

    def require_price(self) -> None:
        if self.price(Usage(input=1, output=1)) is None:
            raise UsageError(
                f"A usd budget needs the price of {self.model.name}. Give it in the team file, in "
                "dollars for a million tokens, as `price: {input: 1, output: 5}` beside the "
                "model's name, or as --price 1,5. Or cap tokens instead."
            )

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait until the model's concurrency, its rate, and any Retry-After allow one more call."""
        async with self._slots:
            async with self._queue:
                while (wait := self._not_before - time.monotonic()) > 0 and not self.down:
                    await asyncio.sleep(wait)
                self.pause(60 / self.model.rpm if self.model.rpm else 0)
            yield

    async def complete(self, request: Request, max_tokens: int) -> Reply:
        """If the server rejects or truncates a request as too long, never send it again."""
        if self._too_long and digest(request) in self._too_long:
            return OVERFLOW
        reply = await self.connection.complete(request, max_tokens)
        if reply.usage and was_truncated(request, reply.usage, self._cuts):
            reply = Reply(finish="overflow", usage=reply.usage)
        if reply.finish == "overflow":
            self._too_long.add(digest(request))
        return reply

    def pause(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def record_success(self) -> None:
        self._failures = 0

    def record_failure(self, error: ModelError) -> None:
        self._failures += error.retryable
        if error.fatal or self._failures >= MAX_FAILURES:
            self.down = error


class ModelPool:
    """Roles that use the same model share one connection, and so share its limits."""

    def __init__(self) -> None:
        self.cuts: dict[str | None, set[int]] = defaultdict(set)
        """For each model, the token counts at which its server silently truncated a request."""
        self._open: list[PooledModel] = []
        self._opening = asyncio.Lock()

    async def to(self, model: Model) -> PooledModel:
        async with self._opening:
            for pooled in self._open:
                if pooled.model is model or pooled.model == model:
                    return pooled
            # In a thread, because importing its library takes seconds and heartbeats must go on.
            pooled = await asyncio.to_thread(PooledModel, model, self.cuts[model.name])
            await pooled.connection.open()
            self._open.append(pooled)
            return pooled

    async def close(self) -> None:
        for pooled in self._open:
            await pooled.connection.close()
