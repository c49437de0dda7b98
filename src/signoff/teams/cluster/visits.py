"""What a worker process holds open for a run while that run's errands keep coming."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from signoff.cluster import attempts
from signoff.cluster.attempts import ClusterMember
from signoff.core.events import Entry, ErrandEnded, Origin, StopRequested, TaskEnded
from signoff.core.records import Errand
from signoff.core.state import State
from signoff.models.pool import Lines
from signoff.runtime import concurrency
from signoff.runtime.frame import Run
from signoff.store.base import Store
from signoff.store.journal import Journal
from signoff.store.runs import state_of
from signoff.store.secrets import Secrets
from signoff.teams.driver import new_run
from signoff.teams.setup import Setup
from signoff.tools.kits import OpenKits

IDLE_SECONDS = 60

SetupFor = Callable[[State], Setup]


class Visit:
    """Once fenced off, it ends with all its errands, as if the process had died."""

    def __init__(self, store: Store, run: str, setup_for: SetupFor, queues: set[str]) -> None:
        self._opened: asyncio.Future[Run] = asyncio.get_running_loop().create_future()
        self._jobs: dict[asyncio.Future[None], Errand] = {}
        self._guests = 0
        self._origin: Origin | None = None
        self.is_open = True
        # One task opens and closes it all, as MCP's connections demand.
        self.task = asyncio.ensure_future(self._stay(store, run, setup_for, queues))

    async def fulfil(self, number: int, is_meant: Callable[[State], bool]) -> bool:
        """False if it has closed, or was set up for the run as it was before a resume."""
        self._guests += 1
        try:
            if not await self._lives_to_see(self._opened):
                self.task.result()
            run = self._opened.result()
            caught_up = asyncio.ensure_future(run.journal.flush())
            await self._lives_to_see(caught_up)
            if caught_up.cancel() or run.journal.state.origin is not self._origin:
                self.is_open = False
            if not self.is_open:
                return False
            if is_meant(run.journal.state):
                await self._see_to(run, run.journal.state.errands[number])
            return True
        finally:
            self._guests -= 1

    async def _lives_to_see(self, awaited: asyncio.Future[Any]) -> bool:
        await asyncio.wait([awaited, self.task], return_when=asyncio.FIRST_COMPLETED)
        return awaited.done()

    async def _see_to(self, run: Run, errand: Errand) -> None:
        job = asyncio.ensure_future(attempts.fulfil(run, errand))
        self._jobs[job] = errand
        try:
            await asyncio.wait([job])
        finally:
            await concurrency.stop([job])
            del self._jobs[job]
        if not job.cancelled():
            job.result()

    async def _stay(self, store: Store, name: str, setup_for: SetupFor, queues: set[str]) -> None:
        async with AsyncExitStack() as held:
            try:
                run = await self._open(store, name, setup_for, queues, held)
                writer = asyncio.ensure_future(run.journal.write_forever(partial(self._hear, run)))
                held.push_async_callback(concurrency.stop, [writer])
                self._opened.set_result(run)
                await self._until_idle(run, writer)
            finally:
                self.is_open = False
                await concurrency.stop([*self._jobs])

    async def _open(
        self, store: Store, name: str, setup_for: SetupFor, queues: set[str], held: AsyncExitStack
    ) -> Run:
        journal = Journal(store, name, None, await asyncio.to_thread(state_of, store, name))
        setup, self._origin = setup_for(journal.state), journal.state.origin
        journal.secrets = Secrets.of_environment()  # the team may have named more
        lines, equipment = Lines(), OpenKits(held, setup.origin.encoding)
        held.push_async_callback(lines.close)
        for crew, seat in setup.crew.seated():
            if seat.worker.travels and seat.queue in queues:
                await equipment.open_for(crew.team, seat.name)
        run = new_run(journal, setup.crew, lines, equipment)
        run.cluster = ClusterMember(run)
        return run

    async def _until_idle(self, run: Run, writer: asyncio.Future[None]) -> None:
        idle = 0
        while self._guests or (
            idle < IDLE_SECONDS and self.is_open and not run.journal.state.stopped
        ):
            if (await asyncio.wait([writer], timeout=1))[0]:
                return writer.result()
            idle = 0 if self._guests else idle + 1
        return None

    def _hear(self, run: Run, entry: Entry) -> None:
        assert run.cluster
        run.cluster.notice(event := entry.event)
        is_loss = isinstance(event, ErrandEnded) and event.lost
        if is_loss or isinstance(event, TaskEnded | StopRequested):
            for job, errand in self._jobs.items():
                if not attempts.is_wanted(run, errand):
                    job.cancel()
