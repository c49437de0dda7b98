"""Which code carries out an attempt, and who is on a team that nobody named."""

from collections.abc import Awaitable

from msgspec import structs

from signoff.config.team import Team, Worker
from signoff.core.schemas import Schema
from signoff.core.stored import StoredReport
from signoff.models.model import Model
from signoff.models.profiles import READER_JOB
from signoff.runtime.flow import report_of
from signoff.runtime.frame import Assignment
from signoff.tools.kits import OpenKits
from signoff.topologies import flow_of
from signoff.workers import a2a, command, function, model


def perform(kits: OpenKits, assignment: Assignment) -> Awaitable[StoredReport]:
    worker = assignment.bound.worker
    if worker.team:
        return report_of(assignment.frame, flow_of(worker.team))
    if worker.python:
        return function.work(assignment)
    if worker.command:
        return command.work(assignment)
    if worker.a2a:
        return a2a.work(assignment)
    return _with_tools(kits, assignment) if worker.tools else model.work(assignment)


async def _with_tools(kits: OpenKits, assignment: Assignment) -> StoredReport:
    async with kits.lend(assignment.bound.worker) as tools:
        return await model.work(structs.replace(assignment, tools=tools))


def default_team(model: Model, *, has_items: bool, result: Schema | None = None) -> Team:
    if not has_items:
        return Team(workers={"generalist": Worker(job="You do any task from your own knowledge.")})
    reader = Worker(job=READER_JOB, result=result)
    if (checks := model.profile.default_checks) and result is None:
        reader = Worker(job=READER_JOB, confirm=list(checks), attempts=1)
    return Team(topology="fanout", workers={"reader": reader})
