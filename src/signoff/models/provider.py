"""A connection to a remote model: a provider of pydantic-ai, or an OpenAI-compatible server."""

import asyncio
import logging
import os
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

import genai_prices
import pydantic_ai
from pydantic_ai import exceptions as faults
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model as WireModel
from pydantic_ai.models import ModelRequestParameters, infer_model

from signoff.core.chat import Reply, Request, Usage
from signoff.core.errors import UsageError
from signoff.models import provider_errors
from signoff.models.base import OVERFLOW, ModelError, Resend, Traits, byte_bound
from signoff.models.json_replies import flatten, with_tool_calls
from signoff.models.limits import LONGEST_REPLY
from signoff.models.messages import from_wire, to_wire
from signoff.models.model import Model
from signoff.models.output_modes import OutputModes, unwrapped

if TYPE_CHECKING:
    from signoff.models.openai_compatible import Client

# The banner starts an online version check.
pydantic_ai.BANNER_ENABLED = False
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

ROOM_TO_THINK = 25_000
"""Tokens. OpenAI's guide to reasoning models advises this much to start with."""
SLOWEST_OUTPUT = 128_000 / 3600
"""Tokens a second, as Anthropic's SDK assumes."""
LONGEST_UNSTREAMED = 21_333
"""Anthropic demands a stream for a reply that may take over ten minutes."""

_SELF_HOSTED = ("ollama", "vllm")
_OPENAI_HOSTS = ("api.openai.com", ".openai.azure.com")

log = logging.getLogger("signoff")


class Provider:
    def __init__(self, model: Model) -> None:
        by_schema = model.mode == "native" and model.profile.calls_by_schema
        self._model = model.model_copy(update={"mode": "schema"}) if by_schema else model
        self._resources = AsyncExitStack()
        self._client: Client | None = None

    async def open(self) -> Traits:
        model = self._model
        headers = {
            name: _sendable(model.header(name), f"The header {name}") for name in model.headers
        }
        try:
            built = await asyncio.to_thread(self._build, headers)  # which imports the SDK
            self._settings = _settings(model, built, headers)
            self._wire = await self._resources.enter_async_context(built)
        except Exception as error:
            if reason := provider_errors.setup_problem(model, error):
                raise UsageError(reason) from None
            raise
        is_hosted = not (model.base_url or built.system in _SELF_HOSTED)
        self._modes = OutputModes(model, built, self._settings, is_hosted=is_hosted)
        profile: Any = built.profile
        by_default = model.thinking is None and profile.get("thinking_enabled_by_default")
        asked = model.thinking not in (None, "off")
        thinks = asked or by_default or profile.get("thinking_always_enabled")
        room = LONGEST_UNSTREAMED if built.system == "anthropic" else ROOM_TO_THINK
        return Traits(
            room_to_think=room if thinks else None,
            longest_reply=profile.get("anthropic_max_output_tokens"),
            has_known_window=is_hosted and bool(profile.get("context_window")),
            is_self_hosted=not is_hosted and not self.price(Usage(input=1, output=1)),
            is_ollama=self._is_ollama,
        )

    def _is_ollama(self) -> bool:
        """A proxy may drop its fingerprint, but passes on the tag in a name such as qwen3:8b."""
        if self._client is None:
            return self._wire.system == "ollama"
        return self._client.fingerprint == "fp_ollama" or ":" in self._model.name

    def _build(self, headers: dict[str, str]) -> WireModel:
        model = self._model
        if model.base_url is None and model.name.startswith("bedrock:"):
            from signoff.models.bedrock import BedrockModel  # which imports boto3

            return BedrockModel(model.name, _timeout(model, model.max_tokens or LONGEST_REPLY))
        if model.base_url is None:
            named = infer_model(model.name)
            sdk = getattr(named, "client", None)
            if sdk and isinstance(key := getattr(sdk, "api_key", None), str):
                sdk.api_key = _sendable(key, f"The key of {model.name}")
            return named
        from signoff.models import openai_compatible  # which imports the OpenAI SDK

        # Always given, or the SDK would look for the user's OPENAI_API_KEY.
        key = _sendable(os.environ.get(model.api_key_env, ""), model.api_key_env) or "none"
        self._client = openai_compatible.Client(model.base_url, key, headers)
        self._resources.push_async_callback(self._client.close)
        return openai_compatible.ChatModel(model.name, self._client)

    async def close(self) -> None:
        await self._resources.aclose()

    def input_bound(self, request: Request) -> int:
        # Providers add their own preamble to a request that has tools.
        preamble = 600 if request.tools or not self._model.base_url else 0
        return byte_bound(self._sent(request)) + preamble

    def price(self, usage: Usage) -> float | None:
        tokens = genai_prices.Usage(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
        )
        name, url = self._wire.model_name, self._model.base_url
        try:
            if url:
                return float(
                    genai_prices.calc_price(tokens, name, provider_api_url=url).total_price
                )
            system = self._wire.system
            return float(genai_prices.calc_price(tokens, name, provider_id=system).total_price)
        except LookupError:
            return None

    def _sent(self, request: Request) -> Request:
        request = self._model.profile.adapt_tools(request)
        if self._model.mode == "text":  # where only the prompt says which tools it may call
            request = request.model_copy(update={"listed": []})
        return request if self._model.mode == "native" else flatten(request)

    async def complete(self, request: Request, max_tokens: int) -> Reply:
        sent = self._sent(request)
        messages, parameters = to_wire(sent.messages), self._modes.parameters(sent)
        limit_field = self._client and self._client.limit_field
        try:
            response = await self._request(messages, parameters, max_tokens)
        except faults.ModelEmptyResponseError:
            return Reply()
        except (faults.AgentRunError, faults.UserError) as error:
            cause = provider_errors.cause_of(self._model, error)
            if cause == "overflow":
                return OVERFLOW
            if cause == "limit_field" and self._client and limit_field == "max_tokens":
                self._client.limit_field = "max_completion_tokens"
                raise Resend("The server wants max_completion_tokens.") from error
            if cause == "schema" and self._modes.loosen(sent, parameters):
                raise Resend("The provider cannot enforce the reply's schema.") from error
            has_images = bool(sent.images)
            raise provider_errors.classify(self._model, error, has_images=has_images) from error
        except (TypeError, AttributeError, ValueError, RuntimeError) as error:
            # The SDKs do not validate a 200 response, so a malformed one fails later.
            raise provider_errors.unreadable(self._model, error) from error
        reply = from_wire(self._model.name, response, max_tokens)
        if self._model.mode == "native":
            return reply
        return with_tool_calls(request, unwrapped(reply) if request.tools else reply)

    async def _request(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters, max_tokens: int
    ) -> ModelResponse:
        model, timeout = self._model, _timeout(self._model, max_tokens)
        settings = self._settings | pydantic_ai.ModelSettings(
            max_tokens=max_tokens,
            request_timeout=timeout,
            # Writing to a cache costs extra, and only a tool loop sends its messages again.
            cache={"messages": bool(parameters.function_tools)},
        )
        if "timeout" not in self._wire.unsupported_settings:
            settings["timeout"] = timeout
        if self._wire.system != "anthropic" or max_tokens <= LONGEST_UNSTREAMED:
            return await model_request(
                self._wire, messages, model_settings=settings, model_request_parameters=parameters
            )
        async with model_request_stream(
            self._wire, messages, model_settings=settings, model_request_parameters=parameters
        ) as stream:
            async for _ in stream:
                pass
        if (response := stream.get()).finish_reason is None:
            raise ModelError(f"The reply of {model.name} broke off.", retryable=True, billed=True)
        return response


