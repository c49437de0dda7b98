"""Quotes: matching them against a source, finding their line or page, and checking a report's."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate, pairwise

from signoff.core.contract import Item
from signoff.core.errors import clip, listed
from signoff.core.failures import Failure
from signoff.core.stored import StoredReport

IMAGE = "image"
"""The place of a quote from an image, which code cannot search."""


LONGEST_SENTENCE = 400


_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:[.,]\d+)*|[^\W\d\u3040-\u9fff]+")

# A full stop after a lone capital is an initial. One line break may only be a wrapped line.
_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)\s+(?=[^\sa-z])|(?<=[。！？])|\n\s*\n|\n(?=[\w ]{1,40}: )"  # noqa: RUF001
)


def folded(text: str) -> str:
    """Normalise text for matching quotes. It must be no looser: NFKC would let 102 match 10²."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def stands_in(value: str, text: str) -> bool:
    """Does the text contain the value's words, in a row? Case and punctuation are ignored."""
    words = _words(value)
    return bool(words.strip()) and words in _words(text)


def _words(text: str) -> str:
    """A figure is one word, so that 5 is not in 5.5. In Chinese and Japanese each sign is one."""
    return f" {' '.join(_WORD.findall(folded(text).casefold()))} "


def values_of(result: object) -> Iterator[str]:
    """The strings and numbers in a result. Booleans and nulls are skipped: no quote has them."""
    if isinstance(result, dict | list):
        for value in result.values() if isinstance(result, dict) else result:
            yield from values_of(value)
    elif not isinstance(result, bool | None):
        yield str(result).removesuffix(".0" if isinstance(result, float) else "")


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


# Checks of a report. Each returns the failure, or None.


def empty_result(report: StoredReport) -> Failure | None:
    result = report.result
    if not report.nothing_found and (
        result is None or (isinstance(result, str) and not result.strip())
    ):
        return Failure("wrong_shape", "The result is empty. Give a result, or set nothing_found.")
    return None


def false_quote(
    report: StoredReport, sources: Mapping[str, str], images: Collection[str] = ()
) -> Failure | None:
    """Every quote must be in its source. Quotes from `images` are skipped."""
    texts: dict[str, str] = {}
    for evidence in report.evidence:
        source, quote = evidence.source, folded(evidence.quote)
        if source in images:
            continue
        if source not in sources:
            return Failure(
                "false_quote",
                f"The evidence cites {clip(source, 80)!r}, which is no item, input or recorded "
                f"tool call of this task. Its sources are: {listed(sources) or 'none'}.",
            )
        if source not in texts:
            texts[source] = folded(sources[source])
        if not quote or quote not in texts[source]:
            why = f"The quote {clip(quote)!r} is not in {source}. Copy its words exactly."
            return Failure("false_quote", why)
    return None


def left_out(report: StoredReport, items: Collection[str]) -> Failure | None:
    claimed = set(items if report.covered is None else report.covered)
    if missing := [item for item in items if item not in claimed]:
        return Failure("incomplete", f"The report does not cover {listed(missing)}.")
    return None


def unquoted(report: StoredReport, items: Collection[str]) -> Failure | None:
    quoted = {evidence.source for evidence in report.evidence}
    if missing := [item for item in items if item not in quoted]:
        why = f"There is no evidence from {listed(missing)}. Quote the words that show the result."
        return Failure("no_evidence", why)
    return None
