"""Remote attempts: the coordinator sends one, and a worker process runs it.

Each process folds the ledger for itself. A remote attempt is a lease on its task, and only the
process that holds it writes about that task, so most events can land in any order. Races are
settled by `once` keys, since the store accepts only one event of a run under each key:

- `taking N`: either one process takes attempt N, or the coordinator withdraws it.
- `losing N`: the coordinator gives attempt N up, and its process can write no more.
- `intent N`: steps share a budget and may repeat each other's effects, so they start one by one.

In events, `errand` is the number of a remote attempt, and `word` is its RemoteFailure.
"""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Protocol, Self, TypeVar

from signoff.cluster import packing
from signoff.config.result_type import schema_of
from signoff.core import closure
from signoff.core import events as e
from signoff.core.contract import Record, StopReason
from signoff.core.errors import LedgerError, describe
from signoff.core.events import (
    Event,
    QuestionAsked,
    RemoteAttemptEnded,
    RemoteAttemptSent,
    RemoteAttemptTaken,
    StepStarted,
)
from signoff.core.failures import Code, Limit
from signoff.core.records import RemoteAttempt, Task
from signoff.runtime import approvals, attempts, concurrency, tracing, user_code
from signoff.runtime.bound_team import BoundWorker
from signoff.runtime.delegation import TaskOptions, TaskRequest
from signoff.runtime.frame import Frame, Run
from signoff.runtime.signals import (
    Refused,
    ReplayMismatch,
    RunSuspended,
    Signal,
    Suspended,
    Waiting,
    WorkWaived,
)

T = TypeVar("T")

MAX_LOSSES = 5
"""If this many processes in a row die during an attempt, the attempt may be killing them."""
MAX_REFUSALS = 8
REFUSAL_SECONDS = 0.5
"""During an upgrade, the next process that gets the attempt may have the right team."""
POLL_SECONDS = 1
"""How often the coordinator checks the ledger while it waits for the transport."""

_STORED_NAMES: dict[type[Signal], str] = {RunSuspended: "Halted", WorkWaived: "Excused"}
"""The ledger stores a signal by its class name, except for these."""
_SIGNALS = {"Suspended": Suspended, "Waiting": Waiting, "Halted": RunSuspended, "Refused": Refused}

_ENDS_A_WAIT = (
    e.StepFinished,
    e.StepInterrupted,
    e.RemoteAttemptEnded,
    e.StopRequested,
    # These abandon the steps of a coordinator that has died.
    e.RunTaken,
    e.RunResumed,
    e.RunStopped,
)


class Transport(Protocol):
    """Delivers attempts to worker processes, and notices when a process dies."""

    async def deliver(self, sent: RemoteAttemptSent) -> str | None:
        """Wait until no process is running the attempt. If one refused it, return its reason.

        A second call, such as a new coordinator's, waits for the same delivery.
        """

    async def cancel(self, sent: RemoteAttemptSent) -> None: ...


