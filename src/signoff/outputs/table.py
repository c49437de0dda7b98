"""A result as a table: one row for each item, and one column for each field of a typed result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from signoff.core.contract import Evidence, as_text
from signoff.core.items import ItemResult
from signoff.core.result import Result

Cell = str | int | float | bool | None

OURS = (
    *("item", "status", "quote", "where", "checked_by", "reason"),
    *("run_status", "run_answer", "run_left_out", "run_unresolved"),
)

MOST_FIELDS = 500
"""Results with more keys than this between them are no table, and stay JSON in one column."""


@dataclass(frozen=True, slots=True)
class Table:
    headings: list[str]
    rows: list[dict[str, Cell]]
    """By heading. A cell that is left out is empty."""

    def column(self, heading: str) -> list[Cell]:
        return [row.get(heading) for row in self.rows]

    def trimmed(self) -> "Table":
        """Without those of our columns that are empty, for a page, where width is scarce."""
        return Table([h for h in self.headings if h not in OURS or any(self.column(h))], self.rows)


def of_items(items: Sequence[ItemResult]) -> Table:
    """A value that was not accepted never stands in a result's column, where it could be summed."""
    found = [item for item in items if item.status == "accepted" and not item.nothing_found]
    headings, cells = _spread([item.result for item in found], "result")
    values = dict(zip((item.id for item in found), cells, strict=True))
    return Table(
        ["item", "status", *headings, "quote", "where", "checked_by", "reason"],
        [_ours(item) | values.get(item.id, {}) for item in items],
    )


def for_sheet(result: Result) -> Table:
    """Each row says how the run ended, since rows get sorted, filtered and copied elsewhere."""
    table = of_items(result.items) if result.items else _of_answer(result)
    rows = [row | {"run_status": result.status} for row in table.rows]
    return Table([*table.headings, "run_status"], rows)


def text(cell: Cell) -> str:
    return "" if cell is None else as_text(cell)


def _of_answer(result: Result) -> Table:
    """An answer that is a list of records is a table of its own. Any other is one row."""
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
    names = _names(keys, taken=[*OURS, *plain], prefix=whole)

    def cells(value: Any) -> dict[str, Cell]:
        if value and isinstance(value, dict):
            return {names[key]: _cell(part) for key, part in value.items()}
        return {whole: _cell(value)}

    return [*names.values(), *plain], [cells(value) for value in values]


def _names(keys: Iterable[str], taken: Iterable[str], prefix: str) -> Mapping[str, str]:
    """A worker's `status` becomes `result.status`, so that it cannot pass for ours."""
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


def _ours(item: ItemResult) -> dict[str, Cell]:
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
