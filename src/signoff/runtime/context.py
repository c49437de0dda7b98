"""`Context`: everything that a user's own flow can do in a run."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, NoReturn, TypeVar, Unpack, overload

from pydantic import BaseModel

from signoff.config.team import Team
from signoff.config.tools import Tool
from signoff.core import result
from signoff.core.budget import RESERVED
from signoff.core.contract import Artifact, Item, StopReason
from signoff.core.encoding import digest
from signoff.core.events import LeftOpen, QuestionKind
from signoff.core.failures import Code
from signoff.core.tasks import step_id
from signoff.models.model import Model
from signoff.runtime import approvals, concurrency, corrections, dispatch, gate, steps, tool_calls
from signoff.runtime.answer import propose
from signoff.runtime.delegation import Outcome, TaskOptions, TaskRequest
from signoff.runtime.frame import Frame
from signoff.runtime.project import Project
from signoff.runtime.signals import ResumableStop, Stopped
from signoff.runtime.structured_output import M, ThinkOptions, ask_model

T = TypeVar("T")


class News(BaseModel):
    """People's notes and waivers so far, and the budget that is left."""

    notes: list[str]
    waived: list[str]
    budget_left: dict[str, float]


class TrackRecord(BaseModel):
    """How many of a worker's attempts were accepted in this run, and what they cost."""

    accepted: int
    rejected: int
    tokens: int
    usd: float | None


class Context:
    """Give each step a key that is unique within the flow. The step is recorded under that key.

    On a resume the flow runs again from the top, and recorded steps return at once. So a flow may
    only branch on what steps return: use `record` for the clock, a random number or a file.
    """

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    @property
    def goal(self) -> str:
        return self._frame.state.started.goal

    @property
    def task(self) -> str:
        """What the flow above asked this team to do, or "" at the root."""
        return self._frame.opened.instruction if self._frame.opened else ""

    @property
    def team(self) -> Team:
        return self._frame.bound_team.team

    @property
    def model(self) -> Model:
        """The model that `think` calls."""
        return self._frame.bound_team.model

    @property
    def items(self) -> list[str]:
        """The ids of the items that this team must cover."""
        return list(self._frame.readable)

    @property
    def inputs(self) -> list[Artifact]:
        """The team's inputs. Its workers get them automatically."""
        state, journal = self._frame.state, self._frame.journal
        return [result.artifact(state.artifacts[name], journal) for name in self._frame.inputs]

    @property
    def project(self) -> Project:
        """What a team with the key `project` works on."""
        if self._frame.run.suite is None:
            raise LookupError("give the team the key `project`")
        return Project(self._frame, self._frame.run.suite)

    def read(self, item: str) -> Item:
        dispatch.check_items(self._frame, [item])
        self._frame.labels |= self._frame.item_labels
        return self._frame.item(item)

    async def delegate(self, key: str, worker: str, **options: Unpack[TaskOptions]) -> Outcome:
        """Give a worker a task. It is verified and retried here, and a failure does not raise."""
        _check_keywords("delegate", options, TaskOptions)
        if options.get("purpose", "work") not in ("work", "advice"):
            raise ValueError("purpose must be 'work' or 'advice'")
        return await concurrency.delegate_or_hedge(self._frame, key, TaskRequest(worker, options))

    async def gather(self, jobs: Iterable[Awaitable[T]], quorum: int | None = None) -> list[T]:
        """Run jobs concurrently, and return their results in order.

        All jobs of a list start at once. Those of a generator start as slots come free. With a
        quorum, it returns only accepted outcomes, and cancels the rest once it has that many.
        """
        if quorum is not None:
            return await concurrency.quorum(self._frame, jobs, quorum)
        return await concurrency.gather(jobs, concurrency.width(self._frame, jobs))

    def start(self, job: Awaitable[T]) -> asyncio.Future[T]:
        """Run a job in the background. The flow waits for it at its end, and fails if it raised."""
        started = asyncio.ensure_future(job)
        self._frame.jobs[started] = None
        return started

    async def first(self, key: str, jobs: Mapping[str, asyncio.Future[Any]]) -> str:
        """The name of the started job that finishes first."""
        name = await concurrency.first(self._frame, key, jobs)
        assert name is not None, "there is no timeout"
        return name

    @overload
    async def think(self, key: str, prompt: str, *, instructions: str = "") -> str: ...

    @overload
    async def think(
        self, key: str, prompt: str, answer: type[M], **options: Unpack[ThinkOptions[M]]
    ) -> M: ...

    async def think(
        self,
        key: str,
        prompt: str,
        answer: type[M] | None = None,
        **options: Unpack[ThinkOptions[M]],
    ) -> M | str:
        """Ask the team's model for text, or for an answer of a pydantic type."""
        _check_keywords("think", options, ThinkOptions)
        return await ask_model(self._frame, key, prompt, answer, options)

    async def call(self, key: str, tool: Tool | Callable[..., Any], /, **arguments: Any) -> Any:
        """Call a function once, and return its value as JSON data. Raises if it fails."""
        tool = tool if isinstance(tool, Tool) else Tool(python=tool)
        key, tool = corrections.call_again(self._frame, key, tool, arguments)
        called = await tool_calls.call(self._frame, key, tool, arguments)
        if called.error is not None:
            raise RuntimeError(called.error)
        return called.value

    async def ask(
        self, key: str, text: str, kind: QuestionKind = "clarification"
    ) -> approvals.Said:
        """Ask a person. The flow is suspended until they answer."""
        return approvals.ask(self._frame, f"{self._frame.step(key)} {digest(text)}", kind, text)

    def record(self, key: str, observe: Callable[[], T]) -> T:
        """Call `observe` once and record its JSON value. A resume returns the recorded value."""
        value: T = steps.remember(self._frame, self._frame.step(key), "record", observe)
        return value

    def news(self, key: str) -> News:
        """People's notes and waivers so far, and the budget that is left."""
        frame = self._frame
        return News(**steps.remember(frame, frame.step(key), "news", lambda: _news(frame)))

    def track_records(self, key: str) -> dict[str, TrackRecord]:
        """How each worker of this team has done in this run so far."""
        frame = self._frame
        found = steps.remember(frame, frame.step(key), "track", lambda: _track_records(frame))
        return {name: TrackRecord(**fields) for name, fields in found.items()}

    def leave_open(self, key: str, text: str) -> None:
        """Add `text` to the result's `unresolved`, whatever the answer says."""
        frame = self._frame
        frame.step(key)
        if key not in frame.state.proposals[frame.id].left_open:
            frame.journal.record(LeftOpen(frame=frame.id, key=key, text=text))

    async def propose(self, key: str, answer: Any = None, *, trial: bool = False) -> str:
        """Ask for sign-off, as returning from the flow does. Returns "" or the check's feedback.

        With `trial=True`, a refusal does not count towards the team's `attempts`.
        """
        return await propose(self._frame, key, answer, {}, trial=trial)

    def stop(self, stop_reason: StopReason, reason: str, *, code: Code | None = None) -> NoReturn:
        """End without sign-off. `code` tells `explain` what kind of ending it is."""
        raise Stopped(_not_satisfied(stop_reason), reason, code)

    def stop_unless_news(
        self,
        key: str,
        since: News,
        stop_reason: StopReason,
        reason: str,
        *,
        code: Code | None = None,
    ) -> None:
        """Stop. If a person then leaves a note or a waiver and resumes, go on from here."""
        if not _has_news(self._frame, key, since):
            raise ResumableStop(_not_satisfied(stop_reason), reason, code)


