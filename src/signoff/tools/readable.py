"""A web page as text that can be quoted: no markup inside a sentence, and the links at the end."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urldefrag, urljoin

from bs4 import BeautifulSoup
from markdownify import ATX, MarkdownConverter

from signoff.core.errors import clip

MAX_LINKS = 200

_UNSEEN = "title, script, style, template, svg, iframe, [hidden]"
_INLINE = ["a", "b", "strong", "i", "em", "code", "kbd", "samp", "img", "video"]
_CONVERTER = MarkdownConverter(
    strip=_INLINE,
    heading_style=ATX,
    bullets="-",
    escape_asterisks=False,
    escape_underscores=False,
    table_infer_header=True,
    wrap=True,
    wrap_width=None,
)


def heading(title: str, url: str) -> str:
    return f"Title: {clip(title)}\nURL: {url}" if title.strip() else f"URL: {url}"


def from_html(url: str, body: bytes, charset: str | None) -> str:
    soup = BeautifulSoup(body, "html.parser", from_encoding=charset)
    top = heading(soup.title.get_text() if soup.title else "", url)
    for unseen in soup.select(_UNSEEN):
        unseen.extract()
    try:
        text = _CONVERTER.convert_soup(soup).strip()
    except RecursionError:  # tags that are never closed nest without end
        text = soup.get_text("\n", strip=True)
    links = [f"- {label}: {target}" for target, label in dict(_links(soup, url)).items()]
    if (more := len(links) - MAX_LINKS) > 0:
        links[MAX_LINKS:] = [f"and {more} more"]
    listing = "\n".join(["Links:", *links]) if links else ""
    return "\n\n".join(filter(None, [top, text, listing]))


def _links(soup: BeautifulSoup, url: str) -> Iterator[tuple[str, str]]:
    base = soup.select_one("base[href]")
    for link in soup.select("a[href]"):
        with suppress(ValueError):
            start = urljoin(url, str(base["href"])) if base else url
            target = urldefrag(urljoin(start, str(link["href"]).strip())).url
            label = clip(link.get_text(), 80)
            if label and target != url and target.startswith(("http://", "https://")):
                yield target, label
