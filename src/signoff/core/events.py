"""Everything that a ledger can say. These classes are the stored format.

A `Hash` names a JSON value in the ledger's content store, so events stay small.
"""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from signoff.core.budget import Budget, Spend
from signoff.core.contract import Checker, Record, StopReason
from signoff.core.permits import Effects, Label
from signoff.core.tasks import Purpose, TaskState

FORMAT = 1

Hash = str
StepKind = Literal["attempt", "model", "tool", "value"]
Fingerprints = dict[str, dict[str, str]]
"""For each worker, a digest of each thing that shapes its work, such as its job and its code."""
QuestionKind = Literal["approval", "plan", "unknown_effect", "clarification"]

ANSWERS: dict[QuestionKind, tuple[str, ...]] = {
    "approval": ("approve", "deny"),
    "plan": ("approve", "deny"),
    "unknown_effect": ("retry", "applied", "skip"),
}
"""A clarification is answered in free text."""


class Caller(Record):
    """The request with which another program started a run through a server."""

    message: str
    """The caller's id for it."""
    context: str | None = None
    briefed: bool = False
    """It was another signoff's brief, so a report is owed."""


class Origin(Record):
    """How a run was launched, so that a resume needs nothing but its id."""

    flow: str
    lineups: list[list[str]] = Field(default_factory=list)
    """The workers of each team in which their order matters."""
    team_file: str | None = None
    default_team: bool = False
    model: dict[str, Any] | None = None
    """The settings of a model that was given over the team's own."""
    budget: Budget = Budget()
    """The caps that were given over the team's own."""
    settings: dict[str, str] = Field(default_factory=dict)
    fields: list[str] = Field(default_factory=list)
    """The columns that were asked of the default team."""
    folder: str = ""
    encoding: str | None = None
    temporal: str | None = None
    """The server through which worker processes carry it out."""
    queue: str | None = None
    """Where its coordinator waits for one of them."""
    definition: dict[str, str] = Field(default_factory=dict)
    """A digest of each part of the team, which such a process must have too."""
    caller: Caller | None = None
    """Only in the run's first event."""


class ArtifactRef(Record):
    """An accepted report, without its content."""

    id: str
    version: int
    hash: Hash
    worker: str
    items: list[str]
    labels: list[Label]


class Verdict(Record):
    accepted: bool
    checked_by: list[Checker] = Field(default_factory=list)
    feedback: str = ""


class Reused(Record):
    """The task of an earlier run whose accepted report stands in for an attempt."""

    run: str
    task: str
    report: Hash


class Deed(Record):
    """An unsafe step that was started by a run with which this one shares its beginning."""

    run: str
    step: str
    at: float
    """With `step`, it tells the deed from any other, and is the same in each copy of the event."""
    name: str
    worker: str | None
    """None for a call by the root's flow."""
    items: list[str]


class Table(Record):
    """Where a run's rows come from. Their ids are `file`, `#`, and 1 to `rows`."""

    file: str
    rows: int
    sheet: str | None = None

    @property
    def ids(self) -> list[str]:
        return [f"{self.file}#{number}" for number in range(1, self.rows + 1)]


class Process(Record):
    host: str
    pid: int
    space: str | None = None
    """Equal for processes that can see each other's pids."""

    def __str__(self) -> str:
        return f"{self.pid}@{self.host}"


class RunStarted(Record):
    type: Literal["run_started"] = "run_started"
    format: int
    goal: str
    items: dict[str, Hash]
    unreadable: dict[str, str]
    files: list[str]
    """The files and tables that the items were read from."""
    table: Table | None = None
    originals: dict[str, str] = Field(default_factory=dict)
    """For each document that was converted to text, the SHA-256 of its file."""
    inputs: list[ArtifactRef]
    """What an earlier run accepted, where this one follows it up."""
    budget: Budget
    origin: Origin
    workers: Fingerprints = Field(default_factory=dict)
    reuses: str | None = None
    """The run whose accepted work is carried over, where nothing that it rests on has changed."""


class RunResumed(Record):
    type: Literal["run_resumed"] = "run_resumed"
    budget: Budget
    origin: Origin
    workers: Fingerprints = Field(default_factory=dict)


class RunTaken(Record):
    """A worker process has become its coordinator."""

    type: Literal["run_taken"] = "run_taken"
    by: Process


class RunForked(Record):
    """The events before this one are copies of those of another run."""

    type: Literal["run_forked"] = "run_forked"
    run: str
    at: int
    line: str
    """The first run of its line, whose idempotency keys it keeps."""


class KinActed(Record):
    type: Literal["kin_acted"] = "kin_acted"
    deeds: list[Deed]


class RunStopped(Record):
    type: Literal["run_stopped"] = "run_stopped"
    stop_reason: StopReason
    reason: str = ""
    interrupted: bool = False
    """Its process was told to stop. Neither the team nor a person decided anything of the run."""


class TaskOpened(Record):
    type: Literal["task_opened"] = "task_opened"
    task: str
    frame: str
    worker: str
    """Dotted where the worker belongs to a nested team."""
    work: str
    """A digest of worker, instruction, items and inputs: equal for a repeat of the same work."""
    purpose: Purpose = "work"
    team: bool = False
    instruction: str = ""
    reason: str
    stop_when: str
    criteria: str = ""
    feedback: str = ""
    form: str = ""
    """A digest of the result type and the ban on tools that the flow gave, if it gave any."""
    items: list[str] = Field(default_factory=list)
    inputs: list[str] = Field(default_factory=list)
    draft: ArtifactRef | None = None
    """For a review: the work to be reviewed, which nobody has accepted yet."""
    missing: list[str] = Field(default_factory=list)
    labels: list[Label] = Field(default_factory=list)


