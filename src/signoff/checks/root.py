"""The root checks, which judge a team's answer against the goal, word for word."""

from signoff.checks import answers
from signoff.checks.answer_judge import judge_answer
from signoff.checks.user_checks import CheckCrashed, review, run_check
from signoff.core import closure, result
from signoff.core.contract import Checker
from signoff.core.events import ArtifactRef, Verdict
from signoff.core.result import Draft
from signoff.core.rows import item_results
from signoff.core.stored import StoredReport
from signoff.runtime.answer import offer
from signoff.runtime.frame import Frame
from signoff.runtime.signals import Refused, Stopped, Suspended


async def check_answer(frame: Frame, checking: Frame) -> Verdict:
    """Check the answer that `frame` proposed. The checks' own steps belong to `checking`."""
    try:
        return await _check_answer(frame, checking)
    except Refused as denial:
        raise Stopped(denial.stop_reason, denial.reason) from None
    except CheckCrashed as crash:
        why = f"{crash}. Fix it and resume."
        raise Suspended("root_check_failed", why, "root_check_crashed") from None


async def check_criteria(frame: Frame, checking: Frame) -> None:
    """For a team that is about to stop short: find out which criteria it has met. An answer with
    an unfounded figure is taken back, which leaves the accepted work as it is."""
    if answers.check_flow(frame, _draft(frame).answer):
        offer(frame, None)
    if closure.ready_criteria(frame.state, frame.id):
        await judge_answer(frame, checking, _draft(frame))


async def _check_answer(frame: Frame, checking: Frame) -> Verdict:
    checkers: set[Checker] = {"code"}
    task, accept = frame.opened.instruction if frame.opened else "", frame.bound_team.team.accept
    if failure := answers.check_flow(frame, _draft(frame).answer):
        return Verdict(
            accepted=False, checked_by=["code"], feedback=failure.text, code=failure.code
        )
    if not accept or closure.ready_criteria(frame.state, frame.id):
        checkers.add("model")
        if failure := await judge_answer(frame, checking, _draft(frame)):
            return Verdict(False, sorted(checkers), feedback=failure.text, code=failure.code)
    for check in accept:
        if isinstance(check, str):
            goal = task or frame.state.started.goal
            verdict = await review(checking, check, goal, _as_input(frame), ())
            if not verdict.accepted:
                return verdict
            checkers.update(verdict.checked_by)
        elif why := await run_check(checking, check, _draft(frame)):
            return Verdict(accepted=False, checked_by=["code"], feedback=why, code="check_failed")
    return Verdict(accepted=True, checked_by=sorted(checkers))


def _draft(frame: Frame) -> Draft:
    state, journal = frame.state, frame.journal
    items = item_results(state, frame.id, frame.scope, journal)
    answer = result.answer(state, frame.id, items, journal)
    return Draft(goal=state.started.goal, answer=answer, items=items, workspace=frame.workspace)


def _as_input(frame: Frame) -> ArtifactRef:
    read = (task.labels for task in frame.state.children.get(frame.id, ()))
    return ArtifactRef(
        id="answer",
        version=len(frame.state.proposals[frame.id].history) + 1,
        hash=frame.journal.put(StoredReport(result=_draft(frame).answer).encoded()),
        worker="the team",
        items=[],
        labels=sorted(frame.labels.union(*read)),
    )
