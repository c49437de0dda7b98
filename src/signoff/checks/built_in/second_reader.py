"""A second model must give the same answer from the quotes alone.

Asked whether an answer is right, a model tends to say yes. So this one never sees the answer: it
gets the question again, and code compares the two answers.
"""

from signoff.checks.short_answers import Question, words_in
from signoff.core.cells import RESULT, Column
from signoff.core.contract import Item, as_text
from signoff.core.errors import clip
from signoff.core.failures import Failure
from signoff.core.quotes import folded, sentences
from signoff.core.stored import StoredReport
from signoff.models.profiles import NOT_STATED
from signoff.runtime.frame import Submission
from signoff.runtime.structured_output import think
from signoff.values import stands_in

CALLS_A_MODEL = True


async def check(submission: Submission) -> Failure | None:
    frame, brief, report = submission.frame, submission.brief(), submission.report
    task = submission.task.opened.instruction or brief.goal
    question = Question.of(Column(RESULT, {}), task, brief.items)
    rows = {item.id: item for item in brief.items if item.fields}
    shown = [line for row in rows.values() for line in _row_cut_to_quotes(row, report)]
    shown += [one.quote for one in report.evidence if one.source not in rows]
    text = "\n".join(line for line in shown if line not in question.from_row)
    judge = frame.bound_team.judge
    request = question.request("confirm", judge.profile, text)
    second = await think(frame, "confirm", request, words_in, judge)
    ours, theirs = as_text(report.result), as_text(second or NOT_STATED)
    if second and (stands_in(ours, theirs) or stands_in(theirs, ours)):
        return None
    why = f"From the quote alone, a second reader gave {clip(theirs)!r}, and not {clip(ours)!r}."
    return Failure("not_confirmed", why)


def _row_cut_to_quotes(row: Item, report: StoredReport) -> list[str]:
    """A short cell stays whole, since it may say what the row is about or what is asked of it."""
    quotes = [folded(one.quote) for one in report.evidence if one.source == row.id]
    lines = []
    for name, value in row.fields.items():
        cell = as_text(value)
        if len(sentences(cell)) > 1:
            cut = (quote.removeprefix(f"{name}: ") for quote in quotes)
            cell = " ".join(quote for quote in cut if quote in folded(cell))
        lines += [f"{name}: {cell}"] if cell else []
    return lines
