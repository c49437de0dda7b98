"""Sources that outgrow the model's window, or whose list outgrows its reply, are read in halves.

The halves' reports are merged, as a tree.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from msgspec import structs

from signoff.config.result_type import schema_of
from signoff.core.cells import RESULT, Column, columns_of, has_fields, is_empty
from signoff.core.contract import Item, as_text
from signoff.core.errors import listed
from signoff.core.quotes import Aligner, of_span
from signoff.core.schemas import NULL, Schema, allows_null, one_of, with_fields
from signoff.core.stored import StoredReport
from signoff.runtime.frame import Assignment
from signoff.workers.model.loop import run_loop
from signoff.workers.model.merge import Answer, Merged, merge
from signoff.workers.model.retry import Retry
from signoff.workers.model.sources import Source

SHORTEST_PART = 500
OVERLAP = 600
"""Characters that both halves get, so that a passage across the cut is whole in one of them."""
LONGEST_CONTEXT = 2000

TOO_LONG = "The task does not fit the model's context window. Use a model with a larger one."
NOT_SPLIT = "It is not read in parts, since each part could repeat an effect of the worker's tools."
ONE_PART = 'shown="one part; the others are read separately, so give only what this part says"'
LACKS_IT = (
    "You see only one part of the sources, and the others may have what it lacks. So if something "
    "is merely not in this part, your report is complete: give null or nothing_found for that."
)
COMBINE = (
    "The sources were read in parts, and your inputs are what the parts gave. "
    "The parts overlap a little, so count a repeated quote once. Give one result that keeps all "
    "that they say. Where they contradict each other, give null."
)


async def read(
    assignment: Assignment, sources: Sequence[Source], retry: Retry | None
) -> StoredReport:
    reading = _Reading(assignment, sources, retry)
    report = await reading.read(sources, "")
    counts = Counter(source.id for source in reading.shown if source.kind == "item")
    return structs.replace(report, parts={name: n for name, n in counts.items() if n > 1})


class _Reading:
    def __init__(
        self, assignment: Assignment, sources: Sequence[Source], retry: Retry | None
    ) -> None:
        self._assignment, self._retry = assignment, retry
        self._wholes = {source.id: source for source in sources}
        self._schema = schema_of(assignment.result) if assignment.result else None
        self.shown: set[Source] = set()
        """Each text that the model was shown whole."""

    async def read(self, sources: Sequence[Source], prefix: str) -> StoredReport:
        worker = self._assignment.member.worker
        # A text reply is a whole file, which cannot be rewritten in halves.
        halves = self._halves(sources) if worker.is_harmless and worker.format != "text" else []
        has_list = any(column.is_list for column in columns_of(self._schema))
        report = await self._ask(sources, prefix, may_split=has_list and bool(halves))
        if report:
            self.shown.update(sources)
            return self._of_part(report, sources)
        if not halves:
            why = TOO_LONG if worker.is_harmless else f"{TOO_LONG} {NOT_SPLIT}"
            return self._of_part(StoredReport.failed("context_overflow", why), sources)
        reports = []
        for name, half in zip("ab", halves, strict=True):
            reports.append(await self.read(half, f"{prefix}{name}."))
            if reports[-1].status != "complete" or reports[-1].handoff:
                return reports[-1]
        return await self._merged(reports, prefix)

    async def _ask(
        self, sources: Sequence[Source], prefix: str, *, may_split: bool
    ) -> StoredReport | None:
        """A model may give up on a part only because the answer is in another. Ask it once more."""
        assignment = self._for_a_part if prefix else self._assignment
        report = await run_loop(assignment, sources, prefix, self._retry, may_split=may_split)
        if not (prefix and report and _gave_up(report)):
            return report
        instruction = f"{assignment.task.instruction} {LACKS_IT}".strip()
        task = structs.replace(assignment.task, instruction=instruction)
        told = structs.replace(assignment, task=task)
        return await run_loop(told, sources, f"{prefix}again.", self._retry, may_split=may_split)

    @cached_property
    def _for_a_part(self) -> Assignment:
        """A part may not have every field, so each can be null."""
        if not (self._schema and has_fields(self._schema)):
            return self._assignment
        fields = {name: _nullable(one) for name, one in self._schema["properties"].items()}
        return structs.replace(self._assignment, result=with_fields(self._schema, fields))

    def _of_part(self, report: StoredReport, sources: Sequence[Source]) -> StoredReport:
        """Tie its quotes to the part that it is about, or name the part if it fell short."""
        parts = {
            s.id: (s.start, s.start + len(s.text)) for s in sources if s is not self._wholes[s.id]
        }
        if not parts:
            return report
        if report.status not in ("failed", "partial"):
            evidence = [
                structs.replace(one, within=parts.get(one.source)) for one in report.evidence
            ]
            return structs.replace(report, evidence=evidence)
        items = {name: Item(id=name, text=self._wholes[name].text, places=[]) for name in parts}
        items |= {item.id: item for item in self._assignment.brief.items}
        named = listed(f"{name} ({of_span(items[name], *span)})" for name, span in parts.items())
        why = report.reason or listed(report.unresolved) or "No reason was given."
        return structs.replace(report, reason=f"A part of {named} was not read: {why}")

    def _halves(self, sources: Sequence[Source]) -> list[list[Source]]:
        longest = max(sources, key=lambda source: len(source.text), default=None)
        total = sum(len(source.text) for source in sources)
        if longest and len(longest.text) >= max(total / 2, 2 * SHORTEST_PART):
            halves = _cut(longest, self._wholes[longest.id])
            return [[half if s is longest else s for s in sources] for half in halves]
        middle = len(sources) // 2
        return [list(sources[:middle]), list(sources[middle:])] if middle else []

    @cached_property
    def _aligners(self) -> dict[str, Aligner]:
        regions = {item.id: item.regions for item in self._assignment.brief.items}
        return {name: Aligner(s.text, regions.get(name, ())) for name, s in self._wholes.items()}

    async def _merged(self, reports: list[StoredReport], prefix: str) -> StoredReport:
        columns, is_record = columns_of(self._schema), has_fields(self._schema)
        merged = merge(reports, columns, self._aligners, has_fields=is_record)
        if merged.to_combine:
            combined = await self._combine(merged, prefix)
            if combined.status != "complete":
                return combined
            reports = [*reports, structs.replace(combined, evidence=[])]
        values = {one.name: _or_blank(merged.values[one.name], one) for one in columns}
        nothing_found = all(report.nothing_found for report in reports)
        return StoredReport(
            result=None if nothing_found else values if is_record else values[RESULT],
            nothing_found=nothing_found,
            rivals=merged.rivals,
            evidence=[*dict.fromkeys(one for report in reports for one in report.evidence)],
            unresolved=[*dict.fromkeys(one for report in reports for one in report.unresolved)],
            notes=_joined_notes(reports),
            formulas=[*dict.fromkeys(one for report in reports for one in report.formulas)],
            read_whole=all(report.read_whole for report in reports),
        )

    async def _combine(self, merged: Merged, prefix: str) -> StoredReport:
        """Have the model merge what code cannot. A cell that it leaves empty has rivals."""
        assignment, task, cells = self._for_a_part, self._assignment.task, merged.to_combine
        result, is_record = assignment.result, has_fields(self._schema)
        if is_record and isinstance(result, dict):
            result = with_fields(result, {name: result["properties"][name] for name in cells})
        task = structs.replace(task, instruction=f"{task.instruction} {COMBINE}".strip(), items=[])
        inputs = [
            Source(f"part-{n + 1}", text, "input", f"of part {n + 1}")
            for n in range(2)
            if (
                text := "\n".join(_summary(name * is_record, one[n]) for name, one in cells.items())
            )
        ]
        combining = structs.replace(assignment, task=task, result=result, may_act=False)
        if not (report := await run_loop(combining, inputs, f"{prefix}merge.")):
            why = f"What its parts gave cannot be merged. {TOO_LONG}"
            return StoredReport.failed("context_overflow", why)
        for name, answers in cells.items():
            merged.values[name] = (report.result or {}).get(name) if is_record else report.result
            if is_empty(merged.values[name]):
                merged.rivals[name] = [one.value for one in answers]
        return report


def _gave_up(report: StoredReport) -> bool:
    """By the model's own word. A risk that it reports always goes to a person."""
    return report.status != "complete" and not (report.code or report.risk or report.handoff)


