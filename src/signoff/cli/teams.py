"""The commands `check`, which validates and draws a team, and `init`, which copies one out."""

import shlex
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from rich.tree import Tree
from typer import Argument, Option

from signoff.api.prepare import RunOptions, resolve_setup
from signoff.cli.options import (
    Encoding,
    Json,
    Settings,
    TeamFile,
    parse_settings,
)
from signoff.cli.terminal import out, plain, print_table, show, show_json, take_over
from signoff.config import loader, skills
from signoff.config.loader import team_schema
from signoff.config.references import name_of
from signoff.config.rule_of_two import all_three
from signoff.config.team import Team, Worker
from signoff.config.tools import Kit, Tool
from signoff.core.errors import UsageError, clip


def check(
    team: TeamFile = None,
    settings: Settings = None,
    mermaid: Annotated[bool, Option("--mermaid", help="Draw the team as Mermaid.")] = False,
    schema: Annotated[bool, Option("--schema", help="Print the team file's JSON Schema.")] = False,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    if schema:
        show_json(team_schema(), indent=2)
        return
    if team is None:
        raise UsageError("Name the team file to check: signoff check --team FILE|NAME")
    take_over()
    options = RunOptions(team=team, settings=parse_settings(settings), encoding=encoding)
    checked = resolve_setup(options, items=0).bound_team.team
    risky = list(all_three(checked))
    if as_json:
        show_json({**_outline(checked), "all_three_labels": risky})
    elif mermaid:
        show("\n".join(["flowchart TD", *_mermaid(checked, "t", "  ")]))
    else:
        out().print(_grow(Tree(plain(f"{team}: {checked.flow_name}", "bold")), _outline(checked)))
        for name in risky:
            show(
                f"Rule of Two: {name} can reach all three labels, and then waits for approval.",
                "yellow",
            )
        show("The team is sound." + " No action can have all three labels." * (not risky))


def init(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="A bundled team. With none, they are listed.")
    ] = None,
    folder: Annotated[
        str | None, Argument(metavar="FOLDER", help="Where to put it. By default, NAME.")
    ] = None,
    as_json: Json = False,
) -> None:
    if not name:
        _list_bundled(as_json)
        return
    home = Path(folder or name)
    files = [str(file) for file in loader.copy_out(name, home)]
    if as_json:
        show_json({"files": files})
        return
    show(f"Wrote {', '.join(files)}. Run it with:")
    show(f'  signoff run "GOAL" --team {shlex.quote(str(home / loader.FILE))}')


def _outline(team: Team) -> dict[str, Any]:
    return {
        "topology": team.flow_name,
        "workers": {name: _worker(team, name, worker) for name, worker in team.workers.items()},
        "settings": {name: setting.about for name, setting in team.settings.items()},
        "accept": [check if isinstance(check, str) else name_of(check) for check in team.accept],
    }


def _worker(team: Team, name: str, worker: Worker) -> dict[str, Any]:
    facts = {
        "kind": worker.kind,
        "job": worker.job,
        "role": "integrator"
        if name == team.integrator
        else ""
        if name in team.producers
        else "reviewer",
        "model": worker.model and worker.model.name,
        "effects": worker.own_effects if worker.traits.has_own_effects else worker.effects,
        "labels": sorted(worker.all_labels),
        "tools": [f"{_name(tool)} ({tool.effects})" for tool in worker.tools or ()],
        "skills": [one.name for one in skills.load(worker.skills)],
        "calls": worker.calls,
        "handoffs": worker.handoffs,
        "checks": [name_of(check) for check in worker.checks],
        "reviewer": worker.reviewer,
        "approval": "required" if worker.approval else "",
        "team": worker.team and _outline(worker.team),
    }
    return {key: value for key, value in facts.items() if value}


def _name(tool: Tool | Kit) -> str:
    return "/".join(tool.only) if isinstance(tool, Kit) and tool.only else tool.name


def _grow(tree: Tree, outline: dict[str, Any]) -> Tree:
    for name, facts in outline["workers"].items():
        inner, kind = facts.get("team"), facts["kind"]
        head = f"{name} ({inner['topology'] if inner else kind})"
        lines = [f"{head}: {clip(facts['job'], 100)}" if "job" in facts else head]
        lines += [
            f"{key}: {value if isinstance(value, str) else ', '.join(value)}"
            for key, value in facts.items()
            if key not in ("kind", "job", "team")
        ]
        branch = tree.add(plain("\n  ".join(lines)))
        if inner:
            _grow(branch, inner)
    if outline["accept"]:
        tree.add(plain(f"root checks: {', '.join(outline['accept'])}"))
    for name, about in outline["settings"].items():
        tree.add(plain(f"--set {name}: {about}".removesuffix(": ")))
    return tree


def _mermaid(team: Team, node: str, indent: str) -> Iterator[str]:
    """Workers' names hold no character that Mermaid would read as markup."""
    nodes = {name: f"{node}_{place}" for place, name in enumerate(team.workers, 1)}
    yield f'{indent}{node}(["{team.flow_name}"])'
    for name, worker in team.workers.items():
        if worker.team:
            yield f'{indent}subgraph {nodes[name]}["{name}"]'
            yield from _mermaid(worker.team, f"{nodes[name]}t", indent + "  ")
            yield f"{indent}end"
        else:
            yield f'{indent}{nodes[name]}["{name}"]'
    for start, label, end in _edges(team):
        arrow = f"-.->|{label}|" if label else "-->"
        yield f"{indent}{nodes.get(start or '', node)} {arrow} {nodes.get(end, node)}"


def _edges(team: Team) -> Iterator[tuple[str | None, str, str]]:
    """None is the topology itself."""
    leads = list(team.leads)
    chained = team.traits.in_stages or team.traits.hands_off
    yield from ((None, "", name) for name in (leads[:1] if chained else leads))
    if team.traits.in_stages:
        yield from ((one, "", following) for one, following in pairwise(leads))
    for name, worker in team.workers.items():
        open_edges = team.traits.hands_off and worker.handoffs is None and name in leads
        targets = [lead for lead in leads if lead != name] if open_edges else worker.handoffs
        yield from ((name, "hands to", other) for other in targets or ())
        yield from ((name, "calls", other) for other in worker.calls)
        if worker.reviewer:
            yield name, "reviewed by", worker.reviewer
    if team.integrator:
        yield None, "integrated by", team.integrator
    yield from ((None, "accepted by", check) for check in team.accept if isinstance(check, str))


def _list_bundled(as_json: bool) -> None:
    found = {name: loader.about(name) for name in loader.names()}
    if as_json:
        show_json({"teams": found})
        return
    print_table(["team", "what it does"], found.items())
    show("Run one with --team NAME, or copy it out with: signoff init NAME")
