"""Texts that the ledger keeps whole and a model reads by the page, and which pages it has read.

They are the results of its calls, and the sources of which it was given only a preview.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from signoff.core.errors import clip, suggest
from signoff.workers.model.sources import Source

READ_MORE = "read_more"


class Bookmark(NamedTuple):
    """How far one text has been read."""

    source: str
    about: str
    copy_of: str | None
    page_size: int
    unread: list[int]


class Page(NamedTuple):
    text: str
    footer: str
    mark_read: Callable[[], None]
    """For when the model has answered a request that held it."""


@dataclass(slots=True)
class _Text:
    source: Source
    page_size: int
    pages: list[str] = field(init=False)
    unread: set[int] = field(init=False)

    def __post_init__(self) -> None:
        self.pages = [*_paged(self.source.text, self.page_size)]
        self.unread = {*range(1, len(self.pages) + 1)}

    @property
    def bookmark(self) -> Bookmark:
        of = self.source
        return Bookmark(of.id, of.about, of.copy_of, self.page_size, sorted(self.unread))


class Pages:
    """Each text goes by the name that the model knows: `call-3`, or the id of an item or input."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._texts: dict[str, _Text] = {}

    def add(self, name: str, source: Source, bookmark: Bookmark | None = None) -> None:
        text = self._texts[name] = _Text(source, bookmark.page_size if bookmark else self.size)
        if bookmark:
            text.unread = {*bookmark.unread}

    def source(self, name: str) -> Source:
        return self._texts[name].source

    def count(self, name: str) -> int:
        return len(self._texts[name].pages)

    def page(self, name: str, number: int) -> Page:
        """Raises ValueError if there is no such page."""
        if name not in self._texts:
            raise ValueError(f"{clip(name)!r} has no pages. {suggest(name, self._texts)}")
        text, count = self._texts[name], self.count(name)
        if not 1 <= number <= count:
            raise ValueError(f"{name} has the pages 1 to {count}")
        more = f'\n[Page {number} of {count}. For another, call {READ_MORE} with result "{name}".]'
        mark_read = partial(text.unread.discard, number)
        return Page(text.pages[number - 1], more * (count > 1), mark_read)

    def waive(self, name: str) -> None:
        """The same text came in under another name, whose pages count in place of these."""
        self._texts[name].unread.clear()

    def split_smaller(self, name: str) -> None:
        """If its pages are larger than `size` now is, this text starts again with new ones."""
        if self._texts[name].page_size > self.size:
            self.add(name, self.source(name))

    @property
    def unread(self) -> list[str]:
        return [name for name, text in self._texts.items() if text.unread]

    @property
    def long(self) -> list[str]:
        return [name for name, text in self._texts.items() if text.pages[1:]]

    @property
    def bookmarks(self) -> dict[str, Bookmark]:
        return {name: text.bookmark for name, text in self._texts.items()}


def _paged(text: str, size: int) -> Iterator[str]:
    start = 0
    while len(text) - start > size:
        cuts = (text.rfind(gap, start + size // 2, start + size) for gap in ("\n", " "))
        end = next((cut + 1 for cut in cuts if cut > 0), start + size)
        yield text[start:end]
        start = end
    yield text[start:]
