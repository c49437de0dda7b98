"""A scripted agent behind the A2A SDK's own server, on loopback."""

import asyncio
import json
import socket
import threading
import time
from contextlib import contextmanager

import uvicorn
from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.applications import Starlette
from starlette.requests import Request

from signoff import Brief
from support import honest


def part(value):
    if isinstance(value, types.Part):
        return value
    return ParseDict({"text" if isinstance(value, str) else "data": value}, types.Part())


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Turn:
    """One message to the agent, and the means to answer it."""

    def __init__(self, agent, context, queue):
        self.agent, self.context, self.queue = agent, context, queue
        self.text, self.is_first = context.get_user_input(), context.current_task is None
        self.task = TaskUpdater(queue, context.task_id, context.context_id)
        self._is_open = not self.is_first

    @property
    def brief(self):
        first = self.context.message if self.is_first else self.context.current_task.history[0]
        return Brief(**MessageToDict(first.parts[1].data))

    async def set(self, state, *said):
        if not self._is_open:
            self._is_open, context = True, self.context
            status = types.TaskStatus(state="TASK_STATE_SUBMITTED")
            ids = {"id": context.task_id, "context_id": context.context_id}
            await self.queue.enqueue_event(
                types.Task(**ids, status=status, history=[context.message])
            )
        message = self.task.new_agent_message([*map(part, said)]) if said else None
        await self.task.update_status(types.TaskState.Value(f"TASK_STATE_{state}"), message)

    async def give(self, *values):
        await self.set("WORKING")
        await self.task.add_artifact([*map(part, values)])
        await self.set("COMPLETED")


async def quotes(turn):
    await turn.give(honest(turn.brief))


async def quotes_once_released(turn):
    await turn.set("WORKING")
    while not turn.agent.released:
        await asyncio.sleep(0.01)
    await quotes(turn)


class Agent(AgentExecutor):
    """`meddle(call, serve)` stands between the socket and the SDK. It may give a response of its
    own, before or after it has awaited `serve()`."""

    def __init__(self, url):
        self.url = url
        self._handlers = []  # one that is collected with a task still open deadlocks the SDK
        self.act(quotes)

    def act(self, script, *, binding="JSONRPC", version="1.0", modes=(), at=None):
        self.script, self.meddle, self.released = script, None, False
        self.messages, self.canceled, self.requests, self.calls = [], [], [], []
        way = types.AgentInterface(
            url=at or self.url, protocol_binding=binding, protocol_version=version
        )
        card = types.AgentCard(
            name="made up", supported_interfaces=[way], default_input_modes=modes
        )
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        self._handlers.append(handler)
        old = version == "0.3"
        routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/", None, old)
        self._app = Starlette(routes=routes + create_rest_routes(handler, None, old))
        return self

    async def execute(self, context, event_queue):
        self.messages.append(context.message)
        await self.script(Turn(self, context, event_queue))

    async def cancel(self, context, event_queue):
        self.canceled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    async def __call__(self, scope, receive, send):
        request, sent = Request(scope, receive), []
        body = await request.body()
        call = json.loads(body or "{}").get("method", "card" if ".json" in scope["path"] else "")
        self.requests.append(request)
        self.calls.append(call)

        async def again():
            return {"type": "http.request", "body": body}

        async def keep(event):
            sent.append(event)

        async def serve():
            await self._app(scope, again, keep)

        if self.meddle and (response := await self.meddle(call, serve)):
            sent.clear()
            await response(scope, again, keep)
        if not sent:
            await serve()
        for event in sent:
            await send(event)


@contextmanager
def serving():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        agent = Agent(f"http://127.0.0.1:{listener.getsockname()[1]}")
        config = uvicorn.Config(agent, log_config=None, lifespan="off", interface="asgi3")
        config.timeout_graceful_shutdown = 0
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield agent
        finally:
            server.should_exit = True
            thread.join()
