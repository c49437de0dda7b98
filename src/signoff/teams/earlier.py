"""What is asked of an earlier run, before it is resumed or reused."""

import logging
import os
import re
from pathlib import Path
from typing import Literal

from signoff.core import events
from signoff.core.errors import UsageError, listed
from signoff.core.state import State
from signoff.core.values import Values
from signoff.runtime.crew import Crew
from signoff.runtime.reusing import fingerprints
from signoff.runtime.reusing.offers import Reuse
from signoff.runtime.reusing.precedents import precedents
from signoff.store import secrets
from signoff.store.base import RUN_ID, Store
from signoff.store.contents import Contents
from signoff.store.journal import Journal
from signoff.teams import scope
from signoff.teams.reading import state_of
from signoff.teams.setup import Setup

log = logging.getLogger("signoff")


def check_id(run: str | None) -> None:
    if run is not None and not re.fullmatch(RUN_ID, run):
        raise UsageError(f"{run!r} cannot be a run's id. Use letters, digits, _, . and - only.")


def read_whole(store: Store, run: str, contents: Contents | None = None) -> State:
    """With its contents checked too, so that damage is found before anything is written."""
    state = state_of(store, run)
    (contents or Contents(store)).fetch(state.contents())
    return state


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
    if gone := sorted(used - {seat.account for seat in setup.crew.everyone()}):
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
        workers=fingerprints.of_crew(setup.crew),
        checks=fingerprints.of_checks(setup.crew),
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


def reusable(store: Store, state: State, crew: Crew, values: Values) -> Reuse | None:
    """What this run may still carry over. If that is nothing, a notice says why."""
    if (run := state.started.reuses) is None:
        return None
    if run not in store.runs():
        log.warning("Run %s has been deleted, so no more of its work is reused.", run)
        return None
    reuse = Reuse(run, precedents(store.read(run)), state, values)
    if why := reuse.why_none(crew):
        log.warning("No work of run %s can be reused: %s.", run, why)
        return None
    return reuse
