"""Pipeline: each stage works on what the stages before it got accepted."""

from signoff.runtime.context import Context
from signoff.runtime.delegation import Outcome

SEND_BACKS = 2


async def pipeline(ctx: Context) -> Outcome | None:
    stages, most = list(ctx.team.leads), ctx.team.rounds or SEND_BACKS
    latest: dict[str, Outcome] = {}
    place, sent_back, feedback = 0, 0, ""
    while place < len(stages):
        stage, earlier = stages[place], [latest[name] for name in stages[:place]]
        outcome = latest[stage] = await ctx.delegate(
            f"{stage}.{sent_back + 1}" if sent_back else stage,
            stage,
            # If a nested team finished only some items, the later stages get just those.
            items=next((one.covered for one in reversed(earlier) if one.covered), ctx.items),
            inputs=earlier,
            reason=f"It is stage {place + 1} of {len(stages)}.",
            feedback=feedback,
            replaces=[latest[stage]] if stage in latest else [],
        )
        if outcome.handed_to and sent_back < most:
            place, sent_back = stages.index(outcome.handed_to), sent_back + 1
            feedback = f"{stage} sent your result back: {outcome.report.reason}"
        elif outcome.accepted or outcome.covered or outcome.waived:
            place, feedback = place + 1, ""
        elif outcome.handed_to:
            ctx.stop("attempts_exhausted", f"Work was sent back {most} times. {outcome.reason}")
        else:
            break
    return outcome if outcome.accepted else None
