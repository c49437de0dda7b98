"""Proposing a team's answer: run the integrator, look for gaps, then run the root checks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from signoff.core import closure, result
from signoff.core.encoding import digest, storable
from signoff.core.errors import clip, listed, suggest
from signoff.core.events import AnswerProposed, Hash, RootChecked, Verdict
from signoff.core.labels import in_order
from signoff.core.marks import ANSWER
from signoff.core.tasks import ROOT, step_id
from signoff.runtime import steps
from signoff.runtime.delegation import Outcome, TaskOptions, TaskRequest
from signoff.runtime.dispatch import delegate, missing_before
from signoff.runtime.frame import Frame
from signoff.runtime.signals import ResumableStop, Stopped

Claims = Mapping[str, Sequence[Outcome]]
"""For each acceptance criterion, by its id, the work that is to meet it."""

INTEGRATE = """\
Write one answer to the goal from the accepted results, which are your inputs. Keep every \
finding, with its id in [brackets]. Say once what several of them say, and point out where they \
contradict each other."""


async def propose(
    frame: Frame, key: str, answer: Any, meets: Claims, *, trial: bool = False
) -> str:
    """Ask for sign-off. Returns "", or the feedback of the root check that refused.

    A gap, such as an item with no accepted result, stops the team and is not recorded as a refusal.
    So the same proposal can succeed after a waiver, or with a larger budget.
    """
    frame.step(key)
    proposal = frame.state.proposals[frame.id]
    if key not in proposal.history:
        if frame.bound_team.team.integrator:
            answer = await integrate(frame)
        checked = await _check(frame, key, answer, meets)
        frame.journal.record(structs.replace(checked, trial=trial))
    verdict = proposal.history[key]
    # A waived criterion makes it an easier goal, which gets as many tries as the first.
    goals = 1 + sum(name in frame.state.waivers for name in proposal.criteria)
    frame.labels |= proposal.labels
    if verdict.accepted:
        frame.signed_at = len(frame.keys)
    elif key in proposal.refusals[goals * frame.bound_team.team.attempts - 1 :]:
        has_author = proposal.answer is not None or proposal.criteria
        raise refusal(verdict.feedback, ResumableStop if has_author else Stopped)
    return verdict.feedback


async def offer_so_far(frame: Frame, key: str, answer: Any, meets: Claims) -> None:
    """Unlike a proposal, this never signs off, so a resume can go on past it."""
    if frame.state.marks.have_changed_work:
        key = f"{key}~{len(frame.state.marks.entered)}"
    if not steps.recorded(frame, step_id(frame.id, key), "value", "offer"):
        if frame.bound_team.team.integrator:
            answer = await integrate(frame)
        await frame.run.check_criteria(frame, _checking(frame, offer(frame, answer, meets)))
    steps.remember(frame, frame.step(key), "offer", lambda: True)


async def integrate(frame: Frame) -> Outcome | None:
    """Have the integrator write the answer. The task's key is a digest of its inputs, so a
    resume with more accepted work gets a new answer."""
    state, name = frame.state, frame.bound_team.team.integrator
    inputs = [task.id for task in closure.accepted_work(state, frame.id)]
    if not (name and inputs):
        return None
    found = closure.work_gaps(state, frame.id, frame.scope)
    gaps = [gap.name for gap in found if gap.name not in state.started.inherited]
    gaps += [] if frame.opened else missing_before(state)
    deciding = closure.deciding_tasks(state, frame.id)
    missing = gaps + [
        item for item in frame.scope if closure.waiver(state, item, deciding.get(item))
    ]
    unread = state.started.unread.items() if frame.id == ROOT else ()
    parts = (closure.part_name(item, part) for item, some in unread for part in some)
    missing += [name for name in parts if name in state.waivers]
    refusals = [v.feedback for v in state.proposals[frame.id].history.values() if not v.accepted]
    note = f" No result was accepted for {listed(missing, 50)}: say so." if missing else ""
    given_up = (one for one in closure.live(state, frame.id) if closure.is_done_without(state, one))
    if undone := [repr(clip(task.opened.instruction)) for task in given_up]:
        note += f" These tasks could not be done, so say so: {listed(undone, 10)}."
    options = TaskOptions(
        task=INTEGRATE + note,
        purpose="answer",
        reason=f"{len(inputs)} accepted results are to become one answer.",
        stop_when="The root check accepts the answer.",
        feedback=refusals[-1] if refusals else "",
    )
    key = f"integrate-{digest(inputs, missing, len(refusals), *undone)[:8]}"
    outcome = await delegate(frame, key, TaskRequest(name, options, inputs, missing=missing))
    if refusals and not outcome.accepted:
        raise refusal(f"{refusals[-1]} {name} gave no other: {outcome.reason}")
    return outcome


async def _check(frame: Frame, key: str, answer: Any, meets: Claims) -> RootChecked:
    state, stored = frame.state, offer(frame, answer, meets)
    checked = partial(RootChecked, frame=frame.id, key=key)
    ready = {one.id for one in closure.ready_criteria(state, frame.id)}
    if gaps := [gap for gap in closure.gaps(state, frame.id, frame.scope) if gap.name not in ready]:
        raise Stopped(gaps[0].stop_reason, closure.explain(gaps), "not_accepted")
    for outcome in _outcomes(answer):
        task = state.tasks[outcome.id]
        if task.replaced_by or not (task.accepted or closure.is_waived(state, task)):
            raise Stopped(
                "attempts_exhausted",
                f"{outcome.worker} gave no answer: {outcome.reason}",
                "work_failed",
            )
    if not (frame.scope or state.children.get(frame.id) or stored):
        raise Stopped("error", "The flow gave no work and no answer.")
    if frame.id == ROOT and (why := _refused_patch(frame)):
        raise Stopped("attempts_exhausted", why, "work_failed")
    if state.proposals[frame.id].needs_no_check:
        return checked(verdict=Verdict(accepted=True, checked_by=["code"]))
    for extension in () if ready else frame.run.extensions:
        if known := extension.known_verdict(frame, key, stored):
            return known
    verdict = await frame.run.check_answer(frame, checking := _checking(frame, stored))
    return checked(verdict=verdict, labels=() if verdict.accepted else in_order(checking.labels))


def _refused_patch(frame: Frame) -> str:
    """Doing without a nested team that fell short does not take its changes out of the result."""
    if (suite := frame.run.suite) is None:
        return ""
    taken, patch = frame.state.patch, result.patch_of(frame.state, frame.journal)
    if taken and patch and patch.proof and (patch.proof.faults or not taken.is_kept):
        return " ".join(
            ["The team that tested the patch has not accepted it.", *patch.proof.faults]
        )
    members = frame.run.bound_team.everyone()
    owners = {one.account for one in members if one.worker.team and one.worker.team.project}
    tasks = [task for task in frame.state.tasks.values() if task.opened.worker in owners]
    if tasks and not tasks[-1].accepted and suite.trees.snapshot() != suite.trees.base:
        return f"{tasks[-1].opened.worker} changed the project, and its work is not accepted."
    return ""


def _checking(frame: Frame, answer: Hash | None) -> Frame:
    """The frame is named after what it checks, so the same answer replays a model's verdict."""
    state = frame.state
    accepted = [task.id for task in state.children.get(frame.id, ()) if task.accepted]
    ready = [(one.id, one.met_by) for one in closure.ready_criteria(state, frame.id)]
    judged = [ready, [*state.waivers], state.notes] if state.proposals[frame.id].criteria else []
    name = f"{frame.id}-accept-{digest(answer, accepted, *judged)[:8]}"
    return replace(frame, id=name, keys=set(), feedback="", closing=True)


