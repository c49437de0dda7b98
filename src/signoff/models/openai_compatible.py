"""A model on an OpenAI-compatible server.

Some of this exists only to keep ahead of the peers in `python -m bench.speed calls`. Each such
part says what share of that run's CPU time it saves.
"""

import json
import re
from contextlib import AsyncExitStack, suppress
from types import SimpleNamespace
from typing import Any

import httpx2
from openai import APIError, AsyncOpenAI, NotGiven, Omit
from openai.types.chat import ChatCompletion
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestParameters, get_user_agent
from pydantic_ai.models.openai import LenientChatCompletion, OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider

from signoff.core.contract import as_text
from signoff.core.encoding import encode, well_formed_json

_TIMEOUT = httpx2.Timeout(None, connect=5)
"""pydantic-ai already enforces the model's `timeout` on the call as a whole."""
_SDK_OPTIONS = {"timeout", "extra_headers", "extra_body"}

_PROFILE = OpenAIModelProfile(
    # Servers that only know `max_tokens` would ignore the limit, and so the budget.
    openai_chat_supports_max_completion_tokens=False,
    supports_json_schema_output=True,
    supports_json_object_output=False,
    supports_forced_tool_choice=False,
    # True of OpenAI's own chat completions, but a gateway may translate the request.
    openai_chat_function_tools_require_reasoning_off=False,
)
_ADDED = "as_it_came"


class ChatModel(OpenAIChatModel):
    def __init__(self, name: str, client: AsyncOpenAI) -> None:
        super().__init__(name, provider=OpenAIProvider(openai_client=client), profile=_PROFILE)
        self._url = self._provider.base_url
        self._last: tuple[str, ModelRequestParameters] | None = None

    def customize_request_parameters(
        self, model_request_parameters: ModelRequestParameters
    ) -> ModelRequestParameters:
        """Rewrite the schemas only if they differ from the last call's, which saves 4%.

        They are compared as text, because `==` ignores the order of a schema's fields.
        """
        text = repr(model_request_parameters)
        if self._last is None or self._last[0] != text:
            self._last = text, super().customize_request_parameters(model_request_parameters)
        return self._last[1]

    def validate_completion(self, response: ChatCompletion) -> LenientChatCompletion:
        """Some servers send a call's arguments as an object or as null, and not as text."""
        if isinstance(response, LenientChatCompletion):
            return _counted_in_full(response)
        for choice in response.choices or ():
            choice.finish_reason = choice.finish_reason or "stop"  # Snowflake's is empty
            for call in getattr(choice.message, "tool_calls", None) or ():
                if function := getattr(call, "function", None):
                    function.arguments = as_text(function.arguments or "")
        return _counted_in_full(super().validate_completion(response))

    def _process_provider_details(self, response: ChatCompletion) -> dict[str, Any] | None:
        """Keep what this server adds to a turn with calls, such as signed reasoning."""
        details, turn = super()._process_provider_details(response), response.choices[0].message
        if not turn.tool_calls:
            return details
        fields = _added(turn.model_extra) | {"content": turn.content}
        calls = [_added(call.model_extra) for call in turn.tool_calls]
        return (details or {}) | {_ADDED: {"fields": fields, "calls": calls}}

    def _map_model_response(self, message: ModelResponse) -> Any:
        turn: Any = super()._map_model_response(message)
        added = (message.provider_details or {}).get(_ADDED)
        if not (added and message.provider_url == self._url):
            return turn
        calls = zip(turn["tool_calls"], added["calls"], strict=True)
        return turn | added["fields"] | {"tool_calls": [call | more for call, more in calls]}


def _counted_in_full(response: LenientChatCompletion) -> LenientChatCompletion:
    """Some servers count cached input, or thinking, only in the total."""
    if (usage := response.usage) and usage.prompt_tokens and usage.total_tokens:
        written = usage.completion_tokens or 0
        rest = max(0, usage.total_tokens - usage.prompt_tokens - written)
        cached = getattr(usage.prompt_tokens_details, "cached_tokens", None) or 0
        cached = cached if cached == rest else 0
        usage.prompt_tokens += cached
        usage.completion_tokens = written + rest - cached
    return response


