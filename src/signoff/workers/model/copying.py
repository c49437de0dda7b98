"""A small model reads a document one column at a time, and only copies words.

A long document is not read whole: each column gets the opening, and the passages that are likeliest
to answer it. Code converts the words to the column's type and finds their quote. Whatever does not
come through that stays open, with the reason.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from signoff.checks.passages import Passage, Search
from signoff.checks.short_answers import Question, converted, is_blank, shown, words_in
from signoff.config.result_type import schema_of
from signoff.core.cells import RESULT, Column, columns_of, has_fields
from signoff.core.chat import Request
from signoff.core.errors import clip, listed
from signoff.core.schemas import allows_null
from signoff.core.stored import Citation, StoredReport
from signoff.models import activity
from signoff.models.model import Model
from signoff.runtime import structured_output
from signoff.runtime.frame import Assignment
from signoff.runtime.model_calls import complete
from signoff.workers.model.sources import has_quotes

WHOLE = 3000
"""A text of no more characters than this is read whole."""


def suits(assignment: Assignment, model: Model) -> bool:
    """Is the task no more than to find some values in one text?"""
    worker, task, brief = assignment.member.worker, assignment.task, assignment.brief
    has_more = worker.tools or worker.skills or worker.calls or brief.inputs or brief.handoffs
    if not model.profile.short_forms or has_more or task.purpose != "work":
        return False
    if len(brief.items) != 1 or brief.items[0].image:
        return False
    if not assignment.result:
        return "in_quote" in worker.confirm and worker.format != "text"
    schema = schema_of(assignment.result)
    if not model.profile.reads_by_column or not has_fields(schema) or has_quotes(schema):
        return False
    # A field that cannot be null may be something to write, such as a reply to a ticket.
    is_a_table = all(map(allows_null, schema["properties"].values()))
    is_long = len(brief.items[0].text) > WHOLE
    return (is_a_table or is_long) and all(map(_is_flat, columns_of(schema)))


def _is_flat(column: Column) -> bool:
    if column.is_list:
        entry = column.schema.get("items")
        return isinstance(entry, dict) and entry.get("type") == "string" and "enum" not in entry
    return column.schema.get("type") in ("string", "number", "integer", "boolean")


class _Reading(NamedTuple):
    """What became of one column."""

    value: Any = None
    quotes: Sequence[Citation] = ()
    doubt: str = ""
    note: str = ""


class _UnusableError(Exception):
    """A reply that cannot be read. Only its own cell is lost."""


async def read(assignment: Assignment, model: Model) -> StoredReport:
    columns = columns_of(schema_of(assignment.result) if assignment.result else None)
    item, found = assignment.brief.items[0], dict[str, _Reading]()
    for number, column in enumerate(columns, 1):
        which = f", {column.name} (column {number} of {len(columns)})" * bool(assignment.result)
        with activity.about(item.id + which):
            found[column.name] = await _Reader(assignment, model, column, number).read()
    values = {c.name: c.blank if (v := found[c.name].value) is None else v for c in columns}
    is_nothing = all(one.value is None and not one.doubt for one in found.values())
    return StoredReport(
        result=None if is_nothing else values if assignment.result else values[RESULT],
        nothing_found=is_nothing,
        evidence=[*dict.fromkeys(quote for one in found.values() for quote in one.quotes)],
        notes={name: one.note for name, one in found.items() if one.note},
        doubts={name: one.doubt for name, one in found.items() if one.doubt},
        by_passage=len(item.text) > WHOLE,
    )


class _Reader:
    """Reads for one column."""

    def __init__(self, assignment: Assignment, model: Model, column: Column, number: int) -> None:
        self._assignment, self._model, self.column = assignment, model, column
        self._key = f"column-{number}" if assignment.result else "turn-1"
        brief = assignment.brief
        self._question = Question.of(column, assignment.task.instruction or brief.goal, brief.items)
        self._is_long = len(brief.items[0].text) > WHOLE
        self._passages = self._chosen()

    def _chosen(self) -> list[Passage]:
        """Each further attempt is shown more."""
        item = self._assignment.brief.items[0]
        text = item.text
        for line in self._question.from_row:
            text = text.replace(line, " " * len(line))
        if not self._is_long:
            return [Passage(item.id, 0, text)]
        return Search({item.id: text}, self._question.query).read(self._assignment.brief.attempt)

    @property
    def _job(self) -> str:
        """With what people have said since, such as why an earlier value was wrong."""
        brief = self._assignment.brief
        said = [self._assignment.member.worker.job, *brief.notes, brief.feedback]
        return " ".join(filter(None, said))

    async def read(self) -> _Reading:
        try:
            return await self._read()
        except _UnusableError as error:
            return _Reading(doubt=f"The model gave no usable reply: {error}.")

    async def _read(self) -> _Reading:
        question, profile = self._question, self._model.profile
        request = question.request("work", profile, shown(self._passages), self._job)
        words, confidence = await self._ask(self._key, request)
        if words is None:
            return _Reading()
        if isinstance(words, list) or self.column.is_list:
            return self._entries(words if isinstance(words, list) else [words])
        reading = await self._chosen_option(words) if question.options else self._copied(words)
        if reading.value is None or reading.doubt:
            return reading
        return reading._replace(doubt=self._doubt(words, reading.quotes[0], confidence))

    def _doubt(self, words: str, quote: Citation, confidence: float) -> str:
        """Why an answer that has a quote may still be wrong."""
        profile, gave = self._model.profile, f"The model gave {clip(words)!r}"
        is_strict = self._is_long and not self._question.options
        least = profile.least_confidence_by_passage if is_strict else profile.least_confidence
        if confidence < least:
            return f"{gave}, but was unsure that it answers the question."
        if self._question.is_off_topic(words, quote, by_passage=self._is_long):
            return f"{gave}, but its sentence has none of the question's words."
        return ""

    async def _ask(self, key: str, request: Request) -> tuple[str | list[str] | None, float]:
        reply = await complete(self._assignment.frame, key, request, self._model)
        if reply.finish == "overflow":
            raise _UnusableError("the passages do not fit its context window")
        try:
            words = words_in(structured_output.content(reply))
        except ValueError as error:
            raise _UnusableError(structured_output.fault(error)) from error
        return words, 1 if reply.confidence is None else reply.confidence

    def _copied(self, words: str) -> _Reading:
        quote, value = (
            self._question.quote_for(words, self._passages),
            converted(words, self.column),
        )
        if not quote:
            why = f"The model gave {clip(words)!r}, which is not in the source."
            return _Reading(value if self.column.name == RESULT else None, doubt=why)
        if is_blank(words):
            return _Reading(quotes=[quote])
        if value is None:
            kind = self.column.schema.get("format") or self.column.schema["type"]
            why = f"The model chose {clip(words)!r}, which does not read as exactly one {kind}."
            return _Reading(quotes=[quote], doubt=why)
        if (longest := self._model.profile.answer_length) and len(words) >= longest - 1:
            return _Reading(
                value, [quote], "The words may go on, but a small model copies no more."
            )
        return _Reading(value, [quote])

    async def _chosen_option(self, words: str) -> _Reading:
        if (value := converted(words, self.column)) is None:
            return _Reading(doubt=f"The model gave {clip(words)!r}, which is not an option.")
        question, passages = self._question, self._passages
        quote = None if isinstance(value, bool) else question.quote_for(words, passages)
        if not quote:
            request = question.request_for_quote(self._model.profile, passages, words, self._job)
            sentence, _ = await self._ask(f"{self._key}.quote", request)
            quote = question.quote_for(sentence, passages) if isinstance(sentence, str) else None
        if not quote:
            return _Reading(doubt=f"The model gave {clip(words)!r}, but no sentence that shows it.")
        return _Reading(value, [quote])

    def _entries(self, given: list[str]) -> _Reading:
        """Code leaves out what cannot belong, and says so. If that may, the list stays open."""
        given = [*dict.fromkeys(given)]
        quotes = {one: self._question.quote_for(one, self._passages) for one in given}
        quoted = [one for one in given if quotes[one]]
        kept, unsure = self._question.fitting(quoted, self._passages, by_passage=self._is_long)
        left_out = clip(listed(repr(one) for one in given if one not in kept), 400)
        if not kept:
            return _Reading(doubt=f"The model gave {left_out}, and code found none that fits.")
        reading = _Reading(kept, [quote for one in kept if (quote := quotes[one])])
        if unsure:
            named = clip(listed(map(repr, unsure)), 400)
            why = f"The model also gave {named}, and code cannot tell if the list lacks someone."
            return reading._replace(doubt=why)
        note = left_out and f"The model also gave {left_out}, which code left out."
        return reading._replace(note=note)
