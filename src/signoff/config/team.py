"""Workers and teams, and their validation. These classes are also the schema of a team file."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, WithJsonSchema, model_validator

from signoff.config import references
from signoff.config.command import Argument, Command, ProgramOptions
from signoff.config.project import ProjectOptions
from signoff.config.references import Function, InvalidTeam, name_of
from signoff.config.remotes import McpServer, RemoteAgent
from signoff.config.result_type import ResultType
from signoff.config.settings import Setting
from signoff.config.skills import SKILL_TOOLS, SkillFolders
from signoff.config.tools import BUILT_IN_KITS, AnyTool, Kit, Tool
from signoff.config.topology import TOPOLOGIES, Traits
from signoff.core.budget import Budget
from signoff.core.contract import Record
from signoff.core.errors import describe, suggest
from signoff.core.labels import UNLABELLED, Effects, Label, Labels, carried, declared, exceeds
from signoff.models.model import NamedModel

MOST_WORKERS = 10_000
SUPERVISOR = "supervisor"
"""A handoff to this name gives the work back to whoever dispatched the team."""

CheckName = Literal["in_quote", "second_reader"]
"""The built-in checks, in the order they run. Each names a module in `checks.built_in`."""
Queue = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]


@dataclass(frozen=True, slots=True)
class KindTraits:
    """What the rest of signoff knows about a kind of worker. Its code is in `workers`."""

    keys: tuple[str, ...] = ()
    """The worker keys that belong to it. Kinds that do not list such a key reject it."""
    is_model: bool = False
    """signoff prompts a model for it, so it needs a model and spends from the token budget."""
    has_own_effects: bool = True
    """False if it acts only through recorded steps, such as tool calls."""
    has_text_format: bool = False
    """It accepts `format: text`."""
    spends_outside: bool = False
    """It may spend tokens or money that a dry run cannot estimate."""
    is_portable: bool = True
    """Its attempts can run on another machine than the coordinator."""
    is_remote: bool = False
    """Someone else's service does the work. That may change unseen, so its work is never reused."""
    reattaches: bool = False
    """It records its remote task, so an interrupted attempt can resume without asking a person."""


KINDS = {
    "model": KindTraits(
        keys=("model", "escalate", "calls", "tools", "skills"),
        is_model=True,
        has_own_effects=False,
        has_text_format=True,
    ),
    "python": KindTraits(keys=("probe", "workspace")),
    "command": KindTraits(keys=("probe", "workspace"), has_text_format=True, spends_outside=True),
    "a2a": KindTraits(spends_outside=True, is_portable=False, is_remote=True, reattaches=True),
    "team": KindTraits(keys=("model", "tools"), has_own_effects=False, is_portable=False),
}
"""Each kind is named after the key of `Worker` that selects it. The default is "model"."""
_KIND_KEYS = [kind for kind in KINDS if kind != "model"]
_KINDS_BY_KEY = {
    key: [kind for kind, other in KINDS.items() if key in other.keys]
    for traits in KINDS.values()
    for key in traits.keys
}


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
        _check_worker(self)
        return self

    @property
    def kind(self) -> str:
        return next((key for key in _KIND_KEYS if getattr(self, key)), "model")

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
        _check_team(self)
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


def _check_worker(worker: Worker) -> None:
    kinds = [key for key in _KIND_KEYS if getattr(worker, key)]
    if len(kinds) > 1:
        raise InvalidTeam(f"a worker is one of {' or '.join(kinds)}, not both", kinds[1])
    for key, allowed in _KINDS_BY_KEY.items():
        if getattr(worker, key) and worker.kind not in allowed:
            raise InvalidTeam(f"only a {' or '.join(allowed)} worker has this key", key)
    if worker.format == "text" and (not worker.traits.has_text_format or worker.result):
        raise InvalidTeam("only a command or a model with no `result` type can use text", "format")
    if worker.confirm and worker.team:
        raise InvalidTeam("a team has no quotes. Set this on the team's own workers", "confirm")
    if worker.clears and not worker.checks:
        raise InvalidTeam("only a check can clear a label, so give `checks` too", "clears")
    _check_tools(worker)
    _check_permissions(worker)


def _check_tools(worker: Worker) -> None:
    names = [*worker.calls, *(SKILL_TOOLS if worker.skills else ())]
    for kit in worker.kits:
        if twice := set(names).intersection(kit.names):
            raise InvalidTeam(
                f"two tools have the name {min(twice)!r}. Give each a name of its own", "tools"
            )
        names += kit.names
    for tool in (tool for tool in worker.tools or () if isinstance(tool, Tool)):
        if tool.name in names or not re.fullmatch(r"[\w-]{1,64}", tool.name):
            raise InvalidTeam(
                f"each tool needs a plain name of its own, but {tool.name!r} is taken, or is not "
                "1 to 64 letters, digits, _ and -",
                "tools",
            )
        try:
            names.append(tool.signature.name)
        except Exception as error:
            reason = describe(error)
            raise InvalidTeam(
                f"the arguments of {tool.name} are not JSON: {reason}", "tools"
            ) from None


def _check_permissions(worker: Worker) -> None:
    """A child's permissions are a subset of its parent's."""
    for name, inner in _within("it", worker):
        for tool in inner.tools or ():
            if worker.tools is not None and not any(one.grants(tool) for one in worker.tools):
                raise InvalidTeam(
                    f"{name} has the tool {tool.name}, which is not granted here", "tools"
                )
        for effects in (inner.own_effects, *(tool.effects for tool in inner.tools or ())):
            if exceeds(effects, worker.effects):
                raise InvalidTeam(
                    f"{name} can have {effects} effects. Declare fewer there, or allow them here",
                    "effects",
                )


