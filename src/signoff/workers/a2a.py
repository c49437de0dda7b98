"""An agent that speaks A2A as a worker: one remote task for each attempt."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count
from mimetypes import guess_extension
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, get_args

from msgspec import structs
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from signoff.config.result_type import Typed, schema_of
from signoff.config.team import Worker
from signoff.core.budget import NOTHING, Spend
from signoff.core.contract import Item, Report, Unreadable, as_text, describe_unread
from signoff.core.encoding import digest, well_formed_json
from signoff.core.errors import clip, listed
from signoff.core.stored import StoredReport
from signoff.inputs.files import Upload, read_upload
from signoff.models.threads import in_thread
from signoff.programs.a2a import (
    ASKING,
    ENDED,
    WORKING,
    Busy,
    Declined,
    Forgotten,
    Outage,
    RemoteFile,
    RemoteTask,
    TooLarge,
    Unsent,
)
from signoff.runtime import approvals, concurrency
from signoff.runtime.frame import Assignment, Frame
from signoff.runtime.remote_tasks import ENDING, HANDLE, Handle, InDoubt, note, noted, unsent
from signoff.runtime.signals import Refused, Suspended
from signoff.workers.base import WorkerKind, as_stored, sections

if TYPE_CHECKING:
    from signoff.programs.a2a.client import Agent

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 2.0
PATIENCE = 15.0
"""Seconds of outage, after which the attempt is suspended."""
GRACE_SECONDS = 2
"""How long a canceled send may go on, so that it can still return the id of its task."""
LONGEST_QUESTION = 4000
AUTHORIZED = "A person says that the authorization has been given. Go on."
_DENIED = ("approval", "deny")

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


class A2aKind(WorkerKind):
    async def work(self, assignment: Assignment) -> StoredReport:
        frame, remote = assignment.frame, assignment.member.worker.a2a
        assert remote
        link = Link(frame)
        try:
            async with remote.connect() as link.agent:
                task = await _poll_until_done(link, await _start_or_resume(assignment, link))
        except Declined as error:
            return StoredReport(
                status="failed", reason=f"The agent at {remote.url} gave an error. {error}."
            )
        except Outage as error:
            kept = "Its task is kept. " if noted(frame, HANDLE) else ""
            raise Suspended(
                "error",
                f"{assignment.member.account} cannot reach its agent at {remote.url}. {error}. "
                f"{kept}Resume once that is fixed.",
                "outage",
            ) from None
        finally:
            if not (link.may_have_sent or noted(frame, HANDLE)):
                note(frame, unsent(frame.state, frame.id), True)
        # In a thread, since a file that it gave may take minutes to convert.
        report, spent = await in_thread(lambda: read(task, assignment.result))
        note(frame, ENDING, task.state, spent + Spend(remote_tasks=0 if task.id else 1))
        return report

    def lacking(self, worker: Worker) -> Iterable[str]:
        assert worker.a2a
        return worker.a2a.lacking()

    def key_variables(self, worker: Worker) -> Iterable[str]:
        assert worker.a2a
        return filter(None, [worker.a2a.token_env])


async def _start_or_resume(assignment: Assignment, link: "Link") -> RemoteTask:
    frame = assignment.frame
    if handle := noted(frame, HANDLE):
        _check_not_denied(frame)
        return await link.get(handle["task"])
    # Without its id the task could be neither resumed nor canceled, so let the send finish.
    sending = asyncio.ensure_future(_send(assignment, link))
    try:
        await asyncio.wait([sending])
    except asyncio.CancelledError:
        await asyncio.wait([sending], timeout=GRACE_SECONDS)
        raise
    finally:
        await concurrency.stop([sending])
    task = sending.result()
    if task.state not in ENDED:
        await frame.journal.flush()
    return task


async def _send(assignment: Assignment, link: "Link") -> RemoteTask:
    frame, worker = assignment.frame, assignment.member.worker
    assert worker.a2a
    unsafe = worker.own_effects == "unsafe"
    text = _prompt(assignment)
    # A folder on this machine means nothing there.
    data = assignment.brief.model_dump(mode="json", exclude={"workspace"})
    try:
        task = await link.send(link.message_id(0), text, data=data, repeatable=not unsafe)
    except Outage as error:
        if unsafe and link.may_have_sent:
            raise InDoubt(error) from None
        raise
    if task.id:
        handle = Handle(agent=worker.a2a, task=task.id)
        note(frame, HANDLE, handle, Spend(remote_tasks=1))
    return task


async def _poll_until_done(link: "Link", task: RemoteTask) -> RemoteTask:
    waits = _backoff()
    while task.state not in ENDED:
        if task.state in ASKING and await _relay_question(link, task):
            waits = _backoff()
        await asyncio.sleep(next(waits))
        task = await link.poll(task.id)
    return task


class Link:
    """One attempt's connection to its agent. It retries through a short outage."""

    agent: "Agent"

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.may_have_sent = False

    def message_id(self, turn: int) -> str:
        """The same on every retry, so that the agent can detect a duplicate."""
        return digest(self.frame.journal.run, self.frame.state.started_at, self.frame.id, turn)

    async def send(self, name: str, text: str, *, repeatable: bool, **more: Any) -> RemoteTask:
        async def once() -> RemoteTask:
            before, self.may_have_sent = self.may_have_sent, True
            try:
                return await self.agent.send(name, text, **more)
            except Unsent:
                self.may_have_sent = before
                raise

        def may_retry(error: Outage) -> bool:
            return isinstance(error, Busy) or (repeatable and not isinstance(error, Unsent))

        return await _with_retries(once, may_retry)

    async def get(self, task: str, *, history: bool = True) -> RemoteTask:
        async def once() -> RemoteTask:
            try:
                found = await self.agent.get(task, history=history)
            except (Forgotten, TooLarge):
                raise
            except Declined as error:  # a failed poll does not mean that the task failed
                raise Outage(error) from None
            if found.state == "unspecified":
                raise Outage("It does not say what state its task is in")
            return replace(found, id=task)

        return await _with_retries(once, lambda _: True)

    async def poll(self, task: str) -> RemoteTask:
        """The history holds the whole brief, so fetch it only once the task stops working."""
        found = await self.get(task, history=False)
        return found if found.state in WORKING else await self.get(task)


