"""Finds a quote in its source, and names its line or page.

A quote is looked up by its skeleton (see `typography`), and each place that has the same skeleton
is then compared gap by gap. There is no similarity threshold.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

from signoff.core.contract import Item, Region
from signoff.core.typography import GAP, QUOTATION, same_gaps, shape, skeleton, splits_word

IMAGE = "image"
"""The place of a quote from an image, which code cannot search."""

LONGEST_SKIP = 1000
"""The most characters that one ellipsis may stand for."""

_ELLIPSIS = re.compile(r"[\[(] ?(?:\.{3}|…|\. \. \.) ?[\])]|\.{3,}|…+|\.(?: \.){2,}")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_CLAUSE_END = re.compile(r"[\"'\u2019\u201d*]*(?:[.,;:]| *(?:\||\n\s*\n|\s*\Z))")
_BLOCK = 128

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
        self._whole = _Text(text)
        self._margins = sorted(one[:2] for one in regions if one[2] in ("header", "footer"))

    def find(self, quote: str) -> list[Match]:
        """Every place where the quote stands, in order. It needs a letter or a digit."""
        text = self._whole.text
        found = [Match(start, end, text[start:end]) for start, end in self._whole.find(quote)]
        if not self._margins:
            return found
        # A page break may split a word, so the text without margins decides what is whole.
        body = self._body
        matches = {span: Match(*span, self._without_margins(*span)) for span in body.find(quote)}
        for match in found:
            if match.words != body.text[match.start : match.end]:
                matches[match.start, match.end] = match
        return sorted(matches.values())

    def nearest(self, quote: str) -> str:
        """The source's words that are most like the quote, or "". It is for feedback only."""
        span = (self._body if self._margins else self._whole).nearest(quote)
        return " ".join(self._without_margins(*span).split()) if span else ""

    @cached_property
    def _body(self) -> "_Text":
        """The text with its headers and footers blanked out, so that offsets stay the same."""
        text, pieces, at = self._whole.text, [], 0
        for start, end in self._margins:
            if end > (start := max(start, at)):
                pieces += [text[at:start], "\n".ljust(end - start, "\u200b")]
                at = end
        return _Text("".join(pieces) + text[at:])

    def _without_margins(self, start: int, end: int) -> str:
        text, pieces = self._whole.text, []
        inside = slice(*(bisect_left(self._margins, (at,)) for at in (start, end)))
        for since, until in self._margins[inside]:
            pieces.append(text[start:since])
            start = max(start, until)
        return "\n".join(filter(None, map(str.strip, [*pieces, text[start:end]])))


