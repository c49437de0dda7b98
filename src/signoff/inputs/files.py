"""Files, folders and globs as items: one for each file."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from pathlib import Path
from typing import NamedTuple

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.inputs import limits
from signoff.inputs.documents import read_document
from signoff.inputs.finding import (
    Bounds,
    Found,
    StrayLink,
    base_of,
    files_at,
    files_matching,
    is_glob,
)
from signoff.inputs.left_out import LeftOut, tally
from signoff.inputs.text import FileError, check_encoding, explain, name_of


class Unfollowed(Unreadable):
    """A stray link. Nothing may open it, not even to hash it or to copy it to a workspace."""


class Files(NamedTuple):
    read: list[Item | Unreadable]
    left_out: dict[str, int]
    """Hidden and ignored files, and folders of them, each with its number of files."""


def read_paths(
    paths: Sequence[str | os.PathLike[str]], encoding: str | None = None, ours: Sequence[Path] = ()
) -> Files:
    """Every file that the paths name, once. One that cannot be read stays in the scope.

    No folder or glob gives one of `ours`, which are real paths, or a file below one.
    """
    check_encoding(encoding)
    bounds = Bounds([Path(), *(base_of(expanded(path)) for path in paths)])
    found = (one for path in paths for one in _find(os.fspath(path), ours, bounds))
    return read_found(found, encoding, ours)


def expanded(typed: str | os.PathLike[str]) -> Path:
    """The quotes around a glob keep the shell from expanding its `~` too."""
    return Path(os.path.expanduser(typed) if _is_pattern(typed) else typed)  # noqa: PTH111


def is_search(typed: str | os.PathLike[str]) -> bool:
    """Is it a folder or a glob, which may stand for other files tomorrow?"""
    return _is_pattern(typed) or os.path.isdir(typed)  # noqa: PTH112 (never raises)


def read_found(found: Iterable[Found], encoding: str | None, ours: Sequence[Path]) -> Files:
    scope: dict[str, Path | FileError] = {}
    passed_over = []
    for one in found:
        if isinstance(one, LeftOut):
            passed_over.append(one)
            continue
        scope.setdefault(identity_of(one), one)
        if len(scope) > limits.MAX_ITEMS:
            raise FileError(
                path_of(one).parent, f"over the limit of {limits.MAX_ITEMS:,} files. Name fewer."
            )
    shunned = tuple(f"{one}{os.sep}" for one in ours)
    return Files(
        list(limits.within_total(_read(one, encoding) for one in scope.values())),
        tally(passed_over, lambda real: real in scope or (real + os.sep).startswith(shunned)),
    )


def wanted(found: Iterable[Found], named: Path, ours: Sequence[Path]) -> Iterator[Found] | None:
    """Without `ours` and Office's lock files. None if that leaves nothing to read."""
    # To name a path inside one of ours, such as a run's workspace, is to ask for it.
    asked = os.path.realpath(os.path.expanduser(named)) + os.sep  # noqa: PTH111
    shunned = tuple(f"{one}{os.sep}" for one in ours if not asked.startswith(f"{one}{os.sep}"))
    kept, ahead = tee(x for x in found if x == named or not _is_shunned(path_of(x), shunned))
    return None if all(isinstance(one, LeftOut) for one in ahead) else kept


def path_of(found: Found) -> Path:
    return found if isinstance(found, Path) else found.path


def identity_of(found: Found) -> str:
    """Equal for all the names of one file. A stray link is not the file that it leads to."""
    if isinstance(found, StrayLink):
        return os.fspath(Path(os.path.realpath(found.path.parent), found.path.name))
    return os.path.realpath(path_of(found))


def _is_pattern(typed: str | os.PathLike[str]) -> bool:
    return is_glob(os.fspath(typed)) and not os.path.lexists(typed)


def _find(typed: str, ours: Sequence[Path], bounds: Bounds) -> Iterator[Found]:
    if not typed:
        raise UsageError("A path is empty. Name a file, a folder or a glob.")
    path = Path(typed)
    if _is_pattern(typed):
        files = files_matching(expanded(typed), bounds)
        if_none = "no file matches. Check the pattern; `**/` reaches into subfolders."
    else:
        _require(path)
        files = files_at(path, bounds)
        if_none = (
            "the folder has no files but hidden ones or ones that .gitignore leaves out. "
            "Name such files directly or with a glob."
        )
    if (found := wanted(files, path, ours)) is None:
        raise FileError(path, if_none)
    return found


def _is_shunned(path: Path, shunned: tuple[str, ...]) -> bool:
    """Office keeps a file such as `~$lease.docx` beside each document that is open."""
    return path.name.startswith("~$") or (os.path.realpath(path) + os.sep).startswith(shunned)


def _require(path: Path) -> None:
    try:
        path.lstat()
    except PermissionError:
        pass  # It may well exist, so it belongs to the scope, as unreadable.
    except OSError as error:
        raise FileError(path, explain(path, error)) from None


def _read(found: Path | FileError, encoding: str | None) -> Item | Unreadable:
    if isinstance(found, FileError):
        return _unreadable(found)
    try:
        return read_document(found, encoding)
    except FileError as error:
        return _unreadable(error)


def _unreadable(error: FileError) -> Unreadable:
    kind = Unfollowed if isinstance(error, StrayLink) else Unreadable
    return kind(id=name_of(error.path), reason=error.reason)
