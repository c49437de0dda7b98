"""Searching and reading an earlier run's document, as the ledger stored it."""

from itertools import pairwise

from signoff.checks.passages import likeliest
from signoff.core import quotes
from signoff.core.contract import Item, describe_unread
from signoff.core.errors import UsageError
from signoff.core.follow_up import Trace

PASSAGES = 6
PAGE = 6000
"""Characters in a page of a file that has no pages of its own."""

Span = tuple[int, int]


class Document:
    def __init__(self, item: Item) -> None:
        if not item.text.strip():
            raise UsageError(f"{item.id} {'is a picture' if item.image else 'has no text'}.")
        self._item, self._pages = item, _pages(item)

    def search(self, words: str) -> tuple[str, Trace]:
        texts = {str(n): self._item.text[start:end] for n, (start, end) in self._pages.items()}
        found = []
        for passage in likeliest(texts, [words], PASSAGES):
            start = self._pages[number := int(passage.source)][0] + passage.start
            found.append((number, start, start + len(passage.text)))
        return self._shown("its opening, and the passages that match best", found)

    def page(self, number: int) -> tuple[str, Trace]:
        if number not in self._pages:
            raise UsageError(f"{self._item.id} has the pages 1 to {len(self._pages)}.")
        return self._shown("one page", [(number, *self._pages[number])])

    def _shown(self, what: str, parts: list[tuple[int, int, int]]) -> tuple[str, Trace]:
        item = self._item
        blocks = [f"{item.id}, pages 1 to {len(self._pages)}: {what}."]
        blocks += [f"Could not be read: {describe_unread(item.unread)}"] if item.unread else []
        for number, start, end in parts:
            place = quotes.place(item, start, max(end, start + 1))
            own = place if place and place.split(" (")[0] == f"page {number}" else None
            heading = own or ", ".join(filter(None, [f"page {number}", place]))
            blocks.append(f"[{heading}]\n{item.text[start:end]}")
        trace = Trace(document=item.id, spans=[(start, end) for _, start, end in parts])
        return "\n\n".join(blocks), trace


def _pages(item: Item) -> dict[int, Span]:
    """Its own pages, slides or sheets. Other text is cut at line ends."""
    starts = [0, *(start for start, _ in (item.places or ())[1:])]
    while len(item.places or ()) < 2 and len(item.text) - starts[-1] > PAGE:
        limit = starts[-1] + PAGE
        cuts = (item.text.rfind(gap, limit - PAGE // 2, limit) for gap in ("\n", " "))
        starts.append(next((cut + 1 for cut in cuts if cut > 0), limit))
    return dict(enumerate(pairwise([*starts, len(item.text)]), 1))
