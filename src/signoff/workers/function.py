"""A Python function as a worker."""

from functools import partial
from typing import Any

from pydantic import ValidationError

from signoff.core.contract import Filed, Report
from signoff.core.errors import describe
from signoff.runtime.frame import Assignment
from signoff.runtime.invoke import invoke

_FIELDS = tuple(Report.model_fields)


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
    fields = {name: getattr(report, name) for name in _FIELDS}
    fields["evidence"] = [{"source": one.source, "quote": one.quote} for one in report.evidence]
    # Nothing found needs no evidence, so no result may pass with it.
    return Filed(**fields | ({"result": None} if report.nothing_found else {}))
