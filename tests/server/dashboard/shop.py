"""The workers of the dashboard's tests. What one does is written in its item."""

import asyncio
from pathlib import Path


async def read(brief):
    item = brief.items[0]
    order, _, rest = item.text.partition(" ")
    while order == "wait" and not Path(rest).exists():
        await asyncio.sleep(0.01)
    if order == "ask" and brief.attempt == 1:
        return {"status": "blocked", "reason": rest}
    invents = order == "invent" or (order == "slip" and brief.attempt == 1)
    quote = "words that are not there" if invents else " ".join(item.text.split()[-3:])
    return {"result": item.text.split()[-1], "evidence": [{"source": item.id, "quote": quote}]}
