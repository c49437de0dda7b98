"""One attempt as a recorded step: the gate's rules in their order, then the worker."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from msgspec import Raw, structs

from signoff.config.result_type import conform
from signoff.config.team import SUPERVISOR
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


def brief_for(parent: Frame, member: BoundWorker, task: Task) -> Brief:
    """Built afresh from the ledger, so that nothing a worker does to it lasts."""
    opened, state = task.opened, parent.state
    refs = state.artifacts.given(opened)
    # What a person said holds for every later attempt. A rejection concerns only the next.
    told = [v.feedback for v in task.verdicts if "person" in v.checked_by or v is task.verdicts[-1]]
    return Brief(
        goal=state.started.goal,
        task=opened.instruction or member.worker.job or state.started.goal,
        reason=opened.reason,
        stop_when=opened.stop_when,
        items=[parent.item(name) for name in opened.items],
        inputs=[result.artifact(ref, parent.journal) for ref in refs],
        missing=opened.missing,
        handoffs=handoffs(parent, member) if opened.purpose == "work" else {},
        feedback="\n".join(filter(None, [opened.feedback, *told])),
        notes=state.notes,
        attempt=len(task.verdicts) + 1,
        idempotency_key=parent.idempotency_key(opened),
        workspace=parent.workspace,
    )


def handoffs(parent: Frame, member: BoundWorker) -> dict[str, str]:
    team, edges = parent.bound_team.team, member.worker.handoffs
    if not (edges or (team.traits.hands_off and member.name in team.leads)):
        return {}
    jobs = {name: worker.job for name, worker in team.leads.items() if name != member.name}
    if parent.opened:
        jobs[SUPERVISOR] = "Whoever gave this team the work, if nobody here can do it."
    return {name: job for name, job in jobs.items() if edges is None or name in edges}


def frame_for(parent: Frame, member: BoundWorker, task: Task, suffix: str = "") -> Frame:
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


async def attempt(
    parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
) -> StoredReport:
    step = attempt_id(task.id, len(task.verdicts) + 1)
    outcome = steps.recorded(parent, step, "attempt", member.account)
    while outcome is None or task.id in parent.state.remote_by_task:
        if (cluster := parent.run.cluster) and (
            member.worker.is_portable or task.id in parent.state.remote_by_task
        ):
            async with _Places(member.pools):
                await cluster.send(parent, member, task, request)
        else:
            await try_once(parent, member, task, request, member.pools)
        outcome = steps.recorded(parent, step, "attempt", member.account)
    return parent.journal.report(outcome.value)


class _Places:
    """A place in each of some pools."""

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


async def try_once(
    parent: Frame,
    member: BoundWorker,
    task: Task,
    request: TaskRequest,
    pools: Sequence[asyncio.Semaphore] = (),
) -> None:
    """It may be cut short, with no outcome. The gate then has more to say about it."""
    frame, worker = frame_for(parent, member, task), member.worker
    has_workspace = bool(frame.workspace) and worker.gets_workspace
    if has_workspace:
        frame.labels |= frame.workspace_labels
    if lack := secrets.lacking(partial(brief_for, parent, member, task)):
        raise Suspended("error", lack)
    await approvals.obtain(frame, member, task, partial(brief_for, parent, member, task))

    async def admitted() -> StepStarted:
        await gate.admit(frame, NOTHING if frame.id in frame.state.steps else DISPATCH)
        approvals.confirm_start(frame, task)
        # One that does not say that it works there counts as a writer only for the labels' sake.
        leaves = worker.workspace or (has_workspace and frame.labels - frame.workspace_labels)
        return StepStarted(
            step=frame.id,
            task=task.id,
            kind="attempt",
            name=member.account,
            effects=member.effects,
            leaves=sorted(frame.labels) if leaves else None,
        )

    async with _Places(pools), steps.OpenStep(frame, frame.id, admitted):
        brief = brief_for(parent, member, task)
        frame.feedback = brief.feedback if member.bound_team else ""
        may_act = not request.options.get("talk_only")
        assignment = Assignment(
            frame, member, task.opened, brief, request.result_type(worker), may_act
        )
        left = _seconds_left(frame, member)
        limit = worker.timeout if left is None else min(left, worker.timeout or left)
        try:
            report = await (_perform(assignment) if limit is None else _within(limit, assignment))
        except remote_tasks.InDoubt as error:
            steps.interrupt(frame, frame.id, error)
            return
        except TimeoutError as error:
            if limit == left or _has_effect_in_doubt(frame):
                steps.interrupt(frame, frame.id, error)
                return
            report = _failure("timed_out", f"It timed out after {limit:g} s.")
            call_off(frame, frame.id, "The attempt above it timed out.")
        if worker.workspace:
            await frame.run.workspace_changed()
        if has_workspace:
            frame.labels |= frame.workspace_labels
        for child in frame.state.children.get(frame.id, ()):
            frame.labels |= child.labels
        steps.finish(frame, frame.id, report, labels=frame.labels)


async def _within(seconds: float, assignment: Assignment) -> Raw:
    async with asyncio.timeout(seconds):
        return await _perform(assignment)


async def _perform(assignment: Assignment) -> Raw:
    """An exception in a worker is that worker's failed report, and nobody else's."""
    try:
        report = await assignment.frame.run.perform(assignment)
        if report.status == "failed" and report.reason:
            report = structs.replace(report, reason=secrets.strike(report.reason))
        if assignment.result and report.status == "complete" and not report.nothing_found:
            with suppress(ValueError):  # the verifier says what is wrong with it
                report = structs.replace(report, result=conform(assignment.result, report.result))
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
    """Raises Waiting if only a person can clear the doubt, since another try would not."""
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


def call_off(frame: Frame, within: str, reason: str) -> None:
    """Cancel the tasks of a frame that have not ended, now that nothing is running them."""
    for task in frame.state.children.get(within, ()):
        cancel(frame, task, reason)


def cancel(frame: Frame, task: Task, reason: str) -> None:
    if not task.ended:
        call_off(frame, task.frame, reason)
        frame.journal.record(canceled(task, reason))


def canceled(task: Task, reason: str) -> TaskEnded:
    doubt = " Its effects may have been applied." if task.may_have_acted else ""
    return TaskEnded(task=task.id, state="canceled", stop_reason="canceled", reason=reason + doubt)
