"""A live page as a model sees it: its text, and by name the things to click and fill."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from playwright.async_api import ElementHandle, Error, Frame, Page

from signoff.core.errors import clip
from signoff.roster.tool import Excerpt
from signoff.tools.web.readable import heading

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
  return [kind, name.toWellFormed(), state.toWellFormed()];
})"""


@dataclass(frozen=True, slots=True)
class Control:
    element: ElementHandle
    kind: str
    state: str


@dataclass(frozen=True, slots=True)
class View:
    text: str
    controls: dict[str, Control]


async def view_of(page: Page) -> View:
    texts = [heading(page.url, await page.title())]
    controls: dict[str, Control] = {}
    for frame in page.frames:
        if frame is page.main_frame:
            texts.append(await _read(frame, controls))
        elif frame.url.startswith(("http", "about:srcdoc")):
            with suppress(Error):  # frames come and go
                texts.append(await _read(frame, controls))
    lines = [
        f'- {one.kind} "{name}"' + (f": {one.state}" if one.state else "")
        for name, one in controls.items()
    ]
    if len(lines) == MAX_CONTROLS:
        lines.append(f"Only the first {MAX_CONTROLS} are listed.")
    texts += ["\n".join(["To click or fill:", *lines])] if lines else []
    return View(joined(*texts), controls)


def joined(*texts: str) -> str:
    """As paragraphs. The whole is an excerpt if any of them is."""
    whole = "\n\n".join(filter(None, texts))
    return Excerpt(whole) if any(isinstance(text, Excerpt) for text in texts) else whole


async def _read(frame: Frame, controls: dict[str, Control]) -> str:
    """Gives the frame's text, and adds its controls to the others."""
    visible = await frame.query_selector_all(f":is({_CONTROLS}):visible")
    elements = visible[: MAX_CONTROLS - len(controls)]
    described = await frame.evaluate(_DESCRIBE, elements)
    for element, (kind, label, state) in zip(elements, described, strict=True):
        label = clip(label, 80)
        names = (label if n == 1 else f"{label} ({n})" for n in count(1))
        name = next(name for name in names if name not in controls)
        controls[name] = Control(element, kind, clip(state, 400))
    text = str(await frame.evaluate(_TEXT, MAX_CHARACTERS + 1))
    shown = text[:MAX_CHARACTERS].encode(errors="replace").decode().strip()
    # JavaScript cuts by UTF-16 units, of which an emoji has two.
    if len(text.encode("utf-16-le", "surrogatepass")) // 2 > MAX_CHARACTERS:
        return Excerpt(f"{shown}\n[The rest is over the limit, and was cut.]")
    return shown
