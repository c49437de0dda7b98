"""Reported is not accepted: the checks of one report, cheapest first.

Each check can only reject, so no model's verdict overrides a failed one.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from copy import deepcopy
from functools import partial

from signoff.checks import built_in
from signoff.checks.judges import judge_work, look
from signoff.checks.user_checks import CheckCrashed, review, run_check
from signoff.config.result_type import conform
from signoff.core import closure, quotes, result
from signoff.core.contract import Checker, Image, Report
from signoff.core.errors import describe
from signoff.core.events import CheckedAgain, Verdict
from signoff.core.failures import Failure
from signoff.core.records import Task
from signoff.core.tasks import CHECK
from signoff.runtime import attempts, tool_calls
from signoff.runtime.bound_team import BoundWorker
from signoff.runtime.delegation import TaskRequest
from signoff.runtime.dispatch import submission_for
from signoff.runtime.frame import Extension, Frame, Submission
from signoff.runtime.signals import Suspended
from signoff.store import secrets

ModelCheck = Callable[[Submission], Awaitable[Failure | None]]


async def verify(submission: Submission) -> Verdict:
    frame, worker, opened = submission.frame, submission.worker, submission.task.opened
    if fault := await code_fault(submission):
        return _rejected(fault, "code")
    checkers: set[Checker] = {*submission.report.checked_by}
    images = _images_relied_on(submission)
    if worker.checks or not (_has_nothing_to_show(submission) or _has_only(submission, images)):
        checkers.add("code")
    for ask in _for_a_model(submission, images):
        if fault := await ask(submission):
            return _rejected(fault, "model")
        checkers.add("model")
    if worker.reviewer:
        task, draft = submission.brief().task, submission.task.reference(submission.task.frame)
        verdict = await review(frame, worker.reviewer, task, draft, opened.items)
        if not verdict.accepted:
            return verdict
        checkers.update(verdict.checked_by)
    return Verdict(accepted=True, checked_by=sorted(checkers))


async def verify_again(submission: Submission) -> bool:
    """Does code still accept an earlier run's report? A check may read what has changed since.

    What a model said of it stands, since the model would be shown the same again.
    """
    frame, worker, task = submission.frame, submission.worker, submission.task
    if await code_fault(submission):
        return False
    if not worker.reviewer or frame.bound_team.members[worker.reviewer].worker.traits.is_model:
        return True
    draft = task.reference(task.frame, frame.journal.put(submission.report.encoded()))
    brief = submission.brief()
    return (await review(frame, worker.reviewer, brief.task, draft, task.opened.items)).accepted


async def code_fault(submission: Submission) -> Failure | None:
    """The failure of the first check in code that rejects the report."""
    return (
        _shape_fault(submission)
        or (await _built_in_fault(submission) if _is_confirmable(submission) else None)
        or (None if submission.task.opened.team else _evidence_fault(submission))
        or (await _check_fault(submission) if submission.worker.checks else None)
    )


def _rejected(fault: Failure, by: Checker) -> Verdict:
    return Verdict(accepted=False, checked_by=[by], feedback=fault.text, code=fault.code)


def _for_a_model(submission: Submission, images: dict[str, Image]) -> Iterator[ModelCheck]:
    worker = submission.worker
    if images and not (worker.checks or worker.reviewer):
        yield partial(look, images=images)
    if _is_confirmable(submission):
        yield from (one.check for one in built_in.by_model(worker).values())
    if _needs_judge(submission, looked=bool(images)):
        yield judge_work


def _is_confirmable(submission: Submission) -> bool:
    """The built-in checks need quotes from text, which "nothing found" and images do not have."""
    is_answer = submission.task.opened.purpose == "work" and not submission.report.nothing_found
    return bool(submission.worker.confirm) and is_answer and not submission.images


async def _built_in_fault(submission: Submission) -> Failure | None:
    for one in built_in.in_code(submission.worker).values():
        if fault := await one.check(submission):
            return fault
    return None


def _shape_fault(submission: Submission) -> Failure | None:
    if fault := quotes.empty_result(submission.report):
        return fault
    if submission.typed and not submission.report.nothing_found:
        try:
            conform(submission.typed, submission.report.result)
        except Exception as error:
            why = describe(error).removeprefix("ValueError: ")
            return Failure("wrong_shape", f"The result does not fit its type: {why}")
    return None


def _evidence_fault(submission: Submission) -> Failure | None:
    state, task, report = submission.frame.state, submission.task, submission.report
    found = _found(submission)
    if report.evidence and (
        fault := quotes.false_quote(report, _given(submission) | found, submission.images)
    ):
        return fault
    if gaps := closure.gaps(state, task.frame, ()):
        return Failure("incomplete", f"Work that it called for is open. {closure.explain(gaps)}")
    if task.opened.purpose != "work":
        return None
    owed = [item for item in task.opened.items if item not in state.waivers]
    if fault := quotes.left_out(report, owed):
        return fault
    if report.nothing_found:
        return _absence_fault(submission, looked=bool(found))
    return None if submission.worker.checks else _support_fault(submission, owed)


async def _check_fault(submission: Submission) -> Failure | None:
    for check in submission.worker.checks:
        given = _as_reported(submission), submission.brief()
        try:
            if why := await run_check(
                submission.frame, check, *given, timeout=submission.worker.timeout
            ):
                return Failure("check_failed", why)
        except CheckCrashed as crash:
            return Failure("check_crashed", str(crash))
    return None


def _absence_fault(submission: Submission, *, looked: bool) -> Failure | None:
    opened, worker = submission.task.opened, submission.worker
    if not submission.report.read_whole:
        why = "It reports nothing found, but it did not get to read its sources whole."
        return Failure("not_searched", why)
    for name, item in submission.items.items():
        if item.unread:
            return Failure(
                "source_unread",
                f"It reports nothing found, but {name} was not read whole: {item.unread} "
                "Run the file through OCR, or waive it.",
            )
    was_given = opened.items or (opened.inputs and not (worker.tools or worker.calls))
    if not (looked or was_given or worker.checks):
        why = "It reports nothing found, but it had no source and no recorded tool call."
        return Failure("not_searched", why)
    return None


def _support_fault(submission: Submission, owed: list[str]) -> Failure | None:
    worker = submission.worker
    if quotes.unquoted(submission.report, owed):
        excused = _vouched(submission) | submission.images.keys()
        if fault := quotes.unquoted(
            submission.report, [item for item in owed if item not in excused]
        ):
            return fault
    if (worker.tools or worker.calls) and not (submission.report.evidence or submission.images):
        why = "There is no evidence. Call a tool, and quote the result of that recorded call."
        return Failure("no_evidence", why)
    return None


def _vouched(submission: Submission) -> set[str]:
    """An accepted input about an item has quoted it already, so quoting that input will do."""
    cited = map(
        submission.frame.state.tasks.get, {one.source for one in submission.report.evidence}
    )
    return {
        item
        for earlier in cited
        if earlier and earlier.opened.purpose == "work" and earlier.report
        if not submission.frame.journal.report(earlier.report).nothing_found
        for item in earlier.opened.items
    }


def _images_relied_on(submission: Submission) -> dict[str, Image]:
    """Those that nothing has vouched for yet, and those that the report quotes afresh."""
    opened = submission.task.opened
    if opened.team or opened.purpose != "work" or not submission.images:
        return {}
    settled = _vouched(submission).union(submission.frame.state.waivers)
    settled -= {one.source for one in submission.report.evidence}
    return {name: image for name, image in submission.images.items() if name not in settled}


def _has_only(submission: Submission, images: dict[str, Image]) -> bool:
    """Then code has had no words to check."""
    return bool(images) and all(one.source in images for one in submission.report.evidence)


def _given(submission: Submission) -> dict[str, str]:
    opened, texts = (
        submission.task.opened,
        {name: item.text for name, item in submission.items.items()},
    )
    if opened.inputs or opened.draft:
        return {one.id: one.text for one in submission.brief().inputs} | texts
    return texts


def _found(submission: Submission) -> dict[str, str]:
    """The sources that the attempt came by itself: its tool calls, and the workers it called."""
    state, attempt = submission.frame.state, submission.task.frame
    if attempt not in state.calls and attempt not in state.children:
        return {}
    refs = (state.artifacts[t.id] for t in state.children.get(attempt, ()) if t.accepted)
    return tool_calls.sources(submission.frame, attempt) | {
        ref.id: result.artifact(ref, submission.frame.journal).text for ref in refs
    }


def _has_nothing_to_show(submission: Submission) -> bool:
    """Work with no source to cite, such as a poem or a plan."""
    opened, report = submission.task.opened, submission.report
    return opened.purpose == "work" and not (opened.team or report.evidence or report.nothing_found)


def _needs_judge(submission: Submission, *, looked: bool) -> bool:
    if submission.task.opened.criteria:
        return not submission.report.nothing_found
    return _has_nothing_to_show(submission) and not (
        looked or submission.worker.checks or submission.worker.reviewer
    )


def _as_reported(submission: Submission) -> Report:
    """A copy for a user's check, with the result as its type has it."""
    report = deepcopy(submission.report).as_report()
    if not submission.typed or report.nothing_found:
        return report
    return report.model_copy(update={"result": conform(submission.typed, report.result)})


