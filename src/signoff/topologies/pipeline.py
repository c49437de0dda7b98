"""Pipeline: each stage works on what the stages before it got accepted."""

from signoff.runtime.context import Context
from signoff.runtime.orders import Outcome

SEND_BACKS = 2


async def pipeline(ctx: Context) -> Outcome:
    stages = list(ctx.team.leads)
    latest: dict[str, Outcome] = {}
    place, sent_back, feedback = 0, 0, ""
    while place < len(stages):
        stage = stages[place]
        outcome = latest[stage] = await ctx.delegate(
            f"{stage}.{sent_back + 1}" if sent_back else stage,
            stage,
            items=ctx.items,
            inputs=[latest[earlier] for earlier in stages[:place]],
            reason=f"It is stage {place + 1} of {len(stages)}.",
            feedback=feedback,
            replaces=[latest[stage]] if stage in latest else [],
        )
        if outcome.accepted or outcome.waived:
            place, feedback = place + 1, ""
        elif not outcome.handed_to:
            break
        elif sent_back == (ctx.team.rounds or SEND_BACKS):
            ctx.stop(
                "attempts_exhausted", f"Work was sent back {sent_back} times. {outcome.reason}"
            )
        else:
            place, sent_back = stages.index(outcome.handed_to), sent_back + 1
            feedback = f"{stage} sent your result back: {outcome.report.reason}"
    return outcome
