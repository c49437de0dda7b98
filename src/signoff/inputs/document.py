"""The document model: what every converter returns, whatever the format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from signoff.core.contract import Item, Region, UnreadPart

_GAP = "\n\n"

_OCR_FAILED = (
    "OCR could not read {} of it. It may be handwritten, blurred or in another language. "
    "Scan it again, or name its language in SIGNOFF_OCR_LANGUAGES, as in eng+deu."
)
ILLEGIBLE, PARTLY_ILLEGIBLE = _OCR_FAILED.format("any"), _OCR_FAILED.format("part")
TICK_BOXES = "it is a scan with tick boxes, and OCR cannot tell which are ticked. Look at the page."
UNREAD_WRITING = ILLEGIBLE, PARTLY_ILLEGIBLE, TICK_BOXES
"""The reasons that show a picture to hold lines of writing, so that it is no logo."""


class Box(NamedTuple):
    """Where the word `text[start:end]` is on its page, in points from the top left corner."""

    start: int
    end: int
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, slots=True)
class Document:
    """Text in reading order. Every offset is an index into `text`."""

    text: str
    places: list[tuple[int, str]] = field(default_factory=list)
    """Where each page, slide or sheet starts, as in (0, "page 1")."""
    regions: list[Region] = field(default_factory=list)
    unread: list[UnreadPart] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    """The words of a PDF or a scan. The ledger does not keep them: they need the file anyway."""

    def as_item(self, id: str) -> Item:
        return Item(
            id=id, text=self.text, places=self.places, regions=self.regions, unread=self.unread
        )


def join(parts: Iterable[tuple[str, Document]]) -> Document:
    """Join pages, slides or sheets, each given with its place, such as "page 3"."""
    texts: list[str] = []
    whole, at = Document(""), 0
    for place, part in parts:
        whole.unread.extend(part.unread)
        if not part.text.strip():
            continue
        whole.places.append((at, place))
        whole.regions.extend(Region(at + r.start, at + r.end, r.kind) for r in part.regions)
        whole.boxes.extend(b._replace(start=at + b.start, end=at + b.end) for b in part.boxes)
        texts.append(part.text)
        at += len(part.text) + len(_GAP)
    return Document(_GAP.join(texts), whole.places, whole.regions, whole.unread, whole.boxes)
