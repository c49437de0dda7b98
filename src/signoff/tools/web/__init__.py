"""The `web` kit: a page as text."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2

from signoff.models.threads import in_thread
from signoff.roster.kits import Web
from signoff.roster.team import Team
from signoff.tools.supplies import Site, Supply, shared
from signoff.tools.web import fetching
from signoff.tools.web.addresses import allowances
from signoff.tools.web.readable import text_of


def lacking(kit: Web, team: Team) -> None:
    """It needs nothing."""


@asynccontextmanager
async def opened(kit: Web, site: Site) -> AsyncIterator[Supply]:
    allowed, tls = allowances(kit.allow), httpx2.create_ssl_context()

    async def fetch_page(url: str) -> str:
        """Read a web page."""
        page = await fetching.get(fetching.checked(url), fetching.Guarded(allowed, tls))
        text: str = await in_thread(
            lambda: text_of(page.url, page.media_type, page.body, page.charset)
        )
        return text

    yield shared([kit.tool(fetch_page, sends_to=lambda given: fetching.host_of(given["url"]))])
