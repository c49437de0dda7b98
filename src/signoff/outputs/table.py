"""The table that every export shows: a row for each item, and a column for each field.

Only accepted values are in its columns, so that a sum never includes the others. What a worker
proposed for an open cell is in `Cell.value`, and a format that shows it must label it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

from signoff.core.cells import QUOTE_FIELDS, RESULT, Cell, is_empty
from signoff.core.contract import Evidence, as_text
from signoff.core.result import Result
from signoff.core.rows import ItemResult

T = TypeVar("T")

Scalar = str | int | float | bool | None

ROW_COLUMNS = ("quote", "where", "checked_by", "reason", "item_caveats")
OWN_COLUMNS = (
    *("item", "status", *ROW_COLUMNS, "cell_evidence"),
    *("run_status", "run_answer", "run_audit", "run_citations", "run_covers"),
    *("run_left_out", "run_unresolved"),
)

MOST_FIELDS = 500
"""If the results have more distinct keys than this, they stay as JSON in one column."""

OPEN = "OPEN"
BY_PASSAGE = "Searched by passage, and not read whole."


@dataclass(slots=True)
class Row:
    item: ItemResult
    values: Mapping[str, Any]
    """The accepted values, by column."""
    cells: Mapping[str, Cell]
    """By column. It is empty if one cell holds the whole result."""
    whole: Cell | None
    """The one cell of a result that has no type, however many columns its keys fill."""

    def cell(self, column: str) -> Cell | None:
        return self.cells.get(column, self.whole)

    def named_cells(self) -> Iterable[tuple[str, Cell]]:
        return [(RESULT, self.whole)] if self.whole else self.cells.items()

    @property
    def evidence(self) -> Sequence[Evidence]:
        """An item that is not accepted has only that of its accepted cells."""
        if self.item.evidence or self.is_accepted:
            return self.item.evidence
        accepted = (cell for _, cell in self.named_cells() if cell.status == "accepted")
        return [*dict.fromkeys(one for cell in accepted for one in cell.evidence)]

    @property
    def other_evidence(self) -> list[Evidence]:
        """What no cell has, such as the document's words behind an earlier worker's result."""
        shown = {one for _, cell in self.named_cells() for one in cell.evidence}
        return [one for one in self.item.evidence if one not in shown]

    @property
    def reason(self) -> str:
        item = self.item
        if self.is_accepted:
            return item.reason or "Nothing found." * item.nothing_found
        so_far = f"Reported, and not accepted: {item.text}" if self.is_unchecked else None
        return "\n".join(filter(None, [item.reason, so_far]))

    @property
    def is_unchecked(self) -> bool:
        """It has a result that no check has seen, from a worker that did not finish."""
        return self.item.result is not None and not (self.item.checked_by or self.is_accepted)

    @property
    def is_accepted(self) -> bool:
        return self.item.status == "accepted"

    @property
    def cells_give_reason(self) -> bool:
        """The reason only repeats the notes of its open cells."""
        notes = [cell.note or "" for _, cell in self.named_cells() if cell.status == "open"]
        is_repeat = bool(notes) and all(note and note in self.reason for note in notes)
        return is_repeat and not self.is_unchecked

    @property
    def caveats(self) -> list[str]:
        return [*self.item.caveats, *[BY_PASSAGE] * self.item.by_passage]

    def place(self, evidence: Evidence) -> str:
        """A source other than the item is named."""
        if evidence.source == self.item.id:
            return evidence.where or ""
        return ", ".join(filter(None, [evidence.source, evidence.where]))

    def quotes_and_places(self, evidence: Sequence[Evidence]) -> tuple[str, str]:
        """Two texts, each with a line for each quote."""
        if len(evidence) == 1:
            return one_line(evidence[0].quote), self.place(evidence[0])
        quotes = "\n".join([one_line(one.quote) for one in evidence])
        return quotes, "\n".join(map(self.place, evidence)).rstrip()


class Table:
    def __init__(self, items: Sequence[ItemResult]) -> None:
        wholes = [*map(_whole_cell, items)]
        results = [*map(_accepted, items, wholes)]
        typed = (item.cells for item, whole in zip(items, wholes, strict=True) if not whole)
        keys = dict.fromkeys(key for one in chain(typed, results) for key in _keys(one))
        if len(keys) > MOST_FIELDS:
            keys, wholes = {}, [*map(_as_one_cell, items, wholes)]
        is_plain = not keys or any(one is not None and not _keys(one) for one in results)
        self._names = _names(keys, RESULT, is_plain=is_plain)
        self._is_renamed = any(key != name for key, name in self._names.items())
        self.columns = [*self._names.values(), *[RESULT] * is_plain]
        """The fields, and `result` for the results that have none."""
        self.rows = [*map(self._row, items, results, wholes)]

    def _row(self, item: ItemResult, result: Any, whole: Cell | None) -> Row:
        if self._names and _keys(result):
            values = self._by_column(result)
        else:
            values = {} if result is None else {RESULT: result}
        return Row(item, values, {} if whole else self._by_column(item.cells), whole)

    def _by_column(self, by_key: dict[str, T]) -> dict[str, T]:
        return {self._names[k]: one for k, one in by_key.items()} if self._is_renamed else by_key

    @cached_property
    def fields(self) -> list[str]:
        """The columns that have cells of their own."""
        found = {name for row in self.rows for name in row.cells}
        return [name for name in self.columns if name in found]

    @cached_property
    def money(self) -> set[str]:
        """The cells that have a currency in some row."""
        return {name for row in self.rows for name, cell in row.named_cells() if cell.currency}

    @cached_property
    def has_whole_cells(self) -> bool:
        return not self.fields or any(row.whole for row in self.rows)


def _accepted(item: ItemResult, whole: Cell | None) -> Any:
    """Its result, or as much of it as is accepted."""
    if item.status == "accepted":
        return None if item.nothing_found else item.result
    if whole:
        return whole.value if whole.status == "accepted" else None
    return {name: c.value for name, c in item.cells.items() if c.status == "accepted"} or None


def _whole_cell(item: ItemResult) -> Cell | None:
    if (first := next(iter(item.cells.values()), None)) is None:
        return None
    if first.status == "accepted" and not first.support:  # format 1 checked no single field
        return replace(first, value=item.result)
    if len(item.cells) > 1 or RESULT not in item.cells or item.result == {RESULT: first.value}:
        return None
    is_all = not item.evidence or item.evidence == first.evidence
    return first if is_all else replace(first, evidence=item.evidence)


def _as_one_cell(item: ItemResult, whole: Cell | None) -> Cell | None:
    if whole or not (cells := [*item.cells.values()]):
        return whole
    value = {name: cell.value for name, cell in item.cells.items()}
    first = min(cells, key=lambda cell: cell.status == "accepted")
    return replace(first, value=value, evidence=item.evidence, currency=None)


def _keys(value: Any) -> Iterable[str]:
    return value if isinstance(value, dict) else ()


def _names(keys: Iterable[str], prefix: str, *, is_plain: bool) -> dict[str, str]:
    """Rename a worker's `status` to `result.status`, so that it cannot be mistaken for ours."""
    used, names = {"", *OWN_COLUMNS, *[prefix] * is_plain}, {}
    for key in keys:
        name = key
        while name.strip().casefold() in used:
            name = f"{prefix}.{name}"
        used.add(name.strip().casefold())
        names[key] = name
    return names


