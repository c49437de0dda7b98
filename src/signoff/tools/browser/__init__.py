"""The `browser` kit: one Chromium for a run, and a fresh tab for each attempt."""

import shutil
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from importlib.util import find_spec

from signoff.config.team import Team
from signoff.config.tools import Browser, KitTool
from signoff.core.errors import lacks_extra
from signoff.tools.http import parse_allowlist
from signoff.tools.kits import KitContext, ToolFactory, shared_resource

PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "chrome")


def lacking(kit: Browser, team: Team) -> str | None:
    if not find_spec("playwright"):
        return f"The browser {lacks_extra('browser')}"
    if not _program():
        return "Install Chromium (on Debian: apt install chromium), so that it is on PATH."
    return None


@asynccontextmanager
async def opened(kit: Browser, context: KitContext) -> AsyncIterator[ToolFactory]:
    from signoff.tools.browser.chromium import Chromium
    from signoff.tools.browser.tab import Tab

    allowed = parse_allowlist(kit.allow)

    @asynccontextmanager
    async def tools_for_attempt() -> AsyncIterator[list[KitTool]]:
        async with aclosing(Tab(chromium, allowed)) as tab:
            tools = (kit.tool(getattr(tab, name), sends_to=tab.host) for name in kit.tool_traits)
            yield [tool.model_copy(update={"witness": tab.witness}) for tool in tools]

    async with shared_resource(
        context, Chromium, lambda: aclosing(Chromium(_program()))
    ) as chromium:
        yield tools_for_attempt


def _program() -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)
