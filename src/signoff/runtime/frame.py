"""What the engine passes around: a `Frame` for each running function, and their shared `Run`.

Workers get an `Assignment` and checks get a `Submission`. Features above the engine plug in as an
`Extension` or a `Cluster`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from signoff.config.result_type import Typed
from signoff.config.team import Worker
from signoff.config.tools import Tool
from signoff.core import closure
from signoff.core.chat import Message, Reply, Request
from signoff.core.contract import Brief, Image, Item
from signoff.core.events import (
    Event,
    Hash,
    QuestionAsked,
    RootChecked,
    StepStarted,
    TaskOpened,
    Verdict,
)
from signoff.core.labels import UNLABELLED, Labels
from signoff.core.records import Task
from signoff.core.state import State
from signoff.core.stored import Snapshot, StoredReport
from signoff.core.tasks import ROOT, step_id
from signoff.models.model import Model
from signoff.models.pool import ModelPool
from signoff.programs.sandbox import BARE, Environment
from signoff.project.suite import Suite
from signoff.runtime.bound_team import BoundTeam, BoundWorker
from signoff.runtime.delegation import TaskRequest
from signoff.runtime.signals import ReplayMismatch
from signoff.store.journal import Journal


@dataclass
class Frame:
    """One running function: the root flow, an attempt at a task, or the check of an attempt."""

    run: "Run"
    id: str
    bound_team: BoundTeam
    opened: TaskOpened | None = None
    """The task that it works for. The root frame has none."""
    members: tuple[BoundWorker, ...] = ()
    """The worker that it runs, and those above. All of their budgets and permissions apply."""
    feedback: str = ""
    given: Labels = UNLABELLED
    """The labels of its inputs. Every child task inherits them."""
    labels: Labels = UNLABELLED
    """The labels of everything that it has read so far."""
    closing: bool = False
    """It writes or checks the final answer, so it may spend the budget reserved for that."""
    called_model: bool = False
    keys: set[str] = field(default_factory=set)
    """The step keys that it has used."""
    jobs: dict[asyncio.Future[Any], None] = field(default_factory=dict)
    """Its background jobs, as an ordered set."""
    signed_at: int | None = None
    """How many keys it had used when its answer was accepted."""
    last_request: tuple[Sequence[Message], Hash] = ((), "")
    """The messages that its tool loop last stored, which the next request adds to."""
    conversation: Hash | None = None
    """What its tool loop has left for the next attempt."""
    journal: Journal = field(init=False)
    state: State = field(init=False)

    def __post_init__(self) -> None:
        self.journal, self.state = self.run.journal, self.run.journal.state

    @property
    def task(self) -> str:
        return self.opened.task if self.opened else ROOT

    @property
    def scope(self) -> list[str]:
        return self.opened.items if self.opened else self.state.scope

    @property
    def workspace(self) -> str | None:
        return str(self.run.workspace) if self.run.workspace else None

    @property
    def item_labels(self) -> Labels:
        has_files = self.state.scope or self.state.started.origin.project
        is_private = has_files and not self.state.origin.public
        return (
            self.bound_team.item_labels if is_private else self.bound_team.item_labels - {"private"}
        )

    @property
    def workspace_labels(self) -> Labels:
        """The labels of the items, which start out in the workspace, and of all written since."""
        return self.state.workspace_labels | self.item_labels

    @cached_property
    def readable(self) -> Collection[str]:
        """The items of the scope that a worker can be given, as an ordered set."""
        return dict.fromkeys(self.opened.items) if self.opened else self.state.started.items

    @cached_property
    def inputs(self) -> Sequence[str]:
        return self.opened.inputs if self.opened else [ref.id for ref in self.state.started.inputs]

    @cached_property
    def inputs_by_item(self) -> dict[str | None, list[str]]:
        """The ids of its inputs for each item. Those about none of its items are under None."""
        about: dict[str | None, list[str]] = {}
        for name in self.inputs:
            items: list[str | None] = [
                item for item in self.state.artifacts[name].items if item in self.readable
            ]
            rows = self._rows_of(name)
            for item in items or [None]:
                about.setdefault(item, []).append(rows.get(item, name))
        return about

    def _rows_of(self, name: str) -> dict[str | None, str]:
        """If an input is a team's table, a task on one item gets only that item's row."""
        task = self.state.tasks.get(name)
        if not (task and task.opened.team) or self.state.proposals[task.frame].answer:
            return {}
        rows = closure.deciding_tasks(self.state, task.frame)
        return {item: row.id for item, row in rows.items() if row.accepted and len(rows) > 1}

    def item(self, name: str) -> Item:
        """The item as it was when the run started."""
        return self.journal.item(name, self.state.started.items[name])

    def step(self, key: str) -> str:
        """Claim a key, and return the id of its step."""
        if key in self.keys:
            raise ReplayMismatch(
                f"The key {key!r} is used twice in {self.id}. Give each step its own."
            )
        self.keys.add(key)
        return step_id(self.id, key)


@dataclass(slots=True)
class Run:
    """What all the frames of a run share in this process.

    Workers and checks are layers above the engine, so it gets them as functions.
    """

    journal: Journal
    bound_team: BoundTeam
    models: ModelPool
    perform: Callable[["Assignment"], Awaitable[StoredReport]]
    """Carries out an attempt: `workers.registry.perform`."""
    verify: Callable[["Submission"], Awaitable[Verdict]]
    """Checks a report: `checks.verifier.verify`."""
    check_answer: Callable[[Frame, Frame], Awaitable[Verdict]]
    """Runs the root checks: `checks.root.check_answer`."""
    check_criteria: Callable[[Frame, Frame], Awaitable[None]]
    tool_names: Callable[[Worker], list[str]]
    workspace: Path | None = None
    environment: Environment = BARE
    """What sandboxed programs get besides the workspace."""
    suite: Suite | None = None
    """Runs the tests of the team's project, if it has one."""
    extensions: Sequence["Extension"] = ()
    cluster: "Cluster | None" = None
    stand_in: Callable[[Request, Model], Reply] | None = None
    """In a dry run, it answers in place of every model."""
    questions: dict[str, list[QuestionAsked]] = field(default_factory=dict)
    """On a worker process: for each task, the questions that the coordinator is to ask for it."""
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    """Wakes the steps that wait for budget, when a reservation is released."""

    async def workspace_changed(self) -> None:
        """Call it before recording the outcome of a step that may have changed the workspace."""
        if self.cluster and self.workspace:
            await self.cluster.save_workspace(self.workspace)

    def wake_waiters(self) -> None:
        self.settled.set()
        self.settled.clear()


