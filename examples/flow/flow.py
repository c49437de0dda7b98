"""A flow of your own: try a pattern on each lease, and pay for a model only where it fails."""

from signoff import Context, Outcome


async def cheap_first(ctx: Context) -> None:
    async def read(lease: str) -> Outcome:
        cheap = await ctx.delegate(f"pattern {lease}", "pattern", items=[lease])
        if cheap.accepted:
            return cheap
        return await ctx.delegate(
            f"model {lease}", "reader", items=[lease], reason=cheap.reason, replaces=[cheap]
        )

    await ctx.gather(read(lease) for lease in ctx.items)
