"""One query from a model: refuse what would mislead, run it, and say what the result covers."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from signoff.checks.figures import claims_in
from signoff.core.errors import clip, listed
from signoff.core.follow_up import Trace
from signoff.core.table import Table, TableCell, TableRow
from signoff.values import as_number, currency_of
from signoff.values.units import unit_of
from signoff.workers.model.table import repeats, sql_text
from signoff.workers.model.table.database import (
    SUMS,
    Answer,
    QueryError,
    SqlColumn,
    run_query,
)

LONGEST_QUERY = 10_000
LONGEST_RESULT = 48_000
MOST_CITED = 20
"""Of the cells that a query read, how many its citation quotes."""

_AGGREGATES = frozenset({*SUMS, "min", "max"})
_ONCE = "Take each item once: filter with EXISTS or IN, or group by item before you join."


class Query:
    """`is_known` says if the figures in a text are the task's, or those of earlier results."""

    def __init__(
        self, table: Table, columns: list[SqlColumn], sql: str, is_known: Callable[[str], bool]
    ) -> None:
        if len(sql) > LONGEST_QUERY:
            raise QueryError(f"The query is longer than {LONGEST_QUERY:,} characters.")
        self._table, self._columns, self._sql, self._is_known = table, columns, sql, is_known
        self._strict_sql, self._tokens = sql_text.with_strict_names(sql), sql_text.tokens(sql)
        self._words = [token.word for token in self._tokens]

    def run(self) -> tuple[str, Trace]:
        self._refuse_sums_of_text()
        answer = run_query(self._table, self._columns, self._strict_sql)
        self._refuse_constants()
        self._refuse_mixed_sums(answer)
        self._refuse_double_counts(answer)
        left_out = [self._table.rows[n].item for n in sorted(set().union(*answer.unknown.values()))]
        trace = Trace(
            sql=self._sql,
            items=len(answer.visited),
            left_out=left_out,
            summary=" ".join(self._summary(answer, left_out)),
            cells=[*islice(self._filled(answer), MOST_CITED)],
        )
        return f"{trace.summary}\n\n{self._shown(answer)}", trace

    # What is refused

    def _refuse_constants(self) -> None:
        if constants := [*dict.fromkeys(sql_text.made_up(self._tokens, self._is_known))]:
            raise QueryError(
                f"{listed(map(clip, constants))} would be in the output, but is not from the table "
                "or the task. Select columns, and use such a constant only in a condition."
            )
        if not {"items", "cells", "other_work"}.intersection(self._words):
            raise QueryError("The query reads no table. Select from items.")

    def _refuse_sums_of_text(self) -> None:
        """SQLite reads '$2,400' as 0, and '2,400' as 2."""
        words = self._words
        for column in (one for one in self._columns if not one.is_numeric and one.kind != "empty"):
            name = column.name.lower()
            for at in (at for at, word in enumerate(words) if word == name):
                start = at - 2 if words[at - 1] == "." else at
                function, after = words[max(0, start - 2) : start], words[at + 1 : at + 3]
                is_cast = function == ["cast", "("] and after != ["as", "text"]
                is_sum = function[1:] == ["("] and function[0] in SUMS and after[:1] == [")"]
                if is_cast or is_sum or sql_text.is_operand(self._tokens, start, at):
                    fix = "json_each" if column.kind == "list" else "to_number"
                    raise QueryError(f"{column.name} is {column.kind}. Use {fix}({column.name}).")

    def _refuse_mixed_sums(self, answer: Answer) -> None:
        output = {token.word for token in self._tokens if token.is_output}
        for number, rows in answer.read.items() if _AGGREGATES.intersection(self._words) else ():
            column = self._columns[number]
            units = sorted(filter(None, self._currencies(column, rows)))
            if units[1:] and column.name.lower() in output and not self._tells_apart(column):
                raise QueryError(
                    f"{column.name} is in several currencies: {listed(units)}. Group or filter by "
                    f"{column.currency or 'the sign in the text'}, and give a figure for each."
                )

    def _refuse_double_counts(self, answer: Answer) -> None:
        calls = [(a, c) for a, b, c in self._triples if a in SUMS and b == "("]
        if distinct := [function for function, first in calls if first == "distinct"]:
            raise QueryError(
                f"{distinct[0]}(DISTINCT …) takes two items with the same amount for one. {_ONCE}"
            )
        if not (calls and (sql_text.joins(self._tokens) or "union" in self._words)):
            return
        read = [self._columns[number] for number in sorted(answer.read)]
        no_amounts = ("date",) if "to_number" in self._words else ("date", "text")
        suspects = [one for one in read if one.kind not in no_amounts]
        if column := repeats.counted_twice(self._table, self._columns, self._strict_sql, suspects):
            raise QueryError(
                f"The query repeats rows, so it counts an item's {column.name} twice. {_ONCE}"
            )

    @property
    def _triples(self) -> Iterator[tuple[str, str, str]]:
        return zip(self._words, self._words[1:], self._words[2:], strict=False)

    def _tells_apart(self, column: SqlColumn) -> bool:
        if not column.currency:
            return bool({"like", "glob", "instr"}.intersection(self._words))
        return sql_text.groups_or_filters(self._tokens, column.currency.lower())

    # What it covers

    def _cells(self, column: SqlColumn, rows: set[int]) -> Iterator[tuple[TableRow, TableCell]]:
        for row in (self._table.rows[number] for number in sorted(rows)):
            yield row, row.cells[column.of.name]

    def _currencies(self, column: SqlColumn, rows: set[int]) -> Counter[str | None]:
        """How many of these amounts are in each currency. Converted text counts too."""
        cells = (cell for _, cell in self._cells(column, rows) if cell.value is not None)
        if column.currency:
            return Counter(cell.currency for cell in cells)
        if column.kind != "text" or "to_number" not in self._words:
            return Counter()
        amounts = ((as_number(text), text) for text in (str(cell.value) for cell in cells))
        signs = (currency_of(amount, text) for amount, text in amounts if amount is not None)
        return Counter(unit_of(sign) for sign in signs if sign)

    def _summary(self, answer: Answer, left_out: list[str]) -> Iterator[str]:
        table = self._table
        yield f"Covers {len(answer.visited):,} of the {len(table.rows):,} items of run {table.run}."
        if left_out:
            names = listed(self._columns[number].name for number in sorted(answer.unknown))
            yield f"Left out, with no accepted {names}: {listed(map(clip, left_out))}."
        read = [self._counts(self._columns[n], rows) for n, rows in sorted(answer.read.items())]
        if read:
            yield f"Cells read: {'; '.join(read)}."
        counts = any(one[:2] == ("count", "(") and one[2] != "distinct" for one in self._triples)
        if counts and sql_text.joins(self._tokens):
            yield "Its count is of joined rows, which may repeat an item."
        rows = (table.rows[number] for number in sorted(answer.visited))
        if unfinished := [clip(row.item) for row in rows if row.status != "accepted"]:
            yield f"Included, though waived or unfinished: {listed(unfinished)}."

    def _counts(self, column: SqlColumn, rows: set[int]) -> str:
        empty = sum(cell.value is None for _, cell in self._cells(column, rows))
        units = self._currencies(column, rows)
        each = (f"{count:,} in {unit or 'no stated currency'}" for unit, count in units.items())
        mixed = f" ({listed(each)})" if len(units) > 1 else ""
        return f"{column.name} {len(rows) - empty:,} filled{mixed}, {empty:,} empty"

    def _filled(self, answer: Answer) -> Iterator[tuple[str, str]]:
        """A filter reads its column in every row, so the least read columns come first."""
        in_result = {value for row in answer.rows for value in row}
        named = {n for n in answer.visited if self._table.rows[n].item in in_result}
        for number, rows in sorted(answer.read.items(), key=lambda one: len(one[1])):
            column = self._columns[number]
            for row, cell in self._cells(column, rows & named if named else rows):
                if cell.value is not None and not column.of.is_given:
                    yield row.item, column.of.name

    # The rows

    def _shown(self, answer: Answer) -> str:
        names, lines, size = [*map(self._heading, answer.names)], list[str](), 0
        for row in answer.rows:
            line = " | ".join(f"{name}: {_text(one)}" for name, one in zip(names, row, strict=True))
            if (size := size + len(line)) > LONGEST_RESULT and lines:
                break
            lines.append(line[:LONGEST_RESULT] + " [cut]" * (len(line) > LONGEST_RESULT))
        if answer.has_more or len(lines) < len(answer.rows):
            more = f"Only the first {len(lines)} rows are shown. Aggregate, or go on with OFFSET."
            lines.insert(0, f"{more}\n")
        return "\n".join(lines) or "No rows."

    def _heading(self, name: str) -> str:
        """A heading repeats the model's own words, so a figure in it would pass for a result."""
        name = words = " ".join(name.split())
        for column in self._columns:
            words = words.replace(column.name, " ") if re.search(r"\d", column.name) else words
        words = words.replace("_", " ")
        if not (claims_in(words) or re.search(r"\d", words)) or self._is_known(words):
            return name
        return "value" if claims_in(masked := re.sub(r"\d+", "#", name)) else masked


def _text(value: Any) -> str:
    if isinstance(value, float) and abs(value) < 1e18:
        # Twelve digits hide the rounding errors of a long sum, and cents are always kept.
        places = max(2, 12 - len(str(abs(int(value)))))
        return f"{value:.{places}f}".rstrip("0").rstrip(".")
    return "NULL" if value is None else " ".join(str(value).split())
