"""What a kind of worker implements, and the helpers that several kinds share."""

from collections.abc import Awaitable, Iterable, Iterator
from typing import Any, Protocol

from pydantic import ValidationError

from signoff.config.result_type import schema_of
from signoff.config.team import Worker
from signoff.core.cells import is_empty
from signoff.core.closure import part_name
from signoff.core.contract import Brief, Report, as_text, report_fields
from signoff.core.errors import describe
from signoff.core.stored import Citation, StoredReport
from signoff.runtime.frame import Assignment

QUOTE = """\
End with the words that show your answer, copied exactly from each item. Put each quote on a line \
of its own that starts with "> "."""

CONTRADICTS_ITSELF = (
    "It gives a result, and also says that it found nothing. Give one or the other."
)


class WorkerKind(Protocol):
    """Subclass this for the defaults. Facts that need no code are in `config.kinds`."""

    def work(self, assignment: Assignment) -> Awaitable[StoredReport]:
        """Carry out one attempt. The verifier checks the report afterwards."""

    def lacking(self, worker: Worker) -> Iterable[str]:
        """What it needs that this machine lacks, each to follow its name: "needs a token."."""
        return ()

    def key_variables(self, worker: Worker) -> Iterable[str]:
        """The environment variables that hold its keys, whose values are kept out of the ledger."""
        return ()


def as_stored(returned: Any) -> StoredReport:
    """Validate what a worker returned. It cannot set the fields that only the runtime may set."""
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
    said = vars(report)  # safe to change: this Report is our own copy
    said["evidence"] = [
        Citation(source=e.source, quote=e.quote, field=e.field, where=e.where)
        for e in report.evidence
    ]
    if report.nothing_found and report.evidence and not is_empty(report.result):
        return StoredReport.failed("wrong_shape", CONTRADICTS_ITSELF)
    if report.nothing_found:  # this needs no evidence, so it must not carry a result
        said["result"] = None
    return StoredReport(**said)


def sections(assignment: Assignment, brief: Brief) -> Iterator[tuple[str, str]]:
    """The brief as titled sections of text, for a program or an agent that reads no JSON."""
    yield "Goal", brief.goal
    yield "Your task", "" if brief.task == brief.goal else brief.task
    yield "Stop when", brief.stop_when
    yield from ((f"Item {item.id}", item.text) for item in brief.items)
    unread = (part_name(item.id, part) for item in brief.items for part in item.unread)
    yield "Parts that could not be read, and that you are not shown", "\n".join(unread)
    yield from ((f"Input {one.id}, from {one.worker}", one.text) for one in brief.inputs)
    yield "Work that gave no result", "\n".join(brief.missing)
    yield "Notes from people", "\n".join(brief.notes)
    yield "Feedback on the last attempt", brief.feedback
    yield "Files", f"They are in {brief.workspace}" if assignment.member.worker.workspace else ""
    if assignment.result:
        yield "Answer", f"Print only JSON that fits {as_text(schema_of(assignment.result))}"
    elif needs_quotes(assignment):
        yield "Answer", QUOTE


def needs_quotes(assignment: Assignment) -> bool:
    is_checked = assignment.member.worker.checks or assignment.task.purpose != "work"
    return bool(assignment.brief.items) and not is_checked
