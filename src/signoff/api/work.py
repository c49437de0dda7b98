"""Being a worker process."""

import logging
from collections.abc import Sequence
from contextlib import closing
from typing import NotRequired, TypedDict, Unpack

from signoff import cluster
from signoff.api import fingerprints
from signoff.api.blocking import wait
from signoff.api.prepare import RunOptions, TeamLike, set_up
from signoff.core.errors import UsageError, listed, suggest
from signoff.store import Location, open_store

SLOTS = 16

log = logging.getLogger("signoff")


class WorkOptions(TypedDict):
    ledger: Location
    temporal: str
    queues: NotRequired[Sequence[str]]
    """By default, the team's own."""
    slots: NotRequired[int]
    """Attempts at once, for each queue."""


def work(team: TeamLike | None = None, **options: Unpack[WorkOptions]) -> None:
    """Carry out a team's runs that are given this ledger and Temporal, until interrupted."""
    wait(awork(team, **options))


async def awork(
    team: TeamLike | None,
    *,
    ledger: Location,
    temporal: str,
    queues: Sequence[str] = (),
    slots: int = SLOTS,
) -> None:
    cluster.check(ledger)
    from signoff.api.worker_process import WorkerProcess
    from signoff.cluster.temporal import Link

    if slots < 1:
        raise UsageError("--slots is 1 or more.")
    bound_team = set_up(options := RunOptions(team=team), items=0).bound_team
    fingerprints.for_cluster(bound_team.team)  # remembers its files as they were loaded
    known = sorted({bound_team.queue, *(bound.queue for bound in bound_team.everyone())})
    for queue in set(queues) - set(known):
        raise UsageError(f"The team has no queue {queue!r}. {suggest(queue, known)}")
    served = set(queues or [bound_team.queue])
    with closing(open_store(ledger, create=True)) as opened:
        store = cluster.shared(opened)
        link = await Link.open(temporal, store.identity())
        log.info("Ready for work on the queue %s.", listed(sorted(served)))
        await WorkerProcess(store, link, options, served).serve(slots)
