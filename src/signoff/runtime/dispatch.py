"""The life of a task: attempt, verdict, and again, until it has ended.

Where the task stands is read from the ledger each time, so a resume needs no code of its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from msgspec import Struct, structs

from signoff.config import code_digests
from signoff.config.team import Worker
from signoff.core import closure
from signoff.core.contract import StopReason
from signoff.core.encoding import digest, encode
from signoff.core.errors import clip, listed, suggest
from signoff.core.events import (
    ArtifactRef,
    AttemptJudged,
    TaskEnded,
    TaskOpened,
    TaskReplaced,
    Verdict,
    Waived,
)
from signoff.core.labels import Labels, carried, in_order
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.stored import StoredReport
from signoff.core.tasks import CHECK, TaskState
from signoff.runtime import approvals, attempts
from signoff.runtime.bound_team import BoundWorker
from signoff.runtime.delegation import Outcome, TaskRequest
from signoff.runtime.frame import Frame, Submission
from signoff.runtime.signals import Refused, WorkWaived
from signoff.runtime.steps import mismatch

Ruling = tuple[Verdict, TaskState, StopReason | None]

RUNS_AGAIN = (
    " Its effects are unsafe. If you approve, it runs again from the start, and may repeat "
    "whatever it did before it stopped."
)

INPUT_HEADING = 40
"""Bytes that a prompt spends on naming an input, beyond its ids."""


async def delegate(frame: Frame, key: str, request: TaskRequest) -> Outcome:
    """Give a worker a task, and see it through to its end."""
    member = frame.bound_team.member(request.worker)
    task = open_task(frame, key, member, request)
    if task.opened.worker != member.account:  # an extension chose another
        member = frame.bound_team.member(task.opened.worker.rpartition(".")[2])
        request = structs.replace(request, worker=member.name)
    while not task.ended:
        try:
            await _advance(frame, member, task, request)
        except WorkWaived as excuse:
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
        await extension.after_task(frame, member, task, request)
    frame.labels |= task.labels
    return Outcome(task, request, frame.journal)


async def _advance(parent: Frame, member: BoundWorker, task: Task, request: TaskRequest) -> None:
    if closure.is_waived(parent.state, task):
        attempts.cancel(parent, task, "A person waived it.")
        return
    for extension in parent.run.extensions:
        await extension.before_attempt(parent, member, task, request)
        if task.ended:
            return
    report = await attempts.attempt(parent, member, task, request)
    submission = submission_for(
        attempts.frame_for(parent, member, task, CHECK), parent, member, task, request, report
    )
    parent.journal.record(judged(submission, await _rule(submission, member)))


def judged(submission: Submission, ruling: Ruling) -> AttemptJudged:
    verdict, state, stop_reason = ruling
    return AttemptJudged(
        task=submission.task.id,
        verdict=verdict,
        state=state,
        stop_reason=stop_reason,
        labels=in_order(_cleared(submission) if verdict.accepted else submission.frame.labels),
        size=_size(submission.task, submission.report) if verdict.accepted else 0,
    )


def submission_for(
    frame: Frame,
    parent: Frame,
    member: BoundWorker,
    task: Task,
    request: TaskRequest,
    report: StoredReport,
) -> Submission:
    worker, brief = member.worker, partial(attempts.brief_for, parent, member, task)
    if request.options.get("talk_only") and task.opened.purpose == "advice":
        # Its checks are for its work, and this is only talk about the work, such as a bid.
        worker = worker.model_copy(update={"checks": [], "reviewer": None})
    names, stored = () if task.opened.team else task.opened.items, parent.state.started.items
    items = {name: parent.journal.snapshot(stored[name]) for name in names}
    return Submission(frame, worker, task, report, brief, request.result_type(worker), items)


def _cleared(submission: Submission) -> Labels:
    """The labels that a result keeps once it has passed its checks."""
    return submission.frame.labels.difference(
        submission.worker.clears if submission.worker.checks else ()
    )


def _size(task: Task, report: StoredReport) -> int:
    return len(encode([report.result, task.id, task.opened.items[:5]])) + INPUT_HEADING


async def _rule(submission: Submission, member: BoundWorker) -> Ruling:
    report = submission.report
    if report.stop_reason:
        return _team_fell_short(submission.worker, report)
    if submission.task.opened.team and submission.frame.state.waivers and _is_empty(report):
        raise WorkWaived("A person waived all of its work.")
    if report.handoff:
        return _handed_off(submission, report.handoff)
    if report.status == "blocked":
        return await _answered(submission, member), "pending", None
    if report.status != "complete":
        code = report.code or "worker_gave_up"
        return _retry_or_end(
            submission, Verdict(accepted=False, feedback=_shortfall(report), code=code)
        )
    verdict = await submission.frame.run.verify(submission)
    return (verdict, "complete", None) if verdict.accepted else _retry_or_end(submission, verdict)


def _is_empty(report: StoredReport) -> bool:
    return report.status == "complete" and report.result is None and not report.nothing_found


def _shortfall(report: StoredReport) -> str:
    if report.status == "failed":
        return report.reason or "The worker reported that it failed."
    left = report.reason or listed(map(clip, report.unresolved))
    return f"The report is partial: {left}" if left else "The report is partial."


def _retry_or_end(submission: Submission, verdict: Verdict) -> Ruling:
    task = submission.task
    # An attempt that ended in a question for a person is not held against the worker.
    used = 1 + sum("person" not in earlier.checked_by for earlier in task.verdicts)
    if used < submission.worker.most_attempts:
        if not task.may_have_acted:
            return verdict, "pending", None
        why = f"{verdict.feedback} It was not retried, as its effects are unsafe."
        verdict = replace(verdict, feedback=f"{why} {approvals.UNSAFE_HINT}", not_retried=True)
    kept = submission.report.status == "partial" and not submission.report.handoff
    return verdict, "partial" if kept else "failed", "attempts_exhausted"


def _team_fell_short(worker: Worker, report: StoredReport) -> Ruling:
    """Its workers have had their attempts. What they got accepted stands, unless the team's own
    checks, which only a whole result can pass, were still to come."""
    stands = report.status == "partial" and not (worker.checks or worker.reviewer or worker.result)
    verdict = Verdict(accepted=False, feedback=report.reason or "", code=report.code)
    return verdict, "partial" if stands else "failed", report.stop_reason


def _handed_off(submission: Submission, to: str) -> Ruling:
    if to not in (allowed := submission.brief().handoffs):
        fault = f"The work cannot be handed to {clip(to, 80)!r}. {suggest(to, allowed)}"
        verdict = Verdict(accepted=False, checked_by=["code"], feedback=fault, code="wrong_shape")
        return _retry_or_end(submission, verdict)
    why = f"Handed to {to}: {submission.report.reason or 'no reason was given.'}"
    return Verdict(accepted=False, feedback=why), "partial", "attempts_exhausted"


async def _answered(submission: Submission, member: BoundWorker) -> Verdict:
    """Put a blocked worker's question, or the risk that it found, to a person."""
    frame, opened = submission.frame, submission.task.opened
    said = submission.report.reason or "It is blocked, and gave no reason."
    who = f"{opened.worker}, on {listed(opened.items)}," if opened.items else opened.worker
    # A model's own tool calls pass the gate one by one, where a repeat is caught.
    would_repeat = submission.task.may_have_acted and (
        member.effects == "unsafe" or bool(member.worker.calls)
    )
    if not submission.report.risk:
        answer = approvals.ask(frame, frame.id, "clarification", f"{who} asks: {said}")
        if would_repeat:
            await approvals.obtain_again(frame, member, submission.brief)
        feedback = f"You asked: {said} A person answered: {answer}"
    else:
        text = f"{who} reports a risk: {said}{RUNS_AGAIN * would_repeat}"
        answer = approvals.ask(
            frame, frame.id, "approval", text, stop_reason="risk_blocked", risk=True
        )
        if answer == "deny":
            raise Refused("risk_blocked", f"A person would not take this risk: {said}")
        feedback = f"You reported a risk: {said} A person approved going on."
    return Verdict(accepted=False, checked_by=["person"], feedback=feedback)


