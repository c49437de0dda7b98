"""Finds, before a run, where the labels untrusted, private and acts could all meet.

This is an upper bound. A run asks for approval only where the labels really do meet.
"""

from collections.abc import Iterator
from typing import NamedTuple

from signoff.config.team import Team, Worker
from signoff.config.tools import presumed
from signoff.core.labels import UNLABELLED, Labels, carried, needs_approval


class _Exposure(NamedTuple):
    name: str
    worker: Worker
    given: Labels
    """What it may have read when it starts."""
    read: Labels
    """And when it ends."""
    writes: bool


class _Run(NamedTuple):
    """What is the same for a team and those nested in it."""

    reaches_the_web: bool
    workspace: Labels = UNLABELLED


def all_three(team: Team) -> Iterator[str]:
    """The workers and tools whose action may have to wait for a person."""
    for name, worker, given, read, _ in _exposures(team, _run_of(team), team.item_labels):
        if needs_approval(given, worker.all_labels):
            yield name
        for tool in () if worker.team else worker.tools or ():
            if needs_approval(read, tool.all_labels):
                yield f"{name}'s tool {tool.name}"


def _run_of(team: Team) -> _Run:
    """The workspace gets the labels of everything that its writers may have read."""
    run = _Run(team.reaches_the_web)
    while team.uses_workspace:
        exposures = _exposures(team, run, team.item_labels)
        left = run.workspace.union(*(one.read for one in exposures if one.writes))
        if left == run.workspace:
            break
        run = run._replace(workspace=left)
    return run


def _exposures(team: Team, run: _Run, given: Labels, prefix: str = "") -> Iterator[_Exposure]:
    given |= carried(team.input_labels or ())
    for name, worker in team.workers.items():
        before = given.union(*(_passes_on(team, one, run) for one in _upstream(team, name)))
        before |= run.workspace if _sees_workspace(team, worker) else UNLABELLED
        read = before | _reads(team, worker, run)
        yield _Exposure(prefix + name, worker, before, read, _writes(team, worker))
        if worker.team:
            yield from _exposures(worker.team, run, read, f"{prefix}{name}.")


def _sees_workspace(team: Team, worker: Worker) -> bool:
    """The worker gets the workspace's path, or a check does whose feedback the worker reads."""
    root_checks = any(not isinstance(check, str) for check in team.accept)
    return worker.gets_workspace or bool(worker.checks) or root_checks


def _writes(team: Team, worker: Worker) -> bool:
    tools = (one for kit in worker.kits for one in kit.offered if not worker.team)
    return _sees_workspace(team, worker) or any(
        one.in_workspace and one.effects != "none" for one in tools
    )


def _upstream(team: Team, name: str) -> list[Worker]:
    """Those whose results, or words drawn from them, can reach this worker."""
    leads = list(team.leads)
    if name in leads and team.traits.independent:
        return []
    sends_back = any(worker.handoffs for worker in team.workers.values())
    if name in leads and team.traits.in_stages and not sends_back:
        return [team.workers[stage] for stage in leads[: leads.index(name)]]
    return list(team.workers.values())


def _reads(team: Team, worker: Worker, run: _Run) -> Labels:
    """The labels that it can pick up itself: from tools, the workspace, and workers it calls."""
    helpers = (team.workers[name] for name in [*worker.calls, *filter(None, [worker.reviewer])])
    # A team's grants add their own labels to the tools below, which may not use all of them.
    tools = (tool.labels if worker.team else tool.all_labels for tool in worker.tools or ())
    opens_it = _sees_workspace(team, worker) or (worker.uses_workspace and not worker.team)
    return carried(worker.labels).union(
        run.workspace if opens_it else UNLABELLED,
        *map(carried, tools),
        *(presumed(tool, run.reaches_the_web) for tool in worker.tools or () if not worker.team),
        *(_passes_on(team, helper, run) for helper in helpers),
    )


def _passes_on(team: Team, worker: Worker, run: _Run) -> Labels:
    labels = _reads(team, worker, run)
    if inner := worker.team:
        below = (_passes_on(inner, one, run) for one in inner.workers.values())
        labels = labels.union(carried(inner.input_labels or ()), *below)
    return labels.difference(worker.clears)
