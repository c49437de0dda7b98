"""What a caller may see of a run: accepted work, without the server's folders or keys."""

import re
import sys
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any

from signoff.core import closure, result
from signoff.core.audit.report import report
from signoff.core.cells import Cell
from signoff.core.contract import Evidence
from signoff.core.result import OpenQuestion, Result
from signoff.core.rows import ItemResult
from signoff.core.tasks import ROOT
from signoff.outputs.summary import left_out_line
from signoff.server.status import ServedRun, is_taken_over
from signoff.store import Location, file_of
from signoff.store.base import Store
from signoff.store.journal import BlobCache
from signoff.store.runs import result_of
from signoff.store.secrets import Secrets

_ANY_URL = re.compile(r"\b[a-z]{1,16}://\S+")
_ANY_FOLDER = re.compile(r"(?<![\w:/.…])(?:/[\w.@+~-]+)+(?=/[\w.])")


class Redactor:
    def __init__(self, store: Store, team: Path, ledger: Location) -> None:
        self._store, self._secrets = store, Secrets.of_environment()
        beside = [file.parent] if (file := file_of(ledger)) else []
        places = (team, *beside, Path.cwd(), Path.home(), Path(sys.prefix))
        names = {str(p) for place in places for p in (place.absolute(), place.resolve())}
        folders = sorted((name for name in names if Path(name).name), key=len, reverse=True)
        self._own = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, folders))})(?![\w-])")

    def text(self, text: str) -> str:
        """Remove the server's keys and folders. Other paths stay: the work may be about them."""
        return self._own.sub("…", self._secrets.strike(text))

    def error_text(self, text: str) -> str:
        """Also remove every folder and URL, since an error can name anything the server uses."""
        return _ANY_FOLDER.sub("…", self.text(_ANY_URL.sub("…", text)))

    def _value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self._value(one) for key, one in value.items()}
        if isinstance(value, list):
            return [self._value(one) for one in value]
        return self.text(value) if isinstance(value, str) else value

    def result(self, served: ServedRun, questions: list[OpenQuestion]) -> Result:
        whole = result_of(self._store, served.run, served.state)
        answer = whole.answer if served.phase == "complete" else self._accepted(served, whole)
        items = [self._item(item) for item in whole.items]
        is_table = answer == result.table(whole.items)
        redacted = {
            "answer": result.table(items) if is_table else self._value(answer),
            "citations": self._citations(whole) if served.phase == "complete" else {},
            "reason": whole.reason and self.error_text(whole.reason),
            "criteria": [self._criterion(one) for one in whole.criteria],
            "items": items,
            "unresolved": [self.error_text(text) for text in whole.unresolved],
            "questions": questions,
            "workspace": None,
            "patch": whole.patch if served.phase == "complete" else None,
            "audit": whole.audit and whole.audit.model_copy(update={"errors": []}),
            "marks": [],  # they name the operator's people, and hold values that were not accepted
        }
        return whole.model_copy(update=redacted)

    def _criterion(self, one: closure.Criterion) -> closure.Criterion:
        note = one.note and self.error_text(one.note)
        return one.model_copy(update={"text": self.text(one.text), "note": note})

    def _accepted(self, served: ServedRun, whole: Result) -> Any:
        """The accepted work. Not the last answer, which the root check may have rejected."""
        state, held = served.state, closure.partly_read(served.state)
        work = closure.accepted_work(state, ROOT)
        refs = (state.artifacts[task.id] for task in work if held.isdisjoint(task.opened.items))
        return result.table(whole.items) or result.joined(
            [result.artifact(ref, BlobCache(self._store)) for ref in refs]
        )

    def _citations(self, whole: Result) -> dict[str, list[Evidence]]:
        """By the ids as they stand in the redacted answer."""
        items = {item.id for item in whole.items}
        return {
            self.text(name): [self._evidence(one, items) for one in evidence]
            for name, evidence in whole.citations.items()
        }

    def _item(self, item: ItemResult) -> ItemResult:
        return replace(
            item,
            result=self._value(item.result) if item.status == "accepted" else None,
            evidence=[self._evidence(one, [item.id]) for one in item.evidence],
            reason=item.reason and self.error_text(item.reason),
            cells={self.text(name): self._cell(cell, item.id) for name, cell in item.cells.items()},
            caveats=[self.error_text(text) for text in item.caveats],
        )

    def _cell(self, cell: Cell, item: str) -> Cell:
        """What a worker proposed for an open cell, and quoted for it, is not accepted work."""
        note = cell.note and self.error_text(cell.note)
        if cell.status == "open":
            return Cell(status="open", note=note)
        evidence = [self._evidence(one, [item]) for one in cell.evidence]
        return replace(cell, value=self._value(cell.value), note=note, evidence=evidence)

    def _evidence(self, evidence: Evidence, items: Container[str]) -> Evidence:
        """Quotes from the caller's own items are not redacted, or it could not verify them. The
        place of another quote may be the path or the URL that a tool was called with."""
        field = evidence.field and self.text(evidence.field)
        if evidence.source in items:
            return replace(evidence, field=field)
        where = evidence.where and self.text(evidence.where)
        source, quote = self.text(evidence.source), self.text(evidence.quote)
        return replace(evidence, source=source, quote=quote, field=field, where=where)

    def summary(self, served: ServedRun) -> str:
        """The run's status in words, which never let partial work pass for a finished job."""
        left_out, audit = served.state.started.left_out, report(served.state.audits)
        audited = f" Audit: {self.text(audit.summary)}" if audit else ""
        return self._status(served) + audited + (f" {left_out_line(left_out)}" if left_out else "")

    def _status(self, served: ServedRun) -> str:
        accepted, total = served.progress
        work = (
            f"Items accepted: {accepted} of {total}." if total else f"Tasks accepted: {accepted}."
        )
        match served.phase:
            case "complete":
                waived = sum(item in served.state.waivers for item in served.state.scope)
                unmet = sum(one.status == "waived" for one in result.criteria(served.state, ROOT))
                counts = {"Waived": waived, "Requirements waived": unmet}
                said = "".join(f" {what}: {count}." for what, count in counts.items() if count)
                return f"Signed off. {work}{said}"
            case "queued":
                return "Not started yet."
            case "running":
                return f"Still running. {work}"
            case "blocked":
                return f"Not finished: {_why_blocked(served)} {work}"
        why = self.error_text(result.stated_reason(served.run, served.state) or "")
        return f"NOT signed off ({result.stop_reason(served.state)}). {work} {why}"


def _why_blocked(served: ServedRun) -> str:
    if served.is_stuck:
        return "the server cannot continue it. Its log has the reason."
    if is_taken_over(served.state):
        return "the server's operator has taken it over."
    if result.waits_for_audit(served.state):
        return "it waits for the server's operator to audit it."
    return "it waits for an answer."
