"""Is the work complete? The rule that no branch goes missing, computed from the state alone.

A *gap* is an item or a task that is not accepted, replaced or waived, a part of an item that was
not read, or an acceptance criterion that is not met. A run with a gap cannot be signed off.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from signoff.core.audit.progress import Hold
from signoff.core.contract import Record, StopReason, UnreadPart
from signoff.core.errors import clip, listed
from signoff.core.events import AnswerProposed
from signoff.core.records import Question, Requirement, Task
from signoff.core.state import State
from signoff.core.tasks import ROOT


@dataclass(frozen=True, slots=True)
class Gap:
    name: str
    reason: str
    stop_reason: StopReason = "attempts_exhausted"


class Criterion(Record):
    """One thing that the goal demands, whatever the plan."""

    id: str
    text: str
    status: Literal["met", "open", "waived"]
    met_by: list[str]
    """The accepted tasks that meet it or, while it is open, that were to."""
    note: str | None = None
    """Why it is open, or the reason of its waiver."""


def is_signed_off(state: State) -> bool:
    """The only place that decides that a run is complete."""
    return has_passed_its_checks(state) and audit_hold(state) is None


def audit_hold(state: State) -> Hold | None:
    return state.audits.hold(state.origin.max_wrong)


def has_finished_its_work(state: State) -> bool:
    """Only an audit can still keep it from sign-off, so a resume would have nothing to do."""
    stop_reason = state.stopped.stop_reason if state.stopped else None
    return stop_reason == "satisfied" and has_passed_its_checks(state)


def has_passed_its_checks(state: State) -> bool:
    verdict = state.proposals[ROOT].verdict
    return (
        verdict is not None
        and verdict.accepted
        and not gaps(state, ROOT, state.scope)
        and not open_questions(state)
        and not unapproved_risks(state)
        and not any(state.marks.waiting())
    )


def gaps(state: State, frame: str, scope: Sequence[str]) -> list[Gap]:
    """All that keeps a frame from sign-off, but for its root check."""
    unmet = (one for one in criteria(state, frame) if one.status == "open")
    return [
        *work_gaps(state, frame, scope),
        *(Gap(one.id, f"This is not met: {clip(one.text)} {one.note}") for one in unmet),
    ]


def work_gaps(state: State, frame: str, scope: Sequence[str]) -> list[Gap]:
    """The gaps among a frame's tasks and the items of `scope`."""
    own = _own_gaps(state, frame, scope) if scope or frame in state.children else []
    if frame != ROOT:
        return own
    rejected = rejected_gaps(state, state.rejected)
    others = [gap for gap in own if gap.name not in rejected]
    return [*rejected.values(), *others, *unread_gaps(state), *inherited_gaps(state)]


def _own_gaps(state: State, frame: str, scope: Sequence[str]) -> list[Gap]:
    # Accepted work covers its items, unless another task on the same item is still outstanding.
    covered: set[str] = set()
    others = []
    for task in live(state, frame):
        if task.state == "complete" and not task.opened.team:
            covered.update(task.opened.items)
        else:
            others.append(task)
    deciding = _deciding_among(state, others)
    for item, decider in deciding.items():
        if _is_outstanding(state, decider):
            covered.discard(item)
        else:
            covered.add(item)
    found = [
        _item_gap(state, item, deciding.get(item))
        for item in scope
        if item not in covered and item not in state.waivers and not state.marks.fill(item)
    ]
    named = {gap.name for gap in found}
    return found + [
        _task_gap(state, task.id, task)
        for task in others
        if not _is_settled(state, task) and named.isdisjoint(task.opened.items)
    ]


def _is_settled(state: State, task: Task) -> bool:
    if task.state == "complete" or is_waived(state, task) or is_done_without(state, task):
        return True
    unchecked = task.opened.criteria or not state.proposals[task.frame].needs_no_check
    return not unchecked and _lacks_only_what_is_waived(state, task)


def is_done_without(state: State, task: Task) -> bool:
    """It was given up, and acceptance criteria hold the flow to whatever it was for."""
    has_criteria = task.given_up and state.proposals[task.opened.frame].criteria
    return bool(has_criteria) and not task.opened.items


def _lacks_only_what_is_waived(state: State, task: Task) -> bool:
    fell_short = task.state == "partial" and task.opened.team
    return fell_short and bool(state.waivers) and not gaps(state, task.frame, task.opened.items)


def _item_gap(state: State, item: str, task: Task | None) -> Gap:
    if task:
        return _task_gap(state, item, task)
    if item in state.started.unreadable:
        return Gap(item, state.started.unreadable[item], "error")
    return Gap(item, "No worker was given it.")


def _task_gap(state: State, name: str, task: Task) -> Gap:
    if task.stop_reason == "attempts_exhausted" and _lacks_only_what_is_waived(state, task):
        return Gap(name, "Its gaps are waived, but it never reached its own checks. Waive it too.")
    if task.state == "blocked":
        return Gap(name, "It waits for a person's answer, and a resume.", "needs_input")
    reason = (
        task.reason if task.ended or (task.awaits_redo and task.reason) else "It was not finished."
    )
    return Gap(name, reason, task.stop_reason or "attempts_exhausted")


