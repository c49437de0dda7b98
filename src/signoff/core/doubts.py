"""The order in which to review a table's cells: the most doubtful first.

The weights are a judgement, and not a probability. An audit's sample never depends on them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from signoff.core.cells import Cell, is_empty
from signoff.core.quotes import OCR
from signoff.core.rows import ItemResult


class Signal(NamedTuple):
    weight: int
    text: str


OPEN = Signal(100, "it is open")
_RIVALS = Signal(3, "parts of the source gave rival values")
_RETRIED = Signal(2, "an earlier attempt was rejected")
_OCR = Signal(2, "its quote rests on OCR")
_NOT_FOUND_BY_PASSAGE = Signal(2, "only passages were searched")
_BY_PASSAGE = Signal(1, "only passages were read")
_NOTE = Signal(1, "it has a note")
_CAVEAT = Signal(1, "its row has a caveat")
_SEVERAL_PLACES = Signal(1, "its quote stands in several places")
_LIST = Signal(1, "it is a list, which may have too much or too little")
_BY_SUPPORT = {
    "judged": Signal(2, "a model judged it"),
    "searched": Signal(2, "it is empty"),
    "cited": Signal(2, "its value was not compared with its quote"),
    "checked": Signal(1, "only the team's own check passed it"),
    None: Signal(2, "its value was not checked"),
}


@dataclass(frozen=True, slots=True)
class Doubt:
    item: str
    field: str
    value: Any
    score: int
    reasons: list[str]


def doubtful(items: Iterable[ItemResult]) -> list[Doubt]:
    """Each cell that no person has accepted or waived. Equal scores keep the table's order."""
    found = [
        _doubt(row, name, cell)
        for row in items
        for name, cell in row.cells.items()
        if row.status != "waived" and cell.support != "person"
    ]
    return sorted(found, key=lambda one: -one.score)


def _doubt(row: ItemResult, name: str, cell: Cell) -> Doubt:
    signals = [*_signals(row, name, cell)]
    score = sum(one.weight for one in signals)
    return Doubt(row.id, name, cell.value, score, [one.text for one in signals])


def _signals(row: ItemResult, name: str, cell: Cell) -> Iterator[Signal]:
    if cell.status == "open":
        yield OPEN
        return
    is_filled, rejected = not is_empty(cell.value), row.rejected_before.get(name)
    present = {
        _RIVALS: rejected == "parts_disagree",
        _RETRIED: rejected,
        _OCR: any(OCR in (one.where or "") for one in cell.evidence),
        _BY_PASSAGE if is_filled else _NOT_FOUND_BY_PASSAGE: row.by_passage,
        _NOTE: is_filled and cell.note and cell.support,
        _CAVEAT: row.caveats,
        _SEVERAL_PLACES: any(one.spans[1:] for one in cell.evidence),
        _LIST: is_filled and isinstance(cell.value, list),
    }
    yield from filter(None, [_BY_SUPPORT.get(cell.support)])
    yield from (signal for signal, holds in present.items() if holds)
