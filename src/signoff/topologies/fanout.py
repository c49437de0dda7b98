"""Fan-out: a task for each item, or for each subtask where there are no items."""

from fnmatch import fnmatchcase

from signoff.runtime.context import Context
from signoff.runtime.orders import Outcome, Terms
from signoff.topologies.splitting import split


async def fanout(ctx: Context) -> None:
    if ctx.items:
        leads = list(ctx.team.leads)
        branches = (_item(ctx, place, item, leads) for place, item in enumerate(ctx.items, 1))
        await ctx.gather(branches, ctx.team.quorum)
    else:
        parts = [
            _branch(ctx, str(place), part.worker, Terms(task=part.task, reason=part.why))
            for place, part in enumerate(await split(ctx), 1)
        ]
        await ctx.gather(parts, ctx.team.quorum)


async def _item(ctx: Context, place: int, item: str, leads: list[str]) -> Outcome | None:
    """With no route, the workers take turns. An item that no route matches is missing."""
    route = ctx.team.route
    worker: str | None = leads[(place - 1) % len(leads)]
    if isinstance(route, dict):
        worker = next((name for pattern, name in route.items() if fnmatchcase(item, pattern)), None)
    elif route:
        worker = ctx.record(f"{place}.route", lambda: route(ctx.read(item)))
    return await _branch(ctx, str(place), worker, Terms(items=[item])) if worker else None


async def _branch(ctx: Context, key: str, worker: str, terms: Terms) -> Outcome:
    if not (ctx.team.hedge and ctx.team.workers[worker].is_harmless):
        return await ctx.delegate(key, worker, **terms)
    jobs = {key: ctx.start(ctx.delegate(key, worker, **terms))}
    if await ctx.first(f"{key}.slow", jobs, timeout=ctx.team.hedge):
        return await jobs[key]
    jobs[f"{key}.hedge"] = ctx.start(ctx.delegate(f"{key}.hedge", worker, **terms))
    quicker = await ctx.first(f"{key}.quicker", jobs)
    winner, loser = sorted(jobs, key=lambda name: name != quicker)
    if not (await jobs[winner]).accepted:
        winner, loser = loser, winner
    outcome = await jobs[winner]
    await ctx.drop(loser, jobs[loser], by=outcome)
    return outcome
