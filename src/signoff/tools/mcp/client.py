"""A run's client for one MCP server: the transport, the connection, and the server's tools.

If the connection is lost, the next call opens a new one.
"""

import asyncio
import logging
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hashlib import sha256
from tempfile import TemporaryFile
from typing import Any, TextIO

import httpx2
from jsonschema import Draft202012Validator, SchemaError
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import CallToolResult, Tool

from signoff.config.remotes import McpServer, expanded
from signoff.config.tools import UNKNOWN, Excerpt, Kit, KitTool, ToolTraits
from signoff.core import labels
from signoff.core.chat import Signature
from signoff.core.contract import as_text
from signoff.core.errors import SignoffError, UsageError, clip, describe, suggest
from signoff.core.labels import Effects

MAX_PAGES = 100
_GRACE_SECONDS = 10
_SHORTEST_SECRET = 4
_IN_DOUBT = "The call may have taken effect."

MAX_MESSAGE_BYTES = 16 * 2**20
_TAIL_BYTES = 16_000
_TAIL_LINES = 8

# The SDK gives a server a process group, but ends the group only after a timeout. The
# children of one that died would live on, and hold its output open so that nobody saw it die.
# The shell passes the arguments on unread.
_WITH_ITS_CHILDREN = '"$@"; echo "It exited with status $?." >&2; kill -s KILL -- -$$'

log = logging.getLogger("signoff")

MAX_CHARACTERS = 5_000_000
_LONGEST_NAME = 64


class ServerError(SignoffError):
    """The server failed, or reported an error."""


class _Transport:
    """Connects over stdio or HTTP, and keeps the server's last output for error messages."""

    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._stderr: TextIO | None = None
        self._said = ""

    @property
    def diagnostics(self) -> list[str]:
        if self._stderr and not self._stderr.closed:
            start = max(0, os.fstat(self._stderr.fileno()).st_size - _TAIL_BYTES)
            self._stderr.seek(start)
            tail = self._stderr.read()
            # Part of a line may hold part of a key, which would not be known for one.
            self._said = tail.partition("\n")[2] if start else tail
        return self._said.strip().splitlines()[-_TAIL_LINES:]

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[Any]:
        async with self._http() if self._server.url else self._stdio() as streams:
            yield streams

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        server = self._server
        words = [expanded(word) for word in (server.command or "", *server.args)]
        if os.name == "posix":
            words = ["/bin/sh", "-c", _WITH_ITS_CHILDREN, "sh", *words]
        env = {name: expanded(value) for name, value in server.env.items()}
        program = StdioServerParameters(command=words[0], args=words[1:], env=env, cwd=server.cwd)
        with TemporaryFile("a+", encoding="utf-8", errors="replace") as self._stderr:
            try:
                async with stdio_client(program, errlog=self._stderr) as streams:
                    yield streams
            finally:
                self._said = "\n".join(self.diagnostics)

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[Any]:
        server = self._server
        client = httpx2.AsyncClient(
            headers={name: expanded(value).strip() for name, value in server.headers.items()},
            timeout=httpx2.Timeout(server.timeout, read=None),
            verify=httpx2.create_ssl_context(),
            trust_env=False,
            event_hooks={"response": [self._note_status]},
        )
        transport = streamable_http_client(
            expanded(server.url or ""),
            http_client=client,
            max_sse_event_size=MAX_MESSAGE_BYTES,
            keep_open_on_network_error=True,
        )
        async with client, transport as streams:
            yield streams

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK's errors leave it out."""
        if response.request.method == "POST":
            self._said = f"HTTP {response.status_code}" if response.is_error else ""


# Or Python would print the SDK's tracebacks, one for each stray line of a server's output.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())


class _Connection:
    """Holds the SDK's client in its own task, as its cancel scopes require."""

    def __init__(self, server: McpServer) -> None:
        self.transport = _Transport(server)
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


