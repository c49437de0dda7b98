"""Resolves a run's options into its team, model and budget, and checks this machine can run it."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from pydantic import ValidationError

from signoff.api import fingerprints
from signoff.api.scope import Place
from signoff.config.command import Command, program_lacking
from signoff.config.fields import Columns, FieldsLike, read_fields
from signoff.config.loader import Loader, lasting_name
from signoff.config.team import Team, Worker
from signoff.config.team_columns import with_columns
from signoff.config.tools import Files, Kit
from signoff.core.budget import Budget
from signoff.core.errors import UsageError, describe, suggest
from signoff.core.events import Entry, Origin
from signoff.models.model import EMBEDDED, Model
from signoff.programs import sandbox
from signoff.project import git
from signoff.runtime.bound_team import BoundTeam
from signoff.store import Location, secrets
from signoff.store.credentials import credentials, is_named_as_secret
from signoff.tools.kits import module_of
from signoff.workers.registry import default_team, kind_of

DEFAULT_DEPTH = 2
BASE_DISPATCHES = 500
DISPATCHES_PER_ITEM_AND_WORKER = 10

TeamLike = Team | str | os.PathLike[str]
ModelLike = Model | str | Mapping[str, Any]
BudgetLike = Budget | Mapping[str, Any]

log = logging.getLogger("signoff")


class ResumeOptions(TypedDict, total=False):
    team: TeamLike | None
    """A Team, or the path of a team file, or the name of a bundled team."""
    settings: Mapping[str, str] | None
    """Values for the settings that a team file declares."""
    model: ModelLike | None
    """Replaces the team's model."""
    budget: BudgetLike | None
    """Caps that override the team's. On a resume they are the new totals."""
    ledger: Location
    temporal: str | None
    """HOST:PORT. Worker processes then do the run, now and on every resume."""
    on_event: Callable[[str, Entry], None] | None
    """Called with the run's id and each event, once that event is durable."""


class RunOptions(ResumeOptions, total=False):
    rows: Place | None
    """A table, each row of which is an item."""
    sheet: str | None
    """Which sheet, where `rows` is a workbook with several."""
    fields: FieldsLike | None
    """The columns of each item's result: a list as in ["rent:money"], a fields file, or a dict."""
    id: str | None
    after: str | None
    """An earlier run, whose accepted work this one builds on."""
    reuse: str | None
    """An earlier run, whose accepted work is carried over where nothing has changed."""
    encoding: str | None
    public: bool
    """The items are not `private`, so they may be sent outward without approval."""
    max_wrong: float | None
    """Sign-off waits for an audit to show that at most this share of the cells is wrong."""


@dataclass(frozen=True, slots=True)
class Setup:
    bound_team: BoundTeam
    budget: Budget
    origin: Origin


def resolve_setup(
    options: RunOptions, *, items: int, before: Origin | None = None, in_format_1: bool = False
) -> Setup:
    """On a resume, any option that is not given keeps its value from `before`."""
    was = before or Origin(flow="", folder=str(Path.cwd()), encoding=options.get("encoding"))
    named = _earlier_team(before) if before and options.get("team") is None else options.get("team")
    loader = Loader(was.encoding, options.get("settings") or {}, dict(was.settings))
    fields = read_fields(options.get("fields") or was.fields, was.encoding)
    if fields and not items:
        raise UsageError("Columns are filled in for each item. Name files, or give --rows.")
    own = _team(named, loader)
    default = (own and own.model) or Model(name=os.environ.get("SIGNOFF_MODEL") or EMBEDDED)
    chosen = Model.model_validate(was.model).with_headers_of(default) if was.model else None
    if asked := options.get("model"):
        chosen = named_model(asked, chosen or default)
    model = (chosen or default).in_format_1() if in_format_1 else chosen or default
    typed = Columns(fields) if fields else None
    follow_up = before.follow_up if before else bool(options.get("after"))
    team = own or default_team(model, has_items=items > 0, is_follow_up=follow_up, result=typed)
    team = ready(team if items or follow_up or in_format_1 else _without_idle_workers(team))
    if own and typed:
        team = with_columns(team, typed, items)
    given = was.budget.overridden(read_budget(options.get("budget")))
    dispatches = BASE_DISPATCHES + DISPATCHES_PER_ITEM_AND_WORKER * items * team.size
    caps = (
        Budget(depth=DEFAULT_DEPTH, dispatches=dispatches).overridden(team.budget).overridden(given)
    )
    _check_depth(team, caps.depth)
    bound_team = BoundTeam(team, model)
    secrets.watch(_key_variables(bound_team))
    _check_no_credentials(loader.values)
    if temporal := options.get("temporal") or was.temporal:
        _check_queues(bound_team)
        chosen = chosen or (None if team.model else default)  # other machines have other defaults
    origin = Origin(
        flow=team.flow_name,
        lineups=list(bound_team.lineups()),
        team_file=None if isinstance(named, Team | None) else lasting_name(os.fspath(named)),
        default_team=named is None,
        follow_up=follow_up,
        model=chosen.stored() if chosen else None,
        budget=given,
        settings=loader.values,
        fields=[one.stored for one in fields],
        folder=was.folder,
        encoding=was.encoding,
        public=options.get("public") or was.public,
        max_wrong=_max_wrong(options.get("max_wrong"), was.max_wrong, team),
        temporal=temporal,
        queue=bound_team.queue if temporal else None,
        definition=fingerprints.for_cluster(team) if temporal else {},
    )
    return Setup(bound_team, caps, origin)


