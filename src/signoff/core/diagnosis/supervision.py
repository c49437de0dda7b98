"""How those who lead did: answers that were refused, and a supervisor's plans and rounds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from signoff.core import events as e
from signoff.core.contract import StopReason
from signoff.core.diagnosis.findings import Kind, Sign
from signoff.core.diagnosis.trail import Trail
from signoff.core.errors import listed

REFUSED = Kind(
    "premature_termination",
    "The answer was put forward as done, and the root check refused it",
    "Say in the goal, or in the `job` of whoever writes the answer, what the check wants. For "
    "more tries, raise the team's `attempts`. If the check is wrong, change `accept` or "
    "`judge_model`.",
)
SAID_DONE = Kind(
    "premature_termination",
    "The supervisor said that the goal was met, while steps or items were open",
    "Mend what kept them open. If it still says so, give the team a stronger `model`.",
)
LOOPED = Kind(
    "step_repetition",
    "The supervisor found that the team was repeating itself",
    "Make each worker's `job` say what it can and cannot do. With a lower `stalls`, a new plan "
    "comes sooner.",
)
DERAILED = Kind(
    "task_derailment",
    "Steps were done and accepted that, the supervisor then said, brought the goal no nearer",
    "Make the goal more exact, or set `review_plan: true` to see each plan before it runs.",
)
GUESSED = Kind(
    "fail_to_ask_for_clarification",
    "The plan rested on guesses, and nobody was asked",
    "Put those facts in the goal, or set `review_plan: true` to see each plan before it runs.",
)


@dataclass
class _Spell:
    """What one frame has done since its last round."""

    said_done: int | None = None
    work: list[tuple[int, e.AttemptJudged]] = field(default_factory=list)


def signs(trail: Trail) -> Iterator[Sign]:
    yield from _refusals(trail)
    spells: dict[str, _Spell] = defaultdict(_Spell)
    for entry in trail.entries:
        match entry.event:
            case e.AnswerProposed(frame=frame):
                spells[frame].said_done = None
            case e.AttemptJudged(task=task, state=state) as judged if state != "pending":
                spells[trail.state.tasks[task].opened.frame].work.append((entry.seq, judged))
            case e.StepFinished(step=step, value=value):
                frame, _, key = step.rpartition("/")
                if key.endswith("-task-ledger"):
                    yield from _guesses(trail, frame, entry.seq, trail.values.load(value))
                elif key.endswith("-progress") and _is_round(said := trail.values.load(value)):
                    yield from _round(trail, frame, entry.seq, said, spells[frame])
                    spells[frame] = _Spell(entry.seq if said["satisfied"] else None)
    for frame, spell in spells.items():
        if spell.said_done and _ending(trail, frame) == "stalled":
            yield Sign(SAID_DONE, [spell.said_done], task=trail.task_of(frame))


def _refusals(trail: Trail) -> Iterator[Sign]:
    for seq, checked in trail.each(e.RootChecked):
        if not (checked.verdict.accepted or checked.trial):
            task = trail.task_of(checked.frame)
            last = trail.state.proposals[checked.frame].verdict is checked.verdict
            cause = last and (trail.is_owed(task) if task else trail.state.stopped is not None)
            yield Sign(REFUSED, [seq], checked.verdict.feedback, task, cause=cause)


def _is_round(value: Any) -> bool:
    """A user's flow may record anything under such a key."""
    return isinstance(value, dict) and value.keys() >= {"satisfied", "looping", "progress"}


def _round(trail: Trail, frame: str, seq: int, said: Any, before: _Spell) -> Iterator[Sign]:
    task = trail.task_of(frame)
    if before.said_done:
        yield Sign(SAID_DONE, [before.said_done], task=task)
    if said["satisfied"]:
        return
    if said["looping"]:
        yield Sign(LOOPED, [seq], task=task)
    elif not said["progress"] and before.work and all(j.verdict.accepted for _, j in before.work):
        done, judged = before.work[0]
        yield Sign(DERAILED, [done, seq], trail.state.tasks[judged.task].opened.instruction, task)


def _guesses(trail: Trail, frame: str, seq: int, plan: Any) -> Iterator[Sign]:
    """Every plan is asked for its guesses, so they count only against one that came to nothing."""
    if trail.state.questions or _ending(trail, frame) not in ("stalled", "root_check_failed"):
        return
    match plan:
        case {"facts": {"guessed": [str(), *_] as guessed}}:
            yield Sign(GUESSED, [seq], listed(map(str, guessed)), trail.task_of(frame))


def _ending(trail: Trail, frame: str) -> StopReason | None:
    ended = trail.task_of(frame) or trail.state.stopped
    return ended.stop_reason if ended else None
