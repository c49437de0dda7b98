"""Where a function stands in a run: what it was given, what it has read, and who pays."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from signoff.core import closure
from signoff.core.contract import Brief, Item
from signoff.core.events import ErrandSent, QuestionAsked, TaskOpened
from signoff.core.filed import Filed
from signoff.core.hashing import digest
from signoff.core.permits import UNLABELLED, Labels
from signoff.core.state import State
from signoff.core.tasks import ROOT, step_id
from signoff.roster.result_type import Typed
from signoff.roster.tool import Tool
from signoff.runtime.crew import Crew, Seat
from signoff.runtime.lines import Lines
from signoff.runtime.reusing.offers import Reuse
from signoff.runtime.signals import Misfit
from signoff.store.journal import Journal


class Assignment(Struct, frozen=True):
    """One attempt, as the code that carries it out needs it."""

    frame: "Frame"
    seat: Seat
    task: TaskOpened
    brief: Brief
    result: Typed | None
    may_act: bool
    tools: Sequence[Tool] = ()


class Courier(Protocol):
    """What takes errands to worker processes, and notices when one of those is gone."""

    async def deliver(self, errand: ErrandSent) -> str | None:
        """Wait until no process has it any more, and give a process's reason for refusing it.

        Asked again, as by another coordinator, it waits for the same delivery.
        """

    async def recall(self, errand: ErrandSent) -> None: ...


@dataclass(slots=True)
class Run:
    """What all the frames of a run share in this process."""

    journal: Journal
    crew: Crew
    lines: Lines
    perform: Callable[[Assignment], Awaitable[Filed]]
    """Carries out an attempt. It is passed in, since workers and topologies are a layer above."""
    workspace: Path | None = None
    reuse: Reuse | None = None
    courier: Courier | None = None
    """The coordinator's, where attempts run on worker processes."""
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while an intent of this process competes with those of others."""
    packing: asyncio.Lock = field(default_factory=asyncio.Lock)
    questions: dict[str, list[QuestionAsked]] = field(default_factory=dict)
    """For each task that is here on an errand, what the coordinator is to ask for it."""
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    """Pulses when a reservation is settled."""

    @property
    def is_shared(self) -> bool:
        """Do other processes write steps to it too?"""
        return self.journal.state.origin.temporal is not None

    def pulse(self) -> None:
        self.settled.set()
        self.settled.clear()


@dataclass
class Frame:
    run: Run
    id: str
    crew: Crew
    opened: TaskOpened | None = None
    """The task that it works for. The root frame has none."""
    seats: tuple[Seat, ...] = ()
    """The workers whose budgets and permissions bind it."""
    feedback: str = ""
    given: Labels = UNLABELLED
    """The labels of what it was given, which it passes on to all its children."""
    labels: Labels = UNLABELLED
    """The labels of all that it has read."""
    closing: bool = False
    """It writes or checks the answer, so it may spend what was kept back for that."""
    thought: bool = False
    keys: set[str] = field(default_factory=set)
    jobs: dict[asyncio.Future[Any], None] = field(default_factory=dict)
    """What it started in the background, as an ordered set."""
    signed_at: int | None = None
    """How many keys it had used when its answer was accepted."""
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
        is_private = self.state.scope and not self.state.origin.public
        return self.crew.item_labels if is_private else self.crew.item_labels - {"private"}

    @property
    def workspace_labels(self) -> Labels:
        """It starts with the items, and holds whatever has been written there since."""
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
        """Under None are those that are about no item of this frame."""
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
        """Where an input is a team's table, a task on one item gets only that item's result."""
        task = self.state.tasks.get(name)
        if not (task and task.opened.team) or self.state.proposals[task.frame].answer:
            return {}
        rows = closure.speakers(self.state, task.frame)
        return {item: row.id for item, row in rows.items() if row.accepted and len(rows) > 1}

    def item(self, name: str) -> Item:
        """From the snapshot that the run started with."""
        return self.journal.item(name, self.state.started.items[name])

    def idempotency_key(self, task: TaskOpened | None, *call: str) -> str:
        """Work that names no item may have read any, so a change to any gives it a new key."""
        work, keys = task.work if task else "", self.state.started.keys
        if keys is None:
            return digest(self.journal.line, self.state.started_at, work, *call)
        items = task.items if task and task.items else keys.revisions
        revisions = filter(None, map(keys.revisions.get, items))
        return digest(keys.line, keys.at, work, *call, *revisions)

    def step(self, key: str) -> str:
        if key in self.keys:
            raise Misfit(f"The key {key!r} is used twice in {self.id}. Give each step its own.")
        self.keys.add(key)
        return step_id(self.id, key)
