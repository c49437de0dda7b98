"""Auction (Contract Net): announce, bid, award, and fall back to the runner-up."""

from collections.abc import Callable, Mapping
from functools import partial

from signoff.core.errors import describe
from signoff.runtime.context import Context, TrackRecord
from signoff.runtime.delegation import Outcome
from signoff.topologies.fanout import branches

NO_BID = 0.5
"""Stands in for a function, command or team that has no `bid`."""

ANNOUNCE = "Do not do the work yet. From 0 to 1, how sure are you that you can do it well? {task}"


async def auction(ctx: Context) -> Outcome | None:
    outcomes = await ctx.gather(_award(ctx, key, items) for key, items in branches(ctx))
    return None if ctx.items else outcomes[0]


async def _award(ctx: Context, key: str, items: list[str]) -> Outcome | None:
    bidders = list(ctx.team.leads)
    offers = await ctx.gather([_bid(ctx, f"{key}bid.{name}", name, items) for name in bidders])
    offered = dict(zip(bidders, offers, strict=True))
    bids = {name: bid for name, bid in offered.items() if not isinstance(bid, str) and bid > 0}
    if not bids:
        said = "; ".join(f"{name}: {bid}" for name, bid in offered.items())
        if not items:
            ctx.stop("attempts_exhausted", f"No worker bid for the work ({said}).")
        ctx.leave_open(f"{key}unsold", f"No worker bid for {items[0]} ({said}).")
    scores = _scores(bids, ctx.track_records(f"{key}records"))
    outcome = None
    for place, name in enumerate(sorted(scores, key=lambda name: -scores[name]), 1):
        outcome = await ctx.delegate(
            f"{key}award.{name}",
            name,
            items=items,
            reason=f"Choice {place}: it bid {bids[name]:.2f}, worth {scores[name]:.2f} by record.",
            replaces=[outcome] if outcome else [],
        )
        if outcome.accepted or outcome.status == "canceled":
            break
    return outcome


async def _bid(ctx: Context, key: str, name: str, items: list[str]) -> float | str:
    """A confidence from 0 to 1, or why the worker gave none."""
    worker = ctx.team.workers[name]

    def offer(bid: Callable[..., float]) -> float | str:
        try:
            return max(0.0, min(float(bid(ctx.read(items[0]) if items else None)), 1.0))
        except Exception as error:
            return describe(error)

    if worker.bid:
        return ctx.record(key, partial(offer, worker.bid))
    if not worker.traits.is_model:
        return NO_BID
    asked = await ctx.delegate(
        key,
        name,
        task=ANNOUNCE.format(task=ctx.task).strip(),
        items=items,
        purpose="advice",
        talk_only=True,
        result={"type": "number", "minimum": 0, "maximum": 1},
        reason="The work was announced.",
    )
    return float(asked.result or 0) if asked.accepted else asked.reason


def _scores(bids: Mapping[str, float], records: Mapping[str, TrackRecord]) -> dict[str, float]:
    """Scale each bid by the bidder's acceptance rate and cost, since a bid is only a claim.

    The rate starts at one in two. The most expensive bidder's score is halved.
    """
    priced = all(records[name].usd is not None or not records[name].tokens for name in bids)
    costs = {
        name: ((r.usd or 0) if priced else r.tokens) / max(1, r.accepted + r.rejected)
        for name, r in records.items()
        if name in bids
    }
    highest = max(costs.values(), default=0) or 1
    trust = {name: (r.accepted + 1) / (r.accepted + r.rejected + 2) for name, r in records.items()}
    return {name: bid * trust[name] / (1 + costs[name] / highest) for name, bid in bids.items()}
