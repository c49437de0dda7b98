"""The rules that a worker and a team must keep, beyond the types of their keys."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from signoff.config.kinds import KIND_KEYS, KINDS
from signoff.config.references import InvalidTeam, name_of
from signoff.config.skills import SKILL_TOOLS
from signoff.config.tools import BUILT_IN_KITS, Tool
from signoff.config.topology import SUPERVISOR, TOPOLOGIES
from signoff.core.errors import describe, suggest
from signoff.core.labels import exceeds

if TYPE_CHECKING:
    from signoff.config.team import Team, Worker

MOST_WORKERS = 10_000
_KINDS_BY_KEY = {
    key: [kind for kind, other in KINDS.items() if key in other.keys]
    for traits in KINDS.values()
    for key in traits.keys
}


def check_worker(worker: Worker) -> None:
    kinds = [key for key in KIND_KEYS if getattr(worker, key)]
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


def check_team(team: Team) -> None:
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