class ClusterMember:
    """Implements `Cluster`. Only the coordinator sends attempts, so only it has a transport."""

    def __init__(self, run: Run, transport: Transport | None = None) -> None:
        self._run, self._transport = run, transport
        self._recording, self._packing = asyncio.Lock(), asyncio.Lock()

    async def record_intent(self, admitted: Callable[[], Awaitable[StepStarted]]) -> StepStarted:
        """Record a step's start. If another process got in first, ask the gate again."""
        run = self._run
        async with self._recording:
            await run.journal.flush()
            while True:
                intent = await admitted()
                if await _record_once(run, intent, f"intent {run.journal.state.intents + 1}"):
                    return intent

    async def save_workspace(self, folder: Path) -> None:
        async with self._packing:
            try:
                await packing.pack(self._run.journal, folder)
            except LedgerError as error:
                raise RunSuspended("error", str(error)) from error

    def notice(self, event: Event) -> None:
        """A step here may be waiting for something that another process has just released."""
        if isinstance(event, _ENDS_A_WAIT):
            self._run.wake_waiters()

    async def send(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        assert self._transport
        await _send(self._transport, parent, member, task, request)

    async def watch_remote_attempts(self) -> None:
        """The flow may never await them, and a lost one holds its budget until it is noticed."""
        assert self._transport
        run = self._run
        sent = run.journal.state.remote_by_task.values()
        watches = [_await_end(self._transport, run, one) for one in sent]
        await concurrency.gather(watches, len(watches))

    async def recall_remote_attempts(self) -> None:
        """Cancel them all, including those that an earlier coordinator sent."""
        assert self._transport
        run = self._run
        sent = run.journal.state.remote_by_task.values()
        cancels = [_cancel(self._transport, run, one) for one in sent]
        await _shielded(run, asyncio.gather(*cancels))


async def _send(
    transport: Transport, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
) -> None:
    """Send the attempt, again if it is lost or refused, until a process has run it."""
    run, state, losses, refusals = parent.run, parent.state, 0, 0
    while True:
        attempt = state.remote_by_task.get(task.id) or _record_sent(parent, member, task, request)
        try:
            await run.journal.flush()
            refusal = await _await_end(transport, run, attempt)
        except asyncio.CancelledError:
            await _shielded(run, _cancel(transport, run, attempt))
            raise
        assert attempt.ended
        if attempt.ended.word:
            failure = RemoteFailure.model_validate(run.journal.load(attempt.ended.word))
            for asked in failure.questions:
                approvals.record_question(parent, asked)
            raise failure.to_signal()
        if attempt.by and (not attempt.ended.lost or _has_outcome(parent, task)):
            return
        losses, refusals = losses + attempt.ended.lost, refusals + (not attempt.by)
        if losses == MAX_LOSSES:
            fix = "Check whether the attempt crashes them, then resume."
            raise Suspended(
                "error", f"{losses} processes were lost while they ran {task.id}. {fix}"
            )
        if refusals == MAX_REFUSALS:
            raise RunSuspended(
                "error", refusal or f"No process of the queue {member.queue} could take it."
            )
        await asyncio.sleep(0 if attempt.by else REFUSAL_SECONDS)


def _has_outcome(parent: Frame, task: Task) -> bool:
    step = parent.state.steps.get(task.frame)
    return task.attempts > len(task.verdicts) and bool(step and step.finished)


def _record_sent(
    parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
) -> RemoteAttempt:
    if stop := parent.state.stop_requested:
        raise RunSuspended(stop.stop_reason, "A person stopped the run.", "stop_requested")
    if closure.is_waived(parent.state, task):
        raise WorkWaived("A person waived it.")
    typed = request.options.get("result")
    parent.journal.record(
        RemoteAttemptSent(
            errand=len(parent.state.remote_attempts) + 1,
            task=task.id,
            queue=member.queue,
            result=parent.journal.put(schema_of(typed)) if typed else None,
            talk_only=request.options.get("talk_only", False),
            closing=parent.closing,
        )
    )
    return parent.state.remote_by_task[task.id]


async def _await_end(transport: Transport, run: Run, attempt: RemoteAttempt) -> str | None:
    refusal = None if attempt.ended else await _deliver(transport, run, attempt)
    await run.journal.flush()
    await _withdraw(run, attempt)
    if not attempt.ended:
        number = attempt.sent.errand
        await _record_once(run, RemoteAttemptEnded(errand=number, lost=True), _lost_key(number))
    return refusal


async def _deliver(transport: Transport, run: Run, attempt: RemoteAttempt) -> str | None:
    """After a stop or a waiver, withdraw the attempt without waiting for a process."""
    state, task = run.journal.state, run.journal.state.tasks[attempt.sent.task]
    delivery = asyncio.ensure_future(transport.deliver(attempt.sent))
    try:
        while not attempt.ended:
            if (await asyncio.wait([delivery], timeout=POLL_SECONDS))[0]:
                return delivery.result()
            is_unwanted = state.stop_requested or closure.is_waived(state, task)
            if is_unwanted and await _withdraw(run, attempt):
                await transport.cancel(attempt.sent)
        return None
    finally:
        await concurrency.stop([delivery])


async def _withdraw(run: Run, attempt: RemoteAttempt) -> bool:
    """Stop any process from taking the attempt. False if it is taken or has ended."""
    number = attempt.sent.errand
    is_open = not (attempt.by or attempt.ended)
    return is_open and await _record_once(
        run, RemoteAttemptEnded(errand=number), _taken_key(number)
    )


async def _cancel(transport: Transport, run: Run, attempt: RemoteAttempt) -> None:
    await run.journal.flush()
    if not attempt.ended:
        await _withdraw(run, attempt)
        await transport.cancel(attempt.sent)
    if not attempt.ended:
        await _await_end(transport, run, attempt)


async def take_and_run(run: Run, attempt: RemoteAttempt) -> None:
    """The worker process's side. Does nothing if the attempt is already taken or withdrawn."""
    journal, number, task = run.journal, attempt.sent.errand, attempt.sent.task
    taken = RemoteAttemptTaken(errand=number, by=user_code.this_process())
    if not (is_wanted(run, attempt) and await _record_once(run, taken, _taken_key(number))):
        return
    tracing.begin_remote_attempt()
    journal.fences.add(_lost_key(number))
    asked = run.questions[task] = []
    failure = None
    try:
        await _run_attempt(run, attempt)
    except Signal as signal:
        failure = journal.put(RemoteFailure.of(signal, asked))
    except Exception as error:  # unless this is recorded, the attempt is resent for ever
        fault = RunSuspended(
            "error", f"The process {taken.by} could not run {task}: {describe(error)}"
        )
        failure = journal.put(RemoteFailure.of(fault, asked))
    finally:
        del run.questions[task]
        if not attempt.ended:
            journal.record(RemoteAttemptEnded(errand=number, word=failure))
        try:
            await _shielded(run, journal.flush())
        finally:
            journal.fences.discard(_lost_key(number))


def is_wanted(run: Run, attempt: RemoteAttempt) -> bool:
    state = run.journal.state
    return not (attempt.ended or state.canceled or state.tasks[attempt.sent.task].ended)


async def _run_attempt(run: Run, attempt: RemoteAttempt) -> None:
    sent, task = attempt.sent, run.journal.state.tasks[attempt.sent.task]
    by_account = {
        member.account: (bound_team, member)
        for bound_team, member in run.bound_team.members_with_teams()
    }
    bound_team, member = by_account[task.opened.worker]
    above = [by_account[one.opened.worker][1] for one in task.lineage()][:0:-1]
    parent = Frame(run, task.opened.frame, bound_team, members=tuple(above), closing=sent.closing)
    options = TaskOptions(talk_only=sent.talk_only)
    if sent.result:
        options["result"] = run.journal.load(sent.result)
    await attempts.try_once(parent, member, task, TaskRequest(member.name, options))


class RemoteFailure(Record):
    """The signal that stopped a remote attempt, stored so that the coordinator can raise it."""

    signal: str
    stop_reason: StopReason
    reason: str
    code: Code | None = None
    limit: Limit | None = None
    questions: list[QuestionAsked]

    @classmethod
    def of(cls, signal: Signal, questions: list[QuestionAsked]) -> Self:
        kind, why = _STORED_NAMES.get(type(signal), type(signal).__name__), signal.stop_reason
        return cls(
            signal=kind,
            stop_reason=why,
            reason=signal.reason,
            code=signal.code,
            limit=signal.limit,
            questions=questions,
        )

    def to_signal(self) -> Signal:
        if self.signal in _SIGNALS:
            return _SIGNALS[self.signal](self.stop_reason, self.reason, self.code, self.limit)
        if self.signal == _STORED_NAMES[WorkWaived]:
            return WorkWaived(self.reason)
        return ReplayMismatch(self.reason, self.code)


async def _record_once(run: Run, event: Event, once: str) -> bool:
    """False if another event already has this key."""
    return await _shielded(run, run.journal.contest(event, once))


async def _shielded(run: Run, work: Awaitable[T]) -> T:
    """Delay a cancel until the work has ended, unless the ledger can no longer be written."""
    job, ended = asyncio.ensure_future(work), asyncio.ensure_future(run.journal.ended.wait())
    cancelled = False
    while not (job.done() or ended.done()):
        try:
            await asyncio.wait([job, ended], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            cancelled = True
    ended.cancel()
    if job.cancel() or cancelled:
        raise asyncio.CancelledError
    return job.result()


def _taken_key(number: int) -> str:
    """Written by the process that takes an attempt, or by the coordinator that withdraws it."""
    return f"taking {number}"


def _lost_key(number: int) -> str:
    """Once this is written, the store refuses the writes of the process that had the attempt."""
    return f"losing {number}"
