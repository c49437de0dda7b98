"""Runs an eval, or reports on a table of rewards from trials that ran elsewhere.

Starting and resuming share one code path: a new eval is one that has no scores yet.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypedDict, Unpack, cast

from signoff.api import fingerprints
from signoff.api.prepare import BudgetLike, ModelLike, RunOptions, Setup, TeamLike, resolve_setup
from signoff.api.run import wait
from signoff.api.scope import Place
from signoff.config.fields import FieldsLike, read_fields
from signoff.core.budget import Budget
from signoff.core.contract import as_text
from signoff.core.errors import UsageError, clip, listed, suggest
from signoff.evals import answers, records, report
from signoff.evals.baseline import model_of
from signoff.evals.records import EvalFolder, Plan
from signoff.evals.report import Evaluation, Trial
from signoff.evals.tasks import LoadedTask, Tasks, read_tasks
from signoff.evals.trials import BudgetExhausted, Outage, SharedBudget, TrialRunner
from signoff.inputs.rows import read_rows
from signoff.inputs.text import FileError, name_of
from signoff.programs import sandbox
from signoff.store import DEFAULT_LEDGER, Location, open_store

log = logging.getLogger("signoff")

MOST_TRIALS = 1_000_000
MOST_OUTAGES = 3
"""Stop the eval after this many trials in a row hit an outage."""

GREEDY = (
    "The model writes its first drafts at temperature 0, so the trials of a task tend to repeat "
    "each other, and pass^k flatters it. Give it a `temperature` above 0 in the team file."
)

SetupFor = Callable[[int], Setup]

REWARD_COLUMNS = ("task_id", "trial", "reward")
MAX_K = 1000
"""The most trials of one task."""
_WORDS = {"true": "1", "false": "0"}


class EvalOptions(TypedDict, total=False):
    trials: Place | None
    """In place of tasks: a table of rewards from trials that were run elsewhere."""
    team: TeamLike | None
    settings: Mapping[str, str] | None
    fields: FieldsLike | None
    model: ModelLike | None
    k: int
    """Trials of each task."""
    limit: int | None
    """Only the first so many tasks."""
    baseline: bool
    budget: BudgetLike | None
    """For all trials together, and over every resume. The team's own is for each trial."""
    thresholds: report.Thresholds
    id: str | None
    """An eval that has this id already is resumed."""
    ledger: Location
    encoding: str | None
    public: bool
    on_trial: Callable[[Trial, int, int], None] | None
    """Called after each trial, with the trial, its position and the total number."""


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
        trials = _read_rewards(Path(table), options.get("encoding"))
        found = report.evaluation(trials, source=name_of(Path(table)))
    else:
        raise UsageError("Give either a file of tasks, or --trials with a table of rewards.")
    return report.apply_thresholds(found, options.get("thresholds", {}))


async def _of_tasks(tasks: Tasks, options: EvalOptions) -> Evaluation:
    k, limit = options.get("k", 1), options.get("limit")
    if not 1 <= k <= MAX_K or (limit is not None and limit < 1):
        raise UsageError(f"-k is from 1 to {MAX_K:,}, and --limit at least 1.")
    report.parse_thresholds(options.get("thresholds", {}), k)
    ledger = options.get("ledger", DEFAULT_LEDGER)
    shared = cast(RunOptions, {k: v for k, v in options.items() if k in RunOptions.__annotations__})
    loaded_tasks = read_tasks(tasks, limit, options.get("encoding"), ledger)
    if k * len(loaded_tasks) > MOST_TRIALS:
        raise UsageError(f"An eval may have {MOST_TRIALS:,} trials. Give a lower -k or --limit.")
    if any(loaded.task.program for loaded in loaded_tasks) and (lack := sandbox.lacking()):
        raise UsageError(f"These tasks are scored in the sandbox. {lack}")
    origin = resolve_setup(shared, items=len(loaded_tasks[0].found)).origin
    total, columns = origin.budget, [one.name for one in read_fields(origin.fields)]
    if columns or origin.default_team:
        loaded_tasks = _for_columns(loaded_tasks, columns)
    # Depth is a limit on each run, not a total to share.
    own = shared | RunOptions(budget=Budget(depth=total.depth), fields=origin.fields)
    setup_for = cache(lambda items: resolve_setup(own, items=items))
    source = name_of(Path(tasks)) if isinstance(tasks, str | os.PathLike) else "a list of tasks"
    plan = _plan(source, loaded_tasks, setup_for, total, options)
    with closing(open_store(ledger, create=True)) as store:
        runs = store.runs()
    name = options.get("id")
    folder = EvalFolder.new(ledger, runs) if name is None else EvalFolder(ledger, name)
    with folder.locked():
        folder.save(plan := _resumed_plan(plan, folder, runs))
        trials = folder.trials(plan)
        runner = TrialRunner(
            own, ledger, folder, SharedBudget(plan.budget, folder.name, ledger, trials)
        )
        await _run_trials(runner, trials, loaded_tasks, setup_for, options.get("on_trial"))
        return folder.report(plan)


