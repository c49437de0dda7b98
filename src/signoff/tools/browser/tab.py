"""One attempt's use of the browser. The public methods are the tools."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

from playwright.async_api import BrowserContext, Error, Page, Request

from signoff.core.errors import clip, suggest
from signoff.tools.browser.chromium import Chromium
from signoff.tools.browser.proxy import Proxy
from signoff.tools.browser.view import Control, view_of
from signoff.tools.web import fetching
from signoff.tools.web.addresses import Allowance, WebError, reachable

_ACTION_MS = 5_000
_QUIET_SECONDS = 0.15
_PATIENCE = 33
"""Times `_QUIET_SECONDS`, for a page whose requests never end."""
_NO_PAGE = "No page is open. Pages are gone when a run is resumed. Call open_page."


class Tab:
    def __init__(self, chromium: Chromium, allowed: Sequence[Allowance]) -> None:
        self._chromium, self._proxy = chromium, Proxy(partial(reachable, allowed))
        self._held = AsyncExitStack()
        self._context: BrowserContext | None = None
        self._controls: dict[str, Control] = {}
        self._loading: set[Request] = set()
        self._watched: Page | None = None
        self._popup_is_due = False

    async def open_page(self, url: str) -> str:
        """Open a web page."""
        address = fetching.checked(url)
        page = self._page or await self._new_page()

        async def go() -> None:
            response = await page.goto(str(address), wait_until="domcontentloaded")
            if response and not response.ok:
                raise WebError(f"{response.url} answered {response.status}.")

        return await self._after(go)

    async def read_page(self) -> str:
        """Read the open page again."""
        return await self._after(partial(asyncio.sleep, 0))

    async def click(self, name: str) -> str:
        """Click a link or button, by its name."""
        if not (control := self._control(name)):
            return self._nothing_done(name)
        return await self._after(partial(control.element.click, timeout=_ACTION_MS))

    async def type_text(self, name: str, text: str, enter: bool = False) -> str:
        """Fill a field or set a choice, by its name."""
        if not (control := self._control(name)):
            return self._nothing_done(name)

        async def fill() -> None:
            if control.kind == "choice":
                await control.element.select_option(label=text, timeout=_ACTION_MS)
            else:
                await control.element.fill(text, timeout=_ACTION_MS)
            if enter:
                await control.element.press("Enter")

        return await self._after(fill)

    async def aclose(self) -> None:
        with suppress(Exception):  # the browser may be gone
            await self._held.aclose()

    @property
    def _page(self) -> Page | None:
        """The newest, so that a link which opens another tab is followed."""
        return self._context.pages[-1] if self._context and self._context.pages else None

    async def _new_page(self) -> Page:
        await self.aclose()
        await self._held.enter_async_context(self._proxy.listening())
        self._context = context = await self._chromium.context(self._proxy)
        self._held.push_async_callback(context.close)
        context.on("request", lambda request: self._loading.add(request))
        context.on("requestfinished", lambda request: self._loading.discard(request))
        context.on("requestfailed", lambda request: self._loading.discard(request))
        return await context.new_page()

    def _control(self, name: str) -> Control | None:
        alike = (one for known, one in self._controls.items() if known.lower() == name.lower())
        return (self._controls.get(name) or next(alike, None)) if self._page else None

    def _nothing_done(self, name: str) -> str:
        """No error, since an unsafe call that gave one may never be made again."""
        unknown = f"Nothing on the page has that name. {suggest(name, self._controls)}"
        return f"Nothing was done. {unknown if self._page else _NO_PAGE}"

    async def _after(self, action: Callable[[], Awaitable[object]]) -> str:
        """The page as it is once the action has had its effect."""
        self._proxy.faults.clear()
        self._loading.clear()
        self._popup_is_due = False
        try:
            async with asyncio.timeout(fetching.SECONDS):
                await action()
                return await self._read(await self._settled())
        except TimeoutError:
            await self.aclose()
            raise WebError(
                f"The page took more than {fetching.SECONDS} s, and was closed."
            ) from None
        except Error as error:
            # Chromium's own error page is on its way, and would interrupt the next call.
            with suppress(Error):
                await self._settled()
            raise self._failure(error.message.partition("\n")[0]) from None

    async def _settled(self) -> Page:
        quiet = 0
        for _ in range(_PATIENCE):
            await asyncio.sleep(_QUIET_SECONDS)
            busy = self._loading or (self._popup_is_due and self._page is self._watched)
            if (quiet := 0 if busy else quiet + 1) == 2:
                break
        if not (page := self._page):
            raise WebError(_NO_PAGE)
        await page.wait_for_load_state("domcontentloaded")
        return page

    async def _read(self, page: Page) -> str:
        self._controls = {}
        if page.url.startswith("chrome-error:"):
            raise self._failure("The page did not load.")
        await self._watch(page)
        view = await view_of(page)
        self._controls = view.controls
        return f"{view.text}\n\nNot loaded: {self._faults}" if self._faults else view.text

    async def _watch(self, page: Page) -> None:
        """Playwright tells of a popup only once it loads, which may be long after the click."""
        if page is not self._watched:
            session = await page.context.new_cdp_session(page)
            session.on("Page.windowOpen", lambda _: setattr(self, "_popup_is_due", True))
            await session.send("Page.enable")
            self._watched = page

    @property
    def _faults(self) -> str:
        return clip(" ".join(self._proxy.faults), 400)

    def _failure(self, said: str) -> WebError:
        if "ERR_SOCKS" in said and self._faults:
            return WebError(self._faults)
        if "Download is starting" in said:
            return WebError("That is a file to download, and downloads are off.")
        return WebError(f"{clip(said)} {self._faults}".strip())
