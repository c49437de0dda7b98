"""The life of a task, from dispatch to verdict. `delegate` is the whole loop:

1. `open_task` records the task (TaskOpened).
2. `attempts.attempt` runs the worker and records its report.
3. `_decide` sends a complete report to `checks/verifier.py`.
4. The verdict is recorded (AttemptJudged). If the task has attempts left, it goes back to 2.

Each turn of the loop reads the task's state from the ledger, so a resume runs this same code.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from msgspec import Struct, structs

from signoff.config import code_digests
from signoff.config.result_type import schema_of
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
    TaskReopened,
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
from signoff.runtime.corrections import apply_marks, given_by_people
from signoff.runtime.delegation import Outcome, TaskRequest
from signoff.runtime.frame import Frame, Submission
from signoff.runtime.signals import Refused, WorkWaived
from signoff.runtime.steps import mismatch

Decision = tuple[Verdict, TaskState, StopReason | None]
"""The verdict on an attempt, the task's next state, and the stop reason if the task fell short."""

RUNS_AGAIN = (
    " Its effects are unsafe. If you approve, it runs again from the start, and may repeat "
    "whatever it did before it stopped."
)

REPORT_ONLY = "What you did stands. Fix only the report, and call no tool that has effects."

INPUT_HEADING = 40
"""Bytes that a prompt needs for the heading of one input, not counting its ids."""


_FREE_TEXT_OPTIONS = ("task", "reason", "stop_when", "criteria", "feedback")


async def delegate(frame: Frame, key: str, request: TaskRequest) -> Outcome:
    """Give a worker a task, and retry until the task has ended."""
    member = frame.bound_team.member(request.worker)
    task = open_task(frame, key, member, request)
    if task.opened.worker != member.account:  # an extension chose another worker
        member = frame.bound_team.member(task.opened.worker.rpartition(".")[2])
        request = structs.replace(request, worker=member.name)
    while not _has_ended(frame, task):
        try:
            await _attempt_and_judge(frame, member, task, request)
        except WorkWaived as waiver:
            frame.journal.record(Waived(subject=task.id, reason=waiver.reason))
            attempts.cancel(frame, task, waiver.reason)
        except Refused as refusal:
            why, text = refusal.stop_reason, refusal.reason
            frame.journal.record(
                TaskEnded(
                    task=task.id, state="failed", stop_reason=why, reason=text, code=refusal.code
                )
            )
    for extension in frame.run.extensions:
        await extension.after_task(frame, member, task, request)
    frame.labels |= task.labels
    return Outcome(task, request, frame.journal)


def _has_ended(frame: Frame, task: Task) -> bool:
    """A mark that came while it was at work may still send it back."""
    if frame.state.marks.entered and task.ended and frame.state.marks.unapplied(task.id):
        apply_marks(frame.journal, [task.id])
    return task.ended


# Opening a task


class _Resolved(Struct, frozen=True):
    """A request, with its defaults and inputs filled in from the frame."""

    digest: str
    """Identifies the work. A replay must arrive at the same one."""
    instruction: str
    items: list[str]
    inputs: tuple[str, ...]
    draft: ArtifactRef | None
    missing: tuple[str, ...]
    refs: Sequence[ArtifactRef]


def open_task(frame: Frame, key: str, member: BoundWorker, request: TaskRequest) -> Task:
    """Record a new task. On a replay, return the recorded one if it is the same work."""
    name, state = frame.step(key), frame.state
    for extension in frame.run.extensions:
        member = extension.choose_worker(frame, name, member, request)
    work = _resolve(frame, member, request)
    if (task := state.tasks.get(name)) is None:
        if step := state.steps.get(name):
            raise mismatch(name, f"a {step.started.kind} step", f"a task for {member.account}")
        frame.journal.record(_task_opened(frame, name, member, request, work))
        task = state.tasks[name]
    purpose = request.options.get("purpose", "work")
    if (task.opened.work, task.opened.purpose) != (work.digest, purpose) or task.is_dropped:
        if not (state.marks.have_changed_work and task.opened.worker == member.account):
            raise mismatch(name, f"a task for {task.opened.worker}", f"a task for {member.account}")
        if task.is_dropped or not (task.replaced_by or closure.is_waived(state, task)):
            opened = _task_opened(frame, name, member, request, work)
            frame.journal.record(TaskReopened(opened=opened))
    for outcome in request.options.get("replaces", ()):
        replace_task(frame, state.tasks[outcome.id], by=task)
    return task