class ServerClient:
    def __init__(self, name: str, server: McpServer) -> None:
        self.name, self.server = name, server
        self._connection = _Connection(server)
        self._lock = asyncio.Lock()

    @property
    def tools(self) -> list[Tool]:
        return self._connection.tools

    async def call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        """Send the call once. Only the runtime may decide to retry it."""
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
            raise self.error(lost, connection.transport.diagnostics) from None
        except Exception as error:
            said = connection.transport.diagnostics if self.server.url else []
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
                f"{verb}. {self._why(error)}", connection.transport.diagnostics
            ) from None

    async def close(self) -> None:
        await self._connection.close()

    def error(self, what: str, diagnostics: list[str] | None = None) -> ServerError:
        lines = [f"  {clip(self._redacted(line))}" for line in diagnostics or ()]
        said = f"The MCP server {self.name} {self._redacted(what)}"
        return ServerError("\n".join([f"{said} It said:", *lines]) if lines else said)

    def _redacted(self, text: str) -> str:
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
async def connect(name: str, server: McpServer) -> AsyncIterator[ServerClient]:
    remote = ServerClient(name, server)
    try:
        try:
            await remote.connected()
        except ServerError as error:
            raise UsageError(str(error)) from None
        yield remote
    finally:
        await remote.close()


async def _all_tools(client: Client) -> list[Tool]:
    tools: dict[str, Tool] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise ServerError(f"Its list of tools has more than {MAX_PAGES} pages.")


def tools_of(kit: Kit, remote: ServerClient) -> list[KitTool]:
    names = [tool.name for tool in remote.tools]
    for name in kit.only or ():
        if name not in names:
            hint = suggest(name, names)
            raise UsageError(f"The MCP server {remote.name} has no tool {name!r}. {hint}")
    chosen = (
        tool
        for tool in remote.tools
        if kit.offers(tool.name) and _has_valid_schema(remote.name, tool)
    )
    return [_wrap(kit, remote, tool) for tool in chosen]


def _wrap(kit: Kit, remote: ServerClient, tool: types.Tool) -> KitTool:
    async def call(**arguments: Any) -> str:
        result = await remote.call(tool.name, arguments)
        text = _text(result)
        if result.is_error:
            raise remote.error(f"gave an error. {text}")
        if len(text) > MAX_CHARACTERS:
            raise remote.error(f"ran it, but gave more than {MAX_CHARACTERS:,} characters.")
        return Excerpt(text) if any(map(_is_binary, result.content)) else text

    signature = Signature(
        name=_name(remote.name, tool.name),
        description=tool.description or tool.title or "",
        parameters={"type": "object", "properties": {}} | tool.input_schema,
    )
    traits = _conduct(tool.annotations if remote.server.trusted else None)
    return kit.tool(call, traits, signature)


def _has_valid_schema(server: str, tool: types.Tool) -> bool:
    """One bad schema would have a provider refuse every request of the worker."""
    try:
        Draft202012Validator.check_schema(tool.input_schema)
    except SchemaError as error:
        fault = clip(error.message)
        log.warning("%s's tool %r is left out. Its schema is wrong: %s", server, tool.name, fault)
        return False
    return True


def _name(server: str, tool: str) -> str:
    """A valid, unique tool name. It ignores the other tools, so it is stable across runs."""
    whole = f"{server}__{tool}"
    valid = re.sub(r"^(?=[\d-])|[^\w-]", "_", whole, flags=re.ASCII)
    if valid == whole and len(whole) <= _LONGEST_NAME and whole.index("__") == len(server):
        return whole
    mark = sha256(f"{server} {tool}".encode()).hexdigest()[:8]
    return f"{valid[: _LONGEST_NAME - len(mark) - 1]}_{mark}"


def _conduct(hints: types.ToolAnnotations | None) -> ToolTraits:
    if hints is None:
        return UNKNOWN
    effects: Effects = (
        "none" if hints.read_only_hint else "idempotent" if hints.idempotent_hint else "unsafe"
    )
    closed = hints.open_world_hint is False
    return ToolTraits(effects, labels.declared(() if closed else UNKNOWN.labels, effects))


def _text(result: types.CallToolResult) -> str:
    parts = [_part(block) for block in result.content]
    has_text = any(block.type == "text" for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(as_text(result.structured_content))
    return "\n".join(parts) or "[No content.]"


def _is_binary(block: types.ContentBlock) -> bool:
    content = block.resource if isinstance(block, types.EmbeddedResource) else block
    return isinstance(content, types.ImageContent | types.AudioContent | types.BlobResourceContents)


def _part(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            return f"[A link to {block.name}: {block.uri}]"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[Not shown: {block.resource.uri}, {block.resource.mime_type or 'binary'}]"
        case _:
            return f"[Not shown: {block.type}, {block.mime_type}]"
