"""A LangGraph graph as a worker. It needs langgraph and langchain-openai."""

import os

from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph
from pydantic import BaseModel


class Finding(BaseModel):
    answer: str
    quote: str


class State(BaseModel):
    prompt: str
    finding: Finding | None = None


async def find(state):
    model = ChatOpenAI(model=os.environ["OPENAI_MODEL"]).with_structured_output(Finding)
    told = "Answer from the document, and quote the words that show it."
    return {"finding": await model.ainvoke([("system", told), ("user", state.prompt)])}


graph = StateGraph(State).add_node(find).add_edge(START, "find").compile()


async def read(brief):
    (item,) = brief.items
    state = await graph.ainvoke({"prompt": f"{brief.task}\n{brief.feedback}\n\n{item.text}"})
    found = state["finding"]
    return {"result": found.answer, "evidence": [{"source": item.id, "quote": found.quote}]}