def _resolve(frame: Frame, member: BoundWorker, request: TaskRequest) -> _Resolved:
    options, above = request.options, frame.opened
    items = check_items(frame, options.get("items", ()))
    inputs = [*_inherited_inputs(frame, items), *request.inputs]
    for outcome in options.get("inputs", ()):
        inputs += _accepted_artifacts(frame, outcome)
    # When the reviewer or integrator is a team, its workers need the draft and the missing names.
    draft = request.draft or (above.draft if above else None)
    missing = tuple(request.missing or (above.missing if above else missing_before(frame.state)))
    instruction = options.get("task") or (above.instruction if above else "")
    if inputs and not items:
        instruction += given_by_people(frame)
    refs: Sequence[ArtifactRef] = ()
    read: Sequence[str] = ()
    if inputs or draft:
        inputs = list(dict.fromkeys(inputs))
        refs = [*filter(None, [draft]), *(frame.state.artifacts[one] for one in inputs)]
        # The draft's id counts too: two attempts with the same text get two reviews.
        read = [ref.hash for ref in refs] + ([request.draft.id] if request.draft else [])
    work = digest(member.account, instruction, items, read, missing)
    return _Resolved(work, instruction, items, tuple(inputs), draft, missing, refs)


def check_items(frame: Frame, names: Sequence[str]) -> list[str]:
    """Return the names without duplicates. Raises if one is not an item of this frame."""
    if isinstance(names, str):
        raise TypeError(f"items is a list of ids, as in items=[{names!r}]")
    for name in names:
        if name not in frame.readable:
            raise LookupError(
                f"{name!r} is not an item of this team. {suggest(str(name), frame.readable)}"
            )
    return list(dict.fromkeys(names))


def _inherited_inputs(frame: Frame, items: list[str]) -> Iterable[str]:
    """A child task gets the frame's inputs, except those that are only about other items."""
    if not items or not frame.inputs:
        return frame.inputs
    about = frame.inputs_by_item
    return [name for item in (None, *items) for name in about.get(item, ())]


def _accepted_artifacts(frame: Frame, outcome: Outcome) -> list[str]:
    """The outcome's artifact id or, for a team that fell short, those of the items it covered."""
    if outcome.accepted:
        return [outcome.id]
    covered = set(outcome.covered)
    inner = closure.accepted_work(frame.state, frame.state.tasks[outcome.id].frame)
    return [task.id for task in inner if covered.intersection(task.opened.items)]


def missing_before(state: State) -> list[str]:
    """In a follow-up run: the items and tasks for which the earlier run has no result."""
    return [name for name, one in state.started.inherited.items() if one.is_missing]


def _task_opened(
    frame: Frame, name: str, member: BoundWorker, request: TaskRequest, work: _Resolved
) -> TaskOpened:
    options, items, typed = request.options, work.items, request.options.get("result")
    # Text that the flow wrote may repeat anything that it has read, so it takes all its labels.
    labels = frame.labels if any(map(options.get, _FREE_TEXT_OPTIONS)) else frame.given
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
        form=_form_digest(request),
        result_type=frame.journal.put(schema_of(typed)) if typed and items else None,
        items=items,
        inputs=work.inputs,
        draft=work.draft,
        missing=work.missing,
        labels=in_order(carried(labels)),
    )


def _form_digest(request: TaskRequest) -> str:
    typed, talk_only = request.options.get("result"), request.options.get("talk_only", False)
    return digest(code_digests.of_type(typed), talk_only) if typed or talk_only else ""


