"""What a caller's message asks for. All of it is content: nothing in it names a file or a URL."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import webencodings
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import ContentTypeNotSupportedError
from google.protobuf.json_format import MessageToDict
from pydantic_core import from_json

from signoff.core.contract import Item
from signoff.core.errors import clip
from signoff.core.origins import Caller
from signoff.inputs.files import Upload, of_text
from signoff.programs.a2a.client import JSON
from signoff.server.a2a import briefs
from signoff.server.refusals import Invalid
from signoff.teams.scope import Scope, of_uploads

_OFFICE = "application/vnd.openxmlformats-officedocument"
MEDIA_TYPES = [
    *("text/plain", "text/markdown", "text/csv", "text/html", JSON, "application/pdf"),
    f"{_OFFICE}.wordprocessingml.document",
    f"{_OFFICE}.presentationml.presentation",
    f"{_OFFICE}.spreadsheetml.sheet",
    *("image/png", "image/jpeg", "image/gif", "image/webp"),
]


def request(message: a2a.Message) -> tuple[Caller, str, Callable[[], Scope]]:
    """Who asks, the goal, and how to read an item from each part that has a filename."""
    items = [_item(part) for part in message.parts if part.filename]
    unnamed = [part for part in message.parts if not part.filename]
    goal = "\n\n".join(map(_text, unnamed))
    if brief := briefs.among([*map(_json, unnamed)]):
        goal, items = briefs.goal(brief), [*brief.items, *items]
    context = message.context_id or None
    caller = Caller(message=message.message_id, context=context, briefed=bool(brief))
    return caller, goal, lambda: of_uploads(items)


def answers(message: a2a.Message, next_question: str) -> dict[str, str]:
    """A data part can name the questions that it answers. Anything else answers the next."""
    for data in (_data(part) for part in message.parts if part.HasField("data")):
        if isinstance(data, dict) and "answers" in data:
            named = data["answers"]
            if not (named and isinstance(named, dict) and {*map(type, named.values())} == {str}):
                raise Invalid('Give answers as text, by question: {"answers": {"q1": "…"}}.')
            return named
    return {next_question: "\n\n".join(map(_text, message.parts))}


def _item(part: a2a.Part) -> Upload | Item:
    if part.HasField("raw"):
        return Upload(part.filename, part.raw)
    if not part.HasField("data"):
        return of_text(part.filename, _text(part))
    fields = _data(part)
    return Item(
        id=part.filename, text=_text(part), fields=fields if isinstance(fields, dict) else {}
    )


def _text(part: a2a.Part) -> str:
    match part.WhichOneof("content"):
        case "text":
            return part.text
        case "data":
            return json.dumps(_data(part), ensure_ascii=False)
        case "raw":
            return _decoded(part)
        case "url":
            raise ContentTypeNotSupportedError("No URL is fetched. Put the content in the part.")
    raise Invalid("A part has no content. Give it text, data or raw.")


def _decoded(part: a2a.Part) -> str:
    kind = part.media_type.partition(";")[0].strip().lower() or "text/plain"
    if not (kind.startswith("text/") or kind == JSON):
        raise ContentTypeNotSupportedError(
            f"{clip(kind, 80)} is not read as a goal or an answer. Send text, or give the part "
            "a filename to make it an item."
        )
    try:
        return str(webencodings.decode(part.raw, "utf-8", errors="strict")[0])
    except UnicodeDecodeError:
        raise Invalid("A part is not UTF-8 text.") from None


def _json(part: a2a.Part) -> Any:
    """What a data part would round comes as text."""
    if part.media_type == JSON and part.HasField("text"):
        with suppress(ValueError):
            return from_json(part.text, allow_inf_nan=False)
    return _data(part) if part.HasField("data") else None


def _data(part: a2a.Part) -> Any:
    """Protobuf has only floats, and would make 42.0 of the 42 that was sent.

    It gives keys in any order. They are sorted, so that a repeated message reads the same.
    """
    try:
        written = json.dumps(MessageToDict(part.data), sort_keys=True)
        return json.loads(written, parse_float=_number)
    except ValueError:
        raise Invalid("A data part holds NaN or Infinity, which are not JSON.") from None


def _number(written: str) -> float:
    return int(written[:-2]) if written.endswith(".0") else float(written)
