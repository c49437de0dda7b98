"""Files on their way into a run. Each is streamed to a private folder, and read from there."""

import asyncio
import errno
import os
import re
import time
from collections.abc import AsyncIterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, mkstemp
from threading import Lock

from signoff.api.scope import Scope, of_paths
from signoff.core.errors import UsageError, clip
from signoff.inputs.limits import MAX_UNPACKED_BYTES
from signoff.inputs.text import name_of
from signoff.server.errors import InvalidRequest, NotFound, TooLarge, Unavailable

MAX_FILE_BYTES = MAX_UNPACKED_BYTES
MAX_BYTES = 8 * 2**30
MAX_FILES = 100_000
MAX_DEPTH = 32
IDLE_SECONDS = 3600

# Windows reads a backslash or a colon as part of a path.
_NOT_IN_A_NAME = re.compile(r"[\x00-\x1f\x7f]" if os.name == "posix" else r"[\x00-\x1f\x7f\\:]")
_CLASHES = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)


class Upload:
    """The files for one run, under the names that they were sent with."""

    def __init__(self) -> None:
        self._home = TemporaryDirectory(prefix="signoff-upload-")
        self.folder = Path(self._home.name, "files").resolve()
        self.folder.mkdir()
        self.sizes: dict[str, int] = {}
        self.used_at = time.monotonic()
        self._bytes, self._version, self._reading = 0, 0, Lock()
        self._read: tuple[object, Scope] | None = None

    async def add(self, name: str, chunks: AsyncIterable[bytes]) -> None:
        """The file appears only once it is whole, so sending it again is safe."""
        target = self._place(name)
        descriptor, partial = mkstemp(dir=self._home.name)
        try:
            with os.fdopen(descriptor, "wb") as file:
                async for chunk in chunks:
                    self._check_size(name, file.tell() + len(chunk))
                    await asyncio.to_thread(file.write, chunk)
                size = file.tell()
            target.parent.mkdir(parents=True, exist_ok=True)
            if name not in self.sizes and target.exists():  # a disk may ignore case
                raise FileExistsError(errno.EEXIST, name)
            Path(partial).replace(target)
        except OSError as error:
            if error.errno in _CLASHES:
                why = "is too long a name, or clashes with that of another file. Rename it."
                raise InvalidRequest(f"{clip(name, 80)!r} {why}") from None
            raise Unavailable(f"The server cannot store the upload: {error.strerror}.") from None
        finally:
            Path(partial).unlink(missing_ok=True)
        self._bytes += size - self.sizes.get(name, 0)
        self.sizes[name], self._version = size, self._version + 1

    def read(self, table: str | None, sheet: str | None, encoding: str | None) -> Scope:
        """As the command reads the same files. OCR is slow, so the estimate's reading is kept."""
        with self._reading:
            key = table, sheet, encoding, self._version
            if self._read is None or self._read[0] != key:
                self._read = key, self._scope(table, sheet, encoding)
            return self._read[1]

    def close(self) -> None:
        with suppress(OSError):
            self._home.cleanup()

    def _scope(self, table: str | None, sheet: str | None, encoding: str | None) -> Scope:
        if table is not None and table not in self.sizes:
            raise InvalidRequest(f"The upload has no file {clip(table, 80)!r} to be its table.")
        tops = sorted({name.partition("/")[0] for name in self.sizes if name != table})
        rows = self.folder / table if table else None
        try:
            scope = of_paths([self.folder / top for top in tops], rows, encoding, sheet=sheet)
        except UsageError as error:
            raise InvalidRequest(str(error).replace(f"{name_of(self.folder)}/", "")) from None
        return replace(scope.relative_to(self.folder), uploaded=True, searched=[])

    def _place(self, name: str) -> Path:
        parts = name.split("/")
        if len(parts) > MAX_DEPTH or {"", ".", ".."} & {*parts} or _NOT_IN_A_NAME.search(name):
            raise InvalidRequest(
                f"{clip(name, 80)!r} cannot be a file's name. Give a relative path of at most "
                f"{MAX_DEPTH} parts, with no `..`."
            )
        if name not in self.sizes and len(self.sizes) >= MAX_FILES:
            raise TooLarge(f"The upload is over the limit of {MAX_FILES:,} files. Send fewer.")
        return self.folder.joinpath(*parts)

    def _check_size(self, name: str, size: int) -> None:
        self.used_at = time.monotonic()
        if size > MAX_FILE_BYTES:
            raise TooLarge(f"{name} is over the limit of {MAX_FILE_BYTES >> 30} GiB. Split it.")
        if self._bytes - self.sizes.get(name, 0) + size > MAX_BYTES:
            raise TooLarge(f"The upload is over the limit of {MAX_BYTES >> 30} GiB. Split the job.")


class Uploads:
    """By the ids that clients choose. Use it only from the event loop."""

    def __init__(self) -> None:
        self._open: dict[str, Upload] = {}

    def open(self, id: str) -> Upload:
        if id not in self._open:
            now = time.monotonic()
            for other, upload in [*self._open.items()]:
                if now - upload.used_at > IDLE_SECONDS:
                    self.discard(other)
            self._open[id] = Upload()
        return self.get(id)

    def get(self, id: str) -> Upload:
        if id not in self._open:
            raise NotFound("The server no longer has the uploaded files. Send them again.")
        self._open[id].used_at = time.monotonic()
        return self._open[id]

    def discard(self, id: str) -> None:
        if upload := self._open.pop(id, None):
            upload.close()

    def close(self) -> None:
        for id in [*self._open]:
            self.discard(id)
