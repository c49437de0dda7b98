"""The pieces of work that are settled one by one: each item, or the goal where there are none."""

from signoff.runtime.context import Context


def lots(ctx: Context) -> list[tuple[str, list[str]]]:
    """For each, a prefix for its keys, and its items."""
    return [(f"{place}.", [item]) for place, item in enumerate(ctx.items, 1)] or [("", [])]
