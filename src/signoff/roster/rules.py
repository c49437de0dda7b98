"""What makes a worker or a team unsound, beyond the type of each key."""

import inspect
import re
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, get_args

from signoff.core.errors import describe, suggest
from signoff.core.permits import Effects
from signoff.roster.references import name_of
from signoff.roster.tool import Tool

if TYPE_CHECKING:
    from signoff.roster.team import Team, Worker

MOST_WORKERS = 10_000
SUPERVISOR = "supervisor"
"""A handoff to this name gives the work back to whoever dispatched the team."""
BUILT_IN_KITS = ("files", "code", "web", "browser", "search")

_KEYS_OF_KINDS = {
    "model": ("model", "team"),
    "escalate": ("model",),
    "calls": ("model",),
    "tools": ("model", "team"),
    "probe": ("python", "command"),
    "workspace": ("python", "command"),
}
_KEYS_OF_TOPOLOGIES = {
    ("supervisor",): ("stalls", "replans", "review_plan"),
    ("fanout",): ("route", "quorum", "hedge"),
    ("debate",): ("speakers", "judge", "stance"),
    ("handoff", "pipeline"): ("handoffs",),
    ("blackboard",): ("writes", "watches"),
    ("auction",): ("bid",),
}


class Unsound(ValueError):
    """Carries the keys that lead to the fault, so that a team file's error can give its line."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


def check_worker(worker: "Worker") -> None:
    kinds = [key for key in ("python", "command", "a2a", "team") if getattr(worker, key)]
    if len(kinds) > 1:
        raise Unsound(f"a worker is one of {' or '.join(kinds)}, not both", kinds[1])
    for key, allowed in _KEYS_OF_KINDS.items():
        if getattr(worker, key) and worker.kind not in allowed:
            raise Unsound(f"only a {' or '.join(allowed)} worker has this key", key)
    if worker.format == "text" and (worker.kind not in ("command", "model") or worker.result):
        raise Unsound("text is for a command or a model, with no `result` type", "format")
    if worker.confirm and worker.team:
        raise Unsound("give this to the team's own workers, who have the quotes", "confirm")
    if worker.clears and not worker.checks:
        raise Unsound("only a check can clear a label, so give `checks` too", "clears")
    _check_tools(worker)
    _check_permissions(worker)


def _check_tools(worker: "Worker") -> None:
    names = list(worker.calls)
    for kit in worker.kits:
        if twice := set(names).intersection(kit.names):
            raise Unsound(f"each tool needs a name of its own, unlike {min(twice)!r}", "tools")
        names += kit.names
    for tool in (tool for tool in worker.tools or () if isinstance(tool, Tool)):
        if tool.name in names or not re.fullmatch(r"[\w-]{1,64}", tool.name):
            raise Unsound(f"each tool needs a plain name of its own, unlike {tool.name!r}", "tools")
        try:
            names.append(tool.signature.name)
        except Exception as error:
            reason = describe(error)
            raise Unsound(f"the arguments of {tool.name} are not JSON: {reason}", "tools") from None


def _check_permissions(worker: "Worker") -> None:
    """A child's permissions are a subset of its parent's."""
    for name, inner in _within("it", worker):
        for tool in inner.tools or ():
            if worker.tools is not None and not any(one.grants(tool) for one in worker.tools):
                raise Unsound(
                    f"{name} has the tool {tool.name}, which is not granted here", "tools"
                )
        for effects in (inner.own_effects, *(tool.effects for tool in inner.tools or ())):
            if exceeds(effects, worker.effects):
                raise Unsound(
                    f"{name} can have {effects} effects. Declare fewer there, or allow them here",
                    "effects",
                )


def exceeds(effects: Effects, allowed: Effects | None) -> bool:
    order = get_args(Effects)
    return order.index(effects) > order.index(allowed or "unsafe")


def _within(name: str, worker: "Worker") -> Iterator[tuple[str, "Worker"]]:
    yield name, worker
    for inner in worker.team.workers.items() if worker.team else ():
        yield from _within(*inner)


def check_team(team: "Team") -> None:
    if team.size > MOST_WORKERS:
        raise Unsound(f"a team may have {MOST_WORKERS:,} workers, nested ones included", "workers")
    if callable(team.topology) and not inspect.iscoroutinefunction(team.topology):
        raise Unsound("a flow is an `async def` that takes a Context", "topology")
    _check_names(team)
    _check_independence(team)
    _check_no_cycle(team)
    if not team.leads:
        raise Unsound("every worker reviews or integrates. Add one that does the work", "workers")
    if isinstance(team.topology, str):
        _check_keys_fit(team)
    if team.topology == "debate":
        _check_debate(team)
    if team.topology == "pipeline":
        stages = list(team.leads)
        for place, name in enumerate(stages):
            edges = team.workers[name].handoffs or ()
            _known(edges, stages[:place], "workers", name, "handoffs", what="earlier stage")
    if team.topology == "blackboard":
        entries = [worker.writes or name for name, worker in team.leads.items()]
        for name, worker in team.workers.items():
            _known(worker.watches or (), entries, "workers", name, "watches", what="entry")


def _check_names(team: "Team") -> None:
    workers = list(team.workers)
    for name, worker in team.workers.items():
        if not re.fullmatch(r"\w[\w -]{0,63}", name):
            raise Unsound("a name has letters, digits, spaces, _ and - only", "workers", name)
        _known([worker.reviewer], workers, "workers", name, "reviewer")
        _known(worker.calls, workers, "workers", name, "calls")
        kits = [kit.use for kit in worker.kits if not worker.team]
        _known(kits, [*BUILT_IN_KITS, *team.mcpServers], "workers", name, "tools", what="tool")
        _known(worker.handoffs or (), [*team.leads, SUPERVISOR], "workers", name, "handoffs")
    for name in team.mcpServers:
        if name in BUILT_IN_KITS or not re.fullmatch(r"[a-zA-Z0-9_-]{1,32}", name):
            raise Unsound(
                "a server needs a plain name that no built-in tool has", "mcpServers", name
            )
    _known([team.integrator], workers, "integrator")
    _known([check for check in team.accept if isinstance(check, str)], workers, "accept")
    _known(team.route.values() if isinstance(team.route, dict) else (), workers, "route")
    _known(team.speakers or (), workers, "speakers")
    _known([team.judge], workers, "judge")


def _known(names: Iterable[str | None], known: list[str], *keys: str, what: str = "worker") -> None:
    for name in names:
        if name is not None and name not in known:
            raise Unsound(f"there is no {what} {name!r}. {suggest(name, known)}", *keys)


def _check_independence(team: "Team") -> None:
    """Nobody checks their own work, and the root is checked by someone new."""
    integrator = team.workers[team.integrator] if team.integrator else None
    writers = [team.integrator, integrator.python] if integrator else []
    for name, worker in team.workers.items():
        for verifier in filter(None, [worker.reviewer, *worker.checks]):
            said = verifier if isinstance(verifier, str) else name_of(verifier)
            if verifier in (name, worker.python):
                raise Unsound(f"{name} cannot verify its own work", "workers", name)
            for key, others in (("integrator", writers), ("accept", team.accept)):
                if verifier in others:
                    raise Unsound(f"{said} already verifies {name}. Name another here", key)
    if any(writer in team.accept for writer in writers):
        raise Unsound(f"{team.integrator} writes the answer, so it cannot check it", "accept")


def _check_no_cycle(team: "Team") -> None:
    needs = {name: [*w.calls, *filter(None, [w.reviewer])] for name, w in team.workers.items()}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = " → ".join(reversed(error.args[1]))
        raise Unsound(f"these call or review each other in a circle: {circle}", "workers") from None


def _check_keys_fit(team: "Team") -> None:
    for topologies, keys in _KEYS_OF_TOPOLOGIES.items():
        for key in keys if team.topology not in topologies else ():
            message = (
                f"this key is for `topology: {topologies[0]}`, and this team is {team.topology}"
            )
            if key in team.model_fields_set:
                raise Unsound(message, key)
            for name, worker in team.workers.items():
                if key in worker.model_fields_set:
                    raise Unsound(message, "workers", name, key)


def _check_debate(team: "Team") -> None:
    judge = team.judge or list(team.leads)[-1]
    if team.workers[judge].stance or judge in (team.speakers or ()):
        raise Unsound(f"the judge, {judge}, must take no side", "workers", judge)
    if not team.speakers and list(team.leads) == [judge]:
        raise Unsound("a debate needs a speaker as well as a judge", "workers")
