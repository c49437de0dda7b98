"""Choosing the passages of a long text that are likeliest to answer a question, by BM25."""

import re
import sqlite3
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

from signoff.core.contract import Evidence
from signoff.values.dates import Date
from signoff.values.numbers import Number
from signoff.values.tokens import plain, tokens

LENGTH = 800
"""Characters in a passage, at most."""
SHORT = 6000
"""Texts of no more characters than this are given whole."""
ENOUGH = 10
"""Each question gets its best passage. Others are added only up to this many in all."""
BESIDE = 200
"""Characters on each side of a list's quote, in which the list may go on."""

# Chinese and Japanese have no spaces, so each of their characters is indexed as a word.
_IDEOGRAPH = re.compile(r"[\u3040-\u9fff]")
_WORD = re.compile(r"[^\W_]+")

# BM25 would weigh these highly, since a document seldom asks a question.
_STOP_WORD = re.compile(
    r"an?|the|of|to|in|on|at|by|for|from|with|and|or|is|are|was|were|be|been|do|does|did|has|have"
    r"|had|its?|this|that|these|those|what|which|whom?|whose|when|where|why|how|many|much|long"
    r"|each|any|all|as|if|s",
    re.IGNORECASE,
)
_ASKS_FOR_A_NUMBER = re.compile(r"\bhow (?:many|much|long)\b", re.IGNORECASE)


class Passage(NamedTuple):
    source: str
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Query(NamedTuple):
    question: str
    wants: Literal["date", "number"] | None = None


def likeliest(
    texts: Mapping[str, str], questions: Sequence[str], each: int, also: Collection[Passage] = ()
) -> list[Passage]:
    """The opening, `also`, and up to `each` for each question, in the order of the texts."""
    if each > 1 and sum(map(len, texts.values())) <= SHORT:
        return [Passage(source, 0, text) for source, text in texts.items() if text.strip()]
    passages = [one for source, text in texts.items() for one in split(source, text)]
    best, *others = [*zip_longest(*ranked(passages, questions, each), fillvalue=0)] or [()]
    chosen = {0, *best}
    for number in (number for rank in others for number in rank):
        chosen |= {number} if len(chosen) < ENOUGH else set()
    return [one for number, one in enumerate(passages) if number in chosen or one in also]


def for_a_list(texts: Mapping[str, str], question: str, quotes: Sequence[Evidence]) -> set[Passage]:
    """Where a list's other entries would be: beside its quotes, and in passages like them.

    A list whose entries first stand in many passages gets as many more.
    """
    passages = [one for source, text in texts.items() for one in split(source, text)]
    chosen = {*around(passages, quotes, BESIDE)}
    scattered = len(around(passages, [replace(one, spans=one.spans[:1]) for one in quotes], 0))
    others = [one for one in passages if one not in chosen]
    like_them = " ".join(one.quote for one in quotes)
    by_question, by_likeness = ranked(others, [question, like_them], max(2, scattered))
    return chosen.union(others[number] for number in (*by_question[:2], *by_likeness))


def around(passages: Sequence[Passage], quotes: Sequence[Evidence], margin: int) -> list[Passage]:
    """Those with any part of a quote, or of the `margin` characters on each side of it."""
    found = set[int]()
    starts: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for number, one in enumerate(passages):
        starts[one.source].append((one.start, number))
    for quote in quotes:
        within = starts[quote.source]
        for start, end in quote.spans:
            first = max(0, bisect_right(within, (start - margin, len(passages))) - 1)
            found.update(n for _, n in within[first : bisect_left(within, (end + margin, 0))])
    return [passages[number] for number in sorted(found)]


def are_all_of(passages: Iterable[Passage], texts: Mapping[str, str]) -> bool:
    shown = sum(len("".join(one.text.split())) for one in passages)
    return shown == sum(len("".join(text.split())) for text in texts.values())


