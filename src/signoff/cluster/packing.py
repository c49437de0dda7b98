"""Saves a workspace in the ledger, so that the coordinator can move to another machine.

Only regular files are saved. Links are not, since sandboxed code can point them anywhere.
"""

import asyncio
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from signoff.core.encoding import content_hash, encode
from signoff.core.errors import LedgerError
from signoff.core.events import WorkspacePacked
from signoff.inputs.nofollow import Folder
from signoff.store import permissions
from signoff.store.journal import Journal

MAX_BYTES = 64 * 2**20
MAX_FILES = 10_000

Files = dict[str, tuple[bytes, bool]]
"""By relative path: each file's content, and whether it is executable."""


async def pack(journal: Journal, folder: Path) -> None:
    before = journal.load(journal.state.packed) if journal.state.packed else {}
    known, files = {content for content, _ in before.values()}, {}
    for relative, (data, is_executable) in (await asyncio.to_thread(_read, folder)).items():
        text = data.decode("latin-1")  # not base64, so that an API key in it is still masked
        content = content_hash(encode(text))
        files[relative] = content if content in known else journal.put(text), is_executable
    if (listing := journal.put(files)) != journal.state.packed:
        journal.record(WorkspacePacked(files=listing))


def _read(folder: Path) -> Files:
    files: Files = {}
    room = MAX_BYTES
    for relative, file in _opened(folder):
        with file:
            if stat.S_ISREG(mode := os.fstat(file.fileno()).st_mode):
                files[relative] = file.read(room + 1), bool(mode & stat.S_IXUSR)
                room -= len(files[relative][0])
        if room < 0 or len(files) > MAX_FILES:
            raise LedgerError(
                f"The workspace has more than {MAX_BYTES // 2**20} MiB or {MAX_FILES:,} files, "
                "which is the limit for moving it between machines. Run it without --temporal."
            )
    return dict(sorted(files.items()))


def _opened(root: Path) -> Iterator[tuple[str, IO[bytes]]]:
    waiting = [root]
    while waiting:
        with suppress(OSError), Folder.entered(root, path := waiting.pop()) as folder:
            for name, is_folder, is_file in folder.entries():
                waiting += [path / name] * is_folder
                if (
                    is_file
                    and (relative := (path / name).relative_to(root).as_posix()).isprintable()
                ):
                    with suppress(OSError):
                        yield relative, folder.open(name, "rb")


def unpack(journal: Journal, folder: Path) -> None:
    """Replace whatever the folder holds with the saved workspace."""
    assert journal.state.packed
    try:
        shutil.rmtree(folder, ignore_errors=True)
        permissions.make_folder(folder)
        for relative, (content, is_executable) in journal.load(journal.state.packed).items():
            if not (file := folder / relative).resolve().is_relative_to(folder.resolve()):
                raise OSError(f"{relative!r} leads out of it")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(journal.load(content).encode("latin-1"))
            file.chmod(permissions.FILE | stat.S_IXUSR * is_executable)
    except OSError as error:
        raise LedgerError(f"Cannot make the workspace {folder}: {error}.") from error
