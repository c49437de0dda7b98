"""The `web` kit: a page as text."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
import webencodings

from signoff.models.threads import in_thread
from signoff.roster.kits import Web
from signoff.roster.team import Team
from signoff.tools import fetching, readable
from signoff.tools.addresses import WebError, allowances
from signoff.tools.supplies import Site, Supply, shared

_HTML = ("text/html", "application/xhtml+xml")


def lacking(kit: Web, team: Team) -> None:
    """It needs nothing."""


@asynccontextmanager
async def opened(kit: Web, site: Site) -> AsyncIterator[Supply]:
    allowed, tls = allowances(kit.allow), httpx2.create_ssl_context()

    async def fetch_page(url: str) -> str:
        """Read a web page."""
        page = await fetching.get(fetching.checked(url), fetching.Guarded(allowed, tls))
        text: str = await in_thread(lambda: _text(page))
        return text

    yield shared([kit.tool(fetch_page)])


def _text(page: fetching.Fetched) -> str:
    kind = page.media_type
    if kind in _HTML:
        return readable.from_html(page.url, page.body, page.charset)
    if not (kind.startswith("text/") or kind.endswith(("json", "/xml", "+xml", "yaml"))):
        raise WebError(f"{page.url} is {kind}. Only HTML, text, JSON and XML can be read.")
    text, _ = webencodings.decode(page.body, webencodings.lookup(page.charset or "") or "utf-8")
    return f"{readable.heading('', page.url)}\n\n{text}"
