"""Starting and resuming a run."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from functools import cache, partial
from typing import Any, Unpack, cast

from signoff import cluster
from signoff.api.blocking import wait
from signoff.api.driver import Driver, check_settings
from signoff.api.prepare import ResumeOptions, RunOptions, Setup, set_up
from signoff.api.resume import check_fit, resumption
from signoff.api.scope import Place
from signoff.api.start import PreparedRun
from signoff.core import result
from signoff.core.contract import Item
from signoff.core.errors import LedgerError, UsageError, suggest
from signoff.core.events import Entry
from signoff.core.result import Result
from signoff.forks import branches
from signoff.store import DEFAULT_LEDGER, open_store
from signoff.store.base import Lease, Store
from signoff.store.journal import BlobCache, Journal, row
from signoff.store.runs import read_whole, result_of, state_of
from signoff.store.secrets import Secrets

Drive = Callable[[Journal, Callable[[], None], Callable[[Entry], None]], Awaitable[Result]]


def run(
    goal: str, items: Iterable[Place | Item] | Place = (), **options: Unpack[RunOptions]
) -> Result:
    """Run a team on a goal, over files, folders, globs or Items. Safe inside an event loop."""
    return wait(arun(goal, items, **options))


def resume(run: str, **options: Unpack[ResumeOptions]) -> Result:
    """Go on with a run. No recorded step runs again."""
    return wait(aresume(run, **options))


async def arun(
    goal: str, items: Iterable[Place | Item] | Place = (), **options: Unpack[RunOptions]
) -> Result:
    _check_options(options, RunOptions)
    return await begin(PreparedRun.of(goal, items, options))


async def begin(prepared: PreparedRun) -> Result:
    async with AsyncExitStack() as held:
        if prepared.setup.origin.temporal:
            cluster.check(prepared.ledger)
        store = open_store(prepared.ledger, create=not prepared.builds_on_earlier)
        held.callback(store.close)
        started, contents = prepared.first_event(store)
        drive = await _way_to_drive(prepared.setup, store, held)
        others = branches.to_heed_at_start(store, started, prepared.setup.bound_team.team)
        lease = store.start(prepared.options.get("id"), row(started), contents)
        held.callback(release := cache(lease.release))
        prepared.scope.found.clear()  # the ledger has them now, and they may be large
        journal = Journal(store, lease.run, lease.epoch, state_of(store, lease.run))
        journal.contents.hold(contents.items())
        del contents
        announce = _announcer(prepared.options, lease)
        announce(Entry(1, journal.state.started_at, journal.state.started))
        for news in branches.news(store, others, journal.state):
            journal.record(news)
        return await drive(journal, release, announce)


async def aresume(run: str, **options: Unpack[ResumeOptions]) -> Result:
    _check_options(options, ResumeOptions)
    return await take_up(run, cast(RunOptions, options))


async def take_up(run: str, options: RunOptions, *, as_trial: bool = False) -> Result:
    async with AsyncExitStack() as held:
        store = open_store(options.get("ledger", DEFAULT_LEDGER))
        held.callback(store.close)
        state = read_whole(store, run, contents := BlobCache(store))
        if (lease := store.claim(run)) is None:
            raise LedgerError(
                f"Another process is driving run {run}. "
                f"Follow it with `signoff show {store.argument(run)}`."
            )
        held.callback(release := cache(lease.release))
        journal = Journal(store, run, lease.epoch, state, contents)
        if result.status(state) == "complete" or (state.canceled and state.stopped):
            return result_of(store, run, state, contents)
        if state.eval and not as_trial:
            raise UsageError(
                f"Run {run} is a trial of eval {state.eval}, which has its budget and its "
                f"environment. Run the eval again with --id {state.eval}, or fork the run."
            )
        setup = set_up(
            options,
            items=len(state.scope),
            before=state.origin,
            in_format_1=state.started.format == 1,
        )
        check_fit(state, setup)
        others = branches.to_heed(store, run, setup.bound_team.team)
        journal.secrets = Secrets.of_environment()  # the team may have named more
        resumed = resumption(journal, setup)
        if setup.origin.temporal:
            cluster.check(options.get("ledger", DEFAULT_LEDGER))
        drive = await _way_to_drive(setup, store, held)
        for news in branches.news(store, others, state):
            journal.record(news)
        journal.record(resumed)
        return await drive(journal, release, _announcer(options, lease))


async def _way_to_drive(setup: Setup, store: Store, held: AsyncExitStack) -> Drive:
    """In this process, or by handing the run and its lease to others."""
    if not (address := setup.origin.temporal):
        driver = await Driver.open(setup, store, held)
        return lambda journal, _, announce: driver.drive(journal, announce)
    from signoff.api.submit import Submitter

    check_settings(setup.bound_team.team)
    return (await Submitter.open(address, cluster.shared(store), setup.bound_team.team)).hand_over


def _announcer(options: RunOptions, lease: Lease) -> Callable[[Entry], None]:
    on_event = options.get("on_event")
    return partial(on_event, lease.run) if on_event else lambda _: None


def _check_options(options: ResumeOptions, known: Any) -> None:
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"There is no option {name!r}. {suggest(name, known.__annotations__)}")
