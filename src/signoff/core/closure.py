"""No branch goes missing: what a frame still owes, computed from the ledger alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from signoff.core.contract import StopReason
from signoff.core.errors import clip, listed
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
    risky = {question.asked.task for question in standing_risks(state)}
    return [
        task
        for task in state.children.get(frame, ())
        if task.opened.purpose == "work" and (task.replaced_by is None or task.id in risky)
    ]


def speakers(state: State, frame: str) -> dict[str, Task]:
    """For each item, the task that decides its fate: the first unaccepted one, else the last."""
    found: dict[str, Task] = {}
    for task in live(state, frame):
        inner = speakers(state, task.frame) if _speaks_through_its_team(task) else {}
        for item in task.opened.items:
            speaker = inner.get(item, task)
            if speaker.accepted and task.state == "failed":
                speaker = task
            if item not in found or found[item].accepted:
                found[item] = speaker
    return found


def _speaks_through_its_team(task: Task) -> bool:
    return task.opened.team and not (task.accepted and len(task.opened.items) == 1)


def accepted_work(state: State, frame: str) -> Iterator[Task]:
    """All that stands accepted, with what a team got done before it fell short."""
    for task in live(state, frame):
        if task.accepted:
            yield task
        elif task.opened.team and task.state != "failed":
            yield from accepted_work(state, task.frame)


def is_waived(state: State, task: Task) -> bool:
    items = task.opened.items
    return task.id in state.waivers or (bool(items) and all(i in state.waivers for i in items))


def gaps(state: State, frame: str, scope: Sequence[str]) -> list[Gap]:
    spoken = speakers(state, frame)
    found = [
        _item_gap(state, item, spoken.get(item))
        for item in scope
        if item not in state.waivers and not (item in spoken and spoken[item].accepted)
    ]
    named = {gap.name for gap in found}
    return found + [
        _task_gap(task.id, task)
        for task in live(state, frame)
        if not _is_settled(state, task) and named.isdisjoint(task.opened.items)
    ]


def _is_settled(state: State, task: Task) -> bool:
    if task.accepted or is_waived(state, task):
        return True
    items = task.opened.items
    if task.state == "partial" and task.opened.team and any(i in state.waivers for i in items):
        return state.proposals[task.frame].only_gaps and not gaps(state, task.frame, items)
    return False


def _item_gap(state: State, item: str, task: Task | None) -> Gap:
    if task:
        return _task_gap(item, task)
    if item in state.started.unreadable:
        return Gap(item, state.started.unreadable[item], "error")
    return Gap(item, "No worker was given it.")


def _task_gap(name: str, task: Task) -> Gap:
    if task.state == "blocked":
        return Gap(name, "It waits for a person's answer.", "needs_input")
    reason = task.reason if task.ended else "It was not finished."
    return Gap(name, reason, task.stop_reason or "attempts_exhausted")


def explain(found: Sequence[Gap]) -> str:
    names = listed(gap.name for gap in found)
    return f"Not accepted: {names}. {found[0].name}: {clip(found[0].reason, 400)}"


def open_questions(state: State) -> list[Question]:
    """Those with no answer, less those whose task has ended or is waived."""
    if state.canceled:
        return []
    return [
        question
        for question in state.questions.values()
        if question.answer is None and not _is_moot(state, question.asked.task)
    ]


def _is_moot(state: State, task: str) -> bool:
    lineage = state.tasks[task].lineage() if task != ROOT else ()
    return any(one.ended or is_waived(state, one) for one in lineage)


def standing_risks(state: State) -> list[Question]:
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
        and not standing_risks(state)
    )
