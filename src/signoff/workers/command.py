"""A program as a worker: the brief on stdin and the report on stdout, as JSON or as plain text."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from signoff.config.command import as_seen, program_lacking, run_program
from signoff.config.team import Worker
from signoff.core.encoding import well_formed_json
from signoff.core.errors import clip
from signoff.core.quotes import Aligner
from signoff.core.stored import Citation, StoredReport
from signoff.runtime import user_code
from signoff.runtime.frame import Assignment
from signoff.workers.base import WorkerKind, as_stored, needs_quotes, sections

PROMPT = "{prompt}"


class CommandKind(WorkerKind):
    async def work(self, assignment: Assignment) -> StoredReport:
        frame, worker = assignment.frame, assignment.member.worker
        assert worker.command
        environment = frame.run.environment
        brief, program = as_seen(worker, assignment.brief, environment), worker.command[0]
        if worker.format == "text":
            stdin = "\n\n".join(
                f"# {name}\n{text}" for name, text in sections(assignment, brief) if text
            )
            arguments = [stdin if one == PROMPT else one for one in worker.command]
        else:
            stdin, arguments = brief.model_dump_json(), worker.command
        begin = partial(user_code.begin_call, frame, frame.id)
        ran = await run_program(worker, arguments, frame.workspace, stdin, begin, environment)
        if ran.stopped:
            return StoredReport.failed("worker_crashed", f"{program} did not finish. {ran.stopped}")
        if not ran.ok:
            last_output = " ".join(ran.ending(500).split())
            why = f"{program} exited with status {ran.status}: {last_output}"
            return StoredReport.failed("worker_crashed", why)
        if worker.format == "text":
            return _from_text(assignment, program, ran.stdout.strip())
        try:
            return as_stored(json.loads(well_formed_json(ran.stdout)))
        except ValueError:
            return StoredReport.failed(
                "wrong_shape", f"{program} printed no JSON report: {clip(ran.stdout)!r}"
            )

    def lacking(self, worker: Worker) -> Iterable[str]:
        assert worker.command
        return program_lacking(worker, worker.command[0])


def _from_text(assignment: Assignment, program: str, text: str) -> StoredReport:
    if not text:
        return StoredReport.failed("wrong_shape", f"{program} printed nothing.")
    if assignment.result:
        with suppress(ValueError):
            return StoredReport(result=json.loads(well_formed_json(text)))
    if not needs_quotes(assignment):
        return StoredReport(result=text)
    items = {item.id: Aligner(item.text, item.regions) for item in assignment.brief.items}
    evidence = []
    for quote in (line[2:].strip() for line in text.splitlines() if line.startswith("> ")):
        # A quote that is in no item is cited all the same, for the verifier to reject.
        sources = [name for name, item in items.items() if item.find(quote)] or list(items)[:1]
        evidence += [
            Citation(source=source, quote=quote, where=None) for source in sources if quote
        ]
    return StoredReport(result=text, evidence=evidence)
