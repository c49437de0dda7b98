"""A run's items: gathered as it starts, and compared with their files when it resumes."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from signoff.core.closure import part_name
from signoff.core.contract import Item, Unreadable
from signoff.core.encoding import content_hash, encode
from signoff.core.errors import UsageError
from signoff.core.events import RunStarted, Table
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.inputs import limits
from signoff.inputs.archives import Archives, temporary_file
from signoff.inputs.discovery import base_of
from signoff.inputs.files import (
    Unfollowed,
    Upload,
    expanded,
    hashes_of,
    is_search,
    read_again,
    read_found,
    read_paths,
    read_uploaded_rows,
)
from signoff.inputs.rows import read_rows
from signoff.inputs.text import FileError, name_of, sha256_of
from signoff.outputs.files import is_export
from signoff.store.location import own_files
from signoff.store.secrets import STRUCK

Place = str | os.PathLike[str]
Change = Literal["changed", "gone"]


@dataclass(frozen=True, slots=True)
class Scope:
    """The items, and what `RunStarted` says of the files that they come from."""

    found: list[Item | Unreadable]
    files: list[str]
    table: Table | None = None
    originals: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, int] = field(default_factory=dict)
    uploaded: bool = False
    searched: list[str] = field(default_factory=list)
    own_files: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name, times in Counter(item.id for item in self.found).most_common(1):
            if times > 1:
                raise UsageError(f"{times} items have the id {name!r}. Give each its own.")

    def relative_to(self, folder: Path) -> "Scope":
        """With each name as it would be if the paths had been given in that folder."""
        prefix = f"{name_of(folder).removesuffix('/')}/"

        def short(name: str) -> str:
            return "./" if name in (prefix, prefix[:-1]) else name.removeprefix(prefix)

        return self.renamed(short)

    def renamed(self, new: Callable[[str], str]) -> "Scope":
        return replace(
            self,
            found=[one.model_copy(update={"id": new(one.id)}) for one in self.found],
            files=[*map(new, self.files)],
            table=self.table and self.table.model_copy(update={"file": new(self.table.file)}),
            originals={new(name): sha for name, sha in self.originals.items()},
            left_out={new(name): count for name, count in self.left_out.items()},
            searched=[*map(new, self.searched)],
            own_files=[*map(new, self.own_files)],
        )


def of_paths(
    named: list[Place | Item],
    rows: Place | None,
    encoding: str | None,
    ledger: Place | None = None,
    sheet: str | None = None,
) -> Scope:
    if sheet is not None and not rows:
        raise UsageError("--sheet names a sheet of the workbook that --rows gives. Give that too.")
    paths = [one for one in named if not isinstance(one, Item)]
    ours = own_files(ledger) if ledger and paths else []
    found, left_out = read_paths(paths, encoding, ours, is_export)
    found += read_rows(rows, encoding, sheet) if rows else []
    found += [one for one in named if isinstance(one, Item)]
    searched = [expanded(path) for path in paths if is_search(path)]
    return Scope(
        found,
        files(found, named),
        table(found, named, sheet),
        originals(found, named, encoding),
        left_out,
        searched=[*map(name_of, searched)],
        own_files=own_files_in(searched, ours),
    )


def own_files_in(searched: Sequence[Path], ours: Sequence[Path]) -> list[str]:
    """Those of `ours` that a folder or glob skipped, named as its items would be."""
    bases = {base: Path(os.path.realpath(base)) for base in map(base_of, searched)}
    return [
        name_of(base / one.relative_to(real))
        for base, real in bases.items()
        for one in ours
        if real in one.parents
    ]


def of_uploads(sent: Sequence[Upload | Item], rows: Upload | None = None) -> Scope:
    """An `Item` among them is content that was sent inline, and not as a file."""
    names: list[str] = []
    hashes: dict[str, str] = {}
    left_out: dict[str, int] = {}

    def read() -> Iterator[Item | Unreadable]:
        for one in sent:
            part = _of_upload(one) if isinstance(one, Upload) else Scope([one], [])
            names.extend(part.files)
            hashes.update(part.originals)
            left_out.update(part.left_out)
            yield from part.found

    found = list(limits.within_total(read()))
    if rows is None:
        return Scope(found, names, None, hashes, left_out, uploaded=True)
    row_items = read_uploaded_rows(rows)
    whole = Table(file=rows.name, rows=len(row_items), sha256=content_hash(rows.data))
    names = [*dict.fromkeys([*names, rows.name])]
    return Scope([*found, *row_items], names, whole, hashes, left_out, uploaded=True)


def _of_upload(upload: Upload) -> Scope:
    with temporary_file(upload.name, upload.data) as file:
        found, left_out = read_found([file], None, [])
        read = Scope(found, files(found, []), None, originals(found, []), left_out)
    return read.renamed(lambda name: upload.name + name.removeprefix(name_of(file)))


def of_run(state: State, values: Values) -> Scope:
    """The items of an earlier run, as it read them."""
    started, origin = state.started, state.started.origin

    def found(name: str) -> Item | Unreadable:
        if name in started.items:
            return values.item(name, started.items[name])
        kind = Unfollowed if name in origin.unfollowed else Unreadable
        return kind(id=name, reason=started.unreadable[name])

    return Scope(
        [*map(found, state.scope)],
        [*started.files],
        started.table,
        started.originals,
        started.left_out,
        origin.uploaded,
        origin.searched or [],
        origin.own_files,
    )


def files(found: list[Item | Unreadable], named: list[Place | Item]) -> list[str]:
    read = _from_files(found, named)
    return list(dict.fromkeys(one.id.rpartition("#")[0] if one.fields else one.id for one in read))


def table(
    found: list[Item | Unreadable], named: list[Place | Item], sheet: str | None
) -> Table | None:
    rows = [one.id for one in _from_files(found, named) if one.fields]
    if not rows:
        return None
    file = rows[0].rpartition("#")[0]
    return Table(file=file, rows=len(rows), sheet=sheet, sha256=_hash_of(Path(file)))


def _hash_of(file: Path) -> str | None:
    try:
        return sha256_of(file) if file.is_file() else None
    except FileError:
        return None


def originals(
    found: list[Item | Unreadable], named: list[Place | Item], encoding: str | None = None
) -> dict[str, str]:
    """A file whose name is not UTF-8 has none, since its id is no path."""
    made = {one.id for one in named if isinstance(one, Item)}
    ids = {Path(one.id): one.id for one in found if one.id not in made and _needs_hash(one)}
    return {ids[path]: sha for path, sha in hashes_of(ids, encoding).items()}


def _needs_hash(item: Item | Unreadable) -> bool:
    """A converted document's text does not identify its bytes, and an unreadable one has none."""
    return item.places is not None if isinstance(item, Item) else not isinstance(item, Unfollowed)


