"""Files, folders and globs as items: one for each file."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.inputs import limits
from signoff.inputs.documents import read_document
from signoff.inputs.finding import Found, files_at, files_matching, is_glob
from signoff.inputs.text import FileError, check_encoding, explain, name_of


def read_paths(
    paths: Sequence[str | os.PathLike[str]], encoding: str | None = None, ours: Sequence[Path] = ()
) -> list[Item | Unreadable]:
    """Every file that the paths name, once. One that cannot be read stays in the scope.

    No folder or glob gives one of `ours`, which are real paths, or a file below one.
    """
    check_encoding(encoding)
    scope: dict[str, Found] = {}
    for path in paths:
        for found in _find(os.fspath(path), ours):
            real = os.path.realpath(found if isinstance(found, Path) else found.path)
            scope.setdefault(real, found)
            if len(scope) > limits.MAX_ITEMS:
                raise FileError(
                    Path(path), f"over the limit of {limits.MAX_ITEMS:,} files. Name fewer."
                )
    return list(limits.within_total(_read(found, encoding) for found in scope.values()))


def _find(typed: str, ours: Sequence[Path]) -> Iterator[Found]:
    if not typed:
        raise UsageError("A path is empty. Name a file, a folder or a glob.")
    path = Path(typed)
    if is_glob(typed) and not os.path.lexists(path):
        # The quotes around a glob keep the shell from expanding its `~` too.
        files = files_matching(Path(os.path.expanduser(typed)))  # noqa: PTH111 (never raises)
        if_none = "no file matches. Check the pattern; `**/` reaches into subfolders."
    else:
        _require(path)
        files = files_at(path)
        if_none = (
            "the folder has no files but hidden ones or ones that .gitignore leaves out. "
            "Name such files directly or with a glob."
        )
    # To name a path inside one of ours, such as a run's workspace, is to ask for it.
    asked = os.path.realpath(os.path.expanduser(typed)) + os.sep  # noqa: PTH111
    shunned = tuple(f"{one}{os.sep}" for one in ours if not asked.startswith(f"{one}{os.sep}"))
    files = (found for found in files if found == path or not _is_left_out(found, shunned))
    if (first := next(files, None)) is None:
        raise FileError(path, if_none)
    yield first
    yield from files


def _is_left_out(found: Found, shunned: tuple[str, ...]) -> bool:
    """Office keeps a file such as `~$lease.docx` beside each document that is open."""
    path = found if isinstance(found, Path) else found.path
    return path.name.startswith("~$") or (os.path.realpath(path) + os.sep).startswith(shunned)


def _require(path: Path) -> None:
    try:
        path.lstat()
    except PermissionError:
        pass  # It may well exist, so it belongs to the scope, as unreadable.
    except OSError as error:
        raise FileError(path, explain(path, error)) from None


def _read(found: Found, encoding: str | None) -> Item | Unreadable:
    if isinstance(found, FileError):
        return _unreadable(found)
    try:
        return read_document(found, encoding)
    except FileError as error:
        return _unreadable(error)


def _unreadable(error: FileError) -> Unreadable:
    return Unreadable(id=name_of(error.path), reason=error.reason)
