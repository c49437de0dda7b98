"""A worker process: it coordinates runs and fulfils errands, for the queues that it serves."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import Worker

from signoff.cluster import definition
from signoff.cluster.temporal import COORDINATE, ERRAND, Link
from signoff.core.errors import SignoffError, UsageError, describe
from signoff.core.state import State
from signoff.runtime import concurrency, user_code
from signoff.store.base import SharedStore
from signoff.store.secrets import strike
from signoff.teams.cluster import coordinating
from signoff.teams.cluster.visits import Visit
from signoff.teams.setup import RunOptions, Setup, set_up

MOST_RUNS = 200
"""That one process coordinates at once, for each queue."""
GRACE = timedelta(seconds=25)
"""For attempts to end once the process is told to stop. Kubernetes waits 30 s."""
BEAT = timedelta(seconds=1)
"""A cancel comes with the answer to a heartbeat."""

log = logging.getLogger("signoff")


class Station:
    def __init__(
        self, store: SharedStore, link: Link, options: RunOptions, queues: set[str]
    ) -> None:
        self._store, self._link, self._options, self._queues = store, link, options, queues
        self._visits: dict[str, Visit] = {}
        self._stays: set[asyncio.Future[None]] = set()

    async def serve(self, slots: int) -> None:
        """Until it is cancelled. Its runs then pass to other processes."""
        coordinate = partial(coordinating.take_up, self._store, self._link, self._setup_for)
        workers = [
            worker
            for queue in self._queues
            for worker in (
                self._worker(COORDINATE, queue, coordinate, MOST_RUNS, timedelta()),
                self._worker(ERRAND, queue, self._fulfil, slots, GRACE),
            )
        ]
        running = [asyncio.ensure_future(worker.run()) for worker in workers]
        try:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            raise SignoffError(f"Temporal turned this process away: {done.pop().exception()}")
        finally:
            await asyncio.gather(*(worker.shutdown() for worker in workers))
            await concurrency.stop([*running, *self._stays])

    def _worker(
        self,
        kind: str,
        queue: str,
        work: Callable[..., Awaitable[Any]],
        most: int,
        grace: timedelta,
    ) -> Worker:
        @activity.defn(name=kind)
        async def attended(run: str, errand: int | None = None) -> Any:
            async with _heartbeats():
                try:
                    return await (work(run, errand) if errand else work(run))
                except Exception as error:
                    log.warning("Run %s: %s", run, _said(error))
                    # Temporal keeps what it is told, and the words may be from a document.
                    quiet = ApplicationErrorCategory.BENIGN
                    raise ApplicationError(type(error).__name__, category=quiet) from None

        return Worker(
            self._link.client,
            task_queue=self._link.task_queue(kind, queue),
            activities=[attended],
            build_id="signoff",  # or the SDK makes one by reading every module, for seconds
            max_concurrent_activities=most,
            max_heartbeat_throttle_interval=BEAT,
            graceful_shutdown_timeout=grace,
        )

    def _setup_for(self, state: State) -> Setup:
        """Raises UsageError unless this process has the team that the run was given."""
        origin, me = state.origin, user_code.this_process()
        options = RunOptions() if origin.default_team else self._options
        try:
            if options.get("team") is None and not origin.default_team:
                raise UsageError("It was started with no --team")
            setup = set_up(
                options,
                items=len(state.scope),
                before=origin,
                in_format_1=state.started.format == 1,
            )
        except UsageError as error:
            raise UsageError(f"The worker process {me} cannot take this run. {error}") from None
        if parts := definition.differences(setup.origin.definition, origin.definition):
            raise UsageError(
                f"The worker process {me} has a different team definition, and refuses this run. "
                f"It differs in {parts}. Give the processes the run's team and resume, or resume "
                "with theirs."
            )
        return setup

    async def _fulfil(self, run: str, number: int) -> str | None:
        """Gives its reason if it refuses."""

        def is_meant(state: State) -> bool:
            return self._link.name(run, state, number) == activity.info().activity_id

        try:
            while not await self._visit(run).fulfil(number, is_meant):
                pass
        except UsageError as error:
            log.warning("Run %s: %s", run, reason := _said(error))
            return reason
        return None

    def _visit(self, run: str) -> Visit:
        if not (run in self._visits and self._visits[run].is_open):
            visit = self._visits[run] = Visit(self._store, run, self._setup_for, self._queues)
            self._stays.add(visit.task)
            visit.task.add_done_callback(partial(self._leave, run, visit))
        return self._visits[run]

    def _leave(self, run: str, visit: Visit, stay: asyncio.Future[None]) -> None:
        self._stays.discard(stay)
        if self._visits.get(run) is visit:
            del self._visits[run]
        error = None if stay.cancelled() else stay.exception()
        if error and not isinstance(error, UsageError):
            log.warning("Run %s: %s", run, _said(error))


def _said(error: BaseException) -> str:
    return strike(describe(error))


@asynccontextmanager
async def _heartbeats() -> AsyncIterator[None]:
    async def beat() -> None:
        while True:
            await asyncio.sleep(BEAT.total_seconds())
            activity.heartbeat()

    beating = asyncio.ensure_future(beat())
    try:
        yield
    finally:
        beating.cancel()
