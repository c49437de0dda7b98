"""Where in a file some words are: on which line, page, slide or sheet."""

from bisect import bisect_right
from itertools import accumulate, pairwise

from signoff.core.contract import Item
from signoff.core.evidence import folded

IMAGE = "image"
"""The place of a quote that code could not look for."""


def of_quotes(item: Item, quotes: list[str]) -> list[str | None]:
    """For each quote, the first place that has it."""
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
