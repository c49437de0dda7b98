"""Quotes: matching them against a source, finding their line or page, and checking a report's."""

import re
import unicodedata
from bisect import bisect_right
from itertools import accumulate, pairwise

from signoff.core.contract import Item

IMAGE = "image"
"""The place of a quote from an image, which code cannot search."""


LONGEST_SENTENCE = 400


# A full stop after a lone capital is an initial. One line break may only be a wrapped line.
_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)\s+(?=[^\sa-z])|(?<=[。！？])|\n\s*\n|\n(?=[\w ]{1,40}: )"  # noqa: RUF001
)


def folded(text: str) -> str:
    """Normalise text for matching quotes. It must be no looser: NFKC would let 102 match 10²."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def sentences(text: str) -> list[str]:
    """Split a text into sentences, each of which is a valid quote from it."""
    pieces = (folded(piece) for piece in _BREAK.split(text))
    return [
        part.strip()
        for piece in pieces
        for part in re.findall(rf".{{1,{LONGEST_SENTENCE}}}(?:\s|$)|.{{{LONGEST_SENTENCE}}}", piece)
    ]


def of_quotes(item: Item, quotes: list[str]) -> list[str | None]:
    """The line, page, slide or sheet where each quote first occurs."""
    if item.image:
        return [IMAGE for _ in quotes]
    pieces = [(name, words) for name, text in _pieces(item) if (words := folded(text))]
    whole = " ".join(words for _, words in pieces)
    starts = list(accumulate((len(words) + 1 for _, words in pieces), initial=0))

    def place(quote: str) -> str | None:
        if not quote or (start := whole.find(quote)) < 0:
            return None
        first, last = (bisect_right(starts, at) - 1 for at in (start, start + len(quote) - 1))
        return _range(pieces[first][0], pieces[last][0])

    return [place(folded(quote)) for quote in quotes]


def of_span(item: Item, start: int, end: int) -> str:
    """The place of `item.text[start:end]`."""
    if item.places is None:
        lines = (item.text.count("\n", 0, at) + 1 for at in (start, end - 1))
        first, last = (f"line {number}" for number in lines)
    elif item.places:
        starts = [at for at, _ in item.places]
        first, last = (item.places[bisect_right(starts, at) - 1][1] for at in (start, end - 1))
    else:
        first = last = ""
    characters = f"characters {start + 1}-{end}"
    return _range(first, last) if first != last else f"{first}, {characters}".removeprefix(", ")


def _pieces(item: Item) -> list[tuple[str, str]]:
    if item.places is None:
        return [(f"line {number}", line) for number, line in enumerate(item.text.split("\n"), 1)]
    bounds = pairwise([*item.places, (len(item.text), "")])
    return [(name, item.text[start:end]) for (start, name), (end, _) in bounds]


def _range(first: str, last: str) -> str:
    if first == last:
        return first
    (kind, _, since), (_, _, until) = first.partition(" "), last.partition(" ")
    return f"{kind}s {since}-{until}"
