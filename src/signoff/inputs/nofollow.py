"""Opens files in a folder without following symlinks.

Sandboxed code can swap a file or folder for a symlink after we check its path. So each part of the
path is opened relative to its parent, and a symlink is an error. Windows cannot open a folder, but
it has no sandbox either, so there the checked path is used directly.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

_HAS_HANDLES = hasattr(os, "O_DIRECTORY") and hasattr(os, "O_NOFOLLOW")
# Without O_NONBLOCK, opening a pipe blocks until it has a writer.
_SAFE_FLAGS = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


@dataclass(frozen=True, slots=True)
class Folder:
    _handle: int | None
    _path: Path = Path()
    """Relative to the handle."""

    @classmethod
    @contextmanager
    def entered(cls, root: Path, path: Path, *, make: bool = False) -> Iterator[Self]:
        """Open `path`, which must be `root` or a folder below it."""
        if not _HAS_HANDLES:
            if make:
                path.mkdir(parents=True, exist_ok=True)
            yield cls(None, path)
            return
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        handle = os.open(root, flags)
        try:
            for part in path.relative_to(root).parts:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=handle)
                above, handle = handle, os.open(part, flags, dir_fd=handle)
                os.close(above)
            yield cls(handle)
        finally:
            os.close(handle)

    def entries(self) -> list[tuple[str, bool, bool]]:
        """Each name, whether it is a folder, and whether it is a file. A link is neither."""
        return [
            (one.name, one.is_dir(follow_symlinks=False), one.is_file(follow_symlinks=False))
            for one in os.scandir(self._path if self._handle is None else self._handle)
        ]

    def status(self, name: str) -> os.stat_result:
        return os.lstat(self._path / name, dir_fd=self._handle)

    def open(self, name: str, mode: str, permissions: int = 0o666) -> IO[bytes]:
        def opener(path: str, flags: int) -> int:
            return os.open(path, flags | _SAFE_FLAGS, permissions, dir_fd=self._handle)

        return open(self._path / name, mode, opener=opener)

    def replace(self, source: str, target: str) -> None:
        handle = self._handle
        os.replace(self._path / source, self._path / target, src_dir_fd=handle, dst_dir_fd=handle)

    def unlink(self, name: str) -> None:
        os.unlink(self._path / name, dir_fd=self._handle)
