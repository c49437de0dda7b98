"""A Python function as a worker."""

from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from signoff.core.contract import Report
from signoff.core.errors import describe
from signoff.core.filed import Filed
from signoff.runtime.frame import Assignment
from signoff.runtime.invoke import invoke


async def work(assignment: Assignment) -> Filed:
    frame, function = assignment.frame, assignment.seat.worker.python
    assert function
    return filed(await invoke(frame, partial(function, assignment.brief), frame.id))


def filed(returned: Any) -> Filed:
    """Only a report's own fields are taken, so a worker cannot set what the runtime vouches for."""
    if not isinstance(returned, Report | dict):
        kind = type(returned).__name__
        return Filed(
            status="failed", reason=f"It gave a {kind}, not a Report or a dict of its fields."
        )
    try:
        report = Report.model_validate(returned)
    except ValidationError as error:
        return Filed(status="failed", reason=f"The report has the wrong shape: {describe(error)}")
    return Filed(
        status=report.status,
        # Nothing found needs no evidence, so no result may pass with it.
        result=None if report.nothing_found else report.result,
        evidence=[
            one if one.where is None else replace(one, where=None) for one in report.evidence
        ],
        covered=report.covered,
        unresolved=report.unresolved,
        reason=report.reason,
        nothing_found=report.nothing_found,
        risk=report.risk,
        handoff=report.handoff,
    )
