"""The files that an assistant may name: those in the one folder that the operator named."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from signoff.core.errors import clip
from signoff.inputs.discovery import Found, LeftOut, LinkBounds, files_matching
from signoff.inputs.files import is_search, path_of, read_found, wanted
from signoff.inputs.text import name_of
from signoff.server.refusals import Invalid
from signoff.teams import scope
from signoff.teams.scope import Scope


def read(folder: Path | None, paths: Sequence[str], ours: Sequence[Path]) -> Scope:
    """An item for each file, with its path in the folder for an id. `folder` is a real path."""
    if folder is None:
        if paths:
            raise Invalid("This server reads no files. Give their text as `items`.")
        return Scope([], [])
    found, left_out = read_found(
        (x for path in paths for x in _find(folder, path, ours)), None, ours
    )
    files, originals = scope.files(found, []), scope.originals(found, [])
    named = (Path(os.path.normpath(folder / path)) for path in paths)
    searched = [path for path in named if is_search(path)]
    return Scope(
        found,
        files,
        originals=originals,
        left_out=left_out,
        searched=[*map(name_of, searched)],
        own_files=scope.own_files_in(searched, ours),
    ).relative_to(folder)


def _find(folder: Path, typed: str, ours: Sequence[Path]) -> Iterator[Found]:
    # Before anything is looked up, so that no error tells what lies outside.
    if "\0" in typed or not _is_open(folder, path := Path(os.path.normpath(folder / typed))):
        raise Invalid(f"{clip(typed)!r} is hidden, or outside the folder that this server reads.")
    if (found := wanted(files_matching(path, LinkBounds([folder])), path, ours)) is None:
        raise Invalid(f"No file matches {clip(typed)!r}.")
    for one in found:
        # What is left out is only named, so it is enough that its folder may be seen.
        seen = one.path.parent if isinstance(one, LeftOut) else path_of(one)
        if not _is_open(folder, Path(os.path.realpath(seen))):
            raise Invalid(
                f"{clip(typed)!r} takes in a link that leads outside. Name the files more narrowly."
            )
        yield one


def _is_open(folder: Path, path: Path) -> bool:
    if not path.is_relative_to(folder):
        return False
    return not any(part.startswith(".") for part in path.relative_to(folder).parts)
