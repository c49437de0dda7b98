"""A run's items: gathered as it starts, and compared with their files when it resumes."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from signoff.core.contract import Item, Unreadable
from signoff.core.encoding import content_hash, encode
from signoff.core.errors import UsageError
from signoff.core.events import RunStarted, Table
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.inputs.discovery import base_of
from signoff.inputs.documents import read_document
from signoff.inputs.files import (
    Unfollowed,
    Upload,
    expanded,
    is_search,
    read_paths,
    read_upload,
    read_uploaded_rows,
)
from signoff.inputs.rows import read_rows
from signoff.inputs.text import FileError, name_of, sha256_of
from signoff.store.location import own_files
from signoff.store.secrets import STRUCK

Place = str | os.PathLike[str]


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

        return replace(
            self,
            found=[one.model_copy(update={"id": short(one.id)}) for one in self.found],
            files=[short(name) for name in self.files],
            table=self.table and self.table.model_copy(update={"file": short(self.table.file)}),
            originals={short(name): sha for name, sha in self.originals.items()},
            left_out={short(name): count for name, count in self.left_out.items()},
            searched=[*map(short, self.searched)],
            own_files=[*map(short, self.own_files)],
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
    found, left_out = read_paths(paths, encoding, ours)
    found += read_rows(rows, encoding, sheet) if rows else []
    found += [one for one in named if isinstance(one, Item)]
    searched = [expanded(path) for path in paths if is_search(path)]
    return Scope(
        found,
        files(found, named),
        table(found, named, sheet),
        originals(found, named),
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
    found = [read_upload(one) if isinstance(one, Upload) else one for one in sent]
    uploads = [(x, y) for x, y in zip(sent, found, strict=True) if isinstance(x, Upload)]
    names = [one.name for one, item in uploads if isinstance(item, Item)]
    hashes = {one.name: content_hash(one.data) for one, item in uploads if _needs_hash(item)}
    if rows is None:
        return Scope(found, names, originals=hashes, uploaded=True)
    row_items = read_uploaded_rows(rows)
    whole = Table(file=rows.name, rows=len(row_items), sha256=content_hash(rows.data))
    names = [*dict.fromkeys([*names, rows.name])]
    return Scope([*found, *row_items], names, whole, hashes, uploaded=True)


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


def originals(found: list[Item | Unreadable], named: list[Place | Item]) -> dict[str, str]:
    made, hashes = {one.id for one in named if isinstance(one, Item)}, {}
    for item in found:
        if item.id not in made and _needs_hash(item):
            with suppress(FileError):  # Its name may not be UTF-8, and its id then is no path.
                hashes[item.id] = sha256_of(Path(item.id))
    return hashes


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


def changed(state: State, values: Values) -> Iterator[str]:
    """The files that now differ from the run's snapshot. An upload has no file here."""
    if state.started.origin.uploaded:
        return
    folder, encoding, items = Path(state.origin.folder), state.origin.encoding, state.started.items

    def differs(name: str, item: Item) -> bool:
        if name not in items:
            return True
        now, then = encode(snapshot(item)), values.data(items[name])
        return now != then and not (state.started.format == 1 and _is_masked_copy(now, then))

    table = state.started.table
    for name in state.started.files:
        try:
            if table and name == table.file:
                if table.sha256 and table.sha256 == _hash_of(folder / name):
                    continue
                rows = read_rows(folder / name, encoding, table.sheet)
                same = len(rows) == table.rows and not any(map(differs, table.ids, rows))
            else:
                same = name not in items or not differs(
                    name, read_document(folder / name, encoding)
                )
        except UsageError:
            same = False
        if not same:
            yield name


def _is_masked_copy(now: bytes, then: bytes) -> bool:
    """Format 1 stored `[secret]` in place of each credential, and kept no trace of its value."""
    first, *rest = then.split(STRUCK.encode())
    between = b"".join(b"(?>.+?%b)" % re.escape(part) for part in rest[:-1])
    pattern = b"%b%b.+%b" % (re.escape(first), between, re.escape(rest[-1])) if rest else None
    return bool(pattern and re.fullmatch(pattern, now))
