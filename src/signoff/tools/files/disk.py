"""Reading, writing and walking without following a link.

Code in the sandbox may put a link in the place of a file or a folder after its path was checked.
So each part of the path is opened from the one before it, and a link there is an error.
"""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from signoff.core.errors import UsageError
from signoff.inputs.ignore import Rules
from signoff.tools.files.folders import Folders, Place

MOST_FILE_MB = 64

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def read(place: Place) -> bytes:
    with _explained(place), _parent(place) as folder:
        # Without O_NONBLOCK, to open a pipe is to wait for its writer.
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        _require_file(place, os.lstat(place.path.name, dir_fd=folder))
        with os.fdopen(os.open(place.path.name, flags, dir_fd=folder), "rb") as file:
            _require_file(place, status := os.fstat(file.fileno()))
            if status.st_size > MOST_FILE_MB * 2**20:
                raise UsageError(f"{place} is over the limit of {MOST_FILE_MB} MiB.")
            return file.read(status.st_size)


def write(place: Place, data: bytes) -> None:
    """The file has its old content or its new one, whenever this process dies."""
    with _explained(place), _parent(place, make=True) as folder:
        mode = None
        with suppress(FileNotFoundError):
            _require_file(place, status := os.lstat(place.path.name, dir_fd=folder))
            if not (mode := status.st_mode & 0o777) & 0o222:
                raise UsageError(f"{place} is read-only.")
        draft = f".signoff-{secrets.token_hex(8)}"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        try:
            with os.fdopen(descriptor, "wb") as file:
                if mode is not None:
                    os.fchmod(descriptor, mode)
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, place.path.name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)


def files_at(folders: Folders, top: Place) -> Iterator[Place | UsageError]:
    """The file, or those below the folder. A folder that cannot be listed is given as an error."""
    if top.path != top.root.folder and not _is_folder(top):
        yield top
        return
    # A run's own files are all shown, whatever a repository around the ledger ignores.
    waiting = [(top, None if top.root.is_workspace else Rules.above(top.path))]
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
        return stat.S_ISDIR(os.lstat(place.path.name, dir_fd=folder).st_mode)


def _entries(place: Place) -> list[tuple[str, bool, bool]]:
    with _explained(place), _entered(place.root.folder, place.path) as folder:
        return [
            (one.name, one.is_dir(follow_symlinks=False), one.is_file(follow_symlinks=False))
            for one in os.scandir(folder)
        ]


@contextmanager
def _parent(place: Place, *, make: bool = False) -> Iterator[int]:
    if place.path == place.root.folder:
        raise UsageError(f"{place} is a folder. Name a file in it.")
    with _entered(place.root.folder, place.path.parent, make=make) as folder:
        yield folder


@contextmanager
def _entered(root: Path, path: Path, *, make: bool = False) -> Iterator[int]:
    folder = os.open(root, _FOLDER)
    try:
        for part in path.relative_to(root).parts:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            above, folder = folder, os.open(part, _FOLDER, dir_fd=folder)
            os.close(above)
        yield folder
    finally:
        os.close(folder)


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
