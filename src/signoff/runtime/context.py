"""What a topology, or a user's own flow, is written against."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sized
from typing import Any, NoReturn, TypeVar, Unpack, overload

from pydantic import BaseModel

from signoff.core import result
from signoff.core.budget import RESERVED
from signoff.core.chat import Request, system, user
from signoff.core.contract import Artifact, Item, StopReason
from signoff.core.events import LeftOpen, QuestionKind
from signoff.core.hashing import digest
from signoff.core.schemas import Schema
from signoff.core.tasks import step_id
from signoff.roster.team import Team
from signoff.roster.tool import Tool
from signoff.runtime import (
    attempts,
    closing,
    gate,
    opening,
    parallel,
    people,
    steps,
    thinking,
    tool_calls,
)
from signoff.runtime.dispatch import delegate
from signoff.runtime.frame import Frame
from signoff.runtime.orders import Order, Outcome, Terms
from signoff.runtime.signals import Stopped

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)


class News(BaseModel):
    """What a flow may know of the world beyond its own steps."""

    notes: list[str]
    waived: list[str]
    budget_left: dict[str, float]


class TrackRecord(BaseModel):
    accepted: int
    rejected: int
    tokens: int
    usd: float | None


class Context:
    """Each step has a key of its own within the flow, and is recorded under it.

    To resume, the flow runs again from the top, and recorded steps return at once. So whatever it
    branches on must come from a step: use `record` for the clock, a random number or a file.
    """

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    @property
    def goal(self) -> str:
        return self._frame.state.started.goal

    @property
    def task(self) -> str:
        """What a flow above asked of this team, or ""."""
        return self._frame.opened.instruction if self._frame.opened else ""

    @property
    def team(self) -> Team:
        return self._frame.crew.team

    @property
    def items(self) -> list[str]:
        """The ids of the items that this team must cover."""
        return list(self._frame.readable)

    @property
    def inputs(self) -> list[Artifact]:
        """What this team was given. Its workers get these without being passed them."""
        state, load = self._frame.state, self._frame.journal.load
        return [result.artifact(state.artifacts[name], load) for name in self._frame.inputs]

    def read(self, item: str) -> Item:
        self._frame.labels |= self._frame.crew.item_labels
        return self._frame.item(item)

    async def delegate(self, key: str, worker: str, **terms: Unpack[Terms]) -> Outcome:
        """Give a worker a task. It is verified and retried here, and a failure does not raise."""
        if unknown := terms.keys() - Terms.__annotations__.keys():
            raise TypeError(f"delegate() has no argument {min(unknown)!r}")
        return await delegate(self._frame, key, Order(worker, terms))

    async def gather(self, jobs: Iterable[Awaitable[T]], quorum: int | None = None) -> list[T]:
        """Run jobs side by side, and give their results in order.

        A list's tasks are all opened at once. A generator is drawn from as places come free.
        With a quorum, the rest are called off once that many outcomes are accepted.
        """
        frame, accepted = self._frame, 0

        def enough(value: T) -> bool:
            nonlocal accepted
            accepted += isinstance(value, Outcome) and value.accepted
            return accepted == quorum

        width = len(jobs) if isinstance(jobs, Sized) else self.team.concurrency
        if quorum is None:
            return await parallel.gather(jobs, width)
        keys, started = set(frame.keys), set(frame.jobs)
        results = await parallel.gather(jobs, width, enough)
        for job in frame.jobs.keys() - started:
            await self._call_off(job)
        for key in sorted(frame.keys - keys):
            if task := frame.state.tasks.get(step_id(frame.id, key)):
                attempts.cancel(frame, task, f"The quorum of {quorum} was reached without it.")
        return results

    def start(self, job: Awaitable[T]) -> asyncio.Future[T]:
        """Run a job in the background. The flow's end waits for it."""
        started = asyncio.ensure_future(job)
        self._frame.jobs[started] = None
        return started

    async def first(
        self, key: str, jobs: Mapping[str, asyncio.Future[Any]], timeout: float | None = None
    ) -> str | None:
        """The name of the started job that finishes first, or None if time runs out."""
        return await parallel.first(self._frame, key, jobs, timeout)

    async def drop(self, key: str, job: asyncio.Future[Outcome], *, by: Outcome) -> None:
        """Call off the task that was started under this key, since another has done its work."""
        frame = self._frame
        await self._call_off(job)
        if task := frame.state.tasks.get(step_id(frame.id, key)):
            attempts.cancel(frame, task, f"{by.id} finished first.")
            opening.replace(frame, task, by=frame.state.tasks[by.id])

    @overload
    async def think(self, key: str, prompt: str, *, instructions: str = "") -> str: ...

    @overload
    async def think(
        self,
        key: str,
        prompt: str,
        answer: type[M],
        *,
        instructions: str = "",
        check: Callable[[M], None] | None = None,
        shape: Schema | None = None,
        shorter: str | None = None,
    ) -> M: ...

    async def think(
        self,
        key: str,
        prompt: str,
        answer: type[M] | None = None,
        *,
        instructions: str = "",
        check: Callable[[M], None] | None = None,
        shape: Schema | None = None,
        shorter: str | None = None,
    ) -> M | str:
        """Ask the team's model. If `check` raises ValueError, the model is told and asked again.

        `shape` is a stricter schema than the answer's own, and `shorter` is the prompt to use if
        this one does not fit the model's window.
        """

        def request(text: str) -> Request:
            return Request(
                purpose=answer.__name__.lower() if answer else "text",
                messages=[*([system(instructions)] if instructions else []), user(text)],
                shape=(shape or answer.model_json_schema()) if answer else None,
            )

        def parse(reply: Any) -> M | str:
            if answer is None:
                return str(reply)
            value = answer.model_validate(reply)
            if check:
                check(value)
            return value

        smaller = request(shorter) if shorter and shorter != prompt else None
        return await thinking.think(
            self._frame, key, request(prompt), parse, self._frame.crew.model, smaller
        )

    async def call(self, key: str, tool: Tool | Callable[..., Any], /, **arguments: Any) -> Any:
        """Call a function once, and give its value as JSON data. Raises if it fails."""
        tool = tool if isinstance(tool, Tool) else Tool(python=tool)
        called = await tool_calls.call(self._frame, key, tool, arguments)
        if called.error is not None:
            raise RuntimeError(called.error)
        return called.value

    async def ask(self, key: str, text: str, kind: QuestionKind = "clarification") -> str:
        """A person's answer. The flow is suspended until there is one."""
        return people.ask(self._frame, f"{self._frame.step(key)} {digest(text)}", kind, text)

    def record(self, key: str, observe: Callable[[], T]) -> T:
        """JSON data that may differ from run to run, as it was the first time."""
        value: T = steps.remember(self._frame, self._frame.step(key), "record", observe)
        return value

    def news(self, key: str) -> News:
        return News(**steps.remember(self._frame, self._frame.step(key), "news", self._news))

    def track_records(self, key: str) -> dict[str, TrackRecord]:
        """How each worker of this team has done in this run so far."""
        found = steps.remember(self._frame, self._frame.step(key), "track", self._track_records)
        return {name: TrackRecord(**record) for name, record in found.items()}

    def leave_open(self, key: str, text: str) -> None:
        """Put this among the result's `unresolved`, whatever the answer says."""
        frame = self._frame
        frame.step(key)
        if key not in frame.state.proposals[frame.id].left_open:
            frame.journal.record(LeftOpen(frame=frame.id, key=key, text=text))

    async def propose(self, key: str, answer: Any = None, *, trial: bool = False) -> str:
        """Ask for sign-off, and get "" or the root check's feedback. Returning does this too.

        A refused trial does not count towards the team's `attempts`.
        """
        return await closing.propose(self._frame, key, answer, trial=trial)

    def stop(self, stop_reason: StopReason, reason: str) -> NoReturn:
        """End without sign-off."""
        if stop_reason == "satisfied":
            raise ValueError("only the ledger signs off: return the answer instead")
        raise Stopped(stop_reason, reason)

    def stop_unless_news(self, key: str, since: News, stop_reason: StopReason, reason: str) -> None:
        """Stop. If a person then leaves a note or a waiver and resumes, go on from here."""
        frame, now = self._frame, self._news()
        went_on = steps.recorded(frame, step_id(frame.id, key), "value", "reprieve")
        if not went_on and (now.notes, now.waived) == (since.notes, since.waived):
            self.stop(stop_reason, reason)
        steps.remember(frame, frame.step(key), "reprieve", lambda: True)

    async def _call_off(self, job: asyncio.Future[Any]) -> None:
        await parallel.stop([job])
        del self._frame.jobs[job]

    def _track_records(self) -> dict[str, TrackRecord]:
        state = self._frame.state
        return {
            name: TrackRecord(
                accepted=state.rulings[seat.account, True],
                rejected=state.rulings[seat.account, False],
                tokens=state.spent[seat.account].tokens,
                usd=state.spent[seat.account].usd,
            )
            for name, seat in self._frame.crew.seats.items()
        }

    def _news(self) -> News:
        state = self._frame.state
        left: dict[str, float] = {}
        for account, cap in gate.caps(self._frame):
            for name in RESERVED:
                if (limit := getattr(cap, name)) is not None:
                    rest = round(limit - (getattr(state.spent[account], name) or 0), 4)
                    left[name] = min(rest, left.get(name, rest))
        return News(notes=state.notes, waived=list(state.waivers), budget_left=left)
