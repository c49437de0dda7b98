"""A value that a person has sent back is not accepted again, whichever worker gives it."""

from collections.abc import Mapping
from typing import Any

from signoff.core.events import Marked
from signoff.core.failures import Failure
from signoff.runtime.frame import Submission
from signoff.values import alike


def sent_back(submission: Submission, given: Mapping[str, Any]) -> dict[str, Failure]:
    """The cells that repeat such a value. Of a whole row, only one cell has to change."""
    task, frame = submission.task, submission.frame
    marks = frame.state.marks.refusals(task.id, task.opened.items)

    def is_repeated(mark: Marked) -> bool:
        return mark.field in given and alike(given[mark.field], frame.journal.load(mark.value))

    changed = {one.reason for one in marks if one.is_for_row and not is_repeated(one)}
    return {
        mark.field: Failure("unsupported", f"A person sent this value back: {mark.reason}")
        for mark in marks
        if is_repeated(mark) and not (mark.is_for_row and mark.reason in changed)
    }
