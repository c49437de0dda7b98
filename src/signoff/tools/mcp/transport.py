"""The way to an MCP server, and what it said there that may explain a failure."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import TemporaryFile
from typing import Any, TextIO

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from signoff.roster.servers import McpServer, expanded

MAX_MESSAGE_BYTES = 16 * 2**20
_TAIL_BYTES = 16_000
_TAIL_LINES = 8

# The SDK gives a server a process group, but ends the group only if the server outstays it. The
# children of one that died would live on, and hold its output open so that nobody saw it die.
# The shell passes the arguments on unread.
_WITH_ITS_CHILDREN = '"$@"; echo "It exited with status $?." >&2; kill -s KILL -- -$$'


class Transport:
    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._stderr: TextIO | None = None
        self._said = ""

    @property
    def last_words(self) -> list[str]:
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
                self._said = "\n".join(self.last_words)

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