def _max_wrong(given: float | None, before: float | None, team: Team) -> float | None:
    """A resume keeps the limit. Of nested teams' limits, the strictest holds for the table."""
    check_max_wrong(given)
    if given is not None or before is not None:
        return before if given is None else given
    inner = (_max_wrong(None, None, one.team) for one in team.workers.values() if one.team)
    return min((one for one in (team.max_wrong, *inner) if one is not None), default=None)


def check_max_wrong(share: float | None) -> None:
    if share is not None and not (isinstance(share, int | float) and 0 <= share < 1):
        raise UsageError(f"--max-wrong is a share from 0 to under 1, such as 0.05, not {share!r}.")


def _team(named: TeamLike | None, loader: Loader) -> Team | None:
    if not isinstance(named, Team | None):
        return loader.team(named)
    if loader.typed:
        raise UsageError("--set gives values to a team file. Name one with --team.")
    return named


def _earlier_team(before: Origin) -> str | None:
    if before.team_file is None and not before.default_team:
        raise UsageError("This run's team was made in Python. Give it again: resume(run, team=…).")
    return before.team_file


def named_model(given: ModelLike, default: Model) -> Model:
    """Settings without a name adjust the default model."""
    if isinstance(given, Model):
        return given
    settings = {"name": given} if isinstance(given, str) else dict(given)
    if "name" not in settings:
        if "base_url" in settings and default.name == EMBEDDED:
            raise UsageError("Say which of that server's models to use: --model NAME.")
        settings = default.model_dump(exclude_defaults=True) | settings
    try:
        return Model.model_validate(settings).beside(default)
    except ValidationError as error:
        raise UsageError(f"The model's settings are wrong: {describe(error)}.") from None


def read_budget(budget: BudgetLike | None) -> Budget:
    if isinstance(budget, Budget):
        return budget
    for name in (budget or {}).keys() - Budget.model_fields.keys():
        raise UsageError(f"A budget has no {name!r}. {suggest(name, Budget.model_fields)}")
    try:
        return Budget.model_validate(dict(budget or {}))
    except ValidationError as error:
        raise UsageError(f"The budget is wrong: {describe(error)}.") from None


def _key_variables(bound_team: BoundTeam) -> set[str]:
    """The names of the variables that hold its servers' keys."""
    models = [model for first in bound_team.named_models() for model in first.chain()]
    members = list(bound_team.everyone())
    teams = [bound_team.team, *(member.bound_team.team for member in members if member.bound_team)]
    return {
        *(name for model in models for name in model.key_variables),
        *(name for t in teams for server in t.mcpServers.values() for name in server.secrets),
        *(name for one in members for name in kind_of(one.worker).key_variables(one.worker)),
    }


def _check_no_credentials(settings: Mapping[str, str]) -> None:
    """The ledger keeps settings for a resume, and can mask only what is in the environment."""
    for name, value in settings.items():
        found = credentials(name if is_named_as_secret(name) else "", value)
        is_document = "\n" in value and not is_named_as_secret(name)
        if (
            found
            and not is_document
            and secrets.Secrets.of_environment().strike(found[0]) == found[0]
        ):
            variable = name.upper().replace("-", "_") + "_SECRET" * (not is_named_as_secret(name))
            raise UsageError(
                f"The setting {name} holds a credential, which the ledger would store. Put it in "
                f'the environment variable {variable}, and give --set {name}="${variable}".'
            )


