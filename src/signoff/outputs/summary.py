"""What every export format shows: a summary of the run, and a table of its results.

The table has a row for each item, and a column for each field of a typed result.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from signoff.core import result as results
from signoff.core.budget import Spend
from signoff.core.contract import Evidence, as_text
from signoff.core.errors import clip, listed
from signoff.core.result import Result
from signoff.core.rows import ItemResult

CAVEAT = (
    "Code checked that each quote is in its source, unless that is an image. "
    "That does not show that the result follows from the quote."
)

LEFT_OUT = "Left out (hidden, or in .gitignore)"

# Control codes, and the marks that reorder a line.
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

Cell = str | int | float | bool | None

OWN_COLUMNS = (
    *("item", "status", "quote", "where", "checked_by", "reason"),
    *("run_status", "run_answer", "run_left_out", "run_unresolved"),
)

MOST_FIELDS = 500
"""If the results have more distinct keys than this, they stay as JSON in one column."""


def printable(text: str) -> str:
    return _NOT_TEXT.sub("\ufffd", text.replace("\r\n", "\n"))


def verdict(result: Result) -> str:
    if result.status != "complete":
        return f"NOT signed off: the run is {result.status}"
    waived = len(result.coverage.waived)
    return f"Signed off, with {_count(waived, 'item')} waived" if waived else "Signed off"


def facts(result: Result) -> dict[str, str]:
    stop = f" ({result.stop_reason})" if result.stop_reason else ""
    known = {
        "Run": result.run,
        "Status": result.status + stop,
        "Coverage": _coverage(result.coverage) if result.items else None,
        "Checked by": ", ".join(result.checked_by),
        "Spent": _spend(result.spent),
        "Files": result.workspace,
    }
    return {label: text for label, text in known.items() if text}


def open_points(result: Result) -> dict[str, list[str]]:
    questions = [f"{one.id} ({one.kind}): {one.text}" for one in result.questions]
    lists = {
        "Open questions": questions,
        "Unresolved": result.unresolved,
        LEFT_OUT: left_out_names(result.coverage.left_out),
    }
    return {heading: lines for heading, lines in lists.items() if lines}


def left_out_names(left_out: Mapping[str, int]) -> list[str]:
    return [
        f"{name} ({_count(files, 'file')})" if name.endswith("/") else name
        for name, files in left_out.items()
    ]


def left_out_line(left_out: Mapping[str, int]) -> str:
    """One line, with the first ten names."""
    names = listed(map(clip, left_out_names(left_out)), 10)
    return f"Left out {_count(sum(left_out.values()), 'file')}, hidden or in .gitignore: {names}"


def own_answer(result: Result) -> Any:
    """The answer, or None if it only repeats the items' results."""
    repeats = [results.table(result.items)]
    if len(result.items) == 1 and result.coverage.accepted:
        repeats.append(result.items[0].result)
    return None if result.answer in repeats else result.answer


def answer_heading(result: Result) -> str:
    return "Answer" if result.status == "complete" else "Answer so far (not signed off)"


def _coverage(coverage: results.Coverage) -> str:
    gaps = {"waived": coverage.waived, "missing": coverage.missing}
    left_out = sum(coverage.left_out.values())
    return ", ".join(
        [
            f"{coverage.accepted:,} of {coverage.total:,} accepted",
            *(f"{len(names):,} {word}" for word, names in gaps.items() if names),
            *([f"{_count(left_out, 'file')} left out"] if left_out else []),
        ]
    )


def _spend(spent: Spend) -> str:
    parts = [_count(spent.tokens, "token") + " (estimated)" * spent.estimated]
    parts += [f"${spent.usd:,.4f}"] if spent.usd else []
    calls = {"model call": spent.model_calls, "tool call": spent.tool_calls}
    parts += [_count(count, name) for name, count in calls.items() if count]
    if spent.remote_tasks:
        parts.append(f"{_count(spent.remote_tasks, 'remote task')} (cost not checked)")
    return ", ".join([*parts, f"{spent.seconds:,.1f} s"])


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass(frozen=True, slots=True)
class Table:
    headings: list[str]
    rows: list[dict[str, Cell]]
    """By heading. A cell that is left out is empty."""

    def column(self, heading: str) -> list[Cell]:
        return [row.get(heading) for row in self.rows]

    def trimmed(self) -> "Table":
        """Drop those of our own columns that are empty, to save width on a page."""
        return Table(
            [h for h in self.headings if h not in OWN_COLUMNS or any(self.column(h))], self.rows
        )


