"""A Python function as a worker."""

from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from signoff.core.contract import Report, report_fields
from signoff.core.errors import describe
from signoff.core.stored import StoredReport
from signoff.runtime.frame import Assignment
from signoff.runtime.user_code import invoke


async def work(assignment: Assignment) -> StoredReport:
    frame, function = assignment.frame, assignment.bound.worker.python
    assert function
    return as_stored(await invoke(frame, partial(function, assignment.brief), frame.id))


def as_stored(returned: Any) -> StoredReport:
    """Only a report's own fields are taken, so a worker cannot set what the runtime vouches for."""
    if not isinstance(returned, Report | dict):
        kind = type(returned).__name__
        return StoredReport.failed(
            "wrong_shape", f"It gave a {kind}, not a Report or a dict of its fields."
        )
    if isinstance(returned, Report):  # which may have been changed since it was validated
        returned = report_fields(returned)
    try:
        report = Report.model_validate(returned)
    except ValidationError as error:
        return StoredReport.failed(
            "wrong_shape", f"The report has the wrong shape: {describe(error)}"
        )
    said = vars(report)  # of a Report that nobody else has
    said["evidence"] = [e if e.where is None else replace(e, where=None) for e in report.evidence]
    if report.nothing_found:  # which needs no evidence, so no result may pass with it
        said["result"] = None
    return StoredReport(**said)
