"""Executing runs in the server's process, up to a limit at once.

The dashboard calls `start` and `resume`, which fail when the limit is reached. A host calls
`submit`, which queues the run in the ledger instead, and `schedule` then resumes each of the
callers' runs whenever it can continue. Each has its own scheduler, and so its own limit.
"""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from signoff.api.prepare import RunOptions
from signoff.api.resume import resume_run
from signoff.api.scope import Scope
from signoff.api.start import PreparedRun, start_run
from signoff.core.budget import Budget
from signoff.core.errors import SignoffError, describe
from signoff.core.events import Caller, Entry, QuestionAsked, RunResumed, RunStarted, RunStopped
from signoff.core.result import Result, is_interrupted
from signoff.server.errors import Unavailable, log
from signoff.server.status import ACTIVE, ENDED, ServedRun
from signoff.store import DEFAULT_LEDGER
from signoff.store.base import Store
from signoff.store.journal import POLL_SECONDS, row

MAX_QUEUED = 1000

Job = Callable[[RunOptions], Coroutine[Any, Any, Result]]
"""Starts or resumes one run, given the options that the scheduler adds."""


class Scheduler:
    def __init__(
        self, store: Store, options: RunOptions, max_runs: int, *, cold: bool = False
    ) -> None:
        self._store, self._options, self._max_runs = store, options, max_runs
        self._cold = cold
        """The embedded model is not loaded yet. One run loads it while the others are queued."""
        self.closed = False
        self.unfinished: dict[str, ServedRun] = {}
        """The callers' runs that have not ended."""
        self._executing: dict[str, asyncio.Future[str]] = {}
        """The callers' runs that have a task. Each future is set once its run is in the ledger."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._traces: dict[str, contextvars.Context] = {}
        self._changed = asyncio.Event()

    async def start(self, prepared: PreparedRun) -> str:
        """Start a run now, and return its id once it is in the ledger."""
        return await self._launch_now(partial(_begin, prepared))

    async def resume(self, run: str, budget: Budget) -> None:
        """Resume a run now, with its own team and model, which may differ from the served ones."""
        options = RunOptions(ledger=self._options.get("ledger", DEFAULT_LEDGER), budget=budget)
        await self._launch_now(partial(_resume, run, options))

    async def submit(self, run: str, goal: str, items: Scope, caller: Caller) -> None:
        """Start or queue a caller's run, and return once it is in the ledger."""
        if run not in self._executing:
            waiting = (one for one in self.unfinished.values() if one.run not in self._executing)
            queued = sum(one.phase == "queued" for one in waiting)
            if self.closed or queued >= MAX_QUEUED:
                raise Unavailable("The server takes no more runs for now. Try again later.")
            options = self._options | RunOptions(id=run)
            prepared = _with_caller(PreparedRun.of(goal, items, options), caller)
            if queued or not self._has_room() or self._cold:
                self._enqueue(run, prepared)
                return
            self.adopt_trace(run)
            self._launch(partial(_begin, prepared), run)
        await asyncio.shield(self._executing[run])

    async def schedule(self) -> None:
        """Resume each caller's run when it can continue and there is room, until `close`."""
        while not self.closed:
            for run, served in [*self.unfinished.items()]:
                try:
                    self._poll(served)
                except Exception as error:
                    log.warning("Run %s is no longer scheduled: %s", run, describe(error))
                    del self.unfinished[run]
            await self.wait()

    async def wait(self) -> None:
        """Sleep until `wake`, or until it is time to poll for other processes' events."""
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._changed.wait()

    def wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    def adopt_trace(self, run: str) -> None:
        """From now on, execute the run in the current request's context, and so in its trace."""
        self._traces[run] = contextvars.copy_context()

    async def close(self) -> None:
        """Interrupt every run. They can be resumed from the ledger."""
        self.closed = True
        self.wake()
        tasks = [*self._tasks]
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _has_room(self) -> bool:
        return len(self._tasks) < (1 if self._cold else self._max_runs)

    def _enqueue(self, run: str, prepared: PreparedRun) -> None:
        """Write only the run's first event. No tool or model is opened until it is resumed."""
        started, contents = prepared.first_event(self._store)
        self._store.start(run, row(started), contents).release()
        self.unfinished[run] = ServedRun(self._store, run)
        self.adopt_trace(run)
        log.info("%s is queued", run)
        self.wake()

    def _poll(self, served: ServedRun) -> None:
        served.catch_up()
        if (run := served.run) in self._executing:
            return
        if served.phase in ENDED:
            del self.unfinished[run]
            self._traces.pop(run, None)
        elif served.phase in ACTIVE and self._has_room() and not self._store.is_driven(run):
            served.catch_up()  # another process may have finished it since the last read
            if served.phase in ACTIVE:
                self._launch(partial(_resume, run, self._options), run).set_result(run)

    async def _launch_now(self, job: Job) -> str:
        if self.closed:
            raise Unavailable("The server is shutting down.")
        if not self._has_room():
            raise Unavailable(
                f"The dashboard is at its limit of {self._max_runs} at once (--max-runs). "
                "Try again when a run has stopped."
            )
        return await asyncio.shield(self._launch(job))

    def _launch(self, job: Job, callers_run: str | None = None) -> asyncio.Future[str]:
        """The future gets the run's id at its first event, or any error that comes before that."""
        started: asyncio.Future[str] = asyncio.get_running_loop().create_future()

        def done(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if not started.done():
                started.set_exception(Unavailable("The run was interrupted before it started."))
            if callers_run:
                del self._executing[callers_run]
                if callers_run not in self.unfinished:
                    self._traces.pop(callers_run, None)
            self.wake()

        context = None
        if callers_run:
            self._executing[callers_run] = started
            context = trace.copy() if (trace := self._traces.get(callers_run)) else None
        self._tasks.add(task := asyncio.create_task(self._execute(job, started), context=context))
        task.add_done_callback(done)
        return started

    async def _execute(self, job: Job, started: asyncio.Future[str]) -> None:
        def mark_started(run: str) -> None:
            if not started.done():
                if run in self._executing:
                    self.unfinished[run] = ServedRun(self._store, run)
                started.set_result(run)

        def on_event(run: str, entry: Entry) -> None:
            self._cold = False
            _log_event(run, entry)
            mark_started(run)

        try:
            mark_started(run := (await job({"on_event": on_event})).run)
            if served := self.unfinished.get(run):
                served.catch_up()
                if is_interrupted(served.state):  # it would be resumed and interrupted forever
                    raise SignoffError("The team's own code raised CancelledError.")
        except Exception as error:
            if started.done():
                self._give_up(started.result(), error)
            else:
                started.set_exception(error)

    def _give_up(self, run: str, error: Exception) -> None:
        served = self.unfinished.get(run)
        if served and self._store.is_driven(run):
            return  # another process took the lease, and continues the run
        log.warning("Run %s cannot continue: %s", run, describe(error))
        if served:
            served.give_up()


async def _resume(run: str, options: RunOptions, added: RunOptions) -> Result:
    return await resume_run(run, options | added)


async def _begin(prepared: PreparedRun, added: RunOptions) -> Result:
    return await start_run(replace(prepared, options=prepared.options | added))


def _with_caller(prepared: PreparedRun, caller: Caller) -> PreparedRun:
    origin = prepared.setup.origin.model_copy(update={"caller": caller})
    return replace(prepared, setup=replace(prepared.setup, origin=origin))


def _log_event(run: str, entry: Entry) -> None:
    match entry.event:
        case QuestionAsked(question=name, kind=kind, text=text):
            log.info("%s asks %s (%s): %s", run, name, kind, text)
        case RunStopped(stop_reason=stop_reason, reason=reason):
            log.info("%s stopped: %s", run, reason or stop_reason)
        case RunResumed() if entry.seq > 2:
            log.info("%s resumed", run)
        case RunStarted() | RunResumed():
            log.info("%s started", run)