def _check_queues(bound_team: BoundTeam) -> None:
    for member in bound_team.everyone():
        if member.queue != bound_team.queue and not (
            member.worker.is_portable or member.worker.team
        ):
            raise UsageError(
                f"{member.account} cannot run on the queue {member.queue}: a worker that uses the "
                "workspace, calls others or is a remote agent runs beside the coordinator. "
                "Give the whole team that `queue`."
            )


def _check_depth(team: Team, most: int | None) -> None:
    if most is not None and team.depth > most:
        raise UsageError(
            f"Supervisors are nested {team.depth} deep, and the budget allows depth={most}. "
            f"Flatten the team, or give `budget: {{depth: {team.depth}}}`."
        )
    for worker in team.workers.values():
        if worker.team:
            _check_depth(worker.team, worker.budget.depth or worker.team.budget.depth)


def _without_idle_workers(team: Team) -> Team:
    """With no items, a supervisor is not offered a worker that has nothing to work with."""
    idle = [name for name in team.leads if team.traits.plans and _is_idle(team, name)]
    if len(idle) in (0, len(team.leads)):
        return team
    log.info("These workers are left out, since they have no input: %s.", ", ".join(idle))
    workers = {name: one for name, one in team.workers.items() if name not in idle}
    return team.model_copy(update={"workers": workers})


def _is_idle(team: Team, name: str) -> bool:
    """Each of its tools is optional and not set up, or can only read an empty workspace."""
    worker = team.workers[name]
    others = (one for other, one in team.workers.items() if other != name)
    is_empty = not any(one.uses_workspace for one in others)

    def is_useless(tool: object) -> bool:
        if isinstance(tool, Files) and tool.effects == "none" and not tool.read:
            return is_empty or tool.optional
        return isinstance(tool, Kit) and tool.optional and bool(module_of(tool).lacking(tool, team))

    has_only_tools = worker.traits.is_model and worker.tools and not worker.calls
    return bool(has_only_tools) and all(map(is_useless, worker.tools or ()))


def ready(team: Team, prefix: str = "") -> Team:
    """The team without the optional parts that this machine lacks. Raises if it lacks others."""
    for lack in _programs_lacking(team.accept):
        raise UsageError(f"A root check {lack}")
    if team.project and (missing := sandbox.lacking() or git.lacking()):
        raise UsageError(f"This team tests its changes in the sandbox. {missing}")
    found = {name: _ready(team, worker, prefix + name) for name, worker in team.workers.items()}
    if all(found[name] is worker for name, worker in team.workers.items()):
        return team
    given = {key: getattr(team, key) for key in team.model_fields_set}
    try:
        return Team(**given | {"workers": {name: one for name, one in found.items() if one}})
    except ValidationError as error:
        raise UsageError(f"Too little of the team is set up: {describe(error)}") from None


def _ready(team: Team, worker: Worker, name: str) -> Worker | None:
    if worker.team:
        try:
            inner = ready(worker.team, f"{name}.")
        except UsageError as error:
            if not worker.optional:
                raise
            log.warning("%s is left out. %s", name, error)
            return None
        worker = worker if inner is worker.team else worker.model_copy(update={"team": inner})
    lacks = [*kind_of(worker).lacking(worker), *_programs_lacking(worker.checks)]
    absent: list[Kit] = []
    for kit in () if worker.team else worker.kits:
        if (lack := module_of(kit).lacking(kit, team)) and kit.optional:
            log.log(_level(kit), "%s runs without its %s tools. %s", name, kit.use, lack)
            absent.append(kit)
        elif lack:
            lacks.append(f"needs its {kit.use} tools. {lack}")
    if lacks and not worker.optional:
        raise UsageError(f"{name} {lacks[0]}")
    if lacks:
        log.log(_level(*worker.kits), "%s is left out: it %s", name, lacks[0])
        return None
    tools = [tool for tool in worker.tools or () if tool not in absent]
    return worker.model_copy(update={"tools": tools}) if absent else worker


def _level(*kits: Kit) -> int:
    """A user who gave no setting for an optional part did not ask for it, and needs no notice."""
    return logging.INFO if any(kit.is_unset for kit in kits) else logging.WARNING


def _programs_lacking(checks: Iterable[object]) -> Iterator[str]:
    for check in checks:
        if isinstance(check, Command):
            yield from program_lacking(check, check.command[0])