def _timeout(model: Model, max_tokens: int) -> float:
    if "timeout" in model.model_fields_set:
        return model.timeout
    return max(model.timeout, round(max_tokens / SLOWEST_OUTPUT))


def _settings(model: Model, wire: WireModel, headers: dict[str, str]) -> pydantic_ai.ModelSettings:
    """Those that are the same for every call."""
    settings = _thinking(model, wire) | _extra_body(model, wire)
    if model.temperature is not None:
        settings["temperature"] = model.temperature
    if not model.base_url and "max_retries" not in wire.unsupported_settings:
        settings["max_retries"] = 0  # so that the ledger sees every request
    if not model.base_url and headers:
        settings["extra_headers"] = headers
    if is_at_openai(model, wire.system):
        settings["openai_store"] = False
    return cast(pydantic_ai.ModelSettings, settings)


def is_at_openai(model: Model, system: str) -> bool:
    """Other servers that speak its API may reject the field `store`."""
    if model.base_url:
        return (urlsplit(model.base_url).hostname or "").endswith(_OPENAI_HOSTS)
    return system in ("openai", "azure", "bedrock-mantle")


def _thinking(model: Model, wire: WireModel) -> dict[str, Any]:
    if (level := model.thinking) is None:
        return {}
    if wire.profile.get("supports_thinking") or wire.profile.get("thinking_always_enabled"):
        return {"thinking": {"off": False, "on": True}.get(level, level)}
    if model.base_url or wire.system in _SELF_HOSTED:  # whose models pydantic-ai cannot know
        return {"openai_reasoning_effort": {"off": "none", "on": "medium"}.get(level, level)}
    if level != "off":
        log.warning("The model %s has no setting for thinking, so that is left out.", model.name)
    return {}


def _extra_body(model: Model, wire: WireModel) -> dict[str, Any]:
    if not model.extra_body:
        return {}
    if "extra_body" not in wire.unsupported_settings:
        return {"extra_body": model.extra_body}
    if wire.system == "bedrock":
        return {"bedrock_additional_model_requests_fields": model.extra_body}
    raise UsageError(f"The model {model.name} takes no `extra_body`. Remove it.")


def _sendable(key: str, name: str) -> str:
    """Check a key before any call, since a call that fails on a bad header would be charged."""
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(
            f"{name} holds a character that cannot be sent, such as a line end or a curly quote. "
            "Copy the key again."
        )
    return key
