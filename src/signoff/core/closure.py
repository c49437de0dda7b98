"""No branch goes missing: what a frame still owes, computed from the ledger alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from signoff.core.contract import StopReason
from signoff.core.errors import clip, listed
from signoff.core.events import AnswerProposed
from signoff.core.records import Question, Task
from signoff.core.state import State
from signoff.core.tasks import ROOT


@dataclass(frozen=True, slots=True)
class Gap:
    """An item or a task that is neither accepted, replaced nor waived."""

    name: str
    reason: str
    stop_reason: StopReason = "attempts_exhausted"


def live(state: State, frame: str) -> list[Task]:
    """The work that a frame answers for.

    A task that was replaced has passed its duty on, unless it raised a risk that nobody approved.
    """
    risky = {question.asked.task for question in unapproved_risks(state)}
    return [
        task
        for task in state.children.get(frame, ())
        if task.opened.purpose == "work" and (task.replaced_by is None or task.id in risky)
    ]


def deciding_tasks(state: State, frame: str) -> dict[str, Task]:
    """For each item, the task that decides its fate.

    That is the first one that is still owed, else the first that was waived, else the last.
    """
    return _speakers_among(state, live(state, frame))


def _speakers_among(state: State, tasks: Iterable[Task]) -> dict[str, Task]:
    found: dict[str, Task] = {}
    for task in tasks:
        speaks_alone = not (task.opened.team or task.replaces)
        spoken = None if speaks_alone else _speakers_for(state, task)
        for item in spoken or task.opened.items:
            speaker = spoken[item] if spoken else task
            earlier = found.get(item)
            if (
                not earlier
                or earlier.accepted
                or _is_owed(state, speaker) > _is_owed(state, earlier)
            ):
                found[item] = speaker
    return found


def _is_owed(state: State, task: Task) -> bool:
    return task.state != "complete" and task.id not in state.waivers


def _speakers_for(state: State, task: Task) -> dict[str, Task]:
    """A team speaks through its own tasks. It overrules their accepted work if it failed or gave
    its one item a result, and the rest if it is waived."""
    found = dict.fromkeys(task.opened.items, task)
    if task.opened.team:
        overrules = task.state == "failed" or (task.accepted and len(found) == 1)
        for item, inner in deciding_tasks(state, task.frame).items():
            if not (overrules if inner.accepted else task.id in state.waivers):
                found[item] = inner
    for old in reversed(task.replaces) if not task.accepted else ():
        for item, earlier in _speakers_for(state, old).items():
            if earlier.accepted and item in found and not found[item].accepted:
                found[item] = earlier
    return found


def accepted_work(state: State, frame: str) -> list[Task]:
    return [one for task in live(state, frame) for one in _standing(state, task)]


def _standing(state: State, task: Task) -> list[Task]:
    """Where a task fell short, what its team got done still stands, and so does the accepted work
    that it was to replace. Neither lets the run be signed off."""
    if task.accepted:
        return [] if task.id in state.rejected else [task]
    own = accepted_work(state, task.frame) if task.opened.team and task.state != "failed" else []
    done = {tuple(one.opened.items) for one in own}
    earlier = (one for old in task.replaces for one in _standing(state, old))
    return own + [one for one in earlier if tuple(one.opened.items) not in done]


def waiver(state: State, item: str, speaker: Task | None) -> str | None:
    """Why a person let the run do without this item, if one did."""
    return state.waivers.get(item) or (state.waivers.get(speaker.id) if speaker else None)


def is_waived(state: State, task: Task) -> bool:
    if not state.waivers:
        return False
    items = task.opened.items
    return task.id in state.waivers or (bool(items) and all(i in state.waivers for i in items))


def gaps(state: State, frame: str, scope: Sequence[str]) -> list[Gap]:
    own = _own_gaps(state, frame, scope) if scope or frame in state.children else []
    if frame != ROOT:
        return own
    rejected = rejected_gaps(state, state.rejected)
    others = [gap for gap in own if gap.name not in rejected]
    return [*rejected.values(), *others, *inherited_gaps(state)]


def rejected_gaps(state: State, tasks: Iterable[str]) -> dict[str, Gap]:
    """By name, what these tasks had settled until a changed check rejected them."""
    owed = (state.tasks[name] for name in tasks if name not in state.waivers)
    return {
        name: Gap(name, f"A changed check rejects it: {state.rejected[task.id]}")
        for task in owed
        if not task.replaced_by
        for name in task.opened.items or [task.id]
        if name not in state.waivers
    }


def inherited_gaps(state: State) -> list[Gap]:
    """What the run before a follow-up left open, less what a person has waived."""
    return [
        Gap(name, f"Run {one.run} left it open: {one.reason}")
        for name, one in state.started.inherited.items()
        if not (one.waived or inherited_waiver(state, name))
    ]


def inherited_waiver(state: State, name: str) -> str | None:
    return state.waivers.get(name) or state.waivers.get(state.started.follows or "")


def _own_gaps(state: State, frame: str, scope: Sequence[str]) -> list[Gap]:
    # Accepted work covers its items, but never outweighs other work on them that is still owed.
    covered: set[str] = set()
    others = []
    for task in live(state, frame):
        if task.state == "complete" and not task.opened.team:
            covered.update(task.opened.items)
        else:
            others.append(task)
    spoken = _speakers_among(state, others)
    for item, speaker in spoken.items():
        if _is_owed(state, speaker):
            covered.discard(item)
        else:
            covered.add(item)
    found = [
        _item_gap(state, item, spoken.get(item))
        for item in scope
        if item not in covered and item not in state.waivers
    ]
    named = {gap.name for gap in found}
    return found + [
        _task_gap(state, task.id, task)
        for task in others
        if not _is_settled(state, task) and named.isdisjoint(task.opened.items)
    ]


def _is_settled(state: State, task: Task) -> bool:
    if task.state == "complete" or is_waived(state, task):
        return True
    unchecked = task.opened.criteria or not state.proposals[task.frame].only_gaps
    return not unchecked and _lacks_only_what_is_waived(state, task)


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
    reason = task.reason if task.ended else "It was not finished."
    return Gap(name, reason, task.stop_reason or "attempts_exhausted")


def explain(found: Sequence[Gap]) -> str:
    names = listed(gap.name for gap in found)
    first = "" if len(found) == 1 else "The first: "
    return f"Not accepted: {names}. {first}{clip(found[0].reason, 400)}"


def lacks_only_a_resume(state: State) -> bool:
    """It stopped for its gaps, all of which a person has waived since."""
    return bool(state.waivers) and stopped_for_gaps(state) and not gaps(state, ROOT, state.scope)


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


def open_questions(state: State) -> list[Question]:
    """Those with no answer and no grant, less those whose task has ended or is waived."""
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


def is_signed_off(state: State) -> bool:
    """The one place where a run is found complete."""
    verdict = state.proposals[ROOT].verdict
    return (
        verdict is not None
        and verdict.accepted
        and not gaps(state, ROOT, state.scope)
        and not open_questions(state)
        and not unapproved_risks(state)
    )
