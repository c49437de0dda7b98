"""openai-agents with a run for each row, side by side. It stores nothing.

agents_fanout.py TABLE URL
"""

# mypy: disable-error-code="import-not-found"

import asyncio
import csv
import json
import sys
from pathlib import Path

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from openai import AsyncOpenAI


async def main(table: str, url: str) -> None:
    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=url, api_key="none"))
    reader = Agent(name="reader", instructions="Answer from the lease.", model=model)
    places = asyncio.Semaphore(64)

    async def read(lease: str) -> str:
        async with places:
            return str(
                (await Runner.run(reader, f"When does the lease end?\n{lease}")).final_output
            )

    rows = csv.DictReader(Path(table).read_text().splitlines())
    print(json.dumps(await asyncio.gather(*(read(row["text"]) for row in rows))))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
