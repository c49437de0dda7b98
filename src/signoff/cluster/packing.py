"""The workspace as content of the ledger, for a run whose coordinator may move to another machine.

Only plain files travel. Links do not, since code in the sandbox may have aimed them anywhere.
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

MOST_BYTES = 64 * 2**20
MOST_FILES = 10_000

Files = dict[str, tuple[bytes, bool]]
"""By its place, each file's content and whether it is a program."""


async def pack(journal: Journal, folder: Path) -> None:
    before = journal.load(journal.state.packed) if journal.state.packed else {}
    known, files = {content for content, _ in before.values()}, {}
    for place, (data, is_program) in (await asyncio.to_thread(_read, folder)).items():
        text = data.decode("latin-1")  # and not base64, so that a key in it is still struck out
        content = content_hash(encode(text))
        files[place] = content if content in known else journal.put(text), is_program
    if (listing := journal.put(files)) != journal.state.packed:
        journal.record(WorkspacePacked(files=listing))


def _read(folder: Path) -> Files:
    files: Files = {}
    room = MOST_BYTES
    for place, file in _opened(folder):
        with file:
            if stat.S_ISREG(mode := os.fstat(file.fileno()).st_mode):
                files[place] = file.read(room + 1), bool(mode & stat.S_IXUSR)
                room -= len(files[place][0])
        if room < 0 or len(files) > MOST_FILES:
            raise LedgerError(
                f"The workspace has more than {MOST_BYTES // 2**20} MiB or {MOST_FILES:,} files, "
                "which is the most that travels between machines. Run it without --temporal."
            )
    return dict(sorted(files.items()))


def _opened(root: Path) -> Iterator[tuple[str, IO[bytes]]]:
    waiting = [root]
    while waiting:
        with suppress(OSError), Folder.entered(root, path := waiting.pop()) as folder:
            for name, is_folder, is_file in folder.entries():
                waiting += [path / name] * is_folder
                if is_file and (place := (path / name).relative_to(root).as_posix()).isprintable():
                    with suppress(OSError):
                        yield place, folder.open(name, "rb")


def unpack(journal: Journal, folder: Path) -> None:
    """In place of whatever the folder holds."""
    assert journal.state.packed
    try:
        shutil.rmtree(folder, ignore_errors=True)
        permissions.make_folder(folder)
        for place, (content, is_program) in journal.load(journal.state.packed).items():
            if not (file := folder / place).resolve().is_relative_to(folder.resolve()):
                raise OSError(f"{place!r} leads out of it")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(journal.load(content).encode("latin-1"))
            file.chmod(permissions.FILE | stat.S_IXUSR * is_program)
    except OSError as error:
        raise LedgerError(f"Cannot make the workspace {folder}: {error}.") from error
