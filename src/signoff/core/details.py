"""How a run went, task by task: why each was dispatched, what was said of it, and what it cost."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from signoff.core.accounts import RUN
from signoff.core.budget import NOTHING, Spend
from signoff.core.contract import Record
from signoff.core.events import ArtifactRef, Verdict
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.tasks import ROOT, Purpose, TaskState, owner
from signoff.core.values import Values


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


def details(
    state: State,
    values: Values,
    only: Sequence[Task] | None = None,
    most_records: int | None = None,
) -> Details:
    tasks = state.tasks.values() if only is None else only
    by_task = _costs(state, tasks)
    records = (
        (step.started.step, step.finished.value)
        for step in state.value_steps.get("record", ())
        if step.finished
    )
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
            for task in tasks
        ],
        records={name: values.load(value) for name, value in islice(records, most_records)},
        root_checks=list(state.proposals[ROOT].history.values()),
        by_worker={
            name: spent for name, spent in state.spent.items() if name != RUN and spent.dispatches
        },
        by_model=dict(state.by_model),
        forked_from=next((Fork(run=f.run, at=f.at) for f in reversed(state.forks)), None),
    )


def _costs(state: State, tasks: Iterable[Task]) -> dict[str, Spend]:
    costs = {task.id: NOTHING for task in tasks}
    for step in state.steps.values():
        if (task := step.started.task) in costs:
            costs[task] += step.spent
        while (task := owner(task)) != ROOT:
            if task in costs:  # its own attempts span this time
                costs[task] += replace(step.spent, seconds=0.0)
    return costs