class _Text:
    """A text, its skeleton, and the way back from one to the other."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._skeleton = ""
        self._block: tuple[int, list[int]] = (-1, [])

    def find(self, quote: str) -> list[Span]:
        quote = quote.strip()
        if not _LETTER_OR_DIGIT.search(quote):
            return []
        self._skeleton = self._skeleton or skeleton(self.text)
        return self._find(quote) or self._find_elided(quote) or self._find_closed(quote)

    def _find_elided(self, quote: str) -> list[Span]:
        """The shortest stretches that have the pieces between the quote's ellipses, in order."""
        pieces = [piece.strip() for piece in _ELLIPSIS.split(quote)]
        if len(pieces) == 1:
            return []
        *earlier, last = [piece for piece in pieces if skeleton(piece)] or [""]
        spans = self._find(last) or self._find_closed(last)
        for piece in reversed(earlier):
            start_by_end = {}
            for start, end in self._find(piece) if spans else ():
                following = bisect_left(spans, (end,))
                if following < len(spans) and spans[following][0] - end <= LONGEST_SKIP:
                    start_by_end[spans[following][1]] = start
            spans = [(start, end) for end, start in start_by_end.items()]
        return spans

    def _find_closed(self, quote: str) -> list[Span]:
        """The quote without a full stop that it has in place of a comma, or at a cell's end."""
        if not (quote := quote.rstrip(GAP)).endswith((".", ",", ";")):
            return []
        return [span for span in self._find(quote[:-1]) if _CLAUSE_END.match(self.text, span[1])]

    def _find(self, quote: str) -> list[Span]:
        text, wanted = self.text, skeleton(quote)
        if not wanted:
            return []
        at = self._skeleton.find(wanted)
        only = at >= 0 and len(text) < 4096 and self._skeleton.find(wanted, at + 1) < 0
        if only and (start := text.find(quote)) >= 0:
            span = start, start + len(quote)
            return [span] if self._is_whole(*span) else []
        spans = []
        while at >= 0:
            if found := self._compare(quote, at, len(wanted)):
                spans.append(found)
            at = self._skeleton.find(wanted, at + (len(wanted) if found else 1))
        return spans

    def _compare(self, quote: str, at: int, size: int) -> Span | None:
        """The span of the quote, if it stands where the skeleton has its characters."""
        text, core = self.text, quote.strip(GAP)
        start, end = self._offset(at), self._offset(at + size - 1) + 1
        words = text[start:end]
        if words != core and len(skeleton(words)) != size:  # It has half of a ligature.
            return None
        lead, _, trail = quote.partition(core)
        first = start - _shared(lead[::-1], text[max(0, start - len(lead)) : start][::-1])
        last = end + _shared(trail, text[end : end + len(trail)])
        if _is_signed(lead, core) and not _is_signed(text[first:start], core):
            return None
        if not self._is_whole(first, last):
            return None
        before = text[max(0, start - QUOTATION) : start]
        return (first, last) if words == core or same_gaps(core, words, before) else None

    def _is_whole(self, start: int, end: int) -> bool:
        return not splits_word(self.text, start) and not splits_word(self.text, end)

    def _offset(self, at: int) -> int:
        """Where in the text the skeleton's character `at` comes from."""
        block = bisect_right(self._block_starts, at) - 1
        if self._block[0] != block:
            sizes = map(len, map(skeleton, self.text[block * _BLOCK : (block + 1) * _BLOCK]))
            self._block = block, list(accumulate(sizes, initial=self._block_starts[block]))
        return block * _BLOCK + bisect_right(self._block[1], at) - 1

    @cached_property
    def _block_starts(self) -> list[int]:
        blocks = (self.text[at : at + _BLOCK] for at in range(0, len(self.text), _BLOCK))
        return list(accumulate(map(len, map(skeleton, blocks)), initial=0))

    def nearest(self, quote: str) -> Span | None:
        """The stretch that has the most pieces of the quote, if it has a third of them."""
        wanted = skeleton(quote).lower()
        size = max(3, min(8, len(wanted) // 4))
        offsets = range(0, len(wanted) - size + 1, max(size // 2, len(wanted) // 32))
        hits = sorted(
            (at - offset, offset)
            for offset in offsets
            for at in _occurrences(self._lowered, wanted[offset : offset + size])
        )
        slack = 20 + len(wanted) // 4
        groups = (hits[n : bisect_left(hits, (hit[0] + slack,))] for n, hit in enumerate(hits))
        best = max(groups, key=lambda group: len({offset for _, offset in group}), default=[])
        if not best or 3 * len({offset for _, offset in best}) < len(offsets):
            return None
        first, last = max(0, best[0][0]), min(best[-1][0] + len(wanted), len(self._lowered))
        start, end = self._offset(first), self._offset(last - 1) + 1
        for _ in range(40):
            start -= splits_word(self.text, start)
            end += splits_word(self.text, end)
        return start, end

    @cached_property
    def _lowered(self) -> str:
        return skeleton(self.text).lower()


def _occurrences(text: str, piece: str) -> Iterator[int]:
    """The first places of `piece`. One that stands in more says little about where a quote is."""
    at = -1
    for _ in range(50):
        if (at := text.find(piece, at + 1)) < 0:
            return
        yield at


def _shared(ours: str, theirs: str) -> int:
    """How many marks at the edge of a quote the source has too, in whatever style."""
    count = 0
    for size, (our, their) in enumerate(zip(ours, theirs, strict=False), 1):
        if shape(our).replace('"', "'")[:1] != shape(their).replace('"', "'")[:1]:
            break
        count = count if their.isspace() else size
    return count


def _is_signed(lead: str, words: str) -> bool:
    return shape(lead).endswith("-") and shape(words[:3]).lstrip("$.").startswith("9")


class Placed(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def places(self) -> Sequence[tuple[int, str]] | None: ...
    @property
    def regions(self) -> Sequence[Region]: ...


_REMARKS = {"ocr": " (OCR)", "hidden": " (hidden text)"}


def place(item: Placed, start: int, end: int) -> str | None:
    """Where `item.text[start:end]` is, such as "line 3" or "pages 2-3 (OCR)"."""
    touched = {kind for since, until, kind in item.regions if since < end and start < until}
    remarks = "".join(remark for kind, remark in _REMARKS.items() if kind in touched)
    return (_range(*_ends(item, start, end)) + remarks).strip() or None


def _ends(item: Placed, start: int, end: int) -> tuple[str, str]:
    """The places of the first and the last character of a span."""
    if (places := item.places) is None:
        line = item.text.count("\n", 0, start) + 1
        return f"line {line}", f"line {line + item.text.count(chr(10), start, end - 1)}"
    counts = (bisect_right(places, at, key=lambda one: one[0]) for at in (start, end - 1))
    first, last = (places[count - 1][1] if count else "" for count in counts)
    return first, last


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
    first, last = _ends(item, start, end)
    characters = f"characters {start + 1}-{end}"
    return _range(first, last) if first != last else f"{first}, {characters}".removeprefix(", ")


def _pieces(item: Item) -> list[tuple[str, str]]:
    if item.places is None:
        return [(f"line {number}", line) for number, line in enumerate(item.text.split("\n"), 1)]
    bounds = pairwise([*item.places, (len(item.text), "")])
    return [(name, item.text[start:end]) for (start, name), (end, _) in bounds]
