"""An agent served by CrewAI over A2A 0.3, on the socket whose descriptor is the argument."""

import socket
import sys

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from crewai import LLM, Agent
from crewai.a2a import A2AServerConfig
from crewai.a2a.utils import task

listener = socket.socket(fileno=int(sys.argv[1]))
agent = Agent(
    role="reader",
    goal="Read leases.",
    backstory="You read leases.",
    llm=LLM(model="crewai", provider="openai"),
    a2a=A2AServerConfig(),
)


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        await task.execute(agent, context, event_queue)

    async def cancel(self, context, event_queue):
        await task.cancel(context, event_queue)


card = agent.to_agent_card("http://{}:{}/".format(*listener.getsockname()))
app = A2AStarletteApplication(card, DefaultRequestHandler(Executor(), InMemoryTaskStore())).build()
uvicorn.Server(uvicorn.Config(app)).run([listener])
