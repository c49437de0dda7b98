"""Which code carries out an attempt, and who is on a team that nobody named."""

from signoff.core.contract import Filed
from signoff.roster.team import Team, Worker
from signoff.runtime.frame import Assignment
from signoff.runtime.leading import report_of
from signoff.topologies import flow_of
from signoff.workers import command, function, model

_WORK = {"python": function.work, "command": command.work, "model": model.work}


async def perform(assignment: Assignment) -> Filed:
    worker = assignment.seat.worker
    if worker.team:
        return await report_of(assignment.frame, flow_of(worker.team))
    return await _WORK[worker.kind](assignment)


def default_team(*, has_items: bool) -> Team:
    if has_items:
        reader = Worker(job="You answer from the document alone.")
        return Team(topology="fanout", workers={"reader": reader})
    return Team(workers={"generalist": Worker(job="You do any task from your own knowledge.")})
