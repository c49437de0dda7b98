"""The workers of the served teams. What one does is written in its item."""

import asyncio
import json
from pathlib import Path

from opentelemetry import trace

print("The team's module prints as it loads.")


async def read(brief):
    item, desk = brief.items[0], Path(brief.goal.split()[-1])
    order, _, rest = item.text.partition(" ")
    _sign_in(desk, item)
    result = item.text.split()[-1]
    match order:
        case "wait":
            while not (desk / rest).exists():
                await asyncio.sleep(0.01)
        case "ask" if brief.attempt <= int(rest):
            return {"status": "blocked", "reason": f"Which year, part {brief.attempt}?"}
        case "ask":
            result = brief.feedback.rpartition("answered: ")[2]
        case "risk" if brief.attempt == 1:
            return {"status": "blocked", "risk": True, "reason": "It would mail the payroll."}
        case "fail":
            raise FileNotFoundError("/srv/private/books/ledger.csv, says http://books.example/v1")
        case "where":
            result = f"It is in {__file__}"
        case "trace":
            result = f"{trace.get_current_span().get_span_context().trace_id:032x}"
        case "none":
            return {"nothing_found": True}
    result = item.fields or result
    return {"result": result, "evidence": [{"source": item.id, "quote": item.text}]}


def _sign_in(desk, item):
    """A goal may end with a folder, in which the calls are counted."""
    print(f"Reading {item.id}")
    if desk.is_absolute() and desk.is_dir():
        with (desk / "calls").open("a") as calls:
            calls.write(f"{item.id}\n")


async def recite(ctx):
    """Proposes the goal, read as JSON."""
    await ctx.delegate("1", "reader", items=ctx.items)
    if ctx.goal == '"stop"':
        ctx.stop("canceled", "The run was interrupted. It can be resumed.")
    if ctx.goal == '"trip"':
        raise asyncio.CancelledError
    return json.loads(ctx.goal)


def is_not_wrong(draft):
    return draft.answer != "wrong"
