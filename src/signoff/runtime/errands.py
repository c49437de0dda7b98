"""The coordinator's side of an errand: one try at an attempt, made by a worker process.

While a task is away, only that process writes about it. The errand is its lease. Two names, which
the store lets only one event bear, settle every race: one for who took it, and one for its loss.
"""

import asyncio
from typing import Self

from signoff.core import closure
from signoff.core.contract import Record, StopReason
from signoff.core.events import ErrandEnded, ErrandSent, QuestionAsked
from signoff.core.failures import Code, Limit
from signoff.core.records import Errand, Task
from signoff.roster.result_type import schema_of
from signoff.runtime import parallel, people, sharing
from signoff.runtime.crew import Seat
from signoff.runtime.frame import Frame, Run
from signoff.runtime.orders import Order
from signoff.runtime.signals import Excused, Halted, Misfit, Refused, Signal, Suspended, Waiting

MOST_LOSSES = 5
"""An attempt that has cost this many processes in a row may be what kills them."""
MOST_REFUSALS = 8
REFUSAL_SECONDS = 0.5
"""During an upgrade, the next process to be offered it may have the right team."""
LOOK_SECONDS = 1
"""How often the ledger is consulted about an errand of which the courier has no news."""

_SIGNALS = {kind.__name__: kind for kind in (Suspended, Waiting, Halted, Refused)}


class Word(Record):
    """What a process hands back, if the attempt could not go on."""

    signal: str
    stop_reason: StopReason
    reason: str
    code: Code | None = None
    limit: Limit | None = None
    questions: list[QuestionAsked]

    @classmethod
    def of(cls, signal: Signal, questions: list[QuestionAsked]) -> Self:
        kind, why = type(signal).__name__, signal.stop_reason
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
        if self.signal == Excused.__name__:
            return Excused(self.reason)
        return Misfit(self.reason, self.code)


def taking(errand: int) -> str:
    return f"taking {errand}"


def losing(errand: int) -> str:
    return f"losing {errand}"


async def send(parent: Frame, seat: Seat, task: Task, order: Order) -> None:
    """Returns once a process has had its try, whether or not that gave the attempt an outcome."""
    run, state, losses, refusals = parent.run, parent.state, 0, 0
    while True:
        errand = state.away.get(task.id) or _open(parent, seat, task, order)
        try:
            await run.journal.flush()
            refusal = await _await_end(run, errand)
        except asyncio.CancelledError:
            await sharing.seen_through(run, _recall(run, errand))
            raise
        assert errand.ended
        if errand.ended.word:
            word = Word.model_validate(run.journal.load(errand.ended.word))
            for asked in word.questions:
                people.put(parent, asked)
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
            raise Halted("error", refusal or f"No process of the queue {seat.queue} could take it.")
        await asyncio.sleep(0 if errand.by else REFUSAL_SECONDS)


def _has_outcome(parent: Frame, task: Task) -> bool:
    step = parent.state.steps.get(task.frame)
    return task.attempts > len(task.verdicts) and bool(step and step.finished)


def _open(parent: Frame, seat: Seat, task: Task, order: Order) -> Errand:
    if request := parent.state.stop_requested:
        raise Halted(request.stop_reason, "A person stopped the run.", "stop_requested")
    if closure.is_waived(parent.state, task):
        raise Excused("A person waived it.")
    typed = order.terms.get("result")
    parent.journal.record(
        ErrandSent(
            errand=len(parent.state.errands) + 1,
            task=task.id,
            queue=seat.queue,
            result=parent.journal.put(schema_of(typed)) if typed else None,
            talk_only=order.terms.get("talk_only", False),
            closing=parent.closing,
        )
    )
    return parent.state.away[task.id]


async def _await_end(run: Run, errand: Errand) -> str | None:
    refusal = None if errand.ended else await _deliver(run, errand)
    await run.journal.flush()
    await _withdraw(run, errand)
    if not errand.ended:
        number = errand.sent.errand
        await sharing.contest(run, ErrandEnded(errand=number, lost=True), losing(number))
    return refusal


async def _deliver(run: Run, errand: Errand) -> str | None:
    """A takeover or a waiver does not wait for a process to come and turn the errand down."""
    assert run.courier
    state, task = run.journal.state, run.journal.state.tasks[errand.sent.task]
    delivery = asyncio.ensure_future(run.courier.deliver(errand.sent))
    try:
        while not errand.ended:
            if (await asyncio.wait([delivery], timeout=LOOK_SECONDS))[0]:
                return delivery.result()
            is_moot = state.stop_requested or closure.is_waived(state, task)
            if is_moot and await _withdraw(run, errand):
                await run.courier.recall(errand.sent)
        return None
    finally:
        await parallel.stop([delivery])


async def _withdraw(run: Run, errand: Errand) -> bool:
    """False if it is too late for that. Otherwise no process can take it any more."""
    number = errand.sent.errand
    is_open = not (errand.by or errand.ended)
    return is_open and await sharing.contest(run, ErrandEnded(errand=number), taking(number))


async def _recall(run: Run, errand: Errand) -> None:
    assert run.courier
    await run.journal.flush()
    if not errand.ended:
        await _withdraw(run, errand)
        await run.courier.recall(errand.sent)
    if not errand.ended:
        await _await_end(run, errand)


async def watch_inherited(run: Run) -> None:
    """The flow may never come to them, and a lost one holds its reservations until noticed."""
    watches = [_await_end(run, errand) for errand in run.journal.state.away.values()]
    await parallel.gather(watches, len(watches))


async def recall_all(run: Run) -> None:
    """Those of an earlier coordinator too, which this one's flow never came to."""
    away = [*run.journal.state.away.values()]
    await sharing.seen_through(run, asyncio.gather(*(_recall(run, errand) for errand in away)))
