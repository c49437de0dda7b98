"""What `State` keeps for each task, step, question and proposed answer."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct, field

from signoff.core.budget import NOTHING, Spend
from signoff.core.contract import StopReason
from signoff.core.errors import LedgerError
from signoff.core.events import (
    ArtifactRef,
    Hash,
    Process,
    QuestionAsked,
    RemoteAttemptEnded,
    RemoteAttemptSent,
    Reused,
    StepFinished,
    StepStarted,
    TaskOpened,
    Verdict,
)
from signoff.core.labels import UNLABELLED, Labels
from signoff.core.tasks import TRANSITIONS, TaskState, attempt_id


class Task(Struct):
    id: str
    opened: TaskOpened
    parent: "Task | None"
    state: TaskState = "pending"
    attempts: int = 0
    verdicts: list[Verdict] = field(default_factory=list)
    report: Hash | None = None
    """The report of its latest finished attempt."""
    stop_reason: StopReason | None = None
    reason: str = ""
    """Why it is not accepted."""
    labels: Labels = UNLABELLED
    version: int = 1
    replaces: tuple["Task", ...] = ()
    replaced_by: "Task | None" = None
    given_up: str = ""
    """Why its flow went on without it."""
    may_have_acted: bool = False
    """It, or a task below it, has started an unsafe step."""
    assessment: Hash | None = None
    """That of the latest verdict that has one, so a crash on a retry loses no accepted cell."""
    redone_from: int = 0
    """How many verdicts it had when a person's mark last had it done again."""
    conversation: Hash | None = None
    """The tool loop that its next attempt goes on from."""
    conversation_from: int = 1
    """The attempt that began the latest one's conversation."""
    reused: Reused | None = None
    carried: Hash | None = None
    """The assessment of the cells that it started with, from a reused run."""
    passed_checks: str | None = None
    """The digest of the checks in code that last accepted it."""

    @property
    def frame(self) -> str:
        """The frame of its latest attempt."""
        return attempt_id(self.id, self.attempts)

    @property
    def frames(self) -> list[str]:
        """That one, after those of the attempts that it went on from."""
        return [attempt_id(self.id, n) for n in range(self.conversation_from, self.attempts + 1)]

    @property
    def accepted(self) -> bool:
        return self.state == "complete"

    @property
    def ended(self) -> bool:
        return not TRANSITIONS[self.state]

    @property
    def is_dropped(self) -> bool:
        return self.replaced_by is self

    @property
    def awaits_redo(self) -> bool:
        """A person's mark has reopened it, and its next attempt has not begun."""
        return not self.ended and self.attempts <= self.redone_from == len(self.verdicts) > 0

    def lineage(self) -> Iterator["Task"]:
        """This task, then its ancestors."""
        task: Task | None = self
        while task:
            yield task
            task = task.parent

    def reference(self, name: str, report: Hash | None = None) -> ArtifactRef:
        """Refer to one of its reports, by default the latest, as another task's input."""
        report = report or self.report
        assert report, "the task has no report yet"
        return ArtifactRef(
            id=name,
            version=self.version,
            hash=report,
            worker=self.opened.worker,
            items=self.opened.items,
            labels=sorted(self.labels),
            assessment=self.assessment if self.accepted else None,
        )

    def begin_attempt(self) -> None:
        self.attempts = len(self.verdicts) + 1
        if not self.conversation:
            self.conversation_from = self.attempts

    def move(self, to: TaskState) -> None:
        if to not in TRANSITIONS[self.state]:
            raise LedgerError(f"Task {self.id} cannot go from {self.state} to {to}.")
        self.state = to


class Artifacts(Mapping[str, ArtifactRef]):
    """The run's inputs and accepted results, by id. Built on demand, as few are ever read."""

    def __init__(self, given: Iterable[ArtifactRef], tasks: Mapping[str, Task]) -> None:
        self._given, self._tasks = {ref.id: ref for ref in given}, tasks

    def __getitem__(self, name: str) -> ArtifactRef:
        task = self._tasks.get(name)
        return task.reference(name) if task and task.accepted else self._given[name]

    def input(self, name: str) -> ArtifactRef:
        """One that a task has read. A person may have sent it back since."""
        return task.reference(name) if (task := self._tasks.get(name)) else self._given[name]

    def given(self, task: TaskOpened) -> list[ArtifactRef]:
        """What the task works from: the draft that it reviews, and its inputs."""
        inputs = [*map(self.input, task.inputs)]
        return [task.draft, *inputs] if task.draft else inputs

    def __iter__(self) -> Iterator[str]:
        yield from self._given
        yield from (name for name, task in self._tasks.items() if task.accepted)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Step(Struct, gc=False):
    started: StepStarted
    since: float
    """When its latest try started."""
    tries: int = 1
    finished: StepFinished | None = None
    charged: Spend = NOTHING
    seconds: float = 0.0
    by: Process | None = None
    """Where its latest try ran, if that was on a worker process."""

    @property
    def spent(self) -> Spend:
        dispatches = int(self.started.kind == "attempt")
        return self.charged + Spend(dispatches=dispatches, seconds=self.seconds)


def total_spent(steps: Collection[Step]) -> Spend:
    """The sum of their `spent`, without making one for each."""
    dispatches = sum(step.started.kind == "attempt" for step in steps)
    counted = Spend(dispatches=dispatches, seconds=sum(step.seconds for step in steps))
    return sum((step.charged for step in steps if step.charged is not NOTHING), counted)


class RemoteAttempt(Struct):
    """One try of an attempt that a worker process runs for the coordinator."""

    sent: RemoteAttemptSent
    by: Process | None = None
    ended: RemoteAttemptEnded | None = None


class Question(Struct):
    asked: QuestionAsked
    answer: str | None = None
    message: str | None = None
    reason: str = ""
    arguments: dict[str, Any] | None = None


class Requirement(Struct):
    """An acceptance criterion, the tasks that are named for it, and the ruling on those."""

    text: str
    tasks: tuple[str, ...] = ()
    is_met: bool = False
    fault: str | None = None


class Proposal(Struct):
    """The latest answer that a frame proposed, and how the root checks have gone."""

    answer: Hash | None = None
    verdict: Verdict | None = None
    needs_no_check: bool = False
    """It needs no root check, so it is accepted as soon as there are no gaps."""
    history: dict[str, Verdict] = field(default_factory=dict)
    refusals: list[str] = field(default_factory=list)
    """The keys of the refused proposals that count towards the team's attempts."""
    labels: Labels = UNLABELLED
    """The labels of the root checks' feedback."""
    left_open: dict[str, str] = field(default_factory=dict)
    criteria: dict[str, Requirement] = field(default_factory=dict)

    def withdraw_rulings(self) -> None:
        for one in self.criteria.values():
            one.is_met, one.fault = False, None

    def withdraw_verdict(self) -> None:
        """What the root checks last judged has changed, so they must run again."""
        self.withdraw_rulings()
        if self.verdict is not None:
            key, _ = self.history.popitem()
            self.refusals, self.verdict = [one for one in self.refusals if one != key], None