def criteria(state: State, frame: str) -> list[Criterion]:
    claims = state.proposals[frame].criteria if frame in state.proposals else {}
    return [_criterion(state, name, claim) for name, claim in claims.items()]


def ready_criteria(state: State, frame: str) -> list[Criterion]:
    """Those that need only the root check's word, or already have it."""
    claims = state.proposals[frame].criteria
    found = (one for one in criteria(state, frame) if one.status != "waived")
    return [one for one in found if not _lacks_work(state, claims[one.id])]


def _criterion(state: State, name: str, claim: Requirement) -> Criterion:
    tasks = [state.tasks[one] for one in claim.tasks]
    met_by = [task.id for task in tasks if _stands(state, task)]
    known = partial(Criterion, id=name, text=claim.text, met_by=met_by)
    if name in state.waivers:
        return known(status="waived", note=state.waivers[name])
    if tasks and all(is_waived(state, task) for task in tasks):
        return known(status="waived", note="A person waived all of its work.")
    if why := _lacks_work(state, claim) or claim.fault:
        return known(status="open", note=why)
    if not claim.is_met:
        return known(status="open", note="No root check has confirmed its work.")
    return known(status="met")


def _lacks_work(state: State, claim: Requirement) -> str | None:
    tasks = [state.tasks[one] for one in claim.tasks]
    short = [task for task in tasks if not (_stands(state, task) or is_waived(state, task))]
    if any(_stands(state, task) for task in tasks):
        short = [task for task in short if not is_done_without(state, task)]
    elif not short:
        return "No accepted work has been put forward for it."
    if not short:
        return None
    return f"{short[0].id} is not accepted: {clip(short[0].reason or 'It was not finished.', 400)}"


def _stands(state: State, task: Task) -> bool:
    return task.accepted and not task.replaced_by and task.id not in state.rejected


def rejected_gaps(state: State, tasks: Iterable[str]) -> dict[str, Gap]:
    """By name, the gaps that opened when a changed check rejected these accepted tasks."""
    outstanding = (state.tasks[name] for name in tasks if name not in state.waivers)
    return {
        name: Gap(name, f"A changed check rejects it: {state.rejected[task.id]}")
        for task in outstanding
        if not task.replaced_by
        for name in task.opened.items or [task.id]
        if name not in state.waivers
    }


def unread_gaps(state: State) -> list[Gap]:
    """The parts of items that could not be read, unless a person has waived part or item."""
    return [
        Gap(name, f"It could not be read: {part.reason}", "error")
        for item, parts in state.started.unread.items()
        for part in parts
        if (name := part_name(item, part)) not in state.waivers and item not in state.waivers
    ]


def partly_read(state: State) -> set[str]:
    """The items that an unread part keeps open."""
    names, unread = {gap.name for gap in unread_gaps(state)}, state.started.unread.items()
    return {item for item, parts in unread if any(part_name(item, one) in names for one in parts)}


def part_name(item: str, part: UnreadPart) -> str:
    """The name under which an unread part is waived."""
    return f"{item} ({part.where})"


def inherited_gaps(state: State) -> list[Gap]:
    """What the run before a follow-up left open, unless a person has waived it."""
    return [
        Gap(name, f"Run {one.run} left it open: {one.reason}")
        for name, one in state.started.inherited.items()
        if not (one.waived or inherited_waiver(state, name))
    ]


def explain(found: Sequence[Gap]) -> str:
    names = listed(gap.name for gap in found)
    first = "" if len(found) == 1 else "The first: "
    return f"Not accepted: {names}. {first}{clip(found[0].reason, 400)}"


def live(state: State, frame: str) -> list[Task]:
    """The frame's work tasks that still count.

    A replaced task no longer does, unless it reported a risk that nobody approved.
    """
    risky = {question.asked.task for question in unapproved_risks(state)}
    return [
        task
        for task in state.children.get(frame, ())
        if task.opened.purpose == "work" and (task.replaced_by is None or task.id in risky)
    ]


def deciding_tasks(state: State, frame: str) -> dict[str, Task]:
    """For each item, the task that decides its row in the result.

    That is its first outstanding task, or else the first that was waived, or else the last.
    """
    return _deciding_among(state, live(state, frame))


def _deciding_among(state: State, tasks: Iterable[Task]) -> dict[str, Task]:
    found: dict[str, Task] = {}
    for task in tasks:
        decides_alone = not (task.opened.team or task.replaces)
        deciding = None if decides_alone else _deciding_within(state, task)
        for item in deciding or task.opened.items:
            decider = deciding[item] if deciding else task
            earlier = found.get(item)
            if (
                not earlier
                or earlier.accepted
                or _is_outstanding(state, decider) > _is_outstanding(state, earlier)
            ):
                found[item] = decider
    return found


