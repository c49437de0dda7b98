"""A brief in words, for a program or an agent that reads no JSON."""

from collections.abc import Iterator

from signoff.config.result_type import schema_of
from signoff.core.contract import Brief, as_text
from signoff.runtime.frame import Assignment

QUOTE = """\
End with the words that show your answer, copied exactly from each item. Put each quote on a line \
of its own that starts with "> "."""


def sections(assignment: Assignment, brief: Brief) -> Iterator[tuple[str, str]]:
    yield "Goal", brief.goal
    yield "Your task", "" if brief.task == brief.goal else brief.task
    yield "Stop when", brief.stop_when
    yield from ((f"Item {item.id}", item.text) for item in brief.items)
    yield from ((f"Input {one.id}, from {one.worker}", one.text) for one in brief.inputs)
    yield "Work that gave no result", "\n".join(brief.missing)
    yield "Notes from people", "\n".join(brief.notes)
    yield "Feedback on the last attempt", brief.feedback
    yield "Files", f"They are in {brief.workspace}" if assignment.bound.worker.workspace else ""
    if assignment.result:
        yield "Answer", f"Print only JSON that fits {as_text(schema_of(assignment.result))}"
    elif owes_quotes(assignment):
        yield "Answer", QUOTE


def owes_quotes(assignment: Assignment) -> bool:
    is_checked = assignment.bound.worker.checks or assignment.task.purpose != "work"
    return bool(assignment.brief.items) and not is_checked
