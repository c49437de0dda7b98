"""Which addresses a model may reach: the public internet, and what the user allows besides."""

import asyncio
import re
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from signoff.core.errors import SignoffError, UsageError

Address = IPv4Address | IPv6Address

_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Python's `is_global` lets these through, in some or all of its versions.
_SPECIAL = [ip_network(one) for one in ("192.0.0.0/24", "224.0.0.0/4", "2002::/16", "3fff::/20")]
_HOST_AND_PORT = re.compile(r"(?:\[(?P<v6>.+)\]|(?P<name>[\w.-]+))(?::(?P<port>\d{1,5}))?", re.A)


class WebError(SignoffError):
    """Why a page was not had, in words for the model that asked."""


@dataclass(frozen=True, slots=True)
class Allowance:
    host: str | IPv4Network | IPv6Network
    port: int | None = None

    def covers(self, name: str, address: Address, port: int) -> bool:
        same = _plain(name) == self.host if isinstance(self.host, str) else address in self.host
        return same and self.port in (None, port)


def allowances(entries: Iterable[str]) -> list[Allowance]:
    return [_allowance(entry) for entry in entries]


def permits(allowed: Sequence[Allowance], name: str, address: Address, port: int) -> bool:
    """May a host of this name be reached at this address?"""
    return _is_public(address) or any(one.covers(name, address, port) for one in allowed)


async def reachable(allowed: Sequence[Allowance], name: str, port: int) -> list[str]:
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
