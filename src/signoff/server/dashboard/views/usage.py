"""Across runs: what each worker did, and which tasks cost the most."""

from collections import Counter
from heapq import nlargest

from signoff.core.budget import Spend
from signoff.core.errors import SignoffError
from signoff.server.dashboard.digests import Digests
from signoff.server.dashboard.folds import Fold, Folds
from signoff.server.dashboard.shapes import Page, Paging, Shape, page
from signoff.server.dashboard.views import tasks
from signoff.server.dashboard.views.runs import team_name

MOST_TASKS = 50


class WorkerRow(Shape):
    team: str
    worker: str
    runs: int
    tasks: int
    accepted: int
    """Attempts at work that were accepted. Bids and reviews are not counted."""
    rejected: int
    spent: Spend
    """Its `seconds` are those in which any of its attempts was running."""
    run_seconds: float
    """Of the runs that it worked in. Its utilisation is `spent.seconds` over this."""

    def __add__(self, other: "WorkerRow") -> "WorkerRow":
        summed = type(self).model_fields.keys() - {"team", "worker"}
        return self.model_copy(update={k: getattr(self, k) + getattr(other, k) for k in summed})


class CostRow(tasks.TaskRow):
    run: str


class Usage(Shape):
    workers: list[WorkerRow]
    costliest: list[CostRow]


class Totals:
    def __init__(self, folds: Folds) -> None:
        self._store, self._digests = folds.store, Digests(folds, Usage, _usage)

    def workers(self, paging: Paging) -> Page[WorkerRow]:
        found: dict[tuple[str, str], WorkerRow] = {}
        for row in (row for usage in self._each() for row in usage.workers):
            key = row.team, row.worker
            found[key] = found[key] + row if key in found else row
        return page([found[key] for key in sorted(found)], paging, list)

    def costs(self, paging: Paging) -> Page[CostRow]:
        rows = (row for usage in self._each() for row in usage.costliest)
        return page(nlargest(MOST_TASKS, rows, lambda row: tasks.cost(row.spent)), paging, list)

    def _each(self) -> list[Usage]:
        self._digests.forget_all_but(runs := self._store.runs())
        found = []
        for run in runs:
            try:
                found.append(self._digests.of(run))
            except SignoffError:
                continue  # the list of runs says what is wrong with it
        return found


def _usage(fold: Fold) -> Usage:
    state = fold.state
    counts = Counter(task.opened.worker for task in state.tasks.values())
    costliest = tasks.rows(fold, fold.once(tasks.by_cost)[:MOST_TASKS])
    return Usage(
        workers=[
            WorkerRow(
                team=team_name(state.origin),
                worker=name,
                runs=1,
                tasks=count,
                accepted=state.rulings[name, True],
                rejected=state.rulings[name, False],
                spent=state.spent[name],
                run_seconds=state.seconds,
            )
            for name, count in counts.items()
        ],
        costliest=[CostRow(run=fold.run, **dict(row)) for row in costliest],
    )
