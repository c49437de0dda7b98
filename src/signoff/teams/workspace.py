"""A run's own folder, which starts with a copy of its files."""

import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath

from signoff.core.contract import Item
from signoff.core.errors import LedgerError, UsageError
from signoff.core.events import RunStarted
from signoff.inputs.documents import read_document
from signoff.inputs.text import read_bytes
from signoff.store.journal import Journal
from signoff.teams.scope import snapshot
from signoff.tools.files.folders import place_of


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
        for place, name in _places(state.started).items():
            target = fresh / place
            target.parent.mkdir(parents=True, exist_ok=True)
            _copy(name, target, journal)
        fresh.rename(folder)
    except OSError as error:
        raise LedgerError(f"Cannot make the workspace {folder}: {error}.") from error


def _places(started: RunStarted) -> dict[PurePosixPath, str]:
    """Code can open a file that no model can read, such as a database."""
    places: dict[PurePosixPath, str] = {}
    for name in [*(name for name in started.files if name in started.items), *started.unreadable]:
        if (other := places.setdefault(place_of(name), name)) != name:
            raise UsageError(
                f"{other} and {name} would both be {place_of(name)} in the workspace. "
                "Start the run in a folder above both."
            )
    return places


def _copy(name: str, target: Path, journal: Journal) -> None:
    """The original, so that code can open it, unless it no longer says what the snapshot does."""
    origin, items = journal.state.origin, journal.state.started.items
    with suppress(UsageError):
        target.write_bytes(read_bytes(original := Path(origin.folder, name)))
        target.chmod(target.stat().st_mode | original.stat().st_mode & 0o111)
    if name not in items:
        return
    stored = journal.load(items[name])
    with suppress(UsageError):
        if snapshot(read_document(target, origin.encoding)) == stored:
            return
    item = Item(id=name, **stored)
    target.write_bytes(item.image.data if item.image else item.text.encode())
