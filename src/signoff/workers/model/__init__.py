"""A model as a worker."""

from signoff.core.stored import Filed
from signoff.runtime.frame import Assignment
from signoff.workers.model import findings, parts
from signoff.workers.model.sources import sources_of


async def work(assignment: Assignment) -> Filed:
    filed = await parts.read(assignment, sources_of(assignment.brief))
    if assignment.task.purpose == "answer":
        return findings.traced(filed, assignment.brief.inputs)
    return filed
