"""One attempt's use of the browser. The kit's tools are its methods of the same names."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

from playwright.async_api import BrowserContext, Error, Page, Request

from signoff.core.errors import clip, suggest
from signoff.tools.browser.chromium import Chromium
from signoff.tools.browser.proxy import Proxy
from signoff.tools.browser.view import Control, joined, view_of
from signoff.tools.web import fetching
from signoff.tools.web.addresses import Allowance, WebError, reachable

_ACTION_MS = 5_000
_QUIET_SECONDS = 0.15
_PATIENCE = 33
"""Times `_QUIET_SECONDS`, for a page whose requests never end."""
_NO_PAGE = "No page is open. Pages are gone when a run is resumed. Call open_page."
_NOTHING_DONE = "Nothing was done."
_REOPENED = "The run was resumed, so the page was first opened again. It read as before."


class Tab:
    def __init__(self, chromium: Chromium, allowed: Sequence[Allowance]) -> None:
        self._chromium, self._proxy = chromium, Proxy(partial(reachable, allowed))
        self._held = AsyncExitStack()
        self._context: BrowserContext | None = None
        self._controls: dict[str, Control] = {}
        self._loading: set[Request] = set()
        self._watched: Page | None = None
        self._popup_is_due = False
        self._read_last = self._seen_last = ""
        """The page as this tab gave it, and as the model has it, which may be from the ledger."""
        self._untouched: str | None = None
        """The URL that the model opened, until it clicks or types. To open it repeats no deed."""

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
        return await self._act(name, lambda control: control.element.click(timeout=_ACTION_MS))

    async def type_text(self, name: str, text: str, enter: bool = False) -> str:
        """Fill a field or set a choice, by its name."""

        async def fill(control: Control) -> None:
            if control.kind == "choice":
                await control.element.select_option(label=text, timeout=_ACTION_MS)
            else:
                await control.element.fill(text, timeout=_ACTION_MS)
            if enter:
                await control.element.press("Enter")

        return await self._act(name, fill)

    def witness(self, tool: str, arguments: dict[str, Any], result: str | None) -> None:
        if result and result.startswith(_NOTHING_DONE):
            return
        self._seen_last = result or self._seen_last
        if tool != "read_page":
            self._untouched = arguments.get("url") if result else None

    def host(self, arguments: dict[str, Any]) -> str:
        """That of the page which a call opens, or acts on."""
        current = self._page.url if self._page else self._untouched
        return fetching.host_of(arguments.get("url", current or ""))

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

    async def _act(self, name: str, action: Callable[[Control], Awaitable[object]]) -> str:
        """Only on the page that the model chose the name from.

        A refusal is no error, since an unsafe call that gave one may never be made again.
        """
        if lost := None if self._page else self._untouched:
            with suppress(WebError):
                await self.open_page(lost)
        if not self._page:
            return f"{_NOTHING_DONE} {_NO_PAGE}"
        if self._read_last != self._seen_last:
            return f"{_NOTHING_DONE} The page is not as you last saw it. Call read_page."
        alike = (one for known, one in self._controls.items() if known.lower() == name.lower())
        if not (control := self._controls.get(name) or next(alike, None)):
            hint = suggest(name, self._controls)
            return f"{_NOTHING_DONE} Nothing on the page has that name. {hint}"
        await self._after(partial(action, control))
        self._read_last = joined(self._read_last, _REOPENED if lost else "")
        return self._read_last

    async def _after(self, action: Callable[[], Awaitable[object]]) -> str:
        """The page as it is once the action has had its effect."""
        self._proxy.faults.clear()
        self._loading.clear()
        self._popup_is_due = False
        try:
            async with asyncio.timeout(fetching.SECONDS):
                await action()
                self._read_last = await self._read(await self._settled())
                return self._read_last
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
        return joined(view.text, self._faults and f"Not loaded: {self._faults}")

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
