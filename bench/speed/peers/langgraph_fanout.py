"""LangGraph's map-reduce with Send, on its async SQLite checkpointer, at its default durability.

    langgraph_fanout.py TABLE [URL]

With a URL each row is a model call. Without one it is no work, and no model library is imported.
"""

# mypy: disable-error-code="import-not-found"

import asyncio
import csv
import json
import operator
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


class Job(TypedDict):
    leases: list[str]
    years: Annotated[list[str], operator.add]


class Row(TypedDict):
    lease: str


async def no_work(lease: str) -> str:
    return lease[-5:-1]


def model_at(url: str) -> Callable[[str], Awaitable[str]]:
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="scripted", base_url=url, api_key="none")

    async def ask(lease: str) -> str:
        asked = f"When does the lease end?\n{lease}"
        return str(
            (await model.ainvoke([("system", "Answer from the lease."), ("user", asked)])).text
        )

    return ask


async def main(table: str, url: str | None = None) -> None:
    # `max_concurrency` would do the same, and is much slower.
    places, answer = asyncio.Semaphore(64), model_at(url) if url else no_work

    async def read(row: Row) -> dict[str, Any]:
        async with places:
            return {"years": [await answer(row["lease"])]}

    async def fan_out(job: Job) -> list[Any]:
        return [Send("read", {"lease": lease}) for lease in job["leases"]]

    builder = StateGraph(Job)
    builder.add_node("read", read)
    builder.add_conditional_edges(START, fan_out, ["read"])
    builder.add_edge("read", END)
    leases = [row["text"] for row in csv.DictReader(Path(table).read_text().splitlines())]
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        graph = builder.compile(checkpointer=saver)
        job = await graph.ainvoke({"leases": leases}, {"configurable": {"thread_id": "1"}})
    print(json.dumps(job["years"]))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
