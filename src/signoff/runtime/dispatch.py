"""The life of a task: attempt, verdict, and again, until it has ended.

Where the task stands is read from the ledger each time, so a resume needs no code of its own.
"""

from dataclasses import replace
from functools import partial

from msgspec import structs

from signoff.config.team import Worker
from signoff.core import closure
from signoff.core.contract import StopReason
from signoff.core.encoding import encode
from signoff.core.errors import clip, listed, suggest
from signoff.core.events import AttemptJudged, TaskEnded, Verdict, Waived
from signoff.core.labels import Labels, in_order
from signoff.core.records import Task
from signoff.core.stored import Filed
from signoff.core.tasks import CHECK, TaskState
from signoff.runtime import attempts, clearance, people
from signoff.runtime.crew import Seat
from signoff.runtime.frame import Case, Frame
from signoff.runtime.opening import open_task
from signoff.runtime.orders import Order, Outcome
from signoff.runtime.signals import Excused, Refused

Ruling = tuple[Verdict, TaskState, StopReason | None]

RUNS_AGAIN = (
    " Its effects are unsafe. If you approve, it runs again from the start, and may repeat "
    "whatever it did before it stopped."
)

INPUT_HEADING = 40
"""Bytes that a prompt spends on naming an input, beyond its ids."""


async def delegate(frame: Frame, key: str, order: Order) -> Outcome:
    """Give a worker a task, and see it through to its end."""
    seat = frame.crew.seat(order.worker)
    task = open_task(frame, key, seat, order)
    if task.opened.worker != seat.account:  # an extension chose another
        seat = frame.crew.seat(task.opened.worker.rpartition(".")[2])
        order = structs.replace(order, worker=seat.name)
    while not task.ended:
        try:
            await _advance(frame, seat, task, order)
        except Excused as excuse:
            frame.journal.record(Waived(subject=task.id, reason=excuse.reason))
            attempts.cancel(frame, task, excuse.reason)
        except Refused as refusal:
            why, words = refusal.stop_reason, refusal.reason
            frame.journal.record(
                TaskEnded(
                    task=task.id, state="failed", stop_reason=why, reason=words, code=refusal.code
                )
            )
    for extension in frame.run.extensions:
        await extension.after_task(frame, seat, task, order)
    frame.labels |= task.labels
    return Outcome(task, order, frame.journal)


async def _advance(parent: Frame, seat: Seat, task: Task, order: Order) -> None:
    if closure.is_waived(parent.state, task):
        attempts.cancel(parent, task, "A person waived it.")
        return
    for extension in parent.run.extensions:
        await extension.before_attempt(parent, seat, task, order)
        if task.ended:
            return
    filed = await attempts.attempt(parent, seat, task, order)
    case = case_for(attempts.frame_for(parent, seat, task, CHECK), parent, seat, task, order, filed)
    parent.journal.record(judged(case, await _rule(case, seat)))


def judged(case: Case, ruling: Ruling) -> AttemptJudged:
    verdict, state, stop_reason = ruling
    return AttemptJudged(
        task=case.task.id,
        verdict=verdict,
        state=state,
        stop_reason=stop_reason,
        labels=in_order(_cleared(case) if verdict.accepted else case.frame.labels),
        size=_size(case.task, case.filed) if verdict.accepted else 0,
    )


def case_for(
    frame: Frame, parent: Frame, seat: Seat, task: Task, order: Order, filed: Filed
) -> Case:
    worker, brief = seat.worker, partial(attempts.brief_for, parent, seat, task)
    if order.terms.get("talk_only") and task.opened.purpose == "advice":
        # Its checks are for its work, and this is only talk about the work, such as a bid.
        worker = worker.model_copy(update={"checks": [], "reviewer": None})
    names, stored = () if task.opened.team else task.opened.items, parent.state.started.items
    items = {name: parent.journal.snapshot(stored[name]) for name in names}
    return Case(frame, worker, task, filed, brief, order.result_type(worker), items)


def _cleared(case: Case) -> Labels:
    """The labels that a result keeps once it has passed its checks."""
    return case.frame.labels.difference(case.worker.clears if case.worker.checks else ())


