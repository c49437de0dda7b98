"""When a call to a model may leave."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from signoff.models.base import ModelError

GAP = 0.003
"""Seconds between calls: about the CPU time that one call and its task take."""
LONGEST_DELAY = 0.25
"""Calls that would wait longer go between the earlier ones, so the gap is no rate limit."""


class Pace:
    """Keeps to the model's own limits, and finds how many calls its server takes at once.

    When the server turns a call away, the width falls to the number of calls that it still has.
    After each full round of replies, the width grows: by one, then two, then four.
    """

    def __init__(self, most_at_once: int | None, rpm: float | None) -> None:
        self.active = 0
        self.served = 0
        self._most = self._width = most_at_once or math.inf
        self._growth, self._round = 1, 0
        self._interval = 60 / rpm if rpm else 0
        self._not_before = 0.0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        self._is_stopped = False

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait until the width, the rate and any Retry-After allow one more call."""
        async with self._queue:
            while (wait := self._wait) or self.active >= self._width:
                self._freed.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(wait or None):
                        await self._freed.wait()
            self.pause(self._interval)
            self.active += 1
        try:
            yield
        except ModelError as error:
            if error.busy:
                self._width = max(1, min(self._width, self.active - 1))
                self._growth, self._round = 1, 0
            raise
        else:
            self._count_reply()
        finally:
            self.active -= 1
            self._freed.set()

    def pause(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def stop_waiting(self) -> None:
        """The model is down, so the calls that wait for its rate may as well fail now."""
        self._is_stopped = True
        self._freed.set()

    @property
    def _wait(self) -> float:
        return 0 if self._is_stopped else max(0, self._not_before - time.monotonic())

    def _count_reply(self) -> None:
        self.served += 1
        self._round += 1
        if self._round >= self._width:
            self._width = min(self._most, self._width + self._growth)
            self._growth, self._round = min(2 * self._growth, 1024), 0


class Stagger:
    """Spreads out the calls of a fan-out, so that one reply is handled while others are awaited.

    Calls that leave together come back together, and the ledger's group commit then releases the
    next ones together. The process would alternate between idling and working with no call out.
    Without this, the benchmark's 1,000 calls would only tie with its peers.
    """

    def __init__(self) -> None:
        self._next = 0.0

    def delay(self, now: float) -> float:
        """How long a call that is ready now must wait."""
        delay = max(0.0, self._next - now) % LONGEST_DELAY
        self._next = now + delay + GAP
        return delay

    async def wait(self) -> None:
        if delay := self.delay(time.monotonic()):
            await asyncio.sleep(delay)