def _news(frame: Frame) -> News:
    state = frame.state
    left: dict[str, float] = {}
    for account, cap in gate.caps(frame):
        for name in RESERVED:
            if (limit := getattr(cap, name)) is not None:
                rest = round(limit - (getattr(state.spent[account], name) or 0), 4)
                left[name] = min(rest, left.get(name, rest))
    return News(notes=state.notes, waived=list(state.waivers), budget_left=left)


def _has_news(frame: Frame, key: str, since: News) -> bool:
    """Is there a new note or waiver? Only a yes is recorded, so that a resume looks again."""
    now = _news(frame)
    already_continued = steps.recorded(frame, step_id(frame.id, key), "value", "reprieve")
    if not already_continued and (now.notes, now.waived) == (since.notes, since.waived):
        return False
    steps.remember(frame, frame.step(key), "reprieve", lambda: True)
    return True


def _track_records(frame: Frame) -> dict[str, TrackRecord]:
    rulings, costs = frame.state.rulings, frame.state.cost_of_work
    return {
        name: TrackRecord(
            accepted=rulings[member.account, True],
            rejected=rulings[member.account, False],
            tokens=costs[member.account].tokens,
            usd=costs[member.account].usd,
        )
        for name, member in frame.bound_team.members.items()
    }


def _not_satisfied(stop_reason: StopReason) -> StopReason:
    if stop_reason == "satisfied":
        raise ValueError("only the ledger signs off: return the answer instead")
    return stop_reason


def _check_keywords(method: str, given: Mapping[str, object], known: type) -> None:
    for name in given:
        if name not in known.__annotations__:
            raise TypeError(f"{method}() has no argument {name!r}")
