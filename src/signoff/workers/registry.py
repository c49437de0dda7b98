"""The code for each kind of worker, and the team to use when the user gives none."""

from collections.abc import Awaitable
from dataclasses import replace

from msgspec import structs

from signoff.config.team import Team, Worker
from signoff.core.schemas import Schema
from signoff.core.stored import StoredReport
from signoff.models.model import Model
from signoff.models.profiles import READER_JOB
from signoff.runtime.flow import report_of
from signoff.runtime.frame import Assignment
from signoff.tools.kits import OpenKits
from signoff.tools.skills import Skills
from signoff.topologies import flow_of
from signoff.workers.a2a import A2aKind
from signoff.workers.base import WorkerKind
from signoff.workers.command import CommandKind
from signoff.workers.function import FunctionKind
from signoff.workers.model import ModelKind


class TeamKind(WorkerKind):
    def work(self, assignment: Assignment) -> Awaitable[StoredReport]:
        team = assignment.member.worker.team
        assert team
        return report_of(assignment.frame, flow_of(team))


_KINDS: dict[str, WorkerKind] = {
    "model": ModelKind(),
    "python": FunctionKind(),
    "command": CommandKind(),
    "a2a": A2aKind(),
    "team": TeamKind(),
}


def kind_of(worker: Worker) -> WorkerKind:
    return _KINDS[worker.kind]


def perform(kits: OpenKits, assignment: Assignment) -> Awaitable[StoredReport]:
    """Carry out one attempt. A team's `tools` only limit its workers', so none are opened."""
    worker = assignment.member.worker
    if (worker.tools or worker.skills) and not worker.team:
        return _with_tools(kits, assignment)
    return kind_of(worker).work(assignment)


async def _with_tools(kits: OpenKits, assignment: Assignment) -> StoredReport:
    worker = assignment.member.worker
    async with kits.lend(worker) as tools:
        assignment = structs.replace(assignment, tools=tools)
        if worker.skills and assignment.may_act:
            assignment = _with_skills(assignment, kits.skills_of(worker))
        return await kind_of(worker).work(assignment)


def _with_skills(assignment: Assignment, skills: Skills) -> Assignment:
    """Their list becomes part of the worker's job, which every form of prompt shows."""
    member, tools = assignment.member, [*assignment.tools, *skills.tools]
    worker = member.worker.model_copy(
        update={"job": f"{member.worker.job}\n\n{skills.catalog}".strip()}
    )
    return structs.replace(assignment, member=replace(member, worker=worker), tools=tools)


def default_team(
    model: Model, *, has_items: bool, is_follow_up: bool = False, result: Schema | None = None
) -> Team:
    if is_follow_up and not has_items:
        analyst = Worker(job="You answer from the results of an earlier run.")
        return Team(topology="pipeline", workers={"analyst": analyst})
    if not has_items:
        return Team(workers={"generalist": Worker(job="You do any task from your own knowledge.")})
    reader = Worker(job=READER_JOB, result=result)
    if (checks := model.profile.default_checks) and result is None:
        reader = Worker(job=READER_JOB, confirm=list(checks), attempts=1)
    elif model.profile.reads_by_column:
        reader = Worker(job=READER_JOB, result=result, attempts=1)
    team = Team(topology="fanout", workers={"reader": reader})
    # Its calls take turns anyway, and those on one document can share the work on its opening.
    return team.model_copy(update={"concurrency": 1}) if model.is_local else team
