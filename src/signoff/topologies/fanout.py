"""Fan-out: a task for each item, or for each subtask where there are no items."""

from fnmatch import fnmatchcase

from signoff.core.errors import suggest
from signoff.runtime.context import Context
from signoff.runtime.delegation import Outcome
from signoff.topologies.splitting import split


async def fanout(ctx: Context) -> list[Outcome] | None:
    if not ctx.items:
        return await _subtasks(ctx)
    leads = list(ctx.team.leads)
    branches = (_item(ctx, place, item, leads) for place, item in enumerate(ctx.items, 1))
    await ctx.gather(branches, ctx.team.quorum)
    return None


async def _subtasks(ctx: Context) -> list[Outcome] | None:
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
    """Checked before it is recorded, so that the run can be resumed with a mended route."""
    if worker is not None and worker not in ctx.team.workers:
        hint = suggest(str(worker), ctx.team.workers)
        raise LookupError(f"the route gives {item} to {worker!r}, which is no worker. {hint}")
    return worker
