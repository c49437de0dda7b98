"""Reports across runs: each worker's totals, the costliest tasks, and the saved evals."""

from collections import Counter
from heapq import nlargest

from signoff.core.budget import Spend
from signoff.core.errors import SignoffError, clip
from signoff.evals import Evaluation, saved, saved_ids, summary
from signoff.server.dashboard.runs import team_name
from signoff.server.dashboard.schemas import Page, Paging, Schema, page
from signoff.server.dashboard.tasks import TaskRow, by_cost, cost, rows
from signoff.server.errors import NotFound
from signoff.server.run_cache import Fold, RunCache
from signoff.store import Location

MAX_TASKS = 50


class WorkerRow(Schema):
    team: str
    worker: str
    runs: int
    tasks: int
    accepted: int
    """Accepted attempts. Bids and reviews are not counted."""
    rejected: int
    spent: Spend
    """Its `seconds` are those in which any of its attempts was running."""
    run_seconds: float
    """The total time of its runs. Its utilisation is `spent.seconds` divided by this."""

    def __add__(self, other: "WorkerRow") -> "WorkerRow":
        summed = type(self).model_fields.keys() - {"team", "worker"}
        return self.model_copy(update={k: getattr(self, k) + getattr(other, k) for k in summed})


class CostRow(TaskRow):
    run: str


class Usage(Schema):
    workers: list[WorkerRow]
    costliest: list[CostRow]


class Eval(Schema):
    id: str
    report: Evaluation | None
    """What `signoff eval --json` prints. Null if it cannot be read, and a warning says why."""
    figures: dict[str, list[str]]
    """In words, with a cell for the team and one for any baseline."""
    verdict: str | None
    warnings: list[str]


class Totals:
    def __init__(self, cache: RunCache) -> None:
        self._store, self._summaries = cache.store, cache.summaries(Usage, _usage)

    def workers(self, paging: Paging) -> Page[WorkerRow]:
        found: dict[tuple[str, str], WorkerRow] = {}
        for row in (row for usage in self._each() for row in usage.workers):
            key = row.team, row.worker
            found[key] = found[key] + row if key in found else row
        return page([found[key] for key in sorted(found)], paging, list)

    def costs(self, paging: Paging) -> Page[CostRow]:
        rows = (row for usage in self._each() for row in usage.costliest)
        return page(nlargest(MAX_TASKS, rows, lambda row: cost(row.spent)), paging, list)

    def _each(self) -> list[Usage]:
        self._summaries.forget_all_but(runs := self._store.runs())
        found = []
        for run in runs:
            try:
                found.append(self._summaries.of(run))
            except SignoffError:
                continue  # the list of runs says what is wrong with it
        return found


def _usage(fold: Fold) -> Usage:
    state = fold.state
    counts = Counter(task.opened.worker for task in state.tasks.values())
    costliest = rows(fold, fold.once(by_cost)[:MAX_TASKS])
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


def evals(ledger: Location, paging: Paging) -> Page[Eval]:
    return page(saved_ids(ledger)[::-1], paging, lambda names: [_eval(ledger, n) for n in names])


def saved_eval(ledger: Location, name: str) -> Eval:
    if name not in saved_ids(ledger):
        raise NotFound(f"There is no eval {clip(name, 80)!r}.")
    return _eval(ledger, name)


def _eval(ledger: Location, name: str) -> Eval:
    try:
        report = saved(name, ledger)
    except SignoffError as error:
        return Eval(id=name, report=None, figures={}, verdict=None, warnings=[str(error)])
    return Eval(
        id=name,
        report=report,
        figures=dict(summary.rows(report)),
        verdict=" ".join(summary.verdict(report) or ()) or None,
        warnings=summary.warnings(report),
    )
