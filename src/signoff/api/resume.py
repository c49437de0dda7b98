"""Resumes a run: takes its lease, checks that the team still fits, and hands it to the driver."""

import logging
from contextlib import AsyncExitStack
from functools import cache
from typing import Literal

from signoff import cluster
from signoff.api import fingerprints, scope
from signoff.api.driver import Watch, announcer, open_driver
from signoff.api.prepare import RunOptions, Setup, resolve_setup
from signoff.core import closure, events
from signoff.core.errors import LedgerError, UsageError, listed
from signoff.core.result import Result
from signoff.core.state import State
from signoff.forks import branches
from signoff.store import DEFAULT_LEDGER, open_store, secrets
from signoff.store.journal import BlobCache, Journal
from signoff.store.runs import read_whole, result_of
from signoff.store.secrets import Secrets

log = logging.getLogger("signoff")


async def resume_run(
    run: str, options: RunOptions, watch: Watch | None = None, *, as_trial: bool = False
) -> Result:
    async with AsyncExitStack() as held:
        store = open_store(options.get("ledger", DEFAULT_LEDGER))
        held.callback(store.close)
        state = read_whole(store, run, contents := BlobCache(store))
        if (lease := store.claim(run)) is None:
            raise LedgerError(
                f"Run {run} is running in another process. "
                f"Follow it with `signoff show {store.argument(run)}`."
            )
        held.callback(release := cache(lease.release))
        journal = Journal(store, run, lease.epoch, state, contents)
        if closure.has_finished_its_work(state) or (state.canceled and state.stopped):
            return result_of(store, run, state, contents)
        if state.eval and not as_trial:
            raise UsageError(
                f"Run {run} is a trial of eval {state.eval}, which has its budget and its "
                f"environment. Run the eval again with --id {state.eval}, or fork the run."
            )
        setup = resolve_setup(
            options,
            items=len(state.scope),
            before=state.origin,
            in_format_1=state.started.format == 1,
        )
        _check_fits(state, setup)
        others = branches.before_resume(store, run, setup.bound_team.team)
        journal.secrets = Secrets.of_environment()  # the team may name more key variables
        resumed = _resumed_event(journal, setup)
        if setup.origin.temporal:
            cluster.check(options.get("ledger", DEFAULT_LEDGER))
        drive = await open_driver(setup, store, held)
        for event in branches.new_steps(store, others, state):
            journal.record(event)
        journal.record(resumed)
        if watch:
            watch(state, setup.bound_team.team)
        return await drive(journal, release, announcer(options, lease))


def _check_fits(state: State, setup: Setup) -> None:
    if lack := secrets.lacking(events.dump(state.started)):
        raise UsageError(lack)
    if change := _change(state, setup):
        raise UsageError(
            f"The team no longer fits this run: {change}. "
            "Undo the change and resume, or start a new run."
        )


def _change(state: State, setup: Setup) -> str | None:
    """Checked up front, since a replay might do new work before it reaches the mismatch."""
    if (was := state.origin.flow) != (now := setup.origin.flow):
        return f"its topology was {was}, and is {now}"
    used = {task.opened.worker for task in state.tasks.values()}
    if gone := sorted(used - {member.account for member in setup.bound_team.everyone()}):
        return f"it lacks the worker {listed(gone)}"
    for lineup in state.origin.lineups:
        last = max((place for place, name in enumerate(lineup, 1) if name in used), default=0)
        if last and all(other[:last] != lineup[:last] for other in setup.origin.lineups):
            return f"its workers no longer begin with {listed(lineup[:last])}, in that order"
    return None


def _resumed_event(journal: Journal, setup: Setup) -> events.RunResumed:
    return events.RunResumed(
        budget=setup.budget,
        origin=setup.origin,
        workers=fingerprints.for_reuse(setup.bound_team),
        checks=fingerprints.of_checks(setup.bound_team),
        stale=_stale_files(journal),
    )


def _stale_files(journal: Journal) -> dict[str, Literal["changed", "gone"]]:
    stale = scope.changed(journal.state, journal)
    for how in dict.fromkeys(stale.values()):
        names = listed(name for name in stale if stale[name] == how)
        log.warning(
            "%s since run %s began, which still uses the original text: %s",
            how.title(),
            journal.run,
            names,
        )
    return stale
