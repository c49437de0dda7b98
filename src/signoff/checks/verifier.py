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
from signoff.runtime.delegation import Order
from signoff.runtime.dispatch import case_for
from signoff.runtime.frame import Case, Extension, Frame
from signoff.runtime.signals import Suspended
from signoff.store import secrets

ModelCheck = Callable[[Case], Awaitable[Failure | None]]


async def verify(case: Case) -> Verdict:
    frame, worker, opened = case.frame, case.worker, case.task.opened
    if fault := await code_fault(case):
        return _rejected(fault, "code")
    checkers: set[Checker] = {*case.report.checked_by}
    images = _images_relied_on(case)
    if worker.checks or not (_has_nothing_to_show(case) or _has_only(case, images)):
        checkers.add("code")
    for ask in _for_a_model(case, images):
        if fault := await ask(case):
            return _rejected(fault, "model")
        checkers.add("model")
    if worker.reviewer:
        task, draft = case.brief().task, case.task.reference(case.task.frame)
        verdict = await review(frame, worker.reviewer, task, draft, opened.items)
        if not verdict.accepted:
            return verdict
        checkers.update(verdict.checked_by)
    return Verdict(accepted=True, checked_by=sorted(checkers))


async def verify_again(case: Case) -> bool:
    """Does code still accept an earlier run's report? A check may read what has changed since.

    What a model said of it stands, since the model would be shown the same again.
    """
    frame, worker, task = case.frame, case.worker, case.task
    if await code_fault(case):
        return False
    if not worker.reviewer or frame.bound_team.members[worker.reviewer].worker.traits.is_model:
        return True
    draft = task.reference(task.frame, frame.journal.put(case.report.encoded()))
    brief = case.brief()
    return (await review(frame, worker.reviewer, brief.task, draft, task.opened.items)).accepted


async def code_fault(case: Case) -> Failure | None:
    """The failure of the first check in code that rejects the report."""
    return (
        _shape_fault(case)
        or (await _built_in_fault(case) if _is_confirmable(case) else None)
        or (None if case.task.opened.team else _evidence_fault(case))
        or (await _check_fault(case) if case.worker.checks else None)
    )


def _rejected(fault: Failure, by: Checker) -> Verdict:
    return Verdict(accepted=False, checked_by=[by], feedback=fault.text, code=fault.code)


def _for_a_model(case: Case, images: dict[str, Image]) -> Iterator[ModelCheck]:
    worker = case.worker
    if images and not (worker.checks or worker.reviewer):
        yield partial(look, images=images)
    if _is_confirmable(case):
        yield from (one.check for one in built_in.by_model(worker).values())
    if _needs_judge(case, looked=bool(images)):
        yield judge_work


def _is_confirmable(case: Case) -> bool:
    """The built-in checks need quotes from text, which "nothing found" and images do not have."""
    is_answer = case.task.opened.purpose == "work" and not case.report.nothing_found
    return bool(case.worker.confirm) and is_answer and not case.images


async def _built_in_fault(case: Case) -> Failure | None:
    for one in built_in.in_code(case.worker).values():
        if fault := await one.check(case):
            return fault
    return None


def _shape_fault(case: Case) -> Failure | None:
    if fault := quotes.empty_result(case.report):
        return fault
    if case.typed and not case.report.nothing_found:
        try:
            conform(case.typed, case.report.result)
        except Exception as error:
            why = describe(error).removeprefix("ValueError: ")
            return Failure("wrong_shape", f"The result does not fit its type: {why}")
    return None


def _evidence_fault(case: Case) -> Failure | None:
    state, task, report = case.frame.state, case.task, case.report
    found = _found(case)
    if report.evidence and (fault := quotes.false_quote(report, _given(case) | found, case.images)):
        return fault
    if gaps := closure.gaps(state, task.frame, ()):
        return Failure("incomplete", f"Work that it called for is open. {closure.explain(gaps)}")
    if task.opened.purpose != "work":
        return None
    owed = [item for item in task.opened.items if item not in state.waivers]
    if fault := quotes.left_out(report, owed):
        return fault
    if report.nothing_found:
        return _absence_fault(case, looked=bool(found))
    return None if case.worker.checks else _support_fault(case, owed)


async def _check_fault(case: Case) -> Failure | None:
    for check in case.worker.checks:
        given = _as_reported(case), case.brief()
        try:
            if why := await run_check(case.frame, check, *given, timeout=case.worker.timeout):
                return Failure("check_failed", why)
        except CheckCrashed as crash:
            return Failure("check_crashed", str(crash))
    return None


def _absence_fault(case: Case, *, looked: bool) -> Failure | None:
    opened, worker = case.task.opened, case.worker
    if not case.report.read_whole:
        why = "It reports nothing found, but it did not get to read its sources whole."
        return Failure("not_searched", why)
    for name, item in case.items.items():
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


