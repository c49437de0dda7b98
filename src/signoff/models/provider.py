"""A connection to a remote model: a provider of pydantic-ai, or an OpenAI-compatible server."""

import asyncio
import os
import time
from contextlib import AsyncExitStack

import genai_prices
import pydantic_ai
from pydantic_ai import exceptions as faults
from pydantic_ai import messages as wire
from pydantic_ai.direct import model_request
from pydantic_ai.models import Model as WireModel
from pydantic_ai.models import ModelRequestParameters, infer_model
from pydantic_ai.output import OutputMode, OutputObjectDefinition

from signoff.core.chat import Call, Message, Reply, Request, Thought, Usage
from signoff.core.contract import as_text
from signoff.core.encoding import well_formed
from signoff.core.errors import UsageError
from signoff.models import provider_errors
from signoff.models.base import OVERFLOW, byte_bound, text_bound
from signoff.models.json_replies import flatten, with_tool_calls
from signoff.models.model import Model

# The banner starts an online version check.
pydantic_ai.BANNER_ENABLED = False
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

ANSWER_TOOL = "final_answer"
GAP = 0.003
"""Seconds between calls: about the CPU time that one call and its task take."""
LONGEST_DELAY = 0.25
"""Calls that would wait longer go between the earlier ones, so the gap is no rate limit."""


class Provider:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._resources = AsyncExitStack()
        self._stagger = Stagger()

    async def open(self) -> None:
        try:
            built = await asyncio.to_thread(self._build)  # which imports the provider's SDK
            self._wire = await self._resources.enter_async_context(built)
        except Exception as error:
            if reason := provider_errors.setup_problem(self._model, error):
                raise UsageError(reason) from None
            raise

    def _build(self) -> WireModel:
        model = self._model
        if model.base_url is None:
            named = infer_model(model.name)
            sdk = getattr(named, "client", None)
            if sdk and isinstance(key := getattr(sdk, "api_key", None), str):
                sdk.api_key = _sendable(key, f"The key of {model.name}")
            return named
        from signoff.models import openai_compatible  # which imports the OpenAI SDK

        # Always given, or the SDK would look for the user's OPENAI_API_KEY.
        key = _sendable(os.environ.get(model.api_key_env, ""), model.api_key_env) or "none"
        client = openai_compatible.Client(model.base_url, key)
        self._resources.push_async_callback(client.close)
        return openai_compatible.ChatModel(model.name, client)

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
        return request if self._model.mode == "native" else flatten(request)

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
                [_to_wire(message) for message in sent.messages],
                model_settings=settings,
                model_request_parameters=self._parameters(sent),
            )
        except faults.ModelEmptyResponseError:
            return Reply()
        except (faults.AgentRunError, faults.UserError) as error:
            if provider_errors.is_overflow(error):
                return OVERFLOW
            raise provider_errors.classify(
                self._model, error, has_images=bool(sent.images)
            ) from error
        except (TypeError, AttributeError, ValueError, RuntimeError) as error:
            # The SDKs do not validate a 200 response, so a malformed one fails later.
            raise provider_errors.unreadable(self._model, error) from error
        reply = _from_wire(response)
        return reply if self._model.mode == "native" else with_tool_calls(request, reply)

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


class Stagger:
    """Spreads out the calls of a fan-out, so that one reply is handled while others are awaited.

    Calls that leave together come back together, and the ledger's group commit then releases the
    next ones together. The process would alternate between idling and working with no call out.
    Without this, the benchmark's 1,000 calls would only tie with its peers.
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


def _sendable(key: str, name: str) -> str:
    """Check a key before any call, since a call that fails on a bad header would be charged."""
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError(
            f"{name} holds a character that cannot be sent, such as a line end or a curly quote. "
            "Copy the key again."
        )
    return key


# Between signoff's messages and pydantic-ai's


def _to_wire(message: Message) -> wire.ModelMessage:
    if message.role == "system":
        return wire.ModelRequest([wire.SystemPromptPart(message.text)])
    if message.answers:
        call = message.answers
        return wire.ModelRequest([wire.ToolReturnPart(call.name, message.text, call.id)])
    if message.role == "user":
        images = [
            wire.BinaryContent(i.data, media_type=i.media_type) for i in message.images.values()
        ]
        content: list[wire.UserContent] = [message.text, *images]
        return wire.ModelRequest([wire.UserPromptPart(content if images else message.text)])
    provider = message.provider
    parts: list[wire.ModelResponsePart] = [
        wire.ThinkingPart(t.text, id=t.id, signature=t.signature, provider_name=provider)
        for t in message.thoughts
    ]
    parts += [wire.TextPart(message.text)] if message.text else []
    parts += [
        wire.ToolCallPart(
            c.name, c.arguments, c.id, provider_name=provider, provider_details=c.details
        )
        for c in message.calls
    ]
    return wire.ModelResponse(parts, provider_name=provider)


def _from_wire(response: wire.ModelResponse) -> Reply:
    calls = [
        Call(
            id=part.tool_call_id,
            name=part.tool_name,
            arguments=as_text(well_formed(part.args or "")),
            details=part.provider_details,
        )
        for part in response.tool_calls
    ]
    # An answer given beside other calls came before their results, so it is dropped.
    work = [call for call in calls if call.name != ANSWER_TOOL]
    thoughts = [
        Thought(text=well_formed(part.content), id=part.id, signature=part.signature)
        for part in response.parts
        if isinstance(part, wire.ThinkingPart) and work
    ]
    used = response.usage
    usage = Usage(
        # Cached tokens are part of the input, though some servers leave them out of its count.
        input=max(used.input_tokens, used.cache_read_tokens + used.cache_write_tokens),
        output=used.output_tokens,
        cache_read=used.cache_read_tokens,
        cache_write=used.cache_write_tokens,
    )
    return Reply(
        message=Message(
            role="assistant",
            text=calls[-1].arguments if calls and not work else well_formed(response.text or ""),
            calls=work,
            thoughts=thoughts,
            provider=response.provider_name,
        ),
        finish="length" if response.finish_reason == "length" else "stop",
        usage=usage if usage.input else None,
    )
