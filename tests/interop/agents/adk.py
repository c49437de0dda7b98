"""An agent served by Google ADK, on the listening socket whose descriptor is the argument."""

import socket
import sys

import uvicorn
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import Agent
from google.adk.integrations.openai import OpenAILlm

listener = socket.socket(fileno=int(sys.argv[1]))
host, port = listener.getsockname()
agent = Agent(name="reader", model=OpenAILlm(model="adk"), instruction="You read leases.")
uvicorn.Server(uvicorn.Config(to_a2a(agent, host=host, port=port))).run([listener])
