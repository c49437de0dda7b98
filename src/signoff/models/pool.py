"""A pool with one connection to each model, which enforces its limits and notices an outage."""

import asyncio
from collections import defaultdict
from functools import singledispatch

from signoff.core.chat import Request, Usage
from signoff.core.errors import UsageError
from signoff.models.base import Connection, ForbiddenError, ModelError, Traits, reported_bound
from signoff.models.limits import Limits
from signoff.models.model import Model
from signoff.models.pacing import Pace, Stagger
from signoff.models.threads import in_thread
from signoff.models.truncation import Truncation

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
    """An open connection to one model, with what this run has learned of it."""

    def __init__(
        self, model: Model, connection: Connection, traits: Traits | None, cuts: set[int]
    ) -> None:
        self.model, self.connection, self.traits = model, connection, traits
        self.limits = Limits(model, traits)
        self.truncation = Truncation(model.name, cuts)
        self.pace = Pace(1 if model.is_local else model.concurrency, model.rpm)
        self.stagger = Stagger()
        self.too_long: set[str] = set()
        """The digests of the requests that overflowed, which are never sent again."""
        self.down: ModelError | None = None
        """The error that marked the model as down. Later calls fail with it at once."""
        self._failures = 0

    async def input_bound(self, request: Request) -> int:
        if self.model.is_local:  # counting tokens blocks while the model is in any run's call
            return await in_thread(lambda: self.connection.input_bound(request))
        thinking = sum(message.thinking_tokens for message in request.messages)
        return max(self.connection.input_bound(request) + thinking, reported_bound(request))

    def price(self, usage: Usage) -> float | None:
        return self.model.price.of(usage) if self.model.price else self.connection.price(usage)

    def require_price(self) -> None:
        if self.price(Usage(input=1, output=1)) is None:
            raise UsageError(
                f"A usd budget needs the price of {self.model.name}. Give it in the team file, in "
                "dollars for a million tokens, as `price: {input: 1, output: 5}` beside the "
                "model's name, or as --price 1,5. Or cap tokens instead."
            )

    def record_success(self) -> None:
        self._failures = 0

    def record_failure(self, error: ModelError) -> None:
        self._failures += error.retryable or isinstance(error, ForbiddenError)
        if error.fatal or self._failures >= MAX_FAILURES:
            self.down = error
            self.pace.stop_waiting()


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
            connection = await asyncio.to_thread(connect, model)
            pooled = PooledModel(model, connection, await connection.open(), self.cuts[model.name])
            self._open.append(pooled)
            return pooled

    async def close(self) -> None:
        for pooled in self._open:
            await pooled.connection.close()
