"""One attempt at a task: get approval, pass the gate, run the worker, record its report.

An attempt is a recorded step. A crash or a question can interrupt it before it has a report. It is
then tried again under the same id, so one attempt may take several tries.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec import Raw, structs

from signoff.config.result_type import conform
from signoff.config.topology import SUPERVISOR
from signoff.core import result
from signoff.core.budget import NOTHING, Spend
from signoff.core.contract import Brief
from signoff.core.errors import describe
from signoff.core.events import StepStarted, TaskEnded
from signoff.core.failures import Code
from signoff.core.records import Task
from signoff.core.stored import StoredReport
from signoff.core.tasks import attempt_id
from signoff.runtime import approvals, gate, remote_tasks, steps
from signoff.runtime.bound_team import BoundWorker
from signoff.runtime.delegation import TaskRequest
from signoff.runtime.frame import Assignment, Frame
from signoff.runtime.signals import Suspended, Waiting
from signoff.store import secrets

DISPATCH = Spend(dispatches=1)


async def attempt(
    parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
) -> StoredReport:
    """Return the report of the task's current attempt, running the worker unless it is recorded."""
    step = attempt_id(task.id, len(task.verdicts) + 1)
    outcome = steps.recorded(parent, step, "attempt", member.account)
    while outcome is None or task.id in parent.state.remote_by_task:
        cluster = parent.run.cluster
        if cluster and (member.worker.is_portable or task.id in parent.state.remote_by_task):
            async with _Slots(member.pools):
                await cluster.send(parent, member, task, request)
        else:
            await try_once(parent, member, task, request, member.pools)
        outcome = steps.recorded(parent, step, "attempt", member.account)
    return parent.journal.report(outcome.value)


async def try_once(
    parent: Frame,
    member: BoundWorker,
    task: Task,
    request: TaskRequest,
    pools: Sequence[asyncio.Semaphore] = (),
) -> None:
    """Make one try. If it is interrupted, `approvals` decides whether the next one may start."""
    frame, worker = frame_for(parent, member, task), member.worker
    has_workspace = bool(frame.workspace) and worker.gets_workspace
    if has_workspace:
        frame.labels |= frame.workspace_labels
    await approvals.before_attempt(frame, member, task, partial(brief_for, parent, member, task))
    brief: Brief

    async def admitted() -> StepStarted:
        nonlocal brief
        await gate.admit(frame, NOTHING if frame.id in frame.state.steps else DISPATCH)
        approvals.confirm_start(frame, task)
        brief = brief_for(parent, member, task)
        if lack := secrets.lacking(brief):
            raise Suspended("error", lack)
        # Any worker that has the path may write there, and so pass its labels on. But a recorded
        # write limits forks, so without `workspace: true` we record one only if it adds a label.
        writes = worker.workspace or (has_workspace and frame.labels - frame.workspace_labels)
        return StepStarted(
            step=frame.id,
            task=task.id,
            kind="attempt",
            name=member.account,
            effects=member.effects,
            leaves=sorted(frame.labels) if writes else None,
        )

    async with _Slots(pools), steps.OpenStep(frame, frame.id, admitted):
        frame.feedback = brief.feedback if member.bound_team else ""
        typed, may_act = request.result_type(worker), not request.options.get("talk_only")
        report = await _run_in_time(Assignment(frame, member, task.opened, brief, typed, may_act))
        if report is None:
            return
        if worker.workspace:
            await frame.run.workspace_changed()
        if has_workspace:
            frame.labels |= frame.workspace_labels
        for child in frame.state.children.get(frame.id, ()):
            frame.labels |= child.labels
        steps.finish(frame, frame.id, report, labels=frame.labels, conversation=frame.conversation)


async def _run_in_time(assignment: Assignment) -> Raw | None:
    """Apply the worker's timeout and its budget of seconds. None if the try was interrupted."""
    frame, timeout = assignment.frame, assignment.member.worker.timeout
    left = _seconds_left(frame, assignment.member)
    limit = timeout if left is None else min(left, timeout or left)
    try:
        if limit is None:
            return await _run_worker(assignment)
        async with asyncio.timeout(limit):
            return await _run_worker(assignment)
    except remote_tasks.InDoubt as error:
        steps.interrupt(frame, frame.id, error)
    except TimeoutError as error:
        if limit != left and not _has_effect_in_doubt(frame):
            _cancel_children(frame, frame.id, "The attempt above it timed out.")
            return _failure("timed_out", f"It timed out after {limit:g} s.")
        steps.interrupt(frame, frame.id, error)
    return None