def _from_files(found: list[Item | Unreadable], named: list[Place | Item]) -> Iterator[Item]:
    """Of these, the rows have fields and the files have none."""
    made = {one.id for one in named if isinstance(one, Item)}
    return (one for one in found if isinstance(one, Item) and one.id not in made)


def snapshot(item: Item) -> dict[str, Any]:
    """Without its id, so that equal content is stored once."""
    fields = {"fields": item.fields} if item.fields else {}
    return item.model_dump(mode="json", exclude={"id", "fields"}, exclude_defaults=True) | fields


def paths(started: RunStarted) -> list[str]:
    """The run's files on this machine. An upload's name is the caller's text, never a path."""
    unfollowed = set(started.origin.unfollowed)
    names = [*started.files, *(name for name in started.unreadable if name not in unfollowed)]
    return [] if started.origin.uploaded else names


def unread_parts(state: State) -> dict[str, str]:
    """The name of each part of an item that could not be read, with its item."""
    unread = state.started.unread.items()
    return {part_name(item, part): item for item, parts in unread for part in parts}


def changed(state: State, values: Values) -> dict[str, Change]:
    """The files that now differ from what the run read. An upload has no file here."""
    return {} if state.started.origin.uploaded else dict(_changes(state, values))


def _changes(state: State, values: Values) -> Iterator[tuple[str, Change]]:
    started, folder = state.started, Path(state.origin.folder)
    archives = Archives(state.origin.encoding)
    for name in started.files:
        try:
            with archives.on_disk(folder / name) as file:
                if not os.path.exists(file):  # noqa: PTH110 (never raises)
                    yield name, "gone"
                elif not is_unchanged(name, file, state, values):
                    yield name, "changed"
        except FileNotFoundError:
            yield name, "gone"
        except FileError:
            yield name, "changed"


def is_unchanged(name: str, file: Path, state: State, values: Values) -> bool:
    """Whether `file` is what the run read as `name`.

    The same bytes are enough, since a newer converter may give another text for them.
    """
    started, encoding = state.started, state.origin.encoding

    def is_same(name: str, item: Item) -> bool:
        if name not in started.items:
            return False
        now, then = encode(snapshot(item)), values.data(started.items[name])
        return now == then or (started.format == 1 and _is_masked_copy(now, then))

    try:
        if (table := started.table) and name == table.file:
            if table.sha256 and table.sha256 == _hash_of(file):
                return True
            rows = read_rows(file, encoding, table.sheet)
            return len(rows) == table.rows and all(map(is_same, table.ids, rows))
        if name not in started.items or started.originals.get(name) == sha256_of(file):
            return True
        return is_same(name, read_again(file, encoding, partial(is_same, name)))
    except UsageError:
        return False


def _is_masked_copy(now: bytes, then: bytes) -> bool:
    """Format 1 stored `[secret]` in place of each credential, and kept no trace of its value."""
    first, *rest = then.split(STRUCK.encode())
    between = b"".join(b"(?>.+?%b)" % re.escape(part) for part in rest[:-1])
    pattern = b"%b%b.+%b" % (re.escape(first), between, re.escape(rest[-1])) if rest else None
    return bool(pattern and re.fullmatch(pattern, now))
