"""Making a run's files private to their owner, whatever the umask."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

FILE, FOLDER = 0o600, 0o700
HOME = ".signoff"
_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_folder(folder: Path, *, exist_ok: bool = True) -> None:
    """Create a private folder and any missing parents. An existing one keeps its mode."""
    for above in reversed(folder.parents):
        if not above.exists():
            make_folder(above)
    folder.mkdir(FOLDER, exist_ok=exist_ok)
    if folder.name == HOME and not (ignore := folder / ".gitignore").exists():
        ignore.touch(FILE)
        ignore.write_text("*\n")  # or `git add -A` would publish the documents


def lock(file: Path) -> BaseFileLock:
    if hasattr(os, "fchmod"):  # which Windows lacks
        return FileLock(file, mode=FILE, thread_local=False)
    return FileLock(file, thread_local=False)


def restrict(path: Path) -> bool:
    """Remove all access but the owner's. True if the mode was changed."""
    with suppress(OSError):
        if (mode := path.lstat().st_mode) & _OTHERS and not stat.S_ISLNK(mode):
            path.chmod(stat.S_IMODE(mode) & ~_OTHERS)
            return True
    return False
