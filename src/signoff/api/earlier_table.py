"""Copies a run's cells and documents for a follow-up, which must outlive that run."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from signoff.config.fields import Columns, read_fields
from signoff.core import closure, result
from signoff.core.cells import RESULT, Cell, Column, columns_of, is_empty
from signoff.core.contract import as_text
from signoff.core.events import EarlierTable, Hash
from signoff.core.follow_up import table_of
from signoff.core.labels import UNLABELLED, Labels
from signoff.core.records import Task
from signoff.core.rows import ItemResult, item_results
from signoff.core.state import State
from signoff.core.stored import Values
from signoff.core.table import Table, TableCell, TableColumn, TableRow
from signoff.core.tasks import ROOT
from signoff.store.base import Store
from signoff.store.journal import blob
from signoff.store.secrets import Secrets
from signoff.values import currency_of
from signoff.values.units import unit_of

SMALL = 4000
"""Characters of results, with their ids, that a model may still be shown whole."""
LONGEST_GIVEN = 200
"""A column of a `--rows` file with a longer text is left to the document tools."""

_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(\.\d+)?")


class TableCopy(NamedTuple):
    table: Table
    documents: dict[str, Hash]
    labels: Labels

    def stored(self, store: Store, shown: list[str]) -> tuple[EarlierTable, dict[Hash, bytes]]:
        """Its record for the first event, and the blobs that this refers to."""
        name, data = blob(self.table.encoded(), Secrets.of_environment())
        earlier = EarlierTable(
            run=self.table.run,
            table=name,
            documents=self.documents,
            labels=sorted(self.labels),
            shown=shown,
        )
        return earlier, {name: data, **dict(store.blobs(self.documents.values()))}


def copy_table(run: str, state: State, values: Values) -> TableCopy | None:
    """A run with no items passes on the table that it was given."""
    table, earlier = table_of(state, values), state.started.earlier
    older = None
    if table and earlier:
        older = TableCopy(table, earlier.documents, frozenset(earlier.labels))
    if not state.scope:
        return older
    own = TableCopy(_table(run, state, values), state.started.items, _labels(state))
    return _joined(older, own) if older and _asks(older.table) == _asks(own.table) else own


def shown_whole(tasks: Sequence[Task], table: Table, state: State, values: Values) -> list[Task]:
    """Written answers, and rows only if they are few. A row does not show its currency."""
    written = [task for task in tasks if not _is_tabular(task, state)]
    size = 0
    for task in (task for task in tasks if _is_tabular(task, state)):
        size += len(task.id) + len(result.artifact(state.artifacts[task.id], values).text)
        if size > SMALL or any(one.is_money for one in table.columns):
            return written
    return [*tasks]


def _is_tabular(task: Task, state: State) -> bool:
    """Is its result one item's, or a nested team's table of such results?"""
    items = task.opened.items
    return len(items) == 1 or bool(
        items and task.opened.team and not state.proposals[task.frame].answer
    )


def _labels(state: State) -> Labels:
    """As the workers were given them, since a check that clears a result clears no document."""
    labels = UNLABELLED.union(
        *(one.labels.union(one.opened.labels) for one in state.tasks.values())
    )
    return labels - {"acts"} | ({"private"} if state.started.format == 1 else UNLABELLED)


# One run's table


def _table(run: str, state: State, values: Values) -> Table:
    frame = next(_frames_with_rows(state, ROOT), None)
    found = item_results(state, frame or ROOT, state.scope, values)
    results = [_cells(row) if frame else {} for row in found]
    columns = _columns(state, values, results)
    given = _given(state, values, {one.name for one in columns})
    others, rows = _other_work(state, values, frame or ROOT), []
    for row, cells in zip(found, results, strict=True):
        kept = {one.name: _kept(row, cells.get(one.name), one) for one in columns}
        kept |= {name: column.get(row.id) for name, column in given.items()}
        rows.append(
            TableRow(
                item=row.id,
                key=_key(state, row.id),
                status=row.status,
                cells={name: cell for name, cell in kept.items() if cell},
                open=tuple(name for name, cell in cells.items() if cell.status == "open"),
                other_work=tuple(others.get(row.id, ())),
            )
        )
    return Table(run, [*columns, *(TableColumn(name, is_given=True) for name in given)], rows)


def _frames_with_rows(state: State, frame: str) -> Iterator[str]:
    """One result about many items is no row of each, or a sum would count it many times."""
    if all(len(task.opened.items) == 1 for task in closure.deciding_tasks(state, frame).values()):
        yield frame
    for task in reversed(closure.live(state, frame)):
        if task.opened.team and task.accepted and len(task.opened.items) == len(state.scope):
            yield from _frames_with_rows(state, task.frame)


def _cells(row: ItemResult) -> dict[str, Cell]:
    """A result that has no type, but is an object, gives a cell for each of its keys."""
    whole = row.cells.get(RESULT)
    if whole and len(row.cells) == 1 and isinstance(whole.value, dict):
        return {name: replace(whole, value=value) for name, value in whole.value.items()}
    return row.cells


def _columns(state: State, values: Values, rows: list[dict[str, Cell]]) -> list[TableColumn]:
    names = dict.fromkeys(name for cells in rows for name in cells)
    if len(names) > 1 and all(is_empty(c[RESULT].value) for c in rows if RESULT in c):
        names.pop(RESULT, None)
    by_flow = filter(None, dict.fromkeys(one.opened.result_type for one in state.tasks.values()))
    schemas = [*state.started.result_types.values(), *map(values.load, by_flow)]
    if state.origin.fields:  # format 1 stored no types
        schemas.insert(0, Columns(read_fields(state.origin.fields)))
    typed = {column.name: column for schema in schemas for column in columns_of(schema)}
    return [
        TableColumn(one.name, one.ask or state.started.goal * (one.name == RESULT), one.is_money)
        for one in (typed.get(name, Column(name, {})) for name in names)
    ]


def _kept(row: ItemResult, cell: Cell | None, column: TableColumn) -> TableCell | None:
    if cell is None:
        return TableCell() if row.status == "accepted" and row.nothing_found else None
    if cell.status != "accepted":
        return None
    value = None if is_empty(cell.value) else cell.value
    quotes = tuple((one.quote, one.where) for one in cell.evidence if one.source == row.id)
    currency = cell.currency
    if isinstance(value, int | float) and not (
        currency or column.is_money or isinstance(value, bool)
    ):
        currency = next(filter(None, (currency_of(value, words) for words, _ in quotes)), None)
    unit = unit_of(currency) or currency if currency and value is not None else None
    return TableCell(value, unit, cell.support, cell.note, quotes)


def _given(state: State, values: Values, taken: set[str]) -> dict[str, dict[str, TableCell]]:
    """The short columns of the `--rows` file, by name and then by item."""
    columns: dict[str, dict[str, Any]] = defaultdict(dict)
    for item, stored in state.started.items.items():
        for name, value in () if item in state.files else values.item(item, stored).fields.items():
            columns[f"given_{name}" if name in taken else name][item] = value
    return {
        name: dict(zip(column, map(TableCell, _typed([*column.values()])), strict=True))
        for name, column in columns.items()
        if all(len(as_text(value)) <= LONGEST_GIVEN for value in column.values())
    }


def _typed(column: list[Any]) -> list[Any]:
    """A CSV file has only text."""
    cells = [None if is_empty(value) else value for value in column]
    if all(isinstance(one, str) and _PLAIN_NUMBER.fullmatch(one) for one in filter(None, cells)):
        return [one and (float(one) if "." in one else int(one)) for one in cells]
    return cells


def _other_work(state: State, values: Values, frame: str) -> dict[str, list[tuple[str, str]]]:
    in_rows = {task.id for task in closure.deciding_tasks(state, frame).values()}
    found: dict[str, list[tuple[str, str]]] = defaultdict(list)
    pending = closure.accepted_work(state, ROOT)
    for task in pending:
        if len(task.opened.items) != 1:
            pending += closure.accepted_work(state, task.frame) if task.opened.team else []
        elif task.id not in in_rows:
            text = result.artifact(state.artifacts[task.id], values).text
            found[task.opened.items[0]].append((task.opened.worker, text))
    return found


def _key(state: State, item: str) -> str:
    if item in state.files or item in state.started.unreadable:
        return os.path.normpath(os.path.join(state.origin.folder, item))  # noqa: PTH118
    return f"{item} {state.started.items[item]}"


# A follow-up that asked the same of more items


def _asks(table: Table) -> set[tuple[str, str]]:
    return {(one.name, one.ask) for one in table.columns if not one.is_given}


def _joined(older: TableCopy, newer: TableCopy) -> TableCopy:
    """An item that was done again has its newer row."""
    keys, ids = {row.key for row in newer.table.rows}, {row.item for row in newer.table.rows}
    names = {
        row.item: f"{older.table.run}:{row.item}" if row.item in ids else row.item
        for row in older.table.rows
        if row.key not in keys
    }
    rows = [structs.replace(r, item=names[r.item]) for r in older.table.rows if r.item in names]
    columns = {one.name: one for one in (*older.table.columns, *newer.table.columns)}
    documents = {names[item]: stored for item, stored in older.documents.items() if item in names}
    return TableCopy(
        Table(newer.table.run, [*columns.values()], [*rows, *newer.table.rows]),
        documents | newer.documents,
        older.labels | newer.labels,
    )