def _support_fault(case: Case, owed: list[str]) -> Failure | None:
    worker = case.worker
    if quotes.unquoted(case.report, owed):
        excused = _vouched(case) | case.images.keys()
        if fault := quotes.unquoted(case.report, [item for item in owed if item not in excused]):
            return fault
    if (worker.tools or worker.calls) and not (case.report.evidence or case.images):
        why = "There is no evidence. Call a tool, and quote the result of that recorded call."
        return Failure("no_evidence", why)
    return None


def _vouched(case: Case) -> set[str]:
    """An accepted input about an item has quoted it already, so quoting that input will do."""
    cited = map(case.frame.state.tasks.get, {one.source for one in case.report.evidence})
    return {
        item
        for earlier in cited
        if earlier and earlier.opened.purpose == "work" and earlier.report
        if not case.frame.journal.report(earlier.report).nothing_found
        for item in earlier.opened.items
    }


def _images_relied_on(case: Case) -> dict[str, Image]:
    """Those that nothing has vouched for yet, and those that the report quotes afresh."""
    opened = case.task.opened
    if opened.team or opened.purpose != "work" or not case.images:
        return {}
    settled = _vouched(case).union(case.frame.state.waivers)
    settled -= {one.source for one in case.report.evidence}
    return {name: image for name, image in case.images.items() if name not in settled}


def _has_only(case: Case, images: dict[str, Image]) -> bool:
    """Then code has had no words to check."""
    return bool(images) and all(one.source in images for one in case.report.evidence)


def _given(case: Case) -> dict[str, str]:
    opened, texts = case.task.opened, {name: item.text for name, item in case.items.items()}
    if opened.inputs or opened.draft:
        return {one.id: one.text for one in case.brief().inputs} | texts
    return texts


def _found(case: Case) -> dict[str, str]:
    """The sources that the attempt came by itself: its tool calls, and the workers it called."""
    state, attempt = case.frame.state, case.task.frame
    if attempt not in state.calls and attempt not in state.children:
        return {}
    refs = (state.artifacts[t.id] for t in state.children.get(attempt, ()) if t.accepted)
    return tool_calls.sources(case.frame, attempt) | {
        ref.id: result.artifact(ref, case.frame.journal).text for ref in refs
    }


def _has_nothing_to_show(case: Case) -> bool:
    """Work with no source to cite, such as a poem or a plan."""
    opened, report = case.task.opened, case.report
    return opened.purpose == "work" and not (opened.team or report.evidence or report.nothing_found)


def _needs_judge(case: Case, *, looked: bool) -> bool:
    if case.task.opened.criteria:
        return not case.report.nothing_found
    return _has_nothing_to_show(case) and not (looked or case.worker.checks or case.worker.reviewer)


def _as_reported(case: Case) -> Report:
    """A copy for a user's check, with the result as its type has it."""
    report = deepcopy(case.report).as_report()
    if not case.typed or report.nothing_found:
        return report
    return report.model_copy(update={"result": conform(case.typed, report.result)})


# Holding accepted work to checks that have changed since, when a run is resumed or forked.


class Recheck(Extension):
    async def after_task(self, parent: Frame, bound: BoundWorker, task: Task, order: Order) -> None:
        """Later steps may rest on accepted work, so it cannot be redone. No more is built on it."""
        rejected = [name async for name in _rejected_now(parent, bound, task, order)]
        if gaps := [*closure.rejected_gaps(parent.state, rejected).values()]:
            fix = (
                f"To do it again, start a new run with --reuse {parent.journal.run}. "
                "To go on with this run, undo the change or waive it."
            )
            raise Suspended(
                gaps[0].stop_reason, f"{closure.explain(gaps).rstrip('.')}. {fix}", "not_accepted"
            )


async def _rejected_now(
    parent: Frame, bound: BoundWorker, task: Task, order: Order
) -> AsyncIterator[str]:
    """A replay does not enter a finished attempt, so the tasks within it are checked here too."""
    state = parent.state
    if task.replaced_by or task.opened.purpose == "advice":
        return
    if task.accepted or task.state == "partial":
        frame = attempts.frame_for(parent, bound, task)
        members = {one.account: one for one in frame.bound_team.members.values()}
        for child in state.children.get(task.frame, ()):
            inner = members[child.opened.worker]
            async for name in _rejected_now(frame, inner, child, Order(inner.name, {})):
                yield name
    present = state.checks.get(bound.account)
    is_due = task.id in state.rejected or present not in (None, task.passed)
    stands = task.accepted and not closure.is_waived(state, task)
    if stands and is_due and await _check_again(parent, bound, task, order):
        yield task.id


async def _check_again(parent: Frame, bound: BoundWorker, task: Task, order: Order) -> bool:
    """True if the checks now reject it."""
    assert task.report, "accepted work has a report"
    frame = attempts.frame_for(parent, bound, task, CHECK)
    case = case_for(frame, parent, bound, task, order, parent.journal.report(task.report))
    fault = await code_fault(case)
    parent.journal.record(
        CheckedAgain(task=task.id, fault=secrets.strike(fault.text) if fault else None)
    )
    return fault is not None
