"""One trial: an ordinary run, taken to its end with a simulated user, and then scored."""

from dataclasses import dataclass, replace
from typing import Any

from signoff.core.budget import Budget
from signoff.core.errors import ONCE_MENDED
from signoff.core.result import OpenQuestion, Result
from signoff.evals import baseline, scoring, world
from signoff.evals.purse import Purse
from signoff.evals.records import Shelf
from signoff.evals.report import Trial
from signoff.evals.task import Problem
from signoff.store import Location
from signoff.teams import running
from signoff.teams.beginning import Beginning
from signoff.teams.ledger import Ledger
from signoff.teams.setup import Setup, Wishes, set_up

MOST_EXCHANGES = 20
"""Rounds of questions that a simulated user answers in one trial."""

PERSONA = """\
You play a person who has asked an assistant for something. Answer its question in a sentence. Say \
only what it asks for, and make up nothing. This is you: {persona}"""


class Unfinished(Exception):
    """The trial was stopped by something other than its team, so it has no score."""


class OutOfFunds(Unfinished):
    pass


class Outage(Unfinished):
    pass


@dataclass(frozen=True, slots=True)
class Bench:
    wishes: Wishes
    ledger: Location
    shelf: Shelf
    purse: Purse

    async def attempt(
        self, trial: Trial, problem: Problem, setup: Setup
    ) -> tuple[Trial, Unfinished | None]:
        """`setup` is the team's, as it would be outside an eval."""
        run, stop = str(trial.run), None
        wishes = self.wishes
        if trial.side == "baseline":
            team = baseline.beside(setup, problem)
            wishes = Wishes(team, encoding=wishes.encoding, public=wishes.public)
        state, fresh = self.shelf.folder / f"{run}.state.json", not self.purse.knows(run)
        with world.entered(state, problem.task.state, fresh=fresh):
            try:
                result = await self._converse(run, problem, wishes, setup)
                if not fresh:
                    _check_no_doubt(result)
                (value, reason), marks = await scoring.score(problem, result)
                ending = result.model_dump(include={"status", "stop_reason"})
                fields: dict[str, Any] = {"score": value, "reason": reason, "items": marks} | ending
            except Unfinished as error:
                fields, stop = {"reason": str(error)}, error
        fields["spent"] = self.purse.spent_on(run)
        fields["user_spent"] = self.purse.spent_under(f"{run}.")
        return trial.model_copy(update=fields), stop

    async def _converse(self, run: str, problem: Problem, wishes: Wishes, setup: Setup) -> Result:
        result = await self._drive(run, problem, wishes, setup.budget)
        for _ in range(MOST_EXCHANGES):
            said = {q.id: await self._reply(run, q, problem, setup) for q in result.questions}
            if not (answers := {name: str(text) for name, text in said.items() if text}):
                break
            Ledger(self.ledger).answer(run, answers)
            result = await self._drive(run, problem, wishes, setup.budget)
        return result

    async def _reply(self, run: str, question: OpenQuestion, problem: Problem, setup: Setup) -> Any:
        task = problem.task
        if task.user and question.kind != "unknown_effect":
            return await scoring.call(task, task.user, question, task)
        if not (task.persona and question.kind == "clarification"):
            return None
        team = baseline.speaker(baseline.model_of(setup.crew), PERSONA.format(persona=task.persona))
        goal = f"You said: {task.goal}\nThe assistant asks: {question.text}"
        asked = Problem(task.model_copy(update={"goal": goal}), problem.folder)
        return (await self._drive(f"{run}.{question.id}", asked, Wishes(team), Budget())).answer

    async def _drive(self, run: str, problem: Problem, wishes: Wishes, own: Budget) -> Result:
        left = self.purse.left_for(run, own)
        if left.get("seconds", float("inf")) <= self.purse.spent_on(run).seconds:
            raise self._out_of("seconds")
        caps = own.overridden(Budget.model_validate(left))
        if self.purse.knows(run):
            given = running.ResumeOptions(
                team=wishes.team,
                model=wishes.model,
                settings=wishes.settings,
                budget=caps,
                ledger=self.ledger,
            )
            result = await running.take_up(run, given, as_trial=True)
        else:
            result = await running.begin(self._beginning(run, problem, wishes, caps), {})
        self.purse.charge(result)
        self._check_ending(result, list(left))
        return result

    def _beginning(self, run: str, problem: Problem, wishes: Wishes, caps: Budget) -> Beginning:
        setup = set_up(replace(wishes, budget=caps), items=len(problem.found))
        place = {"folder": str(problem.folder), "eval": self.shelf.name}
        setup = replace(setup, origin=setup.origin.model_copy(update=place))
        return Beginning(
            goal=problem.task.goal,
            found=list(problem.found),
            files=problem.files,
            table=problem.table,
            originals=problem.originals,
            left_out=problem.left_out,
            setup=setup,
            ledger=self.ledger,
            id=run,
            after=None,
            reuse=None,
        )

    def _check_ending(self, result: Result, our_caps: list[str]) -> None:
        """A stop reason does not say whose cap or whose error it was. Its fix does."""
        reason = result.reason or ""
        if result.stop_reason in ("budget_exhausted", "timeout"):
            for name in (name for name in our_caps if f"larger --budget {name}=" in reason):
                raise self._out_of(name)
        if result.stop_reason == "error" and reason.endswith(ONCE_MENDED):
            raise Outage(reason)
        if result.stop_reason in ("canceled", "human_takeover") and reason.startswith("A person"):
            raise Unfinished(reason)

    def _out_of(self, name: str) -> OutOfFunds:
        cap = getattr(self.purse.total, name)
        return OutOfFunds(
            f"The eval's budget of {name}={cap:.12g} has no room for more. "
            f"Run it again with --id {self.shelf.name} and a larger --budget {name}=N."
        )


def _check_no_doubt(result: Result) -> None:
    for question in (one for one in result.questions if one.kind == "unknown_effect"):
        raise Unfinished(
            f"Run {result.run} was interrupted while it acted. Answer its {question.id} with "
            "`signoff answer`, and run the eval again."
        )
