"""Any provider of pydantic-ai, and any OpenAI-compatible server."""

import asyncio
import os
from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING

import genai_prices
import pydantic_ai
from pydantic_ai import exceptions as faults
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model as WireModel
from pydantic_ai.models import ModelRequestParameters, infer_model
from pydantic_ai.output import OutputMode, OutputObjectDefinition

from signoff.core.chat import Reply, Request, Usage
from signoff.core.errors import UsageError
from signoff.core.hashing import encode
from signoff.models import actions, failures
from signoff.models.base import OVERFLOW, byte_bound, text_bound
from signoff.models.stagger import Stagger
from signoff.models.wire import ANSWER_TOOL, from_wire, to_wire

if TYPE_CHECKING:
    from signoff.models.model import Model

# The banner starts an online version check.
pydantic_ai.BANNER_ENABLED = False
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

CONNECT_SECONDS = 5


class Provider:
    def __init__(self, model: "Model") -> None:
        self._model = model
        self._resources = AsyncExitStack()
        self._stagger = Stagger()
        self._last_asked, self._last_parameters = b"", ModelRequestParameters()

    async def open(self) -> None:
        try:
            built = await asyncio.to_thread(self._build)  # which imports the provider's SDK
            self._wire = await self._resources.enter_async_context(built)
        except Exception as error:
            if reason := failures.unopened(self._model, error):
                raise UsageError(reason) from None
            raise

    def _build(self) -> WireModel:
        model = self._model
        if model.base_url is None:
            wire = infer_model(model.name)
            sdk = getattr(wire, "client", None)
            if sdk and isinstance(key := getattr(sdk, "api_key", None), str):
                sdk.api_key = _sendable(key, f"The key of {model.name}")
            return wire
        from signoff.models.client import Client
        from signoff.models.server import Server

        # Always given, or the SDK would look for the user's OPENAI_API_KEY.
        key = _sendable(os.environ.get(model.api_key_env, ""), model.api_key_env) or "none"
        client = Client(model.base_url, key, min(model.timeout, CONNECT_SECONDS))
        self._resources.push_async_callback(client.close)
        return Server(model.name, client)

    async def close(self) -> None:
        await self._resources.aclose()

    def input_bound(self, request: Request) -> int:
        # Providers add their own preamble to a request that has tools.
        preamble = 600 if request.tools or not self._model.base_url else 0
        return byte_bound(self._sent(request)) + preamble

    def price(self, usage: Usage) -> float | None:
        return self._listed_price(usage) if self._is_listed else None

    @cached_property
    def _is_listed(self) -> bool:
        """genai-prices remembers the models that it has found, but not those that it lacks."""
        return self._listed_price(Usage(input=1, output=1)) is not None

    def _listed_price(self, usage: Usage) -> float | None:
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
        return request if self._model.mode == "native" else actions.flatten(request)

    async def complete(self, request: Request, max_tokens: int) -> Reply:
        sent, window = self._sent(request), self._model.window
        if window and text_bound(sent) // 3 + min(max_tokens, window // 4) > window:
            return OVERFLOW
        settings = pydantic_ai.ModelSettings(
            max_tokens=max_tokens,
            timeout=self._model.timeout,
            request_timeout=self._model.timeout,
            # Writing to a cache costs extra, and only a tool loop sends its messages again.
            cache={"messages": bool(request.tools)},
        )
        if not self._model.base_url:
            settings["max_retries"] = 0  # so that the ledger sees every request
        if self._model.temperature is not None:
            settings["temperature"] = self._model.temperature
        await self._stagger.wait()
        try:
            response = await model_request(
                self._wire,
                [to_wire(message) for message in sent.messages],
                model_settings=settings,
                model_request_parameters=self._same_parameters(sent),
            )
        except faults.ModelEmptyResponseError:
            return Reply()
        except (faults.AgentRunError, faults.UserError) as error:
            if failures.is_overflow(error):
                return OVERFLOW
            raise failures.explained(self._model, error, has_images=bool(sent.images)) from error
        except (TypeError, AttributeError, ValueError, RuntimeError) as error:
            # An SDK takes any 200 on trust, and trips over it later.
            raise failures.unreadable(self._model, error) from error
        reply = from_wire(response)
        return reply if self._model.mode == "native" else actions.with_calls(request, reply)

    def _same_parameters(self, request: Request) -> ModelRequestParameters:
        """The very object of the last request, if it will do, so that it is prepared only once."""
        # As text, since equal dicts may differ in the order of their fields, and a model heeds it.
        asked = encode((request.purpose, request.shape, request.tools))
        if asked != self._last_asked:
            self._last_asked, self._last_parameters = asked, self._parameters(request)
        return self._last_parameters

    def _parameters(self, request: Request) -> ModelRequestParameters:
        tools = [
            pydantic_ai.ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters
            )
            for tool in request.tools
        ]
        if request.shape is None:
            return ModelRequestParameters(function_tools=tools)
        answer = pydantic_ai.ToolDefinition(
            name=ANSWER_TOOL,
            description="Give the final answer.",
            parameters_json_schema=request.shape,
            kind="output",
        )
        mode: OutputMode = "tool" if tools else "native" if self._model.base_url else "auto"
        if self._model.mode != "native":
            mode = "native" if self._model.mode == "schema" else "prompted"
        return ModelRequestParameters(
            function_tools=tools,
            output_mode=mode,
            output_object=OutputObjectDefinition(request.shape, name=request.purpose),
            output_tools=[answer] if mode in ("tool", "auto") else [],
        )


def _sendable(key: str, name: str) -> str:
    """Found now, since a call that fails on its header would be charged as one that was lost."""
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(
            f"{name} holds a character that cannot be sent, such as a line end or a curly quote. "
            "Copy the key again."
        )
    return key
