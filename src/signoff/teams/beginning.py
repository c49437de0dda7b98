"""All that is settled before a run's first event, which a dry run needs too."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from msgspec import structs

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.core.events import FORMAT, Hash, RunStarted
from signoff.forks import branches
from signoff.inputs.files import Unfollowed
from signoff.reuse import fingerprints
from signoff.store import DEFAULT_LEDGER, Location
from signoff.store.base import Store, check_run_id
from signoff.store.journal import blob
from signoff.store.secrets import Secrets
from signoff.teams import follow_up, scope
from signoff.teams.scope import Place, Scope
from signoff.teams.setup import RunOptions, Setup, set_up


@dataclass(frozen=True, slots=True)
class Beginning:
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
        read = items if isinstance(items, Scope) else _read(items, options)
        return cls(goal, read, set_up(options, items=len(read.found)), options)

    @property
    def ledger(self) -> Location:
        return self.options.get("ledger", DEFAULT_LEDGER)

    @property
    def builds_on_earlier(self) -> bool:
        return bool(self.options.get("after") or self.options.get("reuse"))

    def first_event(self, store: Store) -> tuple[RunStarted, dict[Hash, bytes]]:
        """With all that it refers to, since an earlier run may be deleted at any time."""
        after, reuse = self.options.get("after"), self.options.get("reuse")
        if reuse:
            store.head(reuse)
        secrets, found, setup = Secrets.of_environment(), self.scope.found, self.setup
        before = follow_up.handover(store, after, {one.id for one in found}, setup.origin.folder)
        contents = {
            one.id: blob(scope.snapshot(one), secrets) for one in found if isinstance(one, Item)
        }
        sources = {
            "uploaded": self.scope.uploaded,
            "searched": self.scope.searched,
            "own_files": self.scope.own_files,
            "unfollowed": [one.id for one in found if isinstance(one, Unfollowed)],
        }
        started = RunStarted(
            format=FORMAT,
            goal=self.goal,
            items={name: stored for name, (stored, _) in contents.items()},
            unreadable={one.id: one.reason for one in found if isinstance(one, Unreadable)},
            files=self.scope.files,
            table=self.scope.table,
            originals=self.scope.originals,
            left_out=before.left_out | self.scope.left_out,
            inputs=before.inputs,
            follows=after,
            inherited=before.inherited,
            budget=setup.budget,
            origin=setup.origin.model_copy(update=sources),
            workers=fingerprints.of_crew(setup.crew),
            checks=fingerprints.of_checks(setup.crew),
            reuses=reuse,
        )
        keys = branches.keys_to_keep(store, started, setup.crew.team)
        return structs.replace(started, keys=keys), dict(contents.values()) | before.reports


def _read(items: Iterable[Place | Item] | Place, options: RunOptions) -> Scope:
    named: list[Place | Item] = [items] if isinstance(items, str | os.PathLike) else [*items]
    rows, sheet, encoding = options.get("rows"), options.get("sheet"), options.get("encoding")
    return scope.of_paths(named, rows, encoding, options.get("ledger", DEFAULT_LEDGER), sheet)


def _check_goal(goal: str) -> None:
    if not goal.strip():
        raise UsageError("The goal is empty. Say what you want done.")
    if re.search("[\ud800-\udfff]", goal):
        raise UsageError("The goal is not valid Unicode. Check your terminal's encoding.")
