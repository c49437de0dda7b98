"""Looks for a receipt's quotes in their sources, and counts where each was looked for."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from signoff.core.contract import Item
from signoff.core.errors import clip
from signoff.core.quotes import Aligner, folded
from signoff.outputs.receipt.format import Receipt, quotes_of
from signoff.outputs.receipt.verify import Fault, fault
from signoff.store.secrets import PLACEHOLDER, STRUCK, reveal

Outcome = Literal["source", "receipt", "ledger", "withheld", "image", "converted"]
"""What a quote was looked for in or, from `withheld` on, why it was not checked."""


class QuoteCheck:
    """Each quote waits until its source is at hand, and is then counted once."""

    def __init__(self, receipt: Receipt) -> None:
        self.counts: Counter[Outcome] = Counter()
        self.waiting: dict[str, dict[str, bool]] = defaultdict(dict)
        """For each source: its quotes, and whether the run aligned each."""
        for work in (*receipt.items, *receipt.artifacts):
            for one in quotes_of(work):
                quotes = self.waiting[one.source]
                quotes[one.quote] = quotes.get(one.quote, False) or bool(one.spans)

    def check(self, name: str, outcome: Outcome, *copies: Item) -> Iterator[Fault]:
        """A fault for each quote of the source that none of its copies has."""
        self.find(name, outcome, *copies)
        for quote in self.skip(name, outcome):
            yield fault("quote", name, f"The quote {clip(quote, 120)!r} is not in it.")

    def find(self, name: str, outcome: Outcome, *copies: Item) -> None:
        """Count the quotes that one of the copies has. The others go on waiting."""
        quotes = self.waiting.get(name, {})
        for copy in map(_Copy, copies if quotes else ()):
            for quote in [one for one, aligned in quotes.items() if copy.has(one, aligned)]:
                self.counts[outcome] += 1
                del quotes[quote]

    def skip(self, name: str, outcome: Outcome) -> list[str]:
        """Count and return the quotes of the source that still wait."""
        quotes = [*self.waiting.pop(name, ())]
        self.counts[outcome] += len(quotes)
        return quotes


class _Copy:
    def __init__(self, item: Item) -> None:
        self._text = PLACEHOLDER.sub(STRUCK, item.text)
        self._aligner = Aligner(self._text, item.regions)

    def has(self, quote: str, aligned: bool) -> bool:
        """Format 1 accepted any stretch of the text, even half a word, so that still holds."""
        forms = {PLACEHOLDER.sub(STRUCK, quote), reveal(quote)}
        if any(map(self._aligner.find, forms)):
            return True
        return not aligned and any(words and words in self._folded for words in map(folded, forms))

    @cached_property
    def _folded(self) -> str:
        return folded(self._text)
