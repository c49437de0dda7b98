"""How a run went, task by task: why each was dispatched, what was said of it, and what it cost."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from signoff.core.accounts import RUN
from signoff.core.budget import Spend
from signoff.core.contract import Record
from signoff.core.events import ArtifactRef, Verdict
from signoff.core.result import Load
from signoff.core.state import State
from signoff.core.tasks import ROOT, Purpose, TaskState, owner


class TaskDetail(Record):
    id: str
    parent: str
    worker: str
    purpose: Purpose
    state: TaskState
    task: str
    reason: str
    stop_when: str
    items: list[str]
    inputs: list[ArtifactRef]
    verdicts: list[Verdict]
    ending: str
    """Why it is not accepted."""
    replaced_by: str | None
    spent: Spend
    """With that of the tasks below it."""
    reused_from: str | None
    """The run and the task that its work was carried over from, as in `r1:root/3`."""


class Fork(Record):
    run: str
    at: int


class Details(Record):
    tasks: list[TaskDetail]
    records: dict[str, Any]
    """What flows recorded, such as plans and rounds, by step."""
    root_checks: list[Verdict]
    by_worker: dict[str, Spend]
    by_model: dict[str, Spend]
    forked_from: Fork | None


def details(state: State, load: Load) -> Details:
    by_task: dict[str, Spend] = defaultdict(Spend)
    for step in state.steps.values():
        if task := state.tasks.get(step.started.task):
            by_task[task.id] += step.spent
            timeless = replace(step.spent, seconds=0.0)  # their own attempts span this time
            for above in list(task.lineage())[1:]:
                by_task[above.id] += timeless
    return Details(
        tasks=[
            TaskDetail(
                id=task.id,
                parent=owner(task.opened.frame),
                worker=task.opened.worker,
                purpose=task.opened.purpose,
                state=task.state,
                task=task.opened.instruction,
                reason=task.opened.reason,
                stop_when=task.opened.stop_when,
                items=task.opened.items,
                inputs=[state.artifacts[name] for name in task.opened.inputs],
                verdicts=task.verdicts,
                ending=task.reason,
                replaced_by=task.replaced_by.id if task.replaced_by else None,
                spent=by_task[task.id],
                reused_from=f"{task.reused.run}:{task.reused.task}" if task.reused else None,
            )
            for task in state.tasks.values()
        ],
        records={
            name: load(step.finished.value)
            for name, step in state.steps.items()
            if step.finished and (step.started.kind, step.started.name) == ("value", "record")
        },
        root_checks=list(state.proposals[ROOT].history.values()),
        by_worker={
            name: spent for name, spent in state.spent.items() if name != RUN and spent.dispatches
        },
        by_model=dict(state.by_model),
        forked_from=next((Fork(run=f.run, at=f.at) for f in reversed(state.forks)), None),
    )