def halves(passages: Sequence[Passage]) -> list[Sequence[Passage]]:
    """For passages that overflow a window. Empty if they can be cut no further."""
    if len(passages) == 1 and len((one := passages[0]).text) > LENGTH // 2:
        pieces = split(one.source, one.text, len(one.text) * 2 // 3)
        passages = [piece._replace(start=one.start + piece.start) for piece in pieces]
    middle = len(passages) // 2
    return [passages[:middle], passages[middle:]] if middle else []


def joined(passages: Iterable[Passage]) -> list[Passage]:
    """With neighbours as one passage."""
    found: list[Passage] = []
    for passage in passages:
        if found and (last := found[-1]).source == passage.source and last.end == passage.start:
            found[-1] = last._replace(text=last.text + passage.text)
        else:
            found.append(passage)
    return found


def by_source(passages: Iterable[Passage]) -> dict[str, str]:
    """Each source's passages as one text, with a mark where something is left out."""
    texts: dict[str, list[str]] = defaultdict(list)
    for one in joined(passages):
        texts[one.source].append(one.text.strip())
    return {source: "\n[…]\n".join(some) for source, some in texts.items()}


def split(source: str, text: str, length: int = LENGTH) -> Iterator[Passage]:
    """Cut a text between paragraphs where it can, or else between sentences."""
    start = 0
    while start < len(text):
        end = start + length if start + length >= len(text) else _cut(text, start, length)
        if text[start:end].strip():
            yield Passage(source, start, text[start:end])
        start = end


_GAPS = [
    re.compile(gap)
    for gap in (
        r"[.:;][\"\u201d)]?\n\s*\n",
        r"(?<!\b\w)(?<!\b[A-Z]\w)(?<!\b[A-Z]\w\w)[.!?][\"\u201d)]?\s+(?![a-z])|[\u3002\uff01\uff1f]",
        r"\n\s*\n|;\s",
        r",\s|\n",
        r"\s",
    )
]
"""The best first. A full stop after a short capitalised word, as in "Inc.", may end nothing."""


def _cut(text: str, start: int, length: int) -> int:
    for gap in _GAPS:
        if ends := [one.end() for one in gap.finditer(text, start + length // 3, start + length)]:
            return ends[-1]
    return start + length


def ranked(passages: Sequence[Passage], questions: Sequence[str], most: int) -> list[list[int]]:
    """For each question, the indexes of the passages that match it best."""
    with _index(passages) as index:
        return [_matches(index, question)[:most] for question in questions]


def likeliest_first(passages: Sequence[Passage], query: Query) -> Iterator[int]:
    """The index of every passage, the likeliest first.

    A passage with the kind of figure that is wanted comes before any without one.
    """
    with _index(passages) as index:
        order = dict.fromkeys([*_matches(index, query.question), *range(len(passages))])
    wants = query.wants or ("number" if _ASKS_FOR_A_NUMBER.search(query.question) else None)
    kind, without = {"date": Date, "number": Number, None: None}[wants], []
    for number in order:
        if not kind or any(isinstance(one, kind) for one in tokens(plain(passages[number].text))):
            yield number
        else:
            without.append(number)
    yield from without


def shares_a_word(question: str, text: str, *, apart_from: str) -> bool:
    """Does the text have one of the question's words, in any form, that `apart_from` has not?"""
    with _index([Passage("", 0, text), Passage("", 0, apart_from)]) as index:
        return any(_matches(index, word) == [0] for word in _words(question))


class Search:
    """The passages of some texts in the order that a small model is shown them, for one query."""

    LENGTH = 500
    OPENING = 2
    """Passages. They say who and what the text is about, so every reading has them."""
    STEP = 2
    """Each further look adds this many."""

    def __init__(self, texts: Mapping[str, str], query: Query) -> None:
        self._passages = [
            one for source, text in texts.items() for one in split(source, text, self.LENGTH)
        ]
        self._query = query

    def read(self, looks: int) -> list[Passage]:
        """The opening, and all that this many looks have found."""
        opening = range(min(self.OPENING, len(self._passages)))
        return self._joined([*opening, *islice(self._after_opening(), looks * self.STEP)])

    def unread(self, looks: int) -> list[Passage]:
        """What one more look would add."""
        seen = looks * self.STEP
        return self._joined([*islice(self._after_opening(), seen, seen + self.STEP)])

    def best(self) -> list[Passage]:
        return self._joined([*islice(likeliest_first(self._passages, self._query), self.STEP)])

    @classmethod
    def around(cls, texts: Mapping[str, str], quotes: Sequence[Evidence]) -> list[Passage]:
        """The last passages beside a list's quotes, since a list is most often cut short."""
        passages = cls(texts, Query(""))._passages
        return joined(around(passages, quotes, BESIDE // 2)[-2 * cls.STEP :])

    def _after_opening(self) -> Iterator[int]:
        return (
            number
            for number in likeliest_first(self._passages, self._query)
            if number >= self.OPENING
        )

    def _joined(self, numbers: Sequence[int]) -> list[Passage]:
        return joined(self._passages[number] for number in sorted(numbers))


@contextmanager
def _index(passages: Sequence[Passage]) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE passage USING fts5(text, tokenize=porter)")
        rows = ((number, _spaced(one.text)) for number, one in enumerate(passages))
        index.executemany("INSERT INTO passage(rowid, text) VALUES (?, ?)", rows)
        yield index


def _matches(index: sqlite3.Connection, question: str) -> list[int]:
    """The passages that have any of the question's words, the best first."""
    query = " OR ".join(f'"{word}"' for word in _words(question)) or '""'
    search = "SELECT rowid FROM passage WHERE passage MATCH ? ORDER BY rank"
    return [number for (number,) in index.execute(search, (query,))]


def _words(question: str) -> list[str]:
    words = dict.fromkeys(_WORD.findall(_spaced(question).casefold())[:200])
    return [word for word in words if not _STOP_WORD.fullmatch(word)]


def _spaced(text: str) -> str:
    return _IDEOGRAPH.sub(r" \g<0> ", text)
