"""Driving a run from its ledger to its next stop, and running a team's flow.

`drive` is the entry point for both a new run and a resume: a new run is a resume of a ledger with
one event. It calls `run_flow` for the root team. A nested team gets there through `report_of`.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import count
from typing import Any

from msgspec import structs

from signoff.core import closure, corrections, result
from signoff.core.closure import open_question_ids
from signoff.core.errors import UsageError, describe
from signoff.core.events import Entry, Event, RunStopped
from signoff.core.labels import UNLABELLED
from signoff.core.rows import item_results
from signoff.core.state import State
from signoff.core.stored import StoredReport
from signoff.core.tasks import ROOT
from signoff.runtime import attempts, concurrency, gate, inherited_marks, remote_tasks, tracing
from signoff.runtime.answer import integrate, offer, propose, refusal
from signoff.runtime.corrections import apply_marks, drop_unreached
from signoff.runtime.delegation import Outcome
from signoff.runtime.dispatch import delegate
from signoff.runtime.frame import Frame, Run
from signoff.runtime.planning import PlanningContext
from signoff.runtime.signals import (
    ReplayMismatch,
    ResumableStop,
    Signal,
    Stopped,
    Suspended,
    Waiting,
    most_serious,
)
from signoff.store.journal import Journal

Flow = Callable[[PlanningContext], Coroutine[Any, Any, Any]]


SECONDS_TO_REPLAY = 5
"""For a resume whose seconds are spent. The gate lets no step start, but after a waiver the replay
alone may reach sign-off."""

INTERRUPTED = Signal("canceled", "The run was interrupted. It can be resumed.")


async def drive(run: Run, flow: Flow, on_event: Callable[[Entry], None]) -> None:
    """Run until the stop is on disk. If the ledger cannot be written, all work ends at once."""
    with tracing.of_run(run):
        await _drive(run, flow, on_event)


async def _drive(run: Run, flow: Flow, on_event: Callable[[Entry], None]) -> None:
    journal, cluster, cancels = run.journal, run.cluster, remote_tasks.Cancels(_root_frame(run))
    cancels.sweep()

    def announce(entry: Entry) -> None:
        on_event(entry)
        cancels.notice(entry.event)
        if cluster:
            cluster.notice(entry.event)
        if journal.state.canceled and not work.cancelling():
            work.cancel()

    watching = [asyncio.ensure_future(cluster.watch_remote_attempts())] if cluster else []
    work = asyncio.ensure_future(_run_within_time(run, flow))
    writer = asyncio.ensure_future(journal.write_forever(announce))
    try:
        await asyncio.wait([work, writer], return_when=asyncio.FIRST_COMPLETED)
        if work.done() and cluster:
            await cluster.recall_remote_attempts()
        if work.done():
            await cancels.finish()
    finally:
        # An interrupt can also come while the run is stopping, and the writer must not outlive it.
        try:
            if cluster and not work.done():
                writer.cancel()  # as in a crash: another process takes over its remote attempts
            await concurrency.stop([work, *watching, *cancels.jobs.values()])
            ending = INTERRUPTED if work.cancelled() else work.result()
            inherited_marks.record_due(journal)
            ending = _before_stop(run, ending)
            await _record_stop(journal, ending, writer)
        finally:
            await concurrency.stop([writer])
    if not writer.cancelled():
        writer.result()
    if isinstance(ending, ReplayMismatch):
        raise UsageError(ending.reason)


async def _run_within_time(run: Run, flow: Flow) -> Signal | None:
    """Run the root flow within the budget of seconds. Returns the signal that ended it, if any."""
    state = run.journal.state
    cap = state.budget.seconds
    reserved = gate.seconds_to_integrate(run)
    left = None if cap is None else cap - reserved - state.seconds
    if cap is not None and left is not None and left <= 0:
        left = max(SECONDS_TO_REPLAY, cap * gate.TIME_TO_INTEGRATE)
    ending: Signal
    try:
        async with asyncio.timeout(left):
            await _rerun_on_new_answers(run, flow)
    except TimeoutError:
        ending = gate.out_of_time(cap or 0)
    except Signal as signal:
        ending = signal
    else:
        return None
    if ending.stop_reason in ("budget_exhausted", "timeout"):
        await _integrate_what_there_is(run, reserved if ending.stop_reason == "timeout" else None)
    return ending


async def _rerun_on_new_answers(run: Run, flow: Flow) -> None:
    """If a person answered or marked while the flow was running, replay it rather than stop."""
    journal, state = run.journal, run.journal.state

    def replies() -> int:
        return len(state.waivers) + sum(q.answer is not None for q in state.questions.values())

    async def has_new_marks() -> bool:
        inherited_marks.record_due(journal)
        await journal.flush()
        return bool(corrections.due(state))

    while True:
        apply_marks(journal, corrections.due(state))
        before = replies()
        try:
            await run_flow(_root_frame(run), flow)
        except Waiting as waiting:
            if not await has_new_marks() and replies() == before:
                waiting.questions = open_question_ids(state)
                raise
        except Stopped:
            if not await has_new_marks():
                raise
        else:
            if not await has_new_marks():
                return


async def _integrate_what_there_is(run: Run, seconds: float | None) -> None:
    """Out of budget or time: let the integrator write an answer from the work accepted so far."""
    state, frame = run.journal.state, _root_frame(run)
    if seconds is None and state.budget.seconds is not None:
        seconds = state.budget.seconds - state.seconds
    with suppress(Signal, TimeoutError):
        async with asyncio.timeout(seconds):
            if outcome := await integrate(frame):
                offer(frame, outcome)


def _root_frame(run: Run) -> Frame:
    state, bound_team = run.journal.state, run.bound_team
    labels = UNLABELLED.union(*(ref.labels for ref in state.started.inputs))
    # The text of a file given with `--set` may appear in any worker's job.
    settings = (
        pair for inner, _ in bound_team.members_with_teams() for pair in inner.team.settings.items()
    )
    documents = {name for name, setting in settings if setting.kind == "document"}
    if documents & state.origin.settings.keys() and not state.origin.public:
        labels |= bound_team.item_labels & {"private"}
    return Frame(run, ROOT, bound_team, given=labels, labels=labels)


async def run_flow(frame: Frame, flow: Flow) -> None:
    """Returns only if the answer was accepted. Every other ending raises a Signal."""
    try:
        nothing_to_read = frame.scope and not frame.readable
        answer = None if nothing_to_read else await _call_flow(frame, flow)
        drop_unreached(frame)
        if frame.signed_at != len(frame.keys):
            await _propose_until_accepted(frame, answer)
    except Exception as error:
        raise ResumableStop(
            "error",
            f"The flow {frame.bound_team.team.flow_name} raised {describe(error)}",
            "flow_crashed",
        ) from error


async def _call_flow(frame: Frame, flow: Flow) -> Any:
    """Background jobs get to finish, because cancelling them would leave their effects unknown."""
    try:
        try:
            answer = await flow(PlanningContext(frame))
        except (Signal, Exception) as error:
            raise most_serious([error, *await concurrency.drain(frame.jobs)]) from None
        if raised := await concurrency.drain(frame.jobs):
            raise most_serious(raised)
        return answer
    finally:
        await concurrency.stop(frame.jobs)


async def _propose_until_accepted(frame: Frame, answer: Any) -> None:
    """Send a refused answer back to its author. A table of results has no author to retry."""
    for number in count(1):
        if not (feedback := await propose(frame, f"~answer-{number}", answer, {})):
            return
        if frame.bound_team.team.integrator:
            continue
        if isinstance(answer, list | tuple) and len(answer) == 1:
            (answer,) = answer
        if not isinstance(answer, Outcome) or frame.state.tasks[answer.id].may_have_acted:
            raise refusal(feedback)
        request = answer._request
        again = request.options | {"feedback": feedback, "replaces": [answer]}
        again["reason"] = "The root check refused its answer."
        answer = await delegate(frame, f"~redo-{number}", structs.replace(request, options=again))


async def report_of(frame: Frame, flow: Flow) -> StoredReport:
    """Run a nested team, and turn its ending into the report of the worker that it stands for."""
    stopped = None
    try:
        await run_flow(frame, flow)
    except Stopped as ending:
        stopped = ending
    state, journal = frame.state, frame.journal
    proposal = state.proposals[frame.id]
    work = closure.accepted_work(state, frame.id)
    artifacts = [result.artifact(state.artifacts[task.id], journal) for task in work]
    rows = item_results(state, frame.id, frame.scope, journal)
    # The table of one item is that item's result.
    row = rows[0] if len(rows) == 1 and not proposal.answer else None
    found_nothing = bool(work) and all(one.nothing_found for one in artifacts)
    keeps_work = bool(work) and (stopped is None or stopped.stop_reason != "root_check_failed")
    return StoredReport(
        status="complete" if stopped is None else "partial" if keeps_work else "failed",
        result=row.result if row else result.answer(state, frame.id, rows, journal),
        nothing_found=row.nothing_found if row else found_nothing,
        evidence=list(
            dict.fromkeys(quote for one in artifacts for quote in journal.report(one.hash).evidence)
        ),
        covered=[row.id for row in rows if row.status == "accepted"],
        unresolved=list(result.unresolved(state, frame.id, journal)),
        reason=stopped.reason if stopped else None,
        stop_reason=stopped.stop_reason if stopped else None,
        code=stopped.code if stopped else None,
        checked_by=result.checkers(state, frame.id),
    )


def _before_stop(run: Run, ending: Signal | None) -> Signal | None:
    for extension in run.extensions:
        try:
            extension.before_stop(run.journal)
        except Suspended as signal:
            ending = ending or signal
    return ending


async def _record_stop(
    journal: Journal, ending: Signal | None, writer: asyncio.Future[Any]
) -> None:
    requested = ending and stopping_events(journal.state)
    for event in requested or [_run_stopped(journal.state, ending)]:
        journal.record(event)
    flushed = asyncio.ensure_future(journal.flush())
    try:
        await asyncio.wait([flushed, writer], return_when=asyncio.FIRST_COMPLETED)
    finally:
        await concurrency.stop([flushed])


def stopping_events(state: State) -> list[Event]:
    """The events that end a run which a person has asked to stop. Empty if nobody has."""
    if state.stop_requested is None:
        return []
    if not state.canceled:
        before = (question.asked.question for question in state.waits_for)
        taken_over = RunStopped(
            stop_reason="human_takeover",
            reason="A person took over. Resume to hand back.",
            code="stop_requested",
            waits_for=tuple(dict.fromkeys([*before, *open_question_ids(state)])),
            final=bool(state.stopped and state.stopped.final),
        )
        return [taken_over]
    reason = "A person canceled the run."
    unfinished = (task for task in state.tasks.values() if not task.ended)
    return [
        *(attempts.canceled(task, reason) for task in unfinished),
        RunStopped(stop_reason="canceled", reason=reason, code="stop_requested", waits_for=()),
    ]


def _run_stopped(state: State, ending: Signal | None) -> RunStopped:
    ending = ending or _after_the_root_check(state)
    return RunStopped(
        stop_reason=ending.stop_reason,
        reason=ending.reason,
        code=ending.code,
        limit=ending.limit,
        interrupted=ending is INTERRUPTED,
        waits_for=ending.questions if isinstance(ending, Waiting) else open_question_ids(state),
        final=type(ending) is Stopped,
    )


def _after_the_root_check(state: State) -> Signal:
    if closure.has_passed_its_checks(state):  # an audit is no work of the flow's
        return Signal("satisfied", "")
    if risks := closure.unapproved_risks(state):
        return Stopped("risk_blocked", f"A reported risk was not approved. {risks[0].asked.text}")
    return Signal("needs_input", "A question is still open.")
