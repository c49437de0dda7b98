"""The table of an earlier run, as a follow-up stores it. It has only accepted values."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal

from msgspec import Raw, Struct, json

from signoff.core.cells import Support
from signoff.core.contract import Evidence


class TableColumn(Struct, frozen=True, omit_defaults=True):
    name: str
    ask: str = ""
    is_money: bool = False
    is_given: bool = False
    """It is a column of the `--rows` file, and no result."""


class TableCell(Struct, frozen=True, omit_defaults=True, gc=False):
    value: Any = None
    """None if it is empty."""
    currency: str | None = None
    support: Support | None = None
    note: str | None = None
    quotes: tuple[tuple[str, str | None], ...] = ()
    """Each with its place."""

    def evidence(self, item: str, field: str) -> list[Evidence]:
        """A cell with no quote is cited by its note, such as who gave the value."""
        quotes = self.quotes or ((self.note or "It has no quote.", f"the note on {field}"),)
        return [Evidence(source=item, quote=words, field=field, where=at) for words, at in quotes]


class TableRow(Struct, frozen=True, omit_defaults=True, gc=False):
    item: str
    key: str
    """The same for the same file or text in any run, whatever its id is there."""
    status: Literal["accepted", "waived", "missing"]
    cells: dict[str, TableCell]
    """A cell that is not here is not known."""
    open: tuple[str, ...] = ()
    other_work: tuple[tuple[str, str], ...] = ()
    """The worker and the text of each other accepted result, such as an earlier stage's."""


class Table(Struct, frozen=True):
    run: str
    columns: list[TableColumn]
    rows: list[TableRow]

    @property
    def has_cells(self) -> bool:
        asked = [one.name for one in self.columns if not one.is_given]
        return any(name in row.cells for row in self.rows for name in asked)

    def cells(self, column: str) -> Iterable[TableCell]:
        return (row.cells[column] for row in self.rows if column in row.cells)

    def encoded(self) -> Raw:
        return Raw(json.encode(self))


@lru_cache(maxsize=1)
def parse_table(data: bytes) -> Table:
    """Callers share the result, and must not change it."""
    return json.decode(data, type=Table)