async def _run_worker(assignment: Assignment) -> Raw:
    """Return the encoded report. If the worker raises, that becomes a failed report."""
    try:
        report = await assignment.frame.run.perform(assignment)
        if report.status == "failed" and report.reason:
            report = structs.replace(report, reason=secrets.strike(report.reason))
        typed = assignment.result  # a pydantic model may convert the result, and a schema cannot
        if isinstance(typed, type) and report.status == "complete" and not report.nothing_found:
            with suppress(ValueError):  # the verifier says what is wrong with it
                report = structs.replace(report, result=conform(typed, report.result))
        return report.encoded()
    except AssertionError as error:
        return _failure("worker_gave_up", describe(error))
    except Exception as error:
        return _failure("worker_crashed", describe(error))


def _failure(code: Code, reason: str) -> Raw:
    return StoredReport.failed(code, secrets.strike(reason)).encoded()


def _seconds_left(frame: Frame, member: BoundWorker) -> float | None:
    limits = [cap.seconds for cap in member.caps if cap.seconds is not None]
    return min(limits) - frame.state.spent[member.account].seconds if limits else None


def _has_effect_in_doubt(frame: Frame) -> bool:
    """Did an unsafe step of this attempt start and never finish?

    Raises Waiting if a person has been asked about each such step, since another try would not
    help.
    """
    state = frame.state
    doubts = [
        step
        for step in state.unsettled
        if (step == frame.id or step.startswith(f"{frame.id}/"))
        and not state.tasks[state.steps[step].started.task].ended
        and not remote_tasks.is_accounted_for(frame, step)
    ]
    if doubts and all(approvals.awaits_answer(frame, step) for step in doubts):
        raise Waiting("needs_input", "The run waits for a person.")
    return bool(doubts)


def frame_for(parent: Frame, member: BoundWorker, task: Task, suffix: str = "") -> Frame:
    """The frame of the task's current attempt or, with a suffix, of a check of that attempt."""
    return Frame(
        run=parent.run,
        id=attempt_id(task.id, len(task.verdicts) + 1) + suffix,
        bound_team=parent.bound_team if suffix else member.bound_team or parent.bound_team,
        opened=task.opened,
        members=(*parent.members, member),
        given=task.labels,
        labels=task.labels,
        closing=parent.closing or task.opened.purpose == "answer",
    )


def brief_for(parent: Frame, member: BoundWorker, task: Task) -> Brief:
    """Build a new brief from the ledger each time, so a worker cannot alter a later one."""
    opened, state = task.opened, parent.state
    refs = state.artifacts.given(opened)
    # A person's answer goes to every later attempt. A rejection goes only to the next one.
    feedback = [
        v.detail or v.feedback
        for v in task.verdicts
        if "person" in v.checked_by or v is task.verdicts[-1]
    ]
    return Brief(
        goal=state.started.goal,
        task=opened.instruction or member.worker.job or state.started.goal,
        reason=opened.reason,
        stop_when=opened.stop_when,
        items=[parent.item(name) for name in opened.items],
        inputs=[result.artifact(ref, parent.journal) for ref in refs],
        missing=opened.missing,
        handoffs=_handoffs(parent, member) if opened.purpose == "work" else {},
        feedback="\n".join(filter(None, [opened.feedback, *feedback])),
        notes=state.notes,
        attempt=len(task.verdicts) + 1,
        idempotency_key=steps.idempotency_key(parent, opened),
        workspace=parent.workspace,
    )


def _handoffs(parent: Frame, member: BoundWorker) -> dict[str, str]:
    """The workers that this one may hand its task to, with their jobs."""
    team, edges = parent.bound_team.team, member.worker.handoffs
    if not (edges or (team.traits.hands_off and member.name in team.leads)):
        return {}
    jobs = {name: worker.job for name, worker in team.leads.items() if name != member.name}
    if parent.opened:
        jobs[SUPERVISOR] = "Whoever gave this team the work, if nobody here can do it."
    return {name: job for name, job in jobs.items() if edges is None or name in edges}


def cancel(frame: Frame, task: Task, reason: str) -> None:
    """Cancel a task and the tasks below it, once nothing is running them."""
    if not task.ended:
        _cancel_children(frame, task.frame, reason)
        frame.journal.record(canceled(task, reason))


def _cancel_children(frame: Frame, within: str, reason: str) -> None:
    """Cancel the tasks of a frame that have not ended, now that nothing is running them."""
    for task in frame.state.children.get(within, ()):
        cancel(frame, task, reason)


def canceled(task: Task, reason: str) -> TaskEnded:
    """The event that records a cancel."""
    doubt = " Its effects may have been applied." if task.may_have_acted else ""
    return TaskEnded(task=task.id, state="canceled", stop_reason="canceled", reason=reason + doubt)


class _Slots:
    """Holds one slot in each of several pools. It is a faster AsyncExitStack for semaphores."""

    def __init__(self, pools: Sequence[asyncio.Semaphore]) -> None:
        self._pools = pools
        self._held: list[asyncio.Semaphore] = []

    async def __aenter__(self) -> None:
        try:
            for pool in self._pools:
                await pool.acquire()
                self._held.append(pool)
        except BaseException:
            await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        while self._held:
            self._held.pop().release()
