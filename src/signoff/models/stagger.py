"""Keeps the calls of a fan-out from moving as one wave.

Calls that leave together come back together, and the ledger's group commit then sends the next
ones off together. So the process would by turns wait with nothing to do, and work with no call
out. Once they are apart, it works on one reply while it waits for the rest.
"""

import asyncio
import time

GAP = 0.003
"""Seconds: about the CPU that one call and its task take."""
LONGEST_DELAY = 0.25
"""Calls that would wait longer go between the earlier ones, so the gap caps no rate."""


class Stagger:
    def __init__(self) -> None:
        self._next = 0.0

    def delay(self, now: float) -> float:
        """How long a call that is ready now is to wait."""
        delay = max(0.0, self._next - now) % LONGEST_DELAY
        self._next = now + delay + GAP
        return delay

    async def wait(self) -> None:
        if delay := self.delay(time.monotonic()):
            await asyncio.sleep(delay)
