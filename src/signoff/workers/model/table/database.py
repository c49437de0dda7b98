"""Runs a model's SQL over an earlier run's table, and notes each cell that the query reads.

The tables are views whose columns call back into Python. So code knows what a result rests on, and
sees a query touch a cell that is not accepted. It then runs again without that item.
"""

import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from math import fsum
from statistics import fmean
from typing import Any, Literal, NamedTuple

from signoff.core.contract import as_text
from signoff.core.errors import UsageError, clip
from signoff.core.table import Table, TableColumn
from signoff.values import as_date, as_number
from signoff.workers.model.table.sql_text import quoted, tokens

SECONDS = 10
MEMORY_MB = 256
MOST_ROWS = 200
LONGEST_VALUE = 2**18

SUMS: dict[str, Callable[[list[float]], Any]] = {"sum": sum, "total": fsum, "avg": fmean}
DETAILS = ("status", "support", "note", "quote", "place")
READ_ONLY = "Only one SELECT on items, cells and other_work is allowed, with no recursion."

_VIEWS = frozenset({"items", "cells", "other_work"})
_JSON_TABLES = ("json_each", "json_tree")
_CALLBACKS = frozenset({"_visit", "_value", "_currency", "_detail"})
_MAKE_THINGS_UP = frozenset({"char", "unicode", "random", "randomblob", "zeroblob", "unhex"})

Kind = Literal["text", "date", "number", "integer", "money", "boolean", "list", "object", "empty"]


class QueryError(UsageError):
    """Its message is for the model that wrote the query."""


class SqlColumn(NamedTuple):
    name: str
    of: TableColumn
    kind: Kind
    currency: str | None
    """The name of the column that has its currency."""

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "integer", "money", "boolean")


def sql_columns(table: Table) -> list[SqlColumn]:
    """Each gets a name that differs from all others in SQL, which ignores case."""
    taken = {"item"}

    def unique(name: str) -> str:
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        return name

    names = [unique(one.name) for one in table.columns]
    kinds = (_kind(table, one) for one in table.columns)
    return [
        SqlColumn(name, one, kind, unique(f"{name}_currency") if kind == "money" else None)
        for name, one, kind in zip(names, table.columns, kinds, strict=True)
    ]


def _kind(table: Table, column: TableColumn) -> Kind:
    cells = [cell for cell in table.cells(column.name) if cell.value is not None]
    types = {type(cell.value) for cell in cells}
    if types <= {int, float} and (column.is_money or any(cell.currency for cell in cells)):
        return "money"
    if not cells:
        return "empty"
    if types == {str} and all(re.fullmatch(r"\d{4}-\d\d-\d\d", cell.value) for cell in cells):
        return "date"
    if float in types and types <= {int, float}:
        return "number"
    kinds: dict[type, Kind] = {int: "integer", bool: "boolean", list: "list", dict: "object"}
    return kinds.get(types.pop(), "text") if len(types) == 1 else "text"


@dataclass(slots=True)
class Answer:
    """A query's rows, and what it read. The table's rows and columns are named by their indexes."""

    names: list[str] = field(default_factory=list)
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    has_more: bool = False
    visited: set[int] = field(default_factory=set)
    read: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each column, the rows in which it read an accepted cell."""
    unknown: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each column, the rows in which it needed a cell that is not accepted."""


def run_query(
    table: Table,
    columns: list[SqlColumn],
    sql: str,
    add_functions: Callable[[sqlite3.Connection], None] | None = None,
) -> Answer:
    """`add_functions` defines the sums in place of ours, and may replace other functions."""
    with closing(sqlite3.connect(":memory:")) as connection:
        query = _Query(table, columns, connection)
        if add_functions:
            add_functions(connection)
        elif not any(token.word == "over" for token in tokens(sql)):
            query.add_sums()
        return query.run(sql)


