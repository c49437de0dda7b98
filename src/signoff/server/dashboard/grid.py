"""A run's table as a grid: each cell in brief, with sorting, filters and the order of review."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

from signoff.api.audit import cells_to_check
from signoff.core import closure
from signoff.core.audit.progress import Key
from signoff.core.audit.report import CellName
from signoff.core.audit.table import Questions
from signoff.core.cells import RESULT, Cell, Column, Support, columns_of, is_empty
from signoff.core.doubts import OPEN, doubtful
from signoff.core.errors import clip, suggest
from signoff.core.records import Task
from signoff.core.rows import ItemResult, Rows
from signoff.core.state import State
from signoff.core.tasks import ROOT
from signoff.outputs.table import MOST_FIELDS, readable
from signoff.server.dashboard.schemas import AsOf, Page, Paging, Schema, page
from signoff.server.errors import InvalidRequest
from signoff.server.run_cache import Fold

DOUBTFUL = 3
"""The score from which a cell stands out. No kind of support reaches it alone."""
MAX_TEXT = 160
MEASURED_ROWS = 200

_NUMBERS = ("number", "integer")

Standing = Literal["accepted", "doubtful", "open", "waiting", "waived"]
Show = Literal["open", "doubtful", "empty", "marked", "audit"]


class View(AsOf):
    """Which cells, and in what order. A row is listed if any of its cells matches."""

    show: Show | None = None
    """`audit` is the sample of the latest audit."""
    search: str = ""
    """A part of a value or of an item's id, in any case."""
    column: str | None = None
    """Only the cells of this column can match."""
    order: Literal["run", "item", "value", "doubt"] = "run"
    sort: str | None = None
    """With `order=value`: the column. Empty cells come last."""
    descending: bool = False


class GridQuery(View, Paging):
    pass


class GridColumn(Schema):
    name: str
    ask: str
    is_number: bool
    length: int
    """How many characters most of its values fit in."""


class GridCell(NamedTuple):
    text: str
    """The start of its value. That of an open cell is only what the worker proposed."""
    standing: Standing
    support: Support | None
    matches: bool


class GridRow(Schema):
    item: str
    standing: Literal["accepted", "missing", "waiting", "waived"]
    cells: list[GridCell | None]
    """One for each column. Null where this item's worker has no such column."""


class Grid(Page[GridRow]):
    columns: list[GridColumn]
    folder: str
    """The folder that the ids of all its items start with, if there is one."""
    counts: dict[Show | Literal["all"], int]
    """Of cells, in the whole table."""
    first: CellName | None
    """The first cell to review in this view."""
    takes_columns: bool
    """A new run can add columns to it."""


class Entry(NamedTuple):
    """A cell, as far as sorting and filtering need it."""

    text: str
    standing: Standing
    support: Support | None = None
    score: int = 0
    number: float | None = None


class Line(NamedTuple):
    item: str
    standing: Literal["accepted", "missing", "waiting", "waived"]
    cells: dict[str, Entry]
    counts: Counter[Show]
    lacking: Entry | None
    """What stands for each cell of an item that has none."""

    def get(self, column: str) -> Entry | None:
        return self.cells.get(column, self.lacking)


_SHOWN: dict[Show, Callable[[Entry], bool]] = {
    "open": lambda cell: cell.standing == "open",
    "doubtful": lambda cell: cell.standing == "doubtful",
    "empty": lambda cell: not cell.text and cell.standing in ("accepted", "doubtful"),
    "marked": lambda cell: cell.support == "person",
}

_lines: WeakKeyDictionary[Fold, dict[str, tuple[object, Line]]] = WeakKeyDictionary()
"""Each line with what it was made from, so that one mark does not have 10,000 reports read."""


