"""A run's own folder, which starts with a copy of its files."""

import errno
import logging
import shutil
import stat
from contextlib import suppress
from pathlib import Path, PurePosixPath

from signoff.api.scope import paths, snapshot
from signoff.cluster import packing
from signoff.config.command import ProgramOptions
from signoff.config.team import Team
from signoff.core.contract import Item
from signoff.core.errors import LedgerError, UsageError, clip
from signoff.core.events import RunStarted
from signoff.inputs.documents import read_document
from signoff.inputs.text import place_of, read_bytes
from signoff.store import permissions
from signoff.store.journal import Journal

MAX_DEPTH = 32
_BAD_NAME = (errno.EEXIST, errno.ENOTDIR, errno.ENAMETOOLONG)

log = logging.getLogger("signoff")


def prepare(folder: Path, journal: Journal, team: Team) -> None:
    """Create the workspace atomically, so that a resume never overwrites the run's changes."""
    state = journal.state
    if state.packed:
        packing.unpack(journal, folder)
        return
    if folder.is_dir() and state.tasks:
        permissions.restrict(folder)
        return
    if any(step.started.leaves is not None for step in state.steps.values()):
        raise LedgerError(
            f"The workspace of run {journal.run} is gone from {folder}, and the run has changed "
            "it. Put the folder back, or start a new run."
        )
    fresh, origin = folder.with_name(f"{folder.name}~"), state.started.origin
    try:
        for stale in (fresh, folder):
            shutil.rmtree(stale, ignore_errors=True)
        permissions.make_folder(fresh, exist_ok=False)
        for place, name in _places(state.started).items():
            target = fresh / place
            target.parent.mkdir(parents=True, exist_ok=True)
            _copy(name, target, journal)
        if (origin.uploaded or origin.caller) and not _runs_on_host(team):
            _write_callers_items(fresh, journal)
        fresh.rename(folder)
    except OSError as error:
        raise LedgerError(f"Cannot make the workspace {folder}: {error}.") from error


def _places(started: RunStarted) -> dict[PurePosixPath, str]:
    """Code can open a file that no model can read, such as a database."""
    places: dict[PurePosixPath, str] = {}
    for name in paths(started):
        if name not in started.items and name not in started.unreadable:
            continue  # a table
        if (other := places.setdefault(place_of(name), name)) != name:
            raise UsageError(
                f"{other} and {name} would both be {place_of(name)} in the workspace. "
                "Start the run in a folder above both."
            )
    return places


def _copy(name: str, target: Path, journal: Journal) -> None:
    """Copy the original so that code can open it. If it has changed, write the snapshot."""
    origin, items = journal.state.origin, journal.state.started.items
    with suppress(UsageError):
        target.write_bytes(read_bytes(original := Path(origin.folder, name)))
        target.chmod(permissions.FILE | original.stat().st_mode & stat.S_IXUSR)
    if name not in items:
        return
    stored = journal.load(items[name])
    with suppress(UsageError):
        if snapshot(read_document(target, origin.encoding)) == stored:
            return
    target.write_bytes(_content(Item(id=name, **stored)))


def _write_callers_items(folder: Path, journal: Journal) -> None:
    """Write them from the ledger. An id is the caller's text, and must not be read as a path."""
    items, table = journal.state.started.items, journal.state.started.table
    rows = set(table.ids if table else ())
    files = [name for name in items if name not in rows]
    # If two ids map to one path, such as `a` and `../a`, the exact match wins.
    for name in sorted(files, key=lambda name: str(place_of(name)) != name):
        if not _write_new(folder, journal.item(name, items[name])):
            log.warning("The item %r has no place in the workspace of %s.", clip(name), journal.run)


def _write_new(folder: Path, item: Item) -> bool:
    place = place_of(item.id)
    # A hidden file, such as .git/config, can tell a program what to run.
    if not 0 < len(place.parts) <= MAX_DEPTH or any(part[0] == "." for part in place.parts):
        return False
    try:
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        with (folder / place).open("xb") as file:
            file.write(_content(item))
    except OSError as error:
        if error.errno in _BAD_NAME:
            return False
        raise
    return True


def _runs_on_host(team: Team) -> bool:
    """Outside the sandbox, a caller's conftest.py or Makefile would run on the server."""
    workers = team.workers.values()
    places = [*team.accept, *workers, *(check for one in workers for check in one.checks)]
    return any(
        isinstance(one, ProgramOptions) and one.workspace and not one.sandbox for one in places
    ) or any(_runs_on_host(one.team) for one in workers if one.team)


def _content(item: Item) -> bytes:
    return item.image.data if item.image else item.text.encode()
