"""A run's connection to one MCP server. If it is lost, the next call makes another."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import CallToolResult, Tool

from signoff.core.errors import SignoffError, UsageError, clip, describe
from signoff.roster.servers import McpServer
from signoff.tools.mcp.transport import Transport

MAX_PAGES = 100
_GRACE_SECONDS = 10
_SHORTEST_SECRET = 4
_IN_DOUBT = "The call may have taken effect."

# Or Python would print the SDK's tracebacks, one for each stray line of a server's output.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class ServerError(SignoffError):
    """What a server did wrong, or said was wrong."""


class _Connection:
    """A task of its own holds the client, whose cancel scopes must end where they began."""

    def __init__(self, server: McpServer) -> None:
        self.transport = Transport(server)
        self.tools: list[Tool] = []
        self._client: Client | None = None
        self._fault: Exception = ServerError("It was closed.")
        self._settled, self._unwanted = asyncio.Event(), asyncio.Event()
        self._holder = asyncio.create_task(self._hold(server.timeout))

    @property
    def over(self) -> bool:
        return self._holder.done() or self._unwanted.is_set()

    async def client(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise self._fault
        return self._client

    async def close(self) -> None:
        if not (self._settled.is_set() or self._unwanted.is_set()):
            self._holder.cancel()
        self._unwanted.set()
        await asyncio.wait([self._holder])

    async def _hold(self, seconds: float) -> None:
        try:
            async with (
                asyncio.timeout(seconds) as limit,
                Client(self.transport.streams(), cache=None) as client,
            ):
                self.tools = await _all_tools(client)
                limit.reschedule(None)
                self._client = client
                self._settled.set()
                await self._unwanted.wait()
                limit.reschedule(asyncio.get_running_loop().time() + _GRACE_SECONDS)
        except Exception as error:
            self._fault = error
        finally:
            self._settled.set()


class Link:
    def __init__(self, name: str, server: McpServer) -> None:
        self.name, self.server = name, server
        self._connection = _Connection(server)
        self._lock = asyncio.Lock()

    @property
    def tools(self) -> list[Tool]:
        return self._connection.tools

    async def call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        """Sent once: whether a call that failed may be made again is for the runtime to say."""
        connection, client = await self.connected()
        try:
            async with asyncio.timeout(self.server.timeout):
                return await client.call_tool(tool, arguments)
        except TimeoutError as error:
            raise self.error(f"failed. {self._why(error)} {_IN_DOUBT}") from None
        except (ConnectionClosedError, SessionNotFoundError) as error:
            # Over HTTP, one request can break off while others go on.
            if self.server.command or isinstance(error, SessionNotFoundError):
                await connection.close()
            lost = f"was lost. {_IN_DOUBT} The next call connects afresh. {self._why(error)}"
            raise self.error(lost, connection.transport.last_words) from None
        except Exception as error:
            said = connection.transport.last_words if self.server.url else []
            raise self.error(f"gave an error. {self._why(error)}", said) from None

    async def connected(self) -> tuple[_Connection, Client]:
        async with self._lock:
            if self._connection.over:
                await self._connection.close()
                self._connection = _Connection(self.server)
            connection = self._connection
        try:
            return connection, await connection.client()
        except Exception as error:
            verb = "cannot be reached" if self.server.url else "did not start"
            raise self.error(
                f"{verb}. {self._why(error)}", connection.transport.last_words
            ) from None

    async def close(self) -> None:
        await self._connection.close()

    def error(self, what: str, last_words: list[str] | None = None) -> ServerError:
        lines = [f"  {clip(self._struck(line))}" for line in last_words or ()]
        said = f"The MCP server {self.name} {self._struck(what)}"
        return ServerError("\n".join([f"{said} It said:", *lines]) if lines else said)

    def _struck(self, text: str) -> str:
        values = {os.environ.get(name, "").strip(): name for name in self.server.secrets}
        for value in sorted(values, key=len, reverse=True):
            if len(value) >= _SHORTEST_SECRET:
                text = text.replace(value, f"${{{values[value]}}}")
        return text

    def _why(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"It gave no answer within its `timeout` of {self.server.timeout:g} s."
        said = error.message if isinstance(error, MCPError) else describe(error)
        return f"{said.rstrip('.')}."


@asynccontextmanager
async def linked(name: str, server: McpServer) -> AsyncIterator[Link]:
    link = Link(name, server)
    try:
        try:
            await link.connected()
        except ServerError as error:
            raise UsageError(str(error)) from None
        yield link
    finally:
        await link.close()


async def _all_tools(client: Client) -> list[Tool]:
    tools: dict[str, Tool] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise ServerError(f"Its list of tools has more than {MAX_PAGES} pages.")