def _for_columns(loaded_tasks: list[LoadedTask], columns: list[str]) -> list[LoadedTask]:
    """The tasks with the answers for these columns only. Warns of answers that are left out."""
    narrowed, unasked = [], dict[str, None]()
    for loaded in loaded_tasks:
        expected = loaded.expected_items
        if columns or loaded.task.answers:
            try:
                expected, rest = answers.for_columns(expected, columns)
            except ValueError as error:
                raise UsageError(f"Task {loaded.task.id}: {error}") from None
            unasked |= dict.fromkeys(rest)
        narrowed.append(replace(loaded, expected_items=expected))
    if unasked:
        log.warning("Not scored, since no column has that name: %s.", clip(listed(unasked, 10)))
    return narrowed


def _plan(
    source: str,
    loaded_tasks: list[LoadedTask],
    setup_for: SetupFor,
    total: Budget,
    options: EvalOptions,
) -> Plan:
    setup, named = setup_for(len(loaded_tasks[0].found)), options.get("team")
    model, k = model_of(setup.bound_team), options.get("k", 1)
    uses_it = options.get("baseline") or any(setup.bound_team.models())
    scorers = [loaded.task.scorer for loaded in loaded_tasks]

    @cache
    def fingerprint(items: int) -> str:
        one = setup_for(items)
        return fingerprints.for_eval(one.bound_team, one.origin.settings, scorers)

    is_greedy = model.is_local if model.temperature is None else model.temperature == 0
    kind = "the default team" if named is None else f"a {setup.origin.flow} team"
    return Plan(
        source=source,
        team=name_of(Path(named)) if isinstance(named, str | os.PathLike) else kind,
        model=model.name if uses_it else None,
        k=k,
        sides=["team", "baseline"] if options.get("baseline") else ["team"],
        tasks={loaded.task.id: loaded.fingerprint for loaded in loaded_tasks},
        crews=[fingerprint(len(loaded.found)) for loaded in loaded_tasks],
        budget=total,
        notes=[GREEDY] if uses_it and k > 1 and is_greedy else [],
    )


def _resumed_plan(plan: Plan, folder: EvalFolder, runs: list[str]) -> Plan:
    """Check that a saved eval can resume with this plan. Its old caps are the defaults."""
    ours = [run for run in runs if run.startswith(f"{folder.name}.")]
    if (was := folder.plan()) is None:
        if ours:
            raise UsageError(
                f"The ledger has a run {ours[0]}, but {folder.path} has no record of such an "
                "eval. If that folder was lost or moved, put it back. If not, give another --id."
            )
        return plan
    was = was.model_copy(update={"crews": records.upgrade_fingerprints(plan.crews, was.crews)})
    has_begun = ours or any(trial.score is not None for trial in folder.trials(was))
    if has_begun and (change := plan.change_from(was)):
        raise UsageError(
            f"Eval {folder.name} cannot be resumed: {change}. "
            "Run it as it was, or give another --id."
        )
    return plan.model_copy(update={"budget": was.budget.overridden(plan.budget)})


async def _run_trials(
    runner: TrialRunner,
    trials: list[Trial],
    loaded_tasks: list[LoadedTask],
    setup_for: SetupFor,
    on_trial: Callable[[Trial, int, int], None] | None,
) -> None:
    by_id, outages = {loaded.task.id: loaded for loaded in loaded_tasks}, 0
    waiting = [(place, trial) for place, trial in enumerate(trials, 1) if trial.score is None]
    name = runner.folder.name
    log.info("Eval %s: %d trials to run. If it stops, add --id %s.", name, len(waiting), name)
    for place, trial in waiting:
        loaded = by_id[trial.task]
        tried, stop = await runner.attempt(trial, loaded, setup_for(len(loaded.found)))
        runner.folder.save(tried)
        if on_trial:
            on_trial(tried, place, len(trials))
        outages = outages + 1 if isinstance(stop, Outage) else 0
        if isinstance(stop, BudgetExhausted) or outages == MOST_OUTAGES:
            return


def _read_rewards(path: Path, encoding: str | None) -> list[Trial]:
    trials: list[Trial] = []
    seen: dict[str, dict[str, int]] = defaultdict(dict)
    for row, item in enumerate(read_rows(path, encoding), 1):
        cells = {"_".join(name.lower().split()): cell for name, cell in item.fields.items()}
        if lacking := [name for name in REWARD_COLUMNS if name not in cells]:
            has = clip(listed(item.fields, 10))
            fix = f"A trials file has the columns {','.join(REWARD_COLUMNS)}, and this has: {has}."
            raise FileError(path, f"no column {lacking[0]}. {fix}")
        task, trial, reward = (as_text(cells[name]).strip() for name in REWARD_COLUMNS)
        if not (task and trial):
            raise FileError(path, f"data row {row} has no task_id or no trial. Fill it in.")
        if (first := seen[task].setdefault(trial, row)) != row:
            twice = f"are both trial {clip(trial, 40)} of task {clip(task, 40)}"
            raise FileError(path, f"data rows {first} and {row} {twice}. Remove one.")
        if len(seen[task]) > MAX_K:
            raise FileError(path, f"task {clip(task, 40)} has over {MAX_K:,} trials.")
        trials.append(Trial(task=task, number=len(seen[task]), score=_reward(path, row, reward)))
    return trials


def _reward(path: Path, row: int, reward: str) -> float:
    try:
        # No number up to 1 has a thousands separator, so a comma is a decimal mark.
        if 0 <= (score := float(_WORDS.get(reward.lower(), reward).replace(",", "."))) <= 1:
            return score
    except ValueError:
        pass
    fix = "Give a number from 0 to 1, where 1 is a success."
    raise FileError(path, f"data row {row} has the reward {clip(reward, 40)!r}. {fix}")
