"""Everything that a ledger can say. These classes are the stored format."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec import Struct, field, json
from pydantic import BaseModel, Field
from pydantic_core import CoreSchema, core_schema

from signoff.core.budget import Budget, Spend
from signoff.core.contract import Checker, Record, StopReason
from signoff.core.failures import Code, Limit
from signoff.core.labels import Effects, Label
from signoff.core.tasks import Purpose, TaskState

# What events are made of. A large run has a million of them, so they are not pydantic models.


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()


class EventBase(
    msgspec.Struct,
    frozen=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    tag_field="type",
    tag=_snake_case,
    gc=False,
):
    """Its fields are checked when it is parsed, and not when it is made."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> CoreSchema:
        """So that a pydantic model may hold one."""
        return core_schema.no_info_plain_validator_function(
            lambda value: msgspec.convert(value, cls, dec_hook=load_model),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda fact: msgspec.to_builtins(fact, enc_hook=dump_model)
            ),
        )


def dump_model(value: object) -> Any:
    """A fact may hold a pydantic model too, or a flow's own kind of text."""
    if isinstance(value, str):
        return str(value)
    if not isinstance(value, BaseModel):
        raise TypeError(f"a {type(value).__name__} cannot be written to the ledger")
    return value.model_dump(mode="json", exclude_defaults=True)


def load_model(kind: type[BaseModel], value: Any) -> BaseModel:
    return kind.model_validate(value)


# Where a run comes from: who launched it and how, its table, and the processes that work on it.


class Caller(Record):
    """The request with which another program started a run through a server."""

    message: str
    """The caller's id for it."""
    context: str | None = None
    briefed: bool = False
    """It was another signoff's brief, so a report is owed."""
    content: str | None = None
    """A digest of its goal and items. Format 1 has none."""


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
    public: bool = False
    """Its items do not carry the label `private`, whatever the team says."""
    temporal: str | None = None
    """The server through which worker processes carry it out."""
    queue: str | None = None
    """Where its coordinator waits for one of them."""
    definition: dict[str, str] = Field(default_factory=dict)
    """A digest of each part of the team, which such a process must have too."""
    caller: Caller | None = None
    """Only in the run's first event."""
    uploaded: bool = False
    """A caller named its files, so their names are no paths here. Only in the run's first event."""
    searched: list[str] | None = None
    """The folders and globs that were named, if that is known. Only in the run's first event."""
    own_files: list[str] = Field(default_factory=list)
    """The ledger's files and folders within those. Only in the run's first event."""
    unfollowed: list[str] = Field(default_factory=list)
    """The unreadable items that are links which must not be opened. Only in the first event."""
    eval: str | None = None
    """The eval that it is a trial of. Only in the run's first event."""


class Table(Record):
    """Where a run's rows come from. Their ids are `file`, `#`, and 1 to `rows`."""

    file: str
    rows: int
    sheet: str | None = None
    sha256: str | None = None
    """Of its file."""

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


# Everything that a ledger can say. These classes are the stored format, and name each `type`.
#
# A `Hash` names a JSON value in the ledger's content store, so events stay small. A field that is
# mostly empty is a tuple, since an empty one takes no memory.

FORMAT = 2

Hash = str
StepKind = Literal["attempt", "model", "tool", "value"]
Fingerprints = dict[str, dict[str, str]]
"""For each worker, a digest of each thing that shapes its work, such as its job and its code."""
Branch = Literal["fork", "reuse", "copy"]
QuestionKind = Literal["approval", "plan", "unknown_effect", "clarification"]

ANSWERS: dict[QuestionKind, tuple[str, ...]] = {
    "approval": ("approve", "deny"),
    "plan": ("approve", "deny"),
    "unknown_effect": ("retry", "applied", "skip"),
}
ALWAYS = "always"


class ArtifactRef(Record):
    """An accepted report, without its content."""

    id: str
    version: int
    hash: Hash
    worker: str
    items: list[str]
    labels: list[Label]


@dataclasses.dataclass(frozen=True, slots=True)
class Verdict:
    accepted: bool
    checked_by: list[Checker] = dataclasses.field(default_factory=list)
    feedback: str = ""
    code: Code | None = None
    """Why it was rejected."""
    not_retried: bool = False
    """The worker had attempts left, but its effects are unsafe to repeat."""


class Reused(Record):
    """The task of an earlier run whose accepted report stands in for an attempt."""

    run: str
    task: str
    report: Hash


