"""Choosing the passages of a long text that are likeliest to answer a question, by BM25."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import zip_longest
from typing import NamedTuple

LENGTH = 800
"""Characters in a passage, at most."""
SHORT = 6000
"""Texts of no more characters than this are given whole."""
ENOUGH = 10
"""Each question gets its best passage. Others are added only up to this many in all."""

# Chinese and Japanese have no spaces, so each of their characters is indexed as a word.
_IDEOGRAPH = re.compile(r"[\u3040-\u9fff]")
_WORD = re.compile(r"[^\W_]+")


class Passage(NamedTuple):
    source: str
    start: int
    text: str


def likeliest(texts: Mapping[str, str], questions: Sequence[str], each: int) -> list[Passage]:
    """The opening, and up to `each` passages for each question, in the order of the texts."""
    if each > 1 and sum(map(len, texts.values())) <= SHORT:
        return [Passage(source, 0, text) for source, text in texts.items() if text.strip()]
    passages = [one for source, text in texts.items() for one in split(source, text)]
    best, *others = [*zip_longest(*ranked(passages, questions, each), fillvalue=0)] or [()]
    chosen = {0, *best}
    for index in (index for rank in others for index in rank):
        chosen |= {index} if len(chosen) < ENOUGH else set()
    return [passages[index] for index in sorted(chosen)]


def split(source: str, text: str) -> Iterator[Passage]:
    """Cut a text between paragraphs where it can, or else between sentences."""
    start = 0
    while start < len(text):
        end = start + LENGTH
        cuts = (
            text.rfind(gap, start + LENGTH // 3, end) for gap in ("\n\n", ". ", ".\n", "\n", " ")
        )
        end = next((cut + 1 for cut in cuts if cut > 0), end) if end < len(text) else len(text)
        if text[start:end].strip():
            yield Passage(source, start, text[start:end].strip("\n"))
        start = end


def ranked(passages: Sequence[Passage], questions: Sequence[str], most: int) -> list[list[int]]:
    """For each question, the indexes of the passages that match it best."""
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE passage USING fts5(text, tokenize=porter)")
        rows = ((number, _spaced(one.text)) for number, one in enumerate(passages))
        index.executemany("INSERT INTO passage(rowid, text) VALUES (?, ?)", rows)
        search = "SELECT rowid FROM passage WHERE passage MATCH ? ORDER BY rank LIMIT ?"
        return [[row for (row,) in index.execute(search, (_query(q), most))] for q in questions]


def _query(question: str) -> str:
    return " OR ".join(f'"{word}"' for word in _WORD.findall(_spaced(question))[:200]) or '""'


def _spaced(text: str) -> str:
    return _IDEOGRAPH.sub(r" \g<0> ", text)