def offer(frame: Frame, answer: Any, meets: Claims | None = None) -> Hash | None:
    """Record an answer, so that the result includes it however the run ends."""
    criteria, meets = frame.state.proposals[frame.id].criteria, meets or {}
    for name in meets.keys() - criteria.keys():
        raise LookupError(f"there is no criterion {name!r}. {suggest(name, criteria)}")
    needs_check = bool(frame.bound_team.team.accept or criteria) or _written_by_model(frame, answer)
    if outcomes := _outcomes(answer):
        answer = result.joined([one.artifact for one in outcomes if one.artifact])
    stored = None if answer is None else frame.journal.put(storable(answer))
    for mark in frame.state.marks.by_subject.get(ANSWER, ()) if frame.id == ROOT else ():
        stored = mark.value if mark.was == stored else stored
    claims = {name: tuple(one.id for one in work) for name, work in meets.items()}
    frame.journal.record(
        AnswerProposed(frame=frame.id, answer=stored, needs_check=needs_check, meets=claims)
    )
    return stored


def _outcomes(answer: Any) -> Sequence[Outcome]:
    many = answer if isinstance(answer, list | tuple) else [answer]
    return many if all(isinstance(one, Outcome) for one in many) else ()


def _written_by_model(frame: Frame, answer: Any) -> bool:
    if outcomes := _outcomes(answer):
        return any(
            o.accepted and frame.bound_team.members[o.worker].worker.traits.is_model
            for o in outcomes
        )
    return answer is not None and frame.called_model


def refusal(feedback: str, kind: type[Stopped] = Stopped) -> Stopped:
    why = f"The root check refused the answer: {feedback}"
    return kind("root_check_failed", why, "root_check_refused")
