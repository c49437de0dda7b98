"""What stands in for the root check, and for the supervisor with its ledgers."""

from itertools import count
from typing import Any, Literal

from pydantic import Field, create_model

from signoff import Context, Draft, Outcome

DONE = "done"
LEAD = f"""\
You lead a team. Choose who acts next to reach the goal. Reply in JSON.
"worker": a worker's name, or "{DONE}" if the last result answers the goal.
"task": what that worker must do."""


def anything_goes(draft: Draft) -> bool:
    return True


async def plain_supervisor(ctx: Context) -> None:
    """One step at a time from the transcript, with no plan, review of progress or stall count.

    Steps are verified as ever, and so is the answer. Only the budget ends a loop.
    """
    workers = ctx.team.workers
    transcript = [f"Goal: {ctx.goal}", "Workers:"]
    transcript += [f"- {name}: {worker.job}" for name, worker in workers.items()]
    accepted: list[Outcome] = []
    failed: list[Outcome] = []
    for number in count(1):
        choices = [*workers, DONE] if accepted and not failed else [*workers]
        turn = await ctx.think(
            f"turn-{number}", "\n".join(transcript), _turn(choices), instructions=LEAD
        )
        if turn.worker == DONE:
            if not (refusal := await ctx.propose(f"done-{number}", accepted[-1])):
                return
            transcript.append(f"The answer was refused: {refusal}")
            continue
        step = await ctx.delegate(
            f"step-{number}", turn.worker, task=turn.task, inputs=accepted, replaces=failed
        )
        accepted, failed = ([*accepted, step], []) if step.accepted else (accepted, [step])
        transcript.append(f"You told {turn.worker}: {turn.task}")
        transcript.append(f"Result: {step.result}" if step.accepted else f"Failed: {step.reason}")


def _turn(choices: list[str]) -> Any:
    """The type of a reply that names one of these."""
    worker: Any = Literal[tuple(choices)]
    task = (str, Field(max_length=240))
    return create_model("Turn", __config__={"extra": "forbid"}, worker=(worker, ...), task=task)
