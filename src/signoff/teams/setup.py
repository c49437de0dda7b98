"""Settling what a run runs with: its team, its model and its budget."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from signoff.core.budget import Budget
from signoff.core.errors import UsageError, describe, suggest
from signoff.core.events import Origin
from signoff.models.model import EMBEDDED, Model
from signoff.roster.file import load_team
from signoff.roster.team import Team
from signoff.runtime.crew import Crew
from signoff.runtime.lines import Lines
from signoff.teams.staff import default_team

DEPTH = 2
BASE_DISPATCHES = 500
DISPATCHES_PER_ITEM_AND_WORKER = 10

TeamLike = Team | str | os.PathLike[str]
ModelLike = Model | str | Mapping[str, Any]
BudgetLike = Budget | Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Setup:
    crew: Crew
    budget: Budget
    origin: Origin

    @property
    def secrets(self) -> set[str]:
        """The names of the variables that hold its servers' keys."""
        return {model.api_key_env for first in self.crew.named_models() for model in first.chain()}


def set_up(
    team: TeamLike | None,
    model: ModelLike | None,
    budget: BudgetLike | None,
    *,
    items: int,
    encoding: str | None,
    before: Origin | None = None,
) -> Setup:
    """On a resume, whatever is not given stays as it was `before`."""
    if team is None and before:
        team = _earlier_team(before)
    if team is None:
        found = default_team(has_items=items > 0)
    else:
        found = team if isinstance(team, Team) else load_team(team, encoding)
    chosen = Model.model_validate(before.model) if before and before.model else None
    usual = found.model or Model(name=os.environ.get("SIGNOFF_MODEL") or EMBEDDED)
    chosen = _model(model, chosen or usual) if model else chosen
    given = (before.budget if before else Budget()).overridden(_budget(budget))
    dispatches = BASE_DISPATCHES + DISPATCHES_PER_ITEM_AND_WORKER * items * found.size
    caps = Budget(depth=DEPTH, dispatches=dispatches).overridden(found.budget).overridden(given)
    _check_depth(found, caps.depth)
    crew = Crew(found, chosen or usual)
    origin = Origin(
        flow=found.flow_name,
        lineups=list(crew.lineups()),
        team_file=None if team is None or isinstance(team, Team) else str(Path(team).resolve()),
        default_team=team is None,
        model=chosen.model_dump(exclude_defaults=True) if chosen else None,
        budget=given,
        folder=before.folder if before else str(Path.cwd()),
        encoding=encoding,
    )
    _check_programs(crew)
    return Setup(crew, caps, origin)


async def open_models(setup: Setup, lines: Lines) -> None:
    """Fail now, before anything is recorded, for want of a key, an extra or a price."""
    for first in setup.crew.models():
        # A local fallback is loaded only if it comes to that.
        for model in (m for m in first.chain() if m is first or not m.is_local):
            line = await lines.to(model)
            if setup.budget.usd is not None:
                line.require_price()
    for seat in setup.crew.everyone():
        if seat.worker.kind == "model" and seat.worker.budget.usd is not None:
            (await lines.to(seat.model)).require_price()


def _earlier_team(before: Origin) -> str | None:
    if before.team_file is None and not before.default_team:
        raise UsageError("This run's team was made in Python. Give it again: resume(run, team=…).")
    return before.team_file


def _model(given: ModelLike, usual: Model) -> Model:
    """Settings without a name adjust the usual model."""
    if isinstance(given, Model):
        return given
    settings = {"name": given} if isinstance(given, str) else dict(given)
    if "name" not in settings:
        if "base_url" in settings and usual.name == EMBEDDED:
            raise UsageError("Say which of that server's models to use: --model NAME.")
        settings = usual.model_dump(exclude_defaults=True) | settings
    try:
        return Model.model_validate(settings).beside(usual)
    except ValidationError as error:
        raise UsageError(f"The model's settings are wrong: {describe(error)}.") from None


def _check_programs(crew: Crew) -> None:
    for seat in crew.everyone():
        if seat.worker.command:
            program = seat.worker.command[0]
            if not shutil.which(seat.worker.cwd / program if os.sep in program else program):
                raise UsageError(
                    f"{seat.account} runs {program}, which is not found or not executable."
                )


def _budget(budget: BudgetLike | None) -> Budget:
    if isinstance(budget, Budget):
        return budget
    for name in (budget or {}).keys() - Budget.model_fields.keys():
        raise UsageError(f"A budget has no {name!r}. {suggest(name, Budget.model_fields)}")
    try:
        return Budget.model_validate(dict(budget or {}))
    except ValidationError as error:
        raise UsageError(f"The budget is wrong: {describe(error)}.") from None


def _check_depth(team: Team, most: int | None) -> None:
    if most is not None and team.depth > most:
        raise UsageError(
            f"Supervisors are nested {team.depth} deep, and the budget allows depth={most}. "
            f"Flatten the team, or give `budget: {{depth: {team.depth}}}`."
        )
    for worker in team.workers.values():
        if worker.team:
            _check_depth(worker.team, worker.budget.depth or worker.team.budget.depth)