def answer_rows(result: Result) -> tuple[list[str], Iterator[list[Any]]]:
    """The headings and rows of a run with no items. A list of objects has a row for each."""
    answer = result.answer
    is_list = isinstance(answer, list) and answer and all(isinstance(x, dict) for x in answer)
    records = answer if is_list else [answer]
    keys = dict.fromkeys(key for record in records for key in _keys(record))
    keys = keys if len(keys) <= MOST_FIELDS else {}
    is_plain = not (keys and all(records))
    ours = [", ".join(result.checked_by), result.reason, result.status]

    def row(record: Any) -> list[Any]:
        whole = [None if keys and record else record] * is_plain
        return [*(record.get(key) for key in keys), *whole, *ours]

    headings = [*_names(keys, "answer", is_plain=is_plain).values(), *["answer"] * is_plain]
    return [*headings, "checked_by", "reason", "run_status"], map(row, records)


# Values as text


def scalar(value: Any) -> Scalar:
    """A list or an object becomes JSON."""
    return value if value is None or isinstance(value, str | int | float) else as_text(value)


def one_line(text: str) -> str:
    return " ".join(text.split())


def readable(value: Any, cell: Cell | None = None) -> str:
    """For people: money has its currency, and a list has a line for each entry."""
    if isinstance(value, str):
        return value
    if cell and cell.currency and type(value) in (int, float):
        return _money(value, cell.currency)
    if not isinstance(value, list | dict):
        return "" if value is None else as_text(value)
    quoted = {one_line(one.quote) for one in cell.evidence} if cell else set()
    if isinstance(value, dict):
        return "\n".join(_pairs(value, quoted))
    return "\n".join(f"• {_entry(entry, quoted)}" for entry in value)


def _entry(entry: Any, quoted: set[str]) -> str:
    return "; ".join(_pairs(entry, quoted)) if isinstance(entry, dict) else as_text(entry)


def _pairs(record: dict[str, Any], quoted: set[str]) -> Iterator[str]:
    """Its own quote is left out where the evidence has it."""
    for key, part in record.items():
        is_quote = key in QUOTE_FIELDS and isinstance(part, str) and one_line(part) in quoted
        if not (is_quote or is_empty(part)):
            yield f"{key}: {as_text(part)}"


def is_sign(currency: str) -> bool:
    """A sign such as $ or US$ goes before the amount, and a code or a word after it."""
    return not currency[-1].isalpha()


def decimals(amount: float) -> int:
    """None for a whole amount, and otherwise at least two."""
    places = -int(Decimal(str(amount)).normalize().as_tuple().exponent)
    return max(places, 2) if places > 0 else 0


def _money(amount: float, currency: str) -> str:
    digits = f"{Decimal(str(amount)).copy_abs():,.{decimals(amount)}f}"
    return "-" * (amount < 0) + (currency + digits if is_sign(currency) else f"{digits} {currency}")


def proposal(cell: Cell) -> str:
    """What a worker gave for a cell that is open, labelled."""
    return "" if is_empty(cell.value) else f"Proposed, not accepted: {readable(cell.value, cell)}"
