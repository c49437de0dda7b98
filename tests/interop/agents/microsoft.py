"""An agent served by Microsoft Agent Framework, on the socket whose descriptor is the argument."""

import socket
import sys

import uvicorn
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCard, AgentInterface
from agent_framework.a2a import A2AExecutor
from agent_framework.openai import OpenAIChatCompletionClient
from starlette.applications import Starlette

listener = socket.socket(fileno=int(sys.argv[1]))
url = "http://{}:{}/".format(*listener.getsockname())
agent = OpenAIChatCompletionClient(model="microsoft").as_agent(instructions="You read leases.")
card = AgentCard(
    name="reader",
    default_input_modes=["text"],
    supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC")],
)
handler = DefaultRequestHandler(A2AExecutor(agent), InMemoryTaskStore(), card)
app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/"))
uvicorn.Server(uvicorn.Config(app)).run([listener])
