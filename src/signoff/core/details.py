"""How a run went, task by task: why each was dispatched, its verdicts, and what it cost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from pydantic import Field

from signoff.core.budget import NOTHING, RUN, Spend
from signoff.core.contract import Record
from signoff.core.costs import Cost, own_costs
from signoff.core.events import ArtifactRef, Verdict
from signoff.core.records import Task
from signoff.core.result import Result, table
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.tasks import ROOT, Purpose, TaskState, owner

MOST_ROWS = 200
MOST_TASKS = 50
"""How many tasks an overview shows under one parent."""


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
    """Including the tasks below it."""
    reused_from: str | None
    """The run and the task that its work was carried over from, as in `r1:root/3`."""


class Fork(Record):
    run: str
    at: int


class Answered(Record):
    """A question, and what a person said to it."""

    id: str
    task: str
    text: str
    answer: str
    reason: str
    arguments: dict[str, Any] | None
    """What the call ran with, if the person changed that."""


class Details(Record):
    tasks: list[TaskDetail]
    records: dict[str, Any]
    """What flows recorded, such as plans and rounds, by step."""
    root_checks: list[Verdict]
    by_worker: dict[str, Spend]
    """As budgets count it: a nested team's includes that of its workers."""
    by_model: dict[str, Spend]
    forked_from: Fork | None
    answers: list[Answered] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    """What people have told the run."""
    costs: list[Cost] = Field(default_factory=list)
    """Who spent what, with each call counted once."""


class Overview(Record):
    result: Result
    """Abridged."""
    details: Details
    children: dict[str, int]
    """How many tasks each parent has, shown or not."""
    tasks: int
    reused: int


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
                inputs=[*map(state.artifacts.input, task.opened.inputs)],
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
        answers=[*islice(_answers(state), most_records)],
        notes=state.notes[:most_records],
        costs=own_costs(state),
    )


def _answers(state: State) -> Iterator[Answered]:
    for name, one in state.questions.items():
        if one.answer is not None:
            yield Answered(
                id=name,
                task=one.asked.task,
                text=one.asked.text,
                answer=one.answer,
                reason=one.reason,
                arguments=one.arguments,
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


def overview(
    state: State, result: Result, values: Values, most: int | None = MOST_TASKS
) -> Overview:
    """The result and the details, cut to what a person can read. Accepted work is cut first."""
    children: dict[str, list[Task]] = defaultdict(list)
    for task in state.tasks.values():
        children[task.parent.id if task.parent else ROOT].append(task)

    def shown(parent: str) -> Iterator[Task]:
        tasks = children.get(parent, [])
        if most and len(tasks) > most:
            tasks = sorted(tasks, key=lambda task: task.accepted)[:most]
        for task in tasks:
            yield task
            yield from shown(task.id)

    return Overview(
        result=abridged(result),
        details=details(state, values, list(shown(ROOT)), most),
        children={parent: len(tasks) for parent, tasks in children.items()},
        tasks=len(state.tasks),
        reused=sum(task.reused is not None for task in state.tasks.values()),
    )


def abridged(result: Result) -> Result:
    """Keep at most MOST_ROWS of each list, but all of `coverage`. Drop an answer that is only
    the table of the items."""
    items = result.items
    if len(items) > MOST_ROWS:
        items = sorted(items, key=lambda item: item.status == "accepted")[:MOST_ROWS]
    return result.model_copy(
        update={
            "items": items,
            "answer": None if result.answer == table(result.items) else result.answer,
            "unresolved": result.unresolved[:MOST_ROWS],
            "questions": result.questions[:MOST_ROWS],
        }
    )
