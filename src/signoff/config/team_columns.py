"""Which workers of a team fill in the columns that a run asks for."""

import logging

from signoff.config.fields import Columns
from signoff.config.team import Team, Worker
from signoff.core.errors import UsageError

log = logging.getLogger("signoff")


def with_columns(team: Team, columns: Columns, items: int) -> Team:
    """The team, with the columns as the result type of the workers that give an item's row."""
    if typed := _team(team, columns, is_one_item=items == 1):
        if team.traits.is_users:
            note = "The flow %s fills in the columns only for tasks that it gives no `result` type."
            log.warning(note, team.flow_name)
        return typed
    if _team(team, columns, is_one_item=True):
        raise UsageError(
            f"This team gives all {items:,} items to one task, which would fill in the columns "
            "once for them all. To run it on each item, make it the worker of a team with "
            "`topology: fanout`, as in `workers: {each: {team: FILE}}`."
        )
    raise UsageError(
        "No worker of this team can fill in the columns. They go to model workers that have no "
        "`result` and no `format: text`, and that do not review, integrate or serve as a tool. "
        "Change one of its workers, or leave out --field and --fields."
    )


def _team(team: Team, columns: Columns, *, is_one_item: bool) -> Team | None:
    traits, typed = team.traits, {}
    for name, worker in team.leads.items():
        # A supervisor gives a nested team all the items of a step, and others one at a time.
        gets_several = traits.shares_items or (traits.plans and bool(worker.team))
        if one := _worker(worker, columns, is_one_item=is_one_item or not gets_several):
            typed[name] = one
    if typed and traits.shares_items:
        last = team.judge if team.judge in typed else [*typed][-1]
        typed = {last: typed[last]}
    return team.model_copy(update={"workers": team.workers | typed}) if typed else None


def _worker(worker: Worker, columns: Columns, *, is_one_item: bool) -> Worker | None:
    if worker.result or worker.format == "text":
        return None
    if worker.team:
        inner = _team(worker.team, columns, is_one_item=is_one_item)
        return worker.model_copy(update={"team": inner}) if inner else None
    takes_them = worker.traits.is_model and is_one_item
    return worker.model_copy(update={"result": columns}) if takes_them else None
