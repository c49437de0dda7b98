"""Reported is not accepted: the checks of one report, cheapest first.

Each check can only reject, so no model's verdict overrides a failed one.
"""

from collections.abc import Callable
from dataclasses import dataclass

from signoff.core import closure, evidence, result
from signoff.core.contract import Brief, Checker, Filed, Report
from signoff.core.errors import describe
from signoff.core.events import Verdict
from signoff.core.records import Task
from signoff.roster.result_type import Typed, conform
from signoff.roster.team import Worker
from signoff.runtime import tool_calls
from signoff.runtime.frame import Frame
from signoff.runtime.judging import judge_work
from signoff.runtime.reviews import CheckCrashed, Delegate, review, run_check


@dataclass(frozen=True, slots=True)
class Case:
    frame: Frame
    """The verifier's own, apart from the attempt's."""
    worker: Worker
    task: Task
    filed: Filed
    brief: Callable[[], Brief]
    typed: Typed | None


async def verify(case: Case, delegate: Delegate) -> Verdict:
    frame, worker, opened = case.frame, case.worker, case.task.opened
    if fault := _shape_fault(case) or (None if opened.team else _evidence_fault(case)):
        return _rejected(fault, "code")
    if fault := await _check_fault(case):
        return _rejected(fault, "code")
    checkers: set[Checker] = {*case.filed.checked_by}
    if worker.checks or not _has_nothing_to_show(case):
        checkers.add("code")
    if _needs_judge(case):
        if fault := await judge_work(frame, case.brief(), case.filed, opened.criteria):
            return _rejected(fault, "model")
        checkers.add("model")
    if worker.reviewer:
        task, draft = case.brief().task, case.task.reference(case.task.frame)
        verdict = await review(frame, delegate, worker.reviewer, task, draft, opened.items)
        if not verdict.accepted:
            return verdict
        checkers.update(verdict.checked_by)
    return Verdict(accepted=True, checked_by=sorted(checkers))


def _rejected(fault: str, by: Checker) -> Verdict:
    return Verdict(accepted=False, checked_by=[by], feedback=fault)


def _shape_fault(case: Case) -> str | None:
    if fault := evidence.empty_result(case.filed):
        return fault
    if case.typed and not case.filed.nothing_found:
        try:
            conform(case.typed, case.filed.result)
        except Exception as error:
            return (
                f"The result does not fit its type: {describe(error).removeprefix('ValueError: ')}"
            )
    return None


def _evidence_fault(case: Case) -> str | None:
    state, task, filed = case.frame.state, case.task, case.filed
    found = _found(case)
    if filed.evidence and (fault := evidence.false_quote(filed, _given(case) | found)):
        return fault
    if gaps := closure.gaps(state, task.frame, ()):
        return f"Work that it called for is open. {closure.explain(gaps)}"
    if task.opened.purpose != "work":
        return None
    owed = [item for item in task.opened.items if item not in state.waivers]
    if fault := evidence.left_out(filed, owed):
        return fault
    if filed.nothing_found:
        return _absence_fault(case, looked=bool(found))
    return None if case.worker.checks else _support_fault(case, owed)


async def _check_fault(case: Case) -> str | None:
    for check in case.worker.checks:
        given = _as_reported(case), case.brief()
        try:
            if fault := await run_check(case.frame, check, *given, timeout=case.worker.timeout):
                return fault
        except CheckCrashed as crash:
            return str(crash)
    return None


def _absence_fault(case: Case, *, looked: bool) -> str | None:
    opened, worker = case.task.opened, case.worker
    if not case.filed.read_whole:
        return "It reports nothing found, but it did not get to read its sources whole."
    was_given = opened.items or (opened.inputs and not (worker.tools or worker.calls))
    if not (looked or was_given or worker.checks):
        return "It reports nothing found, but it had no source and no recorded tool call."
    return None


def _support_fault(case: Case, owed: list[str]) -> str | None:
    state, worker = case.frame.state, case.worker
    # An accepted input about an item has quoted it already, so quoting that input will do.
    cited = map(state.tasks.get, {one.source for one in case.filed.evidence})
    vouched = {
        item
        for earlier in cited
        if earlier and earlier.opened.purpose == "work" and earlier.report
        if not case.frame.journal.load(earlier.report)["nothing_found"]
        for item in earlier.opened.items
    }
    if fault := evidence.unquoted(case.filed, [item for item in owed if item not in vouched]):
        return fault
    if (worker.tools or worker.calls) and not case.filed.evidence:
        return "There is no evidence. Call a tool, and quote the result of that recorded call."
    return None


def _given(case: Case) -> dict[str, str]:
    brief = case.brief()
    return {source.id: source.text for source in brief.inputs} | {i.id: i.text for i in brief.items}


def _found(case: Case) -> dict[str, str]:
    """The sources that the attempt came by itself: its tool calls, and the workers it called."""
    state, attempt, load = case.frame.state, case.task.frame, case.frame.journal.load
    refs = (state.artifacts[t.id] for t in state.children.get(attempt, ()) if t.accepted)
    return tool_calls.sources(case.frame, attempt) | {
        ref.id: result.artifact(ref, load).text for ref in refs
    }


def _has_nothing_to_show(case: Case) -> bool:
    """Work with no source to cite, such as a poem or a plan."""
    opened, filed = case.task.opened, case.filed
    return opened.purpose == "work" and not (opened.team or filed.evidence or filed.nothing_found)


def _needs_judge(case: Case) -> bool:
    if case.task.opened.criteria:
        return not case.filed.nothing_found
    return _has_nothing_to_show(case) and not (case.worker.checks or case.worker.reviewer)


def _as_reported(case: Case) -> Report:
    """A copy for a user's check, with the result as its type has it."""
    report = case.filed.model_copy(deep=True)
    if not case.typed or report.nothing_found:
        return report
    return report.model_copy(update={"result": conform(case.typed, report.result)})