def item_table(items: Sequence[ItemResult]) -> Table:
    """Only accepted values go in the result columns, so that a sum never includes the others."""
    found = [item for item in items if item.status == "accepted" and not item.nothing_found]
    headings, cells = _spread([item.result for item in found], "result")
    values = dict(zip((item.id for item in found), cells, strict=True))
    return Table(
        ["item", "status", *headings, "quote", "where", "checked_by", "reason"],
        [_own_cells(item) | values.get(item.id, {}) for item in items],
    )


def sheet_table(result: Result) -> Table:
    """Add the run's status to each row, since people sort, filter and copy rows."""
    table = item_table(result.items) if result.items else _answer_table(result)
    rows = [row | {"run_status": result.status} for row in table.rows]
    return Table([*table.headings, "run_status"], rows)


def cell_text(cell: Cell) -> str:
    return "" if cell is None else as_text(cell)


def _answer_table(result: Result) -> Table:
    """A list of objects becomes a row for each. Any other answer is one row."""
    answer = result.answer
    is_table = isinstance(answer, list) and answer and all(isinstance(x, dict) for x in answer)
    headings, cells = _spread(answer if is_table else [answer], "answer")
    ours: dict[str, Cell] = {"checked_by": ", ".join(result.checked_by), "reason": result.reason}
    return Table([*headings, *ours], [row | ours for row in cells])


def _spread(values: Sequence[Any], whole: str) -> tuple[list[str], list[dict[str, Cell]]]:
    """Records go into a column for each key, and other values into the column `whole`."""
    keys = dict.fromkeys(key for value in values if isinstance(value, dict) for key in value)
    if not 0 < len(keys) <= MOST_FIELDS:
        return [whole], [{whole: _cell(value)} for value in values]
    plain = [] if all(value and isinstance(value, dict) for value in values) else [whole]
    names = _names(keys, taken=[*OWN_COLUMNS, *plain], prefix=whole)

    def cells(value: Any) -> dict[str, Cell]:
        if value and isinstance(value, dict):
            return {names[key]: _cell(part) for key, part in value.items()}
        return {whole: _cell(value)}

    return [*names.values(), *plain], [cells(value) for value in values]


def _names(keys: Iterable[str], taken: Iterable[str], prefix: str) -> Mapping[str, str]:
    """Rename a worker's `status` to `result.status`, so that it cannot be mistaken for ours."""
    used, names = {"", *taken}, {}
    for key in keys:
        name = key
        while name.strip().casefold() in used:
            name = f"{prefix}.{name}"
        used.add(name.strip().casefold())
        names[key] = name
    return names


def _cell(value: Any) -> Cell:
    return value if isinstance(value, str | int | float | None) else as_text(value)


def _own_cells(item: ItemResult) -> dict[str, Cell]:
    places = [_place(item, evidence) for evidence in item.evidence]
    return {
        "item": item.id,
        "status": item.status,
        "quote": "\n".join(" ".join(evidence.quote.split()) for evidence in item.evidence),
        "where": "\n".join(places).rstrip(),
        "checked_by": ", ".join(item.checked_by),
        "reason": _reason(item),
    }


def _place(item: ItemResult, evidence: Evidence) -> str:
    elsewhere = evidence.source if evidence.source != item.id else None
    return ", ".join(filter(None, [elsewhere, evidence.where]))


def _reason(item: ItemResult) -> str | None:
    if item.status == "accepted":
        return item.reason or ("Nothing found." if item.nothing_found else None)
    so_far = None if item.result is None else f"Reported, and not accepted: {item.text}"
    return "\n".join(filter(None, [item.reason, so_far]))
