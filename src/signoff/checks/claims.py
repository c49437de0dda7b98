"""A cell while it is being checked, and what code alone can say about its value."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from signoff.core.cells import RESULT, Column, Support, is_empty, leaves, quotes_in
from signoff.core.contract import Evidence, as_text
from signoff.core.failures import Code, Failure
from signoff.values import currency_of, stands_in

LONG_TEXT = 80
"""A copied text that is longer than this is a clause of its own, and speaks for itself."""

_QUALIFIER = re.compile(
    r"\b(?:not|no(?= +[^\W\d])|never|cannot|neither|nor|except|nicht|keine?|pas)\b|n['\u2019]t\b"
    r"|\b(?:day|week|month|year)s? (?:after|before|from|following|prior to)\b|☐|~~|\[hidden:",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[.;]\s+(?=[^\sa-z\d])|[;。|]|\n\s*\n|(?=[☑☒])")
_NOT_MONEY = re.compile(r"%|\b(?:per ?cent|cents?|pence|days?|months?|years?)\b", re.IGNORECASE)
_YES_OR_NO = re.compile(r"\W*(yes|no|true|false|none|n/a|unknown)\W*", re.IGNORECASE)


class Quote(NamedTuple):
    """A true quote."""

    evidence: Evidence
    sentence: str
    """Its words, with those around them."""
    as_given: str = ""
    """As the worker typed it."""


@dataclass(slots=True)
class Claim:
    """It is undecided until it has a `support` or a `failure`."""

    column: Column
    value: Any
    quotes: list[Quote] = field(default_factory=list)
    """Those that name its field, then those that name none."""
    has_own_quote: bool = False
    support: Support | None = None
    failure: Failure | None = None
    note: str = ""

    @property
    def question(self) -> str:
        """What it answers, for a model that has been told the task."""
        column = self.column
        return column.ask or ("The task above." if column.name == RESULT else column.name)

    @property
    def is_undecided(self) -> bool:
        return not (self.support or self.failure)

    @property
    def says_nothing(self) -> bool:
        """It is empty, or is the false, zero or default that a type demands in place of null."""
        is_default = self.value == self.column.blank
        return is_empty(self.value) or (not self.has_own_quote and (is_default or not self.value))

    def reject(self, code: Code, why: str, detail: str = "") -> None:
        if earlier := self.failure:
            code, why, detail = (
                earlier.code,
                f"{earlier.text} {why}",
                f"{earlier.in_full} {detail or why}",
            )
        self.failure = Failure(code, why, detail)


class Entry(NamedTuple):
    """A cell's value, or one entry of a list, with the quotes that may support it."""

    value: Any
    quotes: Sequence[Quote]


def is_yes_or_no(value: Any) -> bool:
    return isinstance(value, bool) or bool(isinstance(value, str) and _YES_OR_NO.fullmatch(value))


def not_copied(claim: Claim) -> list[Entry]:
    """The entries of a cell that code does not find in their quotes."""
    missed, place, uses = [], 0, Counter[str]()
    for entry in _entries(claim):
        # Entries mostly come in the order of their quotes, so look from the last one that fitted.
        holder = _holder(entry, claim.column, place)
        uses[words := as_text(entry.value).casefold()] += 1
        if holder is None or (uses[words] > 1 and uses[words] > _places_with(entry, claim.column)):
            missed.append(entry)
        place = holder or place
    return missed


def is_literal(claim: Claim) -> bool:
    """A quick test for `copied`, which does not know that a value can be written otherwise."""
    value = claim.value
    if not isinstance(value, str | int | float) or not (words := str(value).strip()):
        return False
    return any(
        words in one.evidence.quote and _holds(one, value, claim.column) for one in claim.quotes
    )


def quotes_with(value: Any, claim: Claim) -> list[Quote]:
    """The claim's quotes that hold some of the value."""
    parts = [*leaves(value)]
    return [one for one in claim.quotes if any(_holds(one, p, claim.column) for p in parts)]


def _entries(claim: Claim) -> Iterator[Entry]:
    if not isinstance(claim.value, list):
        yield Entry(claim.value, claim.quotes)
        return
    by_words: dict[str, list[Quote]] = defaultdict(list)
    for quote in claim.quotes:
        by_words[quote.as_given].append(quote)
    for value in claim.value:
        own = [quote for words in quotes_in(value) for quote in by_words[words]]
        yield Entry(value, own or claim.quotes)


def _holder(entry: Entry, column: Column, first: int) -> int | None:
    """The index of a quote that holds the whole entry. Each part of an object that is not in a
    list may be in another quote."""
    parts, count = [*leaves(entry.value)], len(entry.quotes)
    for index in (number % count for number in range(first, first + count)):
        if all(_holds(entry.quotes[index], part, column) for part in parts):
            return index
    may_spread = len(parts) > 1 and not column.is_list
    if may_spread and all(any(_holds(q, part, column) for q in entry.quotes) for part in parts):
        return 0
    return None


def _places_with(entry: Entry, column: Column) -> int:
    """A repeated entry needs a place of its own each time."""
    holders = (one for one in entry.quotes if _holder(Entry(entry.value, [one]), column, 0) == 0)
    return len({(one.evidence.source, span) for one in holders for span in one.evidence.spans})


def _holds(quote: Quote, value: str | float, column: Column) -> bool:
    """A yes or a class is a judgement, even where its word is in the quote."""
    words, sentence = quote.evidence.quote.strip("()"), quote.sentence
    if is_yes_or_no(value) or column.options:
        return False
    if not (stands_in(value, words) or stands_in(value, quote.evidence.quote)):
        return False
    if sentence != words and not stands_in(value, sentence):
        return False
    if column.is_money and not isinstance(value, str) and _NOT_MONEY.search(sentence):
        return bool(currency_of(value, sentence)) and not _is_qualified(value, sentence)
    return not _is_qualified(value, sentence)


def _is_qualified(value: str | float, sentence: str) -> bool:
    """Does it stand only behind words that may change its sense, as in "not allowed"?"""
    if not _QUALIFIER.search(sentence):
        return False
    if isinstance(value, str) and (len(value) > LONG_TEXT or _QUALIFIER.search(value)):
        return False
    heads = (_QUALIFIER.split(clause, 1)[0] for clause in _CLAUSE_END.split(sentence))
    return not any(stands_in(value, head) for head in heads)
