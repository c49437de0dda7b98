"""Handoff: one owner at a time, who finishes the work or passes it on. Each item has its own."""

from typing import NamedTuple

from signoff.config.topology import SUPERVISOR
from signoff.core.contract import StopReason, as_text
from signoff.runtime.context import Context
from signoff.runtime.delegation import Outcome
from signoff.topologies.fanout import branches

HOPS = 8


class Ending(NamedTuple):
    last: Outcome
    stop: tuple[StopReason, str] | None = None


async def handoff(ctx: Context) -> Outcome | None:
    endings = await ctx.gather(_follow(ctx, key, items) for key, items in branches(ctx))
    for last, stop in endings:
        if stop and not last.waived:
            stop_reason, why = stop
            ctx.stop(stop_reason, why, code="handoff_loop" if stop_reason == "stalled" else None)
    return None if ctx.items else endings[0].last


async def _follow(ctx: Context, key: str, items: list[str]) -> Ending:
    """Each owner's task replaces the last one's, so the duty to finish moves with the work."""
    owner = next(iter(ctx.team.leads))
    outcome = await ctx.delegate(
        f"{key}{owner}", owner, items=items, reason="It is the first owner."
    )
    transfers: list[tuple[str, str]] = []
    history: list[str] = []
    while to := outcome.handed_to:
        why = outcome.report.reason or "No reason was given."
        if to == SUPERVISOR and to not in ctx.team.leads:
            return Ending(outcome, ("attempts_exhausted", f"{owner} gave the work back: {why}"))
        if (owner, to) in transfers:
            return Ending(outcome, ("stalled", f"{owner} hands the work to {to} again: {why}"))
        if len(transfers) == (ctx.team.rounds or HOPS):
            return Ending(outcome, ("stalled", f"The work changed hands {len(transfers)} times."))
        transfers.append((owner, to))
        found = outcome.report.result
        so_far = f" Its findings, not yet verified: {as_text(found)}" if found else ""
        history.append(f"{owner} handed this to {to}: {why}{so_far}")
        outcome = await ctx.delegate(
            f"{key}{to}.{len(transfers)}",
            to,
            task=" ".join([*history, ctx.task or ctx.team.workers[to].job or ctx.goal]),
            items=items,
            reason=f"{owner} handed it over: {why}",
            replaces=[outcome],
        )
        owner = to
    return Ending(outcome)
