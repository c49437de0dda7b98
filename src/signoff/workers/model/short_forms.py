"""A small model's forms: the shortest prompt and reply that will do for each task.

The model does not write quotes. It picks them from the sources' own sentences.
`models/profiles.py` decides which models get these forms.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from signoff.core.chat import Message, system, user
from signoff.core.contract import Evidence, as_text
from signoff.core.quotes import folded, sentences
from signoff.core.schemas import TEXT, Schema, allows_null, choice, one_of, record_of
from signoff.inputs.text import place_of
from signoff.models.profiles import NOT_STATED
from signoff.runtime.frame import Assignment
from signoff.workers.model.forms import FullForm, paragraphs
from signoff.workers.model.sources import Source, has_quotes, quote_fields, source_of

SHORT_CITED = f"""\
"result": the answer in a few words, copied from the {{where}}, or "{NOT_STATED}" if the {{where}} \
does not give it. "quote": the sentence that holds those words."""
SHORT_FINDINGS = """\
"result": only what the task asks for, each with its quote from the {where}, or [] if the {where} \
has none of that."""
SHORT_FIELDS = """\
"result": an object with {fields}, each as the {where} states it. \
"quote": a sentence that shows it."""
SHORT_PLAIN = '"result": your answer.'
SHORT_ADVICE = '"result": your decision. "reason": why, in one sentence.'


class ShortForm(FullForm):
    goes_on = False

    def opening(self, sources: Sequence[Source]) -> list[Message]:
        assignment, worker = self.assignment, self.assignment.member.worker
        shown = [f"{self._heading(s)}:\n{s.text}" for s in sources]
        looks = (worker.tools or worker.calls) and assignment.task.purpose == "work"
        reads = self._to_quote(sources) and not worker.kits
        where = "document" if reads else "tool result"
        if assignment.task.purpose == "advice":
            reply = SHORT_ADVICE
        elif (reads or looks) and (fields := self._optional_fields):
            reply = SHORT_FIELDS.format(fields=", ".join(f'"{f}"' for f in fields), where=where)
        elif reads or looks:
            reply = (SHORT_FINDINGS if has_quotes(self.result) else SHORT_CITED).format(where=where)
        else:
            reply = SHORT_PLAIN
        label = "Goal" if assignment.task.instruction else "Question"
        # A small model would take its findings from the schema's own words.
        schema = as_text(self.result) if assignment.result and not has_quotes(self.result) else ""
        asked = f"{label}: {assignment.brief.goal}\n{self.orders(schema)}".strip()
        return [
            system(worker.job or "You do the task that you are given."),
            user(paragraphs(*shown, asked, f"Reply in JSON. {reply}")),
        ]

    def shape(self, sources: Sequence[Source]) -> Schema:
        if self.assignment.task.purpose == "advice":
            return record_of(result=self.result, reason=TEXT | {"maxLength": 300})
        if has_quotes(self.result):
            quotable = [source for source in sources if source.kind != "input"] or sources
            return record_of(result=_with_choices(self.result, quotable))
        quotes = {
            "quote" if place == 1 else f"quote_{place}": choice(options)
            for place, options in enumerate(self._to_quote(sources), 1)
        }
        may_be_absent = quotes and self.assignment.result and not self._optional_fields
        result = one_of(self.result, choice([NOT_STATED])) if may_be_absent else self.result
        forms = [record_of(result=result, **quotes)]
        if handoffs := self.assignment.brief.handoffs:
            forms.append(record_of(handoff=choice(handoffs), reason=TEXT | {"maxLength": 300}))
        return one_of(*forms)

    @property
    def _optional_fields(self) -> list[str]:
        """Its fields, if each can be null. Offered "not stated" too, a small model gives that."""
        fields = self.result.get("properties", {})
        return list(fields) if all(map(allows_null, fields.values())) else []

    def _heading(self, source: Source) -> str:
        if source.kind != "item":
            return f"Result {source.about}"
        return f"The file {place_of(source.id)}" if self.in_workspace(source) else "Document"

    def _to_quote(self, sources: Sequence[Source]) -> list[list[str]]:
        """The choices for each quote: one from every item, and one from any call."""
        if self.assignment.task.purpose != "work":
            return []
        items = [_statements(source) for source in sources if source.kind == "item"]
        calls = [line for s in sources if s.kind == "call" for line in _statements(s)]
        return [options for options in (*items, calls) if options]


# A tool mostly gives one thing on each line, unless the line goes on with a wrapped sentence.
_NEXT_THING = re.compile(r"\n(?![a-z][^\s:]*(?:\s|$))")


def _statements(source: Source) -> list[str]:
    things = _NEXT_THING.split(source.text) if source.kind == "call" else [source.text]
    return [sentence for thing in things for sentence in sentences(thing)]


def _lines(source: Source) -> list[str]:
    return [line for line in map(folded, source.text.split("\n")) if line]


def _with_choices(schema: Any, sources: Sequence[Source]) -> Any:
    """The schema, with each quote field limited to the sources' own words."""
    if isinstance(schema, list):
        return [_with_choices(one, sources) for one in schema]
    if not isinstance(schema, dict):
        return schema
    held = {key: _with_choices(value, sources) for key, value in schema.items()}
    for name in quote_fields(schema):
        pieces = _lines if name == "quoted_line" else _statements
        if options := [piece for source in sources for piece in pieces(source)]:
            held["properties"][name] = choice(options)
    return held


def picked_quotes(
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
        source = source_of(quote, items[place : place + 1] or sources)
        if source is None or folded(quote) not in folded(source.text):
            yield Evidence(source=source.id if source else "", quote=quote)
            continue
        for value in values:
            best = _best_quote(quote, value, assignment.brief.goal, source.text)
            yield Evidence(source=source.id, quote=best)


def _best_quote(chosen: str, result: Any, task: str, text: str) -> str:
    """A small model often gives the right words and then points at the wrong sentence.

    If the result stands in other sentences and not in the chosen one, cite the one of them that
    is closest to the task.
    """
    wanted = _plainly(as_text(result)).strip(".\"'")
    # A date may be written in any way, but it has its year.
    wanted = re.sub(r"^(\d{4})-\d\d-\d\d$", r"\1", wanted)
    pattern = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")

    def held(sentence: str) -> bool:
        return bool(wanted and pattern.search(_plainly(sentence)))

    return chosen if held(chosen) else _closest(filter(held, sentences(text)), task) or chosen


def _closest(candidates: Iterable[str], task: str) -> str | None:
    """The first of those that share the most words with the task."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.casefold()))

    asked = words(task)
    return max(candidates, key=lambda one: len(asked & words(one)), default=None)


def _plainly(text: str) -> str:
    return re.sub(r"(?<=\d),(?=\d{3})", "", folded(text).casefold())
