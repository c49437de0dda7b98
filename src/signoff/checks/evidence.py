"""Finding a report's quotes in the sources that its task was given, or fetched."""

import re
from functools import cached_property
from typing import NamedTuple

from signoff.checks import material
from signoff.config.tools import Tool
from signoff.core import quotes, result
from signoff.core.contract import Evidence, Item
from signoff.core.errors import clip, listed
from signoff.core.failures import Failure
from signoff.core.follow_up import Trace, shown_inputs, trace_of
from signoff.core.quotes import Aligner, Match
from signoff.core.stored import Citation
from signoff.core.tasks import attempt_id
from signoff.runtime import tool_calls
from signoff.runtime.frame import Submission

MOST_SPANS = 1000
AROUND = 240
"""How many characters of its sentence are added to each side of a quote, at most."""

_SENTENCE_END = re.compile(r"[.!?]\s|[。！？]|\n\s*\n|\n(?=[^\n:]{1,40}: |[|*•-] )")  # noqa: RUF001


class FalseQuote(NamedTuple):
    citation: Citation
    failure: Failure


class Sources:
    """The texts that one report may quote, by id."""

    def __init__(self, submission: Submission) -> None:
        self._submission = submission
        self._aligners: dict[str, Aligner] = {}
        self.fetched = _fetched(submission)
        """The results of the tools and workers that it called."""
        self.texts = {name: item.text for name, item in submission.items.items()} | self.fetched
        if submission.task.opened.inputs or submission.task.opened.draft:
            self.texts = self.inputs | self.texts

    @property
    def have_text(self) -> bool:
        return any(text.strip() for text in self.texts.values())

    @cached_property
    def inputs(self) -> dict[str, str]:
        """A model does not see an earlier run's whole table, so that grounds nothing."""
        submission = self._submission
        given, items = submission.brief().inputs, submission.task.opened.items
        if submission.worker.traits.is_model:
            given = shown_inputs(submission.frame.state, given, items)
        return {one.id: one.text for one in given}

    @cached_property
    def traces(self) -> dict[str, Trace]:
        """Of its calls on an earlier run's table and documents."""
        frame = self._submission.frame
        found = ((name, trace_of(frame.state, frame.journal, name)) for name in self.fetched)
        return {name: trace for name, trace in found if trace}

    @property
    def queries(self) -> list[str]:
        """They say what their results mean. A model wrote them, so they ground no figure."""
        frame, task, report = self._submission.frame, self._submission.task, self._submission.report
        cited = (one.source for one in report.evidence if one.source not in self.traces)
        queries = [f"The SQL that was run: {one.sql}" for one in self.traces.values() if one.sql]
        return [*queries, *material.calls(frame, task, cited)]

    @cached_property
    def computed(self) -> list[str]:
        """What recorded code gave: the user's own functions, and a model's programs and SQL."""
        tools, steps = self._submission.worker.tools or (), self._submission.frame.state.steps
        names = {tool.name for tool in tools if isinstance(tool, Tool)}
        names.update(*(kit.names for kit in self._submission.worker.kits if kit.use == "code"))
        calls = ((steps.get(name), text) for name, text in self.fetched.items())
        queried = [self.fetched[name] for name, trace in self.traces.items() if trace.sql]
        return [*(text for step, text in calls if step and step.started.name in names), *queried]

    def align(self, citation: Citation) -> Evidence | FalseQuote:
        """The source's own words for a quote, and every place that the worker may have meant."""
        source, item = citation.source, self._submission.items.get(citation.source)
        if item and item.image:
            return Evidence(
                source=source, quote=citation.quote, field=citation.field, where=quotes.IMAGE
            )
        if source not in self.texts or not (matches := self.aligner(source).find(citation.quote)):
            return FalseQuote(citation, self._why_false(citation))
        if len(matches) > 1:
            matches = self._meant(citation, matches)[:MOST_SPANS]
        is_own_call = not item and self._submission.worker.traits.is_model
        return Evidence(
            source=source,
            quote=matches[0].words,
            field=citation.field,
            where=self._asked(citation, matches) if is_own_call else self._places(source, matches),
            spans=tuple([(match.start, match.end) for match in matches]),
        )

    def aligner(self, source: str) -> Aligner:
        if source not in self._aligners:
            item = self._submission.items.get(source)
            self._aligners[source] = Aligner(self.texts[source], item.regions if item else ())
        return self._aligners[source]

    def sentence(self, evidence: Evidence) -> str:
        """A quote with the rest of its sentence, which may hold a "not" or a "million"."""
        if not evidence.spans:
            return evidence.quote
        text, (start, end) = self.texts[evidence.source], evidence.spans[0]
        ends = _SENTENCE_END.finditer(text, max(0, start - AROUND), start + 1)
        first = max((one.end() for one in ends if one.end() <= start), default=0)
        closing = _SENTENCE_END.search(text, end - 1, end + AROUND)
        before = text[max(first, start - AROUND) : start]
        after = text[end : closing.end() if closing else end + AROUND]
        if first < start - AROUND:
            before = f"… {before.partition(' ')[2]}"
        if not closing and end + AROUND < len(text):
            after = f"{after.rpartition(' ')[0]} …"
        return (before + evidence.quote + after).strip()

    def _meant(self, citation: Citation, matches: list[Match]) -> list[Match]:
        """Those in the part that the worker was shown, and at the place that it names."""
        matches = citation.in_its_part(matches)
        if citation.where and (item := self._submission.items.get(citation.source)):
            named = citation.where.strip().casefold()
            places = ((m, quotes.place(item, m.start, m.end) or "") for m in matches[:MOST_SPANS])
            matches = [m for m, place in places if place.partition(" (")[0] == named] or matches
        return matches

    def _asked(self, citation: Citation, matches: list[Match]) -> str | None:
        """The call that it quotes and, if that read a document, the page."""
        if trace := self.traces.get(source := citation.source):
            return trace.where
        if not (places := tool_calls.places(self._submission.frame, source)):
            return citation.where
        read = Item(id=source, text=self.texts[source], places=places)
        return ", ".join(filter(None, [citation.where, _listed_places(read, matches)]))

    def _places(self, source: str, matches: list[Match]) -> str | None:
        item = self._submission.items.get(source)
        if not (item and (item.places or source in self._submission.frame.state.files)):
            return None
        return _listed_places(item, matches) or None

    def _why_false(self, citation: Citation) -> Failure:
        source, quote = citation.source, quotes.folded(citation.quote)
        if source not in self.texts:
            return Failure(
                "false_quote",
                f"The evidence cites {clip(source, 80)!r}, which is no item, input or recorded "
                f"tool call of this task. Its sources are: {listed(self.texts) or 'none'}.",
            )
        why = f"The quote {clip(quote)!r} is not in {source}."
        near = self.aligner(source).nearest(quote)
        if near == quote:
            why = f"{why} It cuts a word or a figure there."
        detail = (
            f"{why} The nearest words are {clip(near, 600)!r}." if near not in ("", quote) else ""
        )
        return Failure("false_quote", f"{why} Copy whole words exactly.", detail)


def _listed_places(text: quotes.Placed, matches: list[Match]) -> str:
    places = (quotes.place(text, match.start, match.end) for match in matches)
    return listed(dict.fromkeys(filter(None, places)))


def _fetched(submission: Submission) -> dict[str, str]:
    """Its conversation may have begun in an earlier attempt, and so may its accepted cells."""
    frame, task = submission.frame, submission.task
    found: dict[str, str] = {}
    earlier = range(1 if task.assessment else task.conversation_from, task.attempts)
    for attempt in (*(attempt_id(task.id, number) for number in earlier), task.frame):
        if attempt in frame.state.calls:
            found |= tool_calls.sources(frame, attempt)
        for child in frame.state.children.get(attempt, ()):
            if child.accepted:
                found[child.id] = result.artifact(child.reference(child.id), frame.journal).text
    return found
