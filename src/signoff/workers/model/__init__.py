"""A model as a worker."""

from signoff.core.stored import StoredReport
from signoff.runtime.frame import Assignment
from signoff.workers.base import WorkerKind
from signoff.workers.model import copying, excerpts, parts
from signoff.workers.model.findings import with_omitted_findings
from signoff.workers.model.loop import model_for
from signoff.workers.model.retry import Retry
from signoff.workers.model.sources import sources_of
from signoff.workers.model.table import with_table


class ModelKind(WorkerKind):
    async def work(self, assignment: Assignment) -> StoredReport:
        assignment = with_table(assignment)
        retry = Retry.of(assignment)
        asked = retry.narrowed(assignment) if retry else assignment
        if copying.suits(assignment, model := model_for(assignment)):
            report = await copying.read(asked, model)
        else:
            report = await _read(asked, retry)
        report = retry.completed(report) if retry else report
        if assignment.task.purpose == "answer":
            return with_omitted_findings(report, assignment.brief.inputs)
        return report


async def _read(assignment: Assignment, retry: Retry | None) -> StoredReport:
    sources = sources_of(assignment.brief)
    if retry and (report := await excerpts.read(assignment, sources, retry)):
        return report
    return await parts.read(assignment, sources, retry)
