"""Telling which files were added to the folders and globs that a run named."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from signoff.inputs.discovery import Found, LeftOut, LinkBounds, base_of, files_matching
from signoff.inputs.files import identity_of, path_of, wanted
from signoff.inputs.text import name_of
from signoff.outputs.earlier import standing_in
from signoff.outputs.export import KINDS
from signoff.outputs.receipt.envelope import MOST_BYTES
from signoff.outputs.receipt.format import Receipt

Placer = Callable[[str], Path]
"""Gives the path for a name in the receipt. A relative one starts from the sources' folder."""


def new_files(receipt: Receipt, folder: Path, place: Placer, receipt_file: Path) -> Iterator[str]:
    if not receipt.searched:
        return
    names = {item.id for item in receipt.items} | receipt.coverage.left_out.keys()
    known = {os.path.realpath(folder / place(name)) for name in names if "\0" not in name}
    known.add(os.path.realpath(receipt_file))
    left_out = _left_out_whole(receipt)
    for name, found in _found(receipt, folder, place):
        if name in names or name.startswith(left_out) or identity_of(found) in known:
            continue
        known.add(identity_of(found))
        if not (isinstance(found, Path) and _is_export(found)):
            yield name


def _found(receipt: Receipt, folder: Path, place: Placer) -> Iterator[tuple[str, Found]]:
    """What a run would take in today, under the names that it would give."""
    patterns = [place(name) for name in receipt.searched or () if "\0" not in name]
    own = (folder / place(name) for name in receipt.own_files if "\0" not in name)
    ours = [Path(os.path.realpath(path)) for path in own]
    bounds = LinkBounds([folder, *(folder / base_of(pattern, folder) for pattern in patterns)])
    for pattern in patterns:
        for found in wanted(files_matching(pattern, bounds, folder), folder / pattern, ours) or ():
            if not isinstance(found, LeftOut):
                path = path_of(found)
                yield name_of(path if pattern.is_absolute() else path.relative_to(folder)), found


def _left_out_whole(receipt: Receipt) -> tuple[str, ...]:
    """A copy of the sources may lack the `.gitignore` that left these folders out."""
    folders = (name for name in receipt.coverage.left_out if name.endswith("/"))
    return tuple(x for x in folders if not any(item.id.startswith(x) for item in receipt.items))


def _is_export(file: Path) -> bool:
    """A result or a receipt, which may well be kept beside its sources."""
    with suppress(OSError):
        if file.suffix.lower()[1:] in KINDS and file.is_file():
            return 0 < file.stat().st_size <= MOST_BYTES and standing_in(file) is not None
    return False
