"""Starts a run: reads its items, builds its first event, and hands it to the driver."""

import os
import re
from collections.abc import Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from msgspec import structs

from signoff import cluster
from signoff.api import fingerprints
from signoff.api.driver import Watch, announcer, open_driver
from signoff.api.follow_up import follow_up
from signoff.api.prepare import RunOptions, Setup, resolve_setup
from signoff.api.scope import Place, Scope, of_paths, snapshot
from signoff.config.loader import load_team
from signoff.config.result_type import schema_of
from signoff.config.team import Team
from signoff.core import closure
from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.core.events import FORMAT, Entry, Hash, RunStarted
from signoff.core.result import Result
from signoff.core.state import State
from signoff.forks import branches
from signoff.inputs.files import Unfollowed, expanded
from signoff.reuse.decisions import decisions_to_keep
from signoff.store import DEFAULT_LEDGER, Location, open_store
from signoff.store.base import Store, check_run_id
from signoff.store.journal import Journal, blob, row
from signoff.store.location import own_files
from signoff.store.runs import start_of, state_of
from signoff.store.secrets import Secrets


@dataclass(frozen=True, slots=True)
class PreparedRun:
    """A run that has been validated but not recorded. A dry run stops here."""

    goal: str
    scope: Scope
    setup: Setup
    options: RunOptions

    @classmethod
    def of(
        cls, goal: str, items: Iterable[Place | Item] | Place | Scope, options: RunOptions
    ) -> Self:
        _check_goal(goal)
        check_run_id(options.get("id"))
        read, project = (items, None) if isinstance(items, Scope) else _read(items, options)
        asked = _with_earlier_columns(goal, options) if read.found else options
        setup = resolve_setup(asked, items=len(read.found))
        if setup.origin.max_wrong is not None and not read.found:
            raise UsageError("max_wrong needs a table to audit. Name files, or give --rows.")
        if project:
            setup = _with_project(setup, project, options.get("ledger", DEFAULT_LEDGER))
        return cls(goal, read, setup, options)

    @property
    def ledger(self) -> Location:
        return self.options.get("ledger", DEFAULT_LEDGER)

    @property
    def builds_on_earlier(self) -> bool:
        return bool(self.options.get("after") or self.options.get("reuse"))

    def first_event(self, store: Store) -> tuple[RunStarted, dict[Hash, bytes]]:
        """The event and all the blobs that it refers to, since an earlier run may be deleted."""
        after, reuse = self.options.get("after"), self.options.get("reuse")
        if reuse:
            store.head(reuse)
        secrets, found, setup = Secrets.of_environment(), self.scope.found, self.setup
        before = follow_up(store, after, self.scope, setup.origin.folder)
        contents = {one.id: blob(snapshot(one), secrets) for one in found if isinstance(one, Item)}
        sources = {
            "uploaded": self.scope.uploaded,
            "searched": self.scope.searched,
            "own_files": setup.origin.own_files or self.scope.own_files,
            "unfollowed": [one.id for one in found if isinstance(one, Unfollowed)],
        }
        origin = setup.origin.model_copy(update=sources)
        if reuse and found and origin.max_wrong is None:
            limit = _earlier_limit(state_of(store, reuse), self.goal)
            origin = origin.model_copy(update={"max_wrong": limit})
        started = RunStarted(
            format=FORMAT,
            goal=self.goal,
            items={name: stored for name, (stored, _) in contents.items()},
            unreadable={one.id: one.reason for one in found if isinstance(one, Unreadable)},
            unread={one.id: one.unread for one in found if isinstance(one, Item) and one.unread},
            files=self.scope.files,
            table=self.scope.table,
            originals=self.scope.originals,
            left_out=before.left_out | self.scope.left_out,
            inputs=before.inputs,
            follows=after,
            inherited=before.inherited,
            earlier=before.earlier,
            budget=setup.budget,
            origin=origin,
            workers=fingerprints.for_reuse(setup.bound_team),
            checks=fingerprints.of_checks(setup.bound_team),
            result_types={
                one.account: schema_of(typed)
                for one in setup.bound_team.everyone()
                if (typed := one.worker.result)
            },
            reuses=reuse,
        )
        keys = branches.keys_to_keep(store, started, setup.bound_team.team)
        decisions, marked = decisions_to_keep(store, started)
        blobs = dict(contents.values()) | before.blobs | marked
        return structs.replace(started, keys=keys, decisions=decisions), blobs