# Turning an order into a task of the ledger, or finding the task that it already is.

_WORDS = ("task", "reason", "stop_when", "criteria", "feedback")


class _Work(Struct, frozen=True):
    """What a task is, apart from the words about it. A replay must ask for the same."""

    digest: str
    instruction: str
    items: list[str]
    inputs: tuple[str, ...]
    draft: ArtifactRef | None
    missing: tuple[str, ...]
    refs: Sequence[ArtifactRef]


def open_task(frame: Frame, key: str, member: BoundWorker, request: TaskRequest) -> Task:
    name, state = frame.step(key), frame.state
    for extension in frame.run.extensions:
        member = extension.choose_worker(frame, name, member, request)
    work = _work(frame, member, request)
    if (task := state.tasks.get(name)) is None:
        if step := state.steps.get(name):
            raise mismatch(name, f"a {step.started.kind} step", f"a task for {member.account}")
        frame.journal.record(_opened(frame, name, member, request, work))
        task = state.tasks[name]
    if task.opened.work != work.digest or task.opened.purpose != request.options.get(
        "purpose", "work"
    ):
        raise mismatch(name, f"a task for {task.opened.worker}", f"a task for {member.account}")
    for outcome in request.options.get("replaces", ()):
        replace_task(frame, state.tasks[outcome.id], by=task)
    return task


