"""All that is settled before a run's first event, which a dry run needs too."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.core.events import FORMAT, Hash, RunStarted
from signoff.core.origins import Table
from signoff.runtime.reusing import fingerprints
from signoff.store import DEFAULT_LEDGER, Location
from signoff.store.base import Store
from signoff.store.journal import blob
from signoff.store.secrets import Redactor
from signoff.teams import earlier, scope
from signoff.teams.scope import Place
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

    @classmethod
    def of(
        cls, goal: str, items: Iterable[Place | Item] | Place, options: Mapping[str, Any]
    ) -> Self:
        _check_goal(goal)
        earlier.check_id(options.get("id"))
        named: list[Place | Item] = [items] if isinstance(items, str | os.PathLike) else [*items]
        ledger = options.get("ledger", DEFAULT_LEDGER)
        rows, sheet, encoding = map(options.get, ("rows", "sheet", "encoding"))
        found = scope.gather(named, rows, encoding, ledger, sheet)
        files, table = scope.files(found, named), scope.table(found, named, sheet)
        originals = scope.originals(found, named)
        setup = set_up(Wishes.among(options), items=len(found))
        name, after, reuse = map(options.get, ("id", "after", "reuse"))
        return cls(goal, found, files, setup, ledger, name, after, reuse, table, originals)

    def first_event(self, store: Store) -> tuple[RunStarted, dict[Hash, bytes]]:
        """With all that it refers to, since an earlier run may be deleted at any time."""
        if self.reuse:
            store.head(self.reuse)
        inputs = earlier.carried_over(store, self.after) if self.after else []
        redact, found = Redactor(self.setup.secrets), self.found
        contents = {
            one.id: blob(scope.snapshot(one), redact) for one in found if isinstance(one, Item)
        }
        started = RunStarted(
            format=FORMAT,
            goal=self.goal,
            items={name: stored for name, (stored, _) in contents.items()},
            unreadable={one.id: one.reason for one in found if isinstance(one, Unreadable)},
            files=self.files,
            table=self.table,
            originals=self.originals,
            inputs=inputs,
            budget=self.setup.budget,
            origin=self.setup.origin,
            workers=fingerprints.of_crew(self.setup.crew),
            reuses=self.reuse,
        )
        return started, dict(contents.values()) | {ref.hash: store.blob(ref.hash) for ref in inputs}


def _check_goal(goal: str) -> None:
    if not goal.strip():
        raise UsageError("The goal is empty. Say what you want done.")
    if re.search("[\ud800-\udfff]", goal):
        raise UsageError("The goal is not valid Unicode. Check your terminal's encoding.")
