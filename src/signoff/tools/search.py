"""The `search` kit: the web, through the JSON API of the SearXNG server that the user names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx2
from pydantic import BaseModel, ValidationError

from signoff.config.team import Team
from signoff.config.tools import Search
from signoff.core.errors import UsageError, clip, listed
from signoff.tools import http
from signoff.tools.http import WebError
from signoff.tools.kits import KitContext, ToolFactory, same_tools

MAX_RESULTS = 8

_JSON_IS_OFF = (
    "The search server answered 403, as SearXNG does while its JSON API is off. "
    "Add `json` to `search.formats` in its settings.yml."
)


class _Hit(BaseModel):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Answer(BaseModel):
    results: list[_Hit]
    unresponsive_engines: list[list[str]] = []


def lacking(kit: Search, team: Team) -> str | None:
    if kit.url:
        return None
    hint = "{use: search, url: 'http://localhost:8888'}"
    for name in team.settings:
        if "search" in name:
            hint = f"--set {name}=http://localhost:8888"
    return f"Name a SearXNG server, as in {hint}."


@asynccontextmanager
async def opened(kit: Search, context: KitContext) -> AsyncIterator[ToolFactory]:
    endpoint, tls = _endpoint(kit.url or ""), httpx2.create_ssl_context()

    async def search_web(query: str) -> str:
        """Search the web."""
        if not query.strip():
            raise WebError("The query is empty.")
        url = endpoint.copy_merge_params({"q": query, "format": "json"})
        return _listing(await _ask(url, httpx2.AsyncHTTPTransport(verify=tls)))

    yield same_tools([kit.tool(search_web)])


def _endpoint(server: str) -> httpx2.URL:
    try:
        url = http.parse_url(server)
    except WebError as error:
        raise UsageError(f"The search server's `url` is wrong: {error}") from None
    return url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")


async def _ask(url: httpx2.URL, transport: httpx2.AsyncBaseTransport) -> _Answer:
    try:
        return _Answer.model_validate_json((await http.get(url, transport)).body)
    except http.StatusError as error:
        if error.status == httpx2.codes.FORBIDDEN:
            raise WebError(_JSON_IS_OFF) from None
        raise
    except ValidationError:
        raise WebError(f"{http.display_url(url)} did not answer as SearXNG does.") from None


def _listing(answer: _Answer) -> str:
    hits = [hit for hit in answer.results if hit.url][:MAX_RESULTS]
    if not hits and answer.unresponsive_engines:
        # A search that failed must not be cited to show that there is nothing.
        faults = listed(": ".join(fault) for fault in answer.unresponsive_engines)
        raise WebError(f"Nothing was found, but some search engines failed ({faults}).")
    entries = (
        f"{number}. {clip(hit.title or '')}\n{hit.url}\n{clip(hit.content or '', 400)}".strip()
        for number, hit in enumerate(hits, 1)
    )
    return "\n\n".join(entries) or "The search found nothing."
