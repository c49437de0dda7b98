"""Running an eval. A fresh one is a resume of one that has no scores."""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import TypedDict, Unpack

from signoff.core.budget import Budget
from signoff.core.errors import UsageError, suggest
from signoff.evals import baseline, fingerprint, report, rewards, thresholds
from signoff.evals.purse import Purse
from signoff.evals.reading import Tasks, read_tasks
from signoff.evals.records import Plan, Shelf
from signoff.evals.report import Evaluation, Trial
from signoff.evals.task import Problem
from signoff.evals.trying import Bench, Outage, OutOfFunds
from signoff.inputs.text import name_of
from signoff.programs import sandbox
from signoff.store import DEFAULT_LEDGER, Location, open_store
from signoff.teams.blocking import wait
from signoff.teams.scope import Place
from signoff.teams.setup import BudgetLike, ModelLike, Setup, TeamLike, Wishes, set_up

log = logging.getLogger("signoff")

MOST_TRIALS = 1_000_000
MOST_OUTAGES = 3
"""After this many trials in a row have met one, no more are started."""

GREEDY = (
    "The model writes its first drafts at temperature 0, so the trials of a task tend to repeat "
    "each other, and pass^k flatters it. Give it a `temperature` above 0 in the team file."
)

SetupFor = Callable[[int], Setup]


class EvalOptions(TypedDict, total=False):
    trials: Place | None
    """In place of tasks: a table of rewards from trials that were run elsewhere."""
    team: TeamLike | None
    settings: Mapping[str, str] | None
    model: ModelLike | None
    k: int
    """Trials of each task."""
    limit: int | None
    """Only the first so many tasks."""
    baseline: bool
    budget: BudgetLike | None
    """For all trials together, and over every resume. The team's own is for each trial."""
    thresholds: thresholds.Thresholds
    id: str | None
    """An eval that has this id already is resumed."""
    ledger: Location
    encoding: str | None
    public: bool
    on_trial: Callable[[Trial, int, int], None] | None
    """Called with each trial that has been tried, its place, and the number of trials."""


def evaluate(tasks: Tasks | None = None, **options: Unpack[EvalOptions]) -> Evaluation:
    """Measure a team on a file of tasks, or on a list of them. Safe inside an event loop."""
    return wait(aevaluate(tasks, **options))


async def aevaluate(tasks: Tasks | None = None, **options: Unpack[EvalOptions]) -> Evaluation:
    for name in options.keys() - (known := EvalOptions.__annotations__).keys():
        raise TypeError(f"There is no option {name!r}. {suggest(name, known)}")
    table = options.get("trials")
    if tasks is not None and table is None:
        found = await _of_tasks(tasks, options)
    elif tasks is None and table is not None:
        trials = rewards.read_trials(Path(table), options.get("encoding"))
        found = report.evaluation(trials, source=name_of(Path(table)))
    else:
        raise UsageError("Give either a file of tasks, or --trials with a table of rewards.")
    return thresholds.held_to(found, options.get("thresholds", {}))


