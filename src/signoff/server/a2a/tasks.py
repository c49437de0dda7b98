"""Runs as A2A tasks: one task with its status, artifacts and history, or a page of them."""

from contextlib import suppress
from typing import Any

from a2a.types import a2a_pb2 as a2a
from a2a.utils import task as paging
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.timestamp_pb2 import Timestamp

from signoff.core.contract import as_text
from signoff.core.result import OpenQuestion
from signoff.programs.a2a.client import json_part
from signoff.server.a2a import messages
from signoff.server.errors import InvalidRequest
from signoff.server.host import Host, ListEntry
from signoff.server.status import ENDED, Phase, ServedRun

# A2A has no state for partial work, and only what is signed off may look like success.
STATES: dict[Phase, a2a.TaskState] = {
    "queued": a2a.TASK_STATE_SUBMITTED,
    "running": a2a.TASK_STATE_WORKING,
    "blocked": a2a.TASK_STATE_INPUT_REQUIRED,
    "complete": a2a.TASK_STATE_COMPLETED,
    "partial": a2a.TASK_STATE_FAILED,
    "failed": a2a.TASK_STATE_FAILED,
    "canceled": a2a.TASK_STATE_CANCELED,
}
_FILES = ({"filename", "mediaType", "raw"}, {"filename", "mediaType", "url"})


def task(host: Host, served: ServedRun, *, with_artifacts: bool = True) -> a2a.Task:
    return a2a.Task(
        id=served.run,
        context_id=context_of(served),
        status=status(host, served),
        artifacts=artifacts(host, served) if with_artifacts else [],
        history=_history(host, served),
    )


def page(host: Host, asked: a2a.ListTasksRequest) -> a2a.ListTasksResponse:
    """A page of tasks, the most recently updated first."""
    size = asked.page_size if asked.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
    paging.validate_page_size(size)
    paging.validate_history_length(asked)
    places = (_cursor(entry) for entry in host.entries() if _matches(entry, asked))
    rest = found = sorted(places, key=paging.ListTasksCursor.sort_key, reverse=True)
    if asked.page_token:
        if (last := paging.decode_list_tasks_cursor(asked.page_token)) is None:
            raise InvalidRequest(
                "That pageToken is not one of this server's. Give a nextPageToken."
            )
        rest = [place for place in found if place.sort_key() < last.sort_key()]
    shown = (
        task(host, host.find(place.task_id), with_artifacts=asked.include_artifacts)
        for place in rest[:size]
    )
    return a2a.ListTasksResponse(
        tasks=[paging.apply_history_length(one, asked) for one in shown],
        next_page_token=paging.encode_list_tasks_cursor(rest[size - 1]) if rest[size:] else "",
        page_size=size,
        total_size=len(found),
    )


def context_of(run: ServedRun | ListEntry) -> str:
    return run.caller.context or f"context-{run.run}"


def timestamp(at: float) -> Timestamp:
    stamp = Timestamp()
    stamp.FromMilliseconds(int(at * 1000))
    return stamp


def status(host: Host, served: ServedRun) -> a2a.TaskStatus:
    parts = [a2a.Part(text=host.summary(served))]
    if served.phase == "blocked" and (questions := host.questions(served)):
        listed = {"questions": [question.model_dump() for question in questions]}
        parts = [a2a.Part(text=next_question(host, questions).text), _part(listed)]
    message = _message(served, f"{served.run}-{served.seq}", a2a.ROLE_AGENT, parts)
    return a2a.TaskStatus(
        state=STATES[served.phase], message=message, timestamp=timestamp(served.at)
    )


def next_question(host: Host, questions: list[OpenQuestion]) -> OpenQuestion:
    """The question that a plain text message answers."""
    return next((one for one in questions if host.may_answer(one.kind)), questions[0])


def artifacts(host: Host, served: ServedRun) -> list[a2a.Artifact]:
    if served.phase not in ENDED:
        return []
    result = host.result(served)
    found: dict[str, a2a.Part] = {}
    if result.answer is not None:
        found["answer" if served.phase == "complete" else "accepted"] = _part(result.answer)
    found["result"] = _part(result.model_dump(mode="json"))
    if served.caller.briefed and served.phase == "complete":
        found["report"] = _part(messages.report(result))
    return [a2a.Artifact(artifact_id=name, name=name, parts=[part]) for name, part in found.items()]


def _part(answer: Any) -> a2a.Part:
    if not isinstance(answer, dict | list):
        return a2a.Part(text=as_text(answer))
    if isinstance(answer, dict) and answer.keys() in _FILES:
        with suppress(ParseError):
            return ParseDict(answer, a2a.Part())
    return json_part(answer)


def _history(host: Host, served: ServedRun) -> list[a2a.Message]:
    """The goal, and each question that the caller could answer and that has been answered."""
    messages = [(served.caller.message, a2a.ROLE_USER, served.state.started.goal)]
    for name, (asked, answer) in host.answered(served).items():
        messages += [
            (f"{served.run}-{name}", a2a.ROLE_AGENT, asked),
            (f"{served.run}-{name}-answer", a2a.ROLE_USER, answer),
        ]
    return [_message(served, name, role, [a2a.Part(text=text)]) for name, role, text in messages]


def _message(served: ServedRun, name: str, role: a2a.Role, parts: list[a2a.Part]) -> a2a.Message:
    return a2a.Message(
        message_id=name, task_id=served.run, context_id=context_of(served), role=role, parts=parts
    )


def _cursor(entry: ListEntry) -> paging.ListTasksCursor:
    return paging.ListTasksCursor(timestamp(entry.at).ToNanoseconds(), entry.run)


def _matches(entry: ListEntry, asked: a2a.ListTasksRequest) -> bool:
    since = asked.status_timestamp_after.ToNanoseconds()
    return (
        asked.context_id in ("", context_of(entry))
        and asked.status in (a2a.TASK_STATE_UNSPECIFIED, STATES[entry.phase])
        and timestamp(entry.at).ToNanoseconds() >= since
    )
