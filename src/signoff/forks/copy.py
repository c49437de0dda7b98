"""Copies runs to another ledger, with the same events and so the same hash chain."""

import logging
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from signoff.core import result
from signoff.core.errors import LedgerError, UsageError
from signoff.core.events import BranchesActed, UnsafeStep
from signoff.core.state import State
from signoff.forks import branches, fork
from signoff.store import Location, base, open_store, shown
from signoff.store.base import Store
from signoff.store.journal import row
from signoff.store.runs import read_whole, shared_head

log = logging.getLogger("signoff")


def copy(source: Store, runs: Sequence[str], to: Location) -> list[str]:
    """Returns the runs that were not there yet. Holds their leases, so that they cannot change."""
    with ExitStack() as held:
        for run in runs:
            if (lease := source.claim(run)) is None:
                raise base.driven(source, run, "copied")
            held.callback(lease.release)
        states = {run: _stopped_state(source, run) for run in source.runs() if run in runs}
        target = held.enter_context(closing(open_store(to, create=True)))
        there = set(target.runs())
        for run in there.intersection(runs):
            if not _is_identical(source, target, run):
                raise UsageError(
                    f"{shown(to)} has a run {run} with other events, so nothing was copied. "
                    "Delete that one, or copy to another ledger."
                )
        new = {run: state for run, state in states.items() if run not in there}
        related = branches.Branches(source)
        for run, state in new.items():
            behind = [
                other
                for other in related.of(run)
                if other not in new
                and not (other in there and _is_identical(source, target, other))
            ]
            _check_branches(source, run, state, behind)
        with _workspaces(source, target, states):
            if new:
                target.adopt({run: source.whole(run) for run in new})
        for run, state in new.items():
            if result.status(state) != "complete" and not state.canceled:
                source.append(run, [row(_copied(run, to))], {}, None)
        return [*new]


def _copied(run: str, to: Location) -> BranchesActed:
    step = UnsafeStep(
        run=run, step="~copy", at=time.time(), name=shown(to), worker=None, items=[], branch="copy"
    )
    return BranchesActed(deeds=[step])


def _is_identical(source: Store, target: Store, run: str) -> bool:
    return shared_head(source, run) == shared_head(target, run)


def _stopped_state(source: Store, run: str) -> State:
    state = read_whole(source, run)
    if state.origin.temporal and not state.stopped:
        raise UsageError(
            f"Worker processes may still be working on run {run}, so nothing was copied. "
            f"Wait for it, or `signoff takeover {source.argument(run)}`."
        )
    return state


def _check_branches(source: Store, run: str, state: State, behind: Sequence[str]) -> None:
    """A run sees only the branches in its own ledger, so those that have acted must come too."""
    if acted := [other for other in behind if branches.new_steps(source, [other], state)]:
        raise UsageError(
            f"Run {acted[0]} shares its history with {run}, and may have done unsafe steps that "
            f"a copy of {run} alone might repeat. Copy them together: {' '.join([run, *acted])}"
        )


@contextmanager
def _workspaces(source: Store, target: Store, states: Mapping[str, State]) -> Iterator[None]:
    """Copy the workspaces before the block, and move them into place only if it succeeds."""
    there, drafts = set(target.runs()), dict[Path, Path]()
    try:
        for run, state in states.items():
            old, new = source.workspace(run), target.workspace(run)
            if old == new or (run in there and new.exists()):
                continue
            drafts[new] = new.with_name(f"{run}~copy")
            shutil.rmtree(drafts[new], ignore_errors=True)
            if old.is_dir():
                fork.copy_workspace(old, drafts[new])
            elif any(step.started.leaves is not None for step in state.steps.values()):
                log.warning("The workspace of run %s is not in %s, so it is not copied.", run, old)
        yield
        for new, draft in drafts.items():
            shutil.rmtree(new, ignore_errors=True)
            if draft.exists():
                draft.rename(new)
    except OSError as error:
        raise LedgerError(f"Cannot copy a workspace: {error}. Fix that, then copy again.") from None
    finally:
        for draft in drafts.values():
            shutil.rmtree(draft, ignore_errors=True)