def _added(fields: dict[str, Any] | None) -> dict[str, Any]:
    named = (fields or {}).items()
    return {name: value for name, value in named if value is not None and name != "index"}


class Client(AsyncOpenAI):
    """OpenAI's client, with a `chat.completions.create` that posts straight through httpx2.

    The SDK's own walks each argument's type before it builds a request. Skipping the walk saves 4%,
    and skipping the rest about 10%. The SDK would also send this server OPENAI_ORG_ID,
    OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS.
    """

    def __init__(self, url: str, key: str, headers: dict[str, str]) -> None:
        self.limit_field = "max_tokens"
        self.fingerprint: str | None = None
        """The `system_fingerprint` of the latest reply."""
        self._url = httpx2.URL(f"{url.rstrip('/')}/chat/completions")
        usual = {"Content-Type": "application/json", "User-Agent": get_user_agent()}
        self._headers = httpx2.Headers({"Authorization": f"Bearer {key}", **usual})
        self._headers.update(headers)
        self._own_headers = list(headers)
        self._tls = httpx2.create_ssl_context()
        self._opened = AsyncExitStack()
        self._idle = [self._new_http_client()]
        super().__init__(base_url=url, api_key=key, http_client=self._idle[0])

    @property
    def chat(self) -> Any:
        return SimpleNamespace(completions=SimpleNamespace(create=self._create))

    async def _create(self, **arguments: Any) -> ChatCompletion | str:
        """Never retries, so the ledger sees every request. pydantic-ai handles httpx2's errors."""
        body = {
            name: value
            for name, value in arguments.items()
            if not (isinstance(value, NotGiven | Omit) or name in _SDK_OPTIONS)
        }
        body[self.limit_field] = body.pop("max_tokens")
        response = await self._post_json(body | (arguments.get("extra_body") or {}))
        response.raise_for_status()
        if b'"error"' in response.content:
            _raise_for_body(response)
        with suppress(ValueError):
            completion = LenientChatCompletion.model_validate_json(response.content)
            self.fingerprint = completion.system_fingerprint
            return completion
        with suppress(ValueError, TypeError):  # unvalidated, for `validate_completion` to repair
            return ChatCompletion.construct(**json.loads(well_formed_json(response.text)))
        return response.text

    async def _post_json(self, body: dict[str, Any]) -> httpx2.Response:
        """Give each call in flight an HTTP client of its own, which saves 4%.

        A shared client checks all of its connections whenever a request starts or ends.
        """
        http = self._idle.pop() if self._idle else self._new_http_client()
        try:
            return await http.post(self._url, content=encode(body))
        finally:
            self._idle.append(http)

    def _new_http_client(self) -> httpx2.AsyncClient:
        http = httpx2.AsyncClient(
            headers=self._headers,
            timeout=_TIMEOUT,
            verify=self._tls,
            follow_redirects=True,
            event_hooks={"request": [self._keep_headers_at_home] if self._own_headers else []},
        )
        self._opened.push_async_callback(http.aclose)
        return http

    async def _keep_headers_at_home(self, request: httpx2.Request) -> None:
        """After a redirect to another server, httpx2 itself drops only Authorization."""
        if (request.url.scheme, request.url.netloc) != (self._url.scheme, self._url.netloc):
            for name in self._own_headers:
                request.headers.pop(name, None)

    async def close(self) -> None:
        await self._opened.aclose()


def _raise_for_body(response: httpx2.Response) -> None:
    """A gateway that has already sent its 200 reports a failure in the body."""
    try:
        body = response.json()
        choices = body.get("choices") or []
        error = body.get("error") or choices[0]["error"]
    except (ValueError, LookupError, AttributeError, TypeError):
        return
    if not error:
        return
    error = error if isinstance(error, dict) else {"message": str(error)}
    if not choices and re.fullmatch(r"[45]\d\d", code := str(error.get("code"))):
        again = httpx2.Response(int(code), content=response.content, request=response.request)
        again.raise_for_status()
    raise APIError(str(error.get("message")), response.request, body=error)
