"""Workers and teams. These classes are also the schema of a team file."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, WithJsonSchema, model_validator

from signoff.config import references, validation
from signoff.config.command import Argument, Command, ProgramOptions
from signoff.config.kinds import KIND_KEYS, KINDS, KindTraits
from signoff.config.project import ProjectOptions
from signoff.config.references import Function
from signoff.config.remotes import McpServer, RemoteAgent
from signoff.config.result_type import ResultType
from signoff.config.settings import Setting
from signoff.config.skills import SkillFolders
from signoff.config.tools import AnyTool, Kit
from signoff.config.topology import TOPOLOGIES, Traits
from signoff.core.budget import Budget
from signoff.core.contract import Record
from signoff.core.errors import suggest
from signoff.core.labels import UNLABELLED, Effects, Label, Labels, carried, declared
from signoff.models.model import NamedModel

CheckName = Literal["in_quote", "second_reader"]
"""The built-in checks, in the order they run. Each names a module in `checks.built_in`."""
Queue = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]


def _name_or_function(value: Any, info: ValidationInfo) -> Any:
    return references.resolve(value, info) if isinstance(value, str) and ":" in value else value


def _topology(value: Any, info: ValidationInfo) -> Any:
    value = _name_or_function(value, info)
    if not callable(value) and value not in [*TOPOLOGIES]:
        raise ValueError(f"there is no topology {value!r}. {suggest(str(value), TOPOLOGIES)}")
    return value


def _included(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str):
        return value
    if not info.context:
        raise ValueError(f"give a Team, such as load_team({value!r})")
    return info.context["include"](value)


def _command(value: Any, info: ValidationInfo) -> Any:
    """A list is a command's arguments."""
    keys = {"command": value} if isinstance(value, list) else value
    return Command.model_validate(keys, context=info.context) if isinstance(keys, dict) else value


_A_COMMAND = BeforeValidator(_command, json_schema_input_type=str | list[str | int] | Command)
Check = Annotated[Command | Callable[..., Any], BeforeValidator(references.resolve), _A_COMMAND]
RootCheck = Annotated[
    str | Command | Callable[..., Any], BeforeValidator(_name_or_function), _A_COMMAND
]
Flow = Annotated[
    str | Callable[..., Any],
    BeforeValidator(_topology),
    WithJsonSchema({"anyOf": [{"enum": [*TOPOLOGIES]}, references.REFERENCE.json_schema]}),
]


