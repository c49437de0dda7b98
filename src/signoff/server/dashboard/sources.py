"""The texts that a run's quotes come from, whole: their parts, a search in them, and their pages.

Every offset counts the Unicode code points of the text that the ledger has.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Literal, TypeVar

from fastapi import Response
from pydantic import Field

from signoff.core.contract import Item, Region, UnreadPart, as_text
from signoff.core.encoding import decode
from signoff.core.errors import clip
from signoff.core.events import Hash
from signoff.core.quotes import Span
from signoff.core.result import artifact
from signoff.inputs import pages
from signoff.inputs.converter import run_converter
from signoff.inputs.document import Box
from signoff.inputs.text import FileError
from signoff.server.dashboard.originals import Original
from signoff.server.dashboard.schemas import AsOf, Schema
from signoff.server.errors import NotFound
from signoff.server.run_cache import Fold
from signoff.store.base import Store

PART_LENGTH = 20_000
MAX_MATCHES = 1000

T = TypeVar("T")

Kind = Literal["item", "image", "result", "call"]

# What a person types for a character that a document has in its printer's form.
_TYPED = {"'": "['\u2018\u2019]", '"': '["\u201c\u201d]', "-": "[-\u2010-\u2015]"}


class SourceQuery(AsOf):
    name: str
    """An item's id, or another `source` of a quote."""


class TextQuery(SourceQuery):
    start: int = Field(0, ge=0)
    end: int | None = Field(None, ge=0)


class SearchQuery(SourceQuery):
    search: str = Field(min_length=1, max_length=2000)
    """In any case, and however its words are spaced or its lines broken."""


class PageOutline(Schema):
    width: float
    height: float
    span: Span | None
    """Where its words are in the text, if it has any."""


class Outline(Schema):
    name: str
    kind: Kind
    """An item, an item that is a picture, the `result` of a task, or what a tool `call` gave."""
    parts: list[Span]
    """The text, in stretches of a size to ask for at once."""
    places: list[tuple[int, str]]
    """Where each page, slide or sheet starts."""
    regions: list[Region]
    unread: list[UnreadPart]
    pages: list[PageOutline]
    """Those of the original, if it is a PDF or a scan and still has the hash that was recorded."""
    no_pages: str | None
    """Why a PDF or a scan has none."""


class Text(Schema):
    text: str


class Matches(Schema):
    spans: list[Span]
    """The first 1,000."""
    more: bool


class Words(Schema):
    words: list[Box]
    """Start, end, left, top, right and bottom. The last four are shares of the page's size."""


@dataclass(frozen=True, slots=True)
class Source:
    """It needs no fold, so that drawing a page blocks no other request about the run."""

    item: Item
    kind: Kind
    original: Original | None
    store: Store
    run: str

    @classmethod
    def named(cls, fold: Fold, name: str) -> "Source":
        if not (found := find(fold, name)):
            raise NotFound(f"Run {fold.run} has no text of {clip(name, 80)!r}.")
        return cls(*found, Original.of(fold.state.started, name), fold.store, fold.run)

    def outline(self) -> Outline:
        item, no_pages = self.item, None
        try:
            sizes = self._convert(pages.sizes) if self.original else [(4, 3)] * bool(item.image)
        except NotFound as error:
            sizes, no_pages = [], str(error)
        spans = self._page_spans()
        return Outline(
            name=item.id,
            kind=self.kind,
            parts=_parts(item.text),
            places=item.places or [],
            regions=item.regions,
            unread=item.unread,
            pages=[
                PageOutline(width=width, height=height, span=spans.get(f"page {number}"))
                for number, (width, height) in enumerate(sizes, 1)
            ],
            no_pages=no_pages,
        )

    def search(self, typed: str) -> Matches:
        words = ("".join(_TYPED.get(c) or re.escape(c) for c in word) for word in typed.split())
        pattern = r"\s+".join(words)
        found = re.finditer(pattern, self.item.text, re.IGNORECASE) if pattern else iter(())
        spans = [one.span() for one in islice(found, MAX_MATCHES + 1)]
        return Matches(spans=spans[:MAX_MATCHES], more=len(spans) > MAX_MATCHES)

    def picture(self, number: int) -> Response:
        if (image := self.item.image) and number == 1:
            return Response(image.data, media_type=image.media_type)
        return Response(self._convert(pages.picture, number), media_type="image/png")

    def words(self, number: int) -> Words:
        if not (span := self._page_spans().get(f"page {number}")):
            return Words(words=[])
        boxes = self._convert(pages.words, number, self.item.text[slice(*span)])
        at = span[0]
        return Words(words=[one._replace(start=at + one.start, end=at + one.end) for one in boxes])

    def _page_spans(self) -> dict[str, Span]:
        bounds = pairwise([*(self.item.places or ()), (len(self.item.text), "")])
        return {place: (start, end) for (start, place), (end, _) in bounds}

    def _convert(self, function: Callable[..., T], *arguments: Any) -> T:
        if not self.original:
            raise NotFound(f"{clip(self.item.id, 80)!r} has no such page.")
        data = self.original.read(self.store, self.run)
        try:
            return run_converter(function, Path(self.item.id), data, *arguments)
        except FileError as error:
            raise NotFound(f"The original cannot be drawn: {error.reason}") from None


def find(fold: Fold, name: str) -> tuple[Item, Kind] | None:
    """The text that a quote with this `source` stands in."""
    state = fold.state
    documents = state.started.earlier.documents if state.started.earlier else {}
    if stored := state.started.items.get(name) or documents.get(name):
        item = _stored_item(fold.store.blob, name, stored)
        return item, "image" if item.image else "item"
    if why := state.started.unreadable.get(name):
        return Item(id=name, text="", unread=[UnreadPart(where="", reason=why)]), "item"
    if ref := state.artifacts.get(name):
        return Item(id=name, text=artifact(ref, fold).text, places=[]), "result"
    if (step := state.steps.get(name)) and step.finished and step.started.kind == "tool":
        text = as_text(fold.load(step.finished.value).get("value", ""))
        return Item(id=name, text=text, places=[]), "call"
    return None


@lru_cache(maxsize=2)
def _stored_item(load: Callable[[Hash], bytes], name: str, stored: Hash) -> Item:
    """A long document is asked for a part at a time. Callers share the result."""
    return Item(id=name, **decode(load(stored)))


def _parts(text: str) -> list[Span]:
    """Cut at line ends where there are any."""
    starts = [0]
    while (limit := starts[-1] + PART_LENGTH) < len(text):
        starts.append(text.rfind("\n", limit - PART_LENGTH // 2, limit) + 1 or limit)
    return [*pairwise([*starts, len(text)])] if text else []
