"""Sources that outgrow the model's window are read in halves, and the results merged, as a tree."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from signoff.core.contract import Item, as_text
from signoff.core.errors import listed
from signoff.core.quotes import of_span
from signoff.core.stored import StoredReport
from signoff.runtime.frame import Assignment
from signoff.workers.model.loop import run_loop
from signoff.workers.model.sources import Source, quotes_in

SHORTEST_PART = 500
OVERLAP = 600
"""Characters that both halves get, so that a passage across the cut is whole in one of them."""

TOO_LONG = "The task does not fit the model's context window. Use a model with a larger one."
NOT_SPLIT = "It is not read in parts, since each part could repeat an effect of the worker's tools."
MERGE = (
    "The sources were read in parts, and your inputs are what the parts gave. "
    "The parts overlap a little, so count a repeated quote once. Give one result."
)


async def read(assignment: Assignment, sources: Sequence[Source]) -> StoredReport:
    leaves: list[Source] = []
    report = await _read(assignment, sources, "", leaves)
    counts = Counter(source.id for source in set(leaves) if source.kind == "item")
    return structs.replace(report, parts={name: n for name, n in counts.items() if n > 1})


async def _read(
    assignment: Assignment, sources: Sequence[Source], prefix: str, leaves: list[Source]
) -> StoredReport:
    """Adds to `leaves` each text that the model was shown whole."""
    if report := await run_loop(assignment, sources, prefix):
        leaves += sources
        return _naming_the_part(assignment, report, sources)
    if assignment.member.worker.format == "text":
        # The reply is a whole file, which cannot be rewritten in halves.
        return StoredReport.failed("context_overflow", TOO_LONG)
    if not assignment.member.worker.is_harmless:
        return StoredReport.failed("context_overflow", f"{TOO_LONG} {NOT_SPLIT}")
    if not (halves := _halves(sources)):
        return _naming_the_part(
            assignment, StoredReport.failed("context_overflow", TOO_LONG), sources
        )
    reports = []
    for name, half in zip("ab", halves, strict=True):
        reports.append(await _read(assignment, half, f"{prefix}{name}.", leaves))
        if reports[-1].status != "complete" or reports[-1].handoff:
            return reports[-1]
    return await _merged(assignment, reports, prefix)


def _naming_the_part(
    assignment: Assignment, report: StoredReport, sources: Sequence[Source]
) -> StoredReport:
    if report.status not in ("failed", "partial"):
        return report
    brief = assignment.brief
    wholes = {one.id: Item(id=one.id, text=one.text, places=[]) for one in brief.inputs}
    wholes |= {item.id: item for item in brief.items}
    cut = [
        f"{s.id} ({of_span(wholes[s.id], s.start, s.start + len(s.text))})"
        for s in sources
        if len(s.text) < len(wholes[s.id].text)
    ]
    if not cut:
        return report
    why = report.reason or listed(report.unresolved) or "No reason was given."
    return structs.replace(report, reason=f"A part of {listed(cut)} was not read: {why}")


def _halves(sources: Sequence[Source]) -> list[list[Source]]:
    longest = max(sources, key=lambda source: len(source.text), default=None)
    total = sum(len(source.text) for source in sources)
    if longest and len(longest.text) >= max(total / 2, 2 * SHORTEST_PART):
        return [[half if s is longest else s for s in sources] for half in _cut(longest)]
    middle = len(sources) // 2
    return [list(sources[:middle]), list(sources[middle:])] if middle else []


def _cut(source: Source) -> list[Source]:
    text, half = source.text, len(source.text) // 2
    shared = min(OVERLAP, len(text) // 8)
    end = _gap(text, half - half // 4, half + shared)
    start = _gap(text, end - shared * 3 // 2, end - shared)
    if source.kind == "item":
        source = replace(source, about='shown="one part; the others are read separately"')
    return [
        replace(source, text=text[:end]),
        replace(source, text=text[start:], start=source.start + start),
    ]


def _gap(text: str, first: int, last: int) -> int:
    """The last place to cut in this range, between paragraphs if there are any."""
    cuts = (text.rfind(gap, first, last) for gap in ("\n\n", "\n", ". ", " "))
    return next((cut + 1 for cut in cuts if cut > 0), last)


async def _merged(assignment: Assignment, reports: list[StoredReport], prefix: str) -> StoredReport:
    found = [report for report in reports if not report.nothing_found]
    merged = found[0] if found else reports[0]
    if found and all(isinstance(r.result, list) and any(quotes_in(r.result)) for r in found):
        # Each finding stands on its own quote, so no model gets the chance to drop one.
        distinct = {as_text(one): one for report in found for one in report.result}
        merged = structs.replace(merged, result=list(distinct.values()))
    # Equal results from different words may still add up, as two counts of 3 do.
    elif len(set(map(_summary, found))) > 1:
        task = assignment.task
        terms = {"instruction": f"{task.instruction} {MERGE}".strip(), "items": []}
        merging = structs.replace(assignment, task=structs.replace(task, **terms), may_act=False)
        inputs = [
            Source(f"part-{n}", _summary(r), "input", f"of part {n}")
            for n, r in enumerate(found, 1)
        ]
        merged = await run_loop(merging, inputs, f"{prefix}merge.") or StoredReport.failed(
            "context_overflow", f"What its parts gave cannot be merged. {TOO_LONG}"
        )
        if merged.nothing_found:
            return StoredReport(
                status="failed", reason="Its parts had results, which the model dropped."
            )
    return structs.replace(
        merged,
        evidence=list(dict.fromkeys(quote for r in found for quote in r.evidence)),
        unresolved=list(dict.fromkeys(u for r in (*reports, merged) for u in r.unresolved)),
        read_whole=all(report.read_whole for report in reports),
    )


def _summary(report: StoredReport) -> str:
    quotes = [f"Evidence: {evidence.quote}" for evidence in report.evidence]
    more = [f"And {len(quotes) - 3} more quotes."] if quotes[3:] else []
    return "\n".join([as_text(report.result), *quotes[:3], *more])
