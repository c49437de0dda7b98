"""Reading A2A's tasks and messages, and writing JSON as a part."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from a2a.types import Message, Part, Role, Task, TaskState, TaskStatus
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError

from signoff.core.contract import as_text
from signoff.core.hashing import digest
from signoff.programs.a2a.base import RemoteFile, RemoteTask

JSON = "application/json"
_STATES = {number: name.removeprefix("TASK_STATE_").lower() for name, number in TaskState.items()}


def of_json(value: Any) -> Part:
    """As text if need be: a data part has only doubles, and rounds a long number in silence."""
    with suppress(ParseError, OverflowError):
        part = ParseDict({"data": value, "mediaType": JSON}, Part(), max_recursion_depth=50)
        if MessageToDict(part)["data"] == value:
            return part
    return Part(text=as_text(value), media_type=JSON)


def of_message(message: Message) -> RemoteTask:
    status = TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=message)
    return of_task(Task(status=status, metadata=message.metadata))


def of_task(task: Task) -> RemoteTask:
    status = task.status
    # A server moves a status's message into the history as soon as another message comes.
    spoken = [message for message in task.history if message.role == Role.ROLE_AGENT]
    if status.message.parts and status.message not in spoken[-1:]:
        spoken.append(status.message)
    last = spoken[-1] if spoken else Message()
    # Not every framework makes artifacts: some leave their answer in their last message.
    outputs: list[Sequence[Part]] = [artifact.parts for artifact in task.artifacts] or [last.parts]
    parts = [part for output in outputs for part in output]
    return RemoteTask(
        id=task.id,
        context=task.context_id,
        state=_STATES.get(status.state, "unspecified"),
        said=_text(last.parts) or " ".join(map(as_text, _data(last.parts))),
        status=digest(status.state, status.timestamp.ToNanoseconds(), len(spoken), last.message_id),
        messages=frozenset(message.message_id for message in task.history),
        texts=[text for output in outputs if (text := _text(output))],
        data=_data(parts),
        files=[_file(part) for part in parts if part.url or part.raw],
        spent=_with_integers(MessageToDict(task.metadata).get("spent")),
    )


def _file(part: Part) -> RemoteFile:
    return RemoteFile(part.url or part.filename or "unnamed", part.media_type, part.raw or None)


def _text(parts: Iterable[Part]) -> str:
    """A streamed text comes as many parts, cut anywhere."""
    return "".join(part.text for part in parts).strip()


def _data(parts: Iterable[Part]) -> list[Any]:
    return [_with_integers(MessageToDict(part.data)) for part in parts if part.HasField("data")]


def _with_integers(value: Any) -> Any:
    """A data part has only doubles, so 42 comes as 42.0."""
    match value:
        case float() if value.is_integer() and abs(value) <= 2**53:
            return int(value)
        case dict():
            return {key: _with_integers(inner) for key, inner in value.items()}
        case list():
            return [_with_integers(inner) for inner in value]
    return value
