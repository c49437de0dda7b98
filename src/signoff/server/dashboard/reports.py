"""Reports across runs: each worker's totals, and the costliest tasks."""

from collections import Counter
from heapq import nlargest

from signoff.core.budget import Spend
from signoff.core.costs import Role, own_costs, rank
from signoff.core.encoding import digest
from signoff.core.errors import SignoffError
from signoff.core.state import State
from signoff.server.dashboard.runs import team_name
from signoff.server.dashboard.schemas import Page, Paging, Schema, page
from signoff.server.dashboard.tasks import TaskRow, by_cost, rows
from signoff.server.run_cache import Fold, RunCache
from signoff.store.runs import state_of

MAX_TASKS = 50

_SUMMED = ("runs", "tasks", "accepted", "rejected", "spent", "run_seconds")


class WorkerRow(Schema):
    team: str
    team_id: str
    """Teams may share a name. This is the team's file, or a digest for one that has none."""
    team_file: str | None
    worker: str
    """For the role `topology`, the topology. Empty for the root check and the audit."""
    role: Role
    latest_run: str
    runs: int
    tasks: int
    accepted: int
    """Accepted attempts. Bids and reviews are not counted."""
    rejected: int
    spent: Spend
    """Without the workers below it, so that all rows add up to what all runs cost. Its `seconds`
    are those in which any of its attempts was running."""
    run_seconds: float
    """The total time of its runs. Its utilisation is `spent.seconds` divided by this."""

    def __add__(self, later: "WorkerRow") -> "WorkerRow":
        return later.model_copy(update={k: getattr(self, k) + getattr(later, k) for k in _SUMMED})


class CostRow(TaskRow):
    run: str


class Usage(Schema):
    workers: list[WorkerRow]
    costliest: list[CostRow]


class Totals:
    def __init__(self, cache: RunCache) -> None:
        self._cache, self._summaries = cache, cache.summaries(Usage, _usage)

    def workers(self, paging: Paging) -> Page[WorkerRow]:
        found: dict[tuple[str, ...], WorkerRow] = {}
        for row in (row for usage in self._each() for row in usage.workers):
            key = row.team, row.team_id, row.worker, row.role
            found[key] = found[key] + row if key in found else row
        ranked = sorted(found.values(), key=lambda row: rank(row.spent), reverse=True)
        return page(sorted(ranked, key=lambda row: (row.team, row.team_id)), paging, list)

    def costs(self, paging: Paging) -> Page[CostRow]:
        rows = (row for usage in self._each() for row in usage.costliest)
        costliest = nlargest(MAX_TASKS, rows, lambda row: rank(row.own))
        return page(costliest, paging, lambda some: [*map(self._as_it_stands, some)])

    def _as_it_stands(self, row: CostRow) -> CostRow:
        """The process of a running task may have died since its run was summarized."""
        if row.state != "running":
            return row
        with self._cache.open(row.run) as fold:
            return row.model_copy(update={"state": fold.shown_state(fold.task(row.id))})

    def _each(self) -> list[Usage]:
        self._summaries.forget_all_but(runs := self._cache.store.runs())
        found = []
        for run in runs:
            try:
                found.append(self._summaries.of(run))
            except SignoffError:
                continue  # the list of runs says what is wrong with it
        return found


def _usage(fold: Fold) -> Usage:
    """What a fork copied is left out, since the run that it came from has paid for it."""
    state = fold.state
    copied = state_of(fold.store, fold.run, state.forks[-1].at if state.forks else 1)
    done = {task.id for task in copied.tasks.values() if task.ended}
    counts = Counter(task.opened.worker for task in state.tasks.values() if task.id not in done)
    paid = {name for name, step in copied.steps.items() if step.finished}
    costs = own_costs(state, (step for name, step in state.steps.items() if name not in paid))
    rulings, team_id = state.rulings - copied.rulings, _team_id(fold.run, state)
    costliest = [one for one in fold.once(by_cost) if one.id not in done][:MAX_TASKS]
    return Usage(
        workers=[
            WorkerRow(
                team=team_name(state.origin),
                team_id=team_id,
                team_file=state.origin.team_file,
                worker=one.name,
                role=one.role,
                latest_run=fold.run,
                runs=1,
                tasks=counts[one.name] if one.is_worker else 0,
                accepted=rulings[one.name, True] if one.is_worker else 0,
                rejected=rulings[one.name, False] if one.is_worker else 0,
                spent=one.spent,
                run_seconds=state.seconds,
            )
            for one in costs
        ],
        costliest=[CostRow(run=fold.run, **dict(row)) for row in rows(fold, costliest)],
    )


def _team_id(run: str, state: State) -> str:
    """A team that was made in Python is known by its workers' jobs and code. Where the ledger has
    no digest of those, as for an unsafe worker, nothing shows that two runs had one team."""
    origin, workers = state.origin, state.started.workers
    if origin.team_file or origin.default_team:
        return origin.team_file or f"default {origin.flow}"
    if any(task.opened.worker not in workers for task in state.tasks.values()):
        return digest(state.eval or run)
    return digest({name: [parts.get("job"), parts.get("code")] for name, parts in workers.items()})
