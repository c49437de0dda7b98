"""Maps a model's paths to the folders that a `files` kit may use, and reads and writes there.

Disk access never follows a symlink, and its errors tell the model what to do instead.
"""

import os
import re
import secrets
import stat
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NoReturn

from signoff.core.errors import UsageError, clip, listed
from signoff.inputs.discovery import IgnoreRules
from signoff.inputs.nofollow import Folder
from signoff.inputs.text import place_of
from signoff.programs.sandbox import RECORDS, WORKSPACE
from signoff.store import permissions

MOST_FILE_MB = 64


@dataclass(frozen=True, slots=True)
class Root:
    folder: Path
    alias: Path
    """What a model calls it: short, and the same on any machine."""
    writable: bool

    @property
    def is_workspace(self) -> bool:
        return self.alias == Path(WORKSPACE)


@dataclass(frozen=True, slots=True)
class Place:
    root: Root
    path: Path
    """Absolute, and with no link in it when it was checked."""

    def __str__(self) -> str:
        inner = self.path.relative_to(self.root.folder)
        shown = inner if self.root.is_workspace else self.root.alias / inner
        return os.fsencode(shown).decode(errors="backslashreplace")


class Folders:
    def __init__(
        self, workspace: Path, read: Sequence[Path], write: Sequence[Path], home: Path | None = None
    ) -> None:
        """`home` is where sandboxed code sees the workspace, if that is a project's own path."""
        self._workspace, self._home = workspace.resolve(), home
        self.roots = [Root(self._workspace, Path(WORKSPACE), writable=True)]
        for folder in dict.fromkeys([*read, *write]):
            name, taken = folder.name or "root", {root.alias for root in self.roots}
            aliases = (Path("/", name if n == 1 else f"{name}-{n}") for n in count(1))
            alias = next(alias for alias in aliases if alias not in taken)
            self.roots.append(Root(folder, alias, any(map(folder.is_relative_to, write))))

    def to_read(self, typed: str) -> Place:
        """A relative path that is not in the workspace is looked for in the other folders."""
        place = self._reached(typed) or self._copy_of(typed) or self._refuse(typed)
        if not os.path.lexists(place.path) and not Path(typed).is_absolute():
            for other in self._other_meanings(typed):
                if (found := self.admit(other)) and os.path.lexists(found.path):
                    return found
        return place

    def to_write(self, typed: str) -> Place:
        place = self._reached(typed) or self._refuse(typed)
        if not place.root.writable:
            raise UsageError(f"{place} is read-only. Write to a relative path, in the workspace.")
        return place

    def admit(self, path: Path) -> Place | None:
        """Resolve the path's symlinks. Returns None if the result is off limits."""
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self._workspace):
            if real.is_relative_to(self._workspace / RECORDS):
                return None
            return Place(self.roots[0], real)
        around = [root for root in self.roots if real.is_relative_to(root.folder)]
        if not around or self._is_the_ledgers(real):
            return None
        root = max(around, key=lambda root: len(root.folder.parts))
        is_hidden = any(part.startswith(".") for part in real.relative_to(root.folder).parts)
        return None if is_hidden else Place(root, real)

    def _reached(self, typed: str) -> Place | None:
        return None if "\0" in typed else self.admit(self._on_disk(Path(typed)))

    def _copy_of(self, typed: str) -> Place | None:
        """A model knows a run's file by its id, which may be absolute or start with `..`."""
        copy = self._workspace / place_of(typed)
        return self.admit(copy) if os.path.isfile(copy) else None  # noqa: PTH113 (never raises)

    def _refuse(self, typed: str) -> NoReturn:
        if copy := self._copy_of(typed):
            raise UsageError(f"{clip(typed)!r} is out of reach. Did you mean '{copy}'?")
        others = listed((str(root.alias) for root in self.roots[1:]), most=20)
        also = f", or a file in {others} that is not hidden" if others else ""
        raise UsageError(f"{clip(typed)!r} is out of reach. Use a relative path{also}.")

    def _on_disk(self, path: Path) -> Path:
        """A path may start with a folder's alias or its real path. The longest match wins."""
        names = [(root.alias, root) for root in self.roots] + [(r.folder, r) for r in self.roots]
        names += [(self._home, self.roots[0])] if self._home else []
        if fitting := [(name, root) for name, root in names if path.is_relative_to(name)]:
            name, root = max(fitting, key=lambda pair: len(pair[0].parts))
            return root.folder / path.relative_to(name)
        return self._workspace / path

    def _other_meanings(self, relative: str) -> Iterator[Path]:
        yield self._on_disk(Path("/", relative))
        yield from (root.folder / relative for root in self.roots[1:])

    def _is_the_ledgers(self, path: Path) -> bool:
        """Whether the path is the ledger's database, or in any run's workspace."""
        workspaces = self._workspace.parent
        if path.is_relative_to(workspaces):
            return True
        if not path.is_relative_to(workspaces.parent) or path == workspaces.parent:
            return False
        name = path.relative_to(workspaces.parent).parts[0]
        database = workspaces.parent / re.sub(r"(?<=.)-(wal|shm|journal|locks)$", "", name)
        return (
            f"{database.with_suffix('')}-workspaces" == str(workspaces)
            and Path(f"{database}-locks").exists()
        )


