"""Is a list whole? Which cells are asked that, and what code makes of the entries that are found.

The second look does the asking. Its claims count only with a true quote, and only if the list lacks
them. The worker then adds each, or says in its note why it does not belong.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from signoff.checks import copied
from signoff.checks.claims import Claim, Entry
from signoff.checks.passages import Passage
from signoff.core.cells import RESULT, Column, is_empty, leaves, quotes_in
from signoff.core.contract import Evidence, as_text
from signoff.core.errors import clip
from signoff.runtime.frame import Submission
from signoff.values import as_number, stands_in

MOST_MISSED = 10
"""How many missing entries one look names."""

SHORT_LINE = 40
"""Characters beside a name on its line."""

WHOLE = "A second look at the whole source found no more entries."
IN_PASSAGES = "A second look at the likeliest passages found no more entries."
NOT_LOOKED = "No model looked for more entries."

_ASKS_FOR_ALL = re.compile(
    r"(?:^|[.:;,?!]\s+|\b(?:and|please|then)\s+)(?:(?:list|enumerate|itemi[sz]e)\s+\w"
    r"|(?:name|find|give|extract|identify)\s+(?:every|all)\b)",
    re.IGNORECASE,
)


class Missed(NamedTuple):
    """An entry that a second look found in the source."""

    words: str
    evidence: Evidence


def is_asked_for(column: Column, task: str) -> bool:
    """Is the column a list by its type, or by a question such as "List every party"?"""
    asked = task if column.name == RESULT else column.ask
    return column.is_list or bool(not column.options and _ASKS_FOR_ALL.search(asked))


def may_lack_entries(claim: Claim, task: str) -> bool:
    """Is it a list from sources, with room for more?"""
    value, column = claim.value, claim.column
    if claim.failure or claim.is_settled or not claim.quotes or is_empty(value):
        return False
    if isinstance(value, str):
        return is_asked_for(column, task)
    is_full = isinstance(value, list) and len(value) == column.schema.get("maxItems")
    return _holds_a_list(value) and not is_full


def _holds_a_list(value: Any) -> bool:
    parts = value.values() if isinstance(value, dict) else ()
    return isinstance(value, list) or any(map(_holds_a_list, parts))


class Listing:
    """A list that is being looked at again."""

    def __init__(self, claim: Claim, submission: Submission, texts: Mapping[str, str]) -> None:
        task, report, name = submission.task, submission.report, claim.column.name
        self.claim, self._entries = claim, copied.placed(claim)
        has_amounts = any(_is_an_amount(one.value) for one in self._entries)
        self.evidence = [
            one.evidence if has_amounts else _where_listed(one.evidence, texts)
            for one in claim.quotes
        ]
        """Where the list stands."""
        # A result with no fields has no notes.
        notes = [report.notes.get(name, ""), *(report.unresolved if name == RESULT else ())]
        self._excuses = [*filter(None, notes)] if task.attempts > 1 else []
        """Only a worker that has had feedback can have weighed an entry that it left out."""
        marks = submission.frame.state.marks.refusals(task.id, task.opened.items)
        load = submission.frame.journal.load
        self._sent_back = [(load(one.value), one.reason) for one in marks if one.field == name]

    @property
    def remarks(self) -> list[str]:
        """What its worker and people have said of it."""
        return [*self._excuses, *(reason for _, reason in self._sent_back)]

    def entries_in(self, passages: Sequence[Passage]) -> list[Any]:
        """Apart from those that stand only elsewhere, so that a long list fits a small window."""
        return [one.value for one in self._entries if _may_be_in(one, passages)]

    def decide(self, found: Iterable[Missed], *, saw_all: bool) -> None:
        claim = self.claim
        missed = {
            x.words: x.evidence for x in found if not (self._has(x) or self._was_ruled_out(x))
        }
        if not missed:
            claim.note = WHOLE if saw_all else IN_PASSAGES
            return
        named = "; ".join(
            f"{clip(words)!r}, in {clip(evidence.quote, 300)!r}"
            for words, evidence in [*missed.items()][:MOST_MISSED]
        )
        why = "A second look found entries that it lacks"
        place = '"unresolved"' if claim.column.name == RESULT else "its note"
        fix = f"Add them and any others. If one does not belong, name it in {place} and say why."
        claim.reject("missed_value", f"{why}.", f"{why}: {named}. {fix}")

    def _was_ruled_out(self, found: Missed) -> bool:
        """Its worker has said why, or a person sent back a list that had it, and named it."""
        reasons = (why for value, why in self._sent_back if _says(value, found.words))
        return any(stands_in(found.words, text) for text in (*self._excuses, *reasons))

    def _has(self, found: Missed) -> bool:
        """A name is one entry wherever it stands, but a charge in another place is another."""
        same = [one for one in self._entries if _says(one.value, found.words)]
        if not (same and all(_is_an_amount(one.value) for one in same)):
            return bool(same)
        source, spans = found.evidence.source, found.evidence.spans
        listed = [quote.evidence for one in same for quote in one.quotes]
        elsewhere = [span for span in spans if not _overlaps(listed, source, *span)]
        return not elsewhere and len(spans) <= len(same)


def _where_listed(quote: Evidence, texts: Mapping[str, str]) -> Evidence:
    """A name may be used on every page. It is listed at its first place, or on a short line, as in
    a schedule, a table or a signature block."""
    text = texts.get(quote.source, "")

    def beside(span: tuple[int, int]) -> int:
        before = text[max(0, span[0] - SHORT_LINE) : span[0]].rpartition("\n")[2]
        return len(before + text[span[1] : span[1] + SHORT_LINE].partition("\n")[0])

    short = [span for span in quote.spans[1:] if beside(span) < SHORT_LINE]
    return replace(quote, spans=(*quote.spans[:1], *sorted(short, key=beside)[:1]))


def _says(entry: Any, words: str) -> bool:
    """The words may be a short form of the entry, or a record in other words."""
    parts = [one for one in leaves(entry) if not isinstance(one, bool)] or [*quotes_in(entry)]
    if stands_in(words, " ".join(map(as_text, parts))):
        return True
    return _is_an_amount(entry) and all(stands_in(one, words) for one in parts)


def _is_an_amount(entry: Any) -> bool:
    if isinstance(entry, str):
        return len(entry.split()) == 1 and as_number(entry) is not None
    return any(not isinstance(one, str | bool) for one in leaves(entry))


def _may_be_in(entry: Entry, passages: Sequence[Passage]) -> bool:
    quotes = [one.evidence for one in entry.quotes]
    return not quotes or any(_overlaps(quotes, one.source, one.start, one.end) for one in passages)


def _overlaps(quotes: Iterable[Evidence], source: str, start: int, end: int) -> bool:
    spans = (span for one in quotes if one.source == source for span in one.spans)
    return any(since < end and start < until for since, until in spans)