async def _with_retries(
    request: Callable[[], Awaitable[RemoteTask]], may_retry: Callable[[Outage], bool]
) -> RemoteTask:
    waits, deadline = _backoff(), time.monotonic() + PATIENCE
    while True:
        try:
            return await request()
        except Outage as error:
            if not may_retry(error) or time.monotonic() > deadline:
                raise
        await asyncio.sleep(next(waits))


def _backoff() -> Iterator[float]:
    pause = FIRST_PAUSE
    while True:
        yield pause
        pause = min(pause * 1.5, LONGEST_PAUSE)


async def _relay_question(link: Link, task: RemoteTask) -> bool:
    """Ask a person the agent's question, and send the answer once, to the same task.

    Returns False if the task still shows a question that was already answered.
    """
    frame = link.frame
    turn = next(n for n in count(1) if noted(frame, f"answered-{n}") is None)
    refusal = noted(frame, f"answered-{turn - 1}")
    if noted(frame, f"answering-{turn - 1}") == task.status and not refusal:
        return False
    name, begun = link.message_id(turn), noted(frame, f"answering-{turn}")
    # After a crash in mid-send, the task itself shows whether the answer arrived.
    arrived = begun and (name in task.messages or begun != task.status)
    replied = "" if arrived else await _deliver(link, task, turn, refusal)
    note(frame, f"answered-{turn}", replied)
    return True


async def _deliver(link: Link, task: RemoteTask, turn: int, refusal: str | None) -> str:
    """Send the answer. Returns the agent's reason if it refuses it, or else ""."""
    frame = link.frame
    answer = _ask(frame, task, turn, refusal)
    note(frame, f"answering-{turn}", task.status)
    await frame.journal.flush()
    try:
        reply = await link.send(link.message_id(turn), answer, to=task, repeatable=False)
    except Declined as error:
        return str(error)
    return "" if reply.id else clip(reply.said, 500)


def _ask(frame: Frame, task: RemoteTask, turn: int, refusal: str | None) -> str:
    opened = frame.opened
    assert opened
    who = f"{opened.worker}, on {listed(opened.items)}," if opened.items else opened.worker
    said = clip(task.said, LONGEST_QUESTION) or "(It does not say what for.)"
    said += f" (To the last answer it said: {refusal})" if refusal else ""
    about = f"{frame.id} {turn} {digest(task.state, task.said)}"
    if task.state == "input_required":
        return approvals.ask(frame, about, "clarification", f"{who} asks: {said}")
    # An approval takes no free text, so no credential can be typed into the ledger.
    how = "Grant it outside signoff, or renew its token, and then approve."
    approvals.ask(frame, about, "approval", f"{who} needs authorization. {how} It says: {said}")
    _check_not_denied(frame)
    return AUTHORIZED


