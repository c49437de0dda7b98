"""What a model that hands out work is told of the goal and the workers."""

from collections.abc import Collection, Mapping

from signoff.config.team import Worker
from signoff.core.errors import clip
from signoff.runtime.context import Context

MOST_INPUTS = 8


def roster(workers: Mapping[str, Worker]) -> str:
    return "\n".join(
        ["Workers:", *(f"- {name}: {w.job or 'any task'}" for name, w in workers.items())]
    )


def the_goal(ctx: Context) -> str:
    inputs = ctx.inputs
    lines = [f"Known already: {clip(one.text, 300)}" for one in inputs[:MOST_INPUTS]]
    if len(inputs) > MOST_INPUTS:
        lines.append(f"Every worker gets these, and {len(inputs) - MOST_INPUTS} more.")
    lines.append(f"Goal: {ctx.goal}")
    return "\n".join([*lines, f"Your part of it: {ctx.task}"] if ctx.task else lines)


def match_worker(name: str, workers: Collection[str]) -> str:
    """Forgives case and white space, and nothing else."""
    for worker in workers:
        if worker.casefold() == name.strip().casefold():
            return worker
    raise ValueError(f"{clip(name, 80)!r} is not available. Choose from: {', '.join(workers)}")


# The pieces of work that are settled one by one: each item, or the goal where there are none.


def lots(ctx: Context) -> list[tuple[str, list[str]]]:
    """For each, a prefix for its keys, and its items."""
    return [(f"{place}.", [item]) for place, item in enumerate(ctx.items, 1)] or [("", [])]
