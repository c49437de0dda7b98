"""The runs that the dashboard has started or resumed. They are ordinary runs, with no caller."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, cast

from starlette.concurrency import run_in_threadpool

from signoff.core.budget import Budget
from signoff.core.errors import describe
from signoff.core.events import Entry
from signoff.core.result import Result
from signoff.server.driving import tell_operator
from signoff.server.refusals import Unavailable, log
from signoff.store import DEFAULT_LEDGER
from signoff.teams.beginning import Beginning
from signoff.teams.running import ResumeOptions, aresume, begin
from signoff.teams.scope import Scope

Drive = Callable[[ResumeOptions], Coroutine[Any, Any, Result]]


class Driving:
    def __init__(self, options: ResumeOptions, most: int) -> None:
        self._options, self._most = options, most
        self._tasks: set[asyncio.Task[None]] = set()
        self.closed = False

    async def start(self, goal: str, items: Scope, budget: Budget) -> str:
        """The run's id, once it is durable."""
        caps = dict(self._options.get("budget") or {}) | budget.model_dump(exclude_none=True)
        options = cast(ResumeOptions, {**self._options, "budget": caps})
        beginning = await run_in_threadpool(Beginning.of, goal, items, options)
        return await self._launch(lambda told: begin(beginning, options | told))

    async def resume(self, run: str, budget: Budget) -> None:
        """With the run's own team and model, which need not be those that are served."""
        options = ResumeOptions(ledger=self._options.get("ledger", DEFAULT_LEDGER), budget=budget)
        await self._launch(lambda told: aresume(run, **options | told))

    async def close(self) -> None:
        """Interrupt what runs. The ledger has it as resumable."""
        self.closed = True
        tasks = [*self._tasks]
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _launch(self, drive: Drive) -> str:
        """Whatever goes wrong before the first event is the request's error."""
        if self.closed:
            raise Unavailable("The server is shutting down.")
        if len(self._tasks) >= self._most:
            raise Unavailable(
                f"The dashboard is at its limit of {self._most} at once (--max-runs). "
                "Try again when a run has stopped."
            )
        recorded: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(_drive(drive, recorded))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return await asyncio.shield(recorded)


async def _drive(drive: Drive, recorded: asyncio.Future[str]) -> None:
    def settle(run: str) -> None:
        if not recorded.done():
            recorded.set_result(run)

    def on_event(run: str, entry: Entry) -> None:
        tell_operator(run, entry)
        settle(run)

    try:
        settle((await drive({"on_event": on_event})).run)
    except Exception as error:
        if recorded.done():
            log.warning("Run %s cannot go on: %s", recorded.result(), describe(error))
        else:
            recorded.set_exception(error)
    finally:
        if not recorded.done():
            recorded.set_exception(Unavailable("It was interrupted before it began."))
