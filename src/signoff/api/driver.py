"""Drives a run: opens its models, tools and workspace, and plugs them into the engine."""

import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Self

from signoff import cluster
from signoff.api import workspace
from signoff.api.audit import KeepAudit
from signoff.api.prepare import RunOptions, Setup
from signoff.checks.recheck import Recheck
from signoff.checks.root import check_answer, check_criteria
from signoff.checks.verifier import verify
from signoff.cluster.attempts import ClusterMember, Transport
from signoff.config.team import Team
from signoff.core.errors import LedgerError, UsageError
from signoff.core.events import Entry
from signoff.core.result import Result
from signoff.core.state import State
from signoff.forks import branches
from signoff.forks.branches import RepeatGuard
from signoff.models.pool import ModelPool
from signoff.project.environment import for_copy
from signoff.reuse.carry_over import CarryOver
from signoff.reuse.matching import Reuse, reusable
from signoff.runtime.bound_team import BoundTeam
from signoff.runtime.flow import drive
from signoff.runtime.frame import Extension, Run
from signoff.runtime.project import FinalPatch
from signoff.store import runs
from signoff.store.base import Lease, Store
from signoff.store.journal import Journal
from signoff.store.runs import result_of
from signoff.tools.kits import OpenKits
from signoff.topologies import flow_of
from signoff.workers import registry

log = logging.getLogger("signoff")

Drive = Callable[[Journal, Callable[[], None], Callable[[Entry], None]], Awaitable[Result]]
"""Takes the journal, a function that releases the run's lease, and one that announces events."""
Watch = Callable[[State, Team], None]
"""Is given a run's live state before the first event is announced. It must only read it."""


async def open_driver(setup: Setup, store: Store, held: AsyncExitStack) -> Drive:
    """The function that drives the run: in this process, or by submitting it to the cluster."""
    if not (address := setup.origin.temporal):
        driver = await Driver.open(setup, store, held)
        return lambda journal, _, announce: driver.drive(journal, announce)
    from signoff.api.submit import Submitter

    check_settings(setup.bound_team.team)
    return (await Submitter.open(address, cluster.shared(store), setup.bound_team.team)).submit


def announcer(options: RunOptions, lease: Lease) -> Callable[[Entry], None]:
    on_event = options.get("on_event")
    return partial(on_event, lease.run) if on_event else lambda _: None


@dataclass(frozen=True, slots=True)
class Driver:
    setup: Setup
    store: Store
    models: ModelPool
    kits: OpenKits

    @classmethod
    async def open(cls, setup: Setup, store: Store, held: AsyncExitStack) -> Self:
        """If a key, an extra or a price is missing, fail now, before anything is recorded."""
        check_settings(setup.bound_team.team)
        models, kits = ModelPool(), OpenKits(held, setup.origin.encoding)
        held.push_async_callback(models.close)
        for bound_team, member in setup.bound_team.members_with_teams():
            if not (setup.origin.temporal and member.worker.is_portable):
                await kits.open_for(bound_team.team, member.name)
        if not setup.origin.temporal:  # in a cluster, only another machine may have the key
            await _open_models(setup, models)
        return cls(setup, store, models, kits)

    async def drive(
        self,
        journal: Journal,
        announce: Callable[[Entry], None],
        transport: Transport | None = None,
    ) -> Result:
        bound_team, kits = self.setup.bound_team, self.kits
        if bound_team.team.uses_workspace:
            kits.workspace = self.store.workspace(journal.run)
            workspace.prepare(kits.workspace, journal, bound_team.team)
        reuse = reusable(self.store, journal.state, bound_team, journal)
        run = new_run(journal, bound_team, self.models, kits)
        run.extensions = [*_extensions(self.store, journal.state, reuse)]
        if kits.workspace and (options := bound_team.team.project_options):
            run.suite = workspace.open_project(kits.workspace, journal, options)
            run.environment = kits.environment = for_copy(run.suite.environment, kits.workspace)
            run.extensions = [*run.extensions, FinalPatch(run.suite)]
        run.cluster = ClusterMember(run, transport) if transport else None
        flow = branches.guarded(flow_of(bound_team.team), journal.state, bound_team.team)
        try:
            await drive(run, flow, announce)
        except LedgerError as error:
            resume = f"signoff resume {self.store.argument(journal.run)}"
            raise LedgerError(f"{error} Recorded work is safe. Next: `{resume}`.") from error
        tasks = journal.state.tasks.values()
        has_reused = any(task.reused or task.carried for task in tasks)
        if reuse and any(task.attempts for task in tasks) and not has_reused:
            log.warning(
                "No work of run %s was reused: its tasks had other instructions or inputs, "
                "or its results no longer pass their checks.",
                reuse.run,
            )
        result = result_of(self.store, journal.run, journal.state, journal.contents)
        runs.keep(self.store, journal.seq, journal.state, result, journal)
        return result


def new_run(journal: Journal, bound_team: BoundTeam, models: ModelPool, kits: OpenKits) -> Run:
    """The engine, with the workers and the checks plugged in."""
    perform = partial(registry.perform, kits)
    checks = verify, check_answer, check_criteria
    return Run(journal, bound_team, models, perform, *checks, kits.tool_names, kits.workspace)


def _extensions(store: Store, state: State, reuse: Reuse | None) -> Iterator[Extension]:
    """The extensions that this run needs, in the order in which the engine calls them."""
    if state.branch_steps:
        yield RepeatGuard()
    if state.started.reuses:
        yield CarryOver(reuse)
    if state.checks_changed:
        yield Recheck()
    if state.audits.latest or state.forks or state.started.reuses:
        yield KeepAudit(store)


def check_settings(team: Team) -> None:
    for name, setting in team.settings.items():
        if setting.required and setting.value is None:
            raise UsageError(f"This team needs --set {name}=VALUE. {setting.about}".strip())
    for worker in team.workers.values():
        if worker.team:
            check_settings(worker.team)


async def _open_models(setup: Setup, models: ModelPool) -> None:
    for first in setup.bound_team.models():
        # A local fallback is loaded only when it is needed.
        for model in (m for m in first.chain() if m is first or not m.is_local):
            connection = await models.to(model)
            if setup.budget.usd is not None:
                connection.require_price()
    for member in setup.bound_team.everyone():
        if member.worker.traits.is_model and member.worker.budget.usd is not None:
            (await models.to(member.model)).require_price()
