"""A program as a worker: the brief on stdin and the report on stdout, as JSON or as plain text."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from signoff.core.contract import Brief, Evidence, Filed, as_text
from signoff.core.errors import clip
from signoff.core.evidence import folded
from signoff.programs.process import Ran
from signoff.roster.command import as_seen, run_placed
from signoff.roster.result_type import schema_of
from signoff.runtime import strays
from signoff.runtime.frame import Assignment
from signoff.workers.function import filed

PROMPT = "{prompt}"

QUOTE = """\
End with the words that show your answer, copied exactly from each item. Put each quote on a line \
of its own that starts with "> "."""


async def work(assignment: Assignment) -> Filed:
    frame, worker = assignment.frame, assignment.seat.worker
    assert worker.command
    brief, program = as_seen(worker, assignment.brief), worker.command[0]
    if worker.format == "text":
        stdin = "\n\n".join(f"# {name}\n{text}" for name, text in _parts(assignment, brief) if text)
        arguments = [stdin if one == PROMPT else one for one in worker.command]
    else:
        stdin, arguments = brief.model_dump_json(), worker.command
    begin = partial(strays.begin, frame, frame.id)
    ran = await run_placed(worker, arguments, frame.workspace, stdin, begin)
    if not ran.ok:
        return _failed(f"{program} exited with status {ran.status}: {_last_words(ran)}")
    if worker.format == "text":
        return _from_text(assignment, program, ran.stdout.strip())
    try:
        return filed(json.loads(ran.stdout))
    except ValueError:
        return _failed(f"{program} printed no JSON report: {clip(ran.stdout)!r}")


def _parts(assignment: Assignment, brief: Brief) -> Iterator[tuple[str, str]]:
    yield "Goal", brief.goal
    yield "Your task", "" if brief.task == brief.goal else brief.task
    yield "Stop when", brief.stop_when
    yield from ((f"Item {item.id}", item.text) for item in brief.items)
    yield from ((f"Input {one.id}, from {one.worker}", one.text) for one in brief.inputs)
    yield "Work that gave no result", "\n".join(brief.missing)
    yield "Notes from people", "\n".join(brief.notes)
    yield "Feedback on the last attempt", brief.feedback
    yield "Files", f"They are in {brief.workspace}" if assignment.seat.worker.workspace else ""
    if assignment.result:
        yield "Answer", f"Print only JSON that fits {as_text(schema_of(assignment.result))}"
    elif _owes_quotes(assignment):
        yield "Answer", QUOTE


def _owes_quotes(assignment: Assignment) -> bool:
    is_checked = assignment.seat.worker.checks or assignment.task.purpose != "work"
    return bool(assignment.brief.items) and not is_checked


def _from_text(assignment: Assignment, program: str, text: str) -> Filed:
    if not text:
        return _failed(f"{program} printed nothing.")
    if assignment.result:
        with suppress(ValueError):
            return Filed(result=json.loads(text))
    if not _owes_quotes(assignment):
        return Filed(result=text)
    items = {item.id: folded(item.text) for item in assignment.brief.items}
    evidence = []
    for quote in (folded(line[2:]) for line in text.splitlines() if line.startswith("> ")):
        # A quote that is in no item is cited all the same, for the verifier to reject.
        sources = [name for name, whole in items.items() if quote in whole] or list(items)[:1]
        evidence += [Evidence(source=source, quote=quote) for source in sources if quote]
    return Filed(result=text, evidence=evidence)


def _last_words(ran: Ran) -> str:
    return " ".join(ran.ending(500).split())


def _failed(reason: str) -> Filed:
    return Filed(status="failed", reason=reason)
