"""A run's own folder, which starts with a copy of its files."""

import errno
import logging
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from signoff.api.scope import is_unchanged, paths
from signoff.cluster import packing
from signoff.config.command import ProgramOptions
from signoff.config.team import Team
from signoff.core.contract import Item
from signoff.core.errors import LedgerError, UsageError, clip
from signoff.core.events import Origin, RunStarted
from signoff.inputs.archives import Archives, archive_around
from signoff.inputs.discovery import base_of
from signoff.inputs.text import name_of, place_of, read_bytes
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
        archives = Archives(origin.encoding)
        for place, name in _places(state.started, team).items():
            with _if_name_fits(name, journal):
                _copy(name, fresh / place, journal, archives)
        if (origin.uploaded or origin.caller) and not _runs_on_host(team):
            _write_callers_items(fresh, journal)
        fresh.rename(folder)
    except OSError as error:
        raise LedgerError(f"Cannot make the workspace {folder}: {error}.") from error


def _places(started: RunStarted, team: Team) -> dict[PurePosixPath, str]:
    """Code can open a file that no model can read, such as a database."""
    places: dict[PurePosixPath, str] = {}
    names = (one for one in paths(started) if one in started.items or one in started.unreadable)
    for name in _as_on_disk(names, started.origin) if _runs_tests(team) else names:
        if (other := places.setdefault(place_of(name), name)) != name:
            raise UsageError(
                f"{other} and {name} would both be {place_of(name)} in the workspace. "
                "Start the run in a folder above both."
            )
    return places


def _as_on_disk(names: Iterable[str], origin: Origin) -> Iterator[str]:
    """Keep a folder's archives packed, since a project's tests may open them."""
    folder = Path(origin.folder)
    searched = {folder / base_of(Path(one), folder) for one in origin.searched or ()}
    for name in names:
        archive = archive_around(folder / name)
        if archive and searched.intersection(archive.parents):
            yield name_of(archive if Path(name).is_absolute() else archive.relative_to(folder))
        else:
            yield name


def _runs_tests(team: Team) -> bool:
    workers = team.workers.values()
    checks = [*team.accept, *(check for one in workers for check in one.checks)]
    return any(isinstance(one, ProgramOptions) and one.workspace for one in checks) or any(
        _runs_tests(one.team) for one in workers if one.team
    )


@contextmanager
def _if_name_fits(name: str, journal: Journal) -> Iterator[None]:
    """An archive's member may have a name that is too long for this disk."""
    try:
        yield
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        _warn_of_no_place(name, journal)


def _warn_of_no_place(name: str, journal: Journal) -> None:
    log.warning("The item %r has no place in the workspace of %s.", clip(name), journal.run)


def _copy(name: str, target: Path, journal: Journal, archives: Archives) -> None:
    """Copy the original so that code can open it. If it has changed, write the snapshot."""
    state = journal.state
    target.parent.mkdir(parents=True, exist_ok=True)
    path = Path(state.origin.folder, name)
    with suppress(UsageError, FileNotFoundError), archives.on_disk(path) as original:
        target.write_bytes(read_bytes(original))
        target.chmod(permissions.FILE | original.stat().st_mode & stat.S_IXUSR)
    if name in state.started.items and not is_unchanged(name, target, state, journal):
        target.write_bytes(_content(journal.item(name, state.started.items[name])))


def _write_callers_items(folder: Path, journal: Journal) -> None:
    """Write them from the ledger. An id is the caller's text, and must not be read as a path."""
    items, table = journal.state.started.items, journal.state.started.table
    rows = set(table.ids if table else ())
    files = [name for name in items if name not in rows]
    # If two ids map to one path, such as `a` and `../a`, the exact match wins.
    for name in sorted(files, key=lambda name: str(place_of(name)) != name):
        if not _write_new(folder, journal.item(name, items[name])):
            _warn_of_no_place(name, journal)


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
