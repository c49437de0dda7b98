"""A model as a worker."""

from signoff.core.stored import StoredReport
from signoff.runtime.frame import Assignment
from signoff.workers.base import WorkerKind
from signoff.workers.model import parts
from signoff.workers.model.findings import with_omitted_findings
from signoff.workers.model.sources import sources_of


class ModelKind(WorkerKind):
    async def work(self, assignment: Assignment) -> StoredReport:
        report = await parts.read(assignment, sources_of(assignment.brief))
        if assignment.task.purpose == "answer":
            return with_omitted_findings(report, assignment.brief.inputs)
        return report
