"""A worker process: it takes coordinators and remote attempts from the queues that it serves."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from functools import partial
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from signoff.api import fingerprints
from signoff.api.driver import Driver, new_run
from signoff.api.prepare import RunOptions, Setup, resolve_setup
from signoff.cluster import attempts
from signoff.cluster.attempts import ClusterMember
from signoff.cluster.temporal import ATTEMPT, COORDINATE, Temporal, TemporalTransport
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

MAX_RUNS = 200
"""How many runs one process coordinates at once, for each queue."""
MAX_FAILED_STARTS = 4
"""A run stops once this many processes in a row have failed to become its coordinator."""
IDLE_SECONDS = 60
"""How long a process keeps a run open after its last attempt."""
GRACE = timedelta(seconds=25)
"""How long attempts may run after the process is told to stop. Kubernetes waits 30 s."""
HEARTBEAT = timedelta(seconds=1)
"""Short, because Temporal delivers a cancel in its reply to a heartbeat."""

SetupFor = Callable[[State], Setup]

log = logging.getLogger("signoff")


class WorkerProcess:
    def __init__(
        self, store: SharedStore, temporal: Temporal, options: RunOptions, queues: set[str]
    ) -> None:
        self._store, self._temporal, self._options, self._queues = store, temporal, options, queues
        self._sessions: dict[str, _RunSession] = {}
        self._session_tasks: set[asyncio.Future[None]] = set()

    async def serve(self, slots: int) -> None:
        """Serve until cancelled. Other processes then take over its runs."""
        coordinate = partial(_coordinate, self._store, self._temporal, self._setup_for)
        workers = [
            worker
            for queue in self._queues
            for worker in (
                self._worker(COORDINATE, queue, coordinate, MAX_RUNS, timedelta()),
                self._worker(ATTEMPT, queue, self._run_attempt, slots, GRACE),
            )
        ]
        running = [asyncio.ensure_future(worker.run()) for worker in workers]
        try:
            done, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            raise SignoffError(f"Temporal rejected this process: {done.pop().exception()}")
        finally:
            await asyncio.gather(*(worker.shutdown() for worker in workers))
            await concurrency.stop([*running, *self._session_tasks])

    def _worker(
        self,
        kind: str,
        queue: str,
        work: Callable[..., Awaitable[Any]],
        slots: int,
        grace: timedelta,
    ) -> Worker:
        @activity.defn(name=kind)
        async def with_heartbeats(run: str, number: int | None = None) -> Any:
            async with _heartbeats():
                try:
                    return await (work(run, number) if number else work(run))
                except Exception as error:
                    log.warning("Run %s: %s", run, _masked(error))
                    # Temporal stores the message, and ours might quote a document.
                    quiet = ApplicationErrorCategory.BENIGN
                    raise ApplicationError(type(error).__name__, category=quiet) from None

        return Worker(
            self._temporal.client,
            task_queue=self._temporal.task_queue(kind, queue),
            activities=[with_heartbeats],
            build_id="signoff",  # or the SDK spends seconds hashing every module
            max_concurrent_activities=slots,
            # Each open poll of a frozen process swallows one retry of a coordinator.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(
                1 if kind == COORDINATE else 5
            ),
            max_heartbeat_throttle_interval=HEARTBEAT,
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

    async def _run_attempt(self, run: str, number: int) -> str | None:
        """Returns the reason if this process refuses the attempt."""

        def is_current(state: State) -> bool:
            return self._temporal.activity_id(run, state, number) == activity.info().activity_id

        try:
            while not await self._session(run).run_attempt(number, is_current):
                pass
        except UsageError as error:
            log.warning("Run %s: %s", run, reason := _masked(error))
            return reason
        return None

    def _session(self, run: str) -> "_RunSession":
        if not (run in self._sessions and self._sessions[run].is_open):
            session = self._sessions[run] = _RunSession(
                self._store, run, self._setup_for, self._queues
            )
            self._session_tasks.add(session.task)
            session.task.add_done_callback(partial(self._forget, run, session))
        return self._sessions[run]

    def _forget(self, run: str, session: "_RunSession", task: asyncio.Future[None]) -> None:
        self._session_tasks.discard(task)
        if self._sessions.get(run) is session:
            del self._sessions[run]
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, UsageError):
            log.warning("Run %s: %s", run, _masked(error))


async def _coordinate(
    store: SharedStore, temporal: Temporal, setup_for: SetupFor, run: str
) -> None:
    """Become the run's coordinator. If this raises, Temporal retries it, maybe elsewhere."""
    if run not in await asyncio.to_thread(store.runs):
        return
    entries: list[Entry] = []
    async with AsyncExitStack() as held:
        try:
            entries = await asyncio.to_thread(store.read, run)
            state = await asyncio.to_thread(fold, entries)
            if state.stopped or temporal.activity_id(run, state) != activity.info().activity_id:
                return
            driver = await Driver.open(setup_for(state), store, held)
        except Exception as error:
            if activity.info().attempt - _coordinators_started(entries) < MAX_FAILED_STARTS:
                raise
            await asyncio.to_thread(_stop_unless_changed, store, run, len(entries), error)
            return
        lease = store.seize(run)
        held.callback(lease.release)
        origin = state.origin
        journal = await asyncio.to_thread(Journal, store, run, lease.epoch, state)
        if journal.state.origin != origin:
            raise SignoffError("It was resumed while this process was becoming its coordinator.")
        del entries
        if journal.state.stopped:
            return
        try:
            await _drive(driver, journal, temporal)
        except Exception as error:
            if journal.state.stopped:  # either the ledger says why, or it could not be written
                raise
            await asyncio.to_thread(_stop, store, run, lease.epoch, error)


