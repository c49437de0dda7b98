"""An HTTP client that keeps to the origins that the user named, and reads only so much."""

from collections.abc import AsyncIterator, Sequence
from functools import cache

import httpx2
from opentelemetry import propagate

from signoff.core.unicode import well_formed_json
from signoff.programs.a2a.base import Busy, Declined, Outage, TooLarge, Unsent

LARGEST_REPLY = 64 * 2**20
TIMEOUT = httpx2.Timeout(30)

_certificates = cache(httpx2.create_ssl_context)


def confined(url: str, token: str | None, other_origins: Sequence[str]) -> httpx2.AsyncClient:
    """The hooks see every request, whether a card or a redirect led to it."""
    home = httpx2.URL(url).origin
    allowed = {home, *(httpx2.URL(other).origin for other in other_origins)}

    async def before(request: httpx2.Request) -> None:
        to = request.url
        if to.origin not in allowed:
            raise Unsent(
                f"It points to {to.scheme}://{to.netloc.decode()}, which the team does not name. "
                "Give that as its `url`, or among its `other_origins`"
            )
        request.headers.pop("Authorization", None)
        if token and to.origin == home:
            request.headers["Authorization"] = f"Bearer {token}"
        propagate.inject(request.headers)

    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity"},
        timeout=TIMEOUT,
        verify=_certificates(),
        trust_env=False,  # a proxy would see the token
        follow_redirects=True,
        max_redirects=5,
        event_hooks={"request": [before], "response": [_after]},
    )


async def _after(response: httpx2.Response) -> None:
    status = response.status_code
    if status in (401, 403):
        raise Unsent(f"It answered HTTP {status}. Check the token that its `token_env` names")
    if status == 429:
        raise Busy("It answered HTTP 429, too many requests")
    if status == 413:
        raise Declined("It answered HTTP 413, too large a request")
    if status in (502, 503, 504):
        raise Outage(f"It answered HTTP {status}")
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise Outage("It compressed its reply unasked, so the size has no bound")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """In one piece, and repaired, since protobuf refuses a whole reply for half an emoji."""
        body = bytearray()
        async for chunk in self._stream:
            body += chunk
            if len(body) > LARGEST_REPLY:
                raise TooLarge(f"Its reply is larger than {LARGEST_REPLY // 2**20} MiB")
        yield well_formed_json(body.decode(errors="replace")).encode()

    async def aclose(self) -> None:
        await self._stream.aclose()
