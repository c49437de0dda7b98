"""A run, written as an A2A task."""

from contextlib import suppress
from typing import Any

from a2a.types import a2a_pb2 as a2a
from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.timestamp_pb2 import Timestamp

from signoff.core.contract import as_text
from signoff.core.result import OpenQuestion
from signoff.programs.a2a.client import json_part
from signoff.server.a2a import briefs
from signoff.server.host import Heading, Host
from signoff.server.watch import ENDED, Phase, Watch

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


def task(host: Host, watch: Watch, *, with_artifacts: bool = True) -> a2a.Task:
    return a2a.Task(
        id=watch.run,
        context_id=context_of(watch),
        status=status(host, watch),
        artifacts=artifacts(host, watch) if with_artifacts else [],
        history=_history(host, watch),
    )


def context_of(run: Watch | Heading) -> str:
    return run.caller.context or f"context-{run.run}"


def timestamp(at: float) -> Timestamp:
    stamp = Timestamp()
    stamp.FromMilliseconds(int(at * 1000))
    return stamp


def status(host: Host, watch: Watch) -> a2a.TaskStatus:
    parts = [a2a.Part(text=host.summary(watch))]
    if watch.phase == "blocked" and (questions := host.questions(watch)):
        listed = {"questions": [question.model_dump() for question in questions]}
        parts = [a2a.Part(text=next_question(host, questions).text), _part(listed)]
    message = _message(watch, f"{watch.run}-{watch.seq}", a2a.ROLE_AGENT, parts)
    return a2a.TaskStatus(state=STATES[watch.phase], message=message, timestamp=timestamp(watch.at))


def next_question(host: Host, questions: list[OpenQuestion]) -> OpenQuestion:
    """The one that a message of plain text answers."""
    return next((one for one in questions if host.may_answer(one.kind)), questions[0])


def artifacts(host: Host, watch: Watch) -> list[a2a.Artifact]:
    if watch.phase not in ENDED:
        return []
    result = host.result(watch)
    found: dict[str, a2a.Part] = {}
    if result.answer is not None:
        found["answer" if watch.phase == "complete" else "accepted"] = _part(result.answer)
    found["result"] = _part(result.model_dump(mode="json"))
    if watch.caller.briefed and watch.phase == "complete":
        found["report"] = _part(briefs.report(result))
    return [a2a.Artifact(artifact_id=name, name=name, parts=[part]) for name, part in found.items()]


def _part(answer: Any) -> a2a.Part:
    if not isinstance(answer, dict | list):
        return a2a.Part(text=as_text(answer))
    if isinstance(answer, dict) and answer.keys() in _FILES:
        with suppress(ParseError):
            return ParseDict(answer, a2a.Part())
    return json_part(answer)


def _history(host: Host, watch: Watch) -> list[a2a.Message]:
    """The goal, and each question that the caller could answer and that has been answered."""
    said = [(watch.caller.message, a2a.ROLE_USER, watch.state.started.goal)]
    for name, (asked, answer) in host.answered(watch).items():
        said += [
            (f"{watch.run}-{name}", a2a.ROLE_AGENT, asked),
            (f"{watch.run}-{name}-answer", a2a.ROLE_USER, answer),
        ]
    return [_message(watch, name, role, [a2a.Part(text=text)]) for name, role, text in said]


def _message(watch: Watch, name: str, role: a2a.Role, parts: list[a2a.Part]) -> a2a.Message:
    return a2a.Message(
        message_id=name, task_id=watch.run, context_id=context_of(watch), role=role, parts=parts
    )
