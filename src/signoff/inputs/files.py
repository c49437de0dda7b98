"""Reads files, folders, globs and uploads into items, one for each file or archive member."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import NamedTuple

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.inputs import limits
from signoff.inputs.archives import Archives, archive_around, ending_of, is_archive, temporary_file
from signoff.inputs.discovery import (
    Found,
    LeftOut,
    LinkBounds,
    UnsafeLink,
    base_of,
    count_left_out,
    files_at,
    files_matching,
    is_glob,
    is_noise,
)
from signoff.inputs.documents import is_binary, read_document
from signoff.inputs.rows import read_rows
from signoff.inputs.text import (
    FileError,
    check_encoding,
    decoded_as,
    explain,
    name_of,
    read_bytes,
    sha256_of,
)

IsResult = Callable[[Path], bool] | None
"""Tells an earlier export or receipt from a source."""


class Unfollowed(Unreadable):
    """An unsafe link. Never open it, not even to hash it or to copy it to a workspace."""


class Files(NamedTuple):
    read: list[Item | Unreadable]
    left_out: dict[str, int]
    """Hidden, ignored and exported files, and folders of them, each with its number of files."""


def read_paths(
    paths: Sequence[str | os.PathLike[str]],
    encoding: str | None = None,
    ours: Sequence[Path] = (),
    is_result: IsResult = None,
) -> Files:
    """Read each file that the paths name, once. An unreadable file stays in the scope.

    `ours` are the real paths of signoff's own files and folders. Folders and globs skip them,
    and leave out each file that `is_result`.
    """
    check_encoding(encoding)
    bounds = LinkBounds([Path(), *(base_of(expanded(path)) for path in paths)])
    found = (one for path in paths for one in _find(os.fspath(path), ours, bounds, is_result))
    return read_found(found, encoding, ours)


def expanded(typed: str | os.PathLike[str]) -> Path:
    """Expand `~` in a glob, since quoting the glob stops the shell from doing so."""
    return Path(os.path.expanduser(typed) if _is_pattern(typed) else typed)  # noqa: PTH111


def is_search(typed: str | os.PathLike[str]) -> bool:
    """Whether it is a folder, an archive or a glob, which may give other files later."""
    is_folder = os.path.isdir(typed)  # noqa: PTH112 (never raises)
    return is_folder or _is_pattern(typed) or is_archive(Path(typed))


def read_found(found: Iterable[Found], encoding: str | None, ours: Sequence[Path]) -> Files:
    scope: dict[str, Path | FileError] = {}
    left_out, archives = [], Archives(encoding)
    for one in with_members(found, archives):
        if isinstance(one, LeftOut):
            left_out.append(one)
            continue
        scope.setdefault(identity_of(one), one)
        if len(scope) > limits.MAX_ITEMS:
            raise FileError(
                path_of(one).parent, f"over the limit of {limits.MAX_ITEMS:,} files. Name fewer."
            )
    excluded = tuple(f"{one}{os.sep}" for one in ours)
    return Files(
        list(limits.within_total(_read(one, encoding, archives) for one in scope.values())),
        count_left_out(
            left_out, lambda real: real in scope or (real + os.sep).startswith(excluded)
        ),
    )


def with_members(found: Iterable[Found], archives: Archives) -> Iterator[Found]:
    """Replace each archive by its members, as if it were a folder."""
    for one in found:
        if isinstance(one, Path) and (around := archive_around(one)):
            yield from _members_at(one, around, archives)
        elif isinstance(one, Path) and is_archive(one):
            yield from _members_at(one, one, archives)
        else:
            yield one


def _members_at(path: Path, archive: Path, archives: Archives) -> Iterator[Found]:
    try:
        members = archives.members(archive)
    except FileError as error:
        yield error
        return
    if path in members:
        below = [members[path]]
    elif not (below := [one for one in members.values() if path in one.path.parents]):
        raise FileError(path, f"{archive.name} has no such file or folder. Check the path.")
    for one in below:
        if one.is_hidden and one.path != path:
            yield LeftOut(one.path)
        else:
            yield FileError(one.path, one.refusal) if one.refusal else one.path


def read_again(path: Path, encoding: str | None, is_same: Callable[[Item], bool]) -> Item:
    """Read a file that a run has read. `is_same` compares an item with the run's own.

    A run of format 1 took mail for plain text, and applied its encoding even to UTF-8 files. If
    that gives the run's item, the file is unchanged, and that item is returned.
    """
    with suppress(FileError):
        plain = Item(id=name_of(path), text=decoded_as(path, read_bytes(path), encoding))
        if is_same(plain):
            return plain
    return read_document(path, encoding)


def hashes_of(paths: Iterable[Path], encoding: str | None) -> dict[Path, str]:
    """The SHA-256 of each of the files and members that can be opened."""
    archives, hashes = Archives(encoding), {}
    for path in paths:
        with suppress(FileError, FileNotFoundError), archives.on_disk(path) as file:
            hashes[path] = sha256_of(file)
    return hashes


def wanted(
    found: Iterable[Found], named: Path, ours: Sequence[Path], is_result: IsResult = None
) -> Iterator[Found] | None:
    """Drop `ours` and other programs' own files. Returns None if nothing is left to read."""
    # If the user names a path inside one of ours, such as a run's workspace, read it.
    asked = os.path.realpath(os.path.expanduser(named)) + os.sep  # noqa: PTH111
    excluded = tuple(f"{one}{os.sep}" for one in ours if not asked.startswith(f"{one}{os.sep}"))
    kept, ahead = tee(
        LeftOut(x) if is_result and isinstance(x, Path) and x != named and is_result(x) else x
        for x in found
        if x == named or not _is_excluded(path_of(x), excluded)
    )
    return None if all(isinstance(one, LeftOut) for one in ahead) else kept