class Worker(ProgramOptions):
    """Takes a brief and gives a report. With no other kind given, it is a model."""

    job: str = ""
    """What it is for. A supervisor picks workers by this, and it is in a model's prompt."""
    python: Function | None = None
    """A function, sync or async, from a Brief to a Report or a dict of its fields."""
    command: list[Argument] | None = Field(None, min_length=1)
    """A program that reads the brief as JSON on stdin and prints the report as JSON."""
    format: Literal["json", "text"] = "json"
    """text: what a command prints, or a model replies, is the result. A command gets a prompt."""
    a2a: RemoteAgent | None = None
    """An agent that speaks A2A, or its URL."""
    team: "IncludedTeam | None" = None
    """Another team, or the path of its file."""

    model: NamedModel | None = None
    """Overrides the team's model."""
    escalate: NamedModel | None = None
    """The model for attempts after a rejected one."""
    tools: list[AnyTool] | None = None
    """What a model may call. For a team, the most that its workers may call."""
    skills: SkillFolders = Field(default_factory=list)
    """Folders with a SKILL.md, or folders of those. A model loads one when its task needs it."""
    calls: list[str] = Field(default_factory=list)
    """Other workers of this team, which a model may call as tools."""
    max_turns: int = Field(100, ge=1)
    """The most model calls in one tool loop."""

    result: ResultType | None = None
    """A pydantic model or a JSON Schema that the result must fit."""
    checks: list[Check] = Field(default_factory=list)
    """Functions of (report, brief) that fail by returning False or by assert, or commands."""
    confirm: list[CheckName] = Field(default_factory=list)
    """Built-in checks, for an answer that is copied from its source."""
    reviewer: str | None = None
    """A worker that gives ship, retry or escalate on each report that passes the checks."""
    attempts: int | None = Field(None, ge=1)
    """3 by default, and 1 for a team, whose own workers have attempts."""
    timeout: float | None = Field(None, gt=0)
    """Seconds for one attempt."""

    effects: Effects | None = None
    """unsafe by default for a function or a command. For a model or a team, an upper limit."""
    probe: Function | None = None
    """Takes the brief, and returns False if an interrupted attempt was never applied."""
    labels: list[Label] = Field(default_factory=list)
    clears: list[Literal["untrusted", "private"]] = Field(default_factory=list)
    """Labels that are removed from a result once it passes this worker's checks."""
    approval: bool = False
    """A person approves each of its tasks."""
    budget: Budget = Budget()
    """For all of its tasks together, within the budgets above it."""
    instances: int | None = Field(None, ge=1)
    """The most attempts that it works on at once."""
    queue: Queue | None = None
    """With Temporal: the pool of worker processes that it runs on. Overrides the team's."""
    optional: bool = False
    """If a tool or a program that it needs is not set up, leave it out with a notice."""

    handoffs: list[str] | None = None
    """handoff: those to whom it may pass the work; by default, all the others.
    pipeline: the earlier stages to which it may send work back."""
    stance: str = ""
    """debate: the position that it argues."""
    writes: str | None = None
    """blackboard: the entry that it writes. By default, the one with its own name."""
    watches: list[str] | None = None
    """blackboard: the entries whose changes wake it. By default, those of the workers above it."""
    bid: Function | None = None
    """auction: takes the item, or None, and returns a confidence from 0 to 1."""

    @model_validator(mode="after")
    def _validate(self) -> Self:
        validation.check_worker(self)
        return self

    @property
    def kind(self) -> str:
        for key in KIND_KEYS:
            if getattr(self, key):
                return key
        return "model"

    @property
    def traits(self) -> KindTraits:
        return KINDS[self.kind]

    @property
    def kits(self) -> list[Kit]:
        return [tool for tool in self.tools or () if isinstance(tool, Kit)]

    @property
    def is_confined(self) -> bool:
        return bool(self.command and self.limits)

    @property
    def uses_workspace(self) -> bool:
        return (
            self.workspace
            or any(kit.in_workspace for kit in self.kits)
            or any(isinstance(check, Command) and check.workspace for check in self.checks)
            or (self.team is not None and self.team.uses_workspace)
        )

    @property
    def gets_workspace(self) -> bool:
        """Its code is handed the workspace's path, if the run has one."""
        return "workspace" in self.traits.keys

    @property
    def accumulates(self) -> bool:
        """Running it twice may apply its changes to the workspace twice."""
        return self.is_confined and self.effects is None

    @property
    def own_effects(self) -> Effects:
        """A model or a team has no effects of its own. Its steps, such as tool calls, have them."""
        if not self.traits.has_own_effects:
            return "none"
        return self.effects or ("idempotent" if self.is_confined else "unsafe")

    @property
    def all_labels(self) -> Labels:
        return declared(self.labels, "none" if self.is_confined else self.own_effects)

    @property
    def is_harmless(self) -> bool:
        """Can two copies of it run at once, and one be dropped?"""
        if self.team:
            return all(worker.is_harmless for worker in self.team.workers.values())
        effects = {self.own_effects, *(tool.effects for tool in self.tools or ())}
        return effects == {"none"} and not (self.calls or self.workspace)

    @property
    def is_portable(self) -> bool:
        """Can its attempts run away from the coordinator?"""
        return self.traits.is_portable and not (self.calls or self.uses_workspace)

    @property
    def most_attempts(self) -> int:
        return self.attempts or (1 if self.team else 3)


