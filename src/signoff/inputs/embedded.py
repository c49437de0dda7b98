"""Pictures and objects inside a document: reads those that it can, and names the others."""

import io
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec

import imagesize

from signoff.core.contract import UnreadPart
from signoff.core.errors import lacks_extra
from signoff.inputs.document import UNREAD_WRITING, Document
from signoff.inputs.styled import Look, as_document, styled

# A pasted table or a scan is content. A smaller picture may be a logo, so it is an unread part only
# if OCR finds illegible writing in it. An icon or a divider is smaller than one pasted line.
# Each bound is an area and a shortest side, in inches.
_CONTENT, _ABOVE_ICON = (8, 0.9), (0.6, 0.15)
_ICON_INCHES = 1.4
_PIXELS_PER_INCH = 150

Size = tuple[float, float]
"""Width and height, in inches."""
PER_INCH = {"pt": 72, "in": 1, "cm": 2.54, "mm": 25.4, "px": 96, "pc": 6}

_SAVE_AS_PDF = "Save the file as PDF to have it read."


class Embedded:
    """Keeps the unread parts of one document, slide or sheet, and gives each its own name."""

    def __init__(self, place: str = "") -> None:
        self.unread: list[UnreadPart] = []
        self._place = place
        self._counts = Counter[str]()

    def document(self, text: str) -> Document:
        return as_document(text, self.unread)

    def skip(self, kind: str, reason: str) -> None:
        self.unread.append(UnreadPart(where=self._name(kind), reason=reason))

    def skip_object(self) -> None:
        reason = "a file or a control inside the document. Save its content as a file of its own."
        self.skip("embedded object", reason)

    def skip_recording(self) -> None:
        self.skip("recording", "a film or a sound. Play it, and write down what it says.")

    def attempt(self, kind: str, read: Callable[[], str]) -> str:
        """The text of one part. If the part is damaged, it is unread and the rest goes on."""
        try:
            return read()
        except MemoryError:
            raise
        except Exception:  # A parser can raise anything on a broken part.
            self.skip(kind, f"damaged, or of a kind that is not read. {_SAVE_AS_PDF}")
            return ""

    def picture(self, data: bytes | None, size: Size | None) -> str:
        """The words in a picture that is shown at this size."""
        size = size or _measure(data or b"")
        if not _reaches(size, *_ABOVE_ICON) or max(size) < _ICON_INCHES:
            return ""
        read = _recognized(data)
        if data and not (read.text or read.unread) and _is_stretched(data, size):
            read = _unread("too coarse to be read. Put in a sharper picture.")
        if _reaches(size, *_CONTENT) or any(one.reason in UNREAD_WRITING for one in read.unread):
            name = self._name("picture")
            self.unread += (
                UnreadPart(where=name + part.where.removeprefix("picture"), reason=part.reason)
                for part in read.unread
            )
        return styled(read.text, Look.OCR)

    def _name(self, kind: str) -> str:
        self._counts[kind] += 1
        return f"{self._place and f'{self._place}, '}{kind} {self._counts[kind]}"


@lru_cache(maxsize=8)  # The same picture is often on every page.
def _recognized(data: bytes | None) -> Document:
    if data and find_spec("PIL"):
        from signoff.inputs.ocr import read_picture

        return read_picture(data, "picture")
    if data:
        return _unread(f"reading a picture {lacks_extra('documents')}")
    return _unread("only linked, or missing from the file. Embed the picture.")


def _unread(reason: str) -> Document:
    return Document("", unread=[UnreadPart(where="picture", reason=reason)])


def _is_stretched(data: bytes, size: Size) -> bool:
    """Whether a few pixels stand in for a page, which may then look blank though it was not."""
    return min(size) > 4 and max(_measure(data)) < 1


def _reaches(size: Size, area: float, side: float) -> bool:
    return size[0] * size[1] >= area and min(size) >= side


def _measure(data: bytes) -> Size:
    """Guess a picture's size from its pixels. One that cannot be measured may be a page."""
    with suppress(ValueError):
        width, height = imagesize.get(io.BytesIO(data))
        if min(width, height) > 0:
            return width / _PIXELS_PER_INCH, height / _PIXELS_PER_INCH
    return 8.5, 11