class Table:
    """Made with `fold.once`, and so again after each event."""

    def __init__(self, fold: Fold) -> None:
        self.state = state = fold.state
        self.rows = Rows(state, ROOT, state.scope, fold)
        self.tasks = closure.deciding_tasks(state, ROOT)
        self.questions = Questions(state, fold)
        known = _lines.setdefault(fold, {})
        self.lines = [self._line(item, known) for item in state.scope]
        self.columns = self._columns()
        self.folder = _folder(state.scope)
        self.view = lru_cache(maxsize=2)(self._view)

    def _line(self, item: str, known: dict[str, tuple[object, Line]]) -> Line:
        task = self.tasks.get(item)
        made_from = self._made_from(item, task)
        if item not in known or made_from is None or known[item][0] != made_from:
            is_waiting = not (self.state.stopped or item in self.state.started.unreadable)
            row = self.rows.row(item)
            known[item] = made_from, _line(row, is_waiting and not (task and task.ended))
        return known[item][1]

    def _made_from(self, item: str, task: Task | None) -> object:
        """None if the row depends on other tasks, as when a changed check has rejected one."""
        state = self.state
        if state.rejected:
            return None
        marks = [*state.marks.by_item.get(item, {}).values()]
        return (
            task and (task.id, task.state, task.report, task.assessment, len(task.verdicts)),
            bool(state.stopped) and not (task and task.ended),
            bool(state.waivers and closure.waiver(state, item, task)),
            item in state.started.unread and len(state.waivers),
            marks and (marks, [state.marks.unapplied(x) for x in {one.subject for one in marks}]),
        )

    def _columns(self) -> dict[str, Column]:
        """Until an item has cells, those of the last worker that has a type."""
        first = {name: line.item for line in reversed(self.lines) for name in line.cells}
        shapes = dict.fromkeys(tuple(line.cells) for line in self.lines)
        names = [*dict.fromkeys(name for shape in shapes for name in shape)][:MOST_FIELDS]
        found = [self.questions.column(first[name], name) for name in names]
        declared = [None, *self.state.started.result_types.values()][-1]
        return {one.name: one for one in found or columns_of(declared)}

    @cached_property
    def sample(self) -> set[Key]:
        audits = self.state.audits
        tallies = audits.tallies() if audits.latest and not audits.is_stale else ()
        return {key for tally in tallies for key in tally.asked}

    @cached_property
    def to_audit(self) -> set[Key]:
        return set(cells_to_check(self.state, self.rows))

    @cached_property
    def counts(self) -> dict[Show | Literal["all"], int]:
        counts: Counter[Any] = Counter({**dict.fromkeys(_SHOWN, 0), "audit": len(self.sample)})
        for line in self.lines:
            counts.update(line.counts)
            counts["all"] += len(line.cells or self.columns)
            if line.lacking and line.lacking.standing == "open":
                counts["open"] += len(self.columns)
        return counts

    def _view(self, view: View) -> "Listing":
        for name in {view.column, view.sort} - {None, *self.columns}:
            hint = suggest(name or "", self.columns)
            raise InvalidRequest(f"The table has no column {clip(name or '', 80)!r}. {hint}")
        return Listing(self, view)


class Listing:
    """The table as one view has it."""

    def __init__(self, table: Table, view: View) -> None:
        self._table, self._view, self._wanted = table, view, view.search.strip().casefold()
        self._names = [view.column] if view.column else [*table.columns]
        self._sorted = _sorted(table.lines, view, self._names)
        self.lines = [line for line in self._sorted if any(self._matching(line))]

    def matches(self, line: Line, name: str) -> bool:
        cell, show = line.get(name), self._view.show
        if cell is None or self._view.column not in (None, name):
            return False
        if show == "audit" and (line.item, name) not in self._table.sample:
            return False
        if show in _SHOWN and not _SHOWN[show](cell):
            return False
        return self._wanted in cell.text.casefold() or self._wanted in line.item.casefold()

    def _matching(self, line: Line) -> Iterator[Key]:
        return ((line.item, name) for name in self._names if self.matches(line, name))

    def place(self, item: str) -> int | None:
        return next((at for at, line in enumerate(self.lines) if line.item == item), None)

    def after(self, cell: Key | None) -> CellName | None:
        """The next cell to review. An audit goes round until none of its cells is left."""
        found = self._by_doubt(cell) if self._view.order == "doubt" else self._in_rows(cell)
        if self._view.show != "audit":
            return _named(next(found, None))
        waiting = (key for key in found if key in self._table.to_audit)
        return _named(next(waiting, None)) or (self.after(None) if cell else None)

    def _in_rows(self, after: Key | None) -> Iterator[Key]:
        """`after` itself need not match any more, as when it has just been marked."""
        item, name = after or ("", "")
        start = next((at for at, line in enumerate(self._sorted) if line.item == item), 0)
        columns = [*self._table.columns]
        passed = {(item, one) for one in columns[: columns.index(name) + 1]} if after else set()
        return (k for line in self._sorted[start:] for k in self._matching(line) if k not in passed)

    def _by_doubt(self, after: Key | None) -> Iterator[Key]:
        ranks = self._ranks
        start = bisect_right(self._ranked, ranks[after], key=ranks.__getitem__) if after else 0
        return iter(self._ranked[start:])

    @cached_property
    def _ranks(self) -> dict[Key, tuple[int, int]]:
        cells = ((line, name) for line in self._table.lines for name in self._table.columns)
        return {
            (line.item, name): (-cell.score if (cell := line.get(name)) else 0, place)
            for place, (line, name) in enumerate(cells)
        }

    @cached_property
    def _ranked(self) -> list[Key]:
        keys = (key for line in self.lines for key in self._matching(line))
        return sorted(keys, key=self._ranks.__getitem__)


