"""Attempts that run on worker processes: sending one, carrying one out, and settling races."""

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

# Keeping the gate's promises when several processes write to one run.
#
# Each process folds the ledger for itself, and writes only about the tasks that it holds, so most
# events commute. Intents do not: each spends from a shared budget, and may repeat another's effect.
# So they are numbered, and the store takes only one under each number.

T = TypeVar("T")


async def contest(run: Run, event: Event, once: str) -> bool:
    return await seen_through(run, run.journal.contest(event, once))


async def seen_through(run: Run, work: Awaitable[T]) -> T:
    """A cancel waits for the work to end, unless the ledger can no longer be written."""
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


# The coordinator's side of an errand: one try at an attempt, made by a worker process.
#
# While a task is away, only that process writes about it. The errand is its lease. Two names, which
# the store lets only one event bear, settle every race: one for who took it, and one for its loss.

MOST_LOSSES = 5
"""An attempt that has cost this many processes in a row may be what kills them."""
MOST_REFUSALS = 8
REFUSAL_SECONDS = 0.5
"""During an upgrade, the next process to be offered it may have the right team."""
LOOK_SECONDS = 1
"""How often the ledger is consulted about an errand of which the courier has no news."""

_STORED_NAMES: dict[type[Signal], str] = {RunSuspended: "Halted", WorkWaived: "Excused"}
"""The ledger stores a signal by its class name, except for these."""
_SIGNALS = {"Suspended": Suspended, "Waiting": Waiting, "Halted": RunSuspended, "Refused": Refused}


class RemoteFailure(Record):
    """What a process hands back, if the attempt could not go on."""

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

    def raised(self) -> Signal:
        if self.signal in _SIGNALS:
            return _SIGNALS[self.signal](self.stop_reason, self.reason, self.code, self.limit)
        if self.signal == _STORED_NAMES[WorkWaived]:
            return WorkWaived(self.reason)
        return ReplayMismatch(self.reason, self.code)


def taking(errand: int) -> str:
    return f"taking {errand}"


def losing(errand: int) -> str:
    return f"losing {errand}"


_ENDS_A_WAIT = (
    e.StepFinished,
    e.StepInterrupted,
    e.RemoteAttemptEnded,
    e.StopRequested,
    # These give up on the steps of a coordinator that has gone.
    e.RunTaken,
    e.RunResumed,
    e.RunStopped,
)


class Courier(Protocol):
    """What takes errands to worker processes, and notices when one of those is gone."""

    async def deliver(self, errand: RemoteAttemptSent) -> str | None:
        """Wait until no process has it any more, and give a process's reason for refusing it.

        Asked again, as by another coordinator, it waits for the same delivery.
        """

    async def recall(self, errand: RemoteAttemptSent) -> None: ...


