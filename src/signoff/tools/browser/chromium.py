"""The browser's process, which starts when a page is first asked for."""

import asyncio
import os
from contextlib import AsyncExitStack, suppress

from playwright.async_api import Browser, BrowserContext, Error, ProxySettings, async_playwright

from signoff.core.errors import clip
from signoff.tools.browser.proxy import Proxy
from signoff.tools.web.addresses import WebError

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


class Chromium:
    def __init__(self, program: str | None) -> None:
        self._program = program
        self._held = AsyncExitStack()
        self._launch: asyncio.Task[Browser] | None = None

    async def context(self, proxy: Proxy) -> BrowserContext:
        """It shares no cookie, cache or connection with another."""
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
    """For what Chromium asks of its own accord, outside any page."""
    return []