def _size(task: Task, filed: Filed) -> int:
    return len(encode([filed.result, task.id, task.opened.items[:5]])) + INPUT_HEADING


async def _rule(case: Case, seat: Seat) -> Ruling:
    filed = case.filed
    if filed.stop_reason:
        return _team_fell_short(case.worker, filed)
    if case.task.opened.team and case.frame.state.waivers and _is_empty(filed):
        raise Excused("A person waived all of its work.")
    if filed.handoff:
        return _handed_off(case, filed.handoff)
    if filed.status == "blocked":
        return await _answered(case, seat), "pending", None
    if filed.status != "complete":
        code = filed.code or "worker_gave_up"
        return _retry_or_end(case, Verdict(accepted=False, feedback=_shortfall(filed), code=code))
    verdict = await case.frame.run.verify(case)
    return (verdict, "complete", None) if verdict.accepted else _retry_or_end(case, verdict)


def _is_empty(filed: Filed) -> bool:
    return filed.status == "complete" and filed.result is None and not filed.nothing_found


def _shortfall(filed: Filed) -> str:
    if filed.status == "failed":
        return filed.reason or "The worker reported that it failed."
    left = filed.reason or listed(map(clip, filed.unresolved))
    return f"The report is partial: {left}" if left else "The report is partial."


def _retry_or_end(case: Case, verdict: Verdict) -> Ruling:
    task = case.task
    # An attempt that ended in a question for a person is not held against the worker.
    used = 1 + sum("person" not in earlier.checked_by for earlier in task.verdicts)
    if used < case.worker.most_attempts:
        if not task.touched:
            return verdict, "pending", None
        why = f"{verdict.feedback} It was not retried, as its effects are unsafe."
        verdict = replace(verdict, feedback=f"{why} {clearance.UNSAFE_HINT}", not_retried=True)
    kept = case.filed.status == "partial" and not case.filed.handoff
    return verdict, "partial" if kept else "failed", "attempts_exhausted"


def _team_fell_short(worker: Worker, filed: Filed) -> Ruling:
    """Its workers have had their attempts. What they got accepted stands, unless the team's own
    checks, which only a whole result can pass, were still to come."""
    stands = filed.status == "partial" and not (worker.checks or worker.reviewer or worker.result)
    verdict = Verdict(accepted=False, feedback=filed.reason or "", code=filed.code)
    return verdict, "partial" if stands else "failed", filed.stop_reason


def _handed_off(case: Case, to: str) -> Ruling:
    if to not in (allowed := case.brief().handoffs):
        fault = f"The work cannot be handed to {clip(to, 80)!r}. {suggest(to, allowed)}"
        verdict = Verdict(accepted=False, checked_by=["code"], feedback=fault, code="wrong_shape")
        return _retry_or_end(case, verdict)
    why = f"Handed to {to}: {case.filed.reason or 'no reason was given.'}"
    return Verdict(accepted=False, feedback=why), "partial", "attempts_exhausted"


async def _answered(case: Case, seat: Seat) -> Verdict:
    """Put a blocked worker's question, or the risk that it found, to a person."""
    frame, opened = case.frame, case.task.opened
    said = case.filed.reason or "It is blocked, and gave no reason."
    who = f"{opened.worker}, on {listed(opened.items)}," if opened.items else opened.worker
    # A model's own tool calls pass the gate one by one, where a repeat is caught.
    would_repeat = case.task.touched and (seat.effects == "unsafe" or bool(seat.worker.calls))
    if not case.filed.risk:
        answer = people.ask(frame, frame.id, "clarification", f"{who} asks: {said}")
        if would_repeat:
            await clearance.obtain_again(frame, seat, case.brief)
        feedback = f"You asked: {said} A person answered: {answer}"
    else:
        text = f"{who} reports a risk: {said}{RUNS_AGAIN * would_repeat}"
        answer = people.ask(
            frame, frame.id, "approval", text, stop_reason="risk_blocked", risk=True
        )
        if answer == "deny":
            raise Refused("risk_blocked", f"A person would not take this risk: {said}")
        feedback = f"You reported a risk: {said} A person approved going on."
    return Verdict(accepted=False, checked_by=["person"], feedback=feedback)