# Holding accepted work to checks that have changed since, when a run is resumed or forked.


class Recheck(Extension):
    async def after_task(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        """Later steps may rest on accepted work, so it cannot be redone. No more is built on it."""
        rejected = [name async for name in _rejected_now(parent, member, task, request)]
        if gaps := [*closure.rejected_gaps(parent.state, rejected).values()]:
            fix = (
                f"To do it again, start a new run with --reuse {parent.journal.run}. "
                "To go on with this run, undo the change or waive it."
            )
            raise Suspended(
                gaps[0].stop_reason, f"{closure.explain(gaps).rstrip('.')}. {fix}", "not_accepted"
            )


async def _rejected_now(
    parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
) -> AsyncIterator[str]:
    """A replay does not enter a finished attempt, so the tasks within it are checked here too."""
    state = parent.state
    if task.replaced_by or task.opened.purpose == "advice":
        return
    if task.accepted or task.state == "partial":
        frame = attempts.frame_for(parent, member, task)
        members = {one.account: one for one in frame.bound_team.members.values()}
        for child in state.children.get(task.frame, ()):
            inner = members[child.opened.worker]
            async for name in _rejected_now(frame, inner, child, TaskRequest(inner.name, {})):
                yield name
    present = state.checks.get(member.account)
    is_due = task.id in state.rejected or present not in (None, task.passed)
    stands = task.accepted and not closure.is_waived(state, task)
    if stands and is_due and await _check_again(parent, member, task, request):
        yield task.id


async def _check_again(
    parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
) -> bool:
    """True if the checks now reject it."""
    assert task.report, "accepted work has a report"
    frame = attempts.frame_for(parent, member, task, CHECK)
    submission = submission_for(
        frame, parent, member, task, request, parent.journal.report(task.report)
    )
    fault = await code_fault(submission)
    parent.journal.record(
        CheckedAgain(task=task.id, fault=secrets.strike(fault.text) if fault else None)
    )
    return fault is not None