def listing(fold: Fold, query: View) -> Listing:
    view = View(**{name: getattr(query, name) for name in View.model_fields})
    return fold.once(Table).view(view)


def grid(fold: Fold, query: GridQuery) -> Grid:
    table, listed = fold.once(Table), listing(fold, query)

    def cell(line: Line, name: str) -> GridCell | None:
        if (one := line.get(name)) is None:
            return None
        text = one.text.removeprefix("• ").replace("\n• ", " • ")
        return GridCell(clip(text, MAX_TEXT), one.standing, one.support, listed.matches(line, name))

    def rows(some: Sequence[Line]) -> list[GridRow]:
        return [
            GridRow(item=x.item, standing=x.standing, cells=[cell(x, n) for n in table.columns])
            for x in some
        ]

    def column(one: Column) -> GridColumn:
        cells = (line.get(one.name) for line in table.lines[:MEASURED_ROWS])
        lengths = sorted(len(cell.text) for cell in cells if cell and cell.text) or [0]
        is_number, length = one.schema.get("type") in _NUMBERS, lengths[len(lengths) * 3 // 4]
        return GridColumn(name=one.name, ask=one.ask, is_number=is_number, length=length)

    chosen = page(listed.lines, query, rows)
    return Grid(
        **dict(chosen),
        columns=[*map(column, table.columns.values())],
        folder=table.folder,
        counts=table.counts,
        first=listed.after(None),
        takes_columns=takes_columns(fold.state),
    )


def takes_columns(state: State) -> bool:
    origin = state.origin
    has_them = origin.default_team or (origin.team_file and origin.fields)
    return bool(has_them and state.scope and not state.eval)


def as_shown(cell: Cell) -> str:
    if isinstance(cell.value, bool):
        return "Yes" if cell.value else "No"
    return "" if is_empty(cell.value) else readable(cell.value, cell)


def _line(row: ItemResult, is_waiting: bool) -> Line:
    scores = {one.field: one.score for one in doubtful([row])}
    is_waived, is_waiting = row.status == "waived", is_waiting and row.status == "missing"
    unsettled: Standing = "waived" if is_waived else "waiting" if is_waiting else "open"

    def entry(name: str, cell: Cell) -> Entry:
        score = scores.get(name, 0)
        standing: Standing = "doubtful" if score >= DOUBTFUL else "accepted"
        if is_waived or cell.status == "open":
            standing = "waived" if is_waived else "open"
        number = cell.value if isinstance(cell.value, int | float) else None
        return Entry(as_shown(cell), standing, cell.support, score, number)

    cells = {name: entry(name, cell) for name, cell in row.cells.items()}
    counts = Counter(show for show, fits in _SHOWN.items() for x in cells.values() if fits(x))
    lacking = None if cells else Entry("", unsettled, score=OPEN.weight * (unsettled == "open"))
    return Line(row.id, "waiting" if is_waiting else row.status, cells, counts, lacking)


def _sorted(lines: list[Line], view: View, names: list[str]) -> list[Line]:
    if view.order == "doubt":
        return sorted(
            lines, key=lambda x: -max((c.score for c in map(x.get, names) if c), default=0)
        )
    if view.order == "item":
        return sorted(lines, key=lambda line: _natural(line.item), reverse=view.descending)
    if view.order == "run":
        return lines[::-1] if view.descending else lines
    name = view.sort or RESULT
    filled = {line.item: cell for line in lines if (cell := line.get(name)) and cell.text}

    def value(line: Line) -> tuple[bool, float, list[str | int]]:
        cell = filled[line.item]
        return cell.number is None, cell.number or 0, _natural(cell.text[:MAX_TEXT])

    first = sorted((x for x in lines if x.item in filled), key=value, reverse=view.descending)
    return first + [line for line in lines if line.item not in filled]


def _folder(items: list[str]) -> str:
    """What all of them share is what the first and the last in sorted order do."""
    first, last = (end(items, default="").split("/")[:-1] for end in (min, max))
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
    return "".join(f"{part}/" for part, _ in shared)


def _natural(text: str) -> list[str | int]:
    """So that lease-9 comes before lease-10."""
    pieces = re.split(r"([0-9]{1,30})", text.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def _named(key: Key | None) -> CellName | None:
    return CellName(item=key[0], field=key[1]) if key else None