def replace_task(frame: Frame, task: Task, by: Task) -> None:
    """Make `by` count in place of `task`. It must be live work of the same frame, so that no
    branch goes missing."""
    if task.replaced_by:
        return
    if task is by or by.replaced_by or not task.opened.frame == by.opened.frame == frame.id:
        raise ValueError(f"{by.id} cannot replace {task.id}")
    if task.opened.purpose == "work" and by.opened.purpose != "work":
        raise ValueError(f"only work can replace {task.id}")
    frame.journal.record(TaskReplaced(task=task.id, by=by.id))


# From an attempt to its verdict


async def _attempt_and_judge(
    parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
) -> None:
    if closure.is_waived(parent.state, task):
        attempts.cancel(parent, task, "A person waived it.")
        return
    for extension in parent.run.extensions:
        await extension.before_attempt(parent, member, task, request)
        if task.ended:
            return
    report = await attempts.attempt(parent, member, task, request)
    check_frame = attempts.frame_for(parent, member, task, CHECK)
    submission = submission_for(check_frame, parent, member, task, request, report)
    parent.journal.record(judged(submission, await _decide(submission, member)))


def submission_for(
    frame: Frame,
    parent: Frame,
    member: BoundWorker,
    task: Task,
    request: TaskRequest,
    report: StoredReport,
) -> Submission:
    """Gather what the verifier needs to check a report. The checks run in `frame`."""
    worker, brief = member.worker, partial(attempts.brief_for, parent, member, task)
    if request.options.get("talk_only") and task.opened.purpose == "advice":
        # The worker's checks expect a result, and would reject talk about one, such as a bid.
        worker = worker.model_copy(update={"checks": [], "reviewer": None})
    names, stored = () if task.opened.team else task.opened.items, parent.state.started.items
    items = {name: parent.journal.snapshot(stored[name]) for name in names}
    return Submission(frame, worker, task, report, brief, request.result_type(worker), items)


async def _decide(submission: Submission, member: BoundWorker) -> Decision:
    """Only a complete report goes to the verifier, and only the verifier can accept one."""
    report = submission.report
    if report.stop_reason:
        return _team_fell_short(submission.worker, report)
    if submission.task.opened.team and submission.frame.state.waivers and _is_empty(report):
        raise WorkWaived("A person waived all of its work.")
    if report.handoff:
        return _handed_off(submission, report.handoff)
    if report.status == "blocked":
        return await _ask_a_person(submission, member), "pending", None
    if report.status != "complete":
        code = report.code or "worker_gave_up"
        verdict = Verdict(accepted=False, feedback=_shortfall(report), code=code)
    else:
        verdict = await submission.frame.run.verify(submission)
    return (verdict, "complete", None) if verdict.accepted else _retry_or_end(submission, verdict)


def _team_fell_short(worker: Worker, report: StoredReport) -> Decision:
    """A team is not retried, because its own workers already were. Its accepted work is kept,
    unless the team has checks, a reviewer or a result type, which need a whole result."""
    keeps_work = report.status == "partial" and not (
        worker.checks or worker.reviewer or worker.result
    )
    verdict = Verdict(accepted=False, feedback=report.reason or "", code=report.code)
    return verdict, "partial" if keeps_work else "failed", report.stop_reason


def _is_empty(report: StoredReport) -> bool:
    return report.status == "complete" and report.result is None and not report.nothing_found


def _handed_off(submission: Submission, to: str) -> Decision:
    if to not in (allowed := submission.brief().handoffs):
        fault = f"The work cannot be handed to {clip(to, 80)!r}. {suggest(to, allowed)}"
        verdict = Verdict(accepted=False, checked_by=["code"], feedback=fault, code="wrong_shape")
        return _retry_or_end(submission, verdict)
    why = f"Handed to {to}: {submission.report.reason or 'no reason was given.'}"
    return Verdict(accepted=False, feedback=why), "partial", "attempts_exhausted"


