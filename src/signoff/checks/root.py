"""The root checks, which judge a team's answer against the goal, word for word."""

from signoff.checks import answers
from signoff.checks.judges import judge_answer
from signoff.checks.user_checks import CheckCrashed, review, run_check
from signoff.core import result
from signoff.core.contract import Checker
from signoff.core.events import ArtifactRef, Verdict
from signoff.core.result import Draft
from signoff.core.rows import item_results
from signoff.core.stored import StoredReport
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


async def _check_answer(frame: Frame, checking: Frame) -> Verdict:
    checkers: set[Checker] = {"code"}
    task = frame.opened.instruction if frame.opened else ""
    if frame.called_model and (failure := answers.check_flow(frame, _draft(frame).answer)):
        return Verdict(
            accepted=False, checked_by=["code"], feedback=failure.text, code=failure.code
        )
    if not frame.bound_team.team.accept:
        failure = await judge_answer(checking, _draft(frame), task)
        code, feedback = (failure.code, failure.text) if failure else (None, "")
        return Verdict(
            accepted=not failure, checked_by=["code", "model"], feedback=feedback, code=code
        )
    for check in frame.bound_team.team.accept:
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
