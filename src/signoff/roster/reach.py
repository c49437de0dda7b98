"""Where a team can come to hold all three labels, worked out before it runs.

This is an upper bound. A run asks for approval only where the labels really meet.
"""

from collections.abc import Iterator

from signoff.core import permits
from signoff.core.permits import UNLABELLED, Labels
from signoff.roster.team import Team, Worker


def all_three(team: Team, given: Labels = UNLABELLED, prefix: str = "") -> Iterator[str]:
    """The workers and tools whose action may have to wait for a person."""
    given |= permits.carried(team.input_labels)
    for name, worker in team.workers.items():
        read = given.union(*(_passes_on(team, other) for other in _upstream(team, name)))
        if permits.needs_approval(read, worker.all_labels):
            yield prefix + name
        read |= _reads(team, worker)
        if worker.team:
            yield from all_three(worker.team, read, f"{prefix}{name}.")
        for tool in () if worker.team else worker.tools or ():
            if permits.needs_approval(read, tool.all_labels):
                yield f"{prefix}{name}'s tool {tool.name}"


def _upstream(team: Team, name: str) -> list[Worker]:
    """Those whose results, or words drawn from them, can reach this worker."""
    leads = list(team.leads)
    if name in leads and team.topology in ("fanout", "auction"):
        return []
    sends_back = any(worker.handoffs for worker in team.workers.values())
    if name in leads and team.topology == "pipeline" and not sends_back:
        return [team.workers[stage] for stage in leads[: leads.index(name)]]
    return list(team.workers.values())


def _reads(team: Team, worker: Worker) -> Labels:
    """What it can come by itself: through its tools, and the workers that it calls."""
    helpers = (team.workers[name] for name in [*worker.calls, *filter(None, [worker.reviewer])])
    tools = (tool.all_labels for tool in worker.tools or () if not worker.team)
    return permits.carried(worker.labels).union(
        *map(permits.carried, tools), *(_passes_on(team, helper) for helper in helpers)
    )


def _passes_on(team: Team, worker: Worker) -> Labels:
    labels = _reads(team, worker)
    if inner := worker.team:
        below = (_passes_on(inner, one) for one in inner.workers.values())
        labels = labels.union(permits.carried(inner.input_labels), *below)
    return labels.difference(worker.clears)
