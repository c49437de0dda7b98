"""Reading a model's reply as a report. Either form is read, since a resume may change the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, StrictBool

from signoff.config.result_type import conform
from signoff.core.contract import Evidence, ReportStatus
from signoff.core.stored import Filed
from signoff.models.profiles import is_not_stated
from signoff.runtime.frame import Assignment
from signoff.workers.model.forms import FullForm
from signoff.workers.model.quoting import has_quotes, quotes_in
from signoff.workers.model.short_forms import found_quotes, picked_quotes
from signoff.workers.model.sources import Source, source_of


class _Cited(BaseModel):
    source: str | None = None
    quote: str


class _Said(BaseModel):
    status: ReportStatus = "complete"
    result: Any = None
    evidence: list[_Cited] = []
    nothing_found: StrictBool = False
    reason: str | None = None
    risk: StrictBool = False
    unresolved: list[str] = []
    handoff: str | None = None


def read_report(data: dict[str, Any] | str, form: FullForm, sources: Sequence[Source]) -> Filed:
    """Raises ValueError with the field that is wrong, so that the model can be asked again."""
    if isinstance(data, str):
        return Filed(result=data)
    assignment, has_findings = form.assignment, has_quotes(form.result)
    said = _Said.model_validate({key: value for key, value in data.items() if value is not None})
    if is_not_stated(said.result) or said.nothing_found or (has_findings and said.result == []):
        # Nothing found needs no evidence, so no result may pass with it.
        rest = said.model_dump(exclude={"result", "evidence", "nothing_found"})
        return Filed(**rest, nothing_found=True)
    if said.status == "complete" and not said.handoff:
        if said.result is None:
            raise ValueError('it has no "result"')
        if assignment.result:
            conform(assignment.result, said.result)
    inner = [_Cited(quote=quote) for quote in quotes_in(said.result if has_findings else None)]
    evidence = [_cited(one, assignment, sources) for one in (*said.evidence, *inner)]
    evidence += picked_quotes(data, assignment, sources)
    evidence = evidence or found_quotes(said.result, assignment)
    calls = {source.id: source.about for source in sources if source.kind == "call"}
    placed = (replace(one, where=calls.get(one.source) or None) for one in evidence)
    return Filed(**said.model_dump(exclude={"evidence"}), evidence=list(dict.fromkeys(placed)))


def _cited(cited: _Cited, assignment: Assignment, sources: Sequence[Source]) -> Evidence:
    if cited.source is None:
        holder = source_of(cited.quote, sources)
        return Evidence(source=holder.id if holder else "", quote=cited.quote)
    # A model knows its own calls by their short names.
    call = f"{assignment.frame.id}/{cited.source}"
    source = call if any(one.id == call for one in sources) else cited.source
    return Evidence(source=source, quote=cited.quote)
