"""Prompt text for a model that assigns work, and reading the worker names in its reply."""

from collections.abc import Collection, Mapping

from signoff.config.team import Worker
from signoff.core.errors import clip, listed
from signoff.runtime.planning import PlanningContext

MOST_INPUTS = 8
MOST_TOOLS = 30
TABLE = (
    "Each model worker can query the earlier run's whole table with SQL, and open its documents. "
    "One task is enough to filter, count or add up all of it."
)


def describe_workers(ctx: PlanningContext, workers: Mapping[str, Worker]) -> str:
    lines = ["Workers:"]
    for name, worker in workers.items():
        lines.append(f"- {name}: {worker.job or 'any task'}")
        tools = listed(ctx.tools(name), MOST_TOOLS) or "none" * worker.traits.is_model
        if tools and not ctx.model.profile.plan_limits:
            lines[-1] += f" (tools: {tools})"
    return "\n".join(lines)


def describe_goal(ctx: PlanningContext) -> str:
    inputs = ctx.inputs
    lines = [f"Known already: {clip(one.text, 300)}" for one in inputs[:MOST_INPUTS]]
    if len(inputs) > MOST_INPUTS:
        lines.append(f"Every worker gets these, and {len(inputs) - MOST_INPUTS} more.")
    if ctx.has_table:
        lines.append(TABLE)
    lines.append(f"Goal: {ctx.goal}")
    return "\n".join([*lines, f"Your part of it: {ctx.task}"] if ctx.task else lines)


def match_worker(name: str, workers: Collection[str]) -> str:
    """The worker with this name, ignoring case and outer spaces. Else raises ValueError."""
    for worker in workers:
        if worker.casefold() == name.strip().casefold():
            return worker
    raise ValueError(f"{clip(name, 80)!r} is not available. Choose from: {', '.join(workers)}")
