"""JSON in a model's text: finding the answer, and tool calls for models that have no native ones.

Nothing is repaired. In the modes `schema` and `text`, a request with tools is rewritten as one
without, and the JSON reply is read back as a tool call. So no other layer knows a model's mode.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from signoff.core.chat import Call, Message, Reply, Request, Signature, system, user
from signoff.core.contract import as_text
from signoff.core.encoding import well_formed_json
from signoff.core.schemas import Schema, choice, one_of, record_of

_OPENING = re.compile(r'\{\s*"')
_TOOL_MARKUP = re.compile(r"<(tool_call|function|invoke)\b|\[TOOL_CALLS\]|<\|python_tag\|>")
_ONLY_PUNCTUATION = re.compile(r"(?:```json|\W)*+")
_MOST_FALSE_STARTS = 50

Object = dict[str, Any]


def without_reasoning(text: str) -> str:
    """The reply without its <think> block, where a draft answer may be wrong."""
    prose = _prose(text)
    start = prose.rfind("</think>") + len("</think>") if "</think>" in prose else 0
    end = prose.find("<think>", start)
    return text[start : None if end < 0 else end].strip()


def last_object(text: str) -> Object | None:
    """The last whole JSON object, whatever fence or prose is around it."""
    return next(reversed(_last_objects(text)), None)


def _last_objects(text: str) -> list[Object]:
    """The last objects with no words between them. None of them, if the very last is broken."""
    text = well_formed_json(without_reasoning(text))
    if _TOOL_MARKUP.search(_prose(text)):
        return []
    group: list[Object] = []
    position = 0
    for found, start, end in _objects(text):
        if found is None or not _ONLY_PUNCTUATION.fullmatch(text, position, start):
            group = []
        group += [found] if found else []
        position = end
    return group


def _prose(text: str) -> str:
    """The text with its whole objects blanked out, since a quote in one may hold any tag."""
    pieces, position = [], 0
    for found, start, end in _objects(text):
        if found:
            pieces += [text[position:start], " " * (end - start)]
            position = end
    return "".join([*pieces, text[position:]])


def _objects(text: str) -> Iterator[tuple[Object | None, int, int]]:
    """Each object, or None for a broken one, with where it starts and ends."""
    position, false_starts = 0, 0
    while (opening := _OPENING.search(text, position)) and false_starts < _MOST_FALSE_STARTS:
        found, position = _object_at(text, opening.start())
        false_starts += found is None
        yield found, opening.start(), position


def _object_at(text: str, start: int) -> tuple[Object | None, int]:
    """The object that starts here, if it is whole, and where to look next."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, start)
    except json.JSONDecodeError as error:
        return None, max(error.pos, start + 1)
    except (RecursionError, ValueError):
        return None, len(text)


# Tool calls as JSON

TOOLS = """\
You have these tools:
{tools}
To use one, reply with only {{"tool": "<name>", "arguments": {{...}}}}."""


def flatten(request: Request) -> Request:
    """The request as alternating user and assistant turns, which any chat template takes."""
    shape = request.shape
    messages = [_as_text(message) for message in request.messages]
    if listed := request.listed or request.tools:
        messages.insert(1, system(TOOLS.format(tools="\n".join(map(_describe, listed)))))
    if request.tools:
        answers = [shape] if shape and not request.must_call else []
        shape = one_of(*map(_action, request.tools), *answers)
    shape = None if request.continues else shape
    no_tools = {"tools": [], "listed": [], "must_call": False}
    return request.model_copy(update={"messages": _merged(messages), "shape": shape, **no_tools})


def with_tool_calls(request: Request, reply: Reply) -> Reply:
    """Read JSON actions as tool calls. An answer beside them predates their results: drop it."""
    calls = [
        Call(id="", name=action["tool"], arguments=as_text(action.get("arguments") or {}))
        for action in (_last_objects(reply.message.text) if request.tools else ())
        if isinstance(action.get("tool"), str)
    ]
    if not calls:
        return reply
    message = Message(role="assistant", calls=calls, provider=reply.message.provider)
    return reply.model_copy(update={"message": message})


def _describe(tool: Signature) -> str:
    return f"- {tool.name}: {tool.description} Arguments: {as_text(tool.parameters['properties'])}"


def _action(tool: Signature) -> Schema:
    return record_of(tool=choice([tool.name]), arguments=tool.parameters)


def _as_text(message: Message) -> Message:
    if message.role == "user":
        return message
    if message.role == "tool":
        return user(message.text)
    actions = [f'{{"tool": "{c.name}", "arguments": {c.arguments or "{}"}}}' for c in message.calls]
    return Message(role=message.role, text="\n".join(actions) or message.text)


def _merged(messages: list[Message]) -> list[Message]:
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1].role == message.role:
            last = merged.pop()
            text, images = f"{last.text}\n\n{message.text}", last.images | message.images
            message = Message(role=message.role, text=text, images=images)
        merged.append(message)
    return merged