class ClusterMember:
    """Implements `Cluster`. Only the coordinator has a courier, and so only it sends attempts."""

    def __init__(self, run: Run, courier: Courier | None = None) -> None:
        self._run, self._courier = run, courier
        self._recording, self._packing = asyncio.Lock(), asyncio.Lock()

    async def record_intent(self, admitted: Callable[[], Awaitable[StepStarted]]) -> StepStarted:
        """An intent lands only if the gate had seen every intent before it."""
        run = self._run
        async with self._recording:
            await run.journal.flush()
            while True:
                intent = await admitted()
                if await contest(run, intent, f"intent {run.journal.state.intents + 1}"):
                    return intent

    async def save_workspace(self, folder: Path) -> None:
        async with self._packing:
            try:
                await packing.pack(self._run.journal, folder)
            except LedgerError as error:
                raise RunSuspended("error", str(error)) from error

    def notice(self, event: Event) -> None:
        """What another process held may be what a step here is waiting for."""
        if isinstance(event, _ENDS_A_WAIT):
            self._run.wake_waiters()

    async def send(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        assert self._courier
        await _send(self._courier, parent, member, task, request)

    async def watch_remote_attempts(self) -> None:
        """The flow may never come to them, and a lost one holds its reservations until noticed."""
        assert self._courier
        run = self._run
        watches = [
            _await_end(self._courier, run, one) for one in run.journal.state.remote_by_task.values()
        ]
        await concurrency.gather(watches, len(watches))

    async def recall_remote_attempts(self) -> None:
        """Those of an earlier coordinator too, which this one's flow never came to."""
        assert self._courier
        run = self._run
        recalls = [
            _recall(self._courier, run, one) for one in run.journal.state.remote_by_task.values()
        ]
        await seen_through(run, asyncio.gather(*recalls))


async def _send(
    courier: Courier, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
) -> None:
    """Returns once a process has had its try, whether or not that gave the attempt an outcome."""
    run, state, losses, refusals = parent.run, parent.state, 0, 0
    while True:
        errand = state.remote_by_task.get(task.id) or _open(parent, member, task, request)
        try:
            await run.journal.flush()
            refusal = await _await_end(courier, run, errand)
        except asyncio.CancelledError:
            await seen_through(run, _recall(courier, run, errand))
            raise
        assert errand.ended
        if errand.ended.word:
            word = RemoteFailure.model_validate(run.journal.load(errand.ended.word))
            for asked in word.questions:
                approvals.record_question(parent, asked)
            raise word.raised()
        if errand.by and (not errand.ended.lost or _has_outcome(parent, task)):
            return
        losses, refusals = losses + errand.ended.lost, refusals + (not errand.by)
        if losses == MOST_LOSSES:
            fix = "See whether the attempt crashes them, then resume."
            raise Suspended(
                "error", f"{losses} processes were lost while they ran {task.id}. {fix}"
            )
        if refusals == MOST_REFUSALS:
            raise RunSuspended(
                "error", refusal or f"No process of the queue {member.queue} could take it."
            )
        await asyncio.sleep(0 if errand.by else REFUSAL_SECONDS)


def _has_outcome(parent: Frame, task: Task) -> bool:
    step = parent.state.steps.get(task.frame)
    return task.attempts > len(task.verdicts) and bool(step and step.finished)


def _open(parent: Frame, member: BoundWorker, task: Task, request: TaskRequest) -> RemoteAttempt:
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


async def _await_end(courier: Courier, run: Run, errand: RemoteAttempt) -> str | None:
    refusal = None if errand.ended else await _deliver(courier, run, errand)
    await run.journal.flush()
    await _withdraw(run, errand)
    if not errand.ended:
        number = errand.sent.errand
        await contest(run, RemoteAttemptEnded(errand=number, lost=True), losing(number))
    return refusal


async def _deliver(courier: Courier, run: Run, errand: RemoteAttempt) -> str | None:
    """A takeover or a waiver does not wait for a process to come and turn the errand down."""
    state, task = run.journal.state, run.journal.state.tasks[errand.sent.task]
    delivery = asyncio.ensure_future(courier.deliver(errand.sent))
    try:
        while not errand.ended:
            if (await asyncio.wait([delivery], timeout=LOOK_SECONDS))[0]:
                return delivery.result()
            is_moot = state.stop_requested or closure.is_waived(state, task)
            if is_moot and await _withdraw(run, errand):
                await courier.recall(errand.sent)
        return None
    finally:
        await concurrency.stop([delivery])


async def _withdraw(run: Run, errand: RemoteAttempt) -> bool:
    """False if it is too late for that. Otherwise no process can take it any more."""
    number = errand.sent.errand
    is_open = not (errand.by or errand.ended)
    return is_open and await contest(run, RemoteAttemptEnded(errand=number), taking(number))


async def _recall(courier: Courier, run: Run, errand: RemoteAttempt) -> None:
    await run.journal.flush()
    if not errand.ended:
        await _withdraw(run, errand)
        await courier.recall(errand.sent)
    if not errand.ended:
        await _await_end(courier, run, errand)


# A worker process's side of an errand.


async def fulfil(run: Run, errand: RemoteAttempt) -> None:
    """Nothing happens if another process has taken it, or the coordinator has withdrawn it."""
    journal, number, task = run.journal, errand.sent.errand, errand.sent.task
    taken = RemoteAttemptTaken(errand=number, by=user_code.this_process())
    if not (is_wanted(run, errand) and await contest(run, taken, taking(number))):
        return
    tracing.begin_remote_attempt()
    journal.fences.add(losing(number))
    asked = run.questions[task] = []
    word = None
    try:
        await _try(run, errand)
    except Signal as signal:
        word = journal.put(RemoteFailure.of(signal, asked))
    except Exception as error:  # with no word, it would be sent again for ever
        fault = RunSuspended(
            "error", f"The process {taken.by} could not run {task}: {describe(error)}"
        )
        word = journal.put(RemoteFailure.of(fault, asked))
    finally:
        del run.questions[task]
        if not errand.ended:
            journal.record(RemoteAttemptEnded(errand=number, word=word))
        try:
            await seen_through(run, journal.flush())
        finally:
            journal.fences.discard(losing(number))


def is_wanted(run: Run, errand: RemoteAttempt) -> bool:
    state = run.journal.state
    return not (errand.ended or state.canceled or state.tasks[errand.sent.task].ended)


async def _try(run: Run, errand: RemoteAttempt) -> None:
    sent, task = errand.sent, run.journal.state.tasks[errand.sent.task]
    members_with_teams = {
        member.account: (bound_team, member)
        for bound_team, member in run.bound_team.members_with_teams()
    }
    bound_team, member = members_with_teams[task.opened.worker]
    above = [members_with_teams[one.opened.worker][1] for one in task.lineage()][:0:-1]
    parent = Frame(run, task.opened.frame, bound_team, members=tuple(above), closing=sent.closing)
    options = TaskOptions(talk_only=sent.talk_only)
    if sent.result:
        options["result"] = run.journal.load(sent.result)
    await attempts.try_once(parent, member, task, TaskRequest(member.name, options))
