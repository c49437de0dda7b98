"""Reading a model's reply as a report. Either form is read, since a resume may change the model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, StrictBool

from signoff.core.contract import Evidence, ReportStatus, as_text
from signoff.core.evidence import folded
from signoff.core.filed import Filed
from signoff.roster.result_type import conform
from signoff.runtime.frame import Assignment
from signoff.runtime.reading import is_absent
from signoff.workers.model.forms import copies, result_schema
from signoff.workers.model.quoting import has_quotes, quotes_in
from signoff.workers.model.sources import Source, best_quote, sentence_with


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


def read_report(
    data: dict[str, Any] | str, assignment: Assignment, sources: Sequence[Source]
) -> Filed:
    """Raises ValueError with the field that is wrong, so that the model can be asked again."""
    if isinstance(data, str):
        return Filed(result=data)
    has_findings = has_quotes(result_schema(assignment))
    said = _Said.model_validate({key: value for key, value in data.items() if value is not None})
    if is_absent(said.result) or said.nothing_found or (has_findings and said.result == []):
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
    evidence += _picked(data, assignment, sources)
    if not evidence and copies(assignment):
        item, goal = assignment.brief.items[0], assignment.brief.goal
        found = sentence_with(as_text(said.result), item, goal)
        evidence = [Evidence(source=item.id, quote=found)] if found else []
    calls = {source.id: source.about for source in sources if source.kind == "call"}
    placed = (replace(one, where=calls.get(one.source) or None) for one in evidence)
    return Filed(**said.model_dump(exclude={"evidence"}), evidence=list(dict.fromkeys(placed)))


def _picked(
    data: dict[str, Any], assignment: Assignment, sources: Sequence[Source]
) -> Iterator[Evidence]:
    """The short form's quotes, which name no source. Each field of a result gets its own."""
    picked = [
        text for key, text in data.items() if key.startswith("quote") and isinstance(text, str)
    ]
    items = [source for source in sources if source.kind == "item" and source.text.strip()]
    result = data.get("result")
    fields = result.values() if isinstance(result, dict) else ()
    values = [value for value in fields if value is not None] or [result]
    for place, quote in enumerate(picked):
        source = _holding(quote, items[place : place + 1] or sources)
        if source is None or folded(quote) not in folded(source.text):
            yield Evidence(source=source.id if source else "", quote=quote)
            continue
        for value in values:
            best = best_quote(quote, value, assignment.brief.goal, source.text)
            yield Evidence(source=source.id, quote=best)


def _cited(cited: _Cited, assignment: Assignment, sources: Sequence[Source]) -> Evidence:
    if cited.source is None:
        holder = _holding(cited.quote, sources)
        return Evidence(source=holder.id if holder else "", quote=cited.quote)
    # A model knows its own calls by their short names.
    call = f"{assignment.frame.id}/{cited.source}"
    source = call if any(one.id == call for one in sources) else cited.source
    return Evidence(source=source, quote=cited.quote)


def _holding(quote: str, sources: Sequence[Source]) -> Source | None:
    """The source that has the quote, or else the first, against which it will be rejected."""
    holders = (source for source in sources if folded(quote) in folded(source.text))
    return next(holders, sources[0] if sources else None)
