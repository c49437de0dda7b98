"""The first retry of a few cells is shown the passages that bear on them, and not the whole text.

The model has read the whole once, and most such retries only need a better quote. One that the
passages do not settle is asked again with everything, so no cell is left empty on their word.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from signoff.checks.passages import by_source, likeliest
from signoff.config.result_type import schema_of
from signoff.core.cells import Column, columns_of, is_empty
from signoff.core.stored import StoredReport
from signoff.runtime.frame import Assignment
from signoff.workers.model.loop import model_for, run_loop
from signoff.workers.model.retry import PASSAGES, Retry
from signoff.workers.model.sources import Source

SHOWN = (
    'shown="passages; give null for a field that they do not settle, and you will see the whole"'
)
LEAST_SAVING = 3
"""The sources must be this many times as long as their passages."""


async def read(
    assignment: Assignment, sources: Sequence[Source], retry: Retry
) -> StoredReport | None:
    """None if passages do not suit this retry, or do not settle it."""
    columns = columns_of(schema_of(assignment.result)) if assignment.result else []
    if not _suits(assignment, retry, columns):
        return None
    passages = likeliest({one.id: one.text for one in sources}, [*_queries(retry, columns)], 3)
    if LEAST_SAVING * sum(len(one.text) for one in passages) > sum(len(x.text) for x in sources):
        return None
    texts = by_source(passages)
    excerpts = [
        replace(source, text=texts[source.id], about=f"{source.about} {SHOWN}".strip())
        for source in sources
        if source.id in texts
    ]
    report = await run_loop(assignment, excerpts, PASSAGES, retry)
    return report if report and _settles(report, columns) else None


def _suits(assignment: Assignment, retry: Retry, columns: Sequence[Column]) -> bool:
    """A list needs the whole text, and so does whatever a person has sent back."""
    worker, frame = assignment.member.worker, assignment.frame
    task = frame.state.tasks[frame.task]
    has_more = assignment.tools or worker.calls or any(one.image for one in assignment.brief.items)
    if has_more or model_for(assignment).profile.short_forms or task.redone_from:
        return False
    is_flat = all(not one.is_list and one.name in retry.faults for one in columns)
    return bool(retry.kept) and is_flat and len(task.verdicts) == 1


def _queries(retry: Retry, columns: Sequence[Column]) -> Iterator[str]:
    """What is asked, what the model quoted, and the feedback, which may hold the right words."""
    for column in columns:
        yield f"{column.name} {column.ask}"
        yield from (one.quote for one in retry.rejected.evidence if one.field == column.name)
        yield retry.faults[column.name]


def _settles(report: StoredReport, columns: Sequence[Column]) -> bool:
    values = report.result if isinstance(report.result, dict) else {}
    quoted = {one.field for one in report.evidence}
    return report.status == "complete" and all(
        not is_empty(values.get(one.name)) and one.name in quoted for one in columns
    )
