"""The calls that a model worker makes: to tools, to other workers, for pages and to keep notes."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from msgspec import structs
from pydantic import BaseModel

from signoff.config.skills import SKILL_TOOLS
from signoff.config.tools import KitTool, Tool
from signoff.core import result
from signoff.core.chat import Call, Message, Signature
from signoff.core.contract import as_text
from signoff.core.encoding import well_formed_json
from signoff.core.errors import clip, suggest
from signoff.core.schemas import TEXT, Schema, choice, record_of
from signoff.core.stored import StoredReport
from signoff.models.profiles import Profile
from signoff.runtime import concurrency, tool_calls
from signoff.runtime.delegation import Outcome, TaskOptions, TaskRequest
from signoff.runtime.dispatch import delegate
from signoff.runtime.frame import Assignment
from signoff.runtime.structured_output import fault
from signoff.runtime.tool_calls import Called
from signoff.workers.model.pages import READ_MORE, Bookmark, Page, Pages
from signoff.workers.model.recap import KEEP_NOTES, Recap, Shown, fitted, shown
from signoff.workers.model.references import References
from signoff.workers.model.sources import Source

LOAD_SKILL = SKILL_TOOLS[0]


class _PageCall(BaseModel):
    result: str
    page: int


class _NotesCall(BaseModel):
    notes: str


class _WorkerCall(BaseModel):
    task: str


class _Result(NamedTuple):
    value: Source | _PageCall | str
    """Something new to quote, a page to show, or a plain reply such as an error."""
    outcome: Outcome | None = None


class CallRecord(BaseModel):
    """What the next attempt needs to know of the calls so far. The ledger has their results."""

    count: int
    ids: list[str]
    recap: Recap
    bookmarks: dict[str, Bookmark]
    opened: list[str]
    has_excerpt: bool


class Toolbox:
    def __init__(
        self, assignment: Assignment, given: Sequence[Source], prefix: str, profile: Profile
    ) -> None:
        self._frame, self._items, self._prefix = assignment.frame, assignment.task.items, prefix
        worker, team = assignment.member.worker, assignment.frame.bound_team.team
        self._is_small = profile.withdraws_tools
        self._pages = Pages(profile.page_size)
        self._references = References(assignment, self._pages, is_on=not (prefix or self._is_small))
        tools = map(self._references.with_texts, assignment.tools if assignment.may_act else ())
        self._tools = {tool.name: tool for tool in tools}
        self._workers = {name: team.workers[name] for name in worker.calls if assignment.may_act}
        self._failed: dict[str, list[Outcome]] = {name: [] for name in self._workers}
        self._count, self._ids = 0, set[str]()
        self._made: set[tuple[str, str]] = set()
        self._recap = Recap()
        self._unanswered: list[Shown] = []
        """The results that the model has yet to reply to."""
        self._has_excerpt = False
        """A result lacks something that no page of it shows."""
        self.has_repeated = False
        self._last_failure: list[tuple[str, str]] = []
        self.same_failures = 0
        """For how many turns in a row it has made the same calls, all of which failed."""
        self.shown = self._references.previews(given)
        """The given sources, as the first message shows them."""
        self.sources = [*given]
        """What a report may quote: those, and what the model has been shown of each result."""

    @property
    def own(self) -> list[Signature]:
        workers = (
            Signature(name=name, description=other.job, parameters=record_of(task=TEXT))
            for name, other in self._workers.items()
        )
        return [*(tool.signature for tool in self._tools.values()), *workers]

    @property
    def signatures(self) -> list[Signature]:
        """The same in every turn, since a change voids the prompt cache and any signed thinking."""
        own = self.own
        if self._is_small:
            return [*own, _read_more(choice(self._pages.long))] if self._pages.long else own
        ours = [_read_more(TEXT), KEEP_NOTES] if own else []
        return [*own, *(one for one in ours if all(one.name != taken.name for taken in own))]

    @property
    def takes_notes(self) -> bool:
        return KEEP_NOTES in self.signatures

    @property
    def has_failed(self) -> bool:
        """Has a worker that it called failed, with no later call in its place?"""
        return any(self._failed.values())

    def note_reply(self) -> None:
        """It has replied, so it has seen the latest results."""
        for name, page in ((one.name, one.page) for one in self._unanswered):
            if name and page:
                self._note_read(name, page)
        self._unanswered = []

    def _note_read(self, name: str, page: Page) -> None:
        page.mark_read()
        if self._pages.source(name).kind == "item":
            self._references.opened.add(name)

    def with_what_was_read(self, report: StoredReport) -> StoredReport:
        unread, opened = self._pages.unread, sorted(self._references.opened)
        read_whole = not (unread or self._has_excerpt)
        return structs.replace(report, read_whole=read_whole, unread=unread, opened=opened)

    # Running calls

    async def answer(self, asking: Message) -> list[Message]:
        """The exchange for one reply: its calls, then exactly one result for each."""
        keyed = [self._keyed(call) for call in asking.calls]
        # Decided before anything runs, so that a replay cannot decide otherwise.
        plans = [(key, call, self._take_failed(call.name)) for key, call in keyed]
        if any(self._tools[c.name].effects != "none" for _, c in keyed if c.name in self._tools):
            done = [await self._run(*plan) for plan in plans]
        else:
            width = self._frame.bound_team.team.concurrency
            done = await concurrency.gather((self._run(*plan) for plan in plans), width)
        self._count_failures(asking.calls, done)
        self._unanswered = [self._shown(*call, one) for call, one in zip(keyed, done, strict=True)]
        results = [
            Message(role="tool", text=one.text, answers=call)
            for (_, call), one in zip(keyed, self._unanswered, strict=True)
        ]
        calls = [_sendable(call) for _, call in keyed]
        return [asking.model_copy(update={"calls": calls}), *results]

    def _count_failures(self, calls: Sequence[Call], done: Sequence[_Result]) -> None:
        have_failed = all(isinstance(value, str) for value, _ in done)
        failure = [(call.name, call.arguments) for call in calls if have_failed]
        earlier = self.same_failures if failure == self._last_failure else 0
        self._last_failure, self.same_failures = failure, earlier + have_failed

    def _shown(self, key: str, call: Call, done: _Result) -> Shown:
        value, outcome = done
        self._note(key, call, is_error=isinstance(value, str))
        if outcome and not outcome.accepted:
            self._failed[outcome.worker].append(outcome)
        if isinstance(value, str):
            return Shown(value)
        if isinstance(value, _PageCall):
            try:
                name, page = value.result, self._pages.page(value.result, value.page)
            except ValueError as error:
                return Shown(_wrong_arguments(call, error))
        else:
            self._pages.add(key, value)
            preview = self._references.result_preview(key, self._tools.get(call.name))
            name, page = key, preview or self._pages.page(key, 1)
        if (source := self._pages.source(name)).kind == "call":
            self.sources.append(replace(source, text=page.text))
        if call.name == LOAD_SKILL:
            self._recap.skills[source.about] = shown(name, page).text
        return shown(name, page)

    def _note(self, key: str, call: Call, *, is_error: bool) -> None:
        self.has_repeated |= (call.name, call.arguments) in self._made
        self._made.add((call.name, call.arguments))
        if tool := self._tools.get(call.name):
            self._recap.add(key, call, is_unsafe=tool.effects == "unsafe", is_error=is_error)
        elif worker := self._workers.get(call.name):
            self._recap.add(key, call, is_unsafe=not worker.is_harmless, is_error=is_error)

    def _keyed(self, call: Call) -> tuple[str, Call]:
        """Number the call for its step key. Replace the server's id if missing or repeated."""
        number = self._count = self._count + 1
        call = call.model_copy(update={"arguments": well_formed_json(call.arguments)})
        spare = (f"sgnf{n:05}" for n in count(number))
        while not call.id or call.id in self._ids:
            call = call.model_copy(update={"id": next(spare)})
        self._ids.add(call.id)
        return f"{self._prefix}call-{number}", call

    def _take_failed(self, name: str) -> list[Outcome]:
        """The earlier failed calls to this worker, which a new call to it replaces."""
        taken = self._failed.get(name, [])
        if taken:
            self._failed[name] = []
        return taken

    async def _run(self, key: str, call: Call, replaces: list[Outcome]) -> _Result:
        if call.name not in (names := [signature.name for signature in self.signatures]):
            said = f"There is no tool {clip(call.name, 80)!r}. {suggest(call.name, names)}"
            return _Result(f"Error: {said} The tools are: {', '.join(names)}.")
        try:
            if tool := self._tools.get(call.name):
                arguments = tool.parse(_arguments(call))
            elif call.name in self._workers:
                request = _WorkerCall.model_validate(_arguments(call))
            elif call.name == READ_MORE:
                return _Result(_PageCall.model_validate(_arguments(call)))
            else:
                self._recap.notes = _NotesCall.model_validate(_arguments(call)).notes
                return _Result("Kept, in place of any earlier notes.")
        except ValueError as error:
            self._failed.get(call.name, []).extend(replaces)
            return _Result(_wrong_arguments(call, error))
        if tool is None:
            return await self._call_worker(key, call.name, request, replaces)
        return await self._call_tool(key, tool, arguments)

    async def _call_tool(self, key: str, tool: Tool, arguments: dict[str, Any]) -> _Result:
        called = await tool_calls.call(self._frame, key, tool, arguments, may_change=True)
        arguments = called.arguments
        _tell_witness(tool, called)
        if called.error is not None:
            return _Result(f"Error: {called.error}")
        self._has_excerpt |= called.is_excerpt
        text = as_text(called.value)
        self._references.note_call(tool, arguments, text)
        words = (value for value in arguments.values() if value and isinstance(value, str))
        # A citation names a page by its URL, so that is kept whole.
        about = clip(" ".join([tool.name, *words]), 200 + len(str(arguments.get("url", ""))))
        item = self._references.item_read_by(tool, arguments)
        return _Result(Source(called.source, text, "call", about, copy_of=item))

    async def _call_worker(
        self, key: str, name: str, request: _WorkerCall, replaces: list[Outcome]
    ) -> _Result:
        reason = f"{self._frame.members[-1].name} called it as a tool."
        options = TaskOptions(
            task=request.task, items=self._items, reason=reason, replaces=replaces
        )
        outcome = await delegate(self._frame, key, TaskRequest(name, options))
        if outcome.artifact:
            return _Result(Source(outcome.id, outcome.artifact.text, "call"), outcome)
        return _Result(f"Error: {name}'s work was not accepted: {outcome.reason}", outcome)

    # What outlasts the messages

    def recap(self, room: int, answered: Iterable[str]) -> str:
        """The notes, the calls, and as many of the latest results as fit in `room` characters."""
        if not self._count:
            return ""
        self._unanswered = [*fitted(self._unanswered, self._pages, room)]
        return self._recap.text(room, self._unanswered, answered)

    @property
    def record(self) -> CallRecord:
        return CallRecord(
            count=self._count,
            ids=sorted(self._ids),
            recap=self._recap,
            bookmarks=self._pages.bookmarks,
            opened=sorted(self._references.opened),
            has_excerpt=self._has_excerpt,
        )

    def restore(self, record: CallRecord) -> None:
        """Take over from the attempt before. Its calls are not run again."""
        self._count, self._ids = record.count, {*record.ids}
        self._recap, self._has_excerpt = record.recap, record.has_excerpt
        self._references.opened.update(record.opened)
        given = {one.id: one for one in self.sources}
        for name, mark in record.bookmarks.items():
            if mark.source in given:
                self._pages.add(name, given[mark.source], mark)
                continue
            text = self._text_of(mark.source)
            self.sources.append(Source(mark.source, text, "call", mark.about, copy_of=mark.copy_of))
            self._pages.add(name, self.sources[-1], mark)
            self._references.path_of_result(name)
        self._tell_witnesses()

    def _text_of(self, source: str) -> str:
        state, journal = self._frame.state, self._frame.journal
        if (step := state.steps.get(source)) and step.finished:
            return as_text(journal.load(step.finished.value)["value"])
        return result.artifact(state.artifacts.input(source), journal).text

    def _tell_witnesses(self) -> None:
        """Each attempt has a new browser tab, which must know what the model last saw."""
        state, load = self._frame.state, self._frame.journal.load
        earlier = state.tasks[self._frame.task].frames[:-1]
        for step in (step for frame in earlier for step in state.calls.get(frame, ())):
            tool, asked = self._tools.get(step.started.name), step.started.request
            if isinstance(tool, KitTool) and tool.witness and asked and step.finished:
                outcome = load(step.finished.value)
                _tell_witness(tool, Called(step.started.step, load(asked), **outcome))


def _tell_witness(tool: Tool, called: Called) -> None:
    if isinstance(tool, KitTool) and tool.witness and not called.did_nothing:
        tool.witness(tool.name, called.arguments, called.value)


def _wrong_arguments(call: Call, error: ValueError) -> str:
    return f"Error: {call.name} was not run. Its arguments are wrong: {fault(error)}."


def _read_more(result: Schema) -> Signature:
    parameters = record_of(result=result, page={"type": "integer", "minimum": 1})
    about = "Read a page of a long result or of a previewed source, by its id."
    return Signature(name=READ_MORE, description=about, parameters=parameters)


def _arguments(call: Call) -> Any:
    parsed = json.loads(call.arguments.strip() or "{}")
    return {} if parsed is None else parsed


def _sendable(call: Call) -> Call:
    """Servers refuse a history that holds arguments which are not a JSON object."""
    with suppress(ValueError):
        if isinstance(json.loads(call.arguments), dict):
            return call
    return call.model_copy(update={"arguments": "{}"})
