"""An MCP server's tools as signoff's: their names, what they may do, and their results as text."""

import logging
import re
from hashlib import sha256
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from mcp import types

from signoff.core import permits
from signoff.core.chat import Signature
from signoff.core.contract import as_text
from signoff.core.errors import UsageError, clip, suggest
from signoff.core.permits import Effects
from signoff.roster.kits import UNKNOWN, Conduct, Kit, Supplied
from signoff.roster.tool import Excerpt
from signoff.tools.mcp.link import Link

log = logging.getLogger("signoff")

MAX_CHARACTERS = 5_000_000
_LONGEST_NAME = 64


def offered(kit: Kit, link: Link) -> list[Supplied]:
    names = [tool.name for tool in link.tools]
    for name in kit.only or ():
        if name not in names:
            hint = suggest(name, names)
            raise UsageError(f"The MCP server {link.name} has no tool {name!r}. {hint}")
    chosen = (tool for tool in link.tools if kit.offers(tool.name) and _is_sound(link.name, tool))
    return [_supplied(kit, link, tool) for tool in chosen]


def _supplied(kit: Kit, link: Link, tool: types.Tool) -> Supplied:
    async def call(**arguments: Any) -> str:
        result = await link.call(tool.name, arguments)
        text = _text(result)
        if result.is_error:
            raise link.error(f"gave an error. {text}")
        if len(text) > MAX_CHARACTERS:
            raise link.error(f"ran it, but gave more than {MAX_CHARACTERS:,} characters.")
        return Excerpt(text) if any(map(_is_binary, result.content)) else text

    signature = Signature(
        name=_name(link.name, tool.name),
        description=tool.description or tool.title or "",
        parameters={"type": "object", "properties": {}} | tool.input_schema,
    )
    conduct = _conduct(tool.annotations if link.server.trusted else None)
    return kit.tool(call, conduct, signature)


def _is_sound(server: str, tool: types.Tool) -> bool:
    """One bad schema would have a provider refuse every request of the worker."""
    try:
        Draft202012Validator.check_schema(tool.input_schema)
    except SchemaError as error:
        fault = clip(error.message)
        log.warning("%s's tool %r is left out. Its schema is wrong: %s", server, tool.name, fault)
        return False
    return True


def _name(server: str, tool: str) -> str:
    """It depends on nothing else that is offered, so it is the same in every run."""
    whole = f"{server}__{tool}"
    valid = re.sub(r"^(?=[\d-])|[^\w-]", "_", whole, flags=re.ASCII)
    if valid == whole and len(whole) <= _LONGEST_NAME and whole.index("__") == len(server):
        return whole
    mark = sha256(f"{server} {tool}".encode()).hexdigest()[:8]
    return f"{valid[: _LONGEST_NAME - len(mark) - 1]}_{mark}"


def _conduct(hints: types.ToolAnnotations | None) -> Conduct:
    if hints is None:
        return UNKNOWN
    effects: Effects = (
        "none" if hints.read_only_hint else "idempotent" if hints.idempotent_hint else "unsafe"
    )
    closed = hints.open_world_hint is False
    return Conduct(effects, permits.declared(() if closed else UNKNOWN.labels, effects))


def _text(result: types.CallToolResult) -> str:
    parts = [_part(block) for block in result.content]
    has_text = any(block.type == "text" for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(as_text(result.structured_content))
    return "\n".join(parts) or "[No content.]"


def _is_binary(block: types.ContentBlock) -> bool:
    content = block.resource if isinstance(block, types.EmbeddedResource) else block
    return isinstance(content, types.ImageContent | types.AudioContent | types.BlobResourceContents)


def _part(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            return f"[A link to {block.name}: {block.uri}]"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[Not shown: {block.resource.uri}, {block.resource.mime_type or 'binary'}]"
        case _:
            return f"[Not shown: {block.type}, {block.mime_type}]"