def replace_task(frame: Frame, task: Task, by: Task) -> None:
    """The duty only ever passes to live work of the same frame, so it cannot be lost."""
    if task.replaced_by:
        return
    if task is by or by.replaced_by or not task.opened.frame == by.opened.frame == frame.id:
        raise ValueError(f"{by.id} cannot replace {task.id}")
    if task.opened.purpose == "work" != by.opened.purpose:
        raise ValueError(f"only work can replace {task.id}")
    frame.journal.record(TaskReplaced(task=task.id, by=by.id))


def _work(frame: Frame, member: BoundWorker, request: TaskRequest) -> _Work:
    options, above = request.options, frame.opened
    items = check_items(frame, options.get("items", ()))
    inputs = [*_passed_down(frame, items), *request.inputs]
    for outcome in options.get("inputs", ()):
        inputs += _accepted(frame, outcome)
    # A team that reviews or integrates does so through its workers.
    draft = request.draft or (above.draft if above else None)
    missing = tuple(request.missing or (above.missing if above else missing_before(frame.state)))
    instruction = options.get("task") or (above.instruction if above else "")
    refs: Sequence[ArtifactRef] = ()
    read: Sequence[str] = ()
    if inputs or draft:
        inputs = list(dict.fromkeys(inputs))
        refs = [*filter(None, [draft]), *(frame.state.artifacts[one] for one in inputs)]
        # Another attempt's draft is other work to review, even if its words are the same.
        read = [ref.hash for ref in refs] + ([request.draft.id] if request.draft else [])
    name = digest(member.account, instruction, items, read, missing)
    return _Work(name, instruction, items, tuple(inputs), draft, missing, refs)


def missing_before(state: State) -> list[str]:
    """In a follow-up: the items and tasks for which the earlier run has no result."""
    return [name for name, one in state.started.inherited.items() if one.is_missing]


def _opened(
    frame: Frame, name: str, member: BoundWorker, request: TaskRequest, work: _Work
) -> TaskOpened:
    options, items = request.options, work.items
    # Words that the flow chose may carry anything that it has read.
    labels = frame.labels if any(map(options.get, _WORDS)) else frame.given
    labels = labels.union(member.worker.labels, frame.item_labels if items else ())
    for ref in work.refs:
        labels = labels.union(ref.labels)
    return TaskOpened(
        task=name,
        frame=frame.id,
        worker=member.account,
        work=work.digest,
        purpose=options.get("purpose", "work"),
        team=member.bound_team is not None,
        instruction=work.instruction,
        reason=options.get("reason")
        or ("It is in the scope." if items else "The flow asks for it."),
        stop_when=options.get("stop_when") or options.get("criteria") or "The report is accepted.",
        criteria=options.get("criteria", ""),
        feedback="\n".join(filter(None, [frame.feedback, options.get("feedback")])),
        form=_form(request),
        items=items,
        inputs=work.inputs,
        draft=work.draft,
        missing=work.missing,
        labels=in_order(carried(labels)),
    )


def _form(request: TaskRequest) -> str:
    typed, talk_only = request.options.get("result"), request.options.get("talk_only", False)
    return digest(code_digests.of_type(typed), talk_only) if typed or talk_only else ""


def _accepted(frame: Frame, outcome: Outcome) -> list[str]:
    """Its own artifact. For a team that fell short, its work on the items that it did cover."""
    if outcome.accepted:
        return [outcome.id]
    covered = set(outcome.covered)
    inner = closure.accepted_work(frame.state, frame.state.tasks[outcome.id].frame)
    return [task.id for task in inner if covered.intersection(task.opened.items)]


def check_items(frame: Frame, names: Sequence[str]) -> list[str]:
    """The names without repeats, if the frame was given them all."""
    if isinstance(names, str):
        raise TypeError(f"items is a list of ids, as in items=[{names!r}]")
    for name in names:
        if name not in frame.readable:
            raise LookupError(
                f"{name!r} is no item of this team. {suggest(str(name), frame.readable)}"
            )
    return list(dict.fromkeys(names))


def _passed_down(frame: Frame, items: list[str]) -> Iterable[str]:
    """What the frame was given goes to each child, less what is only about its other items."""
    if not items or not frame.inputs:
        return frame.inputs
    about = frame.inputs_by_item
    return [name for item in (None, *items) for name in about.get(item, ())]