async def _drive(driver: Driver, journal: Journal, temporal: Temporal) -> None:
    log.info("Coordinating run %s.", journal.run)
    journal.record(RunTaken(by=user_code.this_process()))
    result = await driver.drive(journal, lambda _: None, TemporalTransport(temporal, journal))
    log.info("Run %s is %s.", journal.run, result.status)


def _coordinators_started(entries: Sequence[Entry]) -> int:
    """Temporal's retry count includes coordinators that started and later died."""
    count = 0
    for entry in entries:
        count = 0 if type(entry.event) is RunResumed else count + (type(entry.event) is RunTaken)
    return count


def _stop_unless_changed(store: SharedStore, run: str, seen: int, error: Exception) -> None:
    lease = store.seize(run)
    try:
        newer = store.read(run, after=seen) if seen else []
        if any(isinstance(entry.event, RunResumed | RunStopped) for entry in newer):
            raise error
        _stop(store, run, lease.epoch, error)
    finally:
        lease.release()


def _stop(store: SharedStore, run: str, epoch: int, error: Exception) -> None:
    """Without this, Temporal would retry for ever, and the ledger would not say why."""
    stopped = RunStopped(stop_reason="error", reason=describe(error), waits_for=())
    store.append(run, [row(stopped)], {}, epoch)
    log.warning("Run %s has stopped: %s", run, strike(stopped.reason))


class _RunSession:
    """The journal, models and tools that a process keeps open while a run's attempts arrive.

    If the store refuses its writes, it closes and cancels them all, as if the process had died.
    """

    def __init__(self, store: Store, run: str, setup_for: SetupFor, queues: set[str]) -> None:
        self._opened: asyncio.Future[Run] = asyncio.get_running_loop().create_future()
        self._jobs: dict[asyncio.Future[None], RemoteAttempt] = {}
        self._callers = 0
        self._origin: Origin | None = None
        self.is_open = True
        # MCP connections must be opened and closed by the same task.
        self.task = asyncio.ensure_future(self._serve(store, run, setup_for, queues))

    async def run_attempt(self, number: int, is_current: Callable[[State], bool]) -> bool:
        """False if the session has closed or the run was resumed, so a new session is needed."""
        self._callers += 1
        try:
            if not await self._done_while_open(self._opened):
                self.task.result()
            run = self._opened.result()
            caught_up = asyncio.ensure_future(run.journal.flush())
            await self._done_while_open(caught_up)
            if caught_up.cancel() or run.journal.state.origin is not self._origin:
                self.is_open = False
            if not self.is_open:
                return False
            if is_current(run.journal.state):
                await self._run_job(run, run.journal.state.remote_attempts[number])
            return True
        finally:
            self._callers -= 1

    async def _done_while_open(self, awaited: asyncio.Future[Any]) -> bool:
        await asyncio.wait([awaited, self.task], return_when=asyncio.FIRST_COMPLETED)
        return awaited.done()

    async def _run_job(self, run: Run, attempt: RemoteAttempt) -> None:
        job = asyncio.ensure_future(attempts.take_and_run(run, attempt))
        self._jobs[job] = attempt
        try:
            await asyncio.wait([job])
        finally:
            await concurrency.stop([job])
            del self._jobs[job]
        if not job.cancelled():
            job.result()

    async def _serve(self, store: Store, name: str, setup_for: SetupFor, queues: set[str]) -> None:
        async with AsyncExitStack() as held:
            try:
                run = await self._open(store, name, setup_for, queues, held)
                writer = asyncio.ensure_future(
                    run.journal.write_forever(partial(self._on_event, run))
                )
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
        journal.secrets = Secrets.of_environment()  # the team may name more key variables
        models, kits = ModelPool(), OpenKits(held, setup.origin.encoding)
        held.push_async_callback(models.close)
        for bound_team, member in setup.bound_team.members_with_teams():
            if member.worker.is_portable and member.queue in queues:
                await kits.open_for(bound_team.team, member.name)
        run = new_run(journal, setup.bound_team, models, kits)
        run.cluster = ClusterMember(run)
        return run

    async def _until_idle(self, run: Run, writer: asyncio.Future[None]) -> None:
        idle = 0
        while self._callers or (
            idle < IDLE_SECONDS and self.is_open and not run.journal.state.stopped
        ):
            if (await asyncio.wait([writer], timeout=1))[0]:
                return writer.result()
            idle = 0 if self._callers else idle + 1
        return None

    def _on_event(self, run: Run, entry: Entry) -> None:
        assert run.cluster
        run.cluster.notice(event := entry.event)
        is_loss = isinstance(event, RemoteAttemptEnded) and event.lost
        if is_loss or isinstance(event, TaskEnded | StopRequested):
            for job, attempt in self._jobs.items():
                if not attempts.is_wanted(run, attempt):
                    job.cancel()


def _masked(error: BaseException) -> str:
    return strike(describe(error))


@asynccontextmanager
async def _heartbeats() -> AsyncIterator[None]:
    async def beat() -> None:
        while True:
            await asyncio.sleep(HEARTBEAT.total_seconds())
            activity.heartbeat()

    beating = asyncio.ensure_future(beat())
    try:
        yield
    finally:
        beating.cancel()
