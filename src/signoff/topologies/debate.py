"""Debate, or with no stances a group chat: speakers in turn, then a judge who took no side."""

from signoff.runtime.context import Context
from signoff.runtime.delegation import Outcome

ROUNDS = 2

ARGUE = "Round {number} of a debate. Argue this position, and answer the others: {stance}"
DISCUSS = "Round {number} of a discussion. Give your own view, and answer the others."
DECIDE = "You took no side. Weigh the last word of each speaker, and decide."


async def debate(ctx: Context) -> Outcome:
    team = ctx.team
    judge = team.judge or list(team.leads)[-1]
    positions = await _run_rounds(
        ctx, team.speakers or [name for name in team.leads if name != judge]
    )
    ruling = await ctx.delegate(
        "ruling",
        judge,
        task=f"{ctx.task} {DECIDE}".strip(),
        items=ctx.items,
        inputs=list(positions.values()),
        reason="The speakers have finished.",
    )
    # Code cannot tell a paraphrase from dissent, so any position that differs is kept. If a root
    # check could still overturn the ruling, all of them are.
    for name, position in positions.items():
        if position.artifact and (team.accept or position.result != ruling.result):
            ctx.leave_open(f"dissent.{name}", f"{name} held: {position.artifact.text}")
    return ruling


async def _run_rounds(ctx: Context, speakers: list[str]) -> dict[str, Outcome]:
    """Each speaker's last accepted position. Stops early if a round changes none of them."""
    positions: dict[str, Outcome] = {}
    failed: set[str] = set()
    for number in range(1, (ctx.team.rounds or ROUNDS) + 1):
        before = {name: outcome.result for name, outcome in positions.items()}
        for turn, name in enumerate(speakers, 1):
            if name in failed:
                continue
            stance = ctx.team.workers[name].stance
            task = (ARGUE if stance else DISCUSS).format(number=number, stance=stance)
            said = await ctx.delegate(
                f"{number}.{turn}.{name}",
                name,
                task=f"{ctx.task} {task}".strip(),
                items=ctx.items,
                inputs=list(positions.values()),
                reason=f"It is its turn in round {number}.",
            )
            if said.accepted:
                positions[name] = said
            else:
                failed.add(name)
        if before == {name: outcome.result for name, outcome in positions.items()}:
            break
    return positions
