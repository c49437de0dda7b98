"""An attempt's line to its agent, which rides out a short outage."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from signoff.core.encoding import digest
from signoff.programs.a2a import (
    WORKING,
    Busy,
    Declined,
    Forgotten,
    Outage,
    RemoteTask,
    TooLarge,
    Unsent,
)
from signoff.runtime.frame import Frame

if TYPE_CHECKING:
    from signoff.programs.a2a.client import Agent

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 2.0
PATIENCE = 15.0
"""Seconds of outage, after which the attempt is suspended."""


def pauses() -> Iterator[float]:
    pause = FIRST_PAUSE
    while True:
        yield pause
        pause = min(pause * 1.5, LONGEST_PAUSE)


class Link:
    agent: "Agent"

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.may_have_sent = False

    def message_id(self, turn: int) -> str:
        """The same on every try, so that an agent can tell a repeat."""
        return digest(self.frame.journal.run, self.frame.state.started_at, self.frame.id, turn)

    async def send(self, name: str, text: str, *, repeatable: bool, **more: Any) -> RemoteTask:
        async def once() -> RemoteTask:
            before, self.may_have_sent = self.may_have_sent, True
            try:
                return await self.agent.send(name, text, **more)
            except Unsent:
                self.may_have_sent = before
                raise

        def again(error: Outage) -> bool:
            return isinstance(error, Busy) or (repeatable and not isinstance(error, Unsent))

        return await _patiently(once, again)

    async def get(self, task: str, *, history: bool = True) -> RemoteTask:
        async def once() -> RemoteTask:
            try:
                found = await self.agent.get(task, history=history)
            except (Forgotten, TooLarge):
                raise
            except Declined as error:  # a failure to look at a task says nothing of the task
                raise Outage(error) from None
            if found.state == "unspecified":
                raise Outage("It does not say what state its task is in")
            return replace(found, id=task)

        return await _patiently(once, lambda _: True)

    async def poll(self, task: str) -> RemoteTask:
        """The history holds the whole brief, so it is read only once there is news."""
        found = await self.get(task, history=False)
        return found if found.state in WORKING else await self.get(task)


async def _patiently(
    request: Callable[[], Awaitable[RemoteTask]], again: Callable[[Outage], bool]
) -> RemoteTask:
    waits, deadline = pauses(), time.monotonic() + PATIENCE
    while True:
        try:
            return await request()
        except Outage as error:
            if not again(error) or time.monotonic() > deadline:
                raise
        await asyncio.sleep(next(waits))
