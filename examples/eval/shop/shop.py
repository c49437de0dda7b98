"""A made-up shop: its one tool, the flow of its clerk, and a simulated customer."""

import re

from signoff.evals import environment


def cancel_order(number: int) -> str:
    """Cancel an order, unless it has been shipped."""
    with environment() as shop:
        orders = shop["orders"]
        if str(number) not in orders:
            return f"There is no order {number}."
        if orders[str(number)] == "shipped":
            return f"Order {number} has been shipped, so it cannot be canceled."
        orders[str(number)] = "canceled"
        return f"Order {number} is canceled."


async def serve(ctx):
    said = ctx.goal
    if not re.search(r"\d", said):
        said = await ctx.ask("which", "What is the number of the order?")
    return await ctx.delegate("cancel", "clerk", task=f"The customer says: {said}")


def customer(question, task):
    """Knows the number of the latest order, and nothing else."""
    latest = max(task.state["orders"], key=int)
    return f"It is order {latest}." if "number" in question.text else "I do not know."