class TaskReplaced(Record):
    """The duty to be accepted passes from one task to another of the same frame."""

    type: Literal["task_replaced"] = "task_replaced"
    task: str
    by: str


class TaskEnded(Record):
    """A task ends with no verdict: it was refused, denied, waived or called off."""

    type: Literal["task_ended"] = "task_ended"
    task: str
    state: Literal["failed", "canceled"]
    stop_reason: StopReason
    reason: str


class ErrandSent(Record):
    """One try at a task's attempt is left to a worker process, which writes its steps."""

    type: Literal["errand_sent"] = "errand_sent"
    errand: int
    task: str
    queue: str
    result: Hash | None = None
    """The schema that the flow gave in place of the worker's own."""
    talk_only: bool = False
    closing: bool = False


class ErrandTaken(Record):
    type: Literal["errand_taken"] = "errand_taken"
    errand: int
    by: Process


class ErrandEnded(Record):
    type: Literal["errand_ended"] = "errand_ended"
    errand: int
    word: Hash | None = None
    """What the process has for the coordinator: questions, or why it could not go on."""
    lost: bool = False
    """The coordinator gave up on the process, which can write no more."""


class StepStarted(Record):
    """Intent. It is durable before the step runs, and is written again for each try."""

    type: Literal["step_started"] = "step_started"
    step: str
    task: str
    kind: StepKind
    name: str
    identity: str = ""
    model: str | None = None
    effects: Effects = "none"
    request: Hash | None = None
    reserved: Spend | None = None
    leaves: list[Label] | None = None
    """Set if it may write to the workspace: the labels of what it would put there."""


class StepFinished(Record):
    type: Literal["step_finished"] = "step_finished"
    step: str
    value: Hash
    spent: Spend | None = None
    labels: list[Label] = Field(default_factory=list)


class StepInterrupted(Record):
    """A try ended with no outcome, so the step is still to do."""

    type: Literal["step_interrupted"] = "step_interrupted"
    step: str
    reason: str
    spent: Spend | None = None
    blocked: bool = False
    """It waits for a person."""


class AttemptJudged(Record):
    type: Literal["attempt_judged"] = "attempt_judged"
    task: str
    verdict: Verdict
    state: TaskState
    stop_reason: StopReason | None = None
    labels: list[Label] = Field(default_factory=list)
    size: int = 0
    """Bytes that an accepted result adds to an integrator's prompt."""
    reused: Reused | None = None


class AnswerProposed(Record):
    type: Literal["answer_proposed"] = "answer_proposed"
    frame: str
    answer: Hash | None
    """None stands for the table of the items' results."""
    needs_check: bool = False
    """A root check is due, beyond the closure."""


class RootChecked(Record):
    """The verdict on a frame's latest proposal."""

    type: Literal["root_checked"] = "root_checked"
    frame: str
    key: str
    verdict: Verdict
    labels: list[Label] = Field(default_factory=list)
    """Those of the feedback."""
    trial: bool = False
    """The flow was only trying its luck, so a refusal does not count against it."""
    reused_from: str | None = None
    """The run in which a model gave this verdict on the same answer."""


class LeftOpen(Record):
    """Something that the result must show whatever the answer says, such as dissent."""

    type: Literal["left_open"] = "left_open"
    frame: str
    key: str
    text: str


class QuestionAsked(Record):
    type: Literal["question_asked"] = "question_asked"
    question: str
    about: str
    """The step, with a digest of its exact arguments. One subject is asked about once."""
    task: str
    kind: QuestionKind
    text: str
    risk: bool = False


class QuestionAnswered(Record):
    type: Literal["question_answered"] = "question_answered"
    question: str
    answer: str
    message: str | None = None
    """A server's caller's id for the request that answered, by which a repeat is known."""


class Waived(Record):
    type: Literal["waived"] = "waived"
    subject: str
    """An item, a task or a step."""
    reason: str


class NoteLeft(Record):
    type: Literal["note_left"] = "note_left"
    text: str


class StopRequested(Record):
    type: Literal["stop_requested"] = "stop_requested"
    stop_reason: Literal["canceled", "human_takeover"]


Event = (
    RunStarted
    | RunResumed
    | RunTaken
    | RunForked
    | KinActed
    | RunStopped
    | TaskOpened
    | TaskReplaced
    | TaskEnded
    | ErrandSent
    | ErrandTaken
    | ErrandEnded
    | StepStarted
    | StepFinished
    | StepInterrupted
    | AttemptJudged
    | AnswerProposed
    | RootChecked
    | LeftOpen
    | QuestionAsked
    | QuestionAnswered
    | Waived
    | NoteLeft
    | StopRequested
)

# A person may write these while another process coordinates the run. They commute with that
# process's own events, so it does not matter that it learns of them a little late.
FROM_PEOPLE = (QuestionAnswered, Waived, NoteLeft, StopRequested)


@dataclass(frozen=True, slots=True)
class Entry:
    """An event, with its place in the run and its time in seconds since the epoch."""

    seq: int
    at: float
    event: Event


def contents(event: Event) -> list[Hash]:
    """The stored values that a replay of this event may load."""
    match event:
        case RunStarted():
            return [*event.items.values(), *(ref.hash for ref in event.inputs)]
        case StepFinished(value=stored) | AnswerProposed(answer=str(stored)):
            return [stored]
        case AttemptJudged(reused=Reused(report=stored)):
            return [stored]
    return []


def dump(event: Event) -> str:
    """Defaults are left out, which makes them part of the format."""
    rest = event.model_dump_json(exclude_defaults=True)
    return f'{{"type":"{event.type}",{rest[1:]}'


def parse(body: str) -> Event:
    return _adapter().validate_json(body)


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Annotated[Event, Field(discriminator="type")])
