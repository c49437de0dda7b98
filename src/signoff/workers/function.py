"""A Python function as a worker."""

from functools import partial

from signoff.core.stored import StoredReport
from signoff.runtime.frame import Assignment
from signoff.runtime.user_code import invoke
from signoff.workers.base import WorkerKind, as_stored


class FunctionKind(WorkerKind):
    async def work(self, assignment: Assignment) -> StoredReport:
        frame, function = assignment.frame, assignment.member.worker.python
        assert function
        return as_stored(await invoke(frame, partial(function, assignment.brief), frame.id))