def _check_not_denied(frame: Frame) -> None:
    """A person's denial fails the attempt, even if the agent carried on without the answer."""
    for about, question in frame.state.asked_about.items():
        if about.startswith(f"{frame.id} ") and (question.asked.kind, question.answer) == _DENIED:
            denied = "A person denied it the authorization that it asked for."
            raise Refused("risk_blocked", denied + approvals.Said.of(question).why)


class _Spent(BaseModel):
    tokens: int | None = Field(None, ge=0, le=10**12)
    usd: float | None = Field(None, ge=0, le=10**9)


def _prompt(assignment: Assignment) -> str:
    """The brief as text, for an agent that knows nothing about signoff."""
    brief, wanted = assignment.brief, []
    if brief.items or (brief.inputs and assignment.task.purpose == "work"):
        wanted.append(_WITH_EVIDENCE)
    if assignment.result:
        wanted.append(f"Your answer is JSON that fits {as_text(schema_of(assignment.result))}")
    if brief.handoffs:
        wanted.append(f"{_HANDOFF} {as_text(brief.handoffs)}")
    parts = dict(sections(assignment, brief)) | {"Answer": "\n".join(wanted)}
    return "\n\n".join(f"# {name}\n{text}" for name, text in parts.items() if text)


def read(task: RemoteTask, result: Typed | None) -> tuple[StoredReport, Spend]:
    """Turn an ended task into a report, which is verified like any other, and its cost."""
    files = [*map(_read_file, task.files if task.state == "completed" else ())]
    texts = task.texts
    match files:
        case [Item(unread=[]) as only] if not (texts or task.data):
            texts, files = [only.text], []
    given = [*map(_json_in, texts), *task.data]
    report: dict[str, Any] = next(filter(_is_report, reversed(given)), {})
    spent = _spend(report.pop("spent", task.spent))
    if task.state != "completed":
        reason = f"{_ENDINGS[task.state]} {clip(task.said, 1000)}".strip()
        return StoredReport(status="failed", reason=reason), spent
    if not report:
        text = "\n\n".join(texts)
        if task.data and (result or not text):
            report = {"result": task.data[0] if len(task.data) == 1 else task.data}
        else:
            report = {"result": _json_in(text) if _wants_json(result) else text}
    return _with_files(as_stored(report), files, result), spent


def _read_file(file: RemoteFile) -> Item | Unreadable:
    if file.data is None:
        return Unreadable(id=file.name, reason="a link is not fetched. Send its content.")
    ending = "" if PurePosixPath(file.name).suffix else guess_extension(file.media_type) or ""
    found = read_upload(Upload(file.name + ending, file.data))
    if isinstance(found, Item) and found.image:
        return Unreadable(id=found.id, reason="an image cannot be part of a result. Send text.")
    return found


def _with_files(
    found: StoredReport, files: list[Item | Unreadable], result: Typed | None
) -> StoredReport:
    """Append the files' text to the result. The report is partial if any file is left unread."""
    is_text = not (_wants_json(result) or found.nothing_found)
    read = [f"{one.id}:\n{one.text}" for one in files if isinstance(one, Item) and is_text]
    if read:
        own = "" if found.result is None else as_text(found.result)
        found = structs.replace(found, result="\n\n".join(filter(None, [own, *read])))
    losses = [f"{clip(one.id)}: {why}" for one in files if (why := _why_unread(one, is_text))]
    if not losses:
        return found
    reason = " ".join([found.reason or "", "The agent gave a file that was not read.", *losses])
    status = "partial" if found.status == "complete" else found.status
    return structs.replace(found, status=status, reason=reason.strip())


def _why_unread(file: Item | Unreadable, is_text: bool) -> str | None:
    if isinstance(file, Unreadable):
        return file.reason
    if not is_text:
        return "the result is not text. Put its content in the result."
    return describe_unread(file.unread)


def _wants_json(result: Typed | None) -> bool:
    return result is not None and schema_of(result).get("type") != "string"


def _json_in(text: str) -> Any:
    """Parse the text as JSON, bare or in a code fence. If that fails, return the text."""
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
