"""An OpenAI Agents SDK agent as a worker. It needs openai-agents."""

import os

from agents import Agent, Runner, set_default_openai_api, set_tracing_disabled
from pydantic import BaseModel

set_tracing_disabled(True)  # or the SDK sends its traces to OpenAI
set_default_openai_api("chat_completions")


class Finding(BaseModel):
    answer: str
    quote: str


agent = Agent(
    name="reader",
    model=os.environ["OPENAI_MODEL"],
    instructions="Answer from the document, and quote the words that show it.",
    output_type=Finding,
)


async def read(brief):
    (item,) = brief.items
    ran = await Runner.run(agent, f"{brief.task}\n{brief.feedback}\n\n{item.text}")
    found = ran.final_output
    return {"result": found.answer, "evidence": [{"source": item.id, "quote": found.quote}]}
