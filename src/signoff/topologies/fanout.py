"""Fan-out: a task for each item, or for each subtask where there are no items."""

from fnmatch import fnmatchcase
from itertools import permutations
from typing import Literal

from pydantic import BaseModel, Field

from signoff.core.errors import suggest
from signoff.core.schemas import TEXT, choice, list_of, record_of
from signoff.runtime.context import Context
from signoff.runtime.delegation import Outcome
from signoff.runtime.planning import PlanningContext
from signoff.topologies.prompts import describe_goal, describe_workers, match_worker

MOST_SUBTASKS = {"simple": 2, "comparison": 4, "broad": 10}

INSTRUCTIONS = """\
You split a goal into subtasks that workers do side by side, without seeing each other's work.
Reply in JSON. "effort": "simple" for a fact or two (a subtask each), "comparison" for a few \
things (up to 4), "broad" for a survey (up to 10). "subtasks": each has "scope" (a few words for \
the part of the goal that it alone covers), "worker", and "task" (what to do, in full)."""


async def fanout(ctx: PlanningContext) -> list[Outcome] | None:
    if not ctx.items:
        return await _subtasks(ctx)
    leads = list(ctx.team.leads)
    tasks = (_item(ctx, place, item, leads) for place, item in enumerate(ctx.items, 1))
    await ctx.gather(tasks, ctx.team.quorum)
    return None


def branches(ctx: Context) -> list[tuple[str, list[str]]]:
    """A key prefix and the items of each branch: one per item, or one in all if there are none."""
    return [(f"{place}.", [item]) for place, item in enumerate(ctx.items, 1)] or [("", [])]


async def _subtasks(ctx: PlanningContext) -> list[Outcome] | None:
    """The results are given as the answer, so that the root checks them against the whole goal."""
    parts = [
        ctx.delegate(str(place), part.worker, task=part.task, reason=part.why, hedge=ctx.team.hedge)
        for place, part in enumerate(await split(ctx), 1)
    ]
    outcomes = await ctx.gather(parts, ctx.team.quorum)
    whole = outcomes and all(outcome.accepted or outcome.waived for outcome in outcomes)
    return outcomes if whole else None


async def _item(ctx: Context, place: int, item: str, leads: list[str]) -> Outcome | None:
    """With no route, the workers take turns. An item that no route matches is missing."""
    team = ctx.team
    route = team.route
    worker: str | None = leads[(place - 1) % len(leads)]
    if isinstance(route, dict):
        worker = next((name for pattern, name in route.items() if fnmatchcase(item, pattern)), None)
    elif route:
        worker = ctx.record(f"{place}.route", lambda: _known(ctx, item, route(ctx.read(item))))
    if worker is None:
        return None
    outcome = await ctx.delegate(str(place), worker, items=[item], hedge=team.hedge)
    return outcome if team.quorum else None  # only a quorum needs them all in memory


def _known(ctx: Context, item: str, worker: str | None) -> str | None:
    """Raise before the choice is recorded, so that the user can fix the route and resume."""
    if worker is not None and worker not in ctx.team.workers:
        hint = suggest(str(worker), ctx.team.workers)
        raise LookupError(f"the route gives {item} to {worker!r}, which is no worker. {hint}")
    return worker


class Subtask(BaseModel):
    scope: str = Field(min_length=1)
    worker: str
    task: str = Field(min_length=1)

    @property
    def why(self) -> str:
        return f"It alone covers this part of the goal: {self.scope}"


class Split(BaseModel):
    effort: Literal["simple", "comparison", "broad"]
    subtasks: list[Subtask] = Field(min_length=1)


async def split(ctx: PlanningContext) -> list[Subtask]:
    """Ask the model to split the goal into subtasks, and ask again if two of them overlap."""
    workers = ctx.team.leads

    def check(found: Split) -> None:
        if len(found.subtasks) > (most := MOST_SUBTASKS[found.effort]):
            raise ValueError(f'"{found.effort}" effort allows at most {most} subtasks')
        for subtask in found.subtasks:
            subtask.worker = match_worker(subtask.worker, workers)
        _refuse_overlaps(found.subtasks)

    subtask = record_of(scope=TEXT, worker=choice(workers), task=TEXT)
    shape = record_of(effort=choice(MOST_SUBTASKS), subtasks=list_of(subtask, least=1, most=10))
    prompt = f"{describe_workers(ctx, workers)}\n\n{describe_goal(ctx)}"
    found = await ctx.think(
        "split", prompt, Split, instructions=INSTRUCTIONS, check=check, shape=shape
    )
    return found.subtasks


def _refuse_overlaps(subtasks: list[Subtask]) -> None:
    """Two subtasks overlap if their tasks are equal, or one scope has all the other's words."""
    for (place, one), (other_place, other) in permutations(enumerate(subtasks, 1), 2):
        overlap = f"subtasks {place} and {other_place} overlap"
        if _words(one.task) == _words(other.task):
            raise ValueError(f"{overlap}: they have the same task")
        if set(_words(one.scope)) <= set(_words(other.scope)):
            raise ValueError(f"{overlap}: the scope {one.scope!r} takes in {other.scope!r}")


def _words(text: str) -> list[str]:
    return [word.strip(".,;:?!") for word in text.casefold().split()]
