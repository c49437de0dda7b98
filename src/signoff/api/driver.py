"""What a process holds open while it drives a run: its models, its tools and its workspace."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Self

from signoff.api import workspace
from signoff.api.prepare import Setup
from signoff.checks.root import check_answer
from signoff.checks.verifier import Recheck, verify
from signoff.cluster.attempts import ClusterMember, Courier
from signoff.config.team import Team
from signoff.core.errors import LedgerError, UsageError
from signoff.core.events import Entry
from signoff.core.result import Result
from signoff.core.state import State
from signoff.forks import branches
from signoff.forks.branches import RepeatGuard
from signoff.models.pool import Lines
from signoff.reuse.carry_over import CarryOver, Reuse, reusable
from signoff.runtime.bound_team import Crew
from signoff.runtime.flow import drive
from signoff.runtime.frame import Extension, Run
from signoff.store import runs
from signoff.store.base import Store
from signoff.store.journal import Journal
from signoff.store.runs import result_of
from signoff.tools.kits import OpenKits
from signoff.topologies import flow_of
from signoff.workers import registry

log = logging.getLogger("signoff")


@dataclass(frozen=True, slots=True)
class Driver:
    setup: Setup
    store: Store
    lines: Lines
    equipment: OpenKits

    @classmethod
    async def open(cls, setup: Setup, store: Store, held: AsyncExitStack) -> Self:
        """Fail now, before anything is recorded, for want of a key, an extra or a price."""
        check_settings(setup.crew.team)
        lines, equipment = Lines(), OpenKits(held, setup.origin.encoding)
        held.push_async_callback(lines.close)
        for crew, seat in setup.crew.seated():
            if not (setup.origin.temporal and seat.worker.travels):
                await equipment.open_for(crew.team, seat.name)
        if not setup.origin.temporal:  # where a key may be on another machine only
            await _open_models(setup, lines)
        return cls(setup, store, lines, equipment)

    async def drive(
        self, journal: Journal, announce: Callable[[Entry], None], courier: Courier | None = None
    ) -> Result:
        crew, equipment = self.setup.crew, self.equipment
        if crew.team.uses_workspace:
            equipment.workspace = self.store.workspace(journal.run)
            workspace.prepare(equipment.workspace, journal, crew.team)
        reuse = reusable(self.store, journal.state, crew, journal)
        run = new_run(journal, crew, self.lines, equipment)
        run.extensions = [*_extensions(journal.state, reuse)]
        run.cluster = ClusterMember(run, courier) if courier else None
        flow = branches.guarded(flow_of(crew.team), journal.state, crew.team)
        try:
            await drive(run, flow, announce)
        except LedgerError as error:
            resume = f"signoff resume {self.store.argument(journal.run)}"
            raise LedgerError(f"{error} What was recorded is safe: `{resume}` goes on.") from error
        tasks = journal.state.tasks.values()
        if reuse and any(t.attempts for t in tasks) and not any(t.reused for t in tasks):
            log.warning(
                "No work of run %s was reused: its tasks had other instructions or inputs, "
                "or its results no longer pass their checks.",
                reuse.run,
            )
        result = result_of(self.store, journal.run, journal.state, journal.contents)
        runs.keep(self.store, journal.seq, journal.state, result, journal)
        return result


def new_run(journal: Journal, crew: Crew, lines: Lines, equipment: OpenKits) -> Run:
    """The engine, with the workers and the checks plugged in."""
    perform = partial(registry.perform, equipment)
    return Run(journal, crew, lines, perform, verify, check_answer, equipment.workspace)


def _extensions(state: State, reuse: Reuse | None) -> Iterator[Extension]:
    """Only those that this run needs, in the order in which they have their say."""
    if state.kin_deeds:
        yield RepeatGuard()
    if state.started.reuses:
        yield CarryOver(reuse)
    if state.checks_changed:
        yield Recheck()


def check_settings(team: Team) -> None:
    for name, setting in team.settings.items():
        if setting.required and setting.value is None:
            raise UsageError(f"This team needs --set {name}=VALUE. {setting.about}".strip())
    for worker in team.workers.values():
        if worker.team:
            check_settings(worker.team)


async def _open_models(setup: Setup, lines: Lines) -> None:
    for first in setup.crew.models():
        # A local fallback is loaded only if it comes to that.
        for model in (m for m in first.chain() if m is first or not m.is_local):
            line = await lines.to(model)
            if setup.budget.usd is not None:
                line.require_price()
    for seat in setup.crew.everyone():
        if seat.worker.kind == "model" and seat.worker.budget.usd is not None:
            (await lines.to(seat.model)).require_price()