def _deciding_within(state: State, task: Task) -> dict[str, Task]:
    """The deciding task for each item of `task`, looking into a team and at replaced tasks.

    For a team that is its own inner task, with two exceptions. The team overrules accepted work if
    it failed, or if it gave a result for its only item. It overrules other work if it is waived.
    """
    found = dict.fromkeys(task.opened.items, task)
    if task.opened.team:
        overrules = task.state == "failed" or (task.accepted and len(found) == 1)
        for item, inner in deciding_tasks(state, task.frame).items():
            if not (overrules if inner.accepted else task.id in state.waivers):
                found[item] = inner
    for old in reversed(task.replaces) if not task.accepted else ():
        for item, earlier in _deciding_within(state, old).items():
            if earlier.accepted and item in found and not found[item].accepted:
                found[item] = earlier
    return found


def _is_outstanding(state: State, task: Task) -> bool:
    return task.state != "complete" and task.id not in state.waivers


def accepted_work(state: State, frame: str) -> list[Task]:
    return [one for task in live(state, frame) for one in _kept_work(state, task)]


def _kept_work(state: State, task: Task) -> list[Task]:
    """If a task fell short, keep what its team got accepted, and the accepted work that it was
    meant to replace. The task is still a gap."""
    if task.accepted:
        return [] if task.id in state.rejected else [task]
    own = accepted_work(state, task.frame) if task.opened.team and task.state != "failed" else []
    done = {tuple(one.opened.items) for one in own}
    earlier = (one for old in task.replaces for one in _kept_work(state, old))
    return own + [one for one in earlier if tuple(one.opened.items) not in done]


def open_points(state: State, task: Task, raised: Iterable[str]) -> list[str]:
    """What a task left unresolved, less what work that still stands has settled."""
    return [text for text in raised if not _is_point_settled(state, task, text)]


def _is_point_settled(state: State, task: Task, text: str) -> bool:
    by = state.settled.get((task.id, text))
    return by is not None and _stands(state, state.tasks[by])


def is_waived(state: State, task: Task) -> bool:
    if not state.waivers:
        return False
    items = task.opened.items
    return task.id in state.waivers or (bool(items) and all(i in state.waivers for i in items))


def waiver(state: State, item: str, decider: Task | None) -> str | None:
    """The reason that a person gave for waiving this item or its deciding task, if any."""
    return state.waivers.get(item) or (state.waivers.get(decider.id) if decider else None)


def inherited_waiver(state: State, name: str) -> str | None:
    return state.waivers.get(name) or state.waivers.get(state.started.follows or "")


def open_questions(state: State) -> list[Question]:
    """Unanswered questions, except where a grant covers them or their task has ended or is
    waived."""
    if state.canceled:
        return []
    return [
        question
        for question in state.questions.values()
        if question.answer is None
        and question.asked.grant not in state.grants
        and not _is_moot(state, question.asked.task)
    ]


def open_question_ids(state: State) -> tuple[str, ...]:
    return tuple(question.asked.question for question in open_questions(state))


def _is_moot(state: State, task: str) -> bool:
    return any(one.ended or is_waived(state, one) for one in state.lineage(task))


def unapproved_risks(state: State) -> list[Question]:
    """Risks that workers reported, and that no person has approved or waived."""
    return [
        question
        for question in state.risks
        if question.answer != "approve"
        and not (question.asked.task != ROOT and is_waived(state, state.tasks[question.asked.task]))
    ]


def lacks_only_a_resume(state: State) -> bool:
    """Did it stop because of gaps that a person has since waived?"""
    return bool(state.waivers) and stopped_for_gaps(state) and not gaps(state, ROOT, state.scope)


def has_marks_to_act_on(state: State) -> bool:
    """Has a person changed a cell since it stopped, so that a resume has something to do?"""
    if state.stopped is None or state.canceled:
        return False
    if any(state.marks.waiting()) or any(task.awaits_redo for task in state.tasks.values()):
        return True
    return (
        state.is_corrected_since_stop
        and state.proposals[ROOT].verdict is None
        and (state.stopped.stop_reason == "satisfied" or not gaps(state, ROOT, state.scope))
    )


def stopped_for_gaps(state: State) -> bool:
    """Did it stop because some item or task was not accepted?"""
    if (stopped := state.stopped) is None:
        return False
    if stopped.waits_for is not None:
        return stopped.code == "not_accepted"
    # Format 1 has no code. There, such a stop comes straight after the proposal of an answer.
    last = state.last_act
    return (
        isinstance(last, AnswerProposed)
        and last.frame == ROOT
        and not stopped.interrupted
        and stopped.stop_reason not in ("budget_exhausted", "timeout", "human_takeover")
        and (len(state.waivers) > state.waivers_at_stop or bool(gaps(state, ROOT, state.scope)))
    )


def may_do_more(state: State) -> bool:
    """Could a resume still give a brief to any worker, or a prompt to a supervisor?"""
    if has_finished_its_work(state):
        return False
    if not (state.stopped and state.stopped.final):
        return True
    tasks = state.tasks.values()
    if any(not (task.ended or is_waived(state, task)) for task in tasks):
        return True
    if not state.waivers or gaps(state, ROOT, state.scope):
        return False
    # A waiver lets a flow go on to the workers that it had not reached.
    lineups, started = state.origin.lineups, {task.opened.worker for task in tasks}
    return not lineups or any(not started.issuperset(lineup) for lineup in lineups)
