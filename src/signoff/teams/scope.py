"""A run's items: gathered as it starts, and compared with their files when it resumes."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.core.origins import Table
from signoff.core.state import State
from signoff.inputs.documents import read_document
from signoff.inputs.files import read_paths
from signoff.inputs.rows import read_rows
from signoff.inputs.text import FileError, sha256_of
from signoff.store.journal import blob
from signoff.store.location import own_files
from signoff.store.secrets import Redactor

Place = str | os.PathLike[str]


def gather(
    named: list[Place | Item],
    rows: Place | None,
    encoding: str | None,
    ledger: Place | None = None,
    sheet: str | None = None,
) -> list[Item | Unreadable]:
    if sheet is not None and not rows:
        raise UsageError("--sheet names a sheet of the workbook that --rows gives. Give that too.")
    paths = [one for one in named if not isinstance(one, Item)]
    found = read_paths(paths, encoding, own_files(ledger) if ledger else []) if paths else []
    found += read_rows(rows, encoding, sheet) if rows else []
    found += [one for one in named if isinstance(one, Item)]
    for name, times in Counter(item.id for item in found).most_common(1):
        if times > 1:
            raise UsageError(f"{times} items have the id {name!r}. Give each its own.")
    return found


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
    hashes = {}
    for item in _from_files(found, named):
        if item.places is not None:
            with suppress(FileError):  # Its name may not be UTF-8, and its id then is no path.
                hashes[item.id] = sha256_of(Path(item.id))
    return hashes


def _from_files(found: list[Item | Unreadable], named: list[Place | Item]) -> Iterator[Item]:
    """Of these, the rows have fields and the files have none."""
    made = {one.id for one in named if isinstance(one, Item)}
    return (one for one in found if isinstance(one, Item) and one.id not in made)


def snapshot(item: Item) -> dict[str, Any]:
    """Without its id, so that equal content is stored once."""
    fields = {"fields": item.fields} if item.fields else {}
    return item.model_dump(mode="json", exclude={"id", "fields"}, exclude_none=True) | fields


def changed(state: State, redact: Redactor) -> Iterator[str]:
    """The files that no longer say what the run's snapshot does."""
    folder, encoding, items = Path(state.origin.folder), state.origin.encoding, state.started.items

    def differs(name: str, item: Item) -> bool:
        return blob(snapshot(item), redact)[0] != items.get(name)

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
