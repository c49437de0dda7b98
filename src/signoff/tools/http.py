"""HTTP for a model's tools: one GET, with limits on size, time and redirects.

A model may reach only public addresses, and those that the user lists in `allow`.
"""

import asyncio
import re
import socket
from collections.abc import Iterable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from email.message import Message
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from ssl import SSLContext

import httpx2

from signoff.core.errors import SignoffError, UsageError, clip, describe

Address = IPv4Address | IPv6Address

_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Python's `is_global` lets these through, in some or all of its versions.
_SPECIAL = [ip_network(one) for one in ("192.0.0.0/24", "224.0.0.0/4", "2002::/16", "3fff::/20")]
_HOST_AND_PORT = re.compile(r"(?:\[(?P<v6>.+)\]|(?P<name>[\w.-]+))(?::(?P<port>\d{1,5}))?", re.A)

MAX_BYTES = 5 * 2**20
MAX_REDIRECTS = 10
SECONDS = 30
_CONNECT_SECONDS = 10


class WebError(SignoffError):
    """A page could not be fetched. The message is for the model that asked."""


@dataclass(frozen=True, slots=True)
class Allowance:
    """One entry of `allow`."""

    host: str | IPv4Network | IPv6Network
    port: int | None = None

    def covers(self, name: str, address: Address, port: int) -> bool:
        same = _plain(name) == self.host if isinstance(self.host, str) else address in self.host
        return same and self.port in (None, port)


def parse_allowlist(entries: Iterable[str]) -> list[Allowance]:
    return [_allowance(entry) for entry in entries]


def permits(allowed: Sequence[Allowance], name: str, address: Address, port: int) -> bool:
    """May a host of this name be reached at this address?"""
    return _is_public(address) or any(one.covers(name, address, port) for one in allowed)


async def permitted_addresses(allowed: Sequence[Allowance], name: str, port: int) -> list[str]:
    """The host's permitted addresses. Connect to these: a second lookup could give others."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise WebError(f"The host {name} was not found.") from None
    addresses = dict.fromkeys(ip_address(one[4][0]) for one in found)
    if permitted := [str(one) for one in addresses if permits(allowed, name, one, port)]:
        return permitted
    place = f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
    raise WebError(f"{place} is not a public address. Only the user can add it to `allow`.")


def _is_public(address: Address) -> bool:
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _UNICAST:
        return False
    return address.is_global and not any(address in network for network in _SPECIAL)


def _allowance(entry: str) -> Allowance:
    with suppress(ValueError):
        return Allowance(ip_network(entry, strict=False))
    if (match := _HOST_AND_PORT.fullmatch(entry)) and int(match["port"] or 0) < 2**16:
        port = int(match["port"]) if match["port"] else None
        with suppress(ValueError):
            return Allowance(ip_network(match["v6"] or match["name"]), port)
        if match["name"]:
            return Allowance(_plain(match["name"]), port)
    raise UsageError(
        f"`allow` cannot take {entry!r}. "
        "Give a name, an address or a network, as in wiki.internal, 127.0.0.1:8000 or 10.0.0.0/8."
    )


def _plain(name: str) -> str:
    return name.lower().removesuffix(".")


class StatusError(WebError):
    def __init__(self, response: httpx2.Response) -> None:
        self.status = response.status_code
        words = f"{self.status} {httpx2.codes.get_reason_phrase(self.status)}".strip()
        super().__init__(f"{display_url(response.url)} answered {words}.")


@dataclass(frozen=True, slots=True)
class Fetched:
    url: str
    media_type: str
    charset: str | None
    body: bytes


class GuardedTransport(httpx2.AsyncHTTPTransport):
    """Checks a host's addresses and connects to exactly those, which defeats DNS rebinding."""

    def __init__(self, allowed: Sequence[Allowance], tls: SSLContext) -> None:
        # A kept connection would be shared by all the names at one address.
        super().__init__(verify=tls, limits=httpx2.Limits(max_keepalive_connections=0))
        self._allowed = allowed

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = parse_url(str(request.url))
        name, port = url.raw_host.decode(), url.port or {"http": 80, "https": 443}[url.scheme]
        *others, last = (
            httpx2.Request(
                request.method,
                url.copy_with(host=address),
                headers=request.headers,
                extensions={**request.extensions, "sni_hostname": name},
            )
            for address in await permitted_addresses(self._allowed, name, port)
        )
        for pinned in others:
            try:
                return await super().handle_async_request(pinned)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                continue
        return await super().handle_async_request(last)


def parse_url(address: str) -> httpx2.URL:
    try:
        url = httpx2.URL(address.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) in range(2**16):
            return url
    except (httpx2.InvalidURL, UnicodeError):
        pass
    raise WebError(f"{clip(address)!r} is not a URL that starts with http:// or https://.")


def host_of(address: str) -> str:
    """The host and port, worded for an approval question. A non-ASCII name is in Punycode."""
    try:
        return f"the host {parse_url(address).netloc.decode()}"
    except WebError:
        return "URLs that lead nowhere"


def display_url(url: httpx2.URL) -> str:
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
        raise WebError(f"{display_url(url)} took more than {SECONDS} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise WebError(f"{display_url(url)} cannot be fetched. {describe(error)}") from None


async def _follow(client: httpx2.AsyncClient, url: httpx2.URL) -> Fetched:
    """Left to follow redirects itself, the client would read their bodies without a limit."""
    request = client.build_request("GET", url)
    for _ in range(MAX_REDIRECTS + 1):
        async with aclosing(await client.send(request, stream=True)) as response:
            if response.next_request is None:
                return await _read(response)
            request = response.next_request
    raise WebError(f"{display_url(url)} redirects more than {MAX_REDIRECTS} times.")


async def _read(response: httpx2.Response) -> Fetched:
    if not response.is_success:
        raise StatusError(response)
    url, body = display_url(response.url), bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise WebError(f"{url} is over the limit of {MAX_BYTES // 2**20} MiB.")
    header = Message()
    header["Content-Type"] = response.headers.get("Content-Type", "text/html")
    return Fetched(url, header.get_content_type(), header.get_content_charset(), bytes(body))
