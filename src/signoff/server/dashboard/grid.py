"""A run's table as a grid: each cell in brief, with sorting, filters and the order of review."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import product, takewhile
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

from signoff.api.audit import cells_to_check
from signoff.core import closure
from signoff.core.audit.progress import Key
from signoff.core.audit.report import CellName
from signoff.core.audit.table import Questions
from signoff.core.cells import RESULT, Cell, Column, Support, columns_of, has_fields, is_empty
from signoff.core.doubts import OPEN, doubtful
from signoff.core.errors import clip, suggest
from signoff.core.records import Task
from signoff.core.rows import ItemResult, Rows
from signoff.core.state import State
from signoff.core.tasks import ROOT
from signoff.outputs.table import MOST_FIELDS, readable
from signoff.server.dashboard.schemas import AsOf, Page, Paging, Schema, page
from signoff.server.errors import InvalidRequest
from signoff.server.run_cache import Fold, RunCache

DOUBTFUL = 3
"""The score from which a cell stands out. No kind of support reaches it alone."""
MAX_TEXT = 160
MEASURED_ROWS = 200
ROWS_A_BATCH = 200


Standing = Literal["accepted", "doubtful", "open", "waiting", "waived"]
Show = Literal["open", "doubtful", "empty", "marked", "audit"]
Counts = dict[Show | Literal["all"], int]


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
    """Made with `fold.once`, and so again after each event. A line is read when it is needed."""

    def __init__(self, fold: Fold) -> None:
        self.state = state = fold.state
        self.rows = Rows(state, ROOT, state.scope, fold)
        self.tasks = closure.deciding_tasks(state, ROOT)
        self.questions = Questions(state, fold)
        self._known = _lines.setdefault(fold, {})
        self.line = cache(self._line)
        self.columns = self._columns()
        self.folder = _folder(state.scope)
        self.view = lru_cache(maxsize=2)(self._view)

    def _line(self, item: str) -> Line:
        task, known = self.tasks.get(item), self._known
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
        first: dict[str, str] = {}
        for item in self._of_each_shape():
            first |= {name: item for name in self.line(item).cells if name not in first}
        found = [self.questions.column(first[name], name) for name in [*first][:MOST_FIELDS]]
        declared = [None, *self.state.started.result_types.values()][-1]
        return {one.name: one for one in found or columns_of(declared)}

    def _of_each_shape(self) -> Iterator[str]:
        """A worker that has a type gives the same cells each time, so one of its items will do."""
        types = self.state.started.result_types.items()
        fields = {worker: {*one["properties"]} for worker, one in types if one and has_fields(one)}
        seen: set[str | None] = set()
        for item in self.state.scope:
            task = self.tasks.get(item)
            is_typed = task and task.assessment and not task.opened.result_type
            worker = task.opened.worker if task and is_typed else None
            if worker not in seen:
                yield item
                if worker and fields.get(worker) == {*self.line(item).cells}:
                    seen.add(worker)

    @cached_property
    def sample(self) -> set[Key]:
        audits = self.state.audits
        tallies = audits.tallies() if audits.latest and not audits.is_stale else ()
        return {key for tally in tallies for key in tally.asked}

    @cached_property
    def to_audit(self) -> set[Key]:
        return set(cells_to_check(self.state, self.rows))

    @cached_property
    def counts(self) -> Counts:
        counts: Counter[Any] = Counter({**dict.fromkeys(_SHOWN, 0), "audit": len(self.sample)})
        for line in map(self.line, self.state.scope):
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
        self._sorted = self.items = _sorted(table, view, self._names)
        if view.show or view.column or self._wanted:
            self.items = [item for item in self._sorted if any(self._matching(item))]

    def matches(self, item: str, name: str) -> bool:
        cell, show = self._table.line(item).get(name), self._view.show
        if cell is None or self._view.column not in (None, name):
            return False
        if show == "audit" and (item, name) not in self._table.sample:
            return False
        if show in _SHOWN and not _SHOWN[show](cell):
            return False
        return self._wanted in cell.text.casefold() or self._wanted in item.casefold()

    def _matching(self, item: str) -> Iterator[Key]:
        return ((item, name) for name in self._names if self.matches(item, name))

    def place(self, item: str) -> int | None:
        return self.items.index(item) if item in self.items else None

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
        start = self._sorted.index(item) if after else 0
        columns = [*self._table.columns]
        passed = {(item, one) for one in columns[: columns.index(name) + 1]} if after else set()
        return (k for one in self._sorted[start:] for k in self._matching(one) if k not in passed)

    def _by_doubt(self, after: Key | None) -> Iterator[Key]:
        ranks = self._ranks
        start = bisect_right(self._ranked, ranks[after], key=ranks.__getitem__) if after else 0
        return iter(self._ranked[start:])

    @cached_property
    def _ranks(self) -> dict[Key, tuple[int, int]]:
        table = self._table
        return {
            (item, name): (-cell.score if (cell := table.line(item).get(name)) else 0, place)
            for place, (item, name) in enumerate(product(table.state.scope, table.columns))
        }

    @cached_property
    def _ranked(self) -> list[Key]:
        keys = (key for item in self.items for key in self._matching(item))
        return sorted(keys, key=self._ranks.__getitem__)


def listing(fold: Fold, query: View) -> Listing:
    view = View(**{name: getattr(query, name) for name in View.model_fields})
    return fold.once(Table).view(view)


def grid(fold: Fold, query: GridQuery) -> Grid:
    table, listed = fold.once(Table), listing(fold, query)

    def cell(item: str, name: str) -> GridCell | None:
        if (one := table.line(item).get(name)) is None:
            return None
        text = one.text.removeprefix("• ").replace("\n• ", " • ")
        return GridCell(clip(text, MAX_TEXT), one.standing, one.support, listed.matches(item, name))

    def row(item: str) -> GridRow:
        cells = [cell(item, name) for name in table.columns]
        return GridRow(item=item, standing=table.line(item).standing, cells=cells)

    def column(one: Column) -> GridColumn:
        cells = (table.line(item).get(one.name) for item in fold.state.scope[:MEASURED_ROWS])
        lengths = sorted(len(cell.text) for cell in cells if cell and cell.text) or [0]
        is_number, length = one.is_number, lengths[len(lengths) * 3 // 4]
        return GridColumn(name=one.name, ask=one.ask, is_number=is_number, length=length)

    chosen = page(listed.items, query, lambda some: [*map(row, some)])
    return Grid(
        **dict(chosen),
        columns=[*map(column, table.columns.values())],
        folder=table.folder,
        first=listed.after(None),
        takes_columns=takes_columns(fold.state),
    )


def counts(runs: RunCache, run: str, at: int | None) -> Counts:
    """This reads every cell, so it lets other requests have the run between batches of rows."""
    with runs.open(run, at) as fold:
        items = fold.state.scope
    for start in range(0, len(items), ROWS_A_BATCH):
        with runs.open(run, at) as fold:
            for item in items[start : start + ROWS_A_BATCH]:
                fold.once(Table).line(item)
    with runs.open(run, at) as fold:
        return fold.once(Table).counts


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
    return Line("waiting" if is_waiting else row.status, cells, counts, lacking)


def _sorted(table: Table, view: View, names: list[str]) -> list[str]:
    items = table.state.scope

    def doubt(item: str) -> int:
        return -max((one.score for one in map(table.line(item).get, names) if one), default=0)

    if view.order == "doubt":
        return sorted(items, key=doubt)
    if view.order == "item":
        return sorted(items, key=_natural, reverse=view.descending)
    if view.order == "run":
        return items[::-1] if view.descending else items
    name = view.sort or RESULT
    filled = {item: cell for item in items if (cell := table.line(item).get(name)) and cell.text}

    def value(item: str) -> tuple[bool, float, list[str | int]]:
        cell = filled[item]
        return cell.number is None, cell.number or 0, _natural(cell.text[:MAX_TEXT])

    first = sorted(filled, key=value, reverse=view.descending)
    return first + [item for item in items if item not in filled]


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
