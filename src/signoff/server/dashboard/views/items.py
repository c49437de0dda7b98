"""A run's items, the missing ones first."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, get_args

from signoff.core import closure, places
from signoff.core.contract import Checker, Evidence, Item
from signoff.core.items import item_results
from signoff.core.records import Task
from signoff.core.tasks import ROOT, TaskState
from signoff.server.dashboard.folds import Fold
from signoff.server.dashboard.shapes import Moment, Page, Paging, Shape, page

Standing = Literal["missing", "open", "waived", "accepted"]


class Counts(Shape):
    """A run's items. The last four add up to the first."""

    total: int
    missing: int
    open: int
    """Not accepted yet, in a run that is still running. Once it stops, they are missing."""
    waived: int
    accepted: int


class ItemRow(Shape):
    id: str
    standing: Standing
    task: str | None
    """The task that decides its fate."""
    state: TaskState | None
    """That task's."""
    result: Any
    nothing_found: bool
    evidence: list[Evidence]
    checked_by: list[Checker]
    attempts: int
    reason: str | None


class ItemQuery(Paging, Moment):
    standing: Standing | None = None
    search: str = ""
    """A part of the id, in any case."""


class _Placed(NamedTuple):
    id: str
    standing: Standing
    task: Task | None


def counts(fold: Fold) -> Counts:
    found = Counter(item.standing for item in fold.once(_in_order))
    return Counts(total=found.total(), **{name: found[name] for name in get_args(Standing)})


def items(fold: Fold, query: ItemQuery) -> Page[ItemRow]:
    wanted, chosen = query.search.casefold(), fold.once(_in_order)
    if wanted or query.standing:
        chosen = [
            one
            for one in chosen
            if query.standing in (None, one.standing) and wanted in one.id.casefold()
        ]
    return page(chosen, query, lambda some: _rows(fold, some))


def _in_order(fold: Fold) -> list[_Placed]:
    state, speakers = fold.state, closure.speakers(fold.state, ROOT)

    def standing(item: str, task: Task | None) -> Standing:
        if state.waivers and closure.waiver(state, item, task):
            return "waived"
        if task and task.accepted:
            return "accepted"
        is_stuck = (task.ended or task.state == "blocked") if task else False
        return "missing" if state.stopped or is_stuck or item in unreadable else "open"

    unreadable = state.started.unreadable
    groups: dict[Standing, list[_Placed]] = {name: [] for name in get_args(Standing)}
    for item in state.scope:
        task = speakers.get(item)
        groups[found := standing(item, task)].append(_Placed(item, found, task))
    groups["open"].sort(key=lambda one: not (one.task and one.task.state == "running"))
    return [one for group in groups.values() for one in group]


def _rows(fold: Fold, some: Sequence[_Placed]) -> list[ItemRow]:
    results = item_results(fold.state, ROOT, [one.id for one in some], fold)
    files = set(fold.state.started.files)
    return [
        ItemRow(
            id=one.id,
            standing=one.standing,
            task=one.task.id if one.task else None,
            state=one.task.state if one.task else None,
            result=row.result,
            nothing_found=row.nothing_found,
            evidence=_placed(fold, one.id, row.evidence) if one.id in files else row.evidence,
            checked_by=row.checked_by,
            attempts=row.attempts,
            reason=None if one.standing == "open" else row.reason,
        )
        for one, row in zip(some, results, strict=True)
    ]


def _placed(fold: Fold, name: str, evidence: list[Evidence]) -> list[Evidence]:
    if not (quotes := [one.quote for one in evidence if one.source == name]):
        return evidence
    where = dict(zip(quotes, places.of_quotes(load_item(fold, name), quotes), strict=True))
    return [
        Evidence(source=name, quote=one.quote, where=where[one.quote])
        if one.source == name
        else one
        for one in evidence
    ]


def load_item(fold: Fold, name: str) -> Item:
    return fold.item(name, fold.state.started.items[name])
