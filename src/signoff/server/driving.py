"""Keeping served runs going: so many at once, and whenever the ledger says that one can go on."""

import asyncio
import contextvars
import logging
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from signoff.core.errors import SignoffError, describe
from signoff.core.events import Entry, QuestionAsked, RunResumed, RunStarted, RunStopped
from signoff.core.origins import Caller
from signoff.server.refusals import Unavailable
from signoff.server.watch import ENDED, UNDER_WAY, Watch
from signoff.store.base import Store
from signoff.store.journal import POLL_SECONDS, row
from signoff.teams.beginning import Beginning
from signoff.teams.running import ResumeOptions, RunOptions, aresume, begin
from signoff.teams.scope import Scope

MOST_QUEUED = 1000

log = logging.getLogger("signoff")


class Drives:
    def __init__(self, store: Store, options: ResumeOptions, most: int, *, cold: bool) -> None:
        self._store, self._options, self._most = store, options, most
        self._cold = cold
        """The embedded model is yet to be loaded. One run does that, and no caller waits for it."""
        self.unfinished: dict[str, Watch] = {}
        self.closed = False
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._recording: dict[str, asyncio.Future[None]] = {}
        self._traces: dict[str, contextvars.Context] = {}
        self._changed = asyncio.Event()

    async def start(self, run: str, goal: str, items: Scope, caller: Caller) -> None:
        """Returns once the run is durable."""
        if run not in self._recording:
            watches = self.unfinished.values()
            due = sum(w.phase == "queued" and w.run not in self._tasks for w in watches)
            if self.closed or due >= MOST_QUEUED:
                raise Unavailable("The server takes no more runs for now. Try again later.")
            options = cast(RunOptions, {**self._options, "id": run})
            beginning = _called(Beginning.of(goal, items, options), caller)
            if due or self._cold or not self._has_room():
                return self._queue(run, beginning)
            self._recording[run] = asyncio.get_running_loop().create_future()
            self.adopt_trace(run)
            self._spawn(run, self._begin(run, beginning))
        return await asyncio.shield(self._recording[run])

    def _queue(self, run: str, beginning: Beginning) -> None:
        """A run in the queue is recorded and not begun. No tool or model is opened for it."""
        started, contents = beginning.first_event(self._store)
        first = row(started)
        self._store.start(run, first, contents).release()
        self.unfinished[run] = Watch(self._store, run)
        self.adopt_trace(run)
        log.info("%s waits for its turn", run)
        self.wake()

    def adopt_trace(self, run: str) -> None:
        """From now on the run works in the context of the request at hand, and so in its trace."""
        self._traces[run] = contextvars.copy_context()

    async def pause(self) -> None:
        """Until a run of this process has stopped, or another process may have written."""
        with suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECONDS):
                await self._changed.wait()

    def wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def tend(self) -> None:
        while not self.closed:
            for run in [*self.unfinished]:
                try:
                    self._look_after(run)
                except Exception as error:
                    log.warning("Run %s is no longer looked after: %s", run, describe(error))
                    del self.unfinished[run]
            await self.pause()

    async def close(self) -> None:
        """Interrupt what runs. The ledger has it as resumable."""
        self.closed = True
        self.wake()
        tasks = [*self._tasks.values()]
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _look_after(self, run: str) -> None:
        watch = self.unfinished[run]
        watch.catch_up()
        if run in self._tasks:
            return
        if (phase := watch.phase) in ENDED:
            del self.unfinished[run]
            self._traces.pop(run, None)
        elif phase in UNDER_WAY and self._has_room() and not self._store.is_driven(run):
            # Whoever drove it may have stopped since it was read.
            watch.catch_up()
            if watch.phase in UNDER_WAY:
                self._spawn(run, self._resume(watch))

    def _has_room(self) -> bool:
        return len(self._tasks) < (1 if self._cold else self._most)

    def _spawn(self, run: str, work: Coroutine[Any, Any, None]) -> None:
        def done(_: object) -> None:
            del self._tasks[run]
            self._recorded(run, Unavailable("The server is shutting down."))
            self.wake()

        trace = self._traces.get(run)
        self._tasks[run] = asyncio.create_task(work, context=trace.copy() if trace else None)
        self._tasks[run].add_done_callback(done)

    async def _begin(self, run: str, beginning: Beginning) -> None:
        def on_event(run: str, entry: Entry) -> None:
            tell_operator(run, entry)
            if entry.seq == 1:
                self.unfinished[run] = Watch(self._store, run)
                self._recorded(run)

        try:
            await begin(beginning, {"on_event": on_event})
            self._returned(self.unfinished[run])
        except Exception as error:
            if run in self._recording:
                self._traces.pop(run, None)
                self._recorded(run, error)
            else:
                self._failed(self.unfinished[run], error)

    def _recorded(self, run: str, error: Exception | None = None) -> None:
        if (waiting := self._recording.pop(run, None)) and error:
            waiting.set_exception(error)
        elif waiting:
            waiting.set_result(None)

    async def _resume(self, watch: Watch) -> None:
        def on_event(run: str, entry: Entry) -> None:
            self._cold = False
            tell_operator(run, entry)

        try:
            await aresume(watch.run, **self._options | {"on_event": on_event})
            self._returned(watch)
        except Exception as error:
            self._failed(watch, error)

    def _returned(self, watch: Watch) -> None:
        """An interruption from within would come again at each resume, without end."""
        watch.catch_up()
        if watch.is_interrupted:
            self._failed(watch, SignoffError("The team's own code raised CancelledError."))

    def _failed(self, watch: Watch, error: Exception) -> None:
        # To lose the lease to another process is no failure: that one goes on.
        if not self._store.is_driven(watch.run):
            log.warning("Run %s cannot go on: %s", watch.run, describe(error))
            watch.give_up()


def _called(beginning: Beginning, caller: Caller) -> Beginning:
    origin = beginning.setup.origin.model_copy(update={"caller": caller})
    return replace(beginning, setup=replace(beginning.setup, origin=origin))


def tell_operator(run: str, entry: Entry) -> None:
    match entry.event:
        case QuestionAsked(question=name, kind=kind, text=text):
            log.info("%s asks %s (%s): %s", run, name, kind, text)
        case RunStopped(stop_reason=stop_reason, reason=reason):
            log.info("%s stopped: %s", run, reason or stop_reason)
        case RunResumed() if entry.seq > 2:
            log.info("%s goes on", run)
        case RunStarted() | RunResumed():
            log.info("%s started", run)
