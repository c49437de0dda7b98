"""A run's own folder, which starts with a copy of its files."""

import errno
import logging
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from signoff.api.scope import is_unchanged, paths
from signoff.cluster import packing
from signoff.config.command import ProgramOptions
from signoff.config.project import ProjectOptions
from signoff.config.team import Team
from signoff.core.contract import Item
from signoff.core.errors import LedgerError, UsageError, clip
from signoff.core.events import Origin, RunStarted
from signoff.core.result import patch_of
from signoff.inputs.archives import Archives, archive_around
from signoff.inputs.discovery import base_of
from signoff.inputs.text import name_of, place_of, read_bytes
from signoff.programs.sandbox import Environment
from signoff.project import environment
from signoff.project import folder as folders
from signoff.project.suite import Suite
from signoff.project.trees import Trees
from signoff.runtime.project import record_patch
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
    if folder.is_dir() and (state.tasks or (state.patch and state.steps)):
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
        for place, name in ({} if origin.project else _places(state.started, team)).items():
            with _if_name_fits(name, journal):
                _copy(name, fresh / place, journal, archives)
        if origin.project:
            folders.copy(Path(origin.project), fresh, origin.own_files)
        if (origin.uploaded or origin.caller) and not _runs_on_host(team):
            _write_callers_items(fresh, journal)
        if team.project_options:
            _start_project(fresh, journal)
        fresh.rename(folder)
    except OSError as error:
        raise LedgerError(f"Cannot make the workspace {folder}: {error}.") from error


def _start_project(fresh: Path, journal: Journal) -> None:
    origin, trees = journal.state.started.origin, Trees(fresh)
    is_remote = origin.uploaded or origin.caller
    base = trees.start("" if is_remote else folders.prefix_of(_root(origin)))
    known = patch_of(journal.state, journal)
    if known is None or not journal.state.steps:
        record_patch(journal, trees.patch(base))
    elif known.base != base:
        raise UsageError(
            f"{_root(origin)} has changed since run {journal.run} began, and the run's copy of it "
            "is gone. Start a new run."
        )


def _root(origin: Origin) -> Path:
    return Path(origin.project or origin.folder)


def open_project(folder: Path, journal: Journal, options: ProjectOptions) -> Suite:
    """The project in a workspace that has been prepared."""
    trees, project = Trees(folder), journal.state.started.origin.project
    if not trees.store.is_dir():
        raise UsageError(
            f"Run {journal.run} began before its team had the key `project`. Start a new run."
        )
    if project:
        root = Path(project)
        ignored = folders.ignored_in(root)
        needs = environment.of_folder(root, options.test or "", ignored, options.read)
        # `git apply` refuses to add a file that the user has, and a mount point is no change.
        taken = (*(one for one in ignored if not one.is_dir()), *needs.read)
        inside = (one.relative_to(root) for one in taken if root in one.parents)
        trees.ignore(inside, folders.rules_from_outside(root))
    else:
        needs = Environment(read=tuple(options.read))
    return Suite(trees, replace(needs, records=trees.store), options.sandbox)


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
    has_command = any(isinstance(one, ProgramOptions) and one.workspace for one in checks)
    inner = (_runs_tests(one.team) for one in workers if one.team)
    return has_command or team.project is not None or any(inner)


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
