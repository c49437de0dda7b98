"""A SOCKS5 proxy on loopback (RFC 1928), which holds a browser to the address rule.

Every connection passes here, whatever began it: a redirect, an image, a popup or a WebSocket.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress

from signoff.tools.web.addresses import WebError

Resolver = Callable[[str, int], Awaitable[list[str]]]

_CONNECT_SECONDS = 10
_NO_PASSWORD = b"\x05\x00"
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"  # Chromium sends even an address as a name
_GRANTED = b"\x05\x00\x00\x01" + bytes(6)
_REFUSED = b"\x05\x02\x00\x01" + bytes(6)


class Proxy:
    def __init__(self, resolve: Resolver) -> None:
        self.url = ""
        self.faults: dict[str, None] = {}
        """Why connections were not made: each reason once, in order."""
        self._resolve = resolve
        self._relays: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def listening(self) -> AsyncIterator["Proxy"]:
        with closing(await asyncio.start_server(self._accept, "127.0.0.1", 0)) as server:
            self.url = f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            try:
                yield self
            finally:
                for relay in self._relays:
                    relay.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(self._relay(reader, writer))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError):
            try:
                far_reader, far_writer = await self._connect(*await _destination(reader, writer))
            except WebError as fault:
                self.faults[str(fault)] = None
                writer.write(_REFUSED)
                return
            with closing(far_writer):
                writer.write(_GRANTED)
                await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    async def _connect(
        self, name: str, port: int
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        for address in await self._resolve(name, port):
            with suppress(OSError):
                async with asyncio.timeout(_CONNECT_SECONDS):
                    return await asyncio.open_connection(address, port)
        raise WebError(f"{name}:{port} does not answer.")


async def _destination(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> tuple[str, int]:
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(_NO_PASSWORD)
    if await reader.readexactly(4) != _CONNECT_BY_NAME:
        raise EOFError
    (length,) = await reader.readexactly(1)
    name = (await reader.readexactly(length)).decode(errors="replace")
    return name, int.from_bytes(await reader.readexactly(2))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
