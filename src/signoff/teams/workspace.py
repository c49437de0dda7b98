"""A run's own folder, which starts with a copy of its files."""

import shutil
from pathlib import Path, PurePosixPath

from signoff.core.errors import LedgerError
from signoff.store.journal import Journal


def prepare(folder: Path, journal: Journal) -> None:
    """It appears whole or not at all, so a resume never writes over what the run has changed."""
    state = journal.state
    if folder.is_dir() and state.tasks:
        return
    if any(step.started.leaves is not None for step in state.steps.values()):
        raise LedgerError(
            f"The workspace of run {journal.run} is gone from {folder}, and the run has changed "
            "it. Put the folder back, or start a new run."
        )
    fresh = folder.with_name(f"{folder.name}~")
    try:
        for stale in (fresh, folder):
            shutil.rmtree(stale, ignore_errors=True)
        fresh.mkdir(parents=True)
        for name in (name for name in state.started.files if name in state.started.items):
            target = fresh / place_of(name)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(journal.load(state.started.items[name])["text"], "utf-8")
        fresh.rename(folder)
    except OSError as error:
        raise LedgerError(f"Cannot make the workspace {folder}: {error}.") from error


def place_of(item: str) -> PurePosixPath:
    """An item's id, less what would lead out of the workspace."""
    return PurePosixPath(*(part for part in PurePosixPath(item).parts if part.strip("/.")))
