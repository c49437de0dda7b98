"""A run's items: gathered as it starts, and compared with their files when it resumes."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from signoff.core.contract import Item, Unreadable
from signoff.core.errors import UsageError
from signoff.core.state import State
from signoff.inputs.documents import read_document
from signoff.inputs.files import read_paths
from signoff.inputs.rows import read_rows
from signoff.store.journal import blob
from signoff.store.secrets import Redactor

Place = str | os.PathLike[str]


def gather(
    named: list[Place | Item], rows: Place | None, encoding: str | None, ledger: Place | None = None
) -> list[Item | Unreadable]:
    paths = [one for one in named if not isinstance(one, Item)]
    found = read_paths(paths, encoding, _ledger_files(ledger)) if paths else []
    found += read_rows(rows, encoding) if rows else []
    found += [one for one in named if isinstance(one, Item)]
    for name, times in Counter(item.id for item in found).most_common(1):
        if times > 1:
            raise UsageError(f"{times} items have the id {name!r}. Give each its own.")
    return found


def _ledger_files(ledger: Place | None) -> list[Path]:
    if ledger is None:
        return []
    file = Path(ledger).resolve()
    beside = [f"{file}{end}" for end in ("", "-wal", "-shm", "-journal", "-locks")]
    return [*map(Path, beside), file.parent / f"{file.stem}-workspaces"]


def files(found: list[Item | Unreadable], named: list[Place | Item]) -> list[str]:
    made = {one.id for one in named if isinstance(one, Item)}
    read = (one for one in found if isinstance(one, Item) and one.id not in made)
    return list(dict.fromkeys(one.id.rpartition("#")[0] if one.fields else one.id for one in read))


def snapshot(item: Item) -> dict[str, Any]:
    """Without its id, so that equal content is stored once."""
    fields = {"fields": item.fields} if item.fields else {}
    return item.model_dump(mode="json", exclude={"id", "fields"}, exclude_none=True) | fields


def changed(state: State, redact: Redactor) -> Iterator[str]:
    """The files that no longer say what the run's snapshot does."""
    folder, encoding, items = Path(state.origin.folder), state.origin.encoding, state.started.items

    def differs(name: str, item: Item) -> bool:
        return blob(snapshot(item), redact)[0] != items.get(name)

    for name in state.started.files:
        try:
            if name in items:
                same = not differs(name, read_document(folder / name, encoding))
            else:
                rows = read_rows(folder / name, encoding)
                same = f"{name}#{len(rows) + 1}" not in items and not any(
                    differs(f"{name}#{place}", row) for place, row in enumerate(rows, 1)
                )
        except UsageError:
            same = False
        if not same:
            yield name
