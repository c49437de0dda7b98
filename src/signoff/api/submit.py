"""Handing a run to worker processes, and following it. It goes on if this process ends."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from signoff.api import workspace
from signoff.cluster import packing
from signoff.cluster.temporal import Link
from signoff.config.team import Team
from signoff.core import result
from signoff.core.events import Entry
from signoff.core.result import Result
from signoff.runtime import concurrency
from signoff.store.base import SharedStore
from signoff.store.journal import POLL_SECONDS, Journal
from signoff.store.runs import result_of

PATIENCE = 3
"""Seconds for which a run may wait for a process before that is said."""

log = logging.getLogger("signoff")


@dataclass(frozen=True, slots=True)
class Submitter:
    store: SharedStore
    link: Link
    team: Team

    @classmethod
    async def open(cls, address: str, store: SharedStore, team: Team) -> Self:
        return cls(store, await Link.open(address, store.identity()), team)

    async def hand_over(
        self, journal: Journal, release: Callable[[], None], announce: Callable[[Entry], None]
    ) -> Result:
        """The journal has nothing more to write, so it only brings in what others do."""
        folder = self.store.workspace(journal.run)
        if self.team.uses_workspace and not journal.state.packed:  # only we have the user's files
            workspace.prepare(folder, journal, self.team)
            await packing.pack(journal, folder)
        jobs = [
            asyncio.ensure_future(journal.write_forever(announce)),
            asyncio.ensure_future(self._keep_going(journal, release)),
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

    async def _keep_going(self, journal: Journal, release: Callable[[], None]) -> None:
        """The activity that it finds may be the end of the run's last drive."""
        await journal.flush()
        release()
        while not journal.state.stopped:
            await self.link.coordinate(journal.run, journal.state)
            await journal.flush()

    async def _watch(self, journal: Journal) -> None:
        """Until the run has stopped, as by a cancel that came before any process had taken it."""
        state, waiting, since = journal.state, None, 0.0
        while not state.stopped or await asyncio.to_thread(self.store.is_driven, journal.run):
            await asyncio.sleep(POLL_SECONDS)
            if state.coordinator and not await asyncio.to_thread(self.store.is_driven, journal.run):
                now = None if state.stopped else result.no_worker([str(state.origin.queue)])
            else:
                now = result.holdup(state)
            if now != waiting:
                waiting, since = now, time.monotonic()
            elif waiting and time.monotonic() - since > PATIENCE:
                log.warning("%s", waiting)
                since = float("inf")
