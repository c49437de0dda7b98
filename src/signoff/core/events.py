"""The events of a run. These classes are the stored format.

Each event is stored as JSON, with its `tag` under "type" and its default values left out. So tags,
field names and defaults must never change, though a class may be renamed. To add an event, define
it here, list it in `Event`, and fold it in `state.py`.

Events are msgspec structs, not pydantic models, because a large run has a million of them. A field
that is usually empty is a tuple, because an empty tuple takes no memory.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct, field, json
from pydantic import BaseModel, Field
from pydantic_core import CoreSchema, core_schema

from signoff.core.budget import Budget, Spend
from signoff.core.contract import Checker, Record, StopReason, UnreadPart
from signoff.core.failures import Code, Limit
from signoff.core.labels import Effects, Label
from signoff.core.tasks import Purpose, TaskState

FORMAT = 2

Hash = str
"""The SHA-256 of a JSON value that is stored as a blob, which keeps events small."""
StepKind = Literal["attempt", "model", "tool", "value"]
Fingerprints = dict[str, dict[str, str]]
"""For each worker, a digest of each thing that shapes its work, such as its job and its code."""
Branch = Literal["fork", "reuse", "copy"]
Finding = Literal["right", "wrong", "corrected"]
"""Of an audited cell. A corrected one was wrong, and a person has given its value."""
QuestionKind = Literal["approval", "plan", "unknown_effect", "clarification"]

ANSWERS: dict[QuestionKind, tuple[str, ...]] = {
    "approval": ("approve", "deny"),
    "plan": ("approve", "deny"),
    "unknown_effect": ("retry", "applied", "skip"),
}
ALWAYS = "always"


class EventBase(
    msgspec.Struct,
    frozen=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    tag_field="type",
    gc=False,
):
    """Fields are validated when an event is parsed, not when it is constructed."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> CoreSchema:
        """Lets a pydantic model have an event as a field."""
        return core_schema.no_info_plain_validator_function(
            lambda value: msgspec.convert(value, cls, dec_hook=load_model),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda event: msgspec.to_builtins(event, enc_hook=dump_model)
            ),
        )


def dump_model(value: object) -> Any:
    """Encode what msgspec cannot: a pydantic model, or a subclass of str."""
    if isinstance(value, str):
        return str(value)
    if not isinstance(value, BaseModel):
        raise TypeError(f"a {type(value).__name__} cannot be written to the ledger")
    return value.model_dump(mode="json", exclude_defaults=True)


def load_model(kind: type[BaseModel], value: Any) -> BaseModel:
    return kind.model_validate(value)


# The values inside events


class Caller(Record):
    """The request with which another program started a run through a server."""

    message: str
    """The caller's id for it."""
    context: str | None = None
    briefed: bool = False
    """The caller is another signoff that sent a brief, and expects a report."""
    content: str | None = None
    """A digest of its goal and items. Format 1 has none."""


class Origin(Record):
    """How a run was launched, so that a resume needs nothing but its id."""

    flow: str
    lineups: list[list[str]] = Field(default_factory=list)
    """The workers of each team in which their order matters."""
    team_file: str | None = None
    default_team: bool = False
    follow_up: bool = False
    """It decides the default team. Format 1 had one for all runs with no items."""
    model: dict[str, Any] | None = None
    """The settings of a model that was given over the team's own."""
    budget: Budget = Budget()
    """The caps that were given over the team's own."""
    settings: dict[str, str] = Field(default_factory=dict)
    fields: list[str] = Field(default_factory=list)
    """The columns that were asked for, each as NAME:TYPE or as JSON."""
    folder: str = ""
    encoding: str | None = None
    public: bool = False
    """Its items do not carry the label `private`, whatever the team says."""
    max_wrong: float | None = None
    """Sign-off waits for an audit to show that at most this share of the cells is wrong."""
    temporal: str | None = None
    """The server through which worker processes carry it out."""
    queue: str | None = None
    """The queue on which the run waits for a worker process to coordinate it."""
    definition: dict[str, str] = Field(default_factory=dict)
    """A digest of each part of the team. A worker process must have the same team."""
    caller: Caller | None = None
    """Only in the run's first event."""
    uploaded: bool = False
    """A caller uploaded the files, so their names are not local paths. Only in the first event."""
    project: str | None = None
    """The folder that the run makes a patch for, if it named one. Only in the first event."""
    searched: list[str] | None = None
    """The folders and globs that were named, if that is known. Only in the run's first event."""
    own_files: list[str] = Field(default_factory=list)
    """The ledger's files and folders inside `searched` or `project`. Only in the first event."""
    unfollowed: list[str] = Field(default_factory=list)
    """The unreadable items that are links which must not be opened. Only in the first event."""
    eval: str | None = None
    """The id of the eval that started the run. Only in the run's first event."""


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
    """Identifies its pid namespace: equal for processes that can see each other's pids."""

    def __str__(self) -> str:
        return f"{self.pid}@{self.host}"


