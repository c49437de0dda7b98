"""Where a team can come to hold all three labels, worked out before it runs.

This is an upper bound. A run asks for approval only where the labels really meet.
"""

from collections.abc import Iterator
from typing import NamedTuple

from signoff.core import permits
from signoff.core.permits import UNLABELLED, Labels
from signoff.roster.command import Command
from signoff.roster.team import Team, Worker


class _Seat(NamedTuple):
    name: str
    worker: Worker
    given: Labels
    """What it may have read when it starts."""
    read: Labels
    """And when it ends."""


def all_three(team: Team) -> Iterator[str]:
    """The workers and tools whose action may have to wait for a person."""
    for name, worker, given, read in _seats(team, _in_the_workspace(team), team.item_labels):
        if permits.needs_approval(given, worker.all_labels):
            yield name
        for tool in () if worker.team else worker.tools or ():
            if permits.needs_approval(read, tool.all_labels):
                yield f"{name}'s tool {tool.name}"


def _in_the_workspace(team: Team) -> Labels:
    """Whoever may write there leaves all that it has read, which may have come from there."""
    shared = UNLABELLED
    while True:
        seats = _seats(team, shared, team.item_labels)
        left = shared.union(*(seat.read for seat in seats if _writes(seat.worker)))
        if left == shared:
            return shared
        shared = left


def _seats(team: Team, shared: Labels, given: Labels, prefix: str = "") -> Iterator[_Seat]:
    given |= permits.carried(team.input_labels or ())
    for name, worker in team.workers.items():
        before = given.union(*(_passes_on(team, one, shared) for one in _upstream(team, name)))
        before |= shared if worker.workspace else UNLABELLED
        read = before | _reads(team, worker, shared)
        yield _Seat(prefix + name, worker, before, read)
        if worker.team:
            yield from _seats(worker.team, shared, read, f"{prefix}{name}.")


def _writes(worker: Worker) -> bool:
    tools = (one for kit in worker.kits for one in kit.offered if not worker.team)
    return (
        worker.workspace
        or any(one.in_workspace and one.effects != "none" for one in tools)
        or any(isinstance(check, Command) and check.workspace for check in worker.checks)
    )


def _upstream(team: Team, name: str) -> list[Worker]:
    """Those whose results, or words drawn from them, can reach this worker."""
    leads = list(team.leads)
    if name in leads and team.topology in ("fanout", "auction"):
        return []
    sends_back = any(worker.handoffs for worker in team.workers.values())
    if name in leads and team.topology == "pipeline" and not sends_back:
        return [team.workers[stage] for stage in leads[: leads.index(name)]]
    return list(team.workers.values())


def _reads(team: Team, worker: Worker, shared: Labels) -> Labels:
    """What it can come by itself: through its tools, the workspace, and the workers it calls."""
    helpers = (team.workers[name] for name in [*worker.calls, *filter(None, [worker.reviewer])])
    # A team's grants add their own labels to the tools below, which may not use all of them.
    tools = (tool.labels if worker.team else tool.all_labels for tool in worker.tools or ())
    return permits.carried(worker.labels).union(
        shared if worker.uses_workspace and not worker.team else UNLABELLED,
        *map(permits.carried, tools),
        *(_passes_on(team, helper, shared) for helper in helpers),
    )


def _passes_on(team: Team, worker: Worker, shared: Labels) -> Labels:
    labels = _reads(team, worker, shared)
    if inner := worker.team:
        below = (_passes_on(inner, one, shared) for one in inner.workers.values())
        labels = labels.union(permits.carried(inner.input_labels or ()), *below)
    return labels.difference(worker.clears)
