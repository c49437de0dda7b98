"""The open connections to models, each with its own limits."""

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

STRIKES = 3
"""After this many steps in a row have run out of retries, a model is taken to be down."""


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
    def __init__(self, model: Model, cuts: set[int]) -> None:
        self.model, self._cuts = model, cuts
        self.connection = connect(model)
        self.down: ModelError | None = None
        self._strikes = 0
        self._too_long: set[str] = set()
        self._not_before = 0.0
        self._queue = asyncio.Lock()
        at_once = 1 if model.is_local else model.concurrency
        self._places = asyncio.Semaphore(at_once) if at_once else nullcontext()

    async def input_bound(self, request: Request) -> int:
        if self.model.is_local:  # it counts tokens only between calls, other runs' included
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
        async with self._places:
            async with self._queue:
                while (wait := self._not_before - time.monotonic()) > 0 and not self.down:
                    await asyncio.sleep(wait)
                self.pause(60 / self.model.rpm if self.model.rpm else 0)
            yield

    async def complete(self, request: Request, max_tokens: int) -> Reply:
        """A request that the model did not get whole is an overflow, and is never sent again."""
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

    def worked(self) -> None:
        self._strikes = 0

    def gave_up(self, error: ModelError) -> None:
        self._strikes += error.passing
        if error.lasting or self._strikes >= STRIKES:
            self.down = error


class ModelPool:
    """Roles that name the same model share one line, and so its limits."""

    def __init__(self) -> None:
        self.cuts: dict[str | None, set[int]] = defaultdict(set)
        """For each model, the input counts at which its server has cut a request in silence."""
        self._open: list[PooledModel] = []
        self._opening = asyncio.Lock()

    async def to(self, model: Model) -> PooledModel:
        async with self._opening:
            for line in self._open:
                if line.model is model or line.model == model:
                    return line
            # Loading its library takes seconds, in which heartbeats must go on.
            line = await asyncio.to_thread(PooledModel, model, self.cuts[model.name])
            await line.connection.open()
            self._open.append(line)
            return line

    async def close(self) -> None:
        for line in self._open:
            await line.connection.close()
