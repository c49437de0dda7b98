"""The files that an assistant may name: those in the one folder that the operator named."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from signoff.core.contract import Item
from signoff.core.errors import clip
from signoff.inputs.files import read_paths
from signoff.inputs.finding import files_matching
from signoff.inputs.left_out import LeftOut
from signoff.server.refusals import Invalid


def read(folder: Path | None, paths: Sequence[str]) -> list[Item]:
    """An item for each file, with its path in the folder for an id. `folder` is a real path."""
    if folder is None:
        if paths:
            raise Invalid("This server reads no files. Give their text as `items`.")
        return []
    files = dict.fromkeys(file for path in paths for file in _find(folder, path))
    return [_item(folder, file) for file in files]


def _find(folder: Path, typed: str) -> Iterator[Path]:
    # Before anything is looked up, so that no error tells what lies outside.
    if "\0" in typed or not _is_open(folder, Path(os.path.normpath(folder / typed))):
        raise Invalid(f"{clip(typed)!r} is hidden, or outside the folder that this server reads.")
    found = [
        x
        for x in files_matching(Path(os.path.normpath(folder / typed)))
        if not isinstance(x, LeftOut)
    ]
    if not found:
        raise Invalid(f"No file matches {clip(typed)!r}.")
    for file in found:
        if not (isinstance(file, Path) and _is_open(folder, Path(os.path.realpath(file)))):
            raise Invalid(
                f"{clip(typed)!r} takes in a link that leads outside, or a folder that cannot be "
                "listed. Name the files more narrowly."
            )
        yield file


def _is_open(folder: Path, path: Path) -> bool:
    if not path.is_relative_to(folder):
        return False
    return not any(part.startswith(".") for part in path.relative_to(folder).parts)


def _item(folder: Path, file: Path) -> Item:
    name = file.relative_to(folder).as_posix()
    (found,) = read_paths([file]).read
    if not isinstance(found, Item):
        raise Invalid(f"{name}: {found.reason}")
    return found.model_copy(update={"id": name})
