"""A worker process: it coordinates runs and carries out attempts, for some queues."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import Worker

from signoff.api import fingerprints
from signoff.api.driver import Driver, new_run
from signoff.api.prepare import RunOptions, Setup, resolve_setup
from signoff.cluster import attempts
from signoff.cluster.attempts import ClusterMember
from signoff.cluster.temporal import COORDINATE, ERRAND, Courier, Link
from signoff.core.errors import SignoffError, UsageError, describe
from signoff.core.events import (
    Entry,
    Origin,
    RemoteAttemptEnded,
    RunResumed,
    RunStopped,
    RunTaken,
    StopRequested,
    TaskEnded,
)
from signoff.core.records import RemoteAttempt
from signoff.core.state import State, fold
from signoff.models.pool import ModelPool
from signoff.runtime import concurrency, user_code
from signoff.runtime.frame import Run
from signoff.store.base import SharedStore, Store
from signoff.store.journal import Journal, row
from signoff.store.runs import state_of
from signoff.store.secrets import Secrets, strike
from signoff.tools.kits import OpenKits

# What a worker process holds open for a run while that run's errands keep coming.

IDLE_SECONDS = 60

SetupFor = Callable[[State], Setup]


class Visit:
    """Once fenced off, it ends with all its errands, as if the process had died."""

    def __init__(self, store: Store, run: str, setup_for: SetupFor, queues: set[str]) -> None:
        self._opened: asyncio.Future[Run] = asyncio.get_running_loop().create_future()
        self._jobs: dict[asyncio.Future[None], RemoteAttempt] = {}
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
                await self._see_to(run, run.journal.state.remote_attempts[number])
            return True
        finally:
            self._guests -= 1

    async def _lives_to_see(self, awaited: asyncio.Future[Any]) -> bool:
        await asyncio.wait([awaited, self.task], return_when=asyncio.FIRST_COMPLETED)
        return awaited.done()

    async def _see_to(self, run: Run, errand: RemoteAttempt) -> None:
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
        lines, kits = ModelPool(), OpenKits(held, setup.origin.encoding)
        held.push_async_callback(lines.close)
        for bound_team, member in setup.bound_team.members_with_teams():
            if member.worker.is_portable and member.queue in queues:
                await kits.open_for(bound_team.team, member.name)
        run = new_run(journal, setup.bound_team, lines, kits)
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
        is_loss = isinstance(event, RemoteAttemptEnded) and event.lost
        if is_loss or isinstance(event, TaskEnded | StopRequested):
            for job, errand in self._jobs.items():
                if not attempts.is_wanted(run, errand):
                    job.cancel()


# Becoming a run's coordinator. What is raised here makes Temporal offer the run again.

MOST_OFFERS = 4
"""That may come to nothing before the run is stopped. The next process may have the right team."""

log = logging.getLogger("signoff")


async def take_up(store: SharedStore, link: Link, setup_for: SetupFor, run: str) -> None:
    if run not in await asyncio.to_thread(store.runs):
        return
    known: list[Entry] = []
    async with AsyncExitStack() as held:
        try:
            known = await asyncio.to_thread(store.read, run)
            state = await asyncio.to_thread(fold, known)
            if state.stopped or link.name(run, state) != activity.info().activity_id:
                return
            driver = await Driver.open(setup_for(state), store, held)
        except Exception as error:
            if activity.info().attempt - _takings(known) < MOST_OFFERS:
                raise
            await asyncio.to_thread(_stop_unless_changed, store, run, len(known), error)
            return
        lease = store.seize(run)
        held.callback(lease.release)
        origin = state.origin
        journal = await asyncio.to_thread(Journal, store, run, lease.epoch, state)
        if journal.state.origin != origin:
            raise SignoffError("It was resumed as this process was taking it up.")
        del known
        if journal.state.stopped:
            return
        try:
            await _lead(driver, journal, link)
        except Exception as error:
            if journal.state.stopped:  # either the ledger says why, or it could not be written
                raise
            await asyncio.to_thread(_stop, store, run, lease.epoch, error)


async def _lead(driver: Driver, journal: Journal, link: Link) -> None:
    log.info("Coordinating run %s.", journal.run)
    journal.record(RunTaken(by=user_code.this_process()))
    result = await driver.drive(journal, lambda _: None, Courier(link, journal))
    log.info("Run %s is %s.", journal.run, result.status)


def _takings(entries: Sequence[Entry]) -> int:
    """Temporal's count of offers includes those that a process took, and later lost."""
    count = 0
    for entry in entries:
        count = 0 if type(entry.event) is RunResumed else count + (type(entry.event) is RunTaken)
    return count


def _stop_unless_changed(store: SharedStore, run: str, seen: int, error: Exception) -> None:
    lease = store.seize(run)
    try:
        news = store.read(run, after=seen) if seen else []
        if any(isinstance(entry.event, RunResumed | RunStopped) for entry in news):
            raise error
        _stop(store, run, lease.epoch, error)
    finally:
        lease.release()


def _stop(store: SharedStore, run: str, epoch: int, error: Exception) -> None:
    """Or the run would be offered for ever, with nothing in the ledger to say why."""
    stopped = RunStopped(stop_reason="error", reason=describe(error), waits_for=())
    store.append(run, [row(stopped)], {}, epoch)
    log.warning("Run %s has stopped: %s", run, strike(stopped.reason))


# A worker process: it coordinates runs and fulfils errands, for the queues that it serves.

MOST_RUNS = 200
"""That one process coordinates at once, for each queue."""
GRACE = timedelta(seconds=25)
"""For attempts to end once the process is told to stop. Kubernetes waits 30 s."""
BEAT = timedelta(seconds=1)
"""A cancel comes with the answer to a heartbeat."""


class WorkerProcess:
    def __init__(
        self, store: SharedStore, link: Link, options: RunOptions, queues: set[str]
    ) -> None:
        self._store, self._link, self._options, self._queues = store, link, options, queues
        self._visits: dict[str, Visit] = {}
        self._stays: set[asyncio.Future[None]] = set()

    async def serve(self, slots: int) -> None:
        """Until it is cancelled. Its runs then pass to other processes."""
        coordinate = partial(take_up, self._store, self._link, self._setup_for)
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
            setup = resolve_setup(
                options,
                items=len(state.scope),
                before=origin,
                in_format_1=state.started.format == 1,
            )
        except UsageError as error:
            raise UsageError(f"The worker process {me} cannot take this run. {error}") from None
        if parts := fingerprints.differences(setup.origin.definition, origin.definition):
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
