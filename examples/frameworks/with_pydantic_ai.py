"""A pydantic-ai agent as a worker. signoff has installed all that it needs."""

import os

import pydantic_ai
from pydantic import BaseModel
from pydantic_ai import Agent, NativeOutput

pydantic_ai.BANNER_ENABLED = False  # or its banner starts an online version check


class Finding(BaseModel):
    answer: str
    quote: str


agent = Agent(
    f"openai-chat:{os.environ['OPENAI_MODEL']}",
    instructions="Answer from the document, and quote the words that show it.",
    output_type=NativeOutput(Finding),
)


async def read(brief):
    (item,) = brief.items
    found = (await agent.run(f"{brief.task}\n{brief.feedback}\n\n{item.text}")).output
    return {"result": found.answer, "evidence": [{"source": item.id, "quote": found.quote}]}
