"""Finds a quote in its source, and names its line or page.

A quote is looked up by its skeleton (see `typography`), and each place that has the same skeleton
is then compared gap by gap. There is no similarity threshold.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, Protocol

from signoff.core.contract import Item, Region
from signoff.core.skeleton import Skeleton
from signoff.core.typography import (
    GAP,
    ZERO_WIDTH_SPACE,
    same_gaps,
    skeleton,
    splits_word,
    with_edges,
)

IMAGE = "image"
"""The place of a quote from an image, which code cannot search."""

MARGINS = ("header", "footer")
"""The kinds of region that a quote may leave out."""

LONGEST_SKIP = 1000
"""The most characters that one ellipsis may stand for."""

_ELLIPSIS = re.compile(r"[\[(] ?(?:\.{3}|…|\. \. \.) ?[\])]|\.{3,}|…+|\.(?: \.){2,}")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_CLAUSE_END = re.compile(r"[\"'\u2019\u201d*]*(?:[.,;:](?!\w)| *(?:\||\n\s*\n|\s*\Z))")
_WORD = re.compile(r"[A-Za-z0-9]+")
_LONGEST_WORD = 40
_SHORT = 4096
_MOST_EFFORT = 20_000
"""In a text such as "0 0 0 0", a quote has overlapping candidates everywhere, and comparing each
would take quadratic time. After this many characters of those, only the exact quote is found."""

Span = tuple[int, int]


class Match(NamedTuple):
    """One place where a quote stands in its source."""

    start: int
    end: int
    words: str
    """The source's own words, with what an ellipsis skipped, and without a running header or
    footer that the quote left out."""


class Aligner:
    """Finds quotes in one source, which it prepares when it is first asked."""

    def __init__(self, text: str, regions: Sequence[Region] = ()) -> None:
        self._text = text
        self._margins = sorted(r[:2] for r in regions if r[2] in MARGINS) if regions else []
        self._skeletons: tuple[Skeleton, Skeleton] | None = None

    def find(self, quote: str) -> list[Match]:
        """Every place where the quote stands, in order. It needs a letter or a digit."""
        if not _LETTER_OR_DIGIT.search(quote := quote.strip()):
            return []
        whole, body = self._prepared()
        found = [Match(*span, self._words(*span)) for span in _find(quote, body)]
        if whole is body:
            return found
        matches = {match[:2]: match for match in found}
        for start, end in _find(quote, whole):
            if (words := whole.text[start:end]) != body.text[start:end]:
                matches.setdefault((start, end), Match(start, end, words))
        return sorted(matches.values())

    def nearest(self, quote: str) -> str:
        """The source's words that are most like the quote, or "". It is for feedback only."""
        _, body = self._prepared()
        if not (span := body.nearest(skeleton(quote))):
            return ""
        start, end = span
        for _ in range(_LONGEST_WORD):
            start -= splits_word(body.text, start)
            end += splits_word(body.text, end)
        return " ".join(self._words(start, end).split())

    def _prepared(self) -> tuple[Skeleton, Skeleton]:
        """The whole text, and the text with its headers and footers blanked out."""
        if self._skeletons is None:
            whole = Skeleton(self._text)
            body = Skeleton(_blanked(self._text, self._margins)) if self._margins else whole
            self._skeletons = whole, body
        return self._skeletons

    def _words(self, start: int, end: int) -> str:
        """A stretch of the text, without the headers and footers in it."""
        if not self._margins:
            return self._text[start:end]
        first, last = (bisect_left(self._margins, (at,)) for at in (start, end))
        pieces = []
        for since, until in self._margins[first:last]:
            pieces.append(self._text[start:since])
            start = max(start, until)
        return "\n".join(filter(None, map(str.strip, [*pieces, self._text[start:end]])))


def _blanked(text: str, spans: Sequence[Span]) -> str:
    """The text with a line break for each span, padded so that all offsets stay the same."""
    pieces, at = [], 0
    for start, end in spans:
        if (end := min(end, len(text))) > (start := max(start, at)):
            pieces += [text[at:start], "\n".ljust(end - start, ZERO_WIDTH_SPACE)]
            at = end
    return "".join(pieces) + text[at:]


def _find(quote: str, source: Skeleton) -> list[Span]:
    return _unbroken(quote, source) or _elided(quote, source) or _closed(quote, source)


def _elided(quote: str, source: Skeleton) -> list[Span]:
    """The shortest stretches that have the pieces between the quote's ellipses, in order."""
    pieces = [piece.strip() for piece in _ELLIPSIS.split(quote)]
    if len(pieces) == 1:
        return []
    *earlier, last = filter(skeleton, pieces)
    spans = _unbroken(last, source) or _closed(last, source)
    for piece in reversed(earlier):
        start_by_end = {}
        for start, end in _unbroken(piece, source) if spans else ():
            following = bisect_left(spans, (end,))
            if following < len(spans) and spans[following][0] - end <= LONGEST_SKIP:
                start_by_end[spans[following][1]] = start
        spans = [(start, end) for end, start in start_by_end.items()]
    return spans


def _closed(quote: str, source: Skeleton) -> list[Span]:
    """Where the quote ends a clause, and has a full stop for the source's comma or cell's end."""
    quote = quote.rstrip(GAP)
    if not quote.endswith((".", ",", ";")) or not skeleton(quote[:-1]):
        return []
    spans = _unbroken(quote[:-1], source)
    return [span for span in spans if _CLAUSE_END.match(source.text, span[1])]