def _nullable(schema: Schema) -> Schema:
    return schema if allows_null(schema) else one_of(schema, NULL)


def _or_blank(value: Any, column: Column) -> Any:
    """For a field that no part has, what its type takes in place of null."""
    return column.blank if value is None else value


def _joined_notes(reports: Sequence[StoredReport]) -> dict[str, str]:
    names = dict.fromkeys(name for report in reports for name in report.notes)
    return {
        name: " ".join(dict.fromkeys(one.notes[name] for one in reports if name in one.notes))
        for name in names
    }


def _summary(name: str, answer: Answer) -> str:
    quotes = [f"Evidence: {one.quote}" for one in answer.quotes]
    more = [f"And {len(quotes) - 3} more quotes."] if quotes[3:] else []
    return "\n".join([f"{name}: {as_text(answer.value)}".removeprefix(": "), *quotes[:3], *more])


# Cutting


def _cut(source: Source, whole: Source) -> list[Source]:
    text, half = source.text, len(source.text) // 2
    shared = min(OVERLAP, len(text) // 8)
    end = _gap(text, half - half // 4, half + shared)
    start = _gap(text, end - shared * 3 // 2, end - shared)
    about = f"{whole.about} {ONE_PART}".strip() if source.kind == "item" else whole.about
    room = min(LONGEST_CONTEXT, half // 3)
    return [
        replace(whole, text=part, start=at, about=about, context=_context(whole.text, at, room))
        for part, at in ((text[:end], source.start), (text[start:], source.start + start))
    ]


def _gap(text: str, first: int, last: int) -> int:
    """The last place to cut in this range, between paragraphs if there are any."""
    cuts = (text.rfind(gap, first, last) for gap in ("\n\n", "\n", ". ", " "))
    return next((cut + 1 for cut in cuts if cut > 0), last)


def _context(text: str, start: int, room: int) -> str:
    """What a part that begins at `start` needs from before it.

    That is the opening, which says who and what it is about, the last heading, and the first lines
    of the block that it begins in, such as a table's header.
    """
    opening = _gap(text, room // 4, room // 2) if start > room // 2 else start
    *blocks, own = text[opening:start].split("\n\n")
    heading = next((one for one in reversed(blocks) if _is_heading(one.strip())), "")
    first_lines = "\n".join(own.strip().split("\n")[:2]) if blocks else ""
    pieces = [text[:opening].strip(), heading.strip(), first_lines[: room // 2]]
    return "\n…\n".join(filter(None, pieces))


def _is_heading(block: str) -> bool:
    is_one_short_line = 0 < len(block) < 100 and "\n" not in block
    return (
        is_one_short_line and not block.endswith((".", ",", ";")) and any(map(str.isalpha, block))
    )