async def _ask_a_person(submission: Submission, member: BoundWorker) -> Verdict:
    """Ask a blocked worker's question, or get its risk approved. The answer becomes feedback."""
    frame, opened = submission.frame, submission.task.opened
    reason = submission.report.reason or "It is blocked, and gave no reason."
    who = f"{opened.worker}, on {listed(opened.items)}," if opened.items else opened.worker
    # This leaves out a model's own tool calls: `tool_calls` catches a repeat of each of those.
    would_repeat = submission.task.may_have_acted and (
        member.effects == "unsafe" or bool(member.worker.calls)
    )
    if not submission.report.risk:
        answer = approvals.ask(frame, frame.id, "clarification", f"{who} asks: {reason}")
        if would_repeat:
            await approvals.confirm_rerun(frame, member, submission.brief)
        feedback = f"You asked: {reason} A person answered: {answer}"
    else:
        text = f"{who} reports a risk: {reason}{RUNS_AGAIN * would_repeat}"
        answer = approvals.ask(
            frame, frame.id, "approval", text, stop_reason="risk_blocked", risk=True
        )
        if answer == "deny":
            raise Refused(
                "risk_blocked", f"A person would not take this risk: {reason}{answer.why}"
            )
        feedback = f"You reported a risk: {reason} A person approved going on."
    return Verdict(accepted=False, checked_by=["person"], feedback=feedback)


def _shortfall(report: StoredReport) -> str:
    if report.status == "failed":
        return report.reason or "The worker reported that it failed."
    left = report.reason or listed(map(clip, report.unresolved))
    return f"The report is partial: {left}" if left else "The report is partial."


def _retry_or_end(submission: Submission, verdict: Verdict) -> Decision:
    """Retry a rejected task, unless it is out of attempts or may have had an unsafe effect."""
    task = submission.task
    # An attempt that ended in a question for a person does not count towards the limit.
    used = 1 + sum(
        "person" not in earlier.checked_by for earlier in task.verdicts[task.redone_from :]
    )
    # Reading the same parts again would not make them agree.
    is_hopeless = verdict.code == "parts_disagree" or _has_given_up(submission)
    if used < submission.worker.most_attempts and not is_hopeless:
        if not task.may_have_acted:
            return verdict, "pending", None
        if _needs_only_a_new_report(submission, verdict):
            detail = f"{verdict.detail or verdict.feedback} {REPORT_ONLY}"
            return replace(verdict, report_only=True, detail=detail), "pending", None
        why = f"{verdict.feedback} It was not retried, as its effects are unsafe."
        verdict = replace(verdict, feedback=f"{why} {approvals.UNSAFE_HINT}", not_retried=True)
    is_partial = submission.report.status == "partial" and not submission.report.handoff
    return verdict, "partial" if is_partial else "failed", "attempts_exhausted"


def _needs_only_a_new_report(submission: Submission, verdict: Verdict) -> bool:
    """A model can fix its quotes from the results that it has. `tool_calls` lets it act no more."""
    goes_on = submission.task.conversation and not submission.worker.calls
    is_in_the_report = verdict.code in ("false_quote", "no_evidence", "unfounded_figure")
    return bool(goes_on) and is_in_the_report


def _has_given_up(submission: Submission) -> bool:
    """A model that says it failed would only say so again. A stronger one may still succeed."""
    worker, report = submission.worker, submission.report
    has_stronger = worker.escalate and not submission.task.verdicts
    is_own_word = report.status == "failed" and report.code is None
    return worker.traits.is_model and is_own_word and not has_stronger


def judged(submission: Submission, decision: Decision) -> AttemptJudged:
    """The event that records a decision."""
    verdict, state, stop_reason = decision
    return AttemptJudged(
        task=submission.task.id,
        verdict=verdict,
        state=state,
        stop_reason=stop_reason,
        labels=in_order(
            _labels_after_checks(submission) if verdict.accepted else submission.frame.labels
        ),
        size=_prompt_size(submission.task, submission.report) if verdict.accepted else 0,
    )


def _labels_after_checks(submission: Submission) -> Labels:
    """An accepted result drops the labels that its worker's checks are declared to clear."""
    worker = submission.worker
    return submission.frame.labels.difference(worker.clears if worker.checks else ())


def _prompt_size(task: Task, report: StoredReport) -> int:
    return len(encode([report.result, task.id, task.opened.items[:5]])) + INPUT_HEADING
