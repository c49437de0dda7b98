"""One GET, within limits on size, time and redirects."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from email.message import Message
from ssl import SSLContext

import httpx2

from signoff.core.errors import clip, describe
from signoff.tools.web.addresses import Allowance, WebError, reachable

MAX_BYTES = 5 * 2**20
MAX_REDIRECTS = 10
SECONDS = 30
_CONNECT_SECONDS = 10


class StatusError(WebError):
    def __init__(self, response: httpx2.Response) -> None:
        self.status = response.status_code
        words = f"{self.status} {httpx2.codes.get_reason_phrase(self.status)}".strip()
        super().__init__(f"{shown(response.url)} answered {words}.")


@dataclass(frozen=True, slots=True)
class Fetched:
    url: str
    media_type: str
    charset: str | None
    body: bytes


class Guarded(httpx2.AsyncHTTPTransport):
    """Connects only to an address that the rule has just permitted."""

    def __init__(self, allowed: Sequence[Allowance], tls: SSLContext) -> None:
        # A kept connection would be shared by all the names at one address.
        super().__init__(verify=tls, limits=httpx2.Limits(max_keepalive_connections=0))
        self._allowed = allowed

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = checked(str(request.url))
        name, port = url.raw_host.decode(), url.port or {"http": 80, "https": 443}[url.scheme]
        *others, last = (
            httpx2.Request(
                request.method,
                url.copy_with(host=address),
                headers=request.headers,
                extensions={**request.extensions, "sni_hostname": name},
            )
            for address in await reachable(self._allowed, name, port)
        )
        for pinned in others:
            try:
                return await super().handle_async_request(pinned)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        return await super().handle_async_request(last)


def checked(address: str) -> httpx2.URL:
    try:
        url = httpx2.URL(address.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) in range(2**16):
            return url
    except (httpx2.InvalidURL, UnicodeError):
        pass
    raise WebError(f"{clip(address)!r} is not a URL that starts with http:// or https://.")


def host_of(address: str) -> str:
    """In the words of an approval, with any port. A name that is not ASCII is in Punycode."""
    try:
        return f"the host {checked(address).netloc.decode()}"
    except WebError:
        return "URLs that lead nowhere"


def shown(url: httpx2.URL) -> str:
    return str(url.copy_with(userinfo=b"", fragment=None))


async def get(url: httpx2.URL, transport: httpx2.AsyncBaseTransport) -> Fetched:
    """No proxy or password is taken from the environment, and cookies last for this call."""
    client = httpx2.AsyncClient(
        transport=transport,
        trust_env=False,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        headers={"User-Agent": "signoff"},
    )
    try:
        async with client, asyncio.timeout(SECONDS):
            return await _follow(client, url)
    except TimeoutError:
        raise WebError(f"{shown(url)} took more than {SECONDS} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise WebError(f"{shown(url)} cannot be fetched. {describe(error)}") from None


async def _follow(client: httpx2.AsyncClient, url: httpx2.URL) -> Fetched:
    """Left to follow redirects itself, the client would read their bodies without a limit."""
    request = client.build_request("GET", url)
    for _ in range(MAX_REDIRECTS + 1):
        async with aclosing(await client.send(request, stream=True)) as response:
            if response.next_request is None:
                return await _read(response)
            request = response.next_request
    raise WebError(f"{shown(url)} redirects more than {MAX_REDIRECTS} times.")


async def _read(response: httpx2.Response) -> Fetched:
    if not response.is_success:
        raise StatusError(response)
    url, body = shown(response.url), bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise WebError(f"{url} is over the limit of {MAX_BYTES // 2**20} MiB.")
    header = Message()
    header["Content-Type"] = response.headers.get("Content-Type", "text/html")
    return Fetched(url, header.get_content_type(), header.get_content_charset(), bytes(body))
