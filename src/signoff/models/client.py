"""OpenAI's client, for many calls at once to one compatible server."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
from openai import AsyncOpenAI, NotGiven, Omit
from openai.types.chat import ChatCompletion

from signoff.core.hashing import encode

CONNECT_SECONDS = 5
IDLE_SECONDS = 4
"""Many servers close a connection after 5, and a request that meets the close counts as billed."""


class Client(AsyncOpenAI):
    """Posts with aiohttp, which takes a fraction of the CPU of the SDK's own way.

    The SDK's aiohttp transport will not do: it reports a dropped connection as one that was never
    made, so a call that may have been billed would not be charged.
    """

    def __init__(self, url: str, key: str, timeout: float) -> None:
        self._endpoint, self._seconds = f"{url.rstrip('/')}/chat/completions", timeout
        self._tls = httpx2.create_ssl_context()
        self._session: aiohttp.ClientSession | None = None
        unused = httpx2.AsyncClient(verify=self._tls, trust_env=False)
        super().__init__(base_url=url, api_key=key, http_client=unused)

    def _connect(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls, keepalive_timeout=IDLE_SECONDS),
            headers={"Authorization": f"Bearer {self.api_key}", "Content-Type": "application/json"},
            timeout=aiohttp.ClientTimeout(connect=min(self._seconds, CONNECT_SECONDS)),
            proxy=_proxy_for(self._endpoint),
        )

    @cached_property
    def chat(self) -> Any:
        return SimpleNamespace(completions=SimpleNamespace(create=self._create))

    async def _create(self, **fields: Any) -> ChatCompletion | str:
        """pydantic-ai limits its time, knows the errors of httpx2, and validates the reply."""
        body = {
            name: value
            for name, value in fields.items()
            if not (isinstance(value, NotGiven | Omit) or name.startswith(("extra_", "timeout")))
        }
        self._session = self._session or self._connect()
        with _faults_as_in_httpx():
            async with self._session.post(self._endpoint, data=encode(body)) as answer:
                content = await answer.read()
        headers = [one for one in answer.raw_headers if one[0].lower() != b"content-encoding"]
        response = httpx2.Response(answer.status, headers=headers, content=content)
        if not response.is_success:
            response.request = httpx2.Request("POST", self._endpoint)
            response.raise_for_status()
        try:
            return ChatCompletion.construct(**response.json())
        except (ValueError, TypeError):
            return response.text

    async def close(self) -> None:
        if self._session:
            await self._session.close()


def _proxy_for(url: str) -> str | None:
    """aiohttp would look it up again for each request, in a thread."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = None if proxy_bypass(parts.netloc) else proxies.get(parts.scheme) or proxies.get("all")
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


@contextmanager
def _faults_as_in_httpx() -> Iterator[None]:
    """A ConnectError is not charged. No message names a proxy's URL, which may hold a password."""
    try:
        yield
    except aiohttp.ClientHttpProxyError as error:
        raise httpx2.ConnectError(f"The proxy answered {error.status}.") from None
    except aiohttp.InvalidURL:
        raise httpx2.ConnectError("Its URL, or that of the proxy, is not valid.") from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise httpx2.ConnectError(str(error)) from None
    except aiohttp.ClientError as error:
        raise httpx2.ReadError(str(error) or type(error).__name__) from None
