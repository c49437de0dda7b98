"""The baseline: a single agent with no plan, reviewer or judge. Any reply is accepted."""

from collections.abc import Iterable

from signoff.api.prepare import Setup
from signoff.config.fields import Columns, read_fields
from signoff.config.result_type import Typed
from signoff.config.team import Team, Worker
from signoff.config.tools import Kit, Tool
from signoff.core.contract import Brief, Report
from signoff.core.result import Draft
from signoff.evals.tasks import LoadedTask
from signoff.models.model import Model
from signoff.runtime.bound_team import BoundTeam

JOB = "You do the task that you are given."
CODE_JOB = (
    "You write Python. Reply with the whole code in one ```python block, with no comments and no "
    "explanation."
)


def baseline_team(setup: Setup, loaded: LoadedTask) -> Team:
    """A single agent with the same model, tools and budget as the team."""
    bound_team, team = setup.bound_team, setup.bound_team.team
    workers = [member.worker for member in bound_team.everyone()]
    teams = [team, *(worker.team for worker in workers if worker.team)]
    models = [worker for worker in workers if worker.traits.is_model]
    by_item, is_code = bool(loaded.expected_items), bool(loaded.task.program)
    fields = read_fields(setup.origin.fields)
    writes_text = not by_item and any(one.format == "text" for one in models)
    is_text = not fields and (is_code or writes_text)
    agent = Worker(
        job=CODE_JOB if is_code else JOB,
        format="text" if is_text else "json",
        result=Columns(fields) if fields else None if is_text else _result_type(team),
        tools=_merged(tool for worker in models for tool in worker.tools or ()) or None,
        skills=[*dict.fromkeys(folder for worker in models for folder in worker.skills)],
        labels=sorted({label for worker in models for label in worker.labels}),
        approval=any(worker.approval for worker in models),
        checks=[has_replied],
    )
    return Team(
        topology="fanout" if by_item else "pipeline",
        workers={"agent": agent},
        accept=[has_an_answer],
        model=model_of(bound_team),
        budget=setup.budget,
        concurrency=team.concurrency,
        input_labels=team.input_labels,
        mcpServers={name: server for one in teams for name, server in one.mcpServers.items()},
    )


def _result_type(team: Team) -> Typed | None:
    """The result type of the worker that gives the team's final answer, if that is known."""
    leads = list(team.leads)
    is_known = team.integrator or len(leads) == 1 or not team.traits.unpredictable
    return team.workers[team.integrator or leads[-1]].result if is_known else None


def chat_team(model: Model, job: str) -> Team:
    """One model with no tools, to play the user."""
    agent = Worker(job=job, format="text", checks=[has_replied])
    return Team(topology="pipeline", workers={"agent": agent}, accept=[has_an_answer], model=model)


def model_of(bound_team: BoundTeam) -> Model:
    """The team's, unless every one of its model workers has the same other one."""
    models = [member.model for member in bound_team.everyone() if member.worker.traits.is_model]
    return models[0] if models and all(one == models[0] for one in models) else bound_team.model


def has_replied(report: Report, brief: Brief) -> bool:
    return report.nothing_found or report.result is not None


def has_an_answer(draft: Draft) -> bool:
    return draft.answer is not None


def _merged(tools: Iterable[Tool | Kit]) -> list[Tool | Kit]:
    """Each tool once. Of two with one name, the first is kept."""
    merged: list[Tool | Kit] = []
    servers: dict[str, Kit] = {}
    taken: set[str] = set()
    for tool in tools:
        if isinstance(tool, Tool):
            merged += [tool] * (tool.name not in taken)
            taken.add(tool.name)
        elif not tool.tool_traits:
            first = servers.get(tool.use, tool)
            only = first.only and tool.only and sorted({*first.only, *tool.only})
            servers[tool.use] = first.model_copy(update={"only": only})
        elif names := [name for name in tool.names if name not in taken]:
            merged.append(tool.model_copy(update={"only": names}))
            taken.update(names)
    return [*merged, *servers.values()]
