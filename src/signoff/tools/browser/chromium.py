"""The Chromium process, which starts on first use, and the proxy that limits where it connects."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress

from playwright.async_api import Browser, BrowserContext, Error, ProxySettings, async_playwright

from signoff.core.errors import clip
from signoff.tools.http import WebError

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-sync",
    # Or it describes each form to Google. A `--disable-features` would replace Playwright's own.
    "--autofill-server-url=data:,",
    # UDP would go round the proxy.
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
]

Resolver = Callable[[str, int], Awaitable[list[str]]]

_CONNECT_SECONDS = 10
_NO_PASSWORD = b"\x05\x00"
_CONNECT_BY_NAME = b"\x05\x01\x00\x03"  # Chromium sends even an address as a name
_GRANTED = b"\x05\x00\x00\x01" + bytes(6)
_REFUSED = b"\x05\x02\x00\x01" + bytes(6)


class Proxy:
    """A SOCKS5 proxy on loopback (RFC 1928) that connects only to permitted addresses.

    Every connection goes through it, including redirects, images, popups and WebSockets.
    """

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


class Chromium:
    def __init__(self, program: str | None) -> None:
        self._program = program
        self._held = AsyncExitStack()
        self._launch: asyncio.Task[Browser] | None = None

    async def context(self, proxy: Proxy) -> BrowserContext:
        """A new browser context, which shares no cookies, cache or connections with any other."""
        if self._launch is None or _is_dead(self._launch):
            self._launch = asyncio.create_task(self._launched())
        # Other attempts wait for it too, and half a launch could not be closed.
        browser = await asyncio.shield(self._launch)
        return await browser.new_context(
            proxy=_through(proxy), accept_downloads=False, service_workers="block"
        )

    async def aclose(self) -> None:
        if self._launch:
            await asyncio.gather(self._launch, return_exceptions=True)
        with suppress(Exception):  # Ctrl-C reaches Playwright's process too, and has ended it
            await self._held.aclose()

    async def _launched(self) -> Browser:
        dead_end = await self._held.enter_async_context(Proxy(_nowhere).listening())
        playwright = await self._held.enter_async_context(async_playwright())
        try:
            browser = await playwright.chromium.launch(
                executable_path=self._program,
                args=FLAGS,
                proxy=_through(dead_end),
                chromium_sandbox=not (hasattr(os, "geteuid") and os.geteuid() == 0),
            )
        except Error as error:
            raise WebError(f"Chromium did not start. {clip(error.message, 600)}") from None
        return await self._held.enter_async_context(browser)


def _is_dead(launch: asyncio.Task[Browser]) -> bool:
    """A launch that failed is not tried again, but a browser that crashed is replaced."""
    return launch.done() and not launch.exception() and not launch.result().is_connected()


def _through(proxy: Proxy) -> ProxySettings:
    """Unless told otherwise, Chromium goes to loopback directly."""
    return {"server": proxy.url, "bypass": "<-loopback>"}


async def _nowhere(name: str, port: int) -> list[str]:
    """Refuse Chromium's own background requests, which belong to no page."""
    return []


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
