"""Choosing the passages of a long text that are likeliest to answer a question, by BM25."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

from signoff.values.dates import Date
from signoff.values.numbers import Number
from signoff.values.tokens import plain, tokens

LENGTH = 800
"""Characters in a passage, at most."""
SHORT = 6000
"""Texts of no more characters than this are given whole."""
ENOUGH = 10
"""Each question gets its best passage. Others are added only up to this many in all."""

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


def likeliest(texts: Mapping[str, str], questions: Sequence[str], each: int) -> list[Passage]:
    """The opening, and up to `each` passages for each question, in the order of the texts."""
    if each > 1 and sum(map(len, texts.values())) <= SHORT:
        return [Passage(source, 0, text) for source, text in texts.items() if text.strip()]
    passages = [one for source, text in texts.items() for one in split(source, text)]
    best, *others = [*zip_longest(*ranked(passages, questions, each), fillvalue=0)] or [()]
    chosen = {0, *best}
    for number in (number for rank in others for number in rank):
        chosen |= {number} if len(chosen) < ENOUGH else set()
    return [passages[number] for number in sorted(chosen)]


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

    def _after_opening(self) -> Iterator[int]:
        return (
            number
            for number in likeliest_first(self._passages, self._query)
            if number >= self.OPENING
        )

    def _joined(self, numbers: Sequence[int]) -> list[Passage]:
        """In the order of the texts, with neighbours as one passage."""
        joined: list[Passage] = []
        for passage in (self._passages[number] for number in sorted(numbers)):
            if joined and (last := joined[-1])[:1] == passage[:1] and last.end == passage.start:
                joined[-1] = last._replace(text=last.text + passage.text)
            else:
                joined.append(passage)
        return joined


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