class Team(Record):
    """Workers, and the topology that decides which of them gets which brief."""

    workers: dict[str, Worker] = Field(min_length=1)
    topology: Flow = "supervisor"
    """A built-in topology, or your own async function over a Context."""
    model: NamedModel | None = None
    """For the supervisor, and for every role that names no model of its own."""
    judge_model: NamedModel | None = None
    """For judging work with no source, a plan's criteria, and an answer that a model wrote."""
    concurrency: int = Field(16, ge=1)
    """The most attempts at once."""
    queue: Queue | None = None
    """With Temporal: the pool of worker processes that it runs on."""
    budget: Budget = Budget()
    input_labels: list[Label] | None = None
    """The labels that the items carry. They are `private` too, unless this is an empty list."""
    integrator: str | None = None
    """The worker that writes the answer from all accepted results."""
    accept: list[RootCheck] = Field(default_factory=list)
    """Root checks: functions of the draft, commands, or names of reviewing workers."""
    attempts: int = Field(3, ge=1)
    """How many answers the root checks may reject before the run stops."""
    max_wrong: float | None = Field(None, ge=0, lt=1)
    """Sign-off waits for an audit to show that at most this share of the cells is wrong."""

    project: ProjectOptions | None = None
    """The run changes a project, and its result has a patch."""

    settings: dict[str, Setting] = Field(default_factory=dict)
    """Values that `--set` gives, and that `${NAME}` stands for in this file."""
    mcpServers: dict[str, McpServer] = Field(default_factory=dict)
    """Servers whose tools a worker may use, by naming them among its `tools`."""

    rounds: int | None = Field(None, ge=1)
    """The cap on a supervisor's or a debate's rounds, a pipeline's send-backs, a handoff's hops,
    or the wake-ups of each worker at a blackboard."""
    stalls: int = Field(2, ge=0)
    """supervisor: it replans when its stall count passes this."""
    replans: int = Field(2, ge=0)
    """supervisor: the most new plans after the first."""
    review_plan: bool = False
    """supervisor: a person approves each plan."""
    route: dict[str, str] | Function | None = None
    """fanout: patterns of item ids with their workers, or a function from an item to a worker."""
    quorum: int | None = Field(None, ge=1)
    """fanout: stop waiting when this many branches are accepted."""
    hedge: float | None = Field(None, gt=0)
    """fanout: seconds after which a second copy of a slow task starts, if it has no effects."""
    speakers: list[str] | None = Field(None, min_length=1)
    """debate: who speaks in each round, in order. By default, all but the judge."""
    judge: str | None = None
    """debate: who decides. By default, the last worker."""

    @model_validator(mode="after")
    def _validate(self) -> Self:
        validation.check_team(self)
        return self

    @property
    def producers(self) -> dict[str, Worker]:
        """The workers that do the work, as opposed to those that only review or integrate."""
        others = {self.integrator, *(worker.reviewer for worker in self.workers.values())}
        others |= {check for check in self.accept if isinstance(check, str)}
        return {name: worker for name, worker in self.workers.items() if name not in others}

    @property
    def leads(self) -> dict[str, Worker]:
        """The producers that get tasks from the topology, and not as another worker's tool."""
        called = {name for worker in self.workers.values() for name in worker.calls}
        return {name: worker for name, worker in self.producers.items() if name not in called}

    @property
    def item_labels(self) -> Labels:
        """The labels of the run's items, if this is the top-level team."""
        if self.input_labels == []:
            return UNLABELLED
        return carried([*(self.input_labels or ()), "private"])

    @property
    def uses_workspace(self) -> bool:
        checks = (check.workspace for check in self.accept if isinstance(check, Command))
        workers = (worker.uses_workspace for worker in self.workers.values())
        return self.project is not None or any(checks) or any(workers)

    @property
    def project_options(self) -> ProjectOptions | None:
        """Its own, or else those of a nested team, since a run has one workspace."""
        inner = (worker.team.project_options for worker in self.workers.values() if worker.team)
        return self.project or next(filter(None, inner), None)

    @property
    def reaches_the_web(self) -> bool:
        return any(
            one.team.reaches_the_web if one.team else any(kit.is_online for kit in one.kits)
            for one in self.workers.values()
        )

    @property
    def traits(self) -> Traits:
        if isinstance(self.topology, str):
            return TOPOLOGIES[self.topology]
        return Traits(unpredictable=f"what the flow {self.flow_name} does", is_users=True)

    @property
    def flow_name(self) -> str:
        flow = self.topology
        return flow if isinstance(flow, str) else references.name_of(flow)

    @property
    def depth(self) -> int:
        """How deeply supervisors are nested."""
        inner = [worker.team.depth for worker in self.workers.values() if worker.team]
        return self.traits.plans + max(inner, default=0)

    @property
    def size(self) -> int:
        return sum(1 + (worker.team.size if worker.team else 0) for worker in self.workers.values())


IncludedTeam = Annotated[Team, BeforeValidator(_included, json_schema_input_type=str | Team)]