class ArtifactRef(Record):
    """An accepted report, without its content."""

    id: str
    version: int
    hash: Hash
    worker: str
    items: list[str]
    labels: list[Label]
    assessment: Hash | None = None

    @property
    def blobs(self) -> list[Hash]:
        return [self.hash, *filter(None, [self.assessment])]


# Not frozen, because a frozen dataclass is several times slower to construct.
@dataclasses.dataclass(slots=True)
class Verdict:
    accepted: bool
    checked_by: list[Checker] = dataclasses.field(default_factory=list)
    feedback: str = ""
    code: Code | None = None
    """Why it was rejected."""
    not_retried: bool = False
    """The worker had attempts left, but its effects are unsafe to repeat."""
    report_only: bool = False
    """The worker has acted, so its next attempt may only fix the report."""
    detail: str = ""
    """The feedback as the worker gets it, if that has words of a source."""
    assessment: Hash | None = None
    """The report's cells, and where its quotes stand. Format 1 has none."""


class Reused(Record):
    """The task of an earlier run whose accepted report is used in place of an attempt."""

    run: str
    task: str
    report: Hash


class UnsafeStep(Record):
    """An unsafe step that another branch of the run started, or the making of a copy of the run."""

    run: str
    step: str
    at: float
    """When it started. `step` and `at` together identify it across all branches."""
    name: str
    worker: str | None
    """None for a call by the root's flow."""
    items: list[str]
    branch: Branch = "fork"
    """How that run came to be a branch. For a copy, `name` is its ledger."""


class Keys(Record):
    """The inputs to the idempotency keys of a run that reuses another, and so keeps its keys."""

    line: str
    """The first run in the chain of reuse."""
    at: float
    """When that run started."""
    revisions: dict[str, str] = Field(default_factory=dict)
    """For each item that has changed along the chain, a digest of its history."""
    first_ids: dict[str, str] = Field(default_factory=dict)
    """For each row that has moved along the chain, the id that it had at first."""
    work: dict[str, str] = Field(default_factory=dict)
    """The `work` digests that rows' tasks with inputs had at first, by `steps.work_by_content`."""


class ToolCall(Record):
    name: str
    arguments: Hash
    parameters: Hash | None = None
    """The tool's JSON Schema, if a person may change the arguments."""


class Inherited(Record):
    """Something that the run before a follow-up left undone or in doubt."""

    run: str
    reason: str
    is_missing: bool = True
    """False for a caveat about work that is there."""
    waived: bool = False
    """A person waived it in that run, so it is shown but does not block sign-off."""
    part_of: str | None = None
    """For an unread part, its item."""