def read_bytes(place: Place) -> bytes:
    with _explained(place), _parent(place) as folder:
        _require_file(place, folder.status(place.path.name))
        with folder.open(place.path.name, "rb") as file:
            _require_file(place, status := os.fstat(file.fileno()))
            if status.st_size > MOST_FILE_MB * 2**20:
                raise UsageError(f"{place} is over the limit of {MOST_FILE_MB} MiB.")
            return file.read(status.st_size)


def write_bytes(place: Place, data: bytes) -> None:
    """Replace the file atomically, so that a crash leaves the old content or the new."""
    with _explained(place), _parent(place, make=True) as folder:
        mode = None
        with suppress(FileNotFoundError):
            _require_file(place, status := folder.status(place.path.name))
            if not (mode := status.st_mode & 0o777) & 0o222:
                raise UsageError(f"{place} is read-only.")
        draft = f".signoff-{secrets.token_hex(8)}"
        usual = permissions.FILE if place.root.is_workspace else 0o666
        try:
            with folder.open(draft, "xb", mode or usual) as file:
                if mode and os.chmod in os.supports_fd:
                    os.chmod(file.fileno(), mode)  # noqa: PTH101 (by its handle)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            folder.replace(draft, place.path.name)
        finally:
            with suppress(FileNotFoundError):
                folder.unlink(draft)


def files_at(folders: Folders, top: Place) -> Iterator[Place | UsageError]:
    """The file, or those below the folder. A folder that cannot be listed is given as an error."""
    if top.path != top.root.folder and not _is_folder(top):
        yield top
        return
    # A run's own files are all shown, whatever a repository around the ledger ignores.
    waiting = [(top, None if top.root.is_workspace else IgnoreRules.above(top.path))]
    while waiting:
        place, rules = waiting.pop()
        try:
            entries = _entries(place)
        except UsageError as error:
            yield error
            continue
        rules = rules and rules.with_file_in(place.path)
        for name, is_folder, is_file in entries:
            ignored = rules and rules.ignore(name, is_folder=is_folder)
            if ignored or not (child := folders.admit(place.path / name)):
                continue
            if is_file or os.path.isfile(child.path):  # noqa: PTH113 (never raises)
                yield child
            elif is_folder and not name.startswith("."):
                waiting.append((child, rules and rules.into(name)))


def _is_folder(place: Place) -> bool:
    with _explained(place), _parent(place) as folder:
        return stat.S_ISDIR(folder.status(place.path.name).st_mode)


def _entries(place: Place) -> list[tuple[str, bool, bool]]:
    with _explained(place), Folder.entered(place.root.folder, place.path) as folder:
        return folder.entries()


def _parent(place: Place, *, make: bool = False) -> AbstractContextManager[Folder]:
    if place.path == place.root.folder:
        raise UsageError(f"{place} is a folder. Name a file in it.")
    return Folder.entered(place.root.folder, place.path.parent, make=make)


def _require_file(place: Place, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise UsageError(f"{place} is a folder. Name a file in it.")
    if not stat.S_ISREG(status.st_mode):
        raise UsageError(f"{place} is not a plain file.")


@contextmanager
def _explained(place: Place) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UsageError(f"There is no file {place}. List the files to see their paths.") from None
    except OSError as error:
        raise UsageError(f"{place}: {error.strerror}.") from None
