"""As much of a run as a person reads at once. What fell short is the last to be left out."""

from collections import defaultdict
from collections.abc import Iterator

from signoff.core.contract import Record
from signoff.core.details import Details, details
from signoff.core.records import Task
from signoff.core.result import Result, table
from signoff.core.state import State
from signoff.core.tasks import ROOT
from signoff.core.values import Values

MOST_ROWS = 200
MOST_TASKS = 50
"""Under any one parent."""


class Overview(Record):
    result: Result
    """Abridged."""
    details: Details
    children: dict[str, int]
    """How many tasks each parent has, shown or not."""
    tasks: int
    reused: int


def overview(
    state: State, result: Result, values: Values, most: int | None = MOST_TASKS
) -> Overview:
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
    """Its coverage stays whole. An answer that is only the table of its items goes."""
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
