"""How a provider is asked to keep to a reply's schema: by a tool, a grammar or the prompt.

Each provider enforces only some schemas. One that it cannot is given in the prompt instead, and
code checks every reply anyway.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic_ai import ModelSettings, ToolDefinition
from pydantic_ai import exceptions as faults
from pydantic_ai.models import Model as WireModel
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputMode, OutputObjectDefinition

from signoff.core.chat import Reply, Request
from signoff.core.contract import as_text
from signoff.core.encoding import digest
from signoff.core.schemas import Schema, record_of
from signoff.models.json_replies import last_object
from signoff.models.messages import ANSWER_TOOL
from signoff.models.model import Model

ACTION = "next_action"
"""Hosted providers want an object at the root, so a choice of actions goes under this key."""

_CLAUDE_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_NOT_IN_STRICT_MODE = re.compile(r'["\\\x00-\x1f]')


class OutputModes:
    def __init__(
        self, model: Model, wire: WireModel, settings: ModelSettings, *, is_hosted: bool
    ) -> None:
        self._model, self._wire, self._settings, self._is_hosted = model, wire, settings, is_hosted
        self._chosen: dict[str, tuple[OutputMode, bool | None]] = {}

    def parameters(self, request: Request) -> ModelRequestParameters:
        tools = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters
            )
            for tool in request.tools
        ]
        plain = ModelRequestParameters(function_tools=tools)
        if request.shape is None:
            return plain
        if (key := _key(request)) not in self._chosen:
            self._chosen[key] = self._choose(request, plain)
        mode, strict = self._chosen[key]
        # The answer tool stays, since the list of tools must not change in a conversation.
        if request.continues and mode != "tool":
            return plain
        return self._with_answer(request, plain, mode, strict)

    def loosen(self, request: Request, rejected: ModelRequestParameters) -> bool:
        """The provider rejected this schema. False if there is nothing else to try."""
        if not self._is_hosted or rejected.output_mode in ("prompted", "text"):
            return False
        self._chosen[_key(request)] = "prompted", None
        return True

    def _choose(
        self, request: Request, plain: ModelRequestParameters
    ) -> tuple[OutputMode, bool | None]:
        literals = [*_literals(request.shape)]
        strict = False if any(map(_NOT_IN_STRICT_MODE.search, literals)) else None
        strict = None if self._wire.system == "anthropic" else strict  # whose grammars take any
        mode = self._preferred(request)
        if not self._model.base_url:
            try:
                asked = self._with_answer(request, plain, mode, strict)
                mode = self._wire.prepare_request(self._settings, asked)[1].output_mode
            except (faults.AgentRunError, faults.UserError, TypeError, ValueError):
                return "prompted", None  # nothing was sent: the SDK cannot express this schema
        is_claude_tool = mode == "tool" and "claude" in self._wire.model_name
        if is_claude_tool and not all(map(_CLAUDE_KEY.fullmatch, _keys(request.shape))):
            return "prompted", None
        return mode, strict

    def _preferred(self, request: Request) -> OutputMode:
        if self._model.mode != "native":
            return "native" if self._model.mode == "schema" else "prompted"
        if request.tools:
            return "tool"
        shuns_tools = self._wire.profile.get("openai_chat_function_tools_require_reasoning_off")
        is_chat = hasattr(self._wire, "validate_completion")
        return "native" if not self._is_hosted or (shuns_tools and is_chat) else "auto"

    def _with_answer(
        self, request: Request, plain: ModelRequestParameters, mode: OutputMode, strict: bool | None
    ) -> ModelRequestParameters:
        shape = request.shape or {}
        if mode == "native" and self._is_hosted and "anyOf" in shape:
            shape = record_of(**{ACTION: shape})
        answer = ToolDefinition(
            name=ANSWER_TOOL,
            description="Give the final answer.",
            parameters_json_schema=shape,
            kind="output",
            strict=strict,
        )
        name = re.sub(r"[^\w-]", "_", request.purpose, flags=re.ASCII)[:64]
        return replace(
            plain,
            output_mode=mode,
            output_object=OutputObjectDefinition(shape, name=name, strict=strict),
            output_tools=[answer] if mode in ("tool", "auto") else [],
        )


def unwrapped(reply: Reply) -> Reply:
    found = last_object(reply.message.text) or {}
    if list(found) != [ACTION]:
        return reply
    message = reply.message.model_copy(update={"text": as_text(found[ACTION])})
    return reply.model_copy(update={"message": message})


def _key(request: Request) -> str:
    return digest(request.shape, bool(request.tools))


def _keys(schema: Schema | None) -> Iterator[str]:
    for one in _subschemas(schema):
        yield from one["properties"] if isinstance(one.get("properties"), dict) else ()


def _literals(schema: Schema | None) -> Iterator[str]:
    """The texts that a reply must spell exactly."""
    yield from _keys(schema)
    for one in _subschemas(schema):
        options = one["enum"] if isinstance(one.get("enum"), list) else [one.get("const")]
        yield from (option for option in options if isinstance(option, str))


def _subschemas(value: Any) -> Iterator[Schema]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _subschemas(inner)
