"""OpenAI's client, for many calls at once to one compatible server."""

import json
from contextlib import suppress
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import httpx2
from openai import AsyncOpenAI, NotGiven, Omit
from openai.types.chat import ChatCompletion
from pydantic_ai.models.openai import LenientChatCompletion

from signoff.core.hashing import encode
from signoff.core.unicode import well_formed_json


class Client(AsyncOpenAI):
    """Posts plainly, since the SDK's own way to a request costs as much CPU as the request.

    A pool walks all its connections at each request's start and end, so each call in flight has
    a pool of its own, with one connection that is kept alive. aiohttp would be a little quicker,
    but it reads NO_PROXY in another way, and needs its errors translated to be charged rightly.
    """

    def __init__(self, url: str, key: str, seconds_to_connect: float) -> None:
        self._endpoint = httpx2.URL(f"{url.rstrip('/')}/chat/completions")
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._patience = httpx2.Timeout(None, connect=seconds_to_connect)
        self._tls = httpx2.create_ssl_context()
        self._pools: list[httpx2.AsyncClient] = []
        self._idle = [self._new_pool()]
        super().__init__(base_url=url, api_key=key, http_client=self._idle[0])

    def _new_pool(self) -> httpx2.AsyncClient:
        pool = httpx2.AsyncClient(
            headers=self._headers, timeout=self._patience, verify=self._tls, follow_redirects=True
        )
        self._pools.append(pool)
        return pool

    @cached_property
    def chat(self) -> Any:
        return SimpleNamespace(completions=SimpleNamespace(create=self._create))

    async def _create(self, **fields: Any) -> ChatCompletion | str:
        """pydantic-ai knows the errors of httpx2, and sets a deadline for the whole call."""
        body = {
            name: value
            for name, value in fields.items()
            if not (isinstance(value, NotGiven | Omit) or name.startswith(("extra_", "timeout")))
        }
        pool = self._idle.pop() if self._idle else self._new_pool()
        try:
            response = await pool.post(self._endpoint, content=encode(body))
        finally:
            self._idle.append(pool)
        response.raise_for_status()
        with suppress(ValueError):
            return LenientChatCompletion.model_validate_json(response.content)
        with suppress(ValueError, TypeError):  # as the SDK would give it, to be mended or refused
            return ChatCompletion.construct(**json.loads(well_formed_json(response.text)))
        return response.text

    async def close(self) -> None:
        for pool in self._pools:
            await pool.aclose()
