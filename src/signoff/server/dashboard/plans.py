"""A supervisor's plans: each revision, with its rounds and the progress of its steps."""

import re
from collections import defaultdict
from contextlib import suppress
from urllib.parse import unquote

from pydantic import Field, ValidationError

from signoff.core import closure
from signoff.core.records import Task
from signoff.core.tasks import TaskState, owner
from signoff.server.dashboard.schemas import Page, PageAsOf, Schema, page
from signoff.server.run_cache import Fold
from signoff.topologies.supervisor.forms import Facts, Plan, Round, Step

# A supervisor's keys start with a serial number. In a task's key, the step's id follows.
_KEY = re.compile(r"(\d+)-(.+)", re.DOTALL)


class Progress(Schema):
    """The progress of one step's tasks, without those that were replaced."""

    tasks: int
    accepted: int
    task: str
    """The first that the run still needs, or else the first that is not accepted, or the first."""
    state: TaskState
    """The state of that task."""
    waived: bool


class Revision(Schema):
    task: str
    """`root`, or the task of the nested team whose plan it is."""
    number: int
    facts: Facts
    steps: list[Step]
    rounds: list[Round]
    progress: dict[str, Progress] = Field(default_factory=dict)
    """By the ids of the steps that have started. Only a plan's latest revision has it."""


def plans(fold: Fold, query: PageAsOf) -> Page[Revision]:
    return page(fold.once(_revisions), query, list)


def _revisions(fold: Fold) -> list[Revision]:
    found: list[Revision] = []
    latest: dict[str, Revision] = {}
    made_at: dict[str, str] = {}
    for name, step in fold.state.steps.items():
        if not (step.finished and (step.started.kind, step.started.name) == ("value", "record")):
            continue
        frame, _, key = name.rpartition("/")
        with suppress(ValidationError):  # a user's flow may record anything under any key
            if key.endswith("-task-ledger"):
                plan = Plan.model_validate(fold.load(step.finished.value))
                number = latest[frame].number + 1 if frame in latest else 1
                latest[frame] = Revision(task=owner(frame), number=number, rounds=[], **dict(plan))
                made_at[frame] = key
                found.append(latest[frame])
            elif key.endswith("-progress") and frame in latest:
                latest[frame].rounds.append(Round.model_validate(fold.load(step.finished.value)))
    for frame, revision in latest.items():
        if made := _KEY.fullmatch(made_at[frame]):
            for name, own in _tasks_by_step(fold, frame, revision, int(made[1])).items():
                revision.progress[name] = _progress(fold, own)
    return found


def _tasks_by_step(fold: Fold, frame: str, plan: Revision, made: int) -> dict[str, list[Task]]:
    """A task from before this revision counts only if its step was kept as it was."""
    steps = {step.id: step for step in plan.steps}
    found: dict[str, list[Task]] = defaultdict(list)
    for task in fold.state.children.get(frame, ()):
        if task.replaced_by or not (key := _KEY.fullmatch(unquote(task.id.rpartition("/")[2]))):
            continue
        step = steps.get(key[2]) or steps.get(key[2].rpartition(".")[0])
        asked = task.opened.worker.rpartition(".")[2], task.opened.instruction
        if step and (int(key[1]) > made or asked == (step.worker, step.task)):
            found[step.id].append(task)
    return found


def _progress(fold: Fold, own: list[Task]) -> Progress:
    first = min(own, key=lambda task: (task.accepted, closure.is_waived(fold.state, task)))
    return Progress(
        tasks=len(own),
        accepted=sum(task.accepted for task in own),
        task=first.id,
        state=first.state,
        waived=closure.is_waived(fold.state, first),
    )
