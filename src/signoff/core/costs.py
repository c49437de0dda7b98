"""Who spent what. Each step is counted once, so the rows add up to the run's total.

Budgets are charged to a task's ancestors too, so their accounts overlap and cannot be summed.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

from signoff.core.budget import NOTHING, Spend
from signoff.core.contract import Record
from signoff.core.records import Step, total_spent
from signoff.core.state import State
from signoff.core.tasks import ROOT

Role = Literal["topology", "worker", "team", "root_check", "audit"]


class Cost(Record):
    name: str
    """A worker's name, or the topology's. Empty for the root check and the audit."""
    role: Role
    """A `team` is a nested one. It has its own calls, and each of its workers has a row."""
    spent: Spend
    """A worker's includes the checks of its work. `seconds` are those in which any of its attempts
    was running, and so they overlap."""

    @property
    def is_worker(self) -> bool:
        return self.role in ("worker", "team")

    @property
    def label(self) -> str:
        return " ".join(filter(None, [self.role.replace("_", " "), self.name]))


def own_costs(state: State, steps: Iterable[Step] | None = None) -> list[Cost]:
    """The costliest first. By default, of all the run's steps."""
    found: dict[tuple[str, Role], list[Step]] = defaultdict(list)
    for step in state.steps.values() if steps is None else steps:
        if step.started.kind != "value":
            found[_spender(state, step)].append(step)
    costs = [
        Cost(
            name=name, role=role, spent=replace(total_spent(own), seconds=_busy(state, name, role))
        )
        for (name, role), own in found.items()
    ]
    return sorted(costs, key=lambda one: rank(one.spent), reverse=True)


def own_costs_by_task(state: State) -> dict[str, Spend]:
    """Without the tasks below each. The time of a task that has any is theirs."""
    found = dict.fromkeys([ROOT, *state.tasks], NOTHING)
    for step in state.steps.values():
        found[step.started.task] += step.spent
    for parent in {task.parent.id for task in state.tasks.values() if task.parent}:
        found[parent] = replace(found[parent], seconds=0.0)
    return found


def rank(spent: Spend) -> tuple[float, int, float]:
    return spent.usd or 0.0, spent.tokens, spent.seconds


def _spender(state: State, step: Step) -> tuple[str, Role]:
    if task := state.tasks.get(step.started.task):
        return task.opened.worker, "team" if task.opened.team else "worker"
    if not step.started.step.startswith(f"{ROOT}/"):
        return "", "root_check"  # it runs in a frame of its own
    if step.started.step.startswith(f"{ROOT}/~audit-"):
        return "", "audit"
    return state.origin.flow, "topology"


def _busy(state: State, name: str, role: Role) -> float:
    return state.spent[name].seconds if role in ("worker", "team") else 0.0