def path_of(found: Found) -> Path:
    return found if isinstance(found, Path) else found.path


def identity_of(found: Found) -> str:
    """A key that is equal for all names of one file. An unsafe link differs from its target."""
    if isinstance(found, UnsafeLink):
        return os.fspath(Path(os.path.realpath(found.path.parent), found.path.name))
    return os.path.realpath(path_of(found))


def _is_pattern(typed: str | os.PathLike[str]) -> bool:
    return is_glob(os.fspath(typed)) and not os.path.lexists(typed)


def _find(
    typed: str, ours: Sequence[Path], bounds: LinkBounds, is_result: IsResult
) -> Iterator[Found]:
    if not typed:
        raise UsageError("A path is empty. Name a file, a folder or a glob.")
    path = Path(typed)
    if _is_pattern(typed):
        files = files_matching(expanded(typed), bounds)
        if_none = (
            "no file matches. Check the pattern; `**/` reaches into subfolders. "
            "An earlier result is read only if you name it."
        )
    else:
        _require(archive_around(path) or path)
        files = files_at(path, bounds)
        if_none = (
            "the folder has no files but hidden ones, earlier results or ones that .gitignore "
            "leaves out. Name such files directly."
        )
    if (found := wanted(files, path, ours, is_result)) is None:
        raise FileError(path, if_none)
    return found


def _is_excluded(path: Path, excluded: tuple[str, ...]) -> bool:
    """Such as Windows' `Thumbs.db`, or the `~$lease.docx` that Office keeps beside an open file."""
    is_litter = is_noise(path.name) and not path.name.startswith(".")
    return is_litter or (os.path.realpath(path) + os.sep).startswith(excluded)


def _require(path: Path) -> None:
    try:
        path.lstat()
    except PermissionError:
        pass  # It may well exist, so it belongs to the scope, as unreadable.
    except OSError as error:
        raise FileError(path, explain(path, error)) from None


def _read(found: Path | FileError, encoding: str | None, archives: Archives) -> Item | Unreadable:
    if isinstance(found, FileError):
        return _unreadable(found)
    try:
        with archives.on_disk(found) as file:
            item = read_document(file, encoding)
    except FileError as error:
        return Unreadable(id=name_of(found), reason=error.reason)
    except OSError as error:
        return Unreadable(id=name_of(found), reason=explain(found, error))
    return item if file == found else item.model_copy(update={"id": name_of(found)})


def _unreadable(error: FileError) -> Unreadable:
    kind = Unfollowed if isinstance(error, UnsafeLink) else Unreadable
    return kind(id=name_of(error.path), reason=error.reason)


@dataclass(frozen=True, slots=True)
class Upload:
    """A file that came over the network. Its name is only a label, and is never used as a path."""

    name: str
    data: bytes


def of_text(name: str, text: str) -> Upload | Item:
    """Wrap named text. With a name like `lease.pdf`, it is the PDF's extracted text, not a PDF."""
    if is_binary(ending_of(name)) or is_archive(Path(name)):
        return Item(id=name, text=text)
    return Upload(name, text.encode(errors="surrogatepass"))


def read_upload(upload: Upload) -> Item | Unreadable:
    with temporary_file(upload.name, upload.data) as file:
        try:
            return read_document(file, None).model_copy(update={"id": upload.name})
        except FileError as error:
            return Unreadable(id=upload.name, reason=error.reason)


def read_uploaded_rows(upload: Upload) -> list[Item]:
    with temporary_file(upload.name, upload.data) as file:
        try:
            rows = read_rows(file)
        except UsageError as error:
            raise UsageError(str(error).replace(name_of(file), upload.name)) from None
    return [row.model_copy(update={"id": f"{upload.name}#{n}"}) for n, row in enumerate(rows, 1)]
