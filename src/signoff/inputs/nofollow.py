"""A folder in which files are opened without following a link.

Code in the sandbox may put a link in the place of a file or a folder after its path was checked.
So each part of a path is opened from the one before it, and a link there is an error. Windows
cannot open a folder, but it has no sandbox either, so there a checked path is used as it is.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

_HAS_HANDLES = hasattr(os, "O_DIRECTORY") and hasattr(os, "O_NOFOLLOW")
# Without O_NONBLOCK, to open a pipe is to wait for its writer.
_CAREFULLY = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


@dataclass(frozen=True, slots=True)
class Folder:
    _handle: int | None
    _path: Path = Path()
    """From the handle."""

    @classmethod
    @contextmanager
    def entered(cls, root: Path, path: Path, *, make: bool = False) -> Iterator[Self]:
        """`path` is `root`, or below it."""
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
            return os.open(path, flags | _CAREFULLY, permissions, dir_fd=self._handle)

        return open(self._path / name, mode, opener=opener)

    def replace(self, source: str, target: str) -> None:
        handle = self._handle
        os.replace(self._path / source, self._path / target, src_dir_fd=handle, dst_dir_fd=handle)

    def unlink(self, name: str) -> None:
        os.unlink(self._path / name, dir_fd=self._handle)
