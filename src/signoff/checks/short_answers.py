"""Asking a small model one question about a few passages.

The model only copies words. Code converts them to the column's type, and finds their sentence.
The worker, the second reader and the second look all ask in this way, and so share one prompt.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from signoff.checks.passages import Passage, Query, likeliest_first, shares_a_word
from signoff.checks.short_names import Entries, sort_out
from signoff.core.cells import RESULT, Column
from signoff.core.chat import Request
from signoff.core.contract import Item, as_text
from signoff.core.quotes import folded, sentences
from signoff.core.schemas import TEXT, Schema, choice, list_of, one_of, record_of
from signoff.core.stored import Citation
from signoff.models.profiles import NOT_STATED, READER_JOB, Profile, is_not_stated
from signoff.values import as_date, as_number, same, stands_in

MOST_ENTRIES = 20

_BLANK = re.compile(r"_{2,}|\*{3,}|\[[\s*•●.]*\]|\[(?:redacted|omitted)\]|█", re.IGNORECASE)
_ASKS_FOR_NAMES = re.compile(r"\b(?:whom?|people|persons|companies|organi[sz]ations)\b", re.I)


@dataclass(frozen=True, slots=True)
class Question:
    column: Column
    text: str
    from_row: tuple[str, ...] = ()
    """The lines of a row that ask the question, and so are no source for its answer."""
    instruction: str = ""
    """The task that says to answer those."""

    @classmethod
    def of(cls, column: Column, task: str, items: Sequence[Item]) -> Self:
        """A task that says to answer takes its question from the row, if that has one."""
        text = task if column.name == RESULT else column.ask or _from_name(column)
        if not (items and "answer" in text.casefold() and (cells := _questions_in(items[0]))):
            return cls(column, text)
        lines = tuple(f"{name}: {cell}" for name, cell in cells.items())
        return cls(column, " ".join(cells.values()), lines, text)

    @property
    def options(self) -> list[str]:
        """The answers to choose from, for a column whose value is not copied."""
        return ["yes", "no"] if self.column.is_flag else [*map(as_text, self.column.options)]

    @property
    def query(self) -> Query:
        if self.column.is_date:
            return Query(self.text, "date")
        words = " ".join([self.text, *map(as_text, self.column.options)])
        return Query(words, "number" if self.column.is_number else None)

    def request(self, purpose: str, profile: Profile, text: str, job: str = "") -> Request:
        limit = {"maxLength": profile.answer_length} if profile.answer_length else {}
        asked, result = self.text, TEXT | limit
        if self.options:
            asked += f" Answer {' or '.join(self.options)}."
            result = choice([*self.options, NOT_STATED])
        elif self.column.is_list:
            asked += " List each."
            result = one_of(list_of(result, most=MOST_ENTRIES), choice([NOT_STATED]))
        return self._request(purpose, profile, text, asked, result, job)

    def request_for_quote(
        self, profile: Profile, passages: Sequence[Passage], answer: str, job: str
    ) -> Request:
        """A yes, a no or a class stands in no sentence, so the model must point to one."""
        asked = f'{self.text} The answer is "{answer}". Which sentence shows that?'
        result = choice(sentence for one in passages for sentence in sentences(one.text))
        return self._request("work", profile, shown(passages), asked, result, job)

    def _request(
        self, purpose: str, profile: Profile, text: str, asked: str, result: Schema, job: str
    ) -> Request:
        job = f"{job or READER_JOB} {self.instruction}".strip()
        messages = profile.question(text, asked, job, has_options=bool(self.options))
        return Request(purpose=purpose, messages=messages, shape=record_of(result=result))

    def quote_for(self, words: str | None, passages: Sequence[Passage]) -> Citation | None:
        """Of the sentences that hold the words, or of all, the one closest to the question."""
        for size in (1, 2):  # "Smith Co. Ltd." looks like the end of a sentence, and another
            holders = [
                (passage, text)
                for passage in passages
                for text in _sentences(passage.text, size)
                if words is None or _holds(text, words)
            ]
            if holders:
                texts = [passage._replace(text=text) for passage, text in holders]
                return self._citation(*holders[next(likeliest_first(texts, Query(self.text)))])
        return None

    def is_off_topic(self, words: str, quote: Citation, *, by_passage: bool) -> bool:
        """Does the quote lack all the question's words, where the answer alone shows too little?

        A small model takes silence for a no, and a long text has many dates and amounts.
        """
        is_figure = as_date(words) is not None or as_number(words) is not None
        needs_a_word = self.column.is_flag or (by_passage and is_figure)
        return needs_a_word and not shares_a_word(self.text, quote.quote, apart_from=words)

    def fitting(
        self, entries: Sequence[str], passages: Sequence[Passage], *, by_passage: bool
    ) -> Entries:
        """A small model pads a list. These are the entries that can belong in it."""
        kept = [one for one in entries if not is_blank(one)]
        if not _ASKS_FOR_NAMES.search(self.text):
            return Entries(kept)
        return sort_out(kept, shown(passages), by_passage=by_passage)

    def _citation(self, passage: Passage, quote: str) -> Citation:
        field = None if self.column.name == RESULT else self.column.name
        within = passage.start, passage.end
        return Citation(source=passage.source, quote=quote, field=field, where=None, within=within)


def _from_name(column: Column) -> str:
    name = re.sub(r"[_\s]+", " ", column.name).strip()
    return f"{name.capitalize()}?" if column.is_flag else f"What is the {name}?"


def _questions_in(item: Item) -> dict[str, str]:
    asking = {
        name: cell
        for name, cell in item.fields.items()
        if isinstance(cell, str) and cell.rstrip().endswith(("?", "\uff1f"))
        if len(sentences(cell)) == 1
    }
    return asking if len(asking) < len(item.fields) else {}


def words_in(reply: dict[str, Any]) -> str | list[str] | None:
    """What a reply gives, or None for "not stated". Raises ValueError if it has no result."""
    if "result" not in reply:
        raise ValueError('it has no "result"')
    if isinstance(said := reply["result"], list):
        entries = (as_text(one).strip() for one in said if not is_not_stated(one))
        return [*filter(None, entries)] or None
    return None if said is None or is_not_stated(said) else as_text(said).strip() or None


def converted(words: str | list[str], column: Column) -> Any:
    """The words as a value of the column's type, or None if they are not just one such value."""
    if isinstance(words, list):
        return words if column.is_list or not column.schema else None
    if options := [True, False] if column.is_flag else column.options:
        return next((one for one in options if same(one, words)), None)
    if column.is_date:
        return as_date(words)
    if column.is_number:
        number = as_number(words)
        return None if column.schema["type"] == "integer" and isinstance(number, float) else number
    return [words] if column.is_list else words


def is_blank(words: str) -> bool:
    """Do they hold a gap to be filled in, or a mark of redaction?"""
    return bool(_BLANK.search(words))


def shown(passages: Sequence[Passage]) -> str:
    return "\n\n".join(re.sub(r"[ \t]+", " ", one.text).strip() for one in passages)


def _holds(sentence: str, words: str) -> bool:
    return folded(words) in sentence if is_blank(words) else stands_in(words, sentence)


def _sentences(text: str, size: int) -> Iterator[str]:
    single = sentences(text)
    return iter(single) if size == 1 else map(" ".join, pairwise(single))
