"""Each value in the result must appear in one of the report's quotes."""

from signoff.core.errors import clip
from signoff.core.failures import Failure
from signoff.runtime.frame import Submission
from signoff.values import stands_in, values_of

CALLS_A_MODEL = False


async def check(submission: Submission) -> Failure | None:
    report = submission.report
    for value in map(str, values_of(report.result)):
        if not any(stands_in(value, one.quote) for one in report.evidence):
            why = f"The answer {clip(value)!r} is in no quote. Copy it from the source."
            return Failure("not_confirmed", why)
    return None
