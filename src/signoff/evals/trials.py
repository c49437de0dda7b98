"""Runs one trial: an ordinary run, whose questions a simulated user answers, and then scores it."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from signoff.api.ledger import Ledger
from signoff.api.prepare import RunOptions, Setup, resolve_setup
from signoff.api.resume import resume_run
from signoff.api.scope import Scope
from signoff.api.start import PreparedRun, start_run
from signoff.core.budget import NOTHING, RESERVED, RUN, Budget, Spend
from signoff.core.events import RunStopped
from signoff.core.failures import Limit
from signoff.core.result import OpenQuestion, Result
from signoff.core.state import fold
from signoff.evals import baseline, scoring
from signoff.evals.records import EvalFolder
from signoff.evals.report import Trial
from signoff.evals.state import trial_state
from signoff.evals.tasks import LoadedTask
from signoff.store import Location, open_store
from signoff.store.location import run_argument

MOST_EXCHANGES = 20
"""Rounds of questions that a simulated user answers in one trial."""

PERSONA = """\
You play a person who has asked an assistant for something. Answer its question in a sentence. Say \
only what it asks for, and make up nothing. This is you: {persona}"""

_SHARED = (*RESERVED, "seconds")


class Unfinished(Exception):
    """Something other than the team stopped the trial, so it gets no score."""


class BudgetExhausted(Unfinished):
    pass


class Outage(Unfinished):
    pass


class SharedBudget:
    """One budget for all the runs of an eval.

    Runs go one at a time, each capped at what the others left. So enforcing each run's budget also
    enforces the eval's.
    """

    def __init__(self, total: Budget, name: str, ledger: Location, known: Iterable[Trial]) -> None:
        self.total = total
        # A run that has been deleted since it was scored was still paid for.
        self._spent = {t.run: t.spent for t in known if t.run and t.score is not None}
        with closing(open_store(ledger, create=True)) as store:
            for run in store.runs():
                if run.startswith(f"{name}.") and run not in self._spent:
                    state = fold(store.scan(run))
                    # Calls that were in flight when a process died may have been billed in full.
                    spent = state.spent[RUN] + state.held(RUN)
                    self._spent[run] = replace(spent, seconds=state.seconds)

    def knows(self, run: str) -> bool:
        return run in self._spent

    def charge(self, result: Result) -> None:
        self._spent[result.run] = result.spent

    def spent_on(self, run: str) -> Spend:
        return self._spent.get(run, NOTHING)

    def spent_under(self, prefix: str) -> Spend:
        return sum((one for run, one in self._spent.items() if run.startswith(prefix)), NOTHING)

    def left_for(self, run: str, own: Budget) -> dict[str, float]:
        """The caps for which the eval has less left than the team's own budget allows."""
        others = sum((one for name, one in self._spent.items() if name != run), NOTHING)
        left = {
            name: max(0, cap - (getattr(others, name) or 0))
            for name in _SHARED
            if (cap := getattr(self.total, name)) is not None
        }
        allowed = own.model_dump(exclude_none=True)
        return {name: cap for name, cap in left.items() if cap < allowed.get(name, float("inf"))}


