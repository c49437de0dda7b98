"""Becoming a run's coordinator. What is raised here makes Temporal offer the run again."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack

from temporalio import activity

from signoff.cluster.temporal import Courier, Link
from signoff.core.errors import SignoffError, describe
from signoff.core.events import Entry, RunResumed, RunStopped, RunTaken
from signoff.core.state import fold
from signoff.runtime import user_code
from signoff.store.base import SharedStore
from signoff.store.journal import Journal, row
from signoff.store.secrets import strike
from signoff.teams.cluster.visits import SetupFor
from signoff.teams.driver import Driver

MOST_OFFERS = 4
"""That may come to nothing before the run is stopped. The next process may have the right team."""

log = logging.getLogger("signoff")


async def take_up(store: SharedStore, link: Link, setup_for: SetupFor, run: str) -> None:
    if run not in await asyncio.to_thread(store.runs):
        return
    known: list[Entry] = []
    async with AsyncExitStack() as held:
        try:
            known = await asyncio.to_thread(store.read, run)
            state = await asyncio.to_thread(fold, known)
            if state.stopped or link.name(run, state) != activity.info().activity_id:
                return
            driver = await Driver.open(setup_for(state), store, held)
        except Exception as error:
            if activity.info().attempt - _takings(known) < MOST_OFFERS:
                raise
            await asyncio.to_thread(_stop_unless_changed, store, run, len(known), error)
            return
        lease = store.seize(run)
        held.callback(lease.release)
        origin = state.origin
        journal = await asyncio.to_thread(Journal, store, run, lease.epoch, state)
        if journal.state.origin != origin:
            raise SignoffError("It was resumed as this process was taking it up.")
        del known
        if journal.state.stopped:
            return
        try:
            await _lead(driver, journal, link)
        except Exception as error:
            if journal.state.stopped:  # either the ledger says why, or it could not be written
                raise
            await asyncio.to_thread(_stop, store, run, lease.epoch, error)


async def _lead(driver: Driver, journal: Journal, link: Link) -> None:
    log.info("Coordinating run %s.", journal.run)
    journal.record(RunTaken(by=user_code.this_process()))
    result = await driver.drive(journal, lambda _: None, Courier(link, journal))
    log.info("Run %s is %s.", journal.run, result.status)


def _takings(entries: Sequence[Entry]) -> int:
    """Temporal's count of offers includes those that a process took, and later lost."""
    count = 0
    for entry in entries:
        count = 0 if type(entry.event) is RunResumed else count + (type(entry.event) is RunTaken)
    return count


def _stop_unless_changed(store: SharedStore, run: str, seen: int, error: Exception) -> None:
    lease = store.seize(run)
    try:
        news = store.read(run, after=seen) if seen else []
        if any(isinstance(entry.event, RunResumed | RunStopped) for entry in news):
            raise error
        _stop(store, run, lease.epoch, error)
    finally:
        lease.release()


def _stop(store: SharedStore, run: str, epoch: int, error: Exception) -> None:
    """Or the run would be offered for ever, with nothing in the ledger to say why."""
    stopped = RunStopped(stop_reason="error", reason=describe(error), waits_for=())
    store.append(run, [row(stopped)], {}, epoch)
    log.warning("Run %s has stopped: %s", run, strike(stopped.reason))