def _unbroken(quote: str, source: Skeleton) -> list[Span]:
    """Where the source has the quote in one piece. These places do not overlap."""
    text, wanted = source.text, skeleton(quote)
    if len(text) < _SHORT and source.characters.count(wanted) == 1 and quote in text:
        return _literal(quote, text)
    spans: list[Span] = []
    free = tried = effort = 0
    same = cache(partial(same_gaps, quote))
    for at in source.occurrences(wanted):
        if at < free:
            continue
        effort += len(wanted) * (at < tried)
        if effort > _MOST_EFFORT:
            return _literal(quote, text)
        tried = at + len(wanted)
        start, end = source.span(at, tried)
        span = with_edges(quote, text, start, end)
        if span and _is_whole(text, *span) and same(_with_opening_mark(text, start, end)):
            spans.append(span)
            free = tried
    return spans


def _literal(quote: str, text: str) -> list[Span]:
    """Where the text has the quote letter for letter."""
    spans, at = [], 0
    while (start := text.find(quote, at)) >= 0:
        if _is_whole(text, start, end := start + len(quote)):
            spans.append((start, at := end))
        else:
            at = word.end() if (word := _WORD.match(text, start)) else start + 1
    return spans


def _is_whole(text: str, start: int, end: int) -> bool:
    return not splits_word(text, start) and not splits_word(text, end)


def _with_opening_mark(text: str, start: int, end: int) -> str:
    return text[start - (start > 0 and text[start - 1] in GAP) : end]


class Placed(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def places(self) -> Sequence[tuple[int, str]] | None: ...
    @property
    def regions(self) -> Sequence[Region]: ...


OCR = " (OCR)"
_REMARKS = {"ocr": OCR, "hidden": " (hidden text)"}


def place(item: Placed, start: int, end: int) -> str | None:
    """Where `item.text[start:end]` is, such as "line 3" or "pages 2-3 (OCR)"."""
    touched = {kind for since, until, kind in item.regions if since < end and start < until}
    remarks = "".join(remark for kind, remark in _REMARKS.items() if kind in touched)
    return (_range(*_ends(item, start, end)) + remarks).strip() or None


def _ends(item: Placed, start: int, end: int) -> tuple[str, str]:
    """The places of the first and the last character of a span."""
    if (places := item.places) is None:
        return f"line {_line(item.text, start)}", f"line {_line(item.text, end - 1)}"
    counts = (bisect_right(places, at, key=lambda one: one[0]) for at in (start, end - 1))
    first, last = (places[count - 1][1] if count else "" for count in counts)
    return first, last


def _line(text: str, at: int) -> int:
    return 1 + (text.count("\n", 0, at) if at < _SHORT else bisect_left(_line_ends(text), at))


@lru_cache(maxsize=2)
def _line_ends(text: str) -> list[int]:
    return [found.start() for found in re.finditer("\n", text)]


_NUMBERED = re.compile(r"((?:.*, )?\w+) (\d+)")


def _range(first: str, last: str) -> str:
    if first == last or not first or not last:
        return first or last
    since, until = _NUMBERED.fullmatch(first), _NUMBERED.fullmatch(last)
    if since and until and since[1] == until[1]:
        return f"{since[1]}s {since[2]}-{until[2]}"
    return f"{first} to {last}"


LONGEST_SENTENCE = 400


# A full stop after a lone capital is an initial. One line break may only be a wrapped line.
_BREAK = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)\s+(?=[^\sa-z])|(?<=[。！？])|\n\s*\n|\n(?=[\w ]{1,40}: )"  # noqa: RUF001
)


def folded(text: str) -> str:
    """The text on one line, with its accents composed. NFKC would make 102 of 10²."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def sentences(text: str) -> list[str]:
    """Split a text into sentences, each of which is a valid quote from it."""
    return [part for piece in _BREAK.split(text) for part in _shortened(folded(piece))]


def _shortened(sentence: str) -> Iterator[str]:
    """Cut a long sentence between whole words and figures, and at a space if it has one."""
    start = 0
    while (limit := start + LONGEST_SENTENCE) < len(sentence):
        cuts = range(limit, start, -1)
        best_first = chain((at for at in cuts if sentence[at] == " "), cuts)
        end = next((at for at in best_first if not splits_word(sentence, at)), limit)
        yield sentence[start:end]
        start = end + (sentence[end] == " ")
    if start < len(sentence):
        yield sentence[start:]


def of_quotes(item: Item, quotes: list[str]) -> list[str | None]:
    """Where each quote first occurs, as format 1 said it. Its receipts must still agree."""
    if item.image:
        return [IMAGE for _ in quotes]
    pieces = [(name, words) for name, text in _pieces(item) if (words := folded(text))]
    whole = " ".join(words for _, words in pieces)
    starts = list(accumulate((len(words) + 1 for _, words in pieces), initial=0))

    def place(quote: str) -> str | None:
        if not quote or (start := whole.find(quote)) < 0:
            return None
        first, last = (bisect_right(starts, at) - 1 for at in (start, start + len(quote) - 1))
        since, until = pieces[first][0], pieces[last][0]
        kind, _, name = since.partition(" ")
        return since if since == until else f"{kind}s {name}-{until.partition(' ')[2]}"

    return [place(folded(quote)) for quote in quotes]


def of_span(item: Item, start: int, end: int) -> str:
    """The place of `item.text[start:end]`."""
    first, last = _ends(item, start, end)
    characters = f"characters {start + 1}-{end}"
    return _range(first, last) if first != last else f"{first}, {characters}".removeprefix(", ")


def _pieces(item: Item) -> list[tuple[str, str]]:
    if item.places is None:
        return [(f"line {number}", line) for number, line in enumerate(item.text.split("\n"), 1)]
    bounds = pairwise([*item.places, (len(item.text), "")])
    return [(name, item.text[start:end]) for (start, name), (end, _) in bounds]
