"""Being a worker process."""

import logging
from collections.abc import Sequence
from contextlib import closing

from signoff.core.errors import UsageError, listed, suggest
from signoff.store import Location, open_store
from signoff.teams import cluster, definition
from signoff.teams.blocking import wait
from signoff.teams.setup import TeamLike, Wishes, set_up

SLOTS = 16

log = logging.getLogger("signoff")


def work(
    team: TeamLike | None = None,
    *,
    ledger: Location,
    temporal: str,
    queues: Sequence[str] = (),
    slots: int = SLOTS,
) -> None:
    """Carry out the runs of a team that are given this ledger and Temporal, until interrupted.

    It serves the team's own queue unless others are named, with `slots` attempts at once for each.
    """
    wait(_work(Wishes(team), ledger, temporal, [*queues], slots))


async def _work(
    wishes: Wishes, ledger: Location, temporal: str, queues: list[str], slots: int
) -> None:
    cluster.check(ledger)
    from signoff.teams.cluster.link import Link
    from signoff.teams.cluster.station import Station

    if slots < 1:
        raise UsageError("--slots is 1 or more.")
    crew = set_up(wishes, items=0).crew
    definition.of(crew.team)  # so that its files are known as they were when they were loaded
    known = sorted({crew.queue, *(seat.queue for seat in crew.everyone())})
    for queue in set(queues) - set(known):
        raise UsageError(f"The team has no queue {queue!r}. {suggest(queue, known)}")
    served = set(queues or [crew.queue])
    with closing(open_store(ledger, create=True)) as opened:
        store = cluster.shared(opened)
        link = await Link.open(temporal, store.identity())
        log.info("Ready for work on the queue %s.", listed(sorted(served)))
        await Station(store, link, wishes, served).serve(slots)
