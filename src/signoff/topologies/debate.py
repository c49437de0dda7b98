"""Debate, or with no stances a group chat: speakers in turn, then a judge who took no side."""

from signoff.runtime.context import Context
from signoff.runtime.orders import Outcome

ROUNDS = 2

ARGUE = "Round {number} of a debate. Argue this position, and answer the others: {stance}"
DISCUSS = "Round {number} of a discussion. Give your own view, and answer the others."
DECIDE = "You took no side. Weigh the last word of each speaker, and decide."


async def debate(ctx: Context) -> Outcome:
    team = ctx.team
    judge = team.judge or list(team.leads)[-1]
    speakers = team.speakers or [name for name in team.leads if name != judge]
    positions: dict[str, Outcome] = {}
    for number in range(1, (team.rounds or ROUNDS) + 1):
        before = {name: outcome.result for name, outcome in positions.items()}
        for turn, name in enumerate(speakers, 1):
            if name in positions and not positions[name].accepted:
                continue
            stance = team.workers[name].stance
            task = (ARGUE if stance else DISCUSS).format(number=number, stance=stance)
            positions[name] = await ctx.delegate(
                f"{number}.{turn}.{name}",
                name,
                task=f"{ctx.task} {task}".strip(),
                items=ctx.items,
                inputs=list(positions.values()),
                reason=f"It is its turn in round {number}.",
            )
        if before == {name: outcome.result for name, outcome in positions.items()}:
            break
    ruling = await ctx.delegate(
        "ruling",
        judge,
        task=f"{ctx.task} {DECIDE}".strip(),
        items=ctx.items,
        inputs=list(positions.values()),
        reason="The speakers have finished.",
    )
    # Code cannot tell agreement in other words from dissent, so it keeps both.
    for name, position in positions.items():
        if position.artifact and position.result != ruling.result:
            ctx.leave_open(f"dissent.{name}", f"{name} held: {position.artifact.text}")
    return ruling