async def _of_tasks(tasks: Tasks, options: EvalOptions) -> Evaluation:
    k, limit = options.get("k", 1), options.get("limit")
    if not 1 <= k <= rewards.MOST_TRIALS or (limit is not None and limit < 1):
        raise UsageError(f"-k is from 1 to {rewards.MOST_TRIALS:,}, and --limit at least 1.")
    thresholds.checked(options.get("thresholds", {}), k)
    ledger, wishes = options.get("ledger", DEFAULT_LEDGER), Wishes.among(options)
    problems = read_tasks(tasks, limit, wishes.encoding, ledger)
    if k * len(problems) > MOST_TRIALS:
        raise UsageError(f"An eval may have {MOST_TRIALS:,} trials. Give a lower -k or --limit.")
    if any(problem.task.program for problem in problems) and (lack := sandbox.lacking()):
        raise UsageError(f"These tasks are scored in the sandbox. {lack}")
    total = set_up(wishes, items=len(problems[0].found)).origin.budget
    # Depth is no amount to share out.
    own = Wishes.among({**options, "budget": Budget(depth=total.depth)})
    setup_for = cache(lambda items: set_up(own, items=items))
    source = name_of(Path(tasks)) if isinstance(tasks, str | os.PathLike) else "a list of tasks"
    plan = _plan(source, problems, setup_for, total, options)
    with closing(open_store(ledger, create=True)) as store:
        runs = store.runs()
    name = options.get("id")
    shelf = Shelf.new(ledger, runs) if name is None else Shelf(ledger, name)
    with shelf.held():
        shelf.keep(plan := _continued(plan, shelf, runs))
        trials = shelf.trials(plan)
        bench = Bench(own, ledger, shelf, Purse(plan.budget, shelf.name, ledger, trials))
        await _try_all(bench, trials, problems, setup_for, options.get("on_trial"))
        return shelf.report(plan)


def _plan(
    source: str, problems: list[Problem], setup_for: SetupFor, total: Budget, options: EvalOptions
) -> Plan:
    setup, named = setup_for(len(problems[0].found)), options.get("team")
    model, k = baseline.model_of(setup.crew), options.get("k", 1)
    uses_it = options.get("baseline") or any(setup.crew.models())
    scorers = [problem.task.scorer for problem in problems]
    crew_for = cache(lambda items: fingerprint.of(setup_for(items), scorers))
    is_greedy = model.is_local if model.temperature is None else model.temperature == 0
    kind = "the default team" if named is None else f"a {setup.origin.flow} team"
    return Plan(
        source=source,
        team=name_of(Path(named)) if isinstance(named, str | os.PathLike) else kind,
        model=model.name if uses_it else None,
        k=k,
        sides=["team", "baseline"] if options.get("baseline") else ["team"],
        tasks={problem.task.id: problem.fingerprint for problem in problems},
        crews=[crew_for(len(problem.found)) for problem in problems],
        budget=total,
        notes=[GREEDY] if uses_it and k > 1 and is_greedy else [],
    )


def _continued(plan: Plan, shelf: Shelf, runs: list[str]) -> Plan:
    """A cap that is not given again stays as it was."""
    ours = [run for run in runs if run.startswith(f"{shelf.name}.")]
    if (was := shelf.plan()) is None:
        if ours:
            raise UsageError(
                f"The ledger has a run {ours[0]}, but {shelf.folder} has no record of such an "
                "eval. If that folder was lost or moved, put it back. If not, give another --id."
            )
        return plan
    was = was.model_copy(update={"crews": fingerprint.brought_up_to(plan.crews, was.crews)})
    has_begun = ours or any(trial.score is not None for trial in shelf.trials(was))
    if has_begun and (change := plan.change_from(was)):
        raise UsageError(
            f"Eval {shelf.name} cannot go on like this: {change}. "
            "Run it as it was, or give another --id."
        )
    return plan.model_copy(update={"budget": was.budget.overridden(plan.budget)})


async def _try_all(
    bench: Bench,
    trials: list[Trial],
    problems: list[Problem],
    setup_for: SetupFor,
    on_trial: Callable[[Trial, int, int], None] | None,
) -> None:
    by_id, outages = {problem.task.id: problem for problem in problems}, 0
    waiting = [(place, trial) for place, trial in enumerate(trials, 1) if trial.score is None]
    name = bench.shelf.name
    log.info("Eval %s: %d trials to run. If it stops, add --id %s.", name, len(waiting), name)
    for place, trial in waiting:
        problem = by_id[trial.task]
        tried, stop = await bench.attempt(trial, problem, setup_for(len(problem.found)))
        bench.shelf.keep(tried)
        if on_trial:
            on_trial(tried, place, len(trials))
        outages = outages + 1 if isinstance(stop, Outage) else 0
        if isinstance(stop, OutOfFunds) or outages == MOST_OUTAGES:
            return
