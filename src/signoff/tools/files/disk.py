"""Reading, writing and walking, with errors that a model can act on. No link is followed."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from signoff.core.errors import UsageError
from signoff.inputs.discovery import IgnoreRules
from signoff.inputs.nofollow import Folder
from signoff.store import permissions
from signoff.tools.files.folders import Folders, Place

MOST_FILE_MB = 64


def read(place: Place) -> bytes:
    with _explained(place), _parent(place) as folder:
        _require_file(place, folder.status(place.path.name))
        with folder.open(place.path.name, "rb") as file:
            _require_file(place, status := os.fstat(file.fileno()))
            if status.st_size > MOST_FILE_MB * 2**20:
                raise UsageError(f"{place} is over the limit of {MOST_FILE_MB} MiB.")
            return file.read(status.st_size)


def write(place: Place, data: bytes) -> None:
    """The file has its old content or its new one, whenever this process dies."""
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
