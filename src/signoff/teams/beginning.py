"""All that is settled before a run's first event, which a dry run needs too."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.core.events import FORMAT, Hash, RunStarted
from signoff.core.origins import Table
from signoff.inputs.files import Unfollowed
from signoff.runtime.reusing import fingerprints
from signoff.store import DEFAULT_LEDGER, Location
from signoff.store.base import Store
from signoff.store.journal import blob
from signoff.store.secrets import Secrets
from signoff.teams import earlier, follow_up, scope
from signoff.teams.scope import Place, Scope
from signoff.teams.setup import Setup, Wishes, set_up


@dataclass(frozen=True, slots=True)
class Beginning:
    goal: str
    found: list[Item | Unreadable]
    files: list[str]
    setup: Setup
    ledger: Location
    id: str | None
    after: str | None
    reuse: str | None
    table: Table | None = None
    originals: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls, goal: str, items: Iterable[Place | Item] | Place | Scope, options: Mapping[str, Any]
    ) -> Self:
        _check_goal(goal)
        earlier.check_id(options.get("id"))
        ledger = options.get("ledger", DEFAULT_LEDGER)
        read = items if isinstance(items, Scope) else _read(items, ledger, options)
        setup = set_up(Wishes.among(options), items=len(read.found))
        origin = setup.origin.model_copy(
            update={
                "uploaded": read.uploaded,
                "searched": read.searched,
                "own_files": read.own_files,
            }
        )
        return cls(
            goal=goal,
            found=read.found,
            files=read.files,
            setup=replace(setup, origin=origin),
            ledger=ledger,
            id=options.get("id"),
            after=options.get("after"),
            reuse=options.get("reuse"),
            table=read.table,
            originals=read.originals,
            left_out=read.left_out,
        )

    def first_event(self, store: Store) -> tuple[RunStarted, dict[Hash, bytes]]:
        """With all that it refers to, since an earlier run may be deleted at any time."""
        if self.reuse:
            store.head(self.reuse)
        secrets, found = Secrets.of_environment(), self.found
        before = follow_up.handover(
            store, self.after, {one.id for one in found}, self.setup.origin.folder
        )
        contents = {
            one.id: blob(scope.snapshot(one), secrets) for one in found if isinstance(one, Item)
        }
        unfollowed = [one.id for one in found if isinstance(one, Unfollowed)]
        started = RunStarted(
            format=FORMAT,
            goal=self.goal,
            items={name: stored for name, (stored, _) in contents.items()},
            unreadable={one.id: one.reason for one in found if isinstance(one, Unreadable)},
            files=self.files,
            table=self.table,
            originals=self.originals,
            left_out=before.left_out | self.left_out,
            inputs=before.inputs,
            follows=self.after,
            inherited=before.inherited,
            budget=self.setup.budget,
            origin=self.setup.origin.model_copy(update={"unfollowed": unfollowed}),
            workers=fingerprints.of_crew(self.setup.crew),
            reuses=self.reuse,
        )
        return started, dict(contents.values()) | before.reports


def _read(
    items: Iterable[Place | Item] | Place, ledger: Location, options: Mapping[str, Any]
) -> Scope:
    named: list[Place | Item] = [items] if isinstance(items, str | os.PathLike) else [*items]
    rows, sheet, encoding = map(options.get, ("rows", "sheet", "encoding"))
    return scope.of_paths(named, rows, encoding, ledger, sheet)


def _check_goal(goal: str) -> None:
    if not goal.strip():
        raise UsageError("The goal is empty. Say what you want done.")
    if re.search("[\ud800-\udfff]", goal):
        raise UsageError("The goal is not valid Unicode. Check your terminal's encoding.")