async def start_run(prepared: PreparedRun, watch: Watch | None = None) -> Result:
    async with AsyncExitStack() as held:
        if prepared.setup.origin.temporal:
            cluster.check(prepared.ledger)
        store = open_store(prepared.ledger, create=not prepared.builds_on_earlier)
        held.callback(store.close)
        started, contents = prepared.first_event(store)
        drive = await open_driver(prepared.setup, store, held)
        others = branches.before_start(store, started, prepared.setup.bound_team.team)
        lease = store.start(prepared.options.get("id"), row(started), contents)
        held.callback(release := cache(lease.release))
        prepared.scope.found.clear()  # the ledger has them now, and they may be large
        journal = Journal(store, lease.run, lease.epoch, state_of(store, lease.run))
        journal.contents.hold(contents.items())
        del contents
        if watch:
            watch(journal.state, prepared.setup.bound_team.team)
        announce = announcer(prepared.options, lease)
        announce(Entry(1, journal.state.started_at, journal.state.started))
        for event in branches.new_steps(store, others, journal.state):
            journal.record(event)
        return await drive(journal, release, announce)


def _read(items: Iterable[Place | Item] | Place, options: RunOptions) -> tuple[Scope, Path | None]:
    """The items, and the folder that is the team's project, if there is one."""
    named: list[Place | Item] = [items] if isinstance(items, str | os.PathLike) else [*items]
    rows, sheet, encoding = options.get("rows"), options.get("sheet"), options.get("encoding")
    paths = (one for one in named if not isinstance(one, Item))
    folders = [one for one in paths if os.path.isdir(expanded(one))]  # noqa: PTH112 (never raises)
    project = folders[0] if len(folders) == 1 and _has_project(options) else None
    others = [one for one in named if one is not project]
    scope = of_paths(others, rows, encoding, options.get("ledger", DEFAULT_LEDGER), sheet)
    return scope, None if project is None else expanded(project).resolve()


def _has_project(options: RunOptions) -> bool:
    if not isinstance(team := options.get("team"), Team | None):
        team = load_team(team, options.get("encoding"), options.get("settings"))
    return team is not None and team.project is not None


def _with_project(setup: Setup, folder: Path, ledger: Location) -> Setup:
    if setup.origin.temporal:
        raise UsageError(
            f"{folder} is a project, whose dependencies are only on this machine. "
            "Run it without --temporal."
        )
    ours = [str(one.relative_to(folder)) for one in own_files(ledger) if folder in one.parents]
    place = {"project": str(folder), "own_files": ours}
    return replace(setup, origin=setup.origin.model_copy(update=place))


def _with_earlier_columns(goal: str, options: RunOptions) -> RunOptions:
    """A run that names no columns has those of the run that it reuses, if its goal is the same."""
    if not (run := options.get("reuse")) or options.get("fields") is not None:
        return options
    earlier = start_of(options.get("ledger", DEFAULT_LEDGER), run)
    return options | {"fields": earlier.origin.fields} if earlier.goal == goal else options


def _earlier_limit(earlier: State, goal: str) -> float | None:
    """Reusing a run's cells is no way round the audit that it needs, or that it failed."""
    if earlier.started.goal != goal:
        return None
    if earlier.origin.max_wrong is None and closure.audit_hold(earlier):
        return earlier.audits.failed_limit
    return earlier.origin.max_wrong


def _check_goal(goal: str) -> None:
    if not goal.strip():
        raise UsageError("The goal is empty. Say what you want done.")
    if re.search("[\ud800-\udfff]", goal):
        raise UsageError("The goal is not valid Unicode. Check your terminal's encoding.")
