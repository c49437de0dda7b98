"""openai-agents' manager pattern: one agent keeps control, and has another as a tool.

agents_manager.py ROUNDS URL
"""

# mypy: disable-error-code="import-not-found"

import asyncio
import json
import sys

from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
from openai import AsyncOpenAI


async def main(rounds: str, url: str) -> None:
    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=url, api_key="none"))
    writer = Agent(name="writer", instructions="Write one report.", model=model)
    tool = writer.as_tool(tool_name="writer", tool_description="Writes one report.")
    lead = Agent(name="lead", instructions="Lead the team.", model=model, tools=[tool])
    result = await Runner.run(lead, "Write the reports.", max_turns=int(rounds) + 1)
    print(json.dumps(result.final_output))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
