"""A task's `answers`: a table with a row for each item, and a key for each column."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from signoff.core.contract import as_text
from signoff.core.errors import clip, listed, suggest
from signoff.inputs.rows import read_rows
from signoff.inputs.text import FileError

ITEM_KEYS = ("file", "row", "item", "id")
"""The first of these that the table has says which item a row is about."""


class AnswersFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        rows = [item.fields for item in read_rows(path, encoding)]
        keys = {key.casefold(): key for row in rows for key in row}
        self._kind = next((kind for kind in ITEM_KEYS if kind in keys), None)
        if not self._kind:
            raise FileError(path, "no key names the item. Give each row a `file`, `row` or `item`.")
        key = keys[self._kind]
        self._rows = [(as_text(row.get(key) or "").strip(), _values(row, key)) for row in rows]
        for number, (name, values) in enumerate(self._rows, 1):
            if not (name and values):
                raise FileError(path, f"data row {number} needs a `{key}`, and an answer or null.")

    def files(self) -> list[Path]:
        """The files that it names, which are relative to it."""
        if self._kind != "file":
            raise ValueError("its `answers` name no files, so give `files` or `rows`")
        return [self.path.parent / name for name, _ in self._rows]

    def by_item(self, ids: Sequence[str], folder: Path) -> dict[str, Any]:
        """`ids` are relative to `folder`."""
        known = self._names(ids, folder)
        found: dict[str, Any] = {}
        for number, (name, values) in enumerate(self._rows, 1):
            item = known.get(_path(self.path.parent, name) if self._kind == "file" else name)
            if item is None:
                hint = suggest(name, ids if self._kind == "file" else known)
                fault = f"names {clip(name, 80)!r}, which is no item of the task. {hint}"
                raise FileError(self.path, f"data row {number} {fault}")
            if found.setdefault(item, values) is not values:
                raise FileError(
                    self.path, f"data row {number} is the second for {item}. Remove one."
                )
        return found

    def _names(self, ids: Sequence[str], folder: Path) -> dict[str, str]:
        if self._kind == "file":
            return {_path(folder, one): one for one in ids}
        if self._kind == "row":
            return {one.rpartition("#")[2]: one for one in ids if "#" in one}
        return {one: one for one in ids}


def _path(folder: Path, name: str) -> str:
    return os.path.realpath(folder / name)


def _values(row: Mapping[str, Any], item_key: str) -> dict[str, Any]:
    """A spreadsheet has an empty cell for null."""
    return {key: None if value == "" else value for key, value in row.items() if key != item_key}


def for_columns(
    expected: Mapping[str, Any], columns: Sequence[str]
) -> tuple[dict[str, Any], list[str]]:
    """The expected values under the names of the run's columns, and the keys that name none."""
    names = {_plain(name): name for name in columns}
    found, unasked = {}, []
    for item, values in expected.items():
        if not isinstance(values, dict):
            if values is not None and len(columns) > 1:
                raise ValueError(f"for {item}, give an object with a key for each column.")
            found[item] = dict.fromkeys(columns, values)
        elif not columns:
            if len(values) > 1:
                keys = clip(listed(values))
                raise ValueError(
                    f"it has answers for {keys}. Ask for them with --field or --fields."
                )
            found[item] = values
        elif asked := {names[_plain(k)]: v for k, v in values.items() if _plain(k) in names}:
            found[item] = asked
            unasked += [key for key in values if _plain(key) not in names]
        else:
            keys, ours = clip(listed(values)), clip(listed(columns))
            raise ValueError(f"{item} has answers for {keys}, and the columns are {ours}.")
    return found, unasked


def _plain(name: str) -> str:
    return "_".join(name.casefold().split())