class _Sum:
    """In place of SQLite's own, which reads '$2,400' as 0 and '2,400' as 2."""

    def __init__(self, of: Callable[[list[float]], Any], number: Callable[[Any], float]) -> None:
        self._of, self._number, self._numbers = of, number, list[float]()

    def step(self, value: Any) -> None:
        if value is not None:
            self._numbers.append(self._number(value))

    def finalize(self) -> Any:
        return self._of(self._numbers) if self._numbers else None


class _Query:
    def __init__(self, table: Table, columns: list[SqlColumn], db: sqlite3.Connection) -> None:
        self._rows, self._columns, self._db = table.rows, columns, db
        self._answer, self._left_out, self._fault = Answer(), set[int](), ""
        self._create_views()
        self._set_limits()

    def add_sums(self) -> None:
        """They are no window functions."""
        for name, of in SUMS.items():
            self._db.create_aggregate(name, 1, partial(_Sum, of, self._addend))

    def run(self, sql: str) -> Answer:
        unknown: dict[int, set[int]] = defaultdict(set)
        while (answer := self._run_once(sql)).unknown:
            for column, rows in answer.unknown.items():
                # Under a LIMIT, each run might otherwise find only one more.
                unknown[column] |= self._lacking(column) if column in unknown else rows
                self._left_out |= unknown[column]
        answer.unknown = unknown
        return answer

    def _lacking(self, column: int) -> set[int]:
        name = self._columns[column].of.name
        return {number for number, row in enumerate(self._rows) if name not in row.cells}

    def _run_once(self, sql: str) -> Answer:
        answer = self._answer = Answer()
        try:
            with closing(self._db.execute(sql)) as cursor:
                answer.names = [one[0] for one in cursor.description or ()]
                rows = [*islice(cursor, MOST_ROWS + 1)]
        except (sqlite3.Error, MemoryError, OverflowError, ValueError) as error:
            raise QueryError(self._fault or f"{clip(str(error), 300)}. {self._schema()}") from None
        answer.rows, answer.has_more = rows[:MOST_ROWS], len(rows) > MOST_ROWS
        return answer

    def _schema(self) -> str:
        names = (name for one in self._columns for name in (one.name, one.currency) if name)
        return f"The table items has: {', '.join(['item', *names])}. Put text in 'single quotes'."

    # The tables

    def _create_views(self) -> None:
        db, shown = self._db, ["item"]
        for number, one in enumerate(self._columns):
            cast = "INTEGER" if one.kind in ("integer", "boolean") else "REAL"
            value = f"CAST(_value(n, {number}) AS {cast if one.is_numeric else 'TEXT'})"
            shown.append(f"{value} AS {quoted(one.name)}")
            shown += [f"_currency(n, {number}) AS {quoted(one.currency)}"] if one.currency else []
        details = ", ".join(f"_detail(n, c, {at}) AS {name}" for at, name in enumerate(DETAILS))
        db.executescript(f"""
            PRAGMA temp_store = MEMORY;
            CREATE TABLE _rows (n INTEGER PRIMARY KEY, item TEXT UNIQUE);
            CREATE TABLE _columns (c INTEGER PRIMARY KEY, field TEXT);
            CREATE TABLE _work (n INTEGER, worker TEXT, result TEXT);
            CREATE VIEW items AS SELECT {", ".join(shown)} FROM _rows WHERE _visit(n);
            CREATE VIEW cells AS SELECT item, field, {details} FROM _rows, _columns WHERE _visit(n);
            CREATE VIEW other_work AS
                SELECT item, worker, result FROM _work JOIN _rows USING (n) WHERE _visit(n);
        """)
        asked = [(c, one.name) for c, one in enumerate(self._columns) if not one.of.is_given]
        work = ((n, *one) for n, row in enumerate(self._rows) for one in row.other_work)
        db.executemany("INSERT INTO _rows VALUES (?, ?)", enumerate(r.item for r in self._rows))
        db.executemany("INSERT INTO _columns VALUES (?, ?)", asked)
        db.executemany("INSERT INTO _work VALUES (?, ?, ?)", work)
        db.commit()
        for name in _CALLBACKS:
            db.create_function(name, -1, getattr(self, name))
        db.create_function("to_number", 1, self._to_number)
        db.create_function("to_date", 1, self._to_date)
        for name in _JSON_TABLES:  # the first use of each changes the schema
            db.execute(f"SELECT * FROM {name}('[]')")

    def _visit(self, row: int) -> bool:
        if row not in self._left_out:
            self._answer.visited.add(row)
        return row not in self._left_out

    def _value(self, row: int, column: int) -> Any:
        cell = self._rows[row].cells.get(self._columns[column].of.name)
        if row in self._left_out:
            return None
        (self._answer.read if cell else self._answer.unknown)[column].add(row)
        if cell is None or cell.value is None:
            return None
        return cell.value if self._columns[column].is_numeric else as_text(cell.value)

    def _currency(self, row: int, column: int) -> str | None:
        has_amount = self._value(row, column) is not None
        return self._rows[row].cells[self._columns[column].of.name].currency if has_amount else None

    def _detail(self, number: int, column: int, detail: int) -> str | None:
        row, name = self._rows[number], self._columns[column].of.name
        if (cell := row.cells.get(name)) is None:
            otherwise = "open" if name in row.open else "missing"
            return None if detail else "waived" if row.status == "waived" else otherwise
        words = " … ".join(quote for quote, _ in cell.quotes)
        places = ", ".join(dict.fromkeys(place for _, place in cell.quotes if place))
        return ("accepted", cell.support, cell.note, words or None, places or None)[detail]

    def _to_number(self, text: Any) -> Any:
        return self._converted(as_number(text), text, "number") if isinstance(text, str) else text

    def _addend(self, value: Any) -> Any:
        if isinstance(value, int | float):
            return value
        if not re.fullmatch(r"-?\d+(\.\d+)?", text := str(value).strip()):
            self._fault = f"{clip(text)!r} is text, and cannot be added up. Use to_number(text)."
            raise QueryError(self._fault)
        return float(text)

    def _to_date(self, text: Any) -> Any:
        return None if text is None else self._converted(as_date(str(text)), str(text), "date")

    def _converted(self, value: Any, text: str, kind: str) -> Any:
        if value is None:
            self._fault = f"{clip(text)!r} is not one clear {kind}. Leave its item out, and say so."
            raise QueryError(self._fault)
        return value

    # Limits

    def _set_limits(self) -> None:
        import psutil

        process = psutil.Process()
        deadline = time.monotonic() + SECONDS
        most_memory = process.memory_info().rss + MEMORY_MB * 2**20

        def is_over() -> bool:
            if time.monotonic() > deadline:
                self._fault = f"The query ran for more than {SECONDS} s. Join fewer rows."
            elif process.memory_info().rss > most_memory:
                self._fault = f"The query needs more than {MEMORY_MB} MiB. Join fewer rows."
            return bool(self._fault)

        self._db.set_progress_handler(is_over, 1000)
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
        self._db.setlimit(sqlite3.SQLITE_LIMIT_COLUMN, 2 * len(self._columns) + 50)
        self._db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self._db.set_authorizer(self._authorize)

    def _authorize(
        self, action: int, table: str | None, name: str | None, _: str | None, view: str | None
    ) -> int:
        if action == sqlite3.SQLITE_FUNCTION:
            is_ours = name in _CALLBACKS and view not in _VIEWS
            if is_ours or name in _MAKE_THINGS_UP or name in ("load_extension", "fts3_tokenizer"):
                self._fault = f"The function {name} is not allowed."
        elif action == sqlite3.SQLITE_READ:
            if name and table not in (*_VIEWS, *_JSON_TABLES) and view not in _VIEWS:
                self._fault = READ_ONLY
        elif action != sqlite3.SQLITE_SELECT:
            self._fault = READ_ONLY
        return sqlite3.SQLITE_DENY if self._fault else sqlite3.SQLITE_OK