class UnsafeStep(Record):
    """An unsafe step that another branch started, or the making of a copy that may start any."""

    run: str
    step: str
    at: float
    """With `step`, it tells the deed from any other, and is the same in each copy of the event."""
    name: str
    worker: str | None
    """None for a call by the root's flow."""
    items: list[str]
    branch: Branch = "fork"
    """How that run came to be a branch. For a copy, `name` is its ledger."""


class Keys(Record):
    """What a run makes its idempotency keys of, where it keeps those of the run that it reuses."""

    line: str
    at: float
    """The first run of the chain, and when that started."""
    revisions: dict[str, str] = Field(default_factory=dict)
    """For each item that has changed along the chain, a digest of its history."""


class ToolCall(Record):
    name: str
    arguments: Hash


class Inherited(Record):
    """Something that the run before a follow-up did not get done, or left in doubt."""

    run: str
    reason: str
    is_missing: bool = True
    """False for a caveat about work that is there."""
    waived: bool = False
    """A person let that run do without it, so it is shown but holds nothing up."""


class RunStarted(EventBase, frozen=True, kw_only=True):
    format: int
    goal: str
    items: dict[str, Hash]
    unreadable: dict[str, str]
    files: list[str]
    """The files and tables that the items were read from."""
    table: Table | None = None
    originals: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that was converted to text, or could not be read."""
    left_out: dict[str, int] = field(default_factory=dict)
    """What a named folder holds that is no item: each file or folder, with its number of files."""
    inputs: list[ArtifactRef]
    """What an earlier run accepted, where this one follows it up."""
    follows: str | None = None
    inherited: dict[str, Inherited] = field(default_factory=dict)
    """What that run left open, by the name under which it is waived."""
    budget: Budget
    origin: Origin
    workers: Fingerprints = field(default_factory=dict)
    checks: dict[str, str] = field(default_factory=dict)
    """For each worker that has checks in code, a digest of them."""
    reuses: str | None = None
    """The run whose accepted work is carried over, where nothing that it rests on has changed."""
    keys: Keys | None = None


class RunResumed(EventBase, frozen=True, kw_only=True):
    budget: Budget
    origin: Origin
    workers: Fingerprints = field(default_factory=dict)
    checks: dict[str, str] = field(default_factory=dict)
    stale: dict[str, Literal["changed", "gone"]] = field(default_factory=dict)
    """The files that no longer say what the run's snapshot does."""


class RunTaken(EventBase, frozen=True, kw_only=True):
    """A worker process has become its coordinator."""

    by: Process


class RunForked(EventBase, frozen=True, kw_only=True):
    """The events before this one are copies of those of another run."""

    run: str
    at: int
    line: str
    """The first run of its line, whose idempotency keys it keeps."""


class BranchesActed(EventBase, tag="kin_acted", frozen=True, kw_only=True):
    deeds: list[UnsafeStep]


class RunStopped(EventBase, frozen=True, kw_only=True):
    stop_reason: StopReason
    reason: str = ""
    code: Code | None = None
    limit: Limit | None = None
    interrupted: bool = False
    """Its process was told to stop. Neither the team nor a person decided anything of the run."""
    waits_for: tuple[str, ...] | None = None
    """The questions that its process knew to be open. An answer may precede this event all the
    same, since people write without the lease. Format 1 does not say."""
    final: bool = False
    """Its flow came to an end, so a resume gives out no more work unless something is waived."""


class TaskOpened(EventBase, frozen=True, kw_only=True):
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
    items: list[str] = field(default_factory=list)
    inputs: tuple[str, ...] = ()
    draft: ArtifactRef | None = None
    """For a review: the work to be reviewed, which nobody has accepted yet."""
    missing: tuple[str, ...] = ()
    labels: tuple[Label, ...] = ()


class TaskReplaced(EventBase, frozen=True, kw_only=True):
    """The duty to be accepted passes from one task to another of the same frame."""

    task: str
    by: str


class TaskEnded(EventBase, frozen=True, kw_only=True):
    """A task ends with no verdict: it was refused, denied, waived or called off."""

    task: str
    state: Literal["failed", "canceled"]
    stop_reason: StopReason
    reason: str
    code: Code | None = None


class RemoteAttemptSent(EventBase, tag="errand_sent", frozen=True, kw_only=True):
    """One try at a task's attempt is left to a worker process, which writes its steps."""

    errand: int
    task: str
    queue: str
    result: Hash | None = None
    """The schema that the flow gave in place of the worker's own."""
    talk_only: bool = False
    closing: bool = False


