"""Checks the model's plans and rounds. A ValueError goes back to it, naming the valid choices."""

from collections import Counter
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter

from signoff.core.errors import listed, suggest
from signoff.topologies.prompts import match_worker
from signoff.topologies.supervisor.forms import ALL_ITEMS, GivenUp, Plan, Step
from signoff.topologies.supervisor.plan import PlanState, criterion_names
from signoff.topologies.supervisor.steps import Steps, StepState


def check_plan(state: PlanState, plan: Plan) -> None:
    if plan.ask or (plan.stop and not plan.steps):
        return
    if not plan.steps:
        raise ValueError('"steps" is empty')
    if state.entries and plan.acceptance:  # they could be drawn to leave out what has failed
        plan.acceptance = []
    if not all(map(str.strip, plan.acceptance or ())):
        raise ValueError("an acceptance criterion is empty")
    _check(
        state,
        plan.steps,
        state.kept_steps(),
        state.criteria or criterion_names(plan.acceptance or ()),
    )
    named = {item for step in plan.steps for item in step.items}
    if ALL_ITEMS not in named and (left := set(state.uncovered()) - named):
        raise ValueError(f'no step reads {listed(sorted(left))}. Add them, or "{ALL_ITEMS}"')


def check_round(state: PlanState, steps: Sequence[Step], given_up: Sequence[GivenUp]) -> None:
    _check(state, steps, state.entries, state.criteria)
    _check_known([one.step for one in given_up], "step", state.entries)
    if running := [one.step for one in given_up if state.entries[one.step].running]:
        raise ValueError(f"{listed(running)} is still running, and cannot be given up yet")


def _check(state: PlanState, steps: Sequence[Step], kept: Steps, criteria: Collection[str]) -> None:
    """It also fills in the steps' defaults, in place."""
    ids = Counter(step.id for step in steps)
    if twice := [name for name, count in ids.items() if count > 1]:
        raise ValueError(f"two steps have the id {twice[0]!r}")
    for step in steps:
        if step.id in kept:
            _inherit(step, kept[step.id].step)
    known_items = {*state.items, ALL_ITEMS}
    for step in steps:
        step.worker = match_worker(step.worker, state.workers)
        _check_known(step.needs, "step", kept, ids)
        _check_known(step.items, "item", known_items)
        if criteria and not state.goal_is_the_criterion:
            _check_known(step.meets, "acceptance criterion", criteria)
            _check_waivers(state, step, kept.get(step.id))
        if not step.task.strip():
            raise ValueError(f"{step.id} has no task")
    _check_no_cycle(steps, kept)


def _check_no_cycle(steps: Sequence[Step], kept: Steps) -> None:
    """The kept steps have none, so it could only run through these and what is built on them."""
    needs = {step.id: step.needs for step in steps}
    unvisited = [*needs]
    while unvisited:
        later = (entry.step for entry in kept.needing(unvisited.pop()))
        found = {step.id: step.needs for step in later if step.id not in needs}
        needs |= found
        unvisited += found
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        raise ValueError(f"these steps need each other: {' → '.join(error.args[1])}") from None


def _check_waivers(state: PlanState, step: Step, entry: StepState | None) -> None:
    """A criterion whose work is all waived is waived too, which the user may not have meant."""
    added = set(step.meets).difference(entry.step.meets if entry else ())
    if added and state.has_only_waived_work(step, entry):
        raise ValueError(f"{step.id} is waived, so it cannot meet {listed(sorted(added))}")


def _inherit(step: Step, earlier: Step) -> None:
    """A step that is named again keeps what the model does not restate."""
    step.task, step.meets = step.task or earlier.task, step.meets or earlier.meets
    step.criteria = step.criteria or earlier.criteria
    if not step.items:
        step.together = earlier.together
    if "needs" not in step.model_fields_set:
        step.needs = earlier.needs


def _check_known(names: Sequence[str], what: str, *known: Collection[str]) -> None:
    for name in names:
        if not any(name in some for some in known):
            choices = sorted(set().union(*known))
            raise ValueError(f"there is no {what} {name!r}. {suggest(name, choices)}")
