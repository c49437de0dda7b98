"""The `web` kit: fetches a page as quotable text. Its links are listed at the end, not inline."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urldefrag, urljoin

import httpx2
import webencodings
from bs4 import BeautifulSoup

from signoff.config.team import Team
from signoff.config.tools import Excerpt, Web
from signoff.core.contract import describe_unread
from signoff.core.errors import clip
from signoff.inputs import markup
from signoff.inputs.converter import run_converter
from signoff.inputs.documents import read_document
from signoff.inputs.text import FileError
from signoff.models.threads import in_thread
from signoff.tools import http
from signoff.tools.http import WebError, parse_allowlist
from signoff.tools.kits import KitContext, ToolFactory, same_tools

MAX_LINKS = 200

_UNSEEN = "title, script, style, template, svg, iframe, [hidden]"
_OFFICE = "application/vnd.openxmlformats-officedocument"
_DOCUMENTS = {
    "application/pdf": "pdf",
    f"{_OFFICE}.wordprocessingml.document": "docx",
    f"{_OFFICE}.presentationml.presentation": "pptx",
    f"{_OFFICE}.spreadsheetml.sheet": "xlsx",
}


def lacking(kit: Web, team: Team) -> None:
    """It needs nothing."""


@asynccontextmanager
async def opened(kit: Web, context: KitContext) -> AsyncIterator[ToolFactory]:
    allowed, tls = parse_allowlist(kit.allow), httpx2.create_ssl_context()

    async def fetch_page(url: str) -> str:
        """Read a web page."""
        page = await http.get(http.parse_url(url), http.GuardedTransport(allowed, tls))
        text: str = await in_thread(
            lambda: _page_text(page.url, page.media_type, page.body, page.charset)
        )
        return text

    yield same_tools([kit.tool(fetch_page, sends_to=lambda given: http.host_of(given["url"]))])


def heading(url: str, title: str = "") -> str:
    return f"Title: {clip(title)}\nURL: {url}" if title.strip() else f"URL: {url}"


def _page_text(url: str, kind: str, body: bytes, charset: str | None) -> str:
    """Blocks while a converter works."""
    try:
        if kind in ("text/html", "application/xhtml+xml"):
            return run_converter(_html, Path("page.html"), url, body, charset)
        if kind in _DOCUMENTS:
            return _document(url, body, _DOCUMENTS[kind])
    except FileError as error:
        raise WebError(f"{url}: {error.reason}") from None
    if not (kind.startswith("text/") or kind.endswith(("json", "/xml", "+xml", "yaml"))):
        raise WebError(f"{url} is {kind}. Only pages, text and documents can be read.")
    text, _ = webencodings.decode(body, webencodings.lookup(charset or "") or "utf-8")
    return f"{heading(url)}\n\n{text}"


def _document(url: str, body: bytes, ending: str) -> str:
    with TemporaryDirectory() as folder:
        path = Path(folder, f"page.{ending}")
        path.write_bytes(body)
        item = read_document(path, None)
    if item.unread:
        unread = describe_unread(item.unread)
        return Excerpt(f"{heading(url)}\n\n[Not read: {unread}]\n\n{item.text}")
    return f"{heading(url)}\n\n{item.text}"


def _html(path: Path, url: str, body: bytes, charset: str | None) -> str:
    soup = BeautifulSoup(body, "html.parser", from_encoding=charset)
    top = heading(url, soup.title.get_text() if soup.title else "")
    for unseen in soup.select(_UNSEEN):
        unseen.extract()
    try:
        text = markup.convert(path, soup.encode(), "utf-8").text
    except RecursionError:  # tags that are never closed nest without end
        text = soup.get_text("\n", strip=True)
    links = [f"- {label}: {target}" for target, label in dict(_links(soup, url)).items()]
    if (more := len(links) - MAX_LINKS) > 0:
        links[MAX_LINKS:] = [f"and {more} more"]
    listing = ["\n".join(["Links:", *links])] if links else []
    return "\n\n".join([top, text or "[No text. The page may need a browser.]", *listing])


def _links(soup: BeautifulSoup, url: str) -> Iterator[tuple[str, str]]:
    base = soup.select_one("base[href]")
    for link in soup.select("a[href]"):
        with suppress(ValueError):
            start = urljoin(url, str(base["href"])) if base else url
            target = urldefrag(urljoin(start, str(link["href"]).strip())).url
            label = clip(link.get_text(), 80)
            if label and target != url and target.startswith(("http://", "https://")):
                yield target, label