class Assignment(Struct, frozen=True):
    """What a worker kind needs to carry out one attempt."""

    frame: Frame
    member: BoundWorker
    task: TaskOpened
    brief: Brief
    result: Typed | None
    may_act: bool
    tools: Sequence[Tool] = ()


class Submission(Struct, frozen=True):
    """A report, with what the verifier needs to check it."""

    frame: Frame
    """The frame of the check, not that of the attempt."""
    worker: Worker
    task: Task
    report: StoredReport
    brief: Callable[[], Brief]
    typed: Typed | None
    items: dict[str, Snapshot]
    """Loaded again, because the worker could have changed the copies in its brief. Empty for a
    team, whose own workers were checked against them."""

    @property
    def images(self) -> dict[str, Image]:
        return {name: item.image for name, item in self.items.items() if item.image}


class Extension:
    """Hooks into the life of a task, for features above the engine such as reuse and forks."""

    def choose_worker(
        self, frame: Frame, task: str, member: BoundWorker, request: TaskRequest
    ) -> BoundWorker:
        """Return the worker for a task that the flow gave to `member`."""
        return member

    async def before_attempt(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        """Runs before each attempt. It may end the task, or raise a Signal."""

    async def after_task(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        """Runs once the task has ended, before the flow gets its outcome."""

    def known_verdict(self, frame: Frame, key: str, answer: Hash | None) -> RootChecked | None:
        """An earlier verdict on this answer, to use in place of the root checks."""
        return None

    def before_stop(self, journal: Journal) -> None:
        """Runs once all work has ended, before the run's stop is recorded. It can raise Suspended
        to keep the run from being signed off."""


class Cluster(Protocol):
    """This process's part in a run that several processes write to."""

    async def record_intent(self, admitted: Callable[[], Awaitable[StepStarted]]) -> StepStarted:
        """Pass the gate and record the intent, with no other process's intent in between."""

    async def save_workspace(self, folder: Path) -> None: ...

    def notice(self, event: Event) -> None:
        """Called for each event, whichever process wrote it."""

    async def send(
        self, parent: Frame, member: BoundWorker, task: Task, request: TaskRequest
    ) -> None:
        """Have a worker process make one try at the task's attempt."""

    async def watch_remote_attempts(self) -> None:
        """Wait on the remote attempts that an earlier coordinator sent."""

    async def recall_remote_attempts(self) -> None: ...
