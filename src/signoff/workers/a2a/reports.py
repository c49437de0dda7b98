"""What a remote agent is told, and what it gives back as a report."""

from contextlib import suppress
from mimetypes import guess_extension
from pathlib import PurePosixPath
from typing import Any, get_args

from msgspec import structs
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from signoff.config.result_type import Typed, schema_of
from signoff.core.budget import NOTHING, Spend
from signoff.core.contract import Item, Report, Unreadable, as_text
from signoff.core.encoding import well_formed_json
from signoff.core.errors import clip
from signoff.core.stored import Filed
from signoff.inputs.files import Upload, read_upload
from signoff.programs.a2a import RemoteFile, RemoteTask
from signoff.runtime.frame import Assignment
from signoff.workers import prompts
from signoff.workers.function import filed

_STATUSES = get_args(Report.model_fields["status"].annotation)
_ENDINGS = {
    "failed": "The agent's task failed.",
    "canceled": "The agent's task was canceled at its end.",
    "rejected": "The agent would not take the task.",
}
_WITH_EVIDENCE = (
    'Reply with one JSON object and nothing else: {"result": your answer, "evidence": [{"source": '
    'the id of an item or an input, "quote": its exact words}]}. Quote from every item. '
    'If the answer is not in them, reply {"nothing_found": true}.'
)
_HANDOFF = 'To pass the work on, reply {"handoff": a name, "reason": why}. You may name:'


class _Spent(BaseModel):
    tokens: int | None = Field(None, ge=0, le=10**12)
    usd: float | None = Field(None, ge=0, le=10**9)


def prompt(assignment: Assignment) -> str:
    """All that an agent needs, even one that knows nothing of signoff."""
    brief, wanted = assignment.brief, []
    if brief.items or (brief.inputs and assignment.task.purpose == "work"):
        wanted.append(_WITH_EVIDENCE)
    if assignment.result:
        wanted.append(f"Your answer is JSON that fits {as_text(schema_of(assignment.result))}")
    if brief.handoffs:
        wanted.append(f"{_HANDOFF} {as_text(brief.handoffs)}")
    parts = dict(prompts.sections(assignment, brief)) | {"Answer": "\n".join(wanted)}
    return "\n\n".join(f"# {name}\n{text}" for name, text in parts.items() if text)


def read(task: RemoteTask, result: Typed | None) -> tuple[Filed, Spend]:
    """The agent's word that it is done is only a report, which is verified like any other."""
    files = [*map(_opened, task.files if task.state == "completed" else ())]
    texts = task.texts
    match files:
        case [Item(unread=None) as only] if not (texts or task.data):
            texts, files = [only.text], []
    given = [*map(_json_in, texts), *task.data]
    report: dict[str, Any] = next(filter(_is_report, reversed(given)), {})
    spent = _spend(report.pop("spent", task.spent))
    if task.state != "completed":
        reason = f"{_ENDINGS[task.state]} {clip(task.said, 1000)}".strip()
        return Filed(status="failed", reason=reason), spent
    if not report:
        text = "\n\n".join(texts)
        if task.data and (result or not text):
            report = {"result": task.data[0] if len(task.data) == 1 else task.data}
        else:
            report = {"result": _json_in(text) if _wants_json(result) else text}
    return _with_files(filed(report), files, result), spent


def _opened(file: RemoteFile) -> Item | Unreadable:
    if file.data is None:
        return Unreadable(id=file.name, reason="a link is not fetched. Send its content.")
    ending = "" if PurePosixPath(file.name).suffix else guess_extension(file.media_type) or ""
    found = read_upload(Upload(file.name + ending, file.data))
    if isinstance(found, Item) and found.image:
        return Unreadable(id=found.id, reason="an image cannot be part of a result. Send text.")
    return found


def _with_files(found: Filed, files: list[Item | Unreadable], result: Typed | None) -> Filed:
    """Their text joins the result. A report is partial if any of them is lost on the way."""
    has_room = not (_wants_json(result) or found.nothing_found)
    read = [f"{one.id}:\n{one.text}" for one in files if isinstance(one, Item) and has_room]
    if read:
        own = "" if found.result is None else as_text(found.result)
        found = structs.replace(found, result="\n\n".join(filter(None, [own, *read])))
    losses = [f"{clip(one.id)}: {why}" for one in files if (why := _loss(one, has_room))]
    if not losses:
        return found
    reason = " ".join([found.reason or "", "The agent gave a file that was not read.", *losses])
    status = "partial" if found.status == "complete" else found.status
    return structs.replace(found, status=status, reason=reason.strip())


def _loss(file: Item | Unreadable, has_room: bool) -> str | None:
    if isinstance(file, Unreadable):
        return file.reason
    return file.unread if has_room else "the result is not text. Put its content in the result."


def _wants_json(result: Typed | None) -> bool:
    return result is not None and schema_of(result).get("type") != "string"


def _json_in(text: str) -> Any:
    """What the text says as JSON, bare or in a model's usual fence. Else the text."""
    fenced = text.partition("```")[2].rpartition("```")[0].removeprefix("json")
    for candidate in (text, fenced):
        with suppress(ValueError):
            return from_json(well_formed_json(candidate), allow_inf_nan=False)
    return text


def _is_report(value: Any) -> bool:
    """Other JSON is a result, even if it has a `status` of its own."""
    if not isinstance(value, dict):
        return False
    if {"result", "evidence"} <= value.keys():
        return True
    says_how = value.keys() & {"result", "nothing_found", "handoff"}
    return bool(says_how or value.get("status") in _STATUSES) and value.keys() <= {
        *Report.model_fields,
        "spent",
    }


def _spend(said: Any) -> Spend:
    with suppress(ValidationError):
        spent = _Spent.model_validate(said)
        if spent.tokens is not None or spent.usd is not None:
            return Spend(tokens=spent.tokens or 0, usd=spent.usd, self_reported=1)
    return NOTHING
