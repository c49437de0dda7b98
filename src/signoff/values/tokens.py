"""A text as a row of words, numbers and dates."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from signoff.values.dates import Date, find_dates
from signoff.values.numbers import Number, find_numbers

_TYPOGRAPHY = {
    **dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2212"), "-"),
    **dict.fromkeys(map(ord, "\u2018\u2019\u02bc"), "'"),
    **dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"), ""),
    **{
        code: unicodedata.normalize("NFKC", chr(code))
        for code in (*range(0xFB00, 0xFB07), *range(0xFF01, 0xFF5F), 0xFFE1, 0xFFE5)
        if code != 0xFF0C  # The Chinese comma separates numbers, and never groups digits.
    },
}
_SIGN = r"\u3040-\u9fff"
"""In Chinese and Japanese each sign counts as a word."""
_MARKS = r"\u0300-\u036f\u0900-\u0963\u0966-\u0dff\u0e31-\u0e4e"
_WORD = (
    rf"[{_SIGN}]|(?:[^\W_{_SIGN}]|[{_MARKS}])+(?:[+#]+(?!\w)|(?<=[A-Z])-(?!\s*\w))?"
    r"|[&<>≤≥≠±%$€£¥☐☑☒✓✔✗✘]"
)
_BLANK = "\0"


@dataclass(frozen=True, slots=True)
class Word:
    start: int
    end: int
    written: str


Token = Word | Number | Date


def plain(text: str) -> str:
    """The text with one form of each dash, apostrophe and letter."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)


@lru_cache(maxsize=256)
def tokens(text: str) -> tuple[Token, ...]:
    """Split a `plain` text. Punctuation is dropped."""
    dates = find_dates(text)
    text = _without(text, dates)
    numbers = find_numbers(text)
    words = (
        Word(*match.span(), "and" if match[0] == "&" else match[0].casefold())
        for match in re.finditer(_WORD, _without(text, numbers))
    )
    found: list[Token] = [*dates, *numbers, *words]
    return tuple(sorted(found, key=lambda token: token.start))


def _without(text: str, found: Iterable[Token]) -> str:
    pieces, since = [], 0
    for token in found:
        pieces += [text[since : token.start], _BLANK * (token.end - token.start)]
        since = token.end
    return "".join([*pieces, text[since:]])
