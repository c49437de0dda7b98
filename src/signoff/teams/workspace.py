"""A run's own folder, which starts with a copy of its files."""

import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath

from signoff.core.contract import Item
from signoff.core.errors import LedgerError, UsageError
from signoff.inputs.documents import read_document
from signoff.inputs.text import read_bytes
from signoff.store.journal import Journal
from signoff.teams.scope import snapshot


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
            _copy(name, target, journal)
        fresh.rename(folder)
    except OSError as error:
        raise LedgerError(f"Cannot make the workspace {folder}: {error}.") from error


def _copy(name: str, target: Path, journal: Journal) -> None:
    """The original, so that code can open it, unless it no longer says what the snapshot does."""
    origin, stored = journal.state.origin, journal.load(journal.state.started.items[name])
    with suppress(UsageError):
        target.write_bytes(read_bytes(Path(origin.folder, name)))
        if snapshot(read_document(target, origin.encoding)) == stored:
            return
    item = Item(id=name, **stored)
    target.write_bytes(item.image.data if item.image else item.text.encode())


def place_of(item: str) -> PurePosixPath:
    """An item's id, less what would lead out of the workspace."""
    return PurePosixPath(*(part for part in PurePosixPath(item).parts if part.strip("/.")))
