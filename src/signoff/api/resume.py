"""What is asked of an earlier run, before it is resumed or reused."""

import logging
import os
from pathlib import Path
from typing import Literal

from signoff.api import fingerprints, scope
from signoff.api.prepare import Setup
from signoff.core import events
from signoff.core.errors import UsageError, listed
from signoff.core.state import State
from signoff.store import secrets
from signoff.store.journal import Journal

log = logging.getLogger("signoff")


def check_fit(state: State, setup: Setup) -> None:
    if lack := secrets.lacking(lambda: events.dump(state.started)):
        raise UsageError(lack)
    if change := _change(state, setup):
        raise UsageError(
            f"The team no longer fits this run: {change}. "
            "Undo the change and resume, or start a new run."
        )


def _change(state: State, setup: Setup) -> str | None:
    """Found now, since a replay might do new work before it met the step that does not fit."""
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


def resumption(journal: Journal, setup: Setup) -> events.RunResumed:
    return events.RunResumed(
        budget=setup.budget,
        origin=setup.origin,
        workers=fingerprints.for_reuse(setup.bound_team),
        checks=fingerprints.of_checks(setup.bound_team),
        stale=_stale_files(journal),
    )


def _stale_files(journal: Journal) -> dict[str, Literal["changed", "gone"]]:
    folder = Path(journal.state.origin.folder)
    stale: dict[str, Literal["changed", "gone"]] = {
        name: "changed" if os.path.exists(folder / name) else "gone"  # noqa: PTH110 (never raises)
        for name in scope.changed(journal.state, journal)
    }
    for how in dict.fromkeys(stale.values()):
        names = listed(name for name in stale if stale[name] == how)
        log.warning(
            "%s since run %s began, which keeps to its snapshot: %s",
            how.title(),
            journal.run,
            names,
        )
    return stale
