"""Reading a model's reply as a report."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, StrictBool

from signoff.config.conversion import converted
from signoff.config.result_type import conform
from signoff.core.cells import field_named, has_fields, is_empty, leaves, quotes_in
from signoff.core.contract import ReportStatus
from signoff.core.quotes import Aligner
from signoff.core.schemas import Schema, without_null
from signoff.core.stored import Citation, StoredReport
from signoff.models.profiles import is_not_stated
from signoff.workers.model.forms import FullForm
from signoff.workers.model.short_forms import picked_quotes
from signoff.workers.model.sources import Source, has_quotes, source_of


class _Cited(BaseModel):
    source: str | None = None
    quote: str
    field: str | None = None
    where: str | None = None


class _Note(BaseModel):
    field: str
    note: str


class _Said(BaseModel):
    status: ReportStatus = "complete"
    result: Any = None
    evidence: list[_Cited] = []
    nothing_found: StrictBool = False
    reason: str | None = None
    risk: StrictBool = False
    unresolved: list[str] = []
    notes: list[_Note | str] = []
    formulas: list[str] = []
    handoff: str | None = None


def read_report(
    data: dict[str, Any] | str, form: FullForm, sources: Sequence[Source]
) -> StoredReport:
    """Read a reply in either form, full or short, since a resume may change the model.

    Raises ValueError with the field that is wrong, so that the model can be asked again.
    """
    if isinstance(data, str):
        return StoredReport(result=data)
    assignment, has_findings = form.assignment, has_quotes(form.result)
    said = _Said.model_validate({key: value for key, value in data.items() if value is not None})
    result = _unwrapped(said.result, form.result)
    result = converted(result, form.result) if assignment.result else result
    if form.retry and form.retry.kept and isinstance(result, dict):
        result = form.retry.open(result)
    rest = said.model_dump(exclude={"result", "evidence", "nothing_found", "notes"})
    names = [*form.result.get("properties", ()), *(form.retry.kept if form.retry else ())]
    rest["notes"], about_all = _notes(said.notes, names)
    rest["unresolved"] += about_all
    if said.nothing_found and any(leaf and not is_not_stated(leaf) for leaf in leaves(result)):
        raise ValueError('it gives a "result", and yet "nothing_found" is true')
    if is_not_stated(result) or said.nothing_found or (has_findings and result == []):
        return StoredReport(**rest, nothing_found=True)
    if said.status == "complete" and not said.handoff:
        if result is None:
            raise ValueError('it has no "result"')
        if assignment.result:
            conform(assignment.result, result)
    cited = [*said.evidence, *(_inner_quotes(result, form.result) if has_findings else ())]
    picked = picked_quotes(data, assignment, sources)
    cited += [_Cited(source=one.source, quote=one.quote) for one in picked]
    for one in cited if has_fields(form.result) else ():
        one.field = one.field and (field_named(one.field, form.result["properties"]) or one.field)
    evidence = (_citation(one, assignment.frame.id, sources) for one in cited)
    return StoredReport(**rest, result=result, evidence=[*dict.fromkeys(evidence)])


def _notes(said: Sequence[_Note | str], names: list[str]) -> tuple[dict[str, str], list[str]]:
    """The caveats by field, and those that name no field."""
    by_field, others = dict[str, str](), list[str]()
    for one in said:
        field, note = _split(one, names) if isinstance(one, str) else (one.field, one.note)
        if note.strip() and (name := field_named(field, names)):
            by_field[name] = f"{by_field.get(name, '')} {note.strip()}".strip()
        elif note.strip():
            others.append(one if isinstance(one, str) else f"{field}: {note}")
    return by_field, others


def _split(text: str, names: Collection[str]) -> tuple[str, str]:
    """Of "field: a caveat". A field's own name may have a colon."""
    starts = (name for name in names if text.casefold().startswith(f"{name.casefold()}:"))
    field = max(starts, key=len, default=text.partition(":")[0])
    note = text[len(field) + 1 :]
    return (field, note) if ":" in text and field_named(field, names) else ("", text)


def _unwrapped(result: Any, schema: Schema) -> Any:
    """Some servers send a nested object or list as a string of JSON."""
    if isinstance(result, str) and without_null(schema, schema).get("type") in ("object", "array"):
        with suppress(ValueError, RecursionError):
            return json.loads(result)
    return result


def _inner_quotes(result: Any, schema: Schema) -> Iterator[_Cited]:
    """A quote inside a field is for that field. One beside the fields is for them all."""
    if not (has_fields(schema) and isinstance(result, dict)):
        yield from (_Cited(quote=quote) for quote in quotes_in(result))
        return
    for name, value in result.items():
        field = None if isinstance(value, str) else name
        found = quotes_in({name: value})
        yield from (_Cited(quote=quote, field=field) for quote in found if not is_empty(quote))


def _citation(cited: _Cited, frame: str, sources: Sequence[Source]) -> Citation:
    source = _source_meant(cited, frame, sources)
    # Words that it read from an item's file are the item's, and so get their page or line.
    if source and (item := _by_id(source.copy_of, sources)):
        source = item if Aligner(item.text).find(cited.quote) else source
    where = cited.where if source and source.kind == "item" else None
    if source and source.kind == "call":
        where = source.about or None
    name = source.id if source else cited.source or ""
    return Citation(source=name, quote=cited.quote, field=cited.field or None, where=where)


def _source_meant(cited: _Cited, frame: str, sources: Sequence[Source]) -> Source | None:
    """A model knows its own calls by their short names."""
    if cited.source is None:
        return source_of(cited.quote, sources)
    calls = [one for one in sources if one.kind == "call"]
    named = next((one for one in calls if one.id.endswith(f"/{cited.source}")), None)
    if named and not named.id.startswith(f"{frame}/") and cited.quote not in named.text:
        # A retry that has made a call again may still give the name of the first.
        again = (one for one in calls if one.id.startswith(f"{frame}/") and cited.quote in one.text)
        return next(again, named)
    return named or _by_id(cited.source, sources)


def _by_id(name: str | None, sources: Sequence[Source]) -> Source | None:
    return next((one for one in sources if one.id == name), None)
