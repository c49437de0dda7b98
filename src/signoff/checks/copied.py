"""Finding a cell's value in its quotes, by code alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from signoff.checks.claims import Claim, Entry, Quote, is_yes_or_no
from signoff.core.cells import Column, leaves, quotes_in, wording
from signoff.values import currency_of, stands_in

NEARBY = 20
"""How many quotes are searched for an entry that none of them has in the same characters."""

LONG_TEXT = 80
"""A copied text that is longer than this is a clause of its own, and speaks for itself."""

_QUALIFIER = re.compile(
    r"\b(?:not|no(?= +[^\W\d])|never|cannot|neither|nor|except|nicht|keine?|pas)\b|n['\u2019]t\b"
    r"|\b(?:day|week|month|year)s? (?:after|before|from|following|prior to)\b|☐|~~|\[hidden:",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[.;]\s+(?=[^\sa-z\d])|[;。|]|\n\s*\n|(?=[☑☒])")
_NOT_MONEY = re.compile(r"%|\b(?:per ?cent|cents?|pence|days?|months?|years?)\b", re.IGNORECASE)
_MARKS = re.compile(r"[\W_]+")


class Found(NamedTuple):
    missed: list[Entry]
    """The entries that are in none of their quotes."""
    repeated: list[Any]
    """The entries that the list has more often than the source does."""
    holders: list[Quote]


def find(claim: Claim) -> Found:
    found, search = Found([], [], []), _Search(claim)
    if not isinstance(claim.value, list):
        parts = [*leaves(claim.value)]
        most = 1 if parts[1:] else None
        holders = [[*islice(search.holders(Entry(one, claim.quotes)), most)] for one in parts]
        found.holders.extend(quote for some in holders for quote in some)
        found.missed.extend([] if all(holders) else [Entry(claim.value, claim.quotes)])
        return found
    for entry, times in _entries(claim):
        has_own = entry.quotes is not claim.quotes
        holding = [*islice(search.holders(entry), 1 if times == 1 else None)]
        found.holders.extend(holding or (entry.quotes if has_own else ()))
        found.missed.extend([] if holding else [entry])
        places = holding or (entry.quotes if has_own else ())
        if times > 1 and places and times > _places(entry.value, places):
            found.repeated.append(entry.value)
    return found


def good_entries(claim: Claim) -> tuple[int, ...]:
    """The indexes of a list's entries that are copied, though others are not."""
    if not isinstance(claim.value, list):
        return ()
    missed, given = (
        {wording(one.value) for one in find(claim).missed},
        {q.as_given for q in claim.quotes},
    )
    return tuple(
        index
        for index, entry in enumerate(claim.value)
        if wording(entry) not in missed and given.issuperset(quotes_in(entry))
    )


def placed(claim: Claim) -> list[Entry]:
    """Each entry of a list with the quotes that hold it, or else the whole value with all."""
    if not isinstance(claim.value, list):
        return [Entry(claim.value, claim.quotes)]
    found, search = list[Entry](), _Search(claim)
    for entry, times in _entries(claim):
        own = () if entry.quotes is claim.quotes else entry.quotes
        holding = own or [*islice(search.holders(entry), 1 if times == 1 else None)]
        found += [Entry(entry.value, holding)] * times
    return found


def is_literal(claim: Claim) -> bool:
    """A quick test for `copied`, which does not know that a value can be written otherwise."""
    value = claim.value
    if not isinstance(value, str | int | float) or not (words := str(value).strip()):
        return False
    return any(
        words in one.evidence.quote and _holds(one, value, claim.column) for one in claim.quotes
    )


def _entries(claim: Claim) -> Iterator[tuple[Entry, int]]:
    """Each distinct entry of a list, with how often the list has it."""
    by_words: dict[str, list[Quote]] = defaultdict(list)
    for quote in claim.quotes:
        by_words[quote.as_given].append(quote)
    keys = [(wording(value), *quotes_in(value)) for value in claim.value]
    times = Counter(keys)
    for key, value in dict(zip(keys, claim.value, strict=True)).items():
        own = [quote for words in key[1:] for quote in by_words[words]]
        yield Entry(value, own or claim.quotes), times[key]


class _Search:
    """Comparing is slow, so a long list's entry is compared only with the likely quotes."""

    def __init__(self, claim: Claim) -> None:
        self._claim, self._last = claim, 0
        self._letters: list[str] = []

    def holders(self, entry: Entry) -> Iterator[Quote]:
        parts, column = [*leaves(entry.value)], self._claim.column
        is_short = entry.quotes is not self._claim.quotes or len(entry.quotes) <= NEARBY
        for index in range(len(entry.quotes)) if is_short else self._likely(parts):
            if all(_holds(entry.quotes[index], part, column) for part in parts):
                self._last = self._last if is_short else index
                yield entry.quotes[index]

    def _likely(self, parts: Sequence[Any]) -> Iterator[int]:
        """The next in order, those with its longest part's characters, and then those nearby."""
        quotes = self._claim.quotes
        self._letters = self._letters or [_letters(one.evidence.quote) for one in quotes]
        wanted, last = max(map(_letters, parts), key=len, default=""), self._last
        yield (following := (last + 1) % len(quotes))
        alike = [n for n, letters in enumerate(self._letters) if wanted in letters]
        nearby = [(last + step) % len(quotes) for step in range(NEARBY)]
        closest = sorted(alike, key=lambda index: len(self._letters[index]))
        yield from (index for index in dict.fromkeys([*closest, *nearby]) if index != following)


def _letters(value: Any) -> str:
    return _MARKS.sub("", str(value).removesuffix(".0").casefold())


def _places(value: Any, quotes: Sequence[Quote]) -> int:
    """How often the source has the entry, counting "5 and 5" in one quote as two."""
    parts = [str(part).casefold() for part in leaves(value)]
    times = {
        (one.evidence.source, span): max(
            1, min(map(one.evidence.quote.casefold().count, parts), default=1)
        )
        for one in quotes
        for span in one.evidence.spans
    }
    return sum(times.values())


def _holds(quote: Quote, value: str | float, column: Column) -> bool:
    """A yes or a class is a judgement, even where its word is in the quote."""
    words, sentence = quote.evidence.quote.strip("()"), quote.sentence
    if is_yes_or_no(value) or value in column.labels:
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
