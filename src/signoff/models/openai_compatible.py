"""A model on an OpenAI-compatible server.

Two things here exist only for speed: `Client.post` and `Stagger`. Without either one, the
benchmark's 1,000 calls would only tie with its peers (`python -m bench.speed calls`).
"""

import asyncio
import json
import time
from contextlib import suppress
from typing import Any

from openai import AsyncOpenAI
from openai.types.chat import ChatCompletion
from pydantic_ai.models import create_async_httpx2_client
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider

from signoff.core.contract import as_text
from signoff.core.encoding import encode, well_formed_json

GAP = 0.003
"""Seconds between calls: about the CPU time that one call and its task take."""
LONGEST_DELAY = 0.25
"""Calls that would wait longer go between the earlier ones, so the gap is no rate limit."""

_PROFILE = OpenAIModelProfile(
    # Servers that only know `max_tokens` would ignore the limit, and so the budget.
    openai_chat_supports_max_completion_tokens=False,
    supports_json_schema_output=True,
    supports_json_object_output=False,
    supports_forced_tool_choice=False,
)


class ChatModel(OpenAIChatModel):
    def __init__(self, name: str, client: AsyncOpenAI) -> None:
        super().__init__(name, provider=OpenAIProvider(openai_client=client), profile=_PROFILE)

    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        """Some servers send a call's arguments as an object or as null, and not as text."""
        if isinstance(response, LenientChatCompletion):
            return response
        for choice in response.choices or ():
            for call in getattr(choice.message, "tool_calls", None) or ():
                if function := getattr(call, "function", None):
                    function.arguments = as_text(function.arguments or "")
        return super().validate_completion(response)


class Client(AsyncOpenAI):
    """OpenAI's client, which sends its requests straight through httpx2.

    The SDK's own `post` adds about a tenth to the CPU time of a run. It would also send this
    server OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS.
    """

    def __init__(self, url: str, key: str) -> None:
        self._url, self._stagger = url.rstrip("/"), Stagger()
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._http = create_async_httpx2_client()
        super().__init__(base_url=url, api_key=key, http_client=self._http)

    async def post(self, path: str, **request: Any) -> Any:
        """Never retries, so the ledger sees every request. pydantic-ai handles httpx2's errors."""
        await self._stagger.wait()
        response = await self._http.post(
            self._url + path,
            content=encode(request["body"]),
            headers=self._headers,
            timeout=request["options"]["timeout"],
            follow_redirects=True,
        )
        response.raise_for_status()
        with suppress(ValueError):
            return LenientChatCompletion.model_validate_json(response.content)
        with suppress(ValueError, TypeError):  # unvalidated, for `validate_completion` to repair
            return ChatCompletion.construct(**json.loads(well_formed_json(response.text)))
        return response.text


class Stagger:
    """Spreads out the calls of a fan-out, so that one reply is handled while others are awaited.

    Calls that leave together come back together, and the ledger's group commit then releases the
    next ones together. The process would alternate between idling and working with no call out.
    """

    def __init__(self) -> None:
        self._next = 0.0

    def delay(self, now: float) -> float:
        """How long a call that is ready now must wait."""
        delay = max(0.0, self._next - now) % LONGEST_DELAY
        self._next = now + delay + GAP
        return delay

    async def wait(self) -> None:
        if delay := self.delay(time.monotonic()):
            await asyncio.sleep(delay)