class KeptMarks(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """People's marks on one task of a reused run, which wait for the same task in this run."""

    marks: "list[Marked]"
    cells: Hash
    """The cells that they gave or found right, by field."""
    columns: dict[str, str]
    """A digest of each marked column's name, type and question."""
    task: str = ""
    """Its id in the reused run. Empty for an item that no worker could be given."""
    worker: str = ""
    instruction: str = ""
    is_team: bool = False
    items: tuple[str, ...] = ()
    brief: str = ""
    """For a task with no items, a digest of all that it was given."""


class Decisions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What people decided in a reused run. It is copied here, since that run may be deleted."""

    waivers: dict[str, str] = field(default_factory=dict)
    given: "list[Marked]" = field(default_factory=list)
    """The marks on unreadable items, which no task will take up."""
    kept: list[KeptMarks] = field(default_factory=list)
    voided: list[str] = field(default_factory=list)
    """Sentences that name the marks and waivers that no longer hold, and say why."""

    @staticmethod
    def notice(run: str, why: str, names: list[str]) -> str:
        return f"Not carried over from run {run}, because {why}: {'; '.join(dict.fromkeys(names))}."

    @property
    def blobs(self) -> list[Hash]:
        marks = [*self.given, *(mark for one in self.kept for mark in one.marks)]
        values = (name for mark in marks for name in (mark.value, mark.was))
        return [*values, *(one.cells for one in self.kept)]


class EarlierTable(Record):
    """The cells and documents of the run before a follow-up, as they were when it started."""

    run: str
    table: Hash
    documents: dict[str, Hash]
    labels: list[Label]
    shown: list[str]
    """The inputs that a model is shown whole. It has to query the table for the others."""


class Drawn(NamedTuple):
    item: str
    field: str
    value: Hash


class Sample(Record):
    """What an audit drew from a table's filled cells, or from its empty ones."""

    cells: int
    marked: int
    """Those that a person had marked already. They count as right, and are not drawn."""
    order: list[Drawn]
    """As far as the last stage."""


# Events of the run


class RunStarted(EventBase, tag="run_started", frozen=True, kw_only=True):
    format: int
    goal: str
    items: dict[str, Hash]
    unreadable: dict[str, str]
    unread: dict[str, list[UnreadPart]] = field(default_factory=dict)
    """By item, the parts that could not be read. Each is a gap until a person waives it."""
    files: list[str]
    """The files and tables that the items were read from."""
    table: Table | None = None
    originals: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that was converted to text, or could not be read."""
    left_out: dict[str, int] = field(default_factory=dict)
    """The files and folders that were skipped in a named folder, each with its number of files."""
    inputs: list[ArtifactRef]
    """What an earlier run accepted, where this one follows it up."""
    follows: str | None = None
    inherited: dict[str, Inherited] = field(default_factory=dict)
    """What that run left open, by the name under which it is waived."""
    earlier: EarlierTable | None = None
    budget: Budget
    origin: Origin
    workers: Fingerprints = field(default_factory=dict)
    checks: dict[str, str] = field(default_factory=dict)
    """For each worker that has checks in code, a digest of them."""
    result_types: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The JSON Schema of each worker that has one, which a person's value must fit too."""
    reuses: str | None = None
    """The run whose accepted work is carried over wherever its inputs have not changed."""
    keys: Keys | None = None
    decisions: Decisions | None = None

    def has_same_file(self, item: str, other: "RunStarted") -> bool:
        """Whether both runs converted the same bytes, though perhaps to different texts."""
        return item in self.originals and self.originals[item] == other.originals.get(item)


class RunResumed(EventBase, tag="run_resumed", frozen=True, kw_only=True):
    budget: Budget
    origin: Origin
    workers: Fingerprints = field(default_factory=dict)
    checks: dict[str, str] = field(default_factory=dict)
    stale: dict[str, Literal["changed", "gone"]] = field(default_factory=dict)
    """The files that no longer match the run's snapshot."""


class RunTaken(EventBase, tag="run_taken", frozen=True, kw_only=True):
    """A worker process has become the run's coordinator."""

    by: Process


class RunForked(EventBase, tag="run_forked", frozen=True, kw_only=True):
    """The events before this one are copies of those of another run."""

    run: str
    at: int
    line: str
    """The original run in the chain of forks. A fork keeps its idempotency keys."""
    max_wrong: float | None = None
    """The limit of an audit that the other run failed. A fork with no limit waits for this one."""
    marks: "list[Marked]" = field(default_factory=list)
    """Those that the other run got after the fork's point. Each waits for its value to show."""


class BranchesActed(EventBase, tag="kin_acted", frozen=True, kw_only=True):
    """Other branches (forks, copies, or runs that reuse this one) have started unsafe steps."""

    deeds: list[UnsafeStep]
    """Those steps."""


class RunStopped(EventBase, tag="run_stopped", frozen=True, kw_only=True):
    stop_reason: StopReason
    reason: str = ""
    code: Code | None = None
    limit: Limit | None = None
    interrupted: bool = False
    """The process was told to stop, as by Ctrl-C. Nobody decided to end the run."""
    waits_for: tuple[str, ...] | None = None
    """The questions that the process knew to be open. An answer can still come before this
    event, because people write without the lease. None in format 1."""
    final: bool = False
    """The flow ran to its end, so a resume starts no more work unless something is waived."""


# Events of tasks and steps


class TaskOpened(EventBase, tag="task_opened", frozen=True, kw_only=True):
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
    """A digest of the flow's `result` and `talk_only` options, if it gave either."""
    result_type: Hash | None = None
    """The JSON Schema that the flow gave in place of the worker's own."""
    items: list[str] = field(default_factory=list)
    inputs: tuple[str, ...] = ()
    draft: ArtifactRef | None = None
    """For a review: the work to be reviewed, which nobody has accepted yet."""
    missing: tuple[str, ...] = ()
    labels: tuple[Label, ...] = ()


class TaskReopened(EventBase, tag="task_reopened", frozen=True, kw_only=True):
    """A person has changed something that the task was built on, so it is done again."""

    opened: TaskOpened


class TaskReplaced(EventBase, tag="task_replaced", frozen=True, kw_only=True):
    """`by`, a task of the same frame, must now be accepted in place of `task`.

    If it is `task` itself, the flow no longer asks for it, since a person changed a cell.
    """

    task: str
    by: str


class TaskGivenUp(EventBase, tag="task_given_up", frozen=True, kw_only=True):
    """The flow goes on without a task that failed. Only acceptance criteria can excuse that."""

    task: str
    reason: str


class TaskEnded(EventBase, tag="task_ended", frozen=True, kw_only=True):
    """A task ended without a verdict: it was refused, denied, waived or canceled."""

    task: str
    state: Literal["failed", "canceled"]
    stop_reason: StopReason
    reason: str
    code: Code | None = None


class RemoteAttemptSent(EventBase, tag="errand_sent", frozen=True, kw_only=True):
    """The coordinator handed one try of an attempt to a worker process, which writes its steps."""

    errand: int
    """The number of this remote attempt within the run."""
    task: str
    queue: str
    result: Hash | None = None
    """The schema that the flow gave in place of the worker's own."""
    talk_only: bool = False
    closing: bool = False
    """It works on the final answer, so it may spend the budget reserved for that."""


class RemoteAttemptTaken(EventBase, tag="errand_taken", frozen=True, kw_only=True):
    """A worker process picked up the remote attempt whose number is `errand`."""

    errand: int
    by: Process


class RemoteAttemptEnded(EventBase, tag="errand_ended", frozen=True, kw_only=True):
    """The remote attempt whose number is `errand` finished, was withdrawn, or was lost."""

    errand: int
    word: Hash | None = None
    """A stored `RemoteFailure`: why the process could not go on, and any questions to ask."""
    lost: bool = False
    """The coordinator gave up on the process, which can write no more."""


class StepStarted(EventBase, tag="step_started", frozen=True, kw_only=True):
    """A step's intent. It is on disk before the step runs, and is written again for each try."""

    step: str
    task: str
    kind: StepKind
    name: str
    identity: str = ""
    """For a tool call, a digest of its arguments."""
    model: str | None = None
    effects: Effects = "none"
    request: Hash | None = None
    reserved: Spend | None = None
    leaves: list[Label] | None = None
    """Set if it may write to the workspace: the labels of what it would put there."""


class StepFinished(EventBase, tag="step_finished", frozen=True, kw_only=True):
    step: str
    value: Hash
    spent: Spend | None = None
    labels: tuple[Label, ...] = ()
    conversation: Hash | None = None
    """For an attempt: its tool loop, from which the next attempt goes on."""


class StepInterrupted(EventBase, tag="step_interrupted", frozen=True, kw_only=True):
    """A try ended with no outcome, so the step is still to be done."""

    step: str
    reason: str
    code: Code | None = None
    spent: Spend | None = None
    blocked: bool = False
    """It waits for a person."""


class WorkspacePacked(EventBase, tag="workspace_packed", frozen=True, kw_only=True):
    """The workspace's files, saved so that worker processes on other machines can load them."""

    files: Hash


class PatchTaken(EventBase, tag="patch_taken", frozen=True, kw_only=True):
    """The run's changes to its project, as they stand. The result has the latest."""

    patch: Hash
    files: int
    is_kept: bool = False
    """The flow chose it, so later changes in the workspace do not replace it."""


class AttemptJudged(EventBase, tag="attempt_judged", frozen=True, kw_only=True):
    task: str
    verdict: Verdict
    state: TaskState
    stop_reason: StopReason | None = None
    labels: tuple[Label, ...] = ()
    size: int = 0
    """Bytes that an accepted result adds to an integrator's prompt."""
    reused: Reused | None = None


class CellsCarried(EventBase, tag="cells_carried", frozen=True, kw_only=True):
    """A task starts with some cells from a reused run, so its worker is asked for the rest."""

    task: str
    run: str
    assessment: Hash
    feedback: str = ""
    """Why people sent cells back."""


class CheckedAgain(EventBase, tag="checked_again", frozen=True, kw_only=True):
    """A worker's checks have changed, and were run again on work that was already accepted."""

    task: str
    fault: str | None = None


class MarksApplied(EventBase, tag="marks_applied", frozen=True, kw_only=True):
    """The first `marks` marks on a subject are now in its report, and replace its last verdict."""

    subject: str
    marks: int
    report: Hash | None = None
    verdict: Verdict | None = None
    """None where no task gave the cells."""
    state: TaskState = "complete"


# Events of the answer


class CriteriaSet(EventBase, tag="criteria_set", frozen=True, kw_only=True):
    """What a frame's goal demands. Their ids are the frame's, then "/c1", "/c2" and so on."""

    frame: str
    criteria: tuple[str, ...]


class AnswerProposed(EventBase, tag="answer_proposed", frozen=True, kw_only=True):
    frame: str
    answer: Hash | None
    """None means the table of the items' results."""
    needs_check: bool = False
    """A root check must pass too. Otherwise it is enough that there are no gaps."""
    meets: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For each criterion, the tasks that the flow says are for it."""


class CriteriaJudged(EventBase, tag="criteria_judged", frozen=True, kw_only=True):
    """Whether the tasks that were last named for these criteria really meet them."""

    frame: str
    met: tuple[str, ...]
    unmet: dict[str, str]
    """With the judge's reason."""


class PointSettled(EventBase, tag="point_settled", frozen=True, kw_only=True):
    """A judge found that the task `by` settles something that `task` left unresolved."""

    task: str
    text: str
    by: str


class RootChecked(EventBase, tag="root_checked", frozen=True, kw_only=True):
    """The verdict on a frame's latest proposal."""

    frame: str
    key: str
    verdict: Verdict
    labels: tuple[Label, ...] = ()
    """The labels of the feedback."""
    trial: bool = False
    """The flow passed `trial=True`, so a refusal does not count towards the team's attempts."""
    reused_from: str | None = None
    """The run in which a model gave this verdict on the same answer."""


class LeftOpen(EventBase, tag="left_open", frozen=True, kw_only=True):
    """Something that the result must show whatever the answer says, such as dissent."""

    frame: str
    key: str
    text: str


# Events of audits


class AuditStarted(EventBase, tag="audit_started", frozen=True, kw_only=True):
    """A sample was drawn. With an earlier audit's seed, it is that draw under other terms."""

    seed: str
    number: int
    """Which draw it is, among those of the run and its branches."""
    max_wrong: float
    confidence: float
    model: str | None = None
    """The auditor, if that is not a person."""
    table: Hash
    """Each accepted cell as its item, field and value, and whether a person had marked it."""
    filled: Sample
    empty: Sample
    carried_from: str | None = None
    """The run in which the same table was drawn from."""
    budget: Budget | None = None
    """New caps for the run, so that the model can be paid for."""


class CellAudited(EventBase, tag="cell_audited", frozen=True, kw_only=True):
    """A verdict on a cell of the latest audit. Unlike a mark, it does not change the cell."""

    item: str
    field: str
    finding: Finding
    model: str | None = None
    """None for a person's verdict in the run that the audit was carried over from."""
    note: str = ""


class AuditKept(EventBase, tag="audit_kept", frozen=True, kw_only=True):
    """Workers have been at work since the latest audit, and the table is still the audited one."""


class AuditLapsed(EventBase, tag="audit_lapsed", frozen=True, kw_only=True):
    """After people's marks, the bound of the latest audit may not be true of the table."""


# Events to and from people


class QuestionAsked(EventBase, tag="question_asked", frozen=True, kw_only=True):
    question: str
    about: str
    """Its subject, such as a step and a digest of its arguments. Each is asked about only once."""
    task: str
    kind: QuestionKind
    text: str
    risk: bool = False
    grant: str | None = None
    """What the answer `always` allows for the rest of the run, such as "the host example.com"."""
    call: ToolCall | None = None
    """The tool call that it asks a person to approve."""

    sources: str = ""
    """The items and inputs that the action would work on. Logs and receipts leave them out."""

    @property
    def full_text(self) -> str:
        """What the person who answers must see."""
        return self.text + self.sources

    @property
    def choices(self) -> list[str]:
        """There are none for a clarification, which is answered in free text."""
        return [*ANSWERS.get(self.kind, ()), *([ALWAYS] if self.grant else [])]


class QuestionAnswered(EventBase, tag="question_answered", frozen=True, kw_only=True):
    question: str
    answer: str
    message: str | None = None
    """The id of the server request that gave the answer, so a repeated request is recognised."""
    reason: str = ""
    """Why the person denied it."""
    arguments: dict[str, Any] | None = None
    """All the arguments of the approved call, if the person changed any."""


class Waived(EventBase, tag="waived", frozen=True, kw_only=True):
    subject: str
    """An item, a task or a step."""
    reason: str


class Marked(EventBase, tag="marked", frozen=True, kw_only=True):
    """A person said that a cell is right, gave its value, or sent it back."""

    item: str
    """An item, a task that has none, or "answer"."""
    field: str
    verdict: Literal["right", "wrong", "value"]
    value: Hash
    """The value that they gave, or else the one that they judged."""
    currency: str | None = None
    """That of an amount: the one that they wrote, or else the cell's."""
    was: Hash
    was_open: bool = False
    reason: str = ""
    by: str
    task: str | None = None
    """The task that gave the cell, if one did."""
    columns: tuple[str, ...]
    """The names of all the cells beside it, and its own."""
    has_fields: bool = False
    is_for_row: bool = False
    """It is one of several, made for all the cells of a row at once."""
    made_at: float | None = None
    """Set if it was made in an earlier run, and carried over."""

    @property
    def subject(self) -> str:
        return self.task or self.item

    @property
    def name(self) -> str:
        return f"the mark on {self.item}" + f" ({self.field})" * self.has_fields

    @property
    def is_a_change(self) -> bool:
        return self.verdict == "wrong" or self.was_open or self.value != self.was


class NoteLeft(EventBase, tag="note_left", frozen=True, kw_only=True):
    text: str


class StopRequested(EventBase, tag="stop_requested", frozen=True, kw_only=True):
    stop_reason: Literal["canceled", "human_takeover"]


Event = (
    RunStarted
    | RunResumed
    | RunTaken
    | RunForked
    | BranchesActed
    | RunStopped
    | TaskOpened
    | TaskReopened
    | TaskReplaced
    | TaskGivenUp
    | TaskEnded
    | RemoteAttemptSent
    | RemoteAttemptTaken
    | RemoteAttemptEnded
    | StepStarted
    | StepFinished
    | StepInterrupted
    | WorkspacePacked
    | PatchTaken
    | AttemptJudged
    | CellsCarried
    | CheckedAgain
    | MarksApplied
    | CriteriaSet
    | AnswerProposed
    | CriteriaJudged
    | PointSettled
    | RootChecked
    | LeftOpen
    | AuditStarted
    | CellAudited
    | AuditKept
    | AuditLapsed
    | QuestionAsked
    | QuestionAnswered
    | Waived
    | Marked
    | NoteLeft
    | StopRequested
)

# A person may write these while another process coordinates the run. They commute with that
# process's own events, so it does not matter that it learns of them a little late.
FROM_PEOPLE = (QuestionAnswered, Waived, Marked, NoteLeft, StopRequested)


class Entry(Struct, frozen=True, gc=False):
    """An event, with its place in the run and its time in seconds since the epoch."""

    seq: int
    at: float
    event: Event


encode: Callable[[Event], bytes] = json.Encoder(enc_hook=dump_model).encode

parse: Callable[[str | bytes], Event] = json.Decoder(Event, dec_hook=load_model).decode
"""Raises ValueError for anything that is not an event of this format."""


def dump(event: Event) -> str:
    return encode(event).decode()