class RemoteAttemptTaken(EventBase, tag="errand_taken", frozen=True, kw_only=True):
    errand: int
    by: Process


class RemoteAttemptEnded(EventBase, tag="errand_ended", frozen=True, kw_only=True):
    errand: int
    word: Hash | None = None
    """What the process has for the coordinator: questions, or why it could not go on."""
    lost: bool = False
    """The coordinator gave up on the process, which can write no more."""


class StepStarted(EventBase, frozen=True, kw_only=True):
    """Intent. It is durable before the step runs, and is written again for each try."""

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


class StepFinished(EventBase, frozen=True, kw_only=True):
    step: str
    value: Hash
    spent: Spend | None = None
    labels: tuple[Label, ...] = ()


class StepInterrupted(EventBase, frozen=True, kw_only=True):
    """A try ended with no outcome, so the step is still to do."""

    step: str
    reason: str
    code: Code | None = None
    spent: Spend | None = None
    blocked: bool = False
    """It waits for a person."""


class WorkspacePacked(EventBase, frozen=True, kw_only=True):
    """What the workspace now holds, in a run that worker processes carry out."""

    files: Hash


class AttemptJudged(EventBase, frozen=True, kw_only=True):
    task: str
    verdict: Verdict
    state: TaskState
    stop_reason: StopReason | None = None
    labels: tuple[Label, ...] = ()
    size: int = 0
    """Bytes that an accepted result adds to an integrator's prompt."""
    reused: Reused | None = None


class CheckedAgain(EventBase, frozen=True, kw_only=True):
    """What a worker's checks, which have changed, say of work that was accepted before."""

    task: str
    fault: str | None = None


class AnswerProposed(EventBase, frozen=True, kw_only=True):
    frame: str
    answer: Hash | None
    """None stands for the table of the items' results."""
    needs_check: bool = False
    """A root check is due, beyond the closure."""


class RootChecked(EventBase, frozen=True, kw_only=True):
    """The verdict on a frame's latest proposal."""

    frame: str
    key: str
    verdict: Verdict
    labels: tuple[Label, ...] = ()
    """Those of the feedback."""
    trial: bool = False
    """The flow was only trying its luck, so a refusal does not count against it."""
    reused_from: str | None = None
    """The run in which a model gave this verdict on the same answer."""


class LeftOpen(EventBase, frozen=True, kw_only=True):
    """Something that the result must show whatever the answer says, such as dissent."""

    frame: str
    key: str
    text: str


class QuestionAsked(EventBase, frozen=True, kw_only=True):
    question: str
    about: str
    """The step, with a digest of its exact arguments. One subject is asked about once."""
    task: str
    kind: QuestionKind
    text: str
    risk: bool = False
    grant: str | None = None
    """What the answer `always` allows for the rest of the run, such as "the host example.com"."""
    call: ToolCall | None = None
    """The tool call that it asks a person to approve."""

    @property
    def choices(self) -> list[str]:
        """There are none for a clarification, which is answered in free text."""
        return [*ANSWERS.get(self.kind, ()), *([ALWAYS] if self.grant else [])]


class QuestionAnswered(EventBase, frozen=True, kw_only=True):
    question: str
    answer: str
    message: str | None = None
    """A server's caller's id for the request that answered, by which a repeat is known."""


class Waived(EventBase, frozen=True, kw_only=True):
    subject: str
    """An item, a task or a step."""
    reason: str


class NoteLeft(EventBase, frozen=True, kw_only=True):
    text: str


class StopRequested(EventBase, frozen=True, kw_only=True):
    stop_reason: Literal["canceled", "human_takeover"]


Event = (
    RunStarted
    | RunResumed
    | RunTaken
    | RunForked
    | BranchesActed
    | RunStopped
    | TaskOpened
    | TaskReplaced
    | TaskEnded
    | RemoteAttemptSent
    | RemoteAttemptTaken
    | RemoteAttemptEnded
    | StepStarted
    | StepFinished
    | StepInterrupted
    | WorkspacePacked
    | AttemptJudged
    | CheckedAgain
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


class Entry(Struct, frozen=True, gc=False):
    """An event, with its place in the run and its time in seconds since the epoch."""

    seq: int
    at: float
    event: Event


encode: Callable[[Event], bytes] = json.Encoder(enc_hook=dump_model).encode
"""Defaults are left out, which makes them part of the format."""

parse: Callable[[str | bytes], Event] = json.Decoder(Event, dec_hook=load_model).decode
"""Raises a ValueError for what is no event of this format."""


def dump(event: Event) -> str:
    return encode(event).decode()
