"""Submits a run to the cluster and follows it. The run continues if this process ends."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from signoff.api import workspace
from signoff.cluster import packing
from signoff.cluster.temporal import Temporal
from signoff.config.team import Team
from signoff.core import result
from signoff.core.events import Entry
from signoff.core.result import Result
from signoff.runtime import concurrency
from signoff.store.base import SharedStore
from signoff.store.journal import POLL_SECONDS, Journal
from signoff.store.runs import result_of

WARN_AFTER_SECONDS = 3
"""How long a run may wait for a worker process before we warn the user."""

log = logging.getLogger("signoff")


@dataclass(frozen=True, slots=True)
class Submitter:
    store: SharedStore
    temporal: Temporal
    team: Team

    @classmethod
    async def open(cls, address: str, store: SharedStore, team: Team) -> Self:
        return cls(store, await Temporal.open(address, store.identity()), team)

    async def submit(
        self, journal: Journal, release: Callable[[], None], announce: Callable[[Entry], None]
    ) -> Result:
        """Release the lease, then read what other processes write until the run stops."""
        folder = self.store.workspace(journal.run)
        if self.team.uses_workspace and not journal.state.packed:  # only we have the user's files
            workspace.prepare(folder, journal, self.team)
            await packing.pack(journal, folder)
        jobs = [
            asyncio.ensure_future(journal.write_forever(announce)),
            asyncio.ensure_future(self._keep_coordinated(journal, release)),
            asyncio.ensure_future(self._watch(journal)),
        ]
        try:
            done, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await concurrency.stop(jobs)
        done.pop().result()
        if journal.state.packed:
            packing.unpack(journal, folder)
        return result_of(self.store, journal.run, journal.state)

    async def _keep_coordinated(self, journal: Journal, release: Callable[[], None]) -> None:
        """This loops because the activity that it joins may be an old one that is just ending."""
        await journal.flush()
        release()
        while not journal.state.stopped:
            await self.temporal.coordinate(journal.run, journal.state)
            await journal.flush()

    async def _watch(self, journal: Journal) -> None:
        """Warn of long waits until the run stops, which a cancel can do with no coordinator."""
        state, waiting, since = journal.state, None, 0.0
        while not state.stopped or await asyncio.to_thread(self.store.is_driven, journal.run):
            await asyncio.sleep(POLL_SECONDS)
            if state.coordinator and not await asyncio.to_thread(self.store.is_driven, journal.run):
                now = None if state.stopped else result.no_worker([str(state.origin.queue)])
            else:
                now = result.holdup(state)
            if now != waiting:
                waiting, since = now, time.monotonic()
            elif waiting and time.monotonic() - since > WARN_AFTER_SECONDS:
                log.warning("%s", waiting)
                since = float("inf")
