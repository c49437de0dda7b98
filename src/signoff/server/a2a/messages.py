"""Reading a caller's message as a goal with items, or as answers.

A message is only content: it never makes the server open a file or a URL. When the caller is
another signoff, the message holds a brief, and the caller gets a report back.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import webencodings
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import ContentTypeNotSupportedError
from google.protobuf.json_format import MessageToDict
from pydantic import ValidationError
from pydantic_core import from_json

from signoff.api.scope import Scope, of_uploads
from signoff.core.contract import Brief, Item, Report
from signoff.core.errors import clip
from signoff.core.events import Caller
from signoff.core.result import Result, table
from signoff.inputs.files import Upload, of_text
from signoff.programs.a2a.client import JSON
from signoff.runtime.questions import Answers
from signoff.server.errors import InvalidRequest

_OFFICE = "application/vnd.openxmlformats-officedocument"
MEDIA_TYPES = [
    *("text/plain", "text/markdown", "text/csv", "text/html", JSON, "application/pdf"),
    f"{_OFFICE}.wordprocessingml.document",
    f"{_OFFICE}.presentationml.presentation",
    f"{_OFFICE}.spreadsheetml.sheet",
    *("image/png", "image/jpeg", "image/gif", "image/webp"),
]


def request(message: a2a.Message) -> tuple[Caller, str, Callable[[], Scope]]:
    """The caller, the goal, and a function that reads each named part as an item."""
    items = [_item(part) for part in message.parts if part.filename]
    unnamed = [part for part in message.parts if not part.filename]
    goal = "\n\n".join(map(_text, unnamed))
    if brief := _find_brief([*map(_json, unnamed)]):
        goal, items = _brief_goal(brief), [*brief.items, *items]
    context = message.context_id or None
    caller = Caller(message=message.message_id, context=context, briefed=bool(brief))
    return caller, goal, lambda: of_uploads(items)


def answers(message: a2a.Message, next_question: str) -> Answers:
    """A data part can name the questions that it answers. Anything else answers the next."""
    for data in (_data(part) for part in message.parts if part.HasField("data")):
        if isinstance(data, dict) and "answers" in data:
            named = data["answers"]
            if not (
                named and isinstance(named, dict) and {*map(type, named.values())} <= {str, dict}
            ):
                raise InvalidRequest('Give answers as text, by question: {"answers": {"q1": "…"}}.')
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
    raise InvalidRequest("A part has no content. Give it text, data or raw.")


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
        raise InvalidRequest("A part is not UTF-8 text.") from None


def _json(part: a2a.Part) -> Any:
    """JSON that a data part would round is sent as text."""
    if part.media_type == JSON and part.HasField("text"):
        with suppress(ValueError):
            return from_json(part.text, allow_inf_nan=False)
    return _data(part) if part.HasField("data") else None


def _data(part: a2a.Part) -> Any:
    """Protobuf has only floats, so turn 42.0 back into 42.

    It also gives keys in any order. Sort them, so that a repeated message has the same content.
    """
    try:
        written = json.dumps(MessageToDict(part.data), sort_keys=True)
        return json.loads(written, parse_float=_number)
    except ValueError:
        raise InvalidRequest("A data part holds NaN or Infinity, which are not JSON.") from None


def _number(written: str) -> float:
    return int(written[:-2]) if written.endswith(".0") else float(written)


def _find_brief(data: list[Any]) -> Brief | None:
    for value in data:
        if isinstance(value, dict) and {"goal", "task", "idempotency_key"} <= value.keys():
            try:
                return Brief.model_validate(value, extra="ignore")
            except ValidationError:
                continue
    return None


def _brief_goal(brief: Brief) -> str:
    """Replaces the message's text, which repeats the items for agents that read only text."""
    parts = [brief.goal, f"Your part of it: {brief.task}" * (brief.task not in ("", brief.goal))]
    parts += [f"Accepted earlier, as {one.id}: {one.text}" for one in brief.inputs]
    parts += [f"A person's note: {note}" for note in brief.notes]
    parts += [brief.feedback and f"Feedback on an earlier attempt: {brief.feedback}"]
    return "\n\n".join(filter(None, parts))


def report(result: Result) -> dict[str, Any]:
    """The report for a brief. It quotes only the brief's items, which the caller can verify."""
    accepted = [item for item in result.items if item.status == "accepted"]
    is_table = bool(accepted) and result.answer == table(accepted)
    reply = Report(
        result=accepted[0].result if is_table and len(result.items) == 1 else result.answer,
        nothing_found=bool(accepted) and all(item.nothing_found for item in accepted),
        evidence=[one for item in accepted for one in item.evidence if one.source == item.id],
        covered=[item.id for item in accepted],
        unresolved=result.unresolved,
    )
    if is_table and len(result.items) == 1:
        cells = accepted[0].cells.items()
        notes = {name: cell.note for name, cell in cells if cell.note and cell.support}
        reply = reply.model_copy(update={"notes": notes} if notes else {})
    spent = {"tokens": result.spent.tokens, "usd": result.spent.usd}
    return reply.model_dump(mode="json", exclude_unset=True) | {"spent": spent}
