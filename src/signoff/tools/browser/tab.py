"""One attempt's browser tab. The kit's tools are the methods of `Tab` with the same names.

The model sees a page as its text, followed by a list of named controls to click or fill.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from playwright.async_api import BrowserContext, ElementHandle, Error, Frame, Page, Request

from signoff.config.tools import Excerpt
from signoff.core.errors import clip, suggest
from signoff.runtime.tool_calls import NothingDone
from signoff.tools import http
from signoff.tools.browser.chromium import Chromium, Proxy
from signoff.tools.http import Allowance, WebError, permitted_addresses
from signoff.tools.web import heading

_ACTION_MS = 5_000
_QUIET_SECONDS = 0.15
_MAX_POLLS = 33
"""Times `_QUIET_SECONDS`, for a page whose requests never end."""
_NO_PAGE = "No page is open. Pages are gone when a run is resumed. Call open_page."
_REOPENED = "The run was resumed, so the page was first opened again. It read as before."
_SAME_TEXT = "[Its text has not changed.]"

LONG_TEXT = 1_000
"""A longer text is not given again for each field of a form."""
MAX_CONTROLS = 500
MAX_CHARACTERS = 1_000_000

_ROLES = ("button", "link", "tab", "menuitem", "option", "checkbox", "radio", "switch")
_CONTROLS = ", ".join(
    [
        "a[href], button, input, select, textarea, summary, [onclick], [contenteditable=true]",
        *(f"[role={role}]" for role in _ROLES),
    ]
)
_TEXT = "most => (document.body?.innerText ?? document.documentElement.textContent).slice(0, most)"
_DESCRIBE = """elements => elements.map(e => {
  const pressed = ["submit", "button", "reset", "image"].includes(e.type);
  const ticked = ["checkbox", "radio"].includes(e.type);
  const filled = !pressed && !ticked && e.matches("input, textarea, [contenteditable=true]");
  const kind = e.options ? "choice" : filled ? "field" : ticked ? e.type
    : e.matches("a") ? "link" : "button";
  const label = [...e.labels?.[0]?.childNodes ?? []].filter(n => !n.contains(e));
  const name = [
    e.ariaLabel, label.map(n => n.textContent).join(""), e.options || filled ? "" : e.innerText,
    pressed && e.value, e.placeholder, e.title, e.querySelector("img")?.alt, e.name, e.id, kind,
  ].find(text => text && text.trim());
  const choices = [...e.options ?? []].map(option => option.label).join(", ");
  const state = e.disabled ? "disabled" : e.checked ? "checked"
    : e.options ? `${e.selectedOptions[0]?.label}; of ${choices}`
    : filled && e.type != "password" ? e.value ?? "" : "";
  const row = e.closest("tr, li, article, fieldset, [role=row]")?.innerText ?? "";
  return [kind, name, state, row.slice(0, 400)].map(text => text.toWellFormed());
})"""


@dataclass(frozen=True, slots=True)
class Control:
    element: ElementHandle
    kind: str
    state: str
    row: str
    """The text around it, if another control has the same label."""


@dataclass(frozen=True, slots=True)
class View:
    text: str
    controls: dict[str, Control]


class Tab:
    def __init__(self, chromium: Chromium, allowed: Sequence[Allowance]) -> None:
        self._chromium, self._proxy = chromium, Proxy(partial(permitted_addresses, allowed))
        self._held = AsyncExitStack()
        self._context: BrowserContext | None = None
        self._controls: dict[str, Control] = {}
        self._loading: set[Request] = set()
        self._watched: Page | None = None
        self._popup_is_due = False
        self._text = ""
        self._read_last = self._seen_last = ""
        """The page as this tab gave it, and as the model has it, which may be from the ledger."""
        self._untouched: str | None = None
        """The URL that the model opened, until it clicks or types. It is safe to open again."""

    async def open_page(self, url: str) -> str:
        """Open a web page."""
        address = http.parse_url(url)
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
        """Click a link, button or checkbox, by its name."""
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
        self._seen_last = result or self._seen_last
        if tool != "read_page":
            self._untouched = arguments.get("url") if result else None

    def host(self, arguments: dict[str, Any]) -> str:
        """The host of the page that a call opens or acts on."""
        current = self._page.url if self._page else self._untouched
        return http.host_of(arguments.get("url", current or ""))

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
        """Act on a control, but only if the page is still the one that the model saw.

        A refusal is returned as text. If it were an error, the unsafe call could not be retried.
        """
        if lost := None if self._page else self._untouched:
            with suppress(WebError):
                await self.open_page(lost)
        if not self._page:
            return _declined(_NO_PAGE)
        if not self._seen_last.endswith(self._read_last):  # a notice may come before the page
            return _declined("The page is not as you last saw it. Call read_page.")
        alike = (one for known, one in self._controls.items() if known.lower() == name.lower())
        if not (control := self._controls.get(name) or next(alike, None)):
            hint = suggest(name, self._controls)
            return _declined(f"Nothing on the page has that name. {hint}")
        before = self._text
        await self._after(partial(action, control))
        if self._text == before and len(before) > LONG_TEXT and not lost:
            top, listing = before.partition("\n\n")[0], self._read_last.removeprefix(before)
            self._read_last = f"{top}\n\n{_SAME_TEXT}{listing}"
        self._read_last = _paragraphs(self._read_last, _REOPENED if lost else "")
        return self._read_last

    async def _after(self, action: Callable[[], Awaitable[object]]) -> str:
        """The page as it is once the action has had its effect."""
        self._proxy.faults.clear()
        self._loading.clear()
        self._popup_is_due = False
        try:
            async with asyncio.timeout(http.SECONDS):
                await action()
                self._read_last = await self._read(await self._settled())
                return self._read_last
        except TimeoutError:
            await self.aclose()
            raise WebError(f"The page took more than {http.SECONDS} s, and was closed.") from None
        except Error as error:
            # Chromium's own error page is on its way, and would interrupt the next call.
            with suppress(Error):
                await self._settled()
            raise self._failure(error.message.partition("\n")[0]) from None

    async def _settled(self) -> Page:
        quiet = 0
        for _ in range(_MAX_POLLS):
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
        view = await _view_of(page)
        self._controls, self._text = view.controls, view.text
        faults = self._faults and f"Not loaded: {self._faults}"
        return _paragraphs(view.text, _listing(view.controls), faults)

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


async def _view_of(page: Page) -> View:
    texts = [heading(page.url, await page.title())]
    controls: dict[str, Control] = {}
    for frame in page.frames:
        if frame is page.main_frame:
            texts.append(await _read_frame(frame, controls))
        elif frame.url.startswith(("http", "about:srcdoc")):
            with suppress(Error):  # frames come and go
                texts.append(await _read_frame(frame, controls))
    return View(_paragraphs(*texts), controls)


def _listing(controls: dict[str, Control]) -> str:
    lines = [
        f'- {one.kind} "{name}"'
        + f": {one.state}" * bool(one.state)
        + f" (in: {one.row})" * bool(one.row)
        for name, one in controls.items()
    ]
    if len(lines) == MAX_CONTROLS:
        lines.append(f"Only the first {MAX_CONTROLS} are listed.")
    return "\n".join(["To click or fill:", *lines]) if lines else ""


def _paragraphs(*texts: str) -> str:
    """As paragraphs. The whole is an excerpt if any of them is."""
    whole = "\n\n".join(filter(None, texts))
    return Excerpt(whole) if any(isinstance(text, Excerpt) for text in texts) else whole


async def _read_frame(frame: Frame, controls: dict[str, Control]) -> str:
    """Gives the frame's text, and adds its controls to the others."""
    visible = await frame.query_selector_all(f":is({_CONTROLS}):visible")
    elements = visible[: MAX_CONTROLS - len(controls)]
    described = await frame.evaluate(_DESCRIBE, elements)
    times = Counter(label for _, label, *_ in described)
    for element, (kind, label, state, row) in zip(elements, described, strict=True):
        row = clip(row, 80) if times[label] > 1 and row.strip() != label.strip() else ""
        label = clip(label, 80)
        names = (label if n == 1 else f"{label} ({n})" for n in count(1))
        name = next(name for name in names if name not in controls)
        controls[name] = Control(element, kind, clip(state, 400), row)
    text = str(await frame.evaluate(_TEXT, MAX_CHARACTERS + 1))
    shown = text[:MAX_CHARACTERS].encode(errors="replace").decode().strip()
    # JavaScript cuts by UTF-16 units, of which an emoji has two.
    if len(text.encode("utf-16-le", "surrogatepass")) // 2 > MAX_CHARACTERS:
        return Excerpt(f"{shown}\n[The rest is over the limit, and was cut.]")
    return shown


def _declined(why: str) -> NothingDone:
    return NothingDone(f"Nothing was done. {why}")
