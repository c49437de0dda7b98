"""The calls that a model worker makes: to tools, to other workers, and for more pages."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from pydantic import BaseModel

from signoff.config.tools import KitTool
from signoff.core.chat import Call, Message, Signature
from signoff.core.contract import as_text
from signoff.core.encoding import well_formed_json
from signoff.core.errors import clip, suggest
from signoff.core.schemas import TEXT, Schema, choice, record_of
from signoff.models.profiles import Profile
from signoff.runtime import concurrency, tool_calls
from signoff.runtime.delegation import Outcome, TaskOptions, TaskRequest
from signoff.runtime.dispatch import delegate
from signoff.runtime.frame import Assignment
from signoff.runtime.structured_output import fault
from signoff.workers.model.sources import Source

READ_MORE = "read_more"


class Turn(BaseModel):
    result: str
    page: int


class _WorkerCall(BaseModel):
    task: str


class _Result(NamedTuple):
    text: str
    source: str | None = None
    """Its id, if it can be cited. If not, the text is an error."""
    outcome: Outcome | None = None
    footer: str | None = None
    """Set where the text is a page already."""


class Toolbox:
    def __init__(self, assignment: Assignment, prefix: str, profile: Profile) -> None:
        self._frame, self._items, self._prefix = assignment.frame, assignment.task.items, prefix
        worker, team = assignment.member.worker, assignment.frame.bound_team.team
        self._tools = {tool.name: tool for tool in assignment.tools if assignment.may_act}
        self._workers = {name: team.workers[name] for name in worker.calls if assignment.may_act}
        self._asked: dict[str, str] = {}
        self._ids: set[str] = set()
        self._numbers = count(1)
        self._failed: dict[str, list[Outcome]] = {name: [] for name in self._workers}
        self._offers_pages_late = profile.withdraws_tools
        self.pages = Pages(profile.page_size)
        self.sources: list[Source] = []
        """What the model has been shown of each result."""

    @property
    def signatures(self) -> list[Signature]:
        """The same in every turn, since a change voids the prompt cache and any signed thinking."""
        workers = (
            Signature(name=name, description=other.job, parameters=record_of(task=TEXT))
            for name, other in self._workers.items()
        )
        own = [*(tool.signature for tool in self._tools.values()), *workers]
        if self._offers_pages_late:
            return [*own, _read_more(choice(self.pages.results))] if self.pages.results else own
        is_taken = any(one.name == READ_MORE for one in own)
        return [*own, _read_more(TEXT)] if own and not is_taken else own

    def with_effects(self, calls: list[Call]) -> list[Call]:
        """The calls that may have had side effects."""
        acting = {name for name, tool in self._tools.items() if tool.effects != "none"}
        acting |= {name for name, worker in self._workers.items() if not worker.is_harmless}
        return [call for call in calls if call.name in acting]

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
        results = [
            Message(role="tool", text=self._shown(key, one), answers=call)
            for (key, call), one in zip(keyed, done, strict=True)
        ]
        calls = [_sendable(call) for _, call in keyed]
        return [asking.model_copy(update={"calls": calls}), *results]

    def _shown(self, key: str, done: _Result) -> str:
        text, source, outcome, footer = done
        if outcome and not outcome.accepted:
            self._failed[outcome.worker].append(outcome)
        if source is None:
            return f"Error: {text}"
        if footer is None:
            text, footer = self.pages.first(key, source, text)
        self.sources.append(Source(source, text, "call", self._asked.get(source, "")))
        return f"Result of {source.rpartition('/')[2]}:\n{text}{footer}"

    def _keyed(self, call: Call) -> tuple[str, Call]:
        """Number the call for its step key. Replace the server's id if missing or repeated."""
        number = next(self._numbers)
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
            return _Result(f"{said} The tools are: {', '.join(names)}.")
        try:
            if tool := self._tools.get(call.name):
                arguments = tool.parse(_arguments(call))
            elif call.name in self._workers:
                request = _WorkerCall.model_validate(_arguments(call))
            else:
                source, page, footer = self.pages.turn(Turn.model_validate(_arguments(call)))
                return _Result(page, source, footer=footer)
        except ValueError as error:
            self._failed.get(call.name, []).extend(replaces)
            return _Result(f"{call.name} was not run. Its arguments are wrong: {fault(error)}.")
        if tool is None:
            return await self._call_worker(key, call.name, request, replaces)
        called = await tool_calls.call(self._frame, key, tool, arguments, may_change=True)
        arguments = called.arguments
        if isinstance(tool, KitTool) and tool.witness and not called.did_nothing:
            tool.witness(tool.name, arguments, called.value)
        if called.error is not None:
            return _Result(called.error)
        self.pages.has_excerpt |= called.is_excerpt
        words = (value for value in arguments.values() if value and isinstance(value, str))
        self._asked[called.source] = clip(" ".join([tool.name, *words]))
        return _Result(as_text(called.value), called.source)

    async def _call_worker(
        self, key: str, name: str, request: _WorkerCall, replaces: list[Outcome]
    ) -> _Result:
        reason = f"{self._frame.members[-1].name} called it as a tool."
        options = TaskOptions(
            task=request.task, items=self._items, reason=reason, replaces=replaces
        )
        outcome = await delegate(self._frame, key, TaskRequest(name, options))
        if outcome.artifact:
            return _Result(outcome.artifact.text, outcome.id, outcome)
        return _Result(f"{name}'s work was not accepted: {outcome.reason}", None, outcome)


def _read_more(result: Schema) -> Signature:
    parameters = record_of(result=result, page={"type": "integer", "minimum": 1})
    about = "Read another page of a result that says it has more pages."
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


class Pages:
    """Long tool results, which the ledger keeps whole and the model reads a page at a time."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._pages: dict[str, tuple[str, list[str]]] = {}
        self._unread: set[tuple[str, int]] = set()
        self.has_excerpt = False
        """A result lacks something that no page of it shows."""

    @property
    def all_read(self) -> bool:
        return not (self._unread or self.has_excerpt)

    @property
    def results(self) -> list[str]:
        """Those that have more than one page."""
        return list(self._pages)

    def first(self, key: str, source: str, text: str) -> tuple[str, str]:
        """The first page, and a line about the others."""
        if len(text) <= self._size:
            return text, ""
        pages = list(_paged(text, self._size))
        self._pages[key] = source, pages
        self._unread |= {(key, number) for number in range(2, len(pages) + 1)}
        return pages[0], _footer(key, 1, len(pages))

    def turn(self, to: Turn) -> tuple[str, str, str]:
        """The id of the result, the page, and a line about the others."""
        if to.result not in self._pages:
            raise ValueError(f"{to.result!r} has no pages. {suggest(to.result, self._pages)}")
        source, pages = self._pages[to.result]
        if not 1 <= to.page <= len(pages):
            raise ValueError(f"{to.result} has the pages 1 to {len(pages)}")
        self._unread.discard((to.result, to.page))
        return source, pages[to.page - 1], _footer(to.result, to.page, len(pages))


def _paged(text: str, size: int) -> Iterator[str]:
    start = 0
    while len(text) - start > size:
        cuts = (text.rfind(gap, start + size // 2, start + size) for gap in ("\n", " "))
        end = next((cut + 1 for cut in cuts if cut > 0), start + size)
        yield text[start:end]
        start = end
    yield text[start:]


def _footer(key: str, number: int, pages: int) -> str:
    return f'\n[Page {number} of {pages}. For another, call {READ_MORE} with result "{key}".]'