def _within(name: str, worker: Worker) -> Iterator[tuple[str, Worker]]:
    yield name, worker
    for inner in worker.team.workers.items() if worker.team else ():
        yield from _within(*inner)


def _check_team(team: Team) -> None:
    if team.size > MOST_WORKERS:
        raise InvalidTeam(
            f"a team may have {MOST_WORKERS:,} workers, nested ones included", "workers"
        )
    if team.traits.is_users and not inspect.iscoroutinefunction(team.topology):
        raise InvalidTeam("a flow is an `async def` that takes a Context", "topology")
    _check_names(team)
    _check_independence(team)
    _check_no_cycle(team)
    if not team.leads:
        raise InvalidTeam(
            "every worker reviews or integrates. Add one that does the work", "workers"
        )
    if not team.traits.is_users:
        _check_keys_fit(team)
    if "judge" in team.traits.keys:
        _check_debate(team)
    if team.traits.in_stages:
        stages = list(team.leads)
        for place, name in enumerate(stages):
            edges = team.workers[name].handoffs or ()
            _check_known(edges, stages[:place], "workers", name, "handoffs", what="earlier stage")
    if "watches" in team.traits.keys:
        entries = [worker.writes or name for name, worker in team.leads.items()]
        for name, worker in team.workers.items():
            _check_known(worker.watches or (), entries, "workers", name, "watches", what="entry")


def _check_names(team: Team) -> None:
    workers = list(team.workers)
    for name, worker in team.workers.items():
        if not re.fullmatch(r"\w[\w -]{0,63}", name):
            raise InvalidTeam("a name has letters, digits, spaces, _ and - only", "workers", name)
        _check_known([worker.reviewer], workers, "workers", name, "reviewer")
        _check_known(worker.calls, workers, "workers", name, "calls")
        kits = [kit.use for kit in worker.kits if not worker.team]
        _check_known(
            kits, [*BUILT_IN_KITS, *team.mcpServers], "workers", name, "tools", what="tool"
        )
        _check_known(worker.handoffs or (), [*team.leads, SUPERVISOR], "workers", name, "handoffs")
    for name in team.mcpServers:
        if name in BUILT_IN_KITS or not re.fullmatch(r"[a-zA-Z0-9_-]{1,32}", name):
            raise InvalidTeam(
                "a server needs a plain name that no built-in tool has", "mcpServers", name
            )
    _check_known([team.integrator], workers, "integrator")
    _check_known([check for check in team.accept if isinstance(check, str)], workers, "accept")
    _check_known(team.route.values() if isinstance(team.route, dict) else (), workers, "route")
    _check_known(team.speakers or (), workers, "speakers")
    _check_known([team.judge], workers, "judge")


def _check_known(
    names: Iterable[str | None], known: list[str], *keys: str, what: str = "worker"
) -> None:
    for name in names:
        if name is not None and name not in known:
            raise InvalidTeam(f"there is no {what} {name!r}. {suggest(name, known)}", *keys)


def _check_independence(team: Team) -> None:
    """No worker may verify its own work, and root checks must differ from the workers' checks."""
    integrator = team.workers[team.integrator] if team.integrator else None
    if integrator and integrator.confirm:
        fix = "an integrator's answer has no quotes to confirm. Check it with `accept`"
        raise InvalidTeam(fix, "workers", str(team.integrator), "confirm")
    writers = [team.integrator, integrator.python] if integrator else []
    for name, worker in team.workers.items():
        for verifier in filter(None, [worker.reviewer, *worker.checks]):
            said = verifier if isinstance(verifier, str) else name_of(verifier)
            if verifier in (name, worker.python):
                raise InvalidTeam(f"{name} cannot verify its own work", "workers", name)
            for key, others in (("integrator", writers), ("accept", team.accept)):
                if verifier in others:
                    raise InvalidTeam(f"{said} already verifies {name}. Name another here", key)
    if any(writer in team.accept for writer in writers):
        raise InvalidTeam(f"{team.integrator} writes the answer, so it cannot check it", "accept")


def _check_no_cycle(team: Team) -> None:
    needs = {name: [*w.calls, *filter(None, [w.reviewer])] for name, w in team.workers.items()}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = " → ".join(reversed(error.args[1]))
        raise InvalidTeam(
            f"these call or review each other in a circle: {circle}", "workers"
        ) from None


def _check_keys_fit(team: Team) -> None:
    for topology, traits in TOPOLOGIES.items():
        for key in (key for key in traits.keys if key not in team.traits.keys):
            message = f"this key is for `topology: {topology}`, and this team is {team.flow_name}"
            if key in team.model_fields_set:
                raise InvalidTeam(message, key)
            for name, worker in team.workers.items():
                if key in worker.model_fields_set:
                    raise InvalidTeam(message, "workers", name, key)


def _check_debate(team: Team) -> None:
    judge = team.judge or list(team.leads)[-1]
    if team.workers[judge].stance or judge in (team.speakers or ()):
        raise InvalidTeam(f"the judge, {judge}, must take no side", "workers", judge)
    if not team.speakers and list(team.leads) == [judge]:
        raise InvalidTeam("a debate needs a speaker as well as a judge", "workers")