@dataclass(frozen=True, slots=True)
class TrialRunner:
    options: RunOptions
    ledger: Location
    folder: EvalFolder
    budget: SharedBudget

    async def attempt(
        self, trial: Trial, loaded: LoadedTask, setup: Setup
    ) -> tuple[Trial, Unfinished | None]:
        """Run and score a trial. `setup` is the team's, as it would be outside an eval."""
        run, stop = str(trial.run), None
        options = self.options
        if trial.side == "baseline":
            team = baseline.baseline_team(setup, loaded)
            options = options | RunOptions(team=team, model=None, settings=None, fields=None)
        state, fresh = self.folder.path / f"{run}.state.json", not self.budget.knows(run)
        with trial_state(state, loaded.task.state, fresh=fresh):
            try:
                result = await self._converse(run, loaded, options, setup)
                if not fresh:
                    _check_no_unknown_effects(result, self.ledger)
                (value, reason), marks, cells = await scoring.score(loaded, result)
                ending = result.model_dump(include={"status", "stop_reason"})
                fields: dict[str, Any] = {"score": value, "reason": reason, **ending}
                fields |= {"items": marks, "cells": cells}
            except Unfinished as error:
                fields, stop = {"reason": str(error)}, error
        fields["spent"] = self.budget.spent_on(run)
        fields["user_spent"] = self.budget.spent_under(f"{run}.")
        return trial.model_copy(update=fields), stop

    async def _converse(
        self, run: str, loaded: LoadedTask, options: RunOptions, setup: Setup
    ) -> Result:
        result = await self._drive(run, loaded, options, setup.budget)
        for _ in range(MOST_EXCHANGES):
            said = {q.id: await self._reply(run, q, loaded, setup) for q in result.questions}
            if not (answers := {name: str(text) for name, text in said.items() if text}):
                break
            Ledger(self.ledger).answer(run, answers)
            result = await self._drive(run, loaded, options, setup.budget)
        return result

    async def _reply(
        self, run: str, question: OpenQuestion, loaded: LoadedTask, setup: Setup
    ) -> Any:
        task = loaded.task
        if task.user and question.kind != "unknown_effect":
            return await scoring.call(task, task.user, question, task)
        if not (task.persona and question.kind == "clarification"):
            return None
        team = baseline.chat_team(
            baseline.model_of(setup.bound_team), PERSONA.format(persona=task.persona)
        )
        goal = f"You said: {task.goal}\nThe assistant asks: {question.text}"
        asked = LoadedTask(task.model_copy(update={"goal": goal}), loaded.folder)
        return (
            await self._drive(f"{run}.{question.id}", asked, RunOptions(team=team), Budget())
        ).answer

    async def _drive(
        self, run: str, loaded: LoadedTask, options: RunOptions, own: Budget
    ) -> Result:
        left = self.budget.left_for(run, own)
        if left.get("seconds", float("inf")) <= self.budget.spent_on(run).seconds:
            raise self._out_of("seconds")
        caps = own.overridden(Budget.model_validate(left))
        options = options | RunOptions(budget=caps, ledger=self.ledger, id=run)
        if self.budget.knows(run):
            result = await resume_run(run, options, as_trial=True)
        else:
            result = await start_run(self._prepare(loaded, options))
        self.budget.charge(result)
        self._check_ending(result, list(left))
        return result

    def _prepare(self, loaded: LoadedTask, options: RunOptions) -> PreparedRun:
        setup = resolve_setup(options, items=len(loaded.found))
        place = {"folder": str(loaded.folder), "eval": self.folder.name}
        setup = replace(setup, origin=setup.origin.model_copy(update=place))
        scope = Scope(
            [*loaded.found], loaded.files, loaded.table, loaded.originals, loaded.left_out
        )
        return PreparedRun(loaded.task.goal, scope, setup, options)

    def _check_ending(self, result: Result, our_caps: list[str]) -> None:
        """Raises if the trial was cut short by the eval's budget, an outage or a person."""
        if result.status == "complete":
            return
        with closing(open_store(self.ledger)) as store:
            stopped = fold(store.scan(result.run)).stopped
        match stopped:
            case RunStopped(limit=Limit(name=name, worker=None)) if name in our_caps:
                raise self._out_of(name)
            case RunStopped(code="outage", reason=reason):
                raise Outage(reason)
            case RunStopped(code="stop_requested", reason=reason):
                raise Unfinished(reason)

    def _out_of(self, name: str) -> BudgetExhausted:
        cap = getattr(self.budget.total, name)
        return BudgetExhausted(
            f"The eval's budget of {name}={cap:.12g} is used up. "
            f"Run it again with --id {self.folder.name} and a larger --budget {name}=N."
        )


def _check_no_unknown_effects(result: Result, ledger: Location) -> None:
    for question in (one for one in result.questions if one.kind == "unknown_effect"):
        raise Unfinished(
            f"Run {result.run} was interrupted while it acted. Answer with `signoff answer "
            f"{run_argument(result.run, ledger)} {question.id} {'|'.join(question.choices)}`, "
            "and run the eval again."
        )
