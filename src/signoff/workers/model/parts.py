"""Sources that outgrow the model's window are read in halves, and the results merged, as a tree."""

from collections.abc import Sequence
from dataclasses import replace

from signoff.core.contract import Filed, as_text
from signoff.runtime.frame import Assignment
from signoff.workers.model.loop import converse
from signoff.workers.model.sources import Source

SHORTEST_PART = 500

TOO_LONG = "The task does not fit the model's context window. Use a model with a larger one."
MERGE = "The sources were read in parts, and your inputs are what the parts gave. Give one result."


async def read(assignment: Assignment, sources: Sequence[Source], prefix: str = "") -> Filed:
    if filed := await converse(assignment, sources, prefix):
        return filed
    # Each part has a tool loop of its own, which must not repeat an effect.
    halves = _halves(sources) if assignment.seat.worker.is_harmless else []
    if not halves:
        return Filed(status="failed", reason=TOO_LONG)
    reports = []
    for name, half in zip("ab", halves, strict=True):
        reports.append(await read(assignment, half, f"{prefix}{name}."))
        if reports[-1].status != "complete" or reports[-1].handoff:
            return reports[-1]
    return await _merged(assignment, reports, prefix)


def _halves(sources: Sequence[Source]) -> list[list[Source]]:
    longest = max(sources, key=lambda source: len(source.text), default=None)
    total = sum(len(source.text) for source in sources)
    if longest and len(longest.text) >= max(total / 2, 2 * SHORTEST_PART):
        cut = _middle(longest.text)
        return [
            [replace(s, text=text) if s is longest else s for s in sources]
            for text in (longest.text[:cut], longest.text[cut:])
        ]
    middle = len(sources) // 2
    return [list(sources[:middle]), list(sources[middle:])] if middle else []


def _middle(text: str) -> int:
    """Near the middle, between paragraphs if there are any."""
    half = len(text) // 2
    cuts = (text.rfind(gap, half // 2, half) for gap in ("\n\n", "\n", ". ", " "))
    return next((cut + 1 for cut in cuts if cut > 0), half)


async def _merged(assignment: Assignment, reports: list[Filed], prefix: str) -> Filed:
    found = [report for report in reports if not report.nothing_found]
    merged = found[0] if found else reports[0]
    if len({as_text(report.result) for report in found}) > 1:
        task = assignment.task
        terms = {"instruction": f"{task.instruction} {MERGE}".strip(), "items": []}
        merging = replace(assignment, task=task.model_copy(update=terms), may_act=False)
        inputs = [
            Source(f"part-{n}", _summary(r), "input", f"of part {n}")
            for n, r in enumerate(found, 1)
        ]
        merged = await converse(merging, inputs, f"{prefix}merge.") or Filed(
            status="failed", reason=TOO_LONG
        )
        if merged.nothing_found:
            return Filed(status="failed", reason="Its parts had results, which the model dropped.")
    return merged.model_copy(
        update={
            "evidence": [quote for report in found for quote in report.evidence],
            "unresolved": list(dict.fromkeys(u for r in (*reports, merged) for u in r.unresolved)),
            "read_whole": all(report.read_whole for report in reports),
        }
    )


def _summary(report: Filed) -> str:
    quotes = (f"Evidence: {evidence.quote}" for evidence in report.evidence[:3])
    return "\n".join([as_text(report.result), *quotes])
